//! `report`: statistics per kernel, GPU busy time and the largest gaps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use rocprof_run::names::Title;
use rocprof_run::{Columns, Run, Total};
use rocprof_text::terminal::duration;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::busy::GpuUse;
use crate::collectives::{self, CollectiveStatistics, CollectiveTable};
use crate::doubts::doubts;
use crate::limit::Limits;
use crate::load;
use crate::table::{TableSize, number};

/// A kernel can have thousands of shapes; these are the ones that matter most.
const MOST_LIMITS: usize = 16;
/// Without counters, the text gives the limits of only the kernels with this much of all kernels' time.
const DISCUSSED_SHARE: f64 = 0.02;

#[derive(Debug, Default, Serialize)]
pub struct RunReport {
    /// The largest total first.
    pub kernels: Vec<KernelStatistics>,
    pub gpus: Vec<GpuUse>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub collectives: Vec<CollectiveStatistics>,
    /// Why the figures may mislead.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(crate) is_sampled: bool,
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
    /// Set if the times are estimates, since `--sample` left some calls untimed.
    #[serde(flatten)]
    pub estimate: Option<Estimate>,
    /// The name without `.kd`, by which kernels are shown and told apart.
    #[serde(skip)]
    pub title: Title,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub timed_calls: u64,
    /// The true total lies within this of `total_ns`, with 95% confidence.
    pub total_error_ns: f64,
    #[serde(skip)]
    total: Total,
}

/// What the runs so far hold of one kernel.
#[derive(Default)]
struct Gathered {
    name: String,
    total: Total,
    /// How often each duration occurred, which is exact and, as GPU clocks tick coarsely, small.
    counts: FxHashMap<u64, u64>,
    /// Each counter's sum and rows.
    counters: BTreeMap<String, (f64, u64)>,
    limits: Limits,
}

impl Gathered {
    fn summarise(self, title: Title) -> KernelStatistics {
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
        let (total, Total { calls, untimed, nanoseconds, .. }) = (self.total, self.total);
        let estimate =
            (untimed > 0).then(|| Estimate { timed_calls: calls - untimed, total_error_ns: total.margin(), total });
        let (total_ns, summed) =
            if untimed > 0 { (nanoseconds.try_into().unwrap_or(u64::MAX), calls) } else { (total_ns, timed) };
        KernelStatistics {
            name: self.name,
            title,
            counters: self.counters.into_iter().map(|(name, (sum, rows))| (name, sum / rows as f64)).collect(),
            limits: self.limits,
            estimate,
            calls,
            total_ns,
            mean_ns: total_ns as f64 / summed.max(1) as f64,
            median_ns: (nth(timed.div_ceil(2)) + nth(timed / 2 + 1)) as f64 / 2.0,
            p99_ns: nth((timed * 99).div_ceil(100)),
            min_ns: nth(1),
            max_ns: nth(timed),
        }
    }
}

/// Statistics per kernel, over any number of runs.
#[derive(Default)]
pub struct KernelTable(BTreeMap<Title, Gathered>);

