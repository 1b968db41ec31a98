//! The flags of a profiled run, and the settings that they stand for.

use std::env;
use std::ffi::OsString;
use std::path::{self, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::PossibleValue;
use clap::{Args, ValueEnum, ValueHint, value_parser};
use rocprof_records::Traced;
use rocprof_settings::{
    Domain, Filter, InputFile, MAX_SAMPLE, PluginChoice, Settings, TracePeriod, current_job, parse_iteration_ranges,
};

use super::domains::DomainFlags;
use super::flight_recorder::FlightRecorderArgs;
use super::output::OutputArgs;

#[derive(Debug, Args)]
pub struct ProfileArgs {
    /// Input file, with pmc:, kernel:, range: and gpu: lines
    #[arg(short, long, value_name = "FILE")]
    pub input: Option<PathBuf>,

    /// Run on a simulated GPU, which checks results and counts but does not predict times
    #[arg(long, value_name = "MODEL", value_parser = models(), ignore_case = true, env = "ROCPROF_RS_SIMULATE")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "mi210")]
    pub simulate: Option<String>,

    /// Record all that `rocprof-rs explain` needs, keep the capture, and say why the run took this long
    #[arg(long)]
    explain: bool,

    /// Print nothing but warnings and errors
    #[arg(short, long)]
    quiet: bool,

    /// Passed along by `rocprof --tool-version 2`
    #[arg(long, hide = true)]
    tool_version: Option<String>,

    /// The program to run, and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,

    #[command(flatten)]
    trace: TraceArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    pub counters: CounterArgs,
    #[command(flatten)]
    flight_recorder: FlightRecorderArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "What to trace")]
struct TraceArgs {
    #[command(flatten)]
    domains: DomainFlags,
    /// --memory-trace, and exit with status 3 if anything leaked
    #[arg(long)]
    fail_on_leak: bool,
    /// Label each kernel with the ROCTx or NVTX range around its launch
    #[arg(long)]
    kernel_rename: bool,
    /// Time each node of a graph, or each launch as one dispatch, which costs far less
    #[arg(long, value_name = "WHAT", value_enum, ignore_case = true, default_value_t)]
    graph_timing: GraphTiming,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
enum GraphTiming {
    #[default]
    Nodes,
    Whole,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Which kernels and calls, and when")]
struct SelectionArgs {
    /// Only kernels whose demangled name or label matches
    #[arg(long, value_name = "REGEX")]
    kernel_include_regex: Option<String>,
    /// No kernel whose demangled name or label matches
    #[arg(long, value_name = "REGEX")]
    kernel_exclude_regex: Option<String>,
    /// Only these launches of each kernel, from 1 and inclusive: 1,3-5
    #[arg(long, value_name = "RANGES")]
    kernel_iteration_range: Vec<String>,
    /// Count every dispatch, but time only about one in N, and estimate the totals
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_SAMPLE)))]
    sample: Option<u32>,
    /// Only calls whose function's name matches
    #[arg(long, value_name = "REGEX")]
    call_include_regex: Option<String>,
    /// No call whose function's name matches
    #[arg(long, value_name = "REGEX")]
    call_exclude_regex: Option<String>,
    /// Wait DELAY ms, trace for LENGTH ms, and repeat every INTERVAL ms (also -tp)
    #[arg(long, value_name = "DELAY:LENGTH[:INTERVAL]")]
    trace_period: Option<TracePeriod>,
    /// Trace nothing until the program calls roctxProfilerResume
    #[arg(long, visible_alias = "selected-regions")]
    start_paused: bool,
    /// Leave these HSA queues alone, numbered from 0 in order of creation
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    untraced_queues: Vec<u64>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Counters")]
pub struct CounterArgs {
    /// Counters and metrics, like one pmc: line, or `roofline` for that set; repeat for more passes
    #[arg(long, value_name = "NAME,...")]
    pub pmc: Vec<String>,
    /// List each GPU's counters and metrics, and exit with status 1 as rocprofv2 does
    #[arg(long)]
    pub list_counters: bool,
    /// Counter and metric definitions in AMD's XML or YAML, which add to and override the built-in ones
    #[arg(short, long, value_name = "FILE")]
    metrics: Option<PathBuf>,
    /// Let kernels overlap while they are counted (also -ns)
    #[arg(long)]
    no_serialization: bool,
    /// Let other kernels in beside one that has kept them waiting this long; 0 never does [default: 10000]
    #[arg(long, value_name = "MS")]
    serialization_timeout: Option<u64>,
}

/// The empty name lets `ROCPROF_RS_SIMULATE=` mean "off".
pub fn models() -> [PossibleValue; 3] {
    ["mi210".into(), "mi300x".into(), PossibleValue::new("").hide(true)]
}

