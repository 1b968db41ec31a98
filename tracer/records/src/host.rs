//! Records of what the host does: API calls and markers.

use crate::TextId;

open_enum! {
    /// The API that a call or an operation belongs to.
    Api: u32 {
        NONE = 0,
        HIP = 1,
        HSA = 2,
        CUDA = 3,
        /// NCCL too, which has the same functions.
        RCCL = 4,
        OMPT = 5,
    }
}

open_enum! {
    MarkerKind: u32 {
        MARK = 1,
        PUSH = 2,
        POP = 3,
        START = 4,
        STOP = 5,
        /// `roctxProfilerPause` and `roctxProfilerResume`, which only rocprofv3 lists.
        PAUSE = 6,
        RESUME = 7,
    }
}

open_enum! {
    /// Each has 64 bits.
    PayloadKind: u32 {
        NONE = 0,
        UNSIGNED = 1,
        SIGNED = 2,
        REAL = 3,
    }
}

open_enum! {
    /// How to read the 64 bits of an [`Argument`].
    ValueKind: u32 {
        UNSIGNED = 0,
        SIGNED = 1,
        REAL = 2,
        /// A pointer or handle.
        ADDRESS = 3,
        /// A [`TextId`].
        TEXT = 4,
    }
}

fixed! {
    /// Comes just before the [`ApiCall`] with this id, on the same thread. Its tail is [`Argument`]s.
    pub struct CallArguments {
        pub correlation: u64,
        pub thread: u32,
        pub reserved: u32,
    }

    /// Something that a call was given, wrote through a pointer or returned.
    pub struct Argument {
        pub value: u64,
        pub name: TextId,
        pub kind: ValueKind,
    }

    /// A call that returned.
    pub struct ApiCall {
        pub start: u64,
        pub end: u64,
        pub correlation: u64,
        pub api: Api,
        pub function: TextId,
        pub thread: u32,
        /// The stream that it names or implies, as in [`Submitted`](crate::Submitted).
        pub stream_plus_one: u32,
        /// The handle of the event that it records or waits for, or 0.
        pub event: u64,
        /// What it copies, fills or allocates, or 0.
        pub bytes: u64,
        /// The [`CallStack`](crate::CallStack) that made it, or 0.
        pub stack: u32,
        /// The nanoseconds that the profiler took on this thread since its last call, or 0 if that was not measured.
        pub overhead: u32,
    }

    /// A ROCTx or NVTX call. Its tail is the message.
    pub struct Marker {
        pub time: u64,
        /// Pairs a start with its stop, from 1; 0 for the other kinds.
        pub range: u64,
        pub kind: MarkerKind,
        pub thread: u32,
        /// Its place in the sequence of calls, or 0. Only rocprofv3 gives one, and none to the end of a range.
        pub correlation: u64,
        /// The [`CallStack`](crate::CallStack) that opened the range, or 0.
        pub stack: u32,
        /// Its NVTX domain, if it has one. Pushes and pops nest within one thread and domain.
        pub domain: TextId,
        /// The bits of the number that came with it.
        pub payload: u64,
        pub payload_kind: PayloadKind,
        pub reserved: u32,
    }
}

impl Argument {
    /// Those in the tail of a [`CallArguments`].
    pub fn all(tail: &[u8]) -> impl Iterator<Item = Self> {
        tail.chunks_exact(size_of::<Self>()).map(bytemuck::pod_read_unaligned)
    }
}

impl Marker {
    /// The number that came with it, as text.
    pub fn payload(&self) -> Option<String> {
        match self.payload_kind {
            PayloadKind::UNSIGNED => Some(self.payload.to_string()),
            PayloadKind::SIGNED => Some((self.payload as i64).to_string()),
            PayloadKind::REAL => Some(f64::from_bits(self.payload).to_string()),
            _ => None,
        }
    }
}
