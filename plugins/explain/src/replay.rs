//! Predicts a run's times after a change, by working through its dependency graph again.
//!
//! Whatever waited last for something keeps the delay that was measured, and other edges get the run's typical one.
//! So with no change, and the profiler's overhead left in, a replay gives the measured times exactly.

use rocprof_run::{Role, Span};

use crate::Cause;
use crate::dependencies::{Manner, calls_with_operations};
use crate::model::{Model, Trigger};
use crate::scope::hull;

/// Besides what it says, a change takes out the profiler's overhead.
#[derive(Default)]
pub struct Change {
    /// Host code that moves to another thread: the call that follows it and its length, in order.
    pub moved_code: Vec<(u32, u64)>,
    /// For each call, or empty.
    pub treatments: Vec<Treatment>,
    /// For each work, or empty.
    pub speed_ups: Vec<f64>,
    /// In bytes per nanosecond, for [`Treatment::Pinned`].
    pub pinned_bandwidth: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Kept,
    Removed,
    /// It returns as soon as a launch would.
    Unblocked,
    /// Unblocked, and its copy has the speed of pinned memory.
    Pinned,
    /// It launches a graph, which holds its operations and those of the calls that are `InGraph` after it.
    LaunchesGraph,
    InGraph,
}

/// How much earlier things end. Slower kernels make these negative.
#[derive(Clone, Debug, Default)]
pub struct Gain {
    pub total: i64,
    /// For each of the collectives by which ranks keep in step.
    pub at_collectives: Vec<i64>,
}

impl Gain {
    pub fn beyond(mut self, other: &Self) -> Self {
        self.total -= other.total;
        self.at_collectives.iter_mut().zip(&other.at_collectives).for_each(|(own, other)| *own -= other);
        self
    }
}

/// Keeps its memory from one replay to the next.
pub struct Replay<'a> {
    model: &'a Model<'a>,
    collectives: &'a [u32],
    measured: Span,
    /// When the first operation starts.
    first_start: i64,
    call_ends: Vec<i64>,
    operation_ends: Vec<i64>,
}

/// Keeps the sums of a damaged capture, or of an absurd slow-down, in range.
const LATEST: i64 = 1 << 60;

impl<'a> Replay<'a> {
    pub fn new(model: &'a Model<'a>, collectives: &'a [u32]) -> Self {
        let timeline = model.timeline;
        let measured = hull(timeline.operations.iter().map(|it| it.span)).unwrap_or(Span::instant(0));
        let (call_ends, operation_ends) = (vec![0; timeline.calls.len()], vec![0; timeline.operations.len()]);
        Self { model, collectives, measured, first_start: 0, call_ends, operation_ends }
    }

    /// The gain over the measured run.
    pub fn run(&mut self, change: &Change) -> Gain {
        let Model { timeline, scope, dependencies, .. } = self.model;
        let (mut moved_code, mut done) = (change.moved_code.iter().peekable(), 0);
        self.first_start = i64::MAX;
        for (index, rows) in calls_with_operations(timeline) {
            let (call, treatment) = (&timeline.calls[index], change.treatments.get(index).copied());
            let treatment = treatment.unwrap_or(Treatment::Kept);
            let [own, ours] = self.model.gap_before(call);
            let follows_scope = scope.calls.get(call.previous as usize) == Some(&true);
            let mut gap = own.length() + if follows_scope { 0 } else { ours.length() };
            while let Some((_, length)) = moved_code.next_if(|(call, _)| *call as usize == index) {
                gap = gap.saturating_sub(*length);
            }
            let gap = if treatment == Treatment::InGraph { 0 } else { gap as i64 };
            let start = self.call_ends.get(call.previous as usize).copied().unwrap_or(0) + gap;

            let blocks = dependencies.manners[index] == Manner::Blocks && treatment == Treatment::Kept;
            if !blocks {
                self.call_ends[index] = self.end_of_call(index, start, treatment);
            }
            done = rows.end;
            for row in rows {
                self.operation_ends[row] = self.end_of_operation(row, start, treatment, change);
            }
            if blocks {
                self.call_ends[index] = self.end_of_call(index, start, treatment);
            }
        }
        for row in done..timeline.operations.len() {
            self.operation_ends[row] = self.end_of_operation(row, 0, Treatment::Kept, change);
        }
        // What is gained before the first operation belongs to start-up.
        let is_counted = scope.is_whole && !timeline.operations.is_empty();
        let start_up = if is_counted { self.measured.start as i64 - self.first_start } else { 0 };
        let gain = |&row: &u32| {
            timeline.operations[row as usize].span.end as i64 - self.operation_ends[row as usize] - start_up
        };
        let total = self.measured.end as i64 - self.operation_ends.iter().copied().max().unwrap_or(0) - start_up;
        Gain { total, at_collectives: self.collectives.iter().map(gain).collect() }
    }

