//! What the commands print.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rocprof_collector::Outcome;

use crate::status::{self, Status};

/// Writes to standard output. A reader that has gone, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Runs `replay` on each capture. Names the files that it wrote, unless `quiet`, and says what went wrong.
pub fn replay_each(captures: &[PathBuf], quiet: bool, replay: impl Fn(&Path) -> Result<Outcome>) -> Result<Status> {
    let mut is_complete = true;
    for capture in captures {
        let (Outcome { run, report, errors }, capture) = (replay(capture)?, capture.display());
        report.files.iter().filter(|_| !quiet).for_each(|file| status::say(format_args!("wrote {}", file.display())));
        report.warnings.iter().for_each(status::warn);
        if !run.completeness.is_complete() {
            status::warn(format_args!("{capture}: {}", run.completeness));
        }
        if run.process.part > 0 {
            status::warn(format!("{capture} starts in the middle of its run, and lacks the earlier rows"));
        }
        errors.iter().for_each(|error| status::say(format_args!("error: {error}")));
        is_complete &= errors.is_empty();
    }
    Ok(if is_complete { Status::SUCCESS } else { Status::INCOMPLETE })
}
