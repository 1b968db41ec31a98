//! Records of what surrounds kernels: API calls, copies and markers.

use crate::TextId;

open_enum! {
    /// The API that a call or an activity belongs to.
    Api {
        HIP = 1,
        HSA = 2,
        CUDA = 3,
    }
}

open_enum! {
    ActivityKind {
        OTHER = 0,
        KERNEL = 1,
        COPY = 2,
        FILL = 3,
    }
}

open_enum! {
    Direction {
        UNKNOWN = 0,
        HOST_TO_DEVICE = 1,
        DEVICE_TO_HOST = 2,
        DEVICE_TO_DEVICE = 3,
        HOST_TO_HOST = 4,
    }
}

open_enum! {
    MarkerKind {
        MARK = 1,
        PUSH = 2,
        POP = 3,
        START = 4,
        STOP = 5,
    }
}

fixed! {
    /// A call that returned.
    pub struct ApiCall {
        pub start: u64,
        pub end: u64,
        pub correlation: u64,
        pub api: Api,
        pub function: TextId,
        pub thread: u32,
        pub reserved: u32,
    }

    /// Finished device work, as a runtime reports it.
    pub struct Activity {
        pub start: u64,
        pub end: u64,
        pub correlation: u64,
        pub bytes: u64,
        pub api: Api,
        pub kind: ActivityKind,
        /// The runtime's name for it, such as `CopyHostToDevice`.
        pub operation: TextId,
        /// The demangled name, for kernels.
        pub kernel_name: TextId,
        pub direction: Direction,
        pub gpu: u32,
        pub queue: u32,
        pub thread: u32,
        /// The Kokkos label or enclosing range that names a kernel.
        pub label: TextId,
        pub reserved: u32,
    }

    /// A ROCTx or NVTX call. Its tail is the message.
    pub struct Marker {
        pub time: u64,
        /// Pairs a start with its stop, from 1; 0 for the other kinds.
        pub range: u64,
        pub kind: MarkerKind,
        pub thread: u32,
    }
}
