//! Where each GPU's time went: one cause for every nanosecond.

use std::collections::BTreeMap;

use rocprof_records::OperationKind;
use rocprof_run::{NO_ROW, Span};

use crate::ledger::{Entry, Ledger};
use crate::model::Model;
use crate::places::NOWHERE;
use crate::scope::{Spans, hull};
use crate::{Cause, GpuTime};

/// Also gives each GPU's entries within `listed`.
pub fn of_each_gpu(model: &Model<'_>, listed: Option<Span>) -> (Vec<GpuTime>, Vec<(u32, Vec<Entry>)>) {
    let mut by_gpu = BTreeMap::<u32, Vec<(u64, u32)>>::new();
    for (row, operation) in (0..).zip(&model.timeline.operations) {
        by_gpu.entry(model.timeline.work(operation).gpu).or_default().push((operation.span.start, row));
    }
    by_gpu.into_iter().filter_map(|(gpu, starts)| of_gpu(model, gpu, starts, listed)).unzip()
}

/// `starts` has the start and row of each of its operations.
fn of_gpu(
    model: &Model<'_>,
    gpu: u32,
    mut starts: Vec<(u64, u32)>,
    listed: Option<Span>,
) -> Option<(GpuTime, (u32, Vec<Entry>))> {
    let Model { timeline, scope, run, .. } = model;
    // They are nearly in order already, which the stable sort makes use of.
    starts.sort_by_key(|&(start, _)| start);
    let own_span = Spans::of(hull(starts.iter().map(|&(_, row)| timeline.operations[row as usize].span)));
    let windows = if scope.is_whole { &own_span } else { &scope.windows };
    let Span { start: first, end: last } = windows.hull()?;

    let mut sweep = Sweep { model, ledger: Ledger::new(model, windows), now: first, running: [(0, NOWHERE); 3] };
    sweep.ledger.listed = listed.unwrap_or(Span::instant(0));
    let (mut kernels, mut kernels_in_ranges) = (0, 0);
    for &(start, row) in &starts {
        let operation = &timeline.operations[row as usize];
        sweep.work_until(start);
        if sweep.now < start {
            sweep.idle_before(row as usize);
        }
        let running = &mut sweep.running[model.cause_of_operation(operation) as usize];
        if operation.span.end > running.0 {
            *running = (operation.span.end, model.places.of_call(operation.call));
        }
        if timeline.work(operation).kind == OperationKind::KERNEL && scope.has_operation(operation) {
            kernels += 1;
            kernels_in_ranges += u64::from(timeline.range_of(operation).is_some());
        }
    }
    sweep.work_until(last);
    sweep.idle_to_the_end(last);

    let time = GpuTime {
        pid: run.process.pid,
        rank: run.process.rank,
        gpu,
        product: run.process.gpu(gpu).map(|gpu| gpu.product.to_string()).unwrap_or_default(),
        start_up: if run.process.part == 0 { starts[0].0.saturating_sub(run.process.started) } else { 0 },
        span: windows.total(),
        kernels,
        kernels_in_ranges,
        budget: sweep.ledger.budget(),
    };
    Some((time, (gpu, sweep.ledger.entries)))
}

struct Sweep<'a> {
    model: &'a Model<'a>,
    ledger: Ledger<'a>,
    /// All time before this has its cause.
    now: u64,
    /// Until when the GPU computes, runs a collective and copies, and at which place. The first that holds counts.
    running: [(u64, u32); 3],
}

impl Sweep<'_> {
    #[inline]
    fn give(&mut self, cause: Cause, place: u32, end: u64) {
        if end > self.now {
            self.ledger.add(cause, place, Span { start: self.now, end });
            self.now = end;
        }
    }

    /// Stops early if the GPU falls idle.
    #[inline]
    fn work_until(&mut self, time: u64) {
        for index in 0..self.running.len() {
            let (end, place) = self.running[index];
            self.give(Cause::ALL[index].0, place, end.min(time));
        }
    }

    #[inline]
    fn idle_before(&mut self, row: usize) {
        let Model { timeline, dependencies, places, .. } = self.model;
        let operation = &timeline.operations[row];
        let (start, place) = (operation.span.start, places.of_call(operation.call));
        if operation.follows_unseen || !operation.has_call {
            let is_ours = operation.is_serialized && !operation.follows_unseen;
            return self.give(if is_ours { Cause::Profiler } else { Cause::Unknown }, NOWHERE, start);
        }
        self.follow_host(operation.call, timeline.calls[operation.call as usize].span.end.min(start));
        let ends = dependencies.of_operations.of(row).iter().map(|&row| timeline.operations[row as usize].span.end);
        let free = if dependencies.is_held[row] { start } else { ends.max().unwrap_or(0) };
        self.give(Cause::Dependency, place, free.min(start));
        if operation.is_serialized {
            self.give(Cause::Profiler, NOWHERE, start);
        }
        self.give(Cause::DispatchGap, place, start);
    }

    /// A range can outlast the GPU's last operation.
    fn idle_to_the_end(&mut self, end: u64) {
        let calls = &self.model.timeline.calls;
        let Some(last) = calls.partition_point(|call| call.span.start < end).checked_sub(1) else {
            return self.give(Cause::Unknown, NOWHERE, end);
        };
        self.follow_host(last as u32, calls[last].span.end.min(end));
        self.ledger.add_host_code(last as u32, Span { start: self.now, end });
    }

    /// Gives the time up to `end` to `call`, and to what its thread did before.
    #[inline]
    fn follow_host(&mut self, mut call: u32, end: u64) {
        let within = Span { start: self.now, end };
        while call != NO_ROW {
            let row = &self.model.timeline.calls[call as usize];
            if row.span.end <= within.start {
                break;
            }
            self.ledger.add_call(call, within);
            self.ledger.add_gap_before(call, within);
            call = row.previous;
        }
        self.now = self.now.max(end);
    }
}
