//! Calls and their time, added up.

use std::collections::BTreeMap;
use std::ops::AddAssign;

#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    pub calls: u64,
    /// An estimate, if any of the calls is `untimed`.
    pub nanoseconds: u128,
    pub unfinished: u64,
    /// Those of the calls that `--sample` only counted.
    pub untimed: u64,
    /// The square of [`Self::margin`], which adds up as variances do.
    pub squared_margin: f64,
}

impl AddAssign for Total {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.nanoseconds += other.nanoseconds;
        self.unfinished += other.unfinished;
        self.untimed += other.untimed;
        self.squared_margin += other.squared_margin;
    }
}

impl Total {
    pub(crate) fn of_one(nanoseconds: u64) -> Self {
        Self { calls: 1, nanoseconds: nanoseconds.into(), ..Self::default() }
    }

    /// The true time lies within this many nanoseconds of the estimate, with 95% confidence.
    pub fn margin(&self) -> f64 {
        self.squared_margin.sqrt()
    }

    /// The margin for a table's column.
    pub fn error_bar(&self) -> String {
        let percent = 100.0 * self.margin() / self.nanoseconds.max(1) as f64;
        // Rounding up keeps an estimate from passing for exact.
        if self.untimed == 0 { "exact".into() } else { format!("±{:.1}%", (10.0 * percent).ceil().max(1.0) / 10.0) }
    }
}

/// Adds up the totals that share a name. The largest comes first.
pub fn totals_by_name<Name: Ord>(totals: impl IntoIterator<Item = (Name, Total)>) -> Vec<(Name, Total)> {
    let mut by_name = BTreeMap::<Name, Total>::new();
    totals.into_iter().for_each(|(name, total)| *by_name.entry(name).or_default() += total);
    let mut totals: Vec<_> = by_name.into_iter().collect();
    totals.sort_by_key(|(_, total)| std::cmp::Reverse(total.nanoseconds));
    totals
}
