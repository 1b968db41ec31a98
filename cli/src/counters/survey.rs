//! Asks the runtime about the GPUs from a short-lived process, which has the program's environment and preloads.
//! This process stays free of the runtime, its threads and its crashes.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use rocprof_aqlprofile::{LINK_NAME, Survey};
use serde::de::DeserializeOwned;

use super::own_runtime::own_runtime;
use crate::launch::Preloads;
use crate::status::Status;

/// The hidden subcommand that the short-lived process runs.
pub const SURVEY_COMMAND: &str = "survey-counters";
pub const NVIDIA_SURVEY_COMMAND: &str = "survey-nvidia-counters";
/// Marks our line, since runtimes and tools print too.
const MARK: &str = "rocprof-rs-survey:";

/// If the runtime cannot find aqlprofile where it is installed, this adds a link for it to `preloads`.
pub fn survey(preloads: &Preloads) -> Result<Survey> {
    match ask(preloads)? {
        Survey::NoAqlprofile(_, Some(library)) => {
            preloads.link_library(LINK_NAME, &library).and_then(|()| ask(preloads))
        }
        survey => Ok(survey),
    }
}

/// Tries `names` on those of NVIDIA's GPUs that `gpus` selects or, given no names, lists what they can count.
pub fn survey_nvidia(preloads: &Preloads, gpus: &[u32], names: &[String]) -> Result<rocprof_nvidia::Survey> {
    let gpus = gpus.iter().map(|gpu| format!("--gpu={gpu}"));
    ask_with(preloads, NVIDIA_SURVEY_COMMAND, gpus.chain(names.iter().cloned()))
}

fn ask(preloads: &Preloads) -> Result<Survey> {
    ask_with(preloads, SURVEY_COMMAND, preloads.program.as_ref().and_then(own_runtime))
}

fn ask_with<T: DeserializeOwned>(
    preloads: &Preloads,
    subcommand: &str,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Result<T> {
    let mut command = preloads.unprofiled(std::env::current_exe()?);
    // Under the name `rocprofv3` there are no subcommands.
    command.arg0("rocprof-rs").arg(subcommand).args(arguments);
    let output = command.stdin(Stdio::null()).output().context("cannot ask the runtime about its GPUs")?;
    let [answer, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    let Some(json) = answer.lines().find_map(|line| line.strip_prefix(MARK)) else {
        bail!("the runtime failed when asked about its GPUs ({})\n{}", output.status, errors.trim_end())
    };
    Ok(serde_json::from_str(json)?)
}

pub fn serve_survey(runtime: Option<&Path>) -> Result<Status> {
    println!("\n{MARK}{}", serde_json::to_string(&Survey::take(runtime))?);
    Ok(Status::SUCCESS)
}

pub fn serve_nvidia_survey(gpus: &[u32], names: &[String]) -> Result<Status> {
    println!("\n{MARK}{}", serde_json::to_string(&rocprof_nvidia::Survey::take(gpus, names))?);
    Ok(Status::SUCCESS)
}
