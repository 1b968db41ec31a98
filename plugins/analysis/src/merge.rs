//! `merge`: many captures in one Perfetto trace, a process for each.
//!
//! Perfetto sorts a trace when it loads it, so every core draws a capture straight into the file, a batch of whole
//! packets at a time.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rocprof_collector::Outcome;
use rocprof_outputs::perfetto::{Perfetto, Placement};
use rocprof_plugin_api::Sink;
use rocprof_run::{Columns, ProcessInfo, Total, names, totals_by_name};
use rocprof_text::terminal::{duration, error_at, shorten};
use serde::Serialize;

use crate::check;
use crate::doubts::doubts;
use crate::imbalance::{Imbalance, Imbalances, Named};
use crate::parallel::in_order;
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
    placement: Placement,
}

impl AsRef<Path> for Source<'_> {
    fn as_ref(&self) -> &Path {
        self.path
    }
}

/// What is left of a capture that has been drawn.
struct Drawn {
    totals: Vec<(Named, Total)>,
    doubts: Vec<String>,
}

/// Writes the timeline to `output`. A process without a rank counts as a rank of its own.
pub fn merge(captures: &[PathBuf], output: &Path, basenames: bool) -> io::Result<Merged> {
    let sources = survey(captures)?;
    let mut sink = Sink::new(create(output).map_err(|error| error_at(output, error))?, output.to_owned());
    let draw = |source: &Source<'_>| source.draw(sink.share()?, basenames);
    let (mut imbalances, mut of_rank) = (Imbalances::default(), Vec::new());
    // Each doubt, with the first process that raised it and how many did.
    let mut notes = BTreeMap::<String, (String, usize)>::new();
    in_order(&sources, u64::MAX, draw, |Source { process, placement, .. }, Drawn { totals, doubts }| {
        // Filling the page cache with gigabytes can take longer than writing them, and pushes out others' files.
        sink.release_cache();
        for doubt in doubts {
            notes.entry(doubt).or_insert_with(|| (process.title(), 0)).1 += 1;
        }
        of_rank.extend(totals);
        if !sources.get(placement.sequence as usize).is_some_and(|next| is_same_rank(process, &next.process)) {
            let name = process.rank.map_or_else(|| process.title(), |rank| format!("rank {rank}"));
            imbalances.add_rank(&name, totals_by_name(of_rank.drain(..)));
        }
        Ok(())
    })?;
    // It reports a full disk that a network file system has kept to itself.
    sink.finish()?;
    let note = |(doubt, (first, count)): (String, (String, usize))| match count {
        1 => format!("{first}: {doubt}"),
        _ => format!("{count} processes: {doubt}"),
    };
    Ok(Merged { ranks: imbalances.ranks, kernels: imbalances.finish(), notes: notes.into_iter().map(note).collect() })
}

impl Source<'_> {
    fn draw(&self, sink: Sink, basenames: bool) -> io::Result<Drawn> {
        let plugin = Perfetto::new(sink, &self.process, self.placement.clone(), basenames);
        let open = |_: &ProcessInfo| vec![rocprof_outputs::named("perfetto", plugin)];
        let Outcome { run, mut errors, .. } = rocprof_collector::replay(self.path, Columns::default(), open)?;
        if let Some(error) = errors.pop() {
            return Err(io::Error::other(error));
        }
        let totals = run.listed_kernels().map(|(key, total)| {
            let (name, title) = (run.kernel_name(key, basenames), run.kernel_title(key, basenames));
            (Named { name, title, is_collective: names::is_collective(&run.process.kernel(key.kernel).name) }, total)
        });
        Ok(Drawn { totals: totals.collect(), doubts: doubts(&run) })
    }
}

fn is_same_rank(a: &ProcessInfo, b: &ProcessInfo) -> bool {
    if a.rank.is_some() { a.rank == b.rank } else { (&a.host, a.pid) == (&b.host, b.pid) }
}

/// Checks every capture, and returns them in order of rank.
fn survey(captures: &[PathBuf]) -> io::Result<Vec<Source<'_>>> {
    let mut processes = Vec::new();
    let keep = |_: &_, process| {
        processes.push(process);
        Ok(())
    };
    in_order(captures, u64::MAX, |path| check(path), keep)?;
    let mut processes = Vec::from_iter(captures.iter().zip(processes));
    processes.sort_by_key(|(_, it)| (it.rank.is_none(), it.rank, it.host.clone(), it.pid, it.part));
    // The wall-clock time at which each one's host's clock read 0.
    let mut host_epochs = BTreeMap::new();
    let epoch = |(_, process): &(_, ProcessInfo)| {
        let own = i128::from(process.started_wall) - i128::from(process.started);
        let shared = *host_epochs.entry(process.host.clone()).or_insert(own);
        if shared.abs_diff(own) < SAME_CLOCK_NS { shared } else { own }
    };
    let epochs = Vec::from_iter(processes.iter().map(epoch));
    let first_epoch = epochs.iter().copied().min().unwrap_or(0);
    let sources = processes.into_iter().zip(epochs).zip(1..).map(|(((path, process), epoch), sequence)| {
        // Real pids can be equal on different hosts. These also put the ranks in order in the viewer.
        let shift = i64::try_from(epoch - first_epoch).unwrap_or(0);
        Source { path, placement: Placement { sequence, pid: sequence, name: process.title(), shift }, process }
    });
    Ok(sources.collect())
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