impl KernelTable {
    /// `times` gives each timed launch's index into [`Run::kernels`] and its duration. The run needs `shapes`.
    pub fn add(&mut self, run: &Run, times: impl Iterator<Item = (u32, u64)>, basenames: bool) {
        let mut counts = vec![FxHashMap::<u64, u64>::default(); run.kernels.len()];
        times.for_each(|(kernel, time)| *counts[kernel as usize].entry(time).or_default() += 1);
        for (&kernel, sample) in &run.samples {
            sample.stand_ins.iter().for_each(|(&time, more)| *counts[kernel as usize].entry(time).or_default() += more);
        }
        let titles: Vec<_> = run.kernels.iter().map(|(key, _)| run.kernel_title(*key, basenames)).collect();
        for (index, mut limits) in Limits::of_kernels(run).into_iter().enumerate() {
            let (key, total) = run.kernels[index];
            if key.has_row && total.calls > 0 {
                let new = || Gathered { name: run.kernel_name(key, basenames), ..Gathered::default() };
                let kernel = self.0.entry(titles[index].clone()).or_insert_with(new);
                kernel.total += total;
                kernel.limits.0.append(&mut limits.0);
                kernel.limits.sort();
                kernel.limits.0.truncate(MOST_LIMITS);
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

/// Makes a [`RunReport`] of runs that are in memory one at a time.
#[derive(Default)]
pub struct Reporter {
    basenames: bool,
    most_gaps: usize,
    kernels: KernelTable,
    collectives: CollectiveTable,
    report: RunReport,
}

impl Reporter {
    pub fn new(basenames: bool, most_gaps: usize) -> Self {
        Self { basenames, most_gaps, ..Self::default() }
    }

    /// `others`, and what [`Self::add`] reads of a run.
    pub fn columns(others: Columns) -> Columns {
        Columns { kernel_times: true, shapes: true, collectives: true, ..others }
    }

    pub fn add(&mut self, run: &mut Run) {
        let Self { basenames, most_gaps, ref mut kernels, ref mut collectives, ref mut report } = *self;
        collectives.add(run);
        report.notes.extend(doubts(run).iter().map(|doubt| format!("{}: {doubt}", run.process.title())));
        kernels.add(run, run.kernel_times.iter().map(|time| (time.kernel, time.span.end - time.span.start)), basenames);
        if run.process.sample.is_some() {
            report.is_sampled = true;
            return;
        }
        run.kernel_times.sort_unstable();
        let by_gpu = run.kernel_times.chunk_by(|one, next| one.gpu == next.gpu);
        report.gpus.extend(by_gpu.map(|kernels| GpuUse::measure(run, kernels, most_gaps, basenames)));
    }

    pub fn finish(self) -> RunReport {
        let (collectives, notes) = self.collectives.finish();
        let notes = [self.report.notes, notes].concat();
        RunReport { kernels: self.kernels.finish(), collectives, notes, ..self.report }
    }
}

impl RunReport {
    /// Kernels are summed over all `captures`; busy time and gaps are those of each process.
    pub fn read(captures: &[PathBuf], basenames: bool, most_gaps: usize) -> io::Result<Self> {
        let mut reporter = Reporter::new(basenames, most_gaps);
        for capture in captures {
            reporter.add(&mut load(capture, Reporter::columns(Columns::default()))?);
        }
        Ok(reporter.finish())
    }

    pub fn to_text(&self, size: TableSize) -> String {
        let time = |nanoseconds: u64| duration(nanoseconds as f64);
        let whole = self.kernels.iter().map(|kernel| kernel.total_ns as f64).sum::<f64>().max(1.0);
        let has_estimates = self.kernels.iter().any(|kernel| kernel.estimate.is_some());
        let mut headings = vec!["Calls", "Total", "Error", "Share", "Mean", "Median", "p99", "Kernel"];
        headings.retain(|&heading| has_estimates || heading != "Error");
        let rows = self.kernels.iter().map(|kernel| {
            let (calls, share) = (kernel.calls.to_string(), format!("{:.1}%", 100.0 * kernel.total_ns as f64 / whole));
            let (mean, median) = (duration(kernel.mean_ns), duration(kernel.median_ns));
            let mut cells = vec![calls, time(kernel.total_ns)];
            cells.extend(has_estimates.then(|| kernel.estimate.map(|it| it.total).unwrap_or_default().error_bar()));
            cells.extend([share, mean, median, time(kernel.p99_ns)]);
            (cells, vec![&kernel.title])
        });
        let mut text = match self.kernels.len() {
            0 => "No kernels were recorded.\n".to_owned(),
            _ => size.table(&headings, rows),
        };
        let matters = |it: &&KernelStatistics| !it.counters.is_empty() || it.total_ns as f64 >= whole * DISCUSSED_SHARE;
        let limits: String = self.kernels.iter().take(size.rows).filter(matters).map(|it| it.limit(size)).collect();
        if !limits.is_empty() {
            let has_counters = self.kernels.iter().any(|kernel| !kernel.counters.is_empty());
            text += if has_counters { "\nLimits, and each counter's mean\n" } else { "\nLimits\n" };
            text += &limits;
        }
        text += &collectives::to_text(&self.collectives, size);
        for gpu in &self.gpus {
            let (busy, span) = (time(gpu.busy_ns), time(gpu.span_ns));
            let share = 100.0 * gpu.busy_ns as f64 / gpu.span_ns.max(1) as f64;
            let line = format!("{}, GPU {}: busy for {busy} of {span} ({share:.1}%)", gpu.process, gpu.gpu);
            text += &format!("\n{}", size.wrap("", line.split(' ')));
            if !gpu.gaps.is_empty() {
                let rows = gpu
                    .gaps
                    .iter()
                    .map(|it| (vec![time(it.duration_ns), time(it.offset_ns)], Vec::from_iter(&it.between)));
                text += &TableSize { rows: usize::MAX, ..size }.table(&["Gap", "At", "Between"], rows);
            }
        }
        text + &size.notes(&self.notes)
    }
}

impl KernelStatistics {
    /// Its name, and below that its limit and counters; nothing if it has neither.
    fn limit(&self, size: TableSize) -> String {
        let mut text = String::new();
        if let Some(limit) = self.limits.0.first() {
            let (calls, which) = self.estimate.map_or((self.calls, ""), |it| (it.timed_calls, "timed "));
            let launches = match limit.calls < calls {
                true => format!("in {} of {calls} {which}launches, ", limit.calls),
                false => String::new(),
            };
            let remedy = limit.remedy.as_ref().filter(|_| limit.speed_up >= 1.1);
            let gain = remedy.map(|remedy| format!(". {remedy}: up to {:.1} times as fast", limit.speed_up));
            text += &size.wrap("  ", format!("{launches}{}{}", limit.evidence, gain.unwrap_or_default()).split(' '));
        }
        if !self.counters.is_empty() {
            text += &size.wrap("  ", self.counters.iter().map(|(name, &value)| format!("{name}={}", number(value))));
        }
        if text.is_empty() { text } else { format!("{}\n{text}", self.title.fitted(size.width)) }
    }
}
