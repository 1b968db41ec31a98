//! Settings in the environment: our own variable, or else rocprofv3's or rocprofv2's.

use std::env::{self, VarError};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::rocprofv3::{Job, Pass, job_from_variables, pass};
use crate::{
    Domain, Error, FilterSpec, FlightRecorder, Output, PluginChoice, Settings, current_job, parse_counters,
    parse_kernel_terms, quoted,
};

/// Carries [`Settings`] from the command line to the program.
pub const SETTINGS_VARIABLE: &str = "ROCPROF_RS_SETTINGS";

/// Raised whenever a field changes its meaning.
const FORMAT_VERSION: u32 = 2;

/// rocprofv2's variables for what we lack.
const UNSUPPORTED_VARIABLES: [(&str, &str); 3] = [
    ("ROCPROFILER_PC_SAMPLING", "PC sampling is not supported"),
    ("ROCPROFILER_ENABLE_ROCSYS", "rocsys sessions are not supported; use --start-paused and `rocprof-rs ctl`"),
    ("ROCPROFILER_ENABLE_FLAME_GRAPH", "flame graphs are not supported"),
];

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    settings: T,
}

/// The ordinal in HSA of each device that HIP shows, or `None` where the list has no number.
pub fn visible_hip_devices() -> Vec<Option<u32>> {
    let list = env::var("HIP_VISIBLE_DEVICES").or_else(|_| env::var("CUDA_VISIBLE_DEVICES")).unwrap_or_default();
    list.split(',').map(|ordinal| ordinal.trim().parse().ok()).collect()
}

impl Settings {
    /// What the command line handed over or, for a library preloaded by hand, what AMD's variables say.
    pub fn from_env() -> Result<Self, Error> {
        if let Some(value) = Variables(&|name| env::var(name)).text(SETTINGS_VARIABLE)? {
            return Self::decode(&value).map_err(|error| error.at(SETTINGS_VARIABLE));
        }
        if let Some(variables) = job_from_variables(env::vars_os())? {
            let Pass { mut settings, warnings, .. } = pass(&Job::default(), &variables)?;
            settings.rocprofv3.get_or_insert_default().warnings = [variables.warnings, warnings].concat();
            return Ok(Self { job: current_job(), ..settings });
        }
        let mut settings = Self::from_variables(&|name| env::var(name))?;
        settings.job = current_job();
        settings.apply_defaults();
        Ok(settings)
    }

    /// The value of [`SETTINGS_VARIABLE`] for these settings. Fails if a path is not UTF-8.
    pub fn encode(&self) -> Result<String, Error> {
        serde_json::to_string(&Versioned { version: FORMAT_VERSION, settings: self }).map_err(|e| Error(e.to_string()))
    }

    /// The reverse of [`Self::encode`].
    pub fn decode(value: &str) -> Result<Self, Error> {
        let malformed = |error: serde_json::Error| Error(error.to_string());
        let Versioned { version, settings } = serde_json::from_str(value).map_err(malformed)?;
        if version != FORMAT_VERSION {
            return Err(Error(format!(
                "version {version}, but this library reads {FORMAT_VERSION}: program and library are of different releases"
            )));
        }
        serde_json::from_value(settings).map_err(malformed)
    }

