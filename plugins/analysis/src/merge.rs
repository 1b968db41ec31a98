//! `merge`: many captures in one Perfetto trace, a process for each.
//!
//! Perfetto sorts a trace when it loads it, so captures are simply written one after another, and memory does not
//! grow with their number or length.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rocprof_outputs::perfetto::{Perfetto, Placement};
use rocprof_plugin_api::Sink;
use rocprof_run::{Columns, ProcessInfo, names, totals_by_name};
use rocprof_text::terminal::{duration, error_at, shorten};
use serde::Serialize;

use crate::check;
use crate::doubts::doubts;
use crate::imbalance::{Imbalance, Imbalances, Named};
use crate::table::TableSize;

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

/// Writes the timeline to `output`. A process without a rank counts as a rank of its own.
pub fn merge(captures: &[PathBuf], output: &Path, basenames: bool) -> io::Result<Merged> {
    let sources = survey(captures)?;
    let first_epoch = sources.iter().map(|source| source.epoch).min().unwrap_or(0);
    let file = create(output).map_err(|error| error_at(output, error))?;
    let same_rank = |a: &Source<'_>, b: &Source<'_>| match (&a.process, &b.process) {
        (a, b) if a.rank.is_some() => a.rank == b.rank,
        (a, b) => (&a.host, a.pid) == (&b.host, b.pid),
    };
    let (mut imbalances, mut sequences) = (Imbalances::default(), 1..);
    // Each doubt, with the first process that raised it and how many did.
    let mut notes = BTreeMap::<String, (String, usize)>::new();
    for rank in sources.chunk_by(same_rank) {
        let mut totals = Vec::new();
        for (Source { path, process, epoch }, sequence) in rank.iter().zip(&mut sequences) {
            // Real pids can be equal on different hosts. These also put the ranks in order in the viewer.
            let shift = i64::try_from(epoch - first_epoch).unwrap_or(0);
            let placement = Placement { sequence, pid: sequence, name: process.title(), shift };
            let plugin = Perfetto::new(Sink::new(file.try_clone()?, output.to_owned()), process, placement, basenames);
            let open = |_: &ProcessInfo| vec![rocprof_outputs::named("perfetto", plugin)];
            let mut outcome = rocprof_collector::replay(path, Columns::default(), open)?;
            if let Some(error) = outcome.errors.pop() {
                return Err(io::Error::other(error));
            }
            for doubt in doubts(&outcome.run) {
                notes.entry(doubt).or_insert_with(|| (process.title(), 0)).1 += 1;
            }
            let run = &outcome.run;
            totals.extend(run.listed_kernels().map(|(key, total)| {
                let (name, title) = (run.kernel_name(key, basenames), run.kernel_title(key, basenames));
                (
                    Named { name, title, is_collective: names::is_collective(&run.process.kernel(key.kernel).name) },
                    total,
                )
            }));
        }
        let process = &rank[0].process;
        let name = process.rank.map_or_else(|| process.title(), |rank| format!("rank {rank}"));
        imbalances.add_rank(&name, totals_by_name(totals));
    }
    let note = |(doubt, (first, count)): (String, (String, usize))| match count {
        1 => format!("{first}: {doubt}"),
        _ => format!("{count} processes: {doubt}"),
    };
    Ok(Merged { ranks: imbalances.ranks, kernels: imbalances.finish(), notes: notes.into_iter().map(note).collect() })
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
    if output.is_file() && rocprof_capture::Reader::open(output).is_ok() {
        return Err(io::Error::other("this is a capture, which the timeline would replace"));
    }
    fs::create_dir_all(output.parent().unwrap_or(Path::new("")))?;
    File::create(output)
}

impl Merged {
    pub fn to_text(&self, size: TableSize) -> String {
        let rows = self.kernels.iter().map(|kernel| {
            let [min, mean, max] = [kernel.min_ns as f64, kernel.mean_ns, kernel.max_ns as f64].map(duration);
            let (ranks, imbalance) =
                (format!("{}/{}", kernel.ranks, self.ranks), format!("{:.1}%", kernel.imbalance_percent));
            (vec![ranks, min, mean, max, imbalance, shorten(&kernel.slowest, 30)], vec![&kernel.title])
        });
        let mut notes = self.notes.clone();
        if self.ranks > 1 && self.kernels.iter().take(size.rows).any(|kernel| kernel.is_collective) {
            notes.push("ranks wait in a collective for the last to come, so its slowest has the least time".into());
        }
        size.table(&["Ranks", "Min", "Mean", "Max", "Imbalance", "Slowest", "Kernel"], rows) + &size.notes(&notes)
    }
}
