//! The chain of calls and operations that decided when the run ended.

use rocprof_run::Span;
use rustc_hash::FxHashMap;

use crate::Cause;
use crate::dependencies::Manner;
use crate::ledger::Ledger;
use crate::model::{Model, Trigger};
use crate::places::NOWHERE;

pub struct CriticalPath<'a> {
    pub ledger: Ledger<'a>,
    /// The time of each work on it.
    pub works: Vec<u64>,
    /// Whether each operation is on it.
    pub operations: Vec<bool>,
    /// For each place, how often the path goes from the GPU to the host there.
    pub waits: FxHashMap<u32, u64>,
    /// How far back it has been followed.
    now: u64,
}

/// A point on the path.
enum Step {
    OperationEnd(u32),
    CallEnd(u32),
    CallStart(u32),
}

impl<'a> CriticalPath<'a> {
    /// Follows it back from the operation that ended last.
    pub fn find(model: &'a Model<'a>) -> Self {
        let operations = &model.timeline.operations;
        let last = (0..operations.len()).max_by_key(|&row| operations[row].span.end);
        let mut path = Self {
            ledger: Ledger::new(model, &model.scope.windows),
            works: vec![0; model.causes_of_works.len()],
            operations: vec![false; operations.len()],
            waits: FxHashMap::default(),
            now: last.map_or(0, |row| operations[row].span.end),
        };
        let mut next = last.map(|row| Step::OperationEnd(row as u32));
        while let Some(step) = next {
            next = match step {
                Step::OperationEnd(row) => path.through_operation(model, row as usize),
                Step::CallEnd(call) => Some(path.through_call(model, call)),
                Step::CallStart(call) => path.through_host_code(model, call),
            };
        }
        path
    }

    #[inline]
    fn back_to(&mut self, time: u64) -> Span {
        let start = time.min(self.now);
        Span { start, end: std::mem::replace(&mut self.now, start) }
    }

    #[inline]
    fn give(&mut self, cause: Cause, place: u32, time: u64) -> u64 {
        let span = self.back_to(time);
        self.ledger.add(cause, place, span)
    }

    #[inline]
    fn through_operation(&mut self, model: &Model<'_>, row: usize) -> Option<Step> {
        let (timeline, operation) = (model.timeline, &model.timeline.operations[row]);
        let (call, place) = (operation.call, model.places.of_call(operation.call));
        self.operations[row] = true;
        self.works[operation.work as usize] +=
            self.give(model.cause_of_operation(operation), place, operation.span.start);
        let (delay, delay_place) = match () {
            () if operation.is_serialized => (Cause::Profiler, NOWHERE),
            () if operation.follows_unseen || !operation.has_call => (Cause::Unknown, NOWHERE),
            () if model.dependencies.is_held[row] => (Cause::Dependency, place),
            () if model.dependencies.manners[call as usize] == Manner::Blocks => (Cause::BlockingCopy, place),
            () => (Cause::DispatchGap, place),
        };
        let (time, step) = match model.trigger_of(row) {
            Trigger::Operation(earlier) => {
                (timeline.operations[earlier as usize].span.end, Step::OperationEnd(earlier))
            }
            Trigger::CallEnd => (timeline.calls[call as usize].span.end, Step::CallEnd(call)),
            Trigger::CallStart => (timeline.calls[call as usize].span.start, Step::CallStart(call)),
            Trigger::Nothing => return None,
        };
        self.give(delay, delay_place, time);
        Some(step)
    }

    #[inline]
    fn through_call(&mut self, model: &Model<'_>, call: u32) -> Step {
        let (start, place) = (model.timeline.calls[call as usize].span.start, model.places.of_call(call));
        let awaited = model.dependencies.of_calls.of(call as usize).iter();
        let last = awaited.map(|&row| (model.timeline.operations[row as usize].span.end, row)).max();
        let last = last.filter(|&(end, _)| end > start);
        let span = self.back_to(last.map_or(start, |(end, _)| end));
        self.ledger.add_call(call, span);
        let Some((_, row)) = last else { return Step::CallStart(call) };
        if model.scope.calls[call as usize] && model.dependencies.manners[call as usize] != Manner::Throttled {
            *self.waits.entry(place).or_default() += 1;
        }
        Step::OperationEnd(row)
    }

    #[inline]
    fn through_host_code(&mut self, model: &Model<'_>, call: u32) -> Option<Step> {
        let previous = model.timeline.calls[call as usize].previous;
        let end_of_previous = model.timeline.calls.get(previous as usize).map(|previous| previous.span.end);
        let span = self.back_to(end_of_previous.unwrap_or(0));
        self.ledger.add_gap_before(call, span);
        end_of_previous.map(|_| Step::CallEnd(previous))
    }
}
