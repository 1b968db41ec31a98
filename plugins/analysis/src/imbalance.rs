//! How unevenly each kernel's time is spread over ranks.

use std::collections::BTreeMap;

use rocprof_run::Total;
use serde::Serialize;

/// A kernel's total time on each rank, summarised. A rank that never ran it counts as 0.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Imbalance {
    pub name: String,
    /// How many ranks ran it.
    pub ranks: usize,
    pub min_ns: u64,
    pub mean_ns: f64,
    pub max_ns: u64,
    /// How far the slowest rank is above the mean.
    pub imbalance_percent: f64,
    pub slowest: String,
}

/// Takes in one rank at a time, so memory does not grow with their number.
#[derive(Default)]
pub struct Imbalances {
    pub ranks: usize,
    /// Each with the sum of its times.
    kernels: BTreeMap<String, (Imbalance, f64)>,
}

impl Imbalances {
    pub fn add_rank(&mut self, rank: &str, totals: Vec<(String, Total)>) {
        self.ranks += 1;
        for (name, total) in totals {
            let total = total.nanoseconds.try_into().unwrap_or(u64::MAX);
            let (kernel, sum) = self.kernels.entry(name).or_default();
            if kernel.ranks == 0 || total > kernel.max_ns {
                (kernel.max_ns, kernel.slowest) = (total, rank.to_owned());
            }
            kernel.min_ns = if kernel.ranks == 0 { total } else { kernel.min_ns.min(total) };
            kernel.ranks += 1;
            *sum += total as f64;
        }
    }

    /// The kernel that costs the slowest rank most comes first.
    pub fn finish(self) -> Vec<Imbalance> {
        let finish = |(name, (kernel, sum)): (String, (Imbalance, f64))| {
            let mean_ns = sum / self.ranks as f64;
            let min_ns = if kernel.ranks < self.ranks { 0 } else { kernel.min_ns };
            let imbalance_percent = if sum > 0.0 { 100.0 * (kernel.max_ns as f64 - mean_ns) / mean_ns } else { 0.0 };
            Imbalance { name, min_ns, mean_ns, imbalance_percent, ..kernel }
        };
        let mut kernels: Vec<_> = self.kernels.into_iter().map(finish).collect();
        let excess = |kernel: &Imbalance| kernel.max_ns as f64 - kernel.mean_ns;
        kernels.sort_by(|a, b| excess(b).total_cmp(&excess(a)));
        kernels
    }
}