    /// Exactly what rocprofv2's variables say, before [`Self::apply_defaults`] and without a job.
    pub fn from_variables(lookup: &dyn Fn(&str) -> Result<String, VarError>) -> Result<Self, Error> {
        let variables = Variables(lookup);
        if let Some((name, reason)) = UNSUPPORTED_VARIABLES.iter().find(|(name, _)| variables.is_on(name)) {
            return Err(Error(format!("{name}: {reason}")));
        }
        let kernels = variables.text("ROCPROFILER_KERNEL_FILTER")?.map(|value| parse_kernel_terms(&value));
        Ok(Self {
            trace: Domain::all(|it| {
                !it.variable.is_empty() && variables.is_on(&format!("ROCPROFILER_{}", it.variable))
            }),
            filter: FilterSpec { kernels: kernels.unwrap_or_default(), ..FilterSpec::default() },
            counters: variables.parsed("ROCPROFILER_COUNTERS", parse_counters)?.unwrap_or_default(),
            metrics_path: variables.parsed("ROCPROFILER_METRICS_PATH", absolute)?,
            serialize: !variables.is_on("ROCPROFILER_NO_SERIALIZATION"),
            individual_xcc: variables.is_on("ROCPROFILER_INDIVIDUAL_XCC_MODE"),
            trace_period: variables.parsed("ROCPROFILER_TRACE_PERIOD", str::parse)?,
            flight_recorder: variables.flight_recorder()?,
            output: Output {
                directory: variables.parsed("OUTPUT_PATH", absolute)?,
                stem: variables.text("OUT_FILE_NAME")?,
                plugins: variables.parsed("ROCPROFILER_PLUGIN_LIB", plugins)?.unwrap_or_default(),
                basenames: variables.is_on("ROCPROFILER_TRUNCATE_KERNEL_PATH"),
                flush_interval_ms: variables.parsed("ROCPROFILER_FLUSH_INTERVAL", milliseconds)?.filter(|&ms| ms > 0),
                disable_json_flows: variables.is_on("ROCPROFILER_DISABLE_JSON_DATA_FLOWS"),
                ..Output::default()
            },
            ..Self::default()
        })
    }
}

struct Variables<'a>(&'a dyn Fn(&str) -> Result<String, VarError>);

impl Variables<'_> {
    /// A blank variable counts as unset.
    fn text(&self, name: &str) -> Result<Option<String>, Error> {
        match self.0(name) {
            Ok(value) => Ok(Some(value).filter(|value| !value.trim().is_empty())),
            Err(VarError::NotPresent) => Ok(None),
            Err(VarError::NotUnicode(_)) => Err(Error(format!("{name}: not UTF-8"))),
        }
    }

    fn parsed<T>(&self, name: &str, parse: fn(&str) -> Result<T, Error>) -> Result<Option<T>, Error> {
        self.text(name)?.map(|value| parse(&value).map_err(|error| error.at(name))).transpose()
    }

    fn flight_recorder(&self) -> Result<Option<FlightRecorder>, Error> {
        let details = FlightRecorder {
            mebibytes: self.parsed("ROCPROF_RS_FLIGHT_RECORDER_SIZE", str::parse)?,
            hang_after: self.parsed("ROCPROF_RS_HANG_AFTER", str::parse)?,
            slow_ranges: Vec::from_iter(self.parsed("ROCPROF_RS_SLOW_RANGE", str::parse)?),
            ..FlightRecorder::default()
        };
        match self.parsed("ROCPROF_RS_FLIGHT_RECORDER", str::parse)? {
            Some(window) => Ok(Some(FlightRecorder { window, ..details })),
            None if details == FlightRecorder::default() => Ok(None),
            None => Err(Error("the flight recorder's other variables need ROCPROF_RS_FLIGHT_RECORDER too".into())),
        }
    }

    fn is_on(&self, name: &str) -> bool {
        let is_off = |value: &str| ["", "0", "off", "false", "no"].iter().any(|off| value.eq_ignore_ascii_case(off));
        self.0(name).is_ok_and(|value| !is_off(value.trim()))
    }
}

fn absolute(path: &str) -> Result<PathBuf, Error> {
    std::path::absolute(path).map_err(|error| Error(error.to_string()))
}

fn milliseconds(text: &str) -> Result<u64, Error> {
    text.trim().parse::<u32>().map(u64::from).map_err(|_| Error(format!("{} is not whole milliseconds", quoted(text))))
}

/// Our plugin names, or the file names of rocprofv2's plugins, such as `libfile_plugin.so.1`.
fn plugins(list: &str) -> Result<Vec<PluginChoice>, Error> {
    let plugin = |name: &str| match name.trim().strip_prefix("lib").and_then(|name| name.split_once("_plugin.so")) {
        Some(("file", ".1")) => Ok(PluginChoice::File { version: 1 }),
        Some((
            built_in @ ("file" | "cli" | "perfetto" | "json" | "sqlite" | "rocpd" | "capture" | "csv" | "att" | "ctf"),
            _,
        )) => built_in.parse(),
        _ => name.parse(),
    };
    list.split(',').map(plugin).collect()
}
