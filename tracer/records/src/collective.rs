//! Records of what a program asks of RCCL or NCCL.

use crate::TextId;

open_enum! {
    /// Who gives data to whom.
    Pattern: u32 {
        ALL_REDUCE = 1,
        ALL_GATHER = 2,
        REDUCE_SCATTER = 3,
        ALL_TO_ALL = 4,
        BROADCAST = 5,
        REDUCE = 6,
        GATHER = 7,
        SCATTER = 8,
        SEND = 9,
        RECEIVE = 10,
        /// Makes the communicator. It moves no data of the program's, but waits for every rank.
        JOIN = 11,
    }
}

impl Pattern {
    /// Whether it is one of the collectives that every rank of a communicator counts.
    pub fn involves_all(self) -> bool {
        ![Self::SEND, Self::RECEIVE, Self::JOIN].contains(&self)
    }
}

fixed! {
    /// Defines the process's place in a communicator.
    pub struct Communicator {
        /// The same on all its ranks, or 0 if its creation was not seen.
        pub id: u64,
        pub rank: u32,
        pub ranks: u32,
    }

    /// A thread has entered a call that exchanges data. It is published at once, since the call may never return.
    pub struct Collective {
        pub time: u64,
        /// That of the call.
        pub correlation: u64,
        pub communicator: Communicator,
        /// Counts the communicator's collectives from 1, as all its ranks do. 0 for a send, receive or join.
        pub sequence: u64,
        /// Elements, as the call gives them.
        pub count: u64,
        /// The size of its larger buffer, which is what nccl-tests calls its size.
        pub bytes: u64,
        pub pattern: Pattern,
        pub function: TextId,
        /// Such as `ncclFloat32`.
        pub data_type: TextId,
        /// The root, or the other end of a send or receive, plus one; or 0.
        pub peer_plus_one: u32,
        /// Counts up from 1. The calls of a group share one, and any other call has its own.
        pub batch: u32,
        /// As in [`Gpu::ordinal`](crate::Gpu).
        pub gpu_ordinal: u32,
        /// The [`CallStack`](crate::CallStack) that made the call, or 0.
        pub stack: u32,
        pub reserved: u32,
    }

    /// The call that launches the kernels of a batch has returned.
    pub struct BatchEnd {
        pub batch: u32,
        /// Its `ncclResult_t`.
        pub result: u32,
    }
}
