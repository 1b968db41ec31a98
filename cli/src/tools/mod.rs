//! The commands that read captures.

pub mod captures;
pub mod graph;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use rocprof_collector::Outcome;

use crate::status;

/// Writes to standard output. A reader that has gone, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Names the files that replaying `capture` wrote, unless `quiet`, and says what went wrong.
fn report_replay(capture: &Path, outcome: &Outcome, quiet: bool) {
    if !quiet {
        outcome.report.files.iter().for_each(|file| status::say(format_args!("wrote {}", file.display())));
    }
    outcome.report.warnings.iter().for_each(status::warn);
    if !outcome.completeness.is_complete() {
        status::warn(format_args!("{}: {}", capture.display(), outcome.completeness));
    }
    outcome.errors.iter().for_each(|error| status::say(format_args!("error: {error}")));
}
