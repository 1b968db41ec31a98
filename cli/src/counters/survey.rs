//! Asks the runtime about the GPUs from a short-lived process, which has the program's environment and preloads.
//! This process stays free of the runtime, its threads and its crashes.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use rocprof_aqlprofile::Survey;

use crate::launch::Preloads;
use crate::status::Status;

/// The hidden subcommand that the short-lived process runs.
pub const SURVEY_COMMAND: &str = "survey-counters";
/// Marks our line, since runtimes and tools print too.
const MARK: &str = "rocprof-rs-survey:";

pub fn survey(preloads: &Preloads) -> Result<Survey> {
    let mut command = preloads.unprofiled(std::env::current_exe()?);
    // Under the name `rocprofv3` there are no subcommands.
    command.arg0("rocprof-rs");
    let output =
        command.arg(SURVEY_COMMAND).stdin(Stdio::null()).output().context("cannot ask the runtime about its GPUs")?;
    match String::from_utf8_lossy(&output.stdout).lines().find_map(|line| line.strip_prefix(MARK)) {
        Some(json) => Ok(serde_json::from_str(json)?),
        None => bail!(
            "the runtime failed when asked about its GPUs ({})\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim_end()
        ),
    }
}

pub fn serve_survey() -> Result<Status> {
    println!("\n{MARK}{}", serde_json::to_string(&Survey::take())?);
    Ok(Status::SUCCESS)
}
