//! The flags of a profiled run, and the settings that they stand for.

use std::env;
use std::ffi::OsString;
use std::path::{self, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::PossibleValue;
use clap::{Args, ValueHint, value_parser};
use rocprof_settings::{
    Domains, Filter, InputFile, Output, PluginChoice, Settings, TracePeriod, current_job, parse_iteration_ranges,
};

#[derive(Debug, Args)]
pub struct ProfileArgs {
    /// Input file, with pmc:, kernel:, range: and gpu: lines
    #[arg(short, long, value_name = "FILE")]
    pub input: Option<PathBuf>,

    /// Run on a simulated GPU, which checks results and counts but does not predict times
    #[arg(long, value_name = "MODEL", value_parser = models(), ignore_case = true, env = "ROCPROF_RS_SIMULATE")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "mi210")]
    pub simulate: Option<String>,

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
    output: OutputArgs,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "What to trace")]
struct TraceArgs {
    /// Kernel dispatches; the default, unless calls or markers are traced
    #[arg(long)]
    kernel_trace: bool,
    /// HIP calls
    #[arg(long)]
    hip_api: bool,
    /// HIP calls, and the kernels and copies that they cause
    #[arg(long, visible_alias = "hip-activity")]
    hip_trace: bool,
    /// HSA calls
    #[arg(long)]
    hsa_api: bool,
    /// HSA calls and asynchronous copies
    #[arg(long, visible_alias = "hsa-activity")]
    hsa_trace: bool,
    /// CUDA runtime calls
    #[arg(long)]
    cuda_api: bool,
    /// ROCTx and NVTX markers and ranges
    #[arg(long, visible_alias = "marker-trace")]
    roctx_trace: bool,
    /// --hip-trace, --hsa-api, --cuda-api and --roctx-trace
    #[arg(long)]
    sys_trace: bool,
    /// Kernels, with each graph's nodes, edges and critical path
    #[arg(long)]
    graph_trace: bool,
    /// Kernels, device allocations, and what was never freed
    #[arg(long)]
    memory_trace: bool,
    /// --memory-trace, and exit with status 3 if anything leaked
    #[arg(long)]
    fail_on_leak: bool,
    /// Label each kernel with the ROCTx or NVTX range around its launch
    #[arg(long)]
    kernel_rename: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Which kernels, and when")]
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
    /// Counters and metrics, like one pmc: line; repeat for more passes
    #[arg(long, value_name = "NAME,...")]
    pub pmc: Vec<String>,
    /// List each GPU's counters and metrics, and exit with status 1 as rocprofv2 does
    #[arg(long)]
    pub list_counters: bool,
    /// Counter and metric definitions in AMD's XML, which add to and override the built-in ones
    #[arg(short, long, value_name = "FILE")]
    metrics: Option<PathBuf>,
    /// Let kernels overlap while they are counted (also -ns)
    #[arg(long)]
    no_serialization: bool,
    /// Let other kernels in beside one that has kept them waiting this long; 0 never does [default: 10000]
    #[arg(long, value_name = "MS")]
    serialization_timeout: Option<u64>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Where files go; may hold %rank, %pid% and %q{VARIABLE}
    #[arg(short = 'd', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output_directory: Option<PathBuf>,
    /// The N of results_<N>.csv, with the same placeholders [default: the process ID]
    #[arg(short, long, value_name = "STEM")]
    output_file_name: Option<String>,
    /// file (csv), cli, perfetto, json, sqlite, capture, or a library's path [default: file with -d or -o, else cli]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    plugin: Vec<PluginChoice>,
    /// The file plugin's columns: 1 for rocprof's, 2 for rocprofv2's [default: 2]
    #[arg(long, value_name = "1|2", value_parser = value_parser!(u8).range(1..=2))]
    plugin_version: Option<u8>,
    /// Also write statistics per name
    #[arg(long)]
    stats: bool,
    /// Show kernel names without scope, template arguments and parameters
    #[arg(long)]
    basenames: bool,
    /// Write buffered records out this often (also -fi)
    #[arg(long, value_name = "MS", value_parser = value_parser!(u32).range(1..))]
    flush_interval: Option<u32>,
    /// Draw no arrows from calls to kernels in the JSON trace
    #[arg(long)]
    disable_json_data_flows: bool,
}

