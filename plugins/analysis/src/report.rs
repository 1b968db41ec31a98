//! `report`: statistics per kernel, GPU busy time and the largest gaps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use rocprof_run::{Columns, Run};
use rocprof_text::terminal::{duration, escape};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::busy::GpuUse;
use crate::doubts::doubts;
use crate::limit::Limits;
use crate::load;
use crate::table::{self, TableSize};

/// A kernel can have thousands of shapes; these are the ones that matter most.
const MOST_LIMITS: usize = 16;

#[derive(Debug, Default, Serialize)]
pub struct RunReport {
    /// The largest total first.
    pub kernels: Vec<KernelStatistics>,
    pub gpus: Vec<GpuUse>,
    /// Why the figures may mislead.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct KernelStatistics {
    pub name: String,
    pub calls: u64,
    pub total_ns: u64,
    pub mean_ns: f64,
    pub median_ns: f64,
    pub p99_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    /// The mean of each counter over the kernel's rows.
    pub counters: BTreeMap<String, f64>,
    pub limits: Limits,
    /// The name without `.kd`, by which kernels are shown and told apart.
    #[serde(skip)]
    pub title: String,
}

/// What the runs so far hold of one kernel.
#[derive(Default)]
struct Gathered {
    name: String,
    calls: u64,
    /// How often each duration occurred, which is exact and, as GPU clocks tick coarsely, small.
    counts: FxHashMap<u64, u64>,
    /// Each counter's sum and rows.
    counters: BTreeMap<String, (f64, u64)>,
    limits: Limits,
}

impl Gathered {
    fn summarise(mut self, title: String) -> KernelStatistics {
        let mut sorted: Vec<_> = self.counts.into_iter().collect();
        sorted.sort_unstable();
        let timed: u64 = sorted.iter().map(|(_, count)| count).sum();
        let total_ns =
            sorted.iter().fold(0_u64, |total, (time, count)| total.saturating_add(time.saturating_mul(*count)));
        // The n-th shortest, from 1.
        let nth = |n: u64| {
            let mut seen = 0;
            let reaches = |(_, count): &&(u64, u64)| {
                seen += count;
                seen >= n
            };
            sorted.iter().find(reaches).map_or(0, |&(time, _)| time)
        };
        self.limits.sort();
        self.limits.0.truncate(MOST_LIMITS);
        KernelStatistics {
            name: self.name,
            title,
            counters: self.counters.into_iter().map(|(name, (sum, rows))| (name, sum / rows as f64)).collect(),
            limits: self.limits,
            calls: self.calls,
            total_ns,
            mean_ns: total_ns as f64 / timed.max(1) as f64,
            median_ns: (nth(timed.div_ceil(2)) + nth(timed / 2 + 1)) as f64 / 2.0,
            p99_ns: nth((timed * 99).div_ceil(100)),
            min_ns: nth(1),
            max_ns: nth(timed),
        }
    }
}

/// Statistics per kernel, over any number of runs.
#[derive(Default)]
pub struct KernelTable(BTreeMap<String, Gathered>);

impl KernelTable {
    /// `times` gives each timed launch's index into [`Run::kernels`] and its duration. The run needs `shapes`.
    pub fn add(&mut self, run: &Run, times: impl Iterator<Item = (u32, u64)>, basenames: bool) {
        let mut counts = vec![FxHashMap::<u64, u64>::default(); run.kernels.len()];
        times.for_each(|(kernel, time)| *counts[kernel as usize].entry(time).or_default() += 1);
        let titles: Vec<_> = run.kernels.iter().map(|(key, _)| run.kernel_title(*key, basenames)).collect();
        for (index, mut limits) in Limits::of_kernels(run).into_iter().enumerate() {
            let (key, total) = run.kernels[index];
            if key.has_row && total.calls > 0 {
                let new = || Gathered { name: run.kernel_name(key, basenames), ..Gathered::default() };
                let kernel = self.0.entry(titles[index].clone()).or_insert_with(new);
                kernel.calls += total.calls;
                kernel.limits.0.append(&mut limits.0);
                counts[index].drain().for_each(|(time, count)| *kernel.counts.entry(time).or_default() += count);
            }
        }
        for (shape, total) in run.shapes.iter() {
            let Some(kernel) = self.0.get_mut(&titles[shape.kernel as usize]) else { continue };
            for (name, counter) in run.process.counter_columns.iter().zip(&total.counters) {
                if counter.rows > 0 {
                    let (sum, rows) = kernel.counters.entry(name.clone()).or_default();
                    (*sum, *rows) = (*sum + counter.sum, *rows + counter.rows);
                }
            }
        }
    }

