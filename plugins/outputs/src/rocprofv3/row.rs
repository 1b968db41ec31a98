//! What all of rocprofv3's formats hold.

use std::io;

use rocprof_plugin_api::Report;
use rocprof_records::{CodeObject, MarkerKind, Submitted};
use rocprof_run::{CounterInfo, KernelInfo, Run, Value};
use rocprof_settings::Rocprofv3;

use super::agents::Agents;

/// A table. Summaries list them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Hsa,
    Hip,
    Marker,
    Kernel,
    Copy,
    Allocation,
    Rccl,
    Ompt,
}

impl Domain {
    pub const ALL: [Self; 8] =
        [Self::Hsa, Self::Hip, Self::Marker, Self::Kernel, Self::Copy, Self::Allocation, Self::Rccl, Self::Ompt];

    /// What summaries call it.
    pub fn label(self) -> &'static str {
        ["HSA_API", "HIP_API", "MARKER_API", "KERNEL_DISPATCH", "MEMORY_COPY", "MEMORY_ALLOCATION", "RCCL_API", "OMPT"]
            [self as usize]
    }

    /// Its array in JSON, and its category in Perfetto.
    pub fn key(self) -> &'static str {
        ["hsa_api", "hip_api", "marker_api", "kernel_dispatch", "memory_copy", "memory_allocation", "rccl_api", "ompt"]
            [self as usize]
    }
}

/// A row's `Kind` or `Domain` column, and the number that stands for that in JSON and Perfetto.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub name: &'static str,
    pub number: u8,
    pub domain: Domain,
}

impl Kind {
    pub const HSA_CORE: Self = Self::new("HSA_CORE_API", 1, Domain::Hsa);
    pub const HSA_AMD: Self = Self::new("HSA_AMD_EXT_API", 2, Domain::Hsa);
    pub const HSA_IMAGE: Self = Self::new("HSA_IMAGE_EXT_API", 3, Domain::Hsa);
    pub const MARKER_CONTROL: Self = Self::new("MARKER_CONTROL_API", 8, Domain::Marker);
    pub const COPY: Self = Self::new("MEMORY_COPY", 10, Domain::Copy);
    pub const KERNEL: Self = Self::new("KERNEL_DISPATCH", 11, Domain::Kernel);
    pub const RCCL: Self = Self::new("RCCL_API", 14, Domain::Rccl);
    pub const OMPT: Self = Self::new("OMPT", 15, Domain::Ompt);
    pub const ALLOCATION: Self = Self::new("MEMORY_ALLOCATION", 16, Domain::Allocation);
    pub const HIP_RUNTIME: Self = Self::new("HIP_RUNTIME_API_EXT", 21, Domain::Hip);
    pub const HIP_COMPILER: Self = Self::new("HIP_COMPILER_API_EXT", 22, Domain::Hip);
    pub const MARKER: Self = Self::new("MARKER_CORE_RANGE_API", 32, Domain::Marker);
    /// rocprofv3 has no such kind. It is for the database of a run on an NVIDIA GPU.
    pub const CUDA: Self = Self::new("CUDA_API", 0, Domain::Hip);
    #[rustfmt::skip]
    pub const ALL: [Self; 12] = [
        Self::HSA_CORE, Self::HSA_AMD, Self::HSA_IMAGE, Self::MARKER_CONTROL, Self::COPY, Self::KERNEL, Self::ALLOCATION,
        Self::HIP_RUNTIME, Self::HIP_COMPILER, Self::MARKER, Self::RCCL, Self::OMPT,
    ];

    const fn new(name: &'static str, number: u8, domain: Domain) -> Self {
        Self { name, number, domain }
    }

