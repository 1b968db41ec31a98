//! A kernel's total, estimated from the launches that `--sample` timed.
//!
//! A launch that was chosen from a block of `weight` stands in for `weight - 1` others. The untimed launches, whose
//! number is exact, are taken to last as long as the mean of their stand-ins. The variance is that of a stratified
//! sample with one unit a stratum, with the spread of all strata pooled, which overstates it if times drift.

use rocprof_records::Pick;
use rustc_hash::FxHashMap;

use crate::total::Total;

/// Student's t for 95% confidence, from one degree of freedom on.
const STUDENTS_T: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];

/// How many standard errors wide half of a 95% confidence interval is.
pub fn students_t(freedom: usize) -> f64 {
    STUDENTS_T.get(freedom.saturating_sub(1)).copied().unwrap_or(1.96 + 2.6 / freedom as f64)
}

/// Of one kernel under one label.
#[derive(Debug, Default)]
pub struct Sample {
    /// The launches that the stream covers.
    first: u64,
    end: u64,
    timed: Total,
    /// Over the stand-ins, the sums of `v` and `v·time`, where `v` is how many others each stands for.
    stood_for: [f64; 2],
    /// The sums of `u`, `u·time`, `u·time²` and `u²`, where `u = v·(v + 1)` is each one's share of the variance.
    spread: [f64; 4],
    /// How many untimed launches each duration stands for, given [`Columns::kernel_times`](crate::Columns).
    pub stand_ins: FxHashMap<u64, u64>,
}

impl Sample {
    pub(crate) fn starting_at(first: u64) -> Self {
        Self { first, ..Self::default() }
    }

    /// `duration` is `None` for a launch without usable times, which can stand in for no other.
    pub(crate) fn add(&mut self, pick: Pick, total: Total, duration: Option<u64>, keeps_times: bool) {
        self.count_up_to(pick.launch() + 1);
        self.timed += total;
        let Some(duration) = duration.filter(|_| pick.weight() > 1) else { return };
        let (others, time) = (f64::from(pick.weight() - 1), duration as f64);
        let share = others * (others + 1.0);
        self.stood_for = [self.stood_for[0] + others, self.stood_for[1] + others * time];
        let terms = [share, share * time, share * time * time, share * share];
        self.spread.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        if keeps_times {
            *self.stand_ins.entry(duration).or_default() += u64::from(pick.weight() - 1);
        }
    }

    pub(crate) fn count_up_to(&mut self, launches: u64) {
        self.end = self.end.max(launches);
    }

    pub(crate) fn total(&self) -> Total {
        let Total { calls, nanoseconds, unfinished, .. } = self.timed;
        let untimed = self.end.saturating_sub(self.first + calls + unfinished);
        let ([others, their_time], [share, times, squares, squared_shares]) = (self.stood_for, self.spread);
        let mean = if others > 0.0 { their_time / others } else { nanoseconds as f64 / calls.max(1) as f64 };
        // Unequal weights make a sample count for fewer launches than it has.
        let size = share * share / squared_shares.max(1.0);
        let margin = if size < 2.0 {
            untimed as f64 * mean
        } else {
            let deviations = (squares - 2.0 * mean * times + mean * mean * share).max(0.0);
            students_t(size as usize - 1) * untimed as f64 / others * (deviations * size / (size - 1.0)).sqrt()
        };
        let nanoseconds = nanoseconds + (untimed as f64 * mean).round() as u128;
        Total { calls: calls + untimed, nanoseconds, unfinished, untimed, squared_margin: margin * margin }
    }
}
