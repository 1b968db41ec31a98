//! Records that describe a process, its devices and how complete its trace is.

/// As [`End::lost`]: whatever is neither in the stream nor filtered out was lost.
pub const UNCOUNTED: u64 = u64::MAX;

open_enum! {
    /// A name defined by an earlier [`Text`] record. Ids count up from 1.
    TextId: u32 {
        NONE = 0,
    }
}

flags! {
    /// What the user asked to trace, so that outputs exist even when they stay empty.
    Traced: u32 {
        NONE = 0,
        KERNELS = 1,
        HIP_API = 1 << 1,
        HIP_ACTIVITY = 1 << 2,
        HSA_API = 1 << 3,
        HSA_ACTIVITY = 1 << 4,
        MARKERS = 1 << 5,
        CUDA_API = 1 << 6,
        MEMORY = 1 << 7,
        GRAPHS = 1 << 8,
        COUNTERS = 1 << 9,
        /// One row per XCC and dispatch.
        INDIVIDUAL_XCC = 1 << 10,
        /// Calls that launch, copy, fill, allocate or wait have a stack.
        STACKS = 1 << 11,
        /// The calls of CUDA's driver that the program makes itself, beside those of its runtime.
        CUDA_DRIVER_API = 1 << 15,
        /// HSA's allocations, as rocprofv3 lists them.
        ALLOCATIONS = 1 << 16,
        /// RCCL's and NCCL's calls, and the collectives that they ask for.
        RCCL_API = 1 << 17,
        /// OpenMP's target regions and transfers.
        OMPT = 1 << 18,
        /// HIP's and HSA's calls have their arguments and results. Those of the two above always do.
        CALL_ARGUMENTS = 1 << 19,
    }
}

impl Traced {
    /// Whether some table shows kernels, so that they must be recorded.
    pub fn sees_kernels(self) -> bool {
        self.has(Self::KERNELS | Self::HIP_ACTIVITY | Self::CUDA_API)
    }
}

open_enum! {
    Vendor: u32 {
        AMD = 1,
        NVIDIA = 2,
    }
}

open_enum! {
    /// How a stream ended.
    Ending: u32 {
        /// The stream itself stops early, as a capture does whose collector was killed.
        TRUNCATED = 0,
        EXITED = 1,
        /// The process was killed, crashed, called `_exit` or replaced itself.
        CUT_SHORT = 2,
        /// Only in captures of version 1: the process outlived the collector, and went on with another.
        HANDED_OVER = 3,
        /// The stream is a copy that was made while the process ran on.
        DUMPED = 4,
    }
}

fixed! {
    /// The first record. Its tail is the host name, the simulated GPU model (empty on real hardware),
    /// each word of the command and then its `variables`, separated by NUL bytes.
    pub struct Process {
        pub pid: u32,
        /// The MPI rank plus one, or 0 outside an MPI job.
        pub rank_plus_one: u32,
        pub traced: Traced,
        /// 0 unless the stream starts in the middle of the run, whose beginning is in other files.
        pub part: u32,
        pub started: u64,
        /// Nanoseconds since 1970 at `started`, which align the clocks of several hosts.
        pub started_wall: u64,
        /// How many `NAME=value` words end the tail: the variables that output names refer to.
        pub variables: u32,
        /// The N of `--sample`, or 0 if every selected dispatch is timed.
        pub sample: u32,
        /// The dispatches of that beginning: those recorded, and those that never finished.
        pub earlier_recorded: u64,
        pub earlier_unfinished: u64,
    }

    /// Where the process ran. Its tail is the kernel's release and version, the machine's type and its domain, as
    /// `uname` gives them, separated by NUL bytes.
    pub struct System {
        pub parent_pid: u32,
        pub reserved: u32,
    }

    /// The last record, written by the collector.
    pub struct End {
        /// Dispatches seen, whatever became of them.
        pub submitted: u64,
        /// Dispatches that a filter or a pause left alone.
        pub filtered: u64,
        /// Other records that found no room.
        pub lost_events: u64,
        /// Packets that reached a traced queue without passing through us, or that we could not decode.
        pub untraced_packets: u64,
        pub ending: Ending,
        pub reserved: u32,
        /// Dispatches that are known to have no record, or [`UNCOUNTED`].
        pub lost: u64,
        /// Dispatches that `--sample` only counted.
        pub untimed: u64,
    }

    /// Defines a name, which is its tail.
    pub struct Text {
        pub id: TextId,
        pub reserved: u32,
    }

    /// Something that limits this trace. Its tail is the message, which the process has already printed.
    pub struct Warning {
        pub time: u64,
    }

    /// A GPU runtime that the process loaded.
    pub struct Runtime {
        pub vendor: Vendor,
        /// The library's path and version.
        pub description: TextId,
    }

    pub struct Gpu {
        /// The `GPU_ID` column: on AMD, the KFD node.
        pub id: u32,
        /// What `gpu:` selects by: its place among the GPUs that the process sees, from 0.
        pub ordinal: u32,
        /// Such as `gfx90a` or `sm_90`.
        pub architecture: TextId,
        pub product: TextId,
        /// A UUID or bus address, which stays the same when GPUs are hidden or reordered.
        pub identity: TextId,
        pub compute_units: u32,
        pub xccs: u32,
        /// A workgroup's LDS is allocated in multiples of this many bytes; 0 if that is not known.
        pub lds_granule: u32,
        /// The highest clock of the compute units. This and the rest are 0 where the runtime does not say.
        pub clock_khz: u32,
        pub memory_clock_khz: u32,
        pub memory_bus_bits: u32,
        /// What one compute unit holds at once. On AMD, these follow from the architecture.
        pub waves_per_unit: u32,
        pub workgroups_per_unit: u32,
        pub registers_per_unit: u32,
        pub lds_bytes_per_unit: u32,
        /// What the system adds to each workgroup's LDS.
        pub reserved_lds_bytes: u32,
    }

    /// A CPU or GPU as AMD's driver describes it, whether or not the process uses it. Its tail is the node's
    /// `properties` file: a name and a number on each line.
    pub struct Agent {
        /// As in [`Gpu::id`].
        pub node: u32,
        /// The driver's own number for a GPU.
        pub driver_id: u32,
        /// What the runtime calls it and its product; none for a GPU that is hidden from the process.
        pub name: TextId,
        pub product: TextId,
        /// What the driver calls it.
        pub model: TextId,
        pub family: u32,
    }

    /// The process created a queue or stream, so it uses the GPU.
    pub struct Queue {
        pub gpu: u32,
        pub id: u32,
    }
}

impl Warning {
    /// Begins the message that says why a dump was made.
    pub const DUMP: &str = "this is a dump: ";
}
