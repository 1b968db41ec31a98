//! Which passes a command stands for, and where their files go.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;

use anyhow::{Context, Result};
use rocprof_settings::rocprofv3::{Job, Pass, job_from_variables, pass};
use rocprof_settings::{Settings, current_job};

use super::flags::Flags;
use super::input::{Input, counting};
use crate::counters::{Checker, list_avail};
use crate::launch::{Preloads, Program};
use crate::output_check::check_outputs;
use crate::profile::{Task, run_tasks};
use crate::status::{self, Status};

/// The program's name that selects this dialect.
pub const NAME: &str = "rocprofv3";
/// The release of AMD's tool whose behaviour we follow, and the ROCm that has it.
const VERSION: &str = "1.1.0";
const ROCM_VERSION: &str = "7.2.0";

pub fn run(words: Vec<OsString>) -> Status {
    Flags::read(words).and_then(profile).unwrap_or_else(|error| {
        status::say(format_args!("error: {error:#}"));
        Status::Code(1)
    })
}

fn profile(flags: Flags) -> Result<Status> {
    if flags.wants_version {
        return crate::tools::printing::print(&version()).map(|()| Status::SUCCESS);
    }
    let passes = passes(&flags)?;
    let preloads = Preloads::locate(flags.simulate.as_deref())?;
    if let Some(pass) = passes.iter().find(|pass| pass.lists_counters) {
        list_avail(&pass.settings, &preloads)?;
        if flags.command.is_empty() {
            return Ok(Status::SUCCESS);
        }
    }
    let program = Program::new(&flags.command).context("the program must follow `--`")?;
    let (mut checker, mut tasks) = (Checker::new(&passes[0].settings, &preloads)?, Vec::new());
    for Pass { settings, counters_place, .. } in &passes {
        checker.adopt(settings)?;
        let mut settings = Settings { job: current_job(), simulated: flags.simulate.clone(), ..settings.clone() };
        settings.counters = match settings.rocprofv3.as_mut().map(|dialect| &mut dialect.counter_groups) {
            Some(groups) if !groups.is_empty() => {
                for (group, number) in groups.iter_mut().zip(1..) {
                    *group = checker.known_in_one_pass(group, &format!("{counters_place}: group {number}"))?;
                }
                groups.concat()
            }
            _ => checker.known_in_one_pass(&settings.counters, counters_place)?,
        };
        preloads.profiled(&program, &settings)?;
        check_outputs(&settings)?;
        tasks.push(Task::of(settings));
    }
    run_tasks(program, preloads, &tasks, None)
}

/// Each `--pmc` is a pass, and then each job of the input file. All have the other flags.
fn passes(flags: &Flags) -> Result<Vec<Pass>> {
    let variables = job_from_variables(env::vars_os())?.unwrap_or_default();
    let input = flags.input.as_deref().map(Input::read).transpose()?.unwrap_or_default();
    let mut jobs =
        flags.counter_lists.iter().map(|words| counting("--pmc", words.clone())).collect::<Result<Vec<_>>>()?;
    let has_folders = input.is_text || jobs.len() + input.jobs.len() > 1 || input.jobs.iter().any(|job| job.has("pmc"));
    jobs.extend(input.jobs);
    jobs.extend(jobs.is_empty().then(Job::default));

    let (mut passes, mut warned) = (Vec::new(), BTreeSet::new());
    for (job, number) in jobs.iter().zip(1..) {
        let mut pass = pass(&job.with_flags(&flags.job)?, &variables)?;
        if let Some(directory) = pass.settings.output.directory.as_mut().filter(|_| has_folders) {
            directory.push(format!("{}_{number}", if input.is_text { "pmc" } else { "pass" }));
        }
        let warnings = [&variables.warnings, &flags.job.warnings, &job.warnings, &pass.warnings].into_iter().flatten();
        warnings.filter(|&warning| warned.insert(warning.clone())).for_each(status::warn);
        passes.push(pass);
    }
    Ok(passes)
}

fn version() -> String {
    let system = rustix::system::uname();
    let facts = [
        ("version", VERSION),
        ("git_revision", concat!("rocprof-rs-", env!("CARGO_PKG_VERSION"))),
        ("library_arch", &format!("{}-linux-gnu", env::consts::ARCH)),
        ("system_name", &system.sysname().to_string_lossy()),
        ("system_processor", env::consts::ARCH),
        ("system_version", &system.release().to_string_lossy()),
        ("compiler_id", "rustc"),
        ("compiler_version", concat!(env!("CARGO_PKG_RUST_VERSION"), " or later")),
        ("rocm_version", ROCM_VERSION),
    ];
    facts.iter().map(|(key, value)| format!("{key:>20}: {value}\n")).collect()
}
