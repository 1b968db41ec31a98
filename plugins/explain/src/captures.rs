//! Explains captures, with one run in memory at a time.

use std::io;
use std::path::PathBuf;

use rocprof_collector::replay_with_progress;
use rocprof_plugin_api::Opened;
use rocprof_run::{Columns, Run};

use crate::job::join;
use crate::process::{ProcessExplanation, explain};
use crate::{Explanation, Options};

/// What [`explain`] reads of a run.
pub fn columns() -> Columns {
    Columns {
        timeline: true,
        ranges: true,
        graphs: true,
        stacks: true,
        shapes: true,
        collectives: true,
        ..Columns::default()
    }
}

/// The part of the time for one capture that goes into loading it.
const LOADING_SHARE: f64 = 0.6;

/// Explains the captures of one job. `columns` must include [`columns()`]. `visit` sees each run before it is dropped,
/// and `progress` is told what share of the work is done.
pub fn read(
    captures: &[PathBuf],
    options: &Options,
    columns: Columns,
    mut visit: impl FnMut(&Run),
    progress: impl FnMut(f64),
) -> io::Result<Explanation> {
    read_with(captures, options, columns, Vec::new, |run, _| visit(run), progress)
}

/// Like [`read`], but each capture also goes to the plugins that `open` gives, and `visit` sees its explanation.
pub fn read_with(
    captures: &[PathBuf],
    options: &Options,
    columns: Columns,
    open: impl Fn() -> Opened,
    mut visit: impl FnMut(&mut Run, &ProcessExplanation),
    mut progress: impl FnMut(f64),
) -> io::Result<Explanation> {
    let mut processes = Vec::new();
    for (index, capture) in captures.iter().enumerate() {
        let mut advance = |share: f64| progress((index as f64 + share) / captures.len() as f64);
        let mut run = replay_with_progress(capture, columns, |_| open(), |read| advance(LOADING_SHARE * read))?.run;
        let mut process = explain(&run, options, |done| advance(LOADING_SHARE + (1.0 - LOADING_SHARE) * done));
        visit(&mut run, &process);
        // A job can have thousands of processes, and a step is the one large part of each.
        process.step = None;
        processes.push(process);
    }
    join(processes, options).map_err(io::Error::other)
}
