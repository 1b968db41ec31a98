//! Explains captures, on every core, with only a few runs in memory at a time.

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use rocprof_analysis::in_order;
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

/// How many bytes of captures are explained at once. Their runs take about ten times as much memory.
const ROOM: u64 = 48 << 20;

/// Explains the captures of one job. `columns` must include [`columns()`]. `visit` sees each run, in order, before it is
/// dropped, and `progress` is told what share of the work is done.
pub fn read(
    captures: &[PathBuf],
    options: &Options,
    columns: Columns,
    mut visit: impl FnMut(&mut Run),
    progress: impl FnMut(f64) + Send,
) -> io::Result<Explanation> {
    read_with(captures, options, columns, <(Opened, ())>::default, |run, _, ()| visit(run), progress)
}

/// Like [`read`], but each capture also goes to the plugins that `open` gives. `visit` sees its explanation, and
/// whatever else `open` gave.
pub fn read_with<Own: Send>(
    captures: &[PathBuf],
    options: &Options,
    columns: Columns,
    open: impl Fn() -> (Opened, Own) + Sync,
    mut visit: impl FnMut(&mut Run, &ProcessExplanation, Own),
    progress: impl FnMut(f64) + Send,
) -> io::Result<Explanation> {
    let progress = Mutex::new((0.0, progress));
    let work = |capture: &PathBuf| {
        let (mut told, (plugins, own)) = (0.0, open());
        let mut advance = |share: f64| {
            let (done, progress) = &mut *progress.lock().unwrap_or_else(PoisonError::into_inner);
            *done += (share - std::mem::replace(&mut told, share)) / captures.len() as f64;
            progress(*done);
        };
        let run = replay_with_progress(capture, columns, |_| plugins, |read| advance(LOADING_SHARE * read))?.run;
        let process = explain(&run, options, |done| advance(LOADING_SHARE + (1.0 - LOADING_SHARE) * done));
        advance(1.0);
        Ok((run, process, own))
    };
    let mut processes = Vec::new();
    in_order(captures, ROOM, work, |_, (mut run, process, own)| {
        visit(&mut run, &process, own);
        // A job can have thousands of processes, and a step is the one large part of each.
        processes.push(ProcessExplanation { step: None, ..process });
        Ok(())
    })?;
    join(processes, options).map_err(io::Error::other)
}
