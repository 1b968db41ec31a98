//! How unevenly each kernel's time is spread over ranks.

use std::collections::BTreeMap;

use rocprof_run::Total;
use rocprof_run::names::Title;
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
    /// How far the longest time is above the mean.
    pub imbalance_percent: f64,
    /// The rank that holds up the others. In a collective, those wait for it, so it is the one with the least time.
    pub slowest: String,
    pub is_collective: bool,
    #[serde(skip)]
    pub title: Title,
}

/// A kernel as it is known across ranks.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Named {
    pub name: String,
    pub title: Title,
    pub is_collective: bool,
}

/// Takes in one rank at a time, so memory does not grow with their number.
#[derive(Default)]
pub struct Imbalances {
    pub ranks: usize,
    /// Each with the sum of its times.
    kernels: BTreeMap<Named, (Imbalance, f64)>,
}

impl Imbalances {
    pub fn add_rank(&mut self, rank: &str, totals: Vec<(Named, Total)>) {
        self.ranks += 1;
        for (name, total) in totals {
            let total = total.nanoseconds.try_into().unwrap_or(u64::MAX);
            let is_collective = name.is_collective;
            let (kernel, sum) = self.kernels.entry(name).or_default();
            if kernel.ranks == 0 || if is_collective { total < kernel.min_ns } else { total > kernel.max_ns } {
                kernel.slowest = rank.to_owned();
            }
            kernel.max_ns = kernel.max_ns.max(total);
            kernel.min_ns = if kernel.ranks == 0 { total } else { kernel.min_ns.min(total) };
            kernel.ranks += 1;
            *sum += total as f64;
        }
    }

    /// The kernel that costs the slowest rank most comes first.
    pub fn finish(self) -> Vec<Imbalance> {
        let finish = |(Named { name, title, is_collective }, (kernel, sum)): (Named, (Imbalance, f64))| {
            let mean_ns = sum / self.ranks as f64;
            let min_ns = if kernel.ranks < self.ranks { 0 } else { kernel.min_ns };
            let imbalance_percent = if sum > 0.0 { 100.0 * (kernel.max_ns as f64 - mean_ns) / mean_ns } else { 0.0 };
            Imbalance { name, title, is_collective, min_ns, mean_ns, imbalance_percent, ..kernel }
        };
        let mut kernels: Vec<_> = self.kernels.into_iter().map(finish).collect();
        let excess = |kernel: &Imbalance| kernel.max_ns as f64 - kernel.mean_ns;
        kernels.sort_by(|a, b| excess(b).total_cmp(&excess(a)));
        kernels
    }
}
