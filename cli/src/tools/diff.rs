//! `rocprof-rs diff`.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::{fs, slice};

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use rocprof_analysis::{ComparedRun, Diff, Metric, Reporter, find_captures};
use rocprof_explain::{Cause, Options};

use super::captures::Presentation;
use super::explain::Progress;
use crate::status::{self, Status};

const NAME_WIDTH: usize = 100;

#[derive(Debug, Args)]
pub struct DiffArgs {
    /// The earlier run: a capture, or a folder of them
    #[arg(value_name = "BEFORE", required_unless_present = "before", requires = "later")]
    earlier: Option<PathBuf>,
    /// The later run
    #[arg(value_name = "AFTER")]
    later: Option<PathBuf>,
    /// Several earlier runs, whose spread tells a change from noise
    #[arg(long, value_name = "RUN", num_args = 1.., requires = "after", conflicts_with = "earlier", value_hint = ValueHint::AnyPath)]
    before: Vec<PathBuf>,
    /// The later runs
    #[arg(long, value_name = "RUN", num_args = 1.., requires = "before", conflicts_with = "earlier", value_hint = ValueHint::AnyPath)]
    after: Vec<PathBuf>,
    /// The figure to compare
    #[arg(long, default_value = "mean", value_parser = metric_parser())]
    metric: Metric,
    /// Exit with status 3 if a kernel is more than this much slower, beyond any noise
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

pub fn run(args: &DiffArgs) -> Result<Status> {
    let before = read_side(args.earlier.iter().chain(&args.before), args.presentation.basenames)?;
    let after = read_side(args.later.iter().chain(&args.after), args.presentation.basenames)?;
    let diff = Diff::new(&[before, after], args.metric);
    args.presentation.print(&diff, Diff::to_text)?;
    let Some(threshold) = args.threshold else { return Ok(Status::SUCCESS) };
    let is_comparable = diff.kernels.iter().any(|kernel| kernel.change_percent.is_some());
    ensure!(is_comparable, "the runs have no timed kernel in common, so there is nothing to check");
    let mut status = Status::SUCCESS;
    for (name, percent) in diff.regressions(threshold) {
        let name = name.fitted(NAME_WIDTH);
        status::say(format_args!("regression: {percent:+.1}%, past the threshold of {threshold}%: {name}"));
        status = Status::FAILED_CHECK;
    }
    Ok(status)
}

fn read_side<'a>(runs: impl Iterator<Item = &'a PathBuf>, basenames: bool) -> Result<Vec<ComparedRun>> {
    let mut seen = HashSet::new();
    let read = |run: &PathBuf| {
        let captures = find_captures(slice::from_ref(run))?;
        let is_new = captures.iter().filter_map(|capture| fs::canonicalize(capture).ok()).all(|path| seen.insert(path));
        ensure!(is_new, "{} is given more than once, which would make the noise seem smaller", run.display());
        read_run(&captures, basenames)
    };
    runs.map(read).collect()
}

fn read_run(captures: &[PathBuf], basenames: bool) -> Result<ComparedRun> {
    let (mut reporter, columns) = (Reporter::new(basenames, 0), Reporter::columns(rocprof_explain::columns()));
    let (options, mut progress) = (Options::default(), Progress::new());
    let explanation =
        rocprof_explain::read(captures, &options, columns, |run| reporter.add(run), |done| progress.show(done))?;
    let mut causes = BTreeMap::new();
    for (&cause, &time) in explanation.gpus.iter().flat_map(|gpu| &gpu.budget.causes) {
        *causes.entry(cause).or_insert(0.0) += time as f64 / explanation.gpus.len() as f64;
    }
    let name = |cause: Cause| serde_json::json!(cause).as_str().unwrap_or_default().to_owned();
    let causes = causes.into_iter().map(|(cause, time)| (name(cause), cause.words(), time)).collect();
    Ok(ComparedRun { report: reporter.finish(), wall_ns: explanation.wall, causes })
}
