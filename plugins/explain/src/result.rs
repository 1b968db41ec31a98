//! What an explanation holds. Times are nanoseconds.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Explanation {
    /// The time explained: from the first operation to the last, or the instances of `range`. Of several processes,
    /// that of the longest.
    pub wall: u64,
    /// The part of `wall` that the profiler added.
    pub overhead: u64,
    pub range: Option<String>,
    pub gpus: Vec<GpuTime>,
    /// The collectives that had not ended when the captures did, those that hold up the others first.
    pub hangs: Vec<Hang>,
    /// The first kernel of each queue that had not ended then, by rank and in order of launch.
    pub unfinished: Vec<Unfinished>,
    /// The largest saving first.
    pub findings: Vec<Finding>,
    /// False if the capture lacks what findings need, so that having none proves nothing.
    pub has_searched: bool,
    /// That of the longest process. Its causes add up to at most `wall`.
    pub critical_path: Budget,
    /// The kernels with most time on the critical path, summed over processes.
    pub kernels: Vec<KernelTime>,
    pub what_if: Option<WhatIf>,
    /// What the capture lacks, and why figures may mislead.
    pub notes: Vec<String>,
}

/// A collective in which ranks were left waiting. Ranks are those of its communicator.
#[derive(Clone, Debug, Serialize)]
pub struct Hang {
    pub communicator: String,
    pub function: String,
    /// Its number among the communicator's collectives, from 1, or 0 for any other call.
    pub sequence: u64,
    pub waiting: Vec<u32>,
    pub never_entered: Vec<u32>,
    pub without_capture: Vec<u32>,
    /// The same in words, with places.
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unfinished {
    pub pid: u32,
    pub rank: Option<u32>,
    pub gpu: u32,
    pub dispatch: u64,
    pub kernel: String,
    /// The kernels that waited behind it.
    pub behind: u64,
    /// It may have ended after all: a GPU fault leaves CUPTI without the times of the kernels just before it.
    pub may_precede_fault: bool,
    #[serde(flatten)]
    pub place: Place,
}

/// One process's use of one GPU.
#[derive(Clone, Debug, Serialize)]
pub struct GpuTime {
    pub pid: u32,
    pub rank: Option<u32>,
    pub gpu: u32,
    pub product: String,
    /// From the start of the process to the GPU's first operation; 0 if the capture lacks the run's beginning.
    pub start_up: u64,
    /// The causes add up to this.
    pub span: u64,
    pub kernels: u64,
    pub kernels_in_ranges: u64,
    #[serde(flatten)]
    pub budget: Budget,
}

/// Time by cause. Causes with none are left out.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Budget {
    pub causes: BTreeMap<Cause, u64>,
    /// The largest places of each cause, largest first.
    pub places: BTreeMap<Cause, Vec<PlaceTime>>,
}

impl Budget {
    /// The time in which the GPU did something.
    pub fn busy(&self) -> u64 {
        self.causes.iter().filter(|(cause, _)| cause.is_work()).map(|(_, time)| time).sum()
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct PlaceTime {
    #[serde(flatten)]
    pub place: Place,
    pub time: u64,
}

/// A spot in the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    /// Such as `load_batch (train.cpp:41)`; empty if nothing is known.
    #[serde(rename = "place")]
    pub text: String,
    pub range: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Compute,
    Collective,
    Copy,
    HostCode,
    Launch,
    Allocation,
    BlockingCopy,
    CodeLoading,
    Synchronize,
    Dependency,
    DispatchGap,
    Profiler,
    Unknown,
    Communicator,
}

impl Cause {
    /// Each with what the GPU was doing, in plain words.
    pub const ALL: [(Self, &str); 14] = [
        (Self::Compute, "running kernels"),
        (Self::Collective, "exchanging data, or waiting for ranks"),
        (Self::Copy, "copying or filling memory"),
        (Self::HostCode, "idle: the CPU ran the program's own code"),
        (Self::Launch, "idle: the CPU was launching work"),
        (Self::Allocation, "idle: the CPU allocated or freed memory"),
        (Self::BlockingCopy, "idle: the CPU was held up in a copy"),
        (Self::CodeLoading, "idle: the CPU loaded GPU code"),
        (Self::Synchronize, "idle: the CPU had yet to end a wait"),
        (Self::Dependency, "idle: waiting for a GPU or callback"),
        (Self::DispatchGap, "idle: work was sent, and about to start"),
        (Self::Profiler, "idle because of this profiler"),
        (Self::Unknown, "idle, and the trace does not say why"),
        (Self::Communicator, "idle: the CPU was inside RCCL or NCCL"),
    ];

    pub fn words(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Whether the GPU was busy.
    pub fn is_work(self) -> bool {
        self <= Self::Copy
    }
}

/// Findings that save the same time are ranked in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    LateRank,
    HostBound,
    AllocationInLoop,
    PageableCopy,
    LaunchBound,
    SlowKernel,
    FrequentSync,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: Rule,
    /// The wall time that this remedy alone would save. Savings may overlap, so they do not add up.
    pub saving: u64,
    #[serde(flatten)]
    pub place: Place,
    /// The rank that it is about, unless it is about several or the process has none.
    pub rank: Option<u32>,
    /// The kernel that it is about, if it is about one.
    pub kernel: Option<String>,
    /// The evidence.
    pub text: String,
    pub remedy: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct KernelTime {
    pub name: String,
    /// Without scope, template arguments and parameters.
    pub short_name: String,
    pub calls: u64,
    pub total: u64,
    /// Its time on the critical path.
    pub critical: u64,
    /// Its side of the roofline, with figures, if counters show it.
    pub roofline: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct WhatIf {
    /// The speed-ups, as typed.
    pub change: String,
    /// How many launches they apply to.
    pub kernels: u64,
    pub measured: u64,
    /// With the speed-ups, and without the profiler's overhead.
    pub predicted: u64,
}
