//! What a live process has done so far, and what it is stuck on.

use std::sync::atomic::Ordering::Relaxed;

use rocprof_records::{Caveats, Completed, Submitted};
use rocprof_run::{ProcessInfo, Span, Total, totals_by_name};
use rocprof_transport::Segment;
use rustc_hash::FxHashMap;

use super::protocol::{KernelTotal, LongKernel, ProcessStatus};
use super::stalls::{LONG, Moment, Stall};
use crate::Recording;

/// A status whose long kernels lack their places, since reading debug information can take seconds.
#[derive(Default)]
pub struct Unplaced {
    pub status: ProcessStatus,
    /// One for each long kernel, or 0.
    pub stacks: Vec<u32>,
    /// Those that the stacks need and the listener lacks.
    pub definitions: Vec<u64>,
}

/// What the segment and the first record say.
pub fn counts(segment: &Segment, process: &ProcessInfo, pid: u32) -> ProcessStatus {
    // Each of these is counted after its dispatch is, so in this order they never exceed the submitted.
    let [filtered, lost] = [&segment.counts().filtered, &segment.counts().lost].map(|count| count.load(Relaxed));
    let untimed = segment.tallies().untimed();
    let Moment { time, dispatches: submitted, awaited, .. } = Moment::of(segment);
    ProcessStatus {
        pid,
        rank: process.rank,
        command: process.command.clone(),
        simulated: process.simulated.clone(),
        elapsed_ns: time.saturating_sub(process.started),
        is_recording: !segment.switch().is_paused(),
        traces_kernels: process.traced.sees_kernels(),
        submitted,
        filtered,
        lost,
        untimed,
        awaited,
        has_read_all: true,
        ..ProcessStatus::default()
    }
}

/// Adds what the records say to `counts`. The listener has had `known` words of the definitions.
pub fn describe(counts: ProcessStatus, recording: &Recording<'_>, stalls: &[Stall], known: usize) -> Unplaced {
    let (kernels, has_read_all) = (totals(recording), recording.has_read_all());
    let long = stalls.iter().filter(|stall| stall.nanoseconds >= LONG);
    let (long_kernels, stacks): (Vec<_>, Vec<_>) = long.map(|stall| long_kernel(recording, stall)).unzip();
    let definitions = &recording.preamble.definitions()[known..];
    let definitions = if stacks.iter().any(|&stack| stack != 0) { definitions.to_vec() } else { Vec::new() };
    let recorded = recording.run().completeness.recorded + finished_rows(recording).count() as u64;
    Unplaced { status: ProcessStatus { recorded, has_read_all, kernels, long_kernels, ..counts }, stacks, definitions }
}

/// The dispatches that have finished, and wait for an earlier one that has not.
fn finished_rows<'a>(recording: &'a Recording<'_>) -> impl Iterator<Item = (&'a Submitted, Completed)> {
    let finished = recording.rows().filter_map(|row| Some((&row.submitted, row.result.completed?)));
    finished.filter(|(submitted, completed)| submitted.is_dispatch() && !completed.caveats.has(Caveats::ABANDONED))
}

fn totals(recording: &Recording<'_>) -> Vec<KernelTotal> {
    let (run, mut totals) = (recording.run(), FxHashMap::<_, Total>::default());
    for (key, total) in run.kernels.iter().filter(|(key, total)| key.is_dispatch && total.calls > 0) {
        *totals.entry((key.kernel, key.label)).or_default() += *total;
    }
    for (submitted, completed) in finished_rows(recording) {
        let span = Span::new(completed.start, completed.end).filter(|_| !completed.caveats.has(Caveats::BAD_TIMES));
        let (total, weight) = (totals.entry((submitted.kernel, submitted.label)).or_default(), submitted.pick.weight());
        total.calls += u64::from(weight);
        total.nanoseconds += u128::from(weight) * u128::from(span.map_or(0, Span::length));
    }
    let name = |(kernel, label)| run.process.full_title(kernel, label, false);
    let totals = totals_by_name(totals.into_iter().map(|(key, total)| (name(key), total))).into_iter();
    totals.map(|(name, total)| KernelTotal { name, calls: total.calls, total_ns: total.nanoseconds as u64 }).collect()
}

/// With the stack that launched it.
fn long_kernel(recording: &Recording<'_>, stall: &Stall) -> (LongKernel, u32) {
    let (process, preamble, kernel) = (&recording.run().process, &recording.preamble, stall.kernel.as_ref());
    let call = match kernel {
        Some(kernel) => preamble.calls.of(kernel),
        None => preamble.calls.unanswered(process).into_iter().rev().nth(stall.behind as usize),
    };
    let thread = call.map(|call| call.thread).or(kernel.map(|kernel| kernel.thread)).filter(|&thread| thread != 0);
    let ranges = preamble.open_ranges(0).into_iter().filter(|range| Some(range.opening.thread) == thread);
    let long_kernel = LongKernel {
        name: kernel.map(|it| process.full_title(it.kernel, it.label, false)),
        dispatch: kernel.map(|kernel| kernel.id),
        gpu: kernel.map(|kernel| kernel.gpu),
        queue: kernel.map(|kernel| kernel.queue),
        for_ns: stall.nanoseconds,
        behind: stall.behind,
        thread,
        call: call.map(|call| process.text(call.function).to_owned()),
        place: None,
        ranges: ranges.map(|range| range.message).collect(),
    };
    (long_kernel, call.map_or(0, |call| call.stack))
}
