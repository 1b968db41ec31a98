//! Writes the files of a collector that died again, from the captures that it left.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rocprof_plugin_api::OpenPlugins;
use rocprof_run::{Columns, ProcessInfo};
use rocprof_settings::{PluginChoice, Settings};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use crate::recording::open_plugins;
use crate::{Outcome, Summary, capture_file, replay};

/// How long the collectors that took over get to close their captures.
const PATIENCE: Duration = Duration::from_secs(2);

/// A capture that is gone belongs to a process whose files were complete.
pub fn rebuild(captures: &[PathBuf], settings: &Settings, open: OpenPlugins) -> Summary {
    let mut summary = Summary::of(settings, Vec::new());
    let mut settings = settings.clone();
    settings.output.rebuilds = true;
    // A user's plugin may be what killed the collector, and printed rows cannot be taken back. The capture stands in.
    let plugins = &mut settings.output.plugins;
    if plugins.extract_if(.., |plugin| matches!(plugin, PluginChoice::External(_) | PluginChoice::Cli)).count() > 0 {
        plugins.push(PluginChoice::Capture);
        let advice =
            "printed rows and those of your own plugin stop there; `rocprof-rs convert` gives all from the capture";
        summary.errors.push(advice.into());
    }
    let deadline = Instant::now() + PATIENCE;
    for capture in captures.iter().filter(|capture| capture.exists()) {
        match wait_until_closed(capture, deadline).and_then(|()| rebuild_one(capture, &settings, open)) {
            Ok(outcome) => summary.outcomes.push(outcome),
            Err(error) => summary.errors.push(format!("the files of {} are partial: {error}", capture.display())),
        }
    }
    summary
}

fn wait_until_closed(capture: &Path, deadline: Instant) -> io::Result<()> {
    while flock(File::open(capture)?, FlockOperation::NonBlockingLockShared) == Err(Errno::WOULDBLOCK) {
        if Instant::now() > deadline {
            return Err(io::Error::other("its process runs on; `rocprof-rs convert` completes them when it has ended"));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

fn rebuild_one(capture: &Path, settings: &Settings, open: OpenPlugins) -> io::Result<Outcome> {
    let open = |process: &ProcessInfo| open_plugins(settings, open, process).0;
    let mut outcome = replay(capture, Columns::default(), open)?;
    outcome.report.files.extend(capture_file::retire(capture, settings, &outcome.run.process)?);
    Ok(outcome)
}
