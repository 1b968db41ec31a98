//! Records of what a device does. Every operation has one life: [`Submitted`], then [`Completed`].

use crate::{Api, NO_NODE, Pick, TextId, UNSURE_NODE};

/// The name of a kernel whose symbol cannot be found, as rocprofv2 spells it.
pub const UNKNOWN_KERNEL: &str = "Unknown Kernel!";

/// Ids below this are those of dispatches: kernels that were seen on their way to the GPU, and that the counts cover.
/// Ids from here on are those of operations that a runtime reported once they were over.
pub const FIRST_REPORTED_ID: u64 = 1 << 63;

open_enum! {
    OperationKind: u8 {
        /// A barrier, or anything else that moves no data.
        OTHER = 0,
        KERNEL = 1,
        COPY = 2,
        FILL = 3,
    }
}

open_enum! {
    Direction: u32 {
        UNKNOWN = 0,
        HOST_TO_DEVICE = 1,
        DEVICE_TO_HOST = 2,
        DEVICE_TO_DEVICE = 3,
        HOST_TO_HOST = 4,
    }
}

flags! {
    OperationFlags: u8 {
        NONE = 0,
        /// Its row does not wait for those of earlier operations.
        UNORDERED = 1,
        /// It copies to or from host memory that is not pinned.
        PAGEABLE = 1 << 1,
        /// A filter kept the run's counters from it.
        NOT_COUNTED = 1 << 4,
    }
}

flags! {
    /// What a reader must know about an operation's times.
    Caveats: u32 {
        NONE = 0,
        /// The times are zero, reversed or left from the signal's last use.
        BAD_TIMES = 1,
        /// The times may be those of another packet: another tool or dispatch shared the signal.
        UNSURE_TIMES = 1 << 1,
        /// Unprofiled, it could have overlapped an earlier kernel of its queue.
        OVERLAP_LOST = 1 << 2,
        /// It ran alone so that counters could be read.
        SERIALIZED = 1 << 3,
        /// It will never finish, since its queue is gone.
        ABANDONED = 1 << 4,
    }
}

fixed! {
    /// Defines a kernel when it is first dispatched, even if it is filtered out. Ids count up from 1.
    pub struct Kernel {
        pub id: u32,
        /// The symbol as it is in the code object.
        pub symbol: TextId,
        /// The demangled symbol, without the `.kd` that ends AMD's.
        pub name: TextId,
        pub arch_vgprs: u32,
        pub accum_vgprs: u32,
        pub sgprs: u32,
        pub wave_size: u32,
        /// These three are what its descriptor asks for, on AMD. A launch may add to the last two.
        pub argument_bytes: u32,
        pub lds_bytes: u32,
        pub scratch_bytes: u32,
    }

    /// Defines a loaded AMD code object when a [`KernelCode`] first needs it. Ids count up from 1. Its tail is its URI.
    pub struct CodeObject {
        pub id: u32,
        pub gpu: u32,
        pub load_base: u64,
        pub load_size: u64,
        /// What the loader added to the file's addresses.
        pub load_delta: i64,
        /// The bytes that it was loaded from; 0 if they were a file's.
        pub memory_base: u64,
        pub memory_size: u64,
    }

    /// Where a [`Kernel`] was loaded at its first dispatch, which follows.
    pub struct KernelCode {
        pub kernel: u32,
        pub code_object: u32,
        /// The address of its descriptor, and the distance from that to its first instruction.
        pub object: u64,
        pub entry_offset: i64,
        pub argument_alignment: u32,
        pub reserved: u32,
    }

    /// A selected operation was handed to the GPU. Dispatches come in order of `id`.
    ///
    /// The fields that a plain kernel leaves at zero come last, where they take no room.
    pub struct Submitted {
        /// Counts every dispatch of the process from 0, filtered out or not. See also [`FIRST_REPORTED_ID`].
        pub id: u64,
        /// The packet's index in the program's queue.
        pub queue_index: u64,
        /// Work-items in each dimension.
        pub grid: [u64; 3],
        pub workgroup: [u16; 3],
        pub kind: OperationKind,
        pub flags: OperationFlags,
        pub kernel: u32,
        /// As the launch asked for it; see [`Gpu::lds_granule`](crate::Gpu).
        pub lds_bytes: u32,
        pub gpu: u32,
        pub queue: u32,
        pub thread: u32,
        pub scratch_bytes: u32,
        /// The Kokkos label or enclosing range that names it.
        pub label: TextId,
        /// The number of its stream plus one, or 0 if that is not known.
        pub stream_plus_one: u32,
        /// The graph launch that it belongs to, from 1, or 0.
        pub graph_launch: u32,
        /// Its node in that launch's graph; see [`Submitted::node`].
        pub graph_node: u32,
        /// The program's own completion signal, or 0.
        pub signal: u64,
        /// The API call that caused it, or 0.
        pub correlation: u64,
        /// The API through which the program asked for it. A kernel that a runtime uses to copy or fill has none.
        pub api: Api,
        /// That API's name for it, such as `CopyHostToDevice`.
        pub operation: TextId,
        /// What a copy or fill writes.
        pub bytes: u64,
        pub direction: Direction,
        /// The GPU that a copy between GPUs goes to, or 0 if that is not known.
        pub peer_gpu: u32,
        pub pick: Pick,
        /// The [batch](crate::Collective::batch) of collectives that launched it, or 0.
        pub batch: u32,
        pub reserved: u32,
    }

    /// A submitted operation finished. These come in any order.
    pub struct Completed {
        pub id: u64,
        pub start: u64,
        pub end: u64,
        pub caveats: Caveats,
        pub reserved: u32,
    }

    /// Says what the [`CounterValues`] of one GPU hold and which columns come of them. Its tail is
    /// `rocprof_counters::Layout` as JSON.
    pub struct CounterLayout {
        pub gpu: u32,
        pub reserved: u32,
    }

    /// A dispatch's hardware counters, ahead of its [`Completed`]. Its tail is 64-bit values.
    pub struct CounterValues {
        pub id: u64,
    }
}

impl Submitted {
    pub fn is_dispatch(&self) -> bool {
        self.id < FIRST_REPORTED_ID
    }

    /// The number of its stream or, where that is not known, of its queue.
    pub fn stream_or_queue(&self) -> u32 {
        self.stream_plus_one.checked_sub(1).unwrap_or(self.queue)
    }

    /// The graph node that it ran, and whether that is certain.
    pub fn node(&self) -> Option<(u32, bool)> {
        (self.graph_launch != 0 && self.graph_node != NO_NODE)
            .then_some((self.graph_node & !UNSURE_NODE, self.graph_node & UNSURE_NODE == 0))
    }
}

impl Completed {
    /// For an operation of which nothing is known but its times.
    pub fn at(id: u64, start: u64, end: u64) -> Self {
        Self { id, start, end, caveats: Caveats::NONE.with(Caveats::BAD_TIMES, start == 0 || end < start), reserved: 0 }
    }
}

/// The product of three dimensions.
pub fn volume<T: Into<u64>>(dimensions: [T; 3]) -> u64 {
    dimensions.into_iter().map(T::into).fold(1, u64::saturating_mul)
}
