//! What the commands print.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use rocprof_collector::Outcome;

use crate::status;

/// Writes to standard output. A reader that has gone, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Names the files that replaying `capture` wrote, unless `quiet`, and says what went wrong.
pub fn report_replay(capture: &Path, outcome: &Outcome, quiet: bool) {
    if !quiet {
        outcome.report.files.iter().for_each(|file| status::say(format_args!("wrote {}", file.display())));
    }
    outcome.report.warnings.iter().for_each(status::warn);
    if !outcome.run.completeness.is_complete() {
        status::warn(format_args!("{}: {}", capture.display(), outcome.run.completeness));
    }
    if outcome.run.process.part > 0 {
        status::warn(format_args!(
            "{} starts in the middle of its run; earlier rows are in the run's own files",
            capture.display()
        ));
    }
    outcome.errors.iter().for_each(|error| status::say(format_args!("error: {error}")));
}
