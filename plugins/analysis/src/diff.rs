//! `diff`: two runs, kernel by kernel.

use std::collections::BTreeMap;

use rocprof_text::terminal::duration;
use serde::Serialize;

use crate::RunReport;
use crate::report::KernelStatistics;
use crate::table::{self, TableSize};

/// Which of a kernel's figures is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Mean,
    Median,
    P99,
    Total,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub metric: Metric,
    /// The largest change in total time first.
    pub kernels: Vec<KernelChange>,
    pub notes: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct KernelChange {
    pub name: String,
    pub before: Option<Figures>,
    pub after: Option<Figures>,
    /// `None` unless both runs timed the kernel.
    pub change_percent: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Figures {
    pub calls: u64,
    pub total_ns: u64,
    pub metric_ns: f64,
}

impl Figures {
    fn of(kernel: &KernelStatistics, metric: Metric) -> Self {
        let metric_ns = match metric {
            Metric::Mean => kernel.mean_ns,
            Metric::Median => kernel.median_ns,
            Metric::P99 => kernel.p99_ns as f64,
            Metric::Total => kernel.total_ns as f64,
        };
        Self { calls: kernel.calls, total_ns: kernel.total_ns, metric_ns }
    }
}

impl Diff {
    pub fn new(before: &RunReport, after: &RunReport, metric: Metric) -> Self {
        let mut by_name = BTreeMap::<&str, [Option<Figures>; 2]>::new();
        let mut notes = Vec::new();
        for (side, (run, which)) in [(before, "before"), (after, "after")].into_iter().enumerate() {
            for kernel in &run.kernels {
                by_name.entry(&kernel.name).or_default()[side] = Some(Figures::of(kernel, metric));
            }
            notes.extend(run.notes.iter().map(|note| format!("{which}: {note}")));
        }
        let change = |(name, [before, after]): (&str, [Option<Figures>; 2])| {
            let timed = before.zip(after).filter(|(before, after)| before.metric_ns > 0.0 && after.metric_ns > 0.0);
            let change_percent =
                timed.map(|(before, after)| 100.0 * (after.metric_ns - before.metric_ns) / before.metric_ns);
            KernelChange { name: name.to_owned(), before, after, change_percent }
        };
        let mut kernels: Vec<_> = by_name.into_iter().map(change).collect();
        let total = |figures: Option<Figures>| figures.map_or(0, |figures| figures.total_ns);
        kernels.sort_by_key(|kernel| std::cmp::Reverse(total(kernel.after).abs_diff(total(kernel.before))));
        Self { metric, kernels, notes }
    }

    /// The kernels that are more than `percent` slower, and by how much.
    pub fn regressions(&self, percent: f64) -> impl Iterator<Item = (&str, f64)> {
        let changes = self.kernels.iter().filter_map(|kernel| Some((kernel.name.as_str(), kernel.change_percent?)));
        changes.filter(move |&(_, change)| change > percent)
    }

    pub fn to_text(&self, size: TableSize) -> String {
        let calls = |figures: Option<Figures>| figures.map_or(0, |figures| figures.calls).to_string();
        let time = |figures: Option<Figures>| figures.map_or("-".to_owned(), |figures| duration(figures.metric_ns));
        let rows = self.kernels.iter().map(|KernelChange { name, before, after, change_percent }| {
            let change = match (change_percent, before, after) {
                (Some(percent), ..) => format!("{percent:+.1}%"),
                (_, None, _) => "new".to_owned(),
                (_, _, None) => "gone".to_owned(),
                _ => "-".to_owned(),
            };
            [calls(*before), calls(*after), time(*before), time(*after), change, size.name(name)]
        });
        let [before, after] = ["before", "after"].map(|which| format!("{:?} {which}", self.metric));
        size.table(["Calls before", "Calls after", &before, &after, "Change", "Kernel"], rows)
            + &table::notes(&self.notes)
    }
}
