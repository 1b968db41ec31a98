//! `rocprof-rs`: runs a program under the profiler, once per pass, and works on what was recorded.

mod args;
mod conclusion;
mod counters;
mod doctor;
mod helpers;
mod install;
mod launch;
mod output_check;
mod plugins;
mod profile;
mod rocprofv3;
mod signals;
mod status;
mod steering;
mod tools;

use std::env;
use std::path::Path;

use anyhow::Result;
use clap::CommandFactory;

use crate::args::{Arguments, Tool};
use crate::status::Status;

fn main() {
    let name = env::args_os().next().unwrap_or_default();
    let outcome = match helpers::serve_as(&name) {
        None if Path::new(&name).ends_with(rocprofv3::NAME) => Ok(rocprofv3::run(env::args_os().collect())),
        Some(served) => served.map(|()| Status::SUCCESS),
        None => Arguments::read(env::args_os().collect()).and_then(run),
    };
    let status = outcome.unwrap_or_else(|error| {
        status::say(format_args!("error: {error:#}"));
        Status::SETUP_ERROR
    });
    status.exit()
}

fn run(arguments: Arguments) -> Result<Status> {
    if arguments.tool.is_some() {
        signals::survive_file_size_limit();
    }
    match arguments.tool {
        None => profile::run(&arguments.profile),
        Some(Tool::Explain(args)) => tools::explain::run(&args),
        Some(Tool::Report(args)) => tools::captures::report(&args),
        Some(Tool::Convert(args)) => tools::captures::convert(&args),
        Some(Tool::Diff(args)) => tools::diff::run(&args),
        Some(Tool::Merge(args)) => tools::captures::merge(&args),
        Some(Tool::Graph(args)) => tools::graph::run(&args),
        Some(Tool::Ctl(args)) => steering::ctl(&args),
        Some(Tool::Top(args)) => steering::top(&args),
        Some(Tool::Completions { shell }) => install::print_completions(shell, Arguments::command()),
        Some(Tool::SurveyCounters { runtime }) => counters::serve_survey(runtime.as_deref()),
        Some(Tool::SurveyNvidia { gpu, names }) => counters::serve_nvidia_survey(&gpu, &names),
        Some(Tool::Doctor) => doctor::run(),
        Some(Tool::Man) => install::print_man_page(Arguments::command()),
        Some(Tool::LinkRocprofv2 { directory }) => install::link_as_rocprofv2(directory),
        Some(Tool::LinkRocprofv3 { directory }) => install::link_as_rocprofv3(&directory),
    }
}
