//! `rocprof-rs`: runs a program under the profiler, once per pass, and works on what was recorded.

mod args;
mod counters;
mod doctor;
mod install;
mod launch;
mod mender;
mod profile;
mod status;
mod tools;

use std::env;

use anyhow::Result;

use crate::args::{Arguments, Tool};
use crate::status::Status;

fn main() {
    if env::args_os().next().is_some_and(|name| name == launch::WITNESS_NAME) {
        return launch::serve_as_witness();
    }
    if env::args_os().next().is_some_and(|name| name == mender::NAME) {
        return mender::serve().unwrap_or_default();
    }
    let status = Arguments::read(env::args_os().collect()).and_then(run).unwrap_or_else(|error| {
        status::say(format_args!("error: {error:#}"));
        Status::SETUP_ERROR
    });
    status.exit()
}

fn run(arguments: Arguments) -> Result<Status> {
    // Without it, only a kill in the middle of a write does harm, so a failure to start it is passed over.
    let streams_files = matches!(arguments.tool, None | Some(Tool::Convert(_) | Tool::Merge(_)));
    let _mender = streams_files.then(mender::Mender::start);
    match arguments.tool {
        None => profile::run(&arguments.profile),
        Some(Tool::Report(args)) => tools::captures::report(&args),
        Some(Tool::Convert(args)) => tools::captures::convert(&args),
        Some(Tool::Diff(args)) => tools::captures::diff(&args),
        Some(Tool::Merge(args)) => tools::captures::merge(&args),
        Some(Tool::Graph(args)) => tools::graph::run(&args),
        Some(Tool::Completions { shell }) => install::print_completions(shell),
        Some(Tool::SurveyCounters) => counters::serve_survey(),
        Some(Tool::Doctor) => doctor::run(),
        Some(Tool::Man) => install::print_man_page(),
        Some(Tool::LinkRocprofv2 { directory }) => install::link_as_rocprofv2(directory),
    }
}