    #[inline]
    fn end_of_call(&self, index: usize, start: i64, treatment: Treatment) -> i64 {
        let Model { timeline, scope, dependencies, costs, .. } = self.model;
        let call = &timeline.calls[index];
        let launch = call.span.length().min(costs.launch - costs.launch_overhead) as i64;
        let end = match treatment {
            Treatment::Removed => start,
            Treatment::InGraph => start + costs.graph_node as i64,
            Treatment::Unblocked | Treatment::Pinned | Treatment::LaunchesGraph => start + launch,
            Treatment::Kept => {
                let (mut awaited, mut replayed) = (0, i64::MIN / 2);
                for &row in dependencies.of_calls.of(index) {
                    awaited = awaited.max(timeline.operations[row as usize].span.end);
                    replayed = replayed.max(self.operation_ends[row as usize]);
                }
                // What it does once its wait is over. A call that waited would take a launch's time even so.
                let rest = call.span.end as i64 - awaited.max(call.span.start) as i64;
                let own = rest.max(call.span.length().min(costs.launch) as i64);
                let overhead = match timeline.site(call).role {
                    Role::Launch => (costs.launch_overhead as i64).min(own * 3 / 4),
                    Role::GraphLaunch => ((own as f64 * costs.graph_overhead_share) as i64).min(own - launch),
                    _ => 0,
                };
                let overhead = if scope.calls[index] { overhead + self.model.overhead_inside(call) as i64 } else { 0 };
                (start + (own - overhead).max(0)).max(replayed + rest)
            }
        };
        end.clamp(-LATEST, LATEST)
    }

    #[inline]
    fn end_of_operation(&mut self, row: usize, call_start: i64, treatment: Treatment, change: &Change) -> i64 {
        let Model { timeline, scope, costs, .. } = self.model;
        let operation = &timeline.operations[row];
        let mut length = operation.span.length();
        if scope.has_operation(operation) {
            if self.model.cause_of_operation(operation) == Cause::Compute {
                length -= costs.kernel_overhead.min(length / 2);
            }
            if let Some(speed_up) = change.speed_ups.get(operation.work as usize).filter(|&&factor| factor != 1.0) {
                length = (length as f64 / speed_up) as u64;
            }
        }
        let start = match treatment {
            Treatment::Kept | Treatment::Removed => self.start_as_measured(row, call_start),
            Treatment::LaunchesGraph | Treatment::InGraph => self.typical_start(row, costs.graph_gap),
            Treatment::Unblocked | Treatment::Pinned => self.typical_start(row, costs.gap),
        };
        self.first_start = self.first_start.min(start);
        if treatment == Treatment::Pinned && timeline.work(operation).bytes > 0 {
            length = length.min((timeline.work(operation).bytes as f64 / change.pinned_bandwidth) as u64);
        }
        (start + length.min(LATEST as u64) as i64).clamp(-LATEST, LATEST)
    }

    #[inline]
    fn typical_start(&self, row: usize, gap: u64) -> i64 {
        let launched = self.call_ends[self.model.timeline.operations[row].call as usize];
        let earlier = self.model.dependencies.of_operations.of(row).iter();
        let free = earlier.map(|&row| self.operation_ends[row as usize] + gap as i64);
        free.fold(launched + self.model.costs.latency as i64, i64::max)
    }

    #[inline]
    fn start_as_measured(&self, row: usize, call_start: i64) -> i64 {
        let Model { timeline, dependencies, costs, .. } = self.model;
        let (operation, trigger) = (&timeline.operations[row], self.model.trigger_of(row));
        let (measured, (launch, launched)) = (operation.span.start, self.model.launch_of(row));
        // A blocking copy stages its data once it may start, whichever edge allowed that.
        let blocks = dependencies.manners.get(operation.call as usize) == Some(&Manner::Blocks);
        let staging = match trigger {
            Trigger::Operation(earlier) if blocks => {
                measured.saturating_sub(timeline.operations[earlier as usize].span.end)
            }
            _ if blocks => measured.saturating_sub(launched),
            _ => 0,
        };
        let after = |edge: Trigger, time: u64, replayed: i64, typical: u64| {
            let ready = if edge == trigger { measured } else { measured.min(time + typical.max(staging)) };
            ready as i64 - time as i64 + replayed
        };
        let mut start = match launch {
            Trigger::CallEnd => after(launch, launched, self.call_ends[operation.call as usize], costs.latency),
            Trigger::CallStart => after(launch, launched, call_start, costs.latency),
            _ if trigger == Trigger::Nothing => measured as i64,
            _ => i64::MIN,
        };
        for &earlier in dependencies.of_operations.of(row) {
            let (end, replayed) =
                (timeline.operations[earlier as usize].span.end, self.operation_ends[earlier as usize]);
            start = start.max(after(Trigger::Operation(earlier), end, replayed, costs.gap));
        }
        start.clamp(-LATEST, LATEST)
    }
}