    /// The operations that have fixed numbers, in order. An API's functions are numbered as they are first called.
    pub fn operations(self) -> &'static [&'static str] {
        match self {
            Self::MARKER_CONTROL => &["roctxProfilerPause", "roctxProfilerResume"],
            Self::MARKER => &["roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA"],
            Self::KERNEL => &["KERNEL_DISPATCH_NONE", "KERNEL_DISPATCH_ENQUEUE", "KERNEL_DISPATCH_COMPLETE"],
            Self::COPY => &[
                "MEMORY_COPY_NONE",
                "MEMORY_COPY_HOST_TO_HOST",
                "MEMORY_COPY_HOST_TO_DEVICE",
                "MEMORY_COPY_DEVICE_TO_HOST",
                "MEMORY_COPY_DEVICE_TO_DEVICE",
            ],
            Self::ALLOCATION => &[
                "MEMORY_ALLOCATION_NONE",
                "MEMORY_ALLOCATION_ALLOCATE",
                "MEMORY_ALLOCATION_VMEM_ALLOCATE",
                "MEMORY_ALLOCATION_FREE",
                "MEMORY_ALLOCATION_VMEM_FREE",
            ],
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub kind: Kind,
    /// What statistics group it by: a function, message, direction, or a kernel's name after any renaming.
    pub name: &'a str,
    /// One of its kind's operations.
    pub operation: &'a str,
    pub thread: u32,
    pub correlation: u64,
    /// 0 is the default stream.
    pub stream: u32,
    pub start: u64,
    pub end: u64,
    pub detail: Detail<'a>,
}

/// Agents are given by their nodes.
#[derive(Clone, Copy, Debug)]
pub enum Detail<'a> {
    /// With its arguments, if they were recorded.
    Call(&'a [(&'a str, Value<'a>)]),
    Marker(MarkerKind),
    Dispatch(Dispatch<'a>),
    Copy {
        from: u32,
        to: u32,
        bytes: u64,
    },
    Allocation {
        owner: Option<u32>,
        address: u64,
        bytes: u64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    pub submitted: &'a Submitted,
    pub kernel: &'a KernelInfo,
    /// The kernel's, with its URI.
    pub code_object: Option<&'a (CodeObject, String)>,
    /// These count from 1.
    pub id: u64,
    pub queue: u64,
    /// The id of the range that renamed it, or 0.
    pub rename: u32,
    /// What the device set aside for each workgroup.
    pub lds_bytes: u32,
    /// False if it is here for its counters alone.
    pub is_traced: bool,
    pub counters: &'a [Counted<'a>],
}

/// The ways in which a counter's [instances](CounterInfo::units) are numbered, with AMD's id for each.
pub const DIMENSIONS: [(&str, u8); 3] =
    [("DIMENSION_XCC", 1), ("DIMENSION_INSTANCE", 7), ("DIMENSION_SHADER_ENGINE", 3)];

#[derive(Clone, Copy, Debug)]
pub struct Counted<'a> {
    /// Its place among the process's counter columns, from 1.
    pub id: u32,
    pub name: &'a str,
    pub about: &'a CounterInfo,
    /// The sum over all its instances.
    pub value: f64,
    /// Each instance's value. Where they were not kept apart, the sum is the only one.
    pub instances: &'a [f64],
}

impl Row<'_> {
    pub fn duration(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    /// Whether it belongs in its domain's trace and statistics.
    #[inline]
    pub fn is_traced(&self) -> bool {
        !matches!(self.detail, Detail::Dispatch(Dispatch { is_traced: false, .. }))
    }
}

/// What holds for all of a process's rows.
pub struct Context {
    pub pid: u32,
    pub dialect: Rocprofv3,
    pub agents: Agents,
}

impl Context {
    /// Such as `Agent 2` or `GPU 0`, as `--agent-index` says.
    pub fn agent_label(&self, node: u32) -> String {
        let (word, number) = self.agents.label(node, self.dialect.agent_index);
        format!("{word} {number}")
    }
}

/// One spelling of the rows. It makes no file before its first row.
pub trait Format: Send {
    fn row(&mut self, context: &Context, row: &Row<'_>) -> io::Result<()>;

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self, context: &Context, run: &Run) -> io::Result<Report>;
}
