//! `merge`: many captures in one Perfetto trace, a process for each.
//!
//! Perfetto sorts a trace when it loads it, so captures are simply written one after another, and memory does not
//! grow with their number or length.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rocprof_outputs::perfetto::{Perfetto, Placement};
use rocprof_outputs::timeline::Span;
use rocprof_outputs::{Sink, capture};
use rocprof_plugin_api::ProcessInfo;
use rocprof_plugin_api::terminal::{duration, escape};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::imbalance::{Imbalance, Imbalances};
use crate::kernel_times::{Gather, KernelKey, KernelTimes, describe};
use crate::table::{self, Layout};
use crate::{check, replay};

/// Processes of one host share their clock, unless it was rebooted or its date was set between them.
const SAME_CLOCK_NS: u128 = 1_000_000_000;

#[derive(Debug, Serialize)]
pub struct Merged {
    pub ranks: usize,
    pub kernels: Vec<Imbalance>,
    pub notes: Vec<String>,
}

struct Source<'a> {
    path: &'a Path,
    process: ProcessInfo,
    /// The wall-clock time at which its host's clock read 0.
    epoch: i128,
}

#[derive(Default)]
struct Totals(FxHashMap<KernelKey, u64>);

impl Gather for Totals {
    fn add(&mut self, kernel: KernelKey, _: u32, span: Option<Span>) {
        let total = self.0.entry(kernel).or_default();
        *total = total.saturating_add(span.map_or(0, |span| span.end - span.start));
    }
}

/// Writes the timeline to `output`. A process without a rank counts as a rank of its own.
pub fn merge(captures: &[PathBuf], output: &Path, basenames: bool) -> io::Result<Merged> {
    let sources = survey(captures)?;
    let first_epoch = sources.iter().map(|source| source.epoch).min().unwrap_or(0);
    let file = create(output)?;
    for (source, sequence) in sources.iter().zip(1..) {
        // Real pids can be equal on different hosts. These also put the ranks in order in the viewer.
        let shift = i64::try_from(source.epoch - first_epoch).unwrap_or(0);
        let placement = Placement { sequence, pid: sequence, name: describe(&source.process), shift };
        let plugin =
            Perfetto::new(Sink::new(file.try_clone()?, output.to_owned()), &source.process, placement, basenames)?;
        if let Some(error) = replay(source.path, |_| (vec![Box::new(plugin)], Vec::new()))?.errors.pop() {
            return Err(io::Error::other(error));
        }
    }
    compare_ranks(&sources, basenames)
}

/// Checks every capture, and returns them in order of rank.
fn survey(captures: &[PathBuf]) -> io::Result<Vec<Source<'_>>> {
    let mut sources = Vec::new();
    for path in captures {
        let process = check(path)?;
        let epoch = i128::from(process.started_wall) - i128::from(process.started);
        sources.push(Source { path, process, epoch });
    }
    sources.sort_by_key(|Source { process, .. }| {
        (process.rank.is_none(), process.rank, process.host.clone(), process.pid, process.part)
    });
    let mut host_epochs = BTreeMap::new();
    for source in &mut sources {
        let shared = *host_epochs.entry(source.process.host.clone()).or_insert(source.epoch);
        if shared.abs_diff(source.epoch) < SAME_CLOCK_NS {
            source.epoch = shared;
        }
    }
    Ok(sources)
}

fn create(output: &Path) -> io::Result<File> {
    let at = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", output.display()));
    if output.is_file() && capture::Reader::open(output).is_ok() {
        return Err(at(io::Error::other("this is a capture, which the timeline would replace")));
    }
    fs::create_dir_all(output.parent().unwrap_or(Path::new(""))).map_err(at)?;
    File::create(output).map_err(at)
}

fn compare_ranks(sources: &[Source<'_>], basenames: bool) -> io::Result<Merged> {
    let same_rank = |a: &Source<'_>, b: &Source<'_>| match (&a.process, &b.process) {
        (a, b) if a.rank.is_some() => a.rank == b.rank,
        (a, b) => (&a.host, a.pid) == (&b.host, b.pid),
    };
    let (mut imbalances, mut ranks) = (Imbalances::default(), 0);
    // Each doubt, with the first process that raised it and how many did.
    let mut doubts = BTreeMap::<String, (String, usize)>::new();
    for rank in sources.chunk_by(same_rank) {
        let mut totals = BTreeMap::<String, u64>::new();
        for source in rank {
            let (times, outcome) = KernelTimes::<Totals>::read(source.path)?;
            for doubt in times.doubts(&outcome) {
                doubts.entry(doubt).or_insert_with(|| (describe(&outcome.process), 0)).1 += 1;
            }
            for (kernel, time) in times.gathered.0 {
                let total = totals.entry(kernel.name(&outcome.process, basenames)).or_default();
                *total = total.saturating_add(time);
            }
        }
        let process = &rank[0].process;
        imbalances.add_rank(&process.rank.map_or_else(|| describe(process), |rank| format!("rank {rank}")), totals);
        ranks += 1;
    }
    let note = |(doubt, (first, count)): (String, (String, usize))| match count {
        1 => format!("{first}: {doubt}"),
        _ => format!("{count} processes: {doubt}"),
    };
    Ok(Merged { ranks, kernels: imbalances.finish(), notes: doubts.into_iter().map(note).collect() })
}

impl Merged {
    pub fn to_text(&self, layout: Layout) -> String {
        let rows = self.kernels.iter().map(|kernel| {
            let [min, mean, max] = [kernel.min_ns as f64, kernel.mean_ns, kernel.max_ns as f64].map(duration);
            let (ranks, imbalance) =
                (format!("{}/{}", kernel.ranks, self.ranks), format!("{:.1}%", kernel.imbalance_percent));
            [ranks, min, mean, max, imbalance, escape(&kernel.slowest), layout.name(&kernel.name)]
        });
        layout.table(["Ranks", "Min", "Mean", "Max", "Imbalance", "Slowest", "Kernel"], rows)
            + &table::notes(&self.notes)
    }
}
