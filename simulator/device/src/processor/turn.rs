//! How a queue's turn can end.

use crate::memory::Fault;

/// What a queue's turn came to. The most urgent outcome is the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    Worked,
    /// Nothing to do before this time, unless the host acts.
    DueAt(u64),
    Idle,
}

/// Why a queue cannot go on.
pub enum Stop {
    Fault(Fault),
    QueueError(QueueError),
    /// Something that hardware would do and the simulator cannot.
    Unsupported(String),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

#[derive(Clone, Copy)]
pub enum QueueError {
    Trap,
    BadPacket,
    BadVendorPacket,
}