    /// The largest total first.
    pub fn finish(self) -> Vec<KernelStatistics> {
        let mut kernels: Vec<_> = self.0.into_iter().map(|(title, kernel)| kernel.summarise(title)).collect();
        kernels.sort_by_key(|kernel| Reverse(kernel.total_ns));
        kernels
    }
}

impl RunReport {
    /// Kernels are summed over all `captures`; busy time and gaps are those of each process.
    pub fn read(captures: &[PathBuf], basenames: bool, most_gaps: usize) -> io::Result<Self> {
        let (mut report, mut kernels) = (Self::default(), KernelTable::default());
        for capture in captures {
            let mut run = load(capture, Columns { kernel_times: true, shapes: true, ..Columns::default() })?;
            report.notes.extend(doubts(&run).iter().map(|doubt| format!("{}: {doubt}", run.process.title())));
            let times = run.kernel_times.iter().map(|time| (time.kernel, time.span.end - time.span.start));
            kernels.add(&run, times, basenames);
            run.kernel_times.sort_unstable();
            let by_gpu = run.kernel_times.chunk_by(|one, next| one.gpu == next.gpu);
            report.gpus.extend(by_gpu.map(|kernels| GpuUse::measure(&run, kernels, most_gaps, basenames)));
        }
        report.kernels = kernels.finish();
        Ok(report)
    }

    pub fn to_text(&self, size: TableSize) -> String {
        let time = |nanoseconds: u64| duration(nanoseconds as f64);
        let whole = self.kernels.iter().map(|kernel| kernel.total_ns as f64).sum::<f64>().max(1.0);
        let rows = self.kernels.iter().map(|kernel| {
            let (calls, share) = (kernel.calls.to_string(), format!("{:.1}%", 100.0 * kernel.total_ns as f64 / whole));
            let (mean, median) = (duration(kernel.mean_ns), duration(kernel.median_ns));
            [calls, time(kernel.total_ns), share, mean, median, time(kernel.p99_ns), size.name(&kernel.name)]
        });
        let mut text = match self.kernels.len() {
            0 => "No kernels were recorded.\n".to_owned(),
            _ => size.table(["Calls", "Total", "Share", "Mean", "Median", "p99", "Kernel"], rows),
        };
        for gpu in &self.gpus {
            let share = 100.0 * gpu.busy_ns as f64 / gpu.span_ns.max(1) as f64;
            let (process, busy, span) = (escape(&gpu.process), time(gpu.busy_ns), time(gpu.span_ns));
            text += &format!("\n{process}, GPU {}: busy for {busy} of {span} ({share:.1}%)\n", gpu.gpu);
            if !gpu.gaps.is_empty() {
                let half = TableSize { rows: usize::MAX, name_width: size.name_width / 2 };
                let rows = gpu.gaps.iter().map(|gap| {
                    let between = format!("{} -> {}", half.name(&gap.after), half.name(&gap.before));
                    [time(gap.duration_ns), time(gap.offset_ns), between]
                });
                text += &half.table(["Gap", "At", "Between"], rows);
            }
        }
        text + &table::notes(&self.notes)
    }
}
