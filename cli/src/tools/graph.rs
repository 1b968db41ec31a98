//! `rocprof-rs graph`: the graph analysis, from captures.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueHint};
use rocprof_analysis::{check, find_captures};
use rocprof_collector::replay;
use rocprof_plugin_api::Destination;
use rocprof_records::Traced;
use rocprof_run::{Columns, ProcessInfo};
use rocprof_settings::{Settings, current_job};
use rocprof_text::terminal::escape;

use super::captures::Captures;
use super::printing::{print, replay_each};
use crate::status::Status;

#[derive(Debug, Args)]
pub struct GraphArgs {
    #[command(flatten)]
    captures: Captures,
    /// Where the tables, the DOT file and the page go
    #[arg(short = 'd', long, value_name = "DIR", default_value = ".", value_hint = ValueHint::DirPath)]
    output_directory: PathBuf,
    /// The N of graph_<N>.html and graph_nodes_<N>.csv [default: the process ID]
    #[arg(short, long, value_name = "STEM", value_parser = parse_stem)]
    output_file_name: Option<String>,
}

pub fn run(args: &GraphArgs) -> Result<Status> {
    let mut settings = Settings { job: current_job(), trace: Traced::GRAPHS, ..Settings::default() };
    settings.output.directory = Some(std::path::absolute(&args.output_directory)?);
    settings.output.stem.clone_from(&args.output_file_name);
    crate::output_check::check_outputs(&settings)?;
    let captures = find_captures(&args.captures.paths)?;
    for capture in &captures {
        let has_graphs = check(capture)?.traced.has(Traced::GRAPHS);
        ensure!(has_graphs, "{} was made without --graph-trace, so it holds no graphs", capture.display());
    }

    let open = |process: &ProcessInfo| rocprof_outputs::open(&settings, process, &Destination::new(&settings, process));
    replay_each(&captures, false, |capture| {
        let outcome = replay(capture, Columns::default(), open)?;
        let heading = (captures.len() > 1).then(|| format!("{}:", escape(&capture.to_string_lossy())));
        let simulated =
            outcome.run.process.simulated.as_ref().map(|model| format!("times are of a simulated {}", escape(model)));
        for line in heading.iter().chain(&simulated).chain(&outcome.report.findings) {
            print(&format!("{line}\n"))?;
        }
        Ok(outcome)
    })
}

fn parse_stem(text: &str) -> Result<String, &'static str> {
    let is_a_name = !text.is_empty() && !text.contains('/');
    is_a_name.then(|| text.to_owned()).ok_or("it takes part of a file's name; give the folder with -d")
}
