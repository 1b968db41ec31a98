//! `report`: statistics per kernel, GPU busy time and the largest gaps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use rocprof_run::Columns;
use rocprof_text::terminal::{duration, escape};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::busy::GpuUse;
use crate::doubts::doubts;
use crate::load;
use crate::table::{self, TableSize};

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
}

/// How often each duration occurred, which is exact and, as GPU clocks tick coarsely, small.
#[derive(Default)]
struct Durations {
    calls: u64,
    counts: FxHashMap<u64, u64>,
}

impl Durations {
    fn summarise(self, name: String) -> KernelStatistics {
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
        KernelStatistics {
            name,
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

impl RunReport {
    /// Kernels are summed over all `captures`; busy time and gaps are those of each process.
    pub fn read(captures: &[PathBuf], basenames: bool, most_gaps: usize) -> io::Result<Self> {
        let (mut report, mut by_name) = (Self::default(), BTreeMap::<String, Durations>::new());
        for capture in captures {
            let mut run = load(capture, Columns { kernel_times: true, ..Columns::default() })?;
            report.notes.extend(doubts(&run).iter().map(|doubt| format!("{}: {doubt}", run.process.title())));
            let mut counts = vec![FxHashMap::<u64, u64>::default(); run.kernels.len()];
            for time in &run.kernel_times {
                *counts[time.kernel as usize].entry(time.span.end - time.span.start).or_default() += 1;
            }
            for ((key, total), counts) in
                run.kernels.iter().zip(counts).filter(|((key, total), _)| key.has_row && total.calls > 0)
            {
                let durations = by_name.entry(run.kernel_name(*key, basenames)).or_default();
                durations.calls += total.calls;
                counts.into_iter().for_each(|(time, count)| *durations.counts.entry(time).or_default() += count);
            }
            run.kernel_times.sort_unstable();
            let by_gpu = run.kernel_times.chunk_by(|one, next| one.gpu == next.gpu);
            report.gpus.extend(by_gpu.map(|kernels| GpuUse::measure(&run, kernels, most_gaps, basenames)));
        }
        report.kernels = by_name.into_iter().map(|(name, durations)| durations.summarise(name)).collect();
        report.kernels.sort_by_key(|kernel| Reverse(kernel.total_ns));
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
