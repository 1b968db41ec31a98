//! The commands that work on captures: `report`, `convert`, `diff` and `merge`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::slice;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use rocprof_analysis::{Diff, Metric, RunReport, TableSize, check, find_captures};
use rocprof_capture::{EXTENSION, Reader};
use rocprof_collector::replay;
use rocprof_plugin_api::Destination;
use rocprof_run::Columns;
use rocprof_settings::{PluginChoice, Settings, current_job};
use rocprof_text::terminal;
use serde::Serialize;

use super::printing::{print, replay_each};
use crate::args::OutputArgs;
use crate::status::{self, Status};

const TERMINAL_NAME_WIDTH: usize = 100;

#[derive(Debug, Args)]
pub(super) struct Captures {
    /// Captures, or folders of them
    #[arg(value_name = "CAPTURE", required = true, value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
}

#[derive(Debug, Args)]
struct Presentation {
    /// Print JSON, with whole names and every kernel
    #[arg(long)]
    json: bool,
    /// Show only the first N kernels
    #[arg(long, value_name = "N", conflicts_with = "json")]
    top: Option<usize>,
    /// Group kernels by their names without scope, template arguments and parameters
    #[arg(long)]
    basenames: bool,
}

impl Presentation {
    fn print<T: Serialize>(&self, result: &T, to_text: fn(&T, TableSize) -> String) -> Result<()> {
        let name_width = if io::stdout().is_terminal() { TERMINAL_NAME_WIDTH } else { usize::MAX };
        let size = TableSize { rows: self.top.unwrap_or(usize::MAX), name_width };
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
            rocprof_sqlite::open_with_others(&settings, process, &destination)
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
pub struct DiffArgs {
    /// The earlier run: a capture, or a folder of them
    before: PathBuf,
    /// The later run
    after: PathBuf,
    /// The figure to compare
    #[arg(long, default_value = "mean", value_parser = metric_parser())]
    metric: Metric,
    /// Exit with status 3 if a kernel is more than this much slower
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    threshold: Option<f64>,
    #[command(flatten)]
    presentation: Presentation,
}

fn metric_parser() -> impl TypedValueParser<Value = Metric> {
    PossibleValuesParser::new(["mean", "median", "p99", "total"]).map(|name| match name.as_str() {
        "median" => Metric::Median,
        "p99" => Metric::P99,
        "total" => Metric::Total,
        _ => Metric::Mean,
    })
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().trim_end_matches('%').parse::<f64>().ok();
    percent.filter(|percent| percent.is_finite() && *percent >= 0.0).ok_or("give a percentage of 0 or more, such as 5")
}

pub fn diff(args: &DiffArgs) -> Result<Status> {
    let read = |run| RunReport::read(&find_captures(slice::from_ref(run))?, args.presentation.basenames, 0);
    let diff = Diff::new(&read(&args.before)?, &read(&args.after)?, args.metric);
    args.presentation.print(&diff, Diff::to_text)?;
    let Some(threshold) = args.threshold else { return Ok(Status::SUCCESS) };
    let is_comparable = diff.kernels.iter().any(|kernel| kernel.change_percent.is_some());
    ensure!(is_comparable, "the runs have no timed kernel in common, so there is nothing to check");
    let mut status = Status::SUCCESS;
    for (name, percent) in diff.regressions(threshold) {
        let name = terminal::shorten(name, TERMINAL_NAME_WIDTH);
        status::say(format_args!("regression: {percent:+.1}%, past the threshold of {threshold}%: {name}"));
        status = Status::FAILED_CHECK;
    }
    Ok(status)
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