impl ProfileArgs {
    /// What all passes share, before [`Settings::apply_defaults`]. Flags and `input` win over rocprofv2's variables.
    pub fn settings(&self, input: &InputFile) -> Result<Settings> {
        let mut settings = Settings::from_variables(&|name| env::var(name))?;
        settings.job = current_job();
        settings.quiet = self.quiet;
        settings.simulated = self.simulate.as_deref().filter(|model| !model.is_empty()).map(str::to_ascii_lowercase);
        settings.fail_on_leak = self.trace.fail_on_leak;
        settings.kernel_rename = self.trace.kernel_rename;
        settings.serialize &= !self.counters.no_serialization;
        settings.serialization_timeout_ms = self.counters.serialization_timeout;
        if let Some(metrics) = &self.counters.metrics {
            settings.metrics_path = Some(path::absolute(metrics)?);
        }
        settings.trace = (settings.trace | self.trace.domains.0).with(Traced::MEMORY, self.trace.fail_on_leak);
        settings.whole_graphs = self.trace.graph_timing == GraphTiming::Whole;
        ensure!(
            !(settings.whole_graphs && settings.trace.has(Traced::GRAPHS)),
            "--graph-trace needs each node's times, which --graph-timing whole does not take"
        );
        self.selection.add_to(&mut settings, input)?;
        self.output.add_to(&mut settings.output)?;
        self.flight_recorder.add_to(&mut settings, self.counters.pmc.len() + input.passes.len())?;
        if self.explain {
            record_for_explaining(&mut settings)?;
        }
        check_sample(&settings)?;
        check_call_flags(&settings)?;
        Ok(settings)
    }
}

/// Refuses what a sample would falsify.
fn check_sample(settings: &Settings) -> Result<()> {
    let conflicts = [
        (settings.explains, "--explain", "untimed kernels would pass for idle time"),
        (settings.trace.has(Traced::GRAPHS), "--graph-trace", "a critical path needs every node's times"),
        (settings.trace.has(Traced::STACKS), "--launch-stacks", "each stack would get only a part of its time"),
        (!settings.filter.dispatches.is_empty(), "a range: line", "both choose among the dispatches"),
    ];
    for (is_asked_for, what, why) in conflicts {
        ensure!(!is_asked_for || settings.sample.is_none(), "--sample cannot go with {what}: {why}");
    }
    Ok(())
}

/// Refuses the flags that act on other flags' results, where they would do nothing or do harm.
fn check_call_flags(settings: &Settings) -> Result<()> {
    let mut settings = settings.clone();
    settings.apply_defaults();
    let Settings { trace, filter, output, .. } = &settings;
    if filter.call_include_regex.is_some() || filter.call_exclude_regex.is_some() {
        ensure!(Domain::has_calls(*trace), "a filter on calls needs calls to be traced, as by --hip-api");
        ensure!(
            !trace.has(Traced::STACKS),
            "--explain and --launch-stacks need every call, so calls cannot be filtered"
        );
    }
    ensure!(
        !trace.has(Traced::CALL_ARGUMENTS) || Domain::has_any_arguments(*trace),
        "--call-arguments needs HIP's or HSA's calls to be traced, as by --hip-api"
    );
    let suppresses = !output.leak_suppressions.0.is_empty();
    ensure!(!suppresses || trace.has(Traced::MEMORY), "--leak-suppressions needs --memory-trace or --fail-on-leak");
    Ok(())
}

fn record_for_explaining(settings: &mut Settings) -> Result<()> {
    let calls = Traced::HIP_ACTIVITY | Traced::CUDA_API | Traced::RCCL_API | Traced::MARKERS | Traced::STACKS;
    let asks_for_calls = |domain: &Domain| (domain.traced | domain.implies).has(Traced::HIP_API | Traced::CUDA_API);
    settings.skips_queries = !settings.trace.has(Domain::all(asks_for_calls));
    (settings.explains, settings.trace) = (true, settings.trace | calls | Traced::KERNELS);
    settings.trace = settings.trace.with(Traced::GRAPHS, !settings.whole_graphs);
    let output = &mut settings.output;
    if output.plugins.is_empty() && output.directory.is_none() {
        output.directory = Some(env::current_dir()?);
    }
    if !output.plugins.contains(&PluginChoice::Capture) {
        output.plugins.push(PluginChoice::Capture);
    }
    Ok(())
}

impl SelectionArgs {
    fn add_to(&self, settings: &mut Settings, input: &InputFile) -> Result<()> {
        let mut filter = input.filter.clone();
        if filter.kernels.is_empty() {
            filter.kernels.append(&mut settings.filter.kernels);
        }
        filter.include_regex.clone_from(&self.kernel_include_regex);
        filter.exclude_regex.clone_from(&self.kernel_exclude_regex);
        filter.call_include_regex.clone_from(&self.call_include_regex);
        filter.call_exclude_regex.clone_from(&self.call_exclude_regex);
        for ranges in &self.kernel_iteration_range {
            let ranges =
                parse_iteration_ranges(ranges).map_err(|e| anyhow::anyhow!("--kernel-iteration-range: {e}"))?;
            filter.iterations.extend(ranges);
        }
        Filter::new(&filter)?;
        settings.filter = filter;
        settings.sample = self.sample.filter(|&one_in| one_in > 1);
        settings.trace_period = self.trace_period.or(settings.trace_period);
        settings.start_paused = self.start_paused;
        settings.untraced_queues.clone_from(&self.untraced_queues);
        Ok(())
    }
}
