//! A run, with all that its analyses share.

use rocprof_records::OperationKind;
use rocprof_run::{Call, Role, Run, Span, TimedOperation, Timeline, Work, names};

use crate::Cause;
use crate::costs::Costs;
use crate::dependencies::{self, Dependencies, Manner};
use crate::places::Places;
use crate::scope::Scope;
use crate::threads::side_by_side;

pub struct Model<'a> {
    pub run: &'a Run,
    pub timeline: &'a Timeline,
    pub places: Places<'a>,
    pub scope: Scope,
    pub costs: Costs,
    pub dependencies: Dependencies,
    /// For each work: computing, a collective or copying.
    pub causes_of_works: Vec<Cause>,
}

/// What an operation's start waited for last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    CallStart,
    CallEnd,
    Operation(u32),
    Nothing,
}

impl<'a> Model<'a> {
    /// Its scope is the ranges with this name, or else the whole run.
    pub fn new(run: &'a Run, range: Option<&str>) -> Self {
        let timeline = &run.timeline;
        let place = || {
            let places = Places::new(run);
            let of_range = |name| Scope::of_range(timeline, &places.names_equal_to(name));
            (range.map_or_else(|| Scope::whole(timeline), of_range), places)
        };
        let link = || {
            let costs = Costs::measure(run);
            (costs, dependencies::build(run, &costs))
        };
        let ((scope, places), (costs, dependencies)) = side_by_side(place, link);
        let cause = |work: &Work| match work.kind {
            OperationKind::KERNEL if dependencies::is_collective(run, work) => Cause::Collective,
            OperationKind::KERNEL => Cause::Compute,
            _ => Cause::Copy,
        };
        let causes_of_works = timeline.works.values().iter().map(cause).collect();
        Self { run, timeline, places, scope, costs, dependencies, causes_of_works }
    }

    pub fn wall(&self) -> u64 {
        self.scope.windows.total()
    }

    #[inline]
    pub fn cause_of_operation(&self, operation: &TimedOperation) -> Cause {
        self.causes_of_works[operation.work as usize]
    }

    /// Why a GPU is idle while it waits for this call to return.
    #[inline]
    pub fn cause_of_call(&self, call: u32) -> Cause {
        match (self.timeline.site(&self.timeline.calls[call as usize]).role, self.dependencies.manners[call as usize]) {
            (Role::Connect, _) => Cause::Communicator,
            (Role::Launch, _) if self.function(call).starts_with("nccl") => Cause::Communicator,
            (Role::LoadCode, _) | (_, Manner::LoadsCode) => Cause::CodeLoading,
            (Role::Copy, _) | (_, Manner::Blocks) => Cause::BlockingCopy,
            (Role::Allocate | Role::Free | Role::AsyncFree | Role::Create, _) => Cause::Allocation,
            (Role::Synchronize, _) | (_, Manner::Waits) => Cause::Synchronize,
            _ => Cause::Launch,
        }
    }

    /// The time from the end of the previous call: the program's own, and the profiler's, which comes first.
    #[inline]
    pub fn gap_before(&self, call: &Call) -> [Span; 2] {
        let end = call.span.start;
        let start = self.timeline.calls.get(call.previous as usize).map_or(0, |previous| previous.span.end);
        let middle = (start + u64::from(call.overhead)).min(end);
        [Span { start: middle, end }, Span { start, end: middle }]
    }

    /// The part of the call's overhead for which there was no time before it. A launch waits for a full ring.
    #[inline]
    pub fn overhead_inside(&self, call: &Call) -> u64 {
        (u64::from(call.overhead) - self.gap_before(call)[1].length()).min(call.span.length())
    }

    /// The end of its call that an operation is timed from, and that time. A call submits as it returns, unless it
    /// blocks or has several operations.
    #[inline]
    pub fn launch_of(&self, row: usize) -> (Trigger, u64) {
        let (operations, index) = (&self.timeline.operations, self.timeline.operations[row].call);
        let Some(call) = self.timeline.calls.get(index as usize) else { return (Trigger::Nothing, 0) };
        let is_first = operations[row].has_call && (row == 0 || operations[row - 1].call != index);
        if is_first && self.dependencies.manners[index as usize] != Manner::Blocks {
            (Trigger::CallEnd, call.span.end)
        } else {
            (Trigger::CallStart, call.span.start)
        }
    }

    #[inline]
    pub fn trigger_of(&self, row: usize) -> Trigger {
        let (mut trigger, launched) = self.launch_of(row);
        let mut ready = if trigger == Trigger::CallEnd { launched + self.costs.latency } else { launched };
        for &earlier in self.dependencies.of_operations.of(row) {
            let free = self.timeline.operations[earlier as usize].span.end + self.costs.gap;
            if free >= ready {
                (trigger, ready) = (Trigger::Operation(earlier), free);
            }
        }
        trigger
    }

    /// `kernel` is an index into the run's kernels.
    pub fn kernel_name(&self, kernel: u32, is_short: bool) -> String {
        let (process, key) = (&self.run.process, self.run.kernels[kernel as usize].0);
        names::labelled(process.text(key.label), &process.kernel(key.kernel).name, is_short)
    }

    pub fn function(&self, call: u32) -> &'a str {
        self.run.process.text(self.timeline.site(&self.timeline.calls[call as usize]).function)
    }
}
