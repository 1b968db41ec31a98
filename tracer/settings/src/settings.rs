//! One pass's settings.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use rocprof_records::Traced;
use serde::{Deserialize, Serialize};

use crate::{DOMAINS, Domain, Error, FilterSpec, FlightRecorder, Rocprofv3, Rows, Suppressions, quoted};

/// Everything that the library and the collector need to know about one run of the program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    #[serde(with = "TracedBits")]
    pub trace: Traced,
    pub filter: FilterSpec,
    /// About one in this many of the dispatches that pass the filter is timed.
    pub sample: Option<u32>,
    /// This pass's counters and metrics, as typed.
    pub counters: Vec<String>,
    /// Definitions that add to and override the built-in ones.
    pub metrics_path: Option<PathBuf>,
    /// While counters are collected, selected kernels run one at a time.
    pub serialize: bool,
    /// How long one of them may keep others waiting; 0 is for ever.
    pub serialization_timeout_ms: Option<u64>,
    /// One row per XCC, instead of their sum.
    pub individual_xcc: bool,
    /// Kernels take the enclosing ROCTx range as their label.
    pub kernel_rename: bool,
    /// A graph launch is timed as one dispatch, and its nodes are not.
    pub whole_graphs: bool,
    pub trace_period: Option<TracePeriod>,
    /// Nothing is recorded until the program calls `roctxProfilerResume`.
    pub start_paused: bool,
    /// Queues to leave alone, numbered from 0 in creation order.
    pub untraced_queues: Vec<u64>,
    /// The simulated GPU's model. Only a label for the outputs.
    pub simulated: Option<String>,
    /// The same for all processes of one job, and different between runs.
    pub job: String,
    /// Print nothing but warnings.
    pub quiet: bool,
    pub fail_on_leak: bool,
    /// Ranges get stacks too, and a verdict takes the place of the summary's top kernels.
    pub explains: bool,
    /// [Queries](crate::is_query) are not traced.
    pub skips_queries: bool,
    pub flight_recorder: Option<FlightRecorder>,
    pub output: Output,
    /// Set if the run was asked for in rocprofv3's words.
    pub rocprofv3: Option<Rocprofv3>,
}

impl Settings {
    /// rocprofv3's extra counter definitions, as a file or as text.
    pub fn extra_counters(&self) -> (Option<&Path>, Option<&str>) {
        let dialect = self.rocprofv3.as_ref();
        dialect.map_or((None, None), |it| (it.extra_counters_file.as_deref(), it.extra_counters.as_deref()))
    }

