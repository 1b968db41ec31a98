//! Records of kernels and their dispatches.

use crate::TextId;

/// The name of a kernel whose symbol cannot be found, as rocprofv2 spells it.
pub const UNKNOWN_KERNEL: &str = "Unknown Kernel!";

flags! {
    /// What a reader must know about a dispatch's times.
    Caveats {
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
        /// The demangled symbol, as the `Kernel_Name` column spells it.
        pub name: TextId,
        pub arch_vgprs: u32,
        pub accum_vgprs: u32,
        pub sgprs: u32,
        pub wave_size: u32,
        pub reserved: u32,
    }

    /// A selected dispatch was handed to the GPU. These come in order of `id`.
    pub struct Submitted {
        /// Counts every dispatch of the process from 0, filtered out or not.
        pub id: u64,
        /// Work-items.
        pub grid: u64,
        /// The packet's index in the program's queue.
        pub queue_index: u64,
        /// The program's own completion signal, or 0.
        pub signal: u64,
        /// The API call that caused it, or 0.
        pub correlation: u64,
        pub kernel: u32,
        pub workgroup: u32,
        pub lds_bytes: u32,
        pub scratch_bytes: u32,
        pub gpu: u32,
        pub queue: u32,
        pub thread: u32,
        /// The Kokkos label or enclosing range that names it.
        pub label: TextId,
        /// The graph launch that it belongs to, from 1, or 0.
        pub graph_launch: u32,
        /// Its node in that launch's graph; see [`Submitted::node`].
        pub graph_node: u32,
    }

    /// A submitted dispatch finished. These come in any order.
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