/// The empty name lets `ROCPROF_RS_SIMULATE=` mean "off".
fn models() -> [PossibleValue; 3] {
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
        self.trace.add_to(&mut settings.trace);
        self.selection.add_to(&mut settings, input)?;
        self.output.add_to(&mut settings.output)?;
        Ok(settings)
    }
}

impl TraceArgs {
    fn add_to(&self, trace: &mut Domains) {
        trace.kernels |= self.kernel_trace;
        trace.hip_api |= self.hip_api;
        trace.hip_activity |= self.hip_trace || self.sys_trace;
        trace.hsa_api |= self.hsa_api || self.sys_trace;
        trace.hsa_activity |= self.hsa_trace;
        trace.cuda_api |= self.cuda_api || self.sys_trace;
        trace.markers |= self.roctx_trace || self.sys_trace;
        trace.graphs |= self.graph_trace;
        trace.memory |= self.memory_trace || self.fail_on_leak;
    }
}

impl SelectionArgs {
    fn add_to(&self, settings: &mut Settings, input: &InputFile) -> Result<()> {
        let mut filter = input.filter.clone();
        if filter.kernels.is_empty() {
            filter.kernels.append(&mut settings.filter.kernels);
        }
        filter.include_regex.clone_from(&self.kernel_include_regex);
        filter.exclude_regex.clone_from(&self.kernel_exclude_regex);
        for ranges in &self.kernel_iteration_range {
            let ranges =
                parse_iteration_ranges(ranges).map_err(|e| anyhow::anyhow!("--kernel-iteration-range: {e}"))?;
            filter.iterations.extend(ranges);
        }
        Filter::new(&filter)?;
        settings.filter = filter;
        settings.trace_period = self.trace_period.or(settings.trace_period);
        settings.start_paused = self.start_paused;
        settings.untraced_queues.clone_from(&self.untraced_queues);
        Ok(())
    }
}

impl OutputArgs {
    pub fn add_to(&self, output: &mut Output) -> Result<()> {
        output.stats |= self.stats;
        output.basenames |= self.basenames;
        output.disable_json_flows |= self.disable_json_data_flows;
        output.flush_interval_ms = self.flush_interval.map(u64::from).or(output.flush_interval_ms);
        if let Some(directory) = &self.output_directory {
            output.directory = Some(path::absolute(directory)?);
        }
        output.stem = self.output_file_name.clone().or(output.stem.take());
        let is_a_name = |stem: &String| !stem.is_empty() && !stem.contains('/');
        ensure!(output.stem.as_ref().is_none_or(is_a_name), "-o takes part of a file's name; give the folder with -d");

        if !self.plugin.is_empty() {
            output.plugins.clear();
        }
        for plugin in &self.plugin {
            if !output.plugins.contains(plugin) {
                output.plugins.push(plugin.clone());
            }
        }
        if let Some(version) = self.plugin_version {
            if output.plugins.is_empty() && (version == 1 || output.directory.is_some() || output.stem.is_some()) {
                output.plugins.push(PluginChoice::FILE);
            }
            if let Some(file) = output.plugins.iter_mut().find(|plugin| matches!(plugin, PluginChoice::File { .. })) {
                *file = PluginChoice::File { version };
            }
        }

        // The program may change its directory, so files go to ours.
        let prints =
            output.stem.is_none() && (output.plugins.is_empty() || output.plugins.contains(&PluginChoice::Cli));
        if output.directory.is_none() && !prints {
            output.directory = Some(env::current_dir()?);
        }
        Ok(())
    }
}
