//! What a run under the name `rocprofv3` adds to [`Settings`](crate::Settings).

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Its presence also gives the plugins, `stats` and the output names rocprofv3's meaning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rocprofv3 {
    /// Kernels are recorded for their counters alone, and get no trace.
    pub hides_kernels: bool,
    /// The parts of traced APIs that were not asked for.
    pub hidden_calls: Vec<CallTable>,
    pub counter_filter: CounterFilterSpec,
    /// If there are any, each GPU moves on to the next after `group_interval` counted dispatches.
    pub counter_groups: Vec<Vec<String>>,
    pub group_interval: u64,
    /// More definitions in YAML: the file of `-E`, or the text of its variable.
    pub extra_counters_file: Option<PathBuf>,
    pub extra_counters: Option<String>,
    /// They run in sequence. None means always.
    pub periods: Vec<CollectionPeriod>,
    /// Kokkos's constructs are recorded as ranges.
    pub kokkos_ranges: bool,
    pub kernel_names: KernelNames,
    pub agent_index: AgentIndex,
    pub summary: SummaryRequest,
    /// Perfetto's tracks are by queue, not by stream.
    pub group_by_queue: bool,
    /// A process that records less leaves no files.
    pub minimum_bytes: u64,
    /// Libraries that go first in `LD_PRELOAD`.
    pub preloads: Vec<String>,
    /// What a library preloaded by hand has to say of its variables.
    pub warnings: Vec<String>,
}

/// A part of an API that has a flag of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallTable {
    HipRuntime,
    HipCompiler,
    HsaCore,
    HsaAmd,
    HsaImage,
}

/// Which dispatches get counters. All are traced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterFilterSpec {
    pub include: Option<String>,
    pub exclude: Option<String>,
    /// Launches of each kernel on each GPU, from 1.
    pub iterations: Vec<Range<u64>>,
}

/// Wait, collect, and do both `repeats` times; 0 is for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CollectionPeriod {
    pub delay_ns: u64,
    pub length_ns: u64,
    pub repeats: u64,
}

impl CollectionPeriod {
    /// Whether `periods`, one after the other, collect this long after their start.
    pub fn cover(periods: &[Self], mut elapsed_ns: u64) -> bool {
        for period in periods {
            let cycle = period.delay_ns.saturating_add(period.length_ns).max(1);
            match elapsed_ns.checked_sub(cycle.saturating_mul(period.repeats)).filter(|_| period.repeats > 0) {
                Some(rest) => elapsed_ns = rest,
                None => return elapsed_ns % cycle >= period.delay_ns,
            }
        }
        false
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum KernelNames {
    #[default]
    Demangled,
    Mangled,
    Truncated,
}

impl KernelNames {
    /// The name that outputs show and regular expressions are tested on.
    pub fn of<'a>(self, symbol: &'a str, demangled: &'a str) -> &'a str {
        match self {
            Self::Demangled => demangled,
            Self::Mangled => symbol,
            Self::Truncated => rocprof_text::basename(demangled),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AgentIndex {
    /// The driver's node.
    Absolute,
    /// Its place among the nodes that the process may see.
    #[default]
    Relative,
    /// Its place among those of its type.
    TypeRelative,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SummaryRequest {
    pub of_each_domain: bool,
    /// Each pattern gives a table of the domains whose whole name it matches.
    pub groups: Vec<String>,
    pub of_all: bool,
    /// `stdout`, `stderr` or part of a file's name. The default is standard output.
    pub output: Option<String>,
    /// The unit's name and its nanoseconds. The default is nanoseconds.
    pub unit: Option<(String, u64)>,
}

impl SummaryRequest {
    pub fn is_wanted(&self) -> bool {
        self.of_each_domain || self.of_all || !self.groups.is_empty()
    }
}