    /// Fills in what follows from the rest, as rocprofv2 does: what is traced, and the default plugin.
    pub fn apply_defaults(&mut self) {
        if let Some(recorder) = &self.flight_recorder {
            self.trace = (self.trace | Traced::KERNELS).with(Traced::MARKERS, !recorder.slow_ranges.is_empty());
            let plugins = &mut self.output.plugins;
            plugins.extend((!plugins.contains(&PluginChoice::Capture)).then_some(PluginChoice::Capture));
        }
        let asked = self.trace;
        let implied = DOMAINS.iter().fold(asked, |all, domain| all.with(domain.implies, asked.has(domain.traced)));
        let has_rows = implied.has(Domain::all(|domain| domain.rows != Rows::None));
        self.trace = implied.with(Traced::KERNELS, !has_rows || !self.counters.is_empty() || self.sample.is_some());

        let output = &mut self.output;
        if output.plugins.is_empty() {
            let names_a_file = output.directory.is_some() || output.stem.is_some();
            output.plugins.push(if names_a_file { PluginChoice::FILE } else { PluginChoice::Cli });
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Traced")]
struct TracedBits(u32);

/// Wait `delay_ms`, record for `length_ms` (0: from then on), and repeat every `interval_ms`, start to start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TracePeriod {
    pub delay_ms: u64,
    pub length_ms: u64,
    pub interval_ms: Option<u64>,
}

impl FromStr for TracePeriod {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // 32 bits are 49 days, and leave room to count in nanoseconds.
        let numbers: Result<Vec<u64>, _> = text.split(':').map(|n| n.trim().parse::<u32>().map(u64::from)).collect();
        match numbers.as_deref() {
            Ok(&[delay_ms, length_ms] | &[delay_ms, length_ms, 0]) => {
                Ok(Self { delay_ms, length_ms, interval_ms: None })
            }
            Ok(&[delay_ms, length_ms, interval]) if interval >= length_ms => {
                Ok(Self { delay_ms, length_ms, interval_ms: Some(interval) })
            }
            Ok([_, _, _]) => {
                Err(Error("the interval runs from start to start, so it cannot be below the length".into()))
            }
            _ => Err(Error(format!("{} is not DELAY:LENGTH[:INTERVAL] in whole milliseconds", quoted(text)))),
        }
    }
}

/// Where records go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    /// Absolute, with placeholders such as `%rank` unexpanded.
    pub directory: Option<PathBuf>,
    /// The `N` of `results_<N>.csv`, with placeholders unexpanded.
    pub stem: Option<String>,
    pub plugins: Vec<PluginChoice>,
    /// Show kernel names without scope, template arguments and parameters.
    pub basenames: bool,
    /// Also write per-name statistics.
    pub stats: bool,
    pub flush_interval_ms: Option<u64>,
    /// The JSON trace draws no arrows from calls to the work that they caused.
    pub disable_json_flows: bool,
    pub leak_suppressions: Suppressions,
    /// A folder that gets a capture of each process, from which passes are joined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spool: Option<PathBuf>,
    /// Files that a killed collector left for the same process are replaced, although this job wrote them.
    #[serde(skip)]
    pub rebuilds: bool,
}

impl Output {
    /// `NAME=value` for each `%q{NAME}` in the folder and stem. A collector's own environment may differ.
    pub fn variables(&self) -> Vec<String> {
        let directory = self.directory.as_ref().map(|directory| directory.to_string_lossy());
        let patterns = directory.as_deref().into_iter().chain(self.stem.as_deref());
        let names = patterns.flat_map(|pattern| pattern.split("%q{").skip(1)).filter_map(|rest| rest.split_once('}'));
        names.map(|(name, _)| format!("{name}={}", std::env::var_os(name).unwrap_or_default().display())).collect()
    }
}

/// One output format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PluginChoice {
    /// CSV, with the columns of rocprofv2's file plugin of this version (1 or 2).
    File {
        version: u8,
    },
    Cli,
    Perfetto,
    Json,
    Sqlite,
    /// rocprofv3's database.
    Rocpd,
    Parquet,
    Prometheus,
    Capture,
    /// A user's shared library, by absolute path.
    External(PathBuf),
}

impl PluginChoice {
    /// CSV in its default version.
    pub const FILE: Self = Self::File { version: 2 };

    /// Whether it needs SQLite or Parquet, which only the command has.
    pub fn is_database(&self) -> bool {
        matches!(self, Self::Sqlite | Self::Rocpd | Self::Parquet)
    }
}

impl FromStr for PluginChoice {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let name = name.trim();
        match name.to_ascii_lowercase().as_str() {
            "file" | "csv" => Ok(Self::FILE),
            "cli" => Ok(Self::Cli),
            "perfetto" => Ok(Self::Perfetto),
            "json" => Ok(Self::Json),
            "sqlite" => Ok(Self::Sqlite),
            "rocpd" => Ok(Self::Rocpd),
            "parquet" => Ok(Self::Parquet),
            "prometheus" => Ok(Self::Prometheus),
            "capture" => Ok(Self::Capture),
            "att" => Err(Error("rocprofv2's att plugin (thread trace) is not supported".into())),
            "ctf" => Err(Error("rocprofv2's ctf plugin is not supported; perfetto and json give a timeline".into())),
            _ if name.contains('/') || name.contains(".so") => {
                std::path::absolute(name).map(Self::External).map_err(|error| Error(error.to_string()).at(quoted(name)))
            }
            _ => Err(Error(format!(
                "unknown plugin {}; choose file, cli, perfetto, json, sqlite, rocpd, parquet, prometheus, capture \
                or the path of a library",
                quoted(name)
            ))),
        }
    }
}
