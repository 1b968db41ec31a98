//! The commands that work on captures: `report`, `convert` and `merge`.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use rocprof_analysis::{RunReport, TableSize, check, find_captures};
use rocprof_capture::{EXTENSION, Reader};
use rocprof_collector::replay;
use rocprof_plugin_api::Destination;
use rocprof_run::Columns;
use rocprof_settings::{PluginChoice, Settings, current_job};
use serde::Serialize;

use super::printing::{print, replay_each};
use crate::args::OutputArgs;
use crate::status::{self, Status};

const WIDTH: u16 = 100;

#[derive(Debug, Args)]
pub(super) struct Captures {
    /// Captures, or folders of them
    #[arg(value_name = "CAPTURE", required = true, value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
}

#[derive(Debug, Args)]
pub(super) struct Presentation {
    /// Print JSON, with whole names and every kernel
    #[arg(long)]
    json: bool,
    /// Show only the first N kernels
    #[arg(long, value_name = "N", conflicts_with = "json")]
    top: Option<usize>,
    /// Shorten names so that lines fit in this many columns
    #[arg(long, value_name = "COLUMNS", default_value_t = WIDTH)]
    width: u16,
    /// Group kernels by their names without scope, template arguments and parameters
    #[arg(long)]
    pub basenames: bool,
}

impl Presentation {
    pub fn print<T: Serialize>(&self, result: &T, to_text: fn(&T, TableSize) -> String) -> Result<()> {
        let size = TableSize { rows: self.top.unwrap_or(usize::MAX), width: self.width.into() };
        let text = if self.json { serde_json::to_string_pretty(result)? + "\n" } else { to_text(result, size) };
        print(&text)
    }
}

#[derive(Debug, Args)]
pub struct ReportArgs {
    #[command(flatten)]
    captures: Captures,
    /// How many of each GPU's largest gaps to show
    #[arg(long, value_name = "N", default_value_t = 5)]
    gaps: usize,
    #[command(flatten)]
    presentation: Presentation,
}

pub fn report(args: &ReportArgs) -> Result<Status> {
    let report = RunReport::read(&find_captures(&args.captures.paths)?, args.presentation.basenames, args.gaps)?;
    args.presentation.print(&report, RunReport::to_text)?;
    Ok(Status::SUCCESS)
}

#[derive(Debug, Args)]
pub struct ConvertArgs {
    #[command(flatten)]
    captures: Captures,
    /// Print nothing but warnings and errors
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn convert(args: &ConvertArgs) -> Result<Status> {
    let mut settings = Settings { job: current_job(), ..Settings::default() };
    args.output.add_to(&mut settings.output)?;
    settings.apply_defaults();
    crate::output_check::check_outputs(&settings)?;
    let captures = find_captures(&args.captures.paths)?;
    captures.iter().try_for_each(|capture| check(capture).map(drop))?;
    let is_copied = settings.output.plugins.contains(&PluginChoice::Capture);
    // An open capture is locked, so that the copy of an earlier one cannot take its name.
    let at_risk = captures.iter().filter(|_| is_copied);
    let _locked = at_risk.map(|capture| Reader::open(capture)).collect::<io::Result<Vec<_>>>()?;

    replay_each(&captures, args.quiet, |capture| {
        let mut copy = None;
        let mut outcome = replay(capture, Columns::default(), |process| {
            // The analyses are those that ran when the capture was made.
            let settings = Settings { simulated: process.simulated.clone(), trace: process.traced, ..settings.clone() };
            let destination = Destination::new(&settings, process);
            copy = is_copied.then(|| destination.trace_file("output", EXTENSION));
            crate::plugins::open(&settings, process, &destination)
        })?;
        let fill = |(mut file, path)| io::copy(&mut File::open(capture)?, &mut file).map(|_| path);
        match copy.map(|copy| copy.and_then(fill)).transpose() {
            Ok(copy) => outcome.report.files.extend(copy),
            Err(error) => outcome.errors.push(format!("cannot copy the capture: {error}")),
        }
        outcome.report.findings.iter().filter(|_| !args.quiet).for_each(status::say);
        Ok(outcome)
    })
}

#[derive(Debug, Args)]
pub struct MergeArgs {
    #[command(flatten)]
    captures: Captures,
    /// The Perfetto trace to write
    #[arg(short, long, value_name = "FILE", default_value = "merged.pftrace")]
    output: PathBuf,
    #[command(flatten)]
    presentation: Presentation,
}

pub fn merge(args: &MergeArgs) -> Result<Status> {
    let captures = find_captures(&args.captures.paths)?;
    let merged = rocprof_analysis::merge(&captures, &args.output, args.presentation.basenames)?;
    args.presentation.print(&merged, rocprof_analysis::Merged::to_text)?;
    status::say(format_args!("wrote {}", args.output.display()));
    Ok(Status::SUCCESS)
}
