//! How one figure differs between two sets of runs, and how much of that may be noise.

use rocprof_run::students_t;
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Change {
    /// The means of each side's runs.
    pub before: f64,
    pub after: f64,
    /// `None` if there was nothing before.
    pub change_percent: Option<f64>,
    /// The true change lies within this of `change_percent`, with 95% confidence. `None` with one run a side,
    /// unless a sample makes that an estimate.
    pub noise_percent: Option<f64>,
}

impl Change {
    pub(crate) fn of(sides: &[Vec<f64>; 2]) -> Self {
        let [before, after] = sides.each_ref().map(|values| mean(values));
        let squares = |values: &[f64], mean: f64| values.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
        let [m, n] = sides.each_ref().map(Vec::len);
        // Both sides are taken to be equally noisy, so that one run can be held against many.
        let noise = (m > 0 && n > 0 && m + n > 2).then(|| {
            let freedom = m + n - 2;
            let variance = (squares(&sides[0], before) + squares(&sides[1], after)) / freedom as f64;
            students_t(freedom) * (variance / m as f64 + variance / n as f64).sqrt()
        });
        let percent = |amount: f64| (before != 0.0).then(|| 100.0 * amount / before.abs());
        Self { before, after, change_percent: percent(after - before), noise_percent: noise.and_then(percent) }
    }

    /// With the `errors` of a single run a side as its noise. The spread of several runs includes theirs.
    pub(crate) fn within(self, errors: [f64; 2]) -> Self {
        let noise = Some(100.0 * errors[0].hypot(errors[1]) / self.before).filter(|noise| noise.is_normal());
        Self { noise_percent: self.noise_percent.or(noise), ..self }
    }
}

/// 0 if there are none.
pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |sum, value| sum + value) / values.len().max(1) as f64
}
