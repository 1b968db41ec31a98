//! `rocprof-rs graph`: the graph analysis, from captures.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use rocprof_analysis::{check, find_captures, replay};
use rocprof_plugin_api::terminal::escape;
use rocprof_records::Traced;
use rocprof_settings::{Settings, current_job};

use crate::status::{self, Status};

#[derive(Debug, Args)]
pub struct GraphArgs {
    /// Captures, or folders of them
    #[arg(value_name = "CAPTURE", required = true, value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// Where the tables, the DOT file and the page go
    #[arg(short = 'd', long, value_name = "DIR", default_value = ".", value_hint = ValueHint::DirPath)]
    output_directory: PathBuf,
    /// The N of graph_<N>.html and graph_nodes_<N>.csv [default: the process ID]
    #[arg(short, long, value_name = "STEM", value_parser = parse_stem)]
    output_file_name: Option<String>,
}

pub fn run(args: &GraphArgs) -> Result<Status> {
    let mut settings = Settings { job: current_job(), ..Settings::default() };
    settings.trace.graphs = true;
    settings.output.directory = Some(std::path::absolute(&args.output_directory)?);
    settings.output.stem.clone_from(&args.output_file_name);
    crate::profile::check_outputs(&settings)?;
    let captures = find_captures(&args.paths)?;
    for capture in &captures {
        let has_graphs = check(capture)?.traced.has(Traced::GRAPHS);
        ensure!(has_graphs, "{} was made without --graph-trace, so it holds no graphs", capture.display());
    }

    let mut status = Status::SUCCESS;
    for capture in &captures {
        let outcome = replay(capture, |process| rocprof_outputs::open(&settings, process))?;
        let heading = (captures.len() > 1).then(|| format!("{}:", escape(&capture.to_string_lossy())));
        let simulated = outcome.process.simulated.map(|model| format!("times are of a simulated {}", escape(&model)));
        print(heading.iter().chain(&simulated).chain(&outcome.report.findings))?;
        outcome.report.warnings.iter().for_each(status::warn);
        if !outcome.completeness.is_complete() {
            status::warn(format_args!("{}: {}", capture.display(), outcome.completeness));
        }
        outcome.report.files.iter().for_each(|file| status::say(format_args!("wrote {}", file.display())));
        for error in &outcome.errors {
            status::say(format_args!("error: {error}"));
            status = Status::INCOMPLETE;
        }
    }
    Ok(status)
}

fn print<'a>(mut lines: impl Iterator<Item = &'a String>) -> Result<()> {
    match lines.try_for_each(|line| writeln!(io::stdout(), "{line}")) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

fn parse_stem(text: &str) -> Result<String, &'static str> {
    let is_a_name = !text.is_empty() && !text.contains('/');
    is_a_name.then(|| text.to_owned()).ok_or("it takes part of a file's name; give the folder with -d")
}
