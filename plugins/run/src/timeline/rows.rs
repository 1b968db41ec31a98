//! The rows of a timeline. They are small, since a run has tens of millions.

use rocprof_records::{Direction, OperationKind, TextId};

use super::role::Role;
use crate::Span;

/// In place of an index: there is no such row.
pub const NO_ROW: u32 = u32::MAX;

/// A call that the program made.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub span: Span,
    /// An index into [`Timeline::sites`](crate::Timeline).
    pub site: u32,
    /// The number of the event that it names, from 1, or 0.
    pub event: u32,
    /// The nanoseconds that the profiler took on its thread since the call before.
    pub overhead: u32,
    /// The call after which it could be made: the one before on its thread, or on the thread that handed over to it.
    pub previous: u32,
    /// The innermost range open on its thread or, if there is none, on the thread that waits for that one.
    pub range: u32,
    pub(super) correlation: u32,
}

/// What calls from one spot in the program have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub function: TextId,
    pub role: Role,
    pub stack: u32,
    /// An index into [`Timeline::threads`](crate::Timeline).
    pub thread: u32,
    pub stream_plus_one: u32,
}

/// A kernel, copy or fill that has usable times.
#[derive(Clone, Copy, Debug)]
pub struct TimedOperation {
    pub span: Span,
    /// The call that submitted it. Without `has_call`, that of the operation before it, or [`NO_ROW`].
    pub call: u32,
    /// An index into [`Timeline::works`](crate::Timeline).
    pub work: u32,
    /// The node that it ran, in the graph that its work names, or [`NO_ROW`].
    pub node: u32,
    pub has_call: bool,
    /// Kernels that are not in the trace were dispatched just before it.
    pub follows_unseen: bool,
    /// It ran alone so that counters could be read.
    pub is_serialized: bool,
}

/// The first kernel of a queue that had not finished when the stream ended.
#[derive(Clone, Copy, Debug)]
pub struct QueueHead {
    pub dispatch: u64,
    /// An index into [`Run::kernels`](crate::Run).
    pub kernel: u32,
    /// The call that submitted it, if that is known.
    pub call: Option<u32>,
    /// The unfinished kernels after it.
    pub behind: u64,
}

/// What operations that do the same thing have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Work {
    pub kind: OperationKind,
    /// An index into [`Run::kernels`](crate::Run), or [`NO_ROW`].
    pub kernel: u32,
    pub gpu: u32,
    /// As in [`Site`]. Where the stream is not known, its queue stands in, counted down from the largest number.
    pub stream_plus_one: u32,
    /// The graph that launched it, or 0.
    pub graph: u32,
    pub bytes: u64,
    pub direction: Direction,
    pub is_pageable: bool,
    /// It has a workgroup for every compute unit, so another such kernel gains nothing by running beside it.
    pub fills_gpu: bool,
}

/// One time that a range was open.
#[derive(Clone, Copy, Debug)]
pub struct RangeInstance {
    pub span: Span,
    /// An index into [`Timeline::range_names`](crate::Timeline).
    pub name: u32,
    /// The thread that opened it, as in [`Site`].
    pub thread: u32,
    pub stack: u32,
}
