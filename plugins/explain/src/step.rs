//! A typical step: one period of whatever repeats in a run, with all that happened in it.

use std::collections::BTreeMap;

use rocprof_records::{Direction, OperationKind};
use rocprof_run::{NO_ROW, Span, TimedOperation, Work};

use crate::Cause;
use crate::ledger::Entry;
use crate::model::Model;

/// Less often than this, nothing counts as repeating.
const LEAST_STEPS: usize = 3;
/// A step with fewer operations says little, so the following ones are shown with it.
const LEAST_OPERATIONS: usize = 8;
/// A step is cut off where it has more operations, calls or ranges than this.
const MOST_ROWS: usize = 10_000;
const MOST_DEPTHS: usize = 4;
const MOST_LANES: usize = 48;

#[derive(Debug)]
pub struct Step {
    pub title: String,
    /// How it was chosen.
    pub about: String,
    pub span: Span,
    pub lanes: Vec<Lane>,
}

#[derive(Debug)]
pub struct Lane {
    pub name: String,
    /// It gives the cause of each moment of a GPU.
    pub is_summary: bool,
    /// In order of start.
    pub bars: Vec<Bar>,
}

#[derive(Debug)]
pub struct Bar {
    pub span: Span,
    /// `None` for a range.
    pub cause: Option<Cause>,
    pub text: String,
    pub detail: String,
}

impl Step {
    /// Chooses its time, and leaves its lanes to [`Self::fill`].
    pub(crate) fn choose(model: &Model<'_>) -> Option<Self> {
        let whole = model.scope.windows.hull()?;
        let periods = |starts: Vec<u64>| starts.windows(2).map(|pair| Span { start: pair[0], end: pair[1] }).collect();
        let (mut steps, of): (Vec<Span>, _) = if !model.scope.is_whole {
            (model.scope.windows.all().to_vec(), "instances of the range".to_owned())
        } else if let Some((starts, name)) = starts_of_ranges(model) {
            (periods(starts), format!("rounds of '{name}'"))
        } else {
            (periods(starts_of_rarest_work(model)), "rounds of the same kernels".to_owned())
        };
        steps.retain(|step| step.length() > 0);
        let mut order: Vec<_> = (0..steps.len()).collect();
        let median = (!steps.is_empty())
            .then(|| *order.select_nth_unstable_by_key((steps.len() - 1) / 2, |&it| (steps[it].length(), it)).1);
        let (title, about, span) = match median {
            Some(first) => {
                let each = (model.timeline.operations.len() / steps.len()).max(1);
                let count =
                    if model.scope.is_whole { LEAST_OPERATIONS.div_ceil(each).min(steps.len() - first) } else { 1 };
                let title = if count == 1 { "a typical step".to_owned() } else { format!("{count} typical steps") };
                let span = Span { start: steps[first].start, end: steps[first + count - 1].end };
                let from = if count == 1 { "" } else { "from " };
                (title, format!("{from}the median of {} {of}", steps.len()), span)
            }
            None => ("the whole run".to_owned(), "nothing in it repeats".to_owned(), whole),
        };
        let end = crowded_from(model, span).unwrap_or(span.end);
        let title = if end < span.end { format!("the start of {title}") } else { title };
        Some(Self { title, about, span: Span { start: span.start, end }, lanes: Vec::new() })
    }

    /// `causes` has each GPU's entries within the step.
    pub(crate) fn fill(&mut self, model: &Model<'_>, causes: Vec<(u32, Vec<Entry>)>) {
        let Model { run, timeline, places, .. } = model;
        let span = self.span;
        let place = |place: u32| places.describe(place).text;
        // A thread's ranges by depth and then its calls; a GPU's streams and then its causes.
        let mut lanes = BTreeMap::<(bool, u32, u64), Vec<Bar>>::new();
        let mut open = vec![Vec::<u64>::new(); timeline.threads.values().len()];
        for range in timeline.ranges.iter().filter(|range| overlap(range.span, span)) {
            let ends = &mut open[range.thread as usize];
            let depth = ends.iter().position(|&end| end <= range.span.start).unwrap_or(ends.len());
            if depth < MOST_DEPTHS {
                ends.resize(ends.len().max(depth + 1), 0);
                ends[depth] = range.span.end;
                let detail = run.stacks.place(range.stack).map(ToString::to_string).unwrap_or_default();
                let bar = Bar { span: range.span, cause: None, text: timeline.range_names[range.name].clone(), detail };
                lanes.entry((false, range.thread, depth as u64)).or_default().push(bar);
            }
        }
        for (row, call) in (0..).zip(&timeline.calls).filter(|(_, call)| overlap(call.span, span)) {
            let (text, detail) = (model.function(row).to_owned(), place(places.of_call(row)));
            let bar = Bar { span: call.span, cause: Some(model.cause_of_call(row)), text, detail };
            lanes.entry((false, timeline.site(call).thread, u64::MAX)).or_default().push(bar);
        }
        for operation in timeline.operations.iter().filter(|operation| overlap(operation.span, span)) {
            let (work, detail) = (timeline.work(operation), place(places.of_call(operation.call)));
            let bar = Bar {
                span: operation.span,
                cause: Some(model.cause_of_operation(operation)),
                text: name(model, work),
                detail,
            };
            lanes.entry((true, work.gpu, work.stream_plus_one.into())).or_default().push(bar);
        }
        for (gpu, mut entries) in causes {
            entries.sort_unstable_by_key(|entry| entry.span);
            entries.dedup_by(|next, kept| {
                let joins = next.cause == kept.cause && (next.cause.is_work() || next.place == kept.place);
                kept.span.end = if joins { next.span.end } else { kept.span.end };
                joins
            });
            let bar = |Entry { span, cause, place: at }| {
                let detail = if cause.is_work() { String::new() } else { place(at) };
                Bar { span, cause: Some(cause), text: cause.words().to_owned(), detail }
            };
            lanes.insert((true, gpu, u64::MAX), entries.into_iter().map(bar).collect());
        }

        let threads: Vec<_> = lanes.keys().filter(|key| !key.0).map(|key| key.1).collect();
        let has_one_thread = threads.first() == threads.last();
        let surplus = lanes.len().saturating_sub(MOST_LANES);
        let mut lengths: Vec<_> = lanes.values().map(|bars| bars.iter().map(|bar| bar.span.length()).sum()).collect();
        lengths.sort_unstable();
        let least: u64 = if surplus > 0 { lengths[surplus] } else { 0 };
        lanes.retain(|_, bars| bars.iter().map(|bar| bar.span.length()).sum::<u64>() >= least);
        self.about += &if surplus > 0 { format!("; its {surplus} emptiest lanes are left out") } else { String::new() };
        for ((is_gpu, owner, lane), mut bars) in lanes.into_iter().take(MOST_LANES) {
            let thread = || if has_one_thread { "CPU".to_owned() } else { format!("Thread {}", owner + 1) };
            let name = match (is_gpu, u32::try_from(lane)) {
                (false, Ok(0)) => format!("{} ranges", thread()),
                (false, Ok(_)) => String::new(),
                (false, Err(_)) => format!("{} calls", thread()),
                (true, Ok(stream @ 1..=0x7fff_ffff)) => format!("GPU {owner} stream {}", stream - 1),
                (true, Ok(queue)) if !queue < 1 << 31 => format!("GPU {owner} queue {}", !queue),
                (true, Ok(_)) => format!("GPU {owner} copies"),
                (true, Err(_)) => format!("GPU {owner} state"),
            };
            bars.sort_by_key(|bar| bar.span);
            self.lanes.push(Lane { name, is_summary: is_gpu && lane == u64::MAX, bars });
        }
    }
}

fn overlap(one: Span, other: Span) -> bool {
    one.start < other.end && one.end > other.start
}

fn name(model: &Model<'_>, work: &Work) -> String {
    match model.run.kernels.get(work.kernel as usize) {
        Some(&(key, _)) => model.run.kernel_title(key, false).short,
        None => transfer_name(work).to_owned(),
    }
}

/// What a copy or fill is called.
pub fn transfer_name(work: &Work) -> &'static str {
    match (work.kind, work.direction, work.is_pageable) {
        (OperationKind::FILL, ..) => "fill",
        (_, Direction::HOST_TO_DEVICE, true) => "copy to the GPU, pageable",
        (_, Direction::HOST_TO_DEVICE, false) => "copy to the GPU",
        (_, Direction::DEVICE_TO_HOST, true) => "copy to the host, pageable",
        (_, Direction::DEVICE_TO_HOST, false) => "copy to the host",
        (_, Direction::DEVICE_TO_DEVICE, _) => "copy on the GPU",
        _ => "copy",
    }
}

/// When the instances of the range that marks a step begin for the GPU, and its name. An epoch covers as much time as
/// its steps do, so of the ranges that cover about the most, it is the one with most instances.
fn starts_of_ranges(model: &Model<'_>) -> Option<(Vec<u64>, String)> {
    let (Model { timeline, places, .. }, whole) = (model, model.scope.host.hull()?);
    let mut totals = vec![(0, 0_u64, u64::MAX, 0); places.range_names().len()];
    for (row, range) in (0..).zip(&timeline.ranges) {
        let (count, covered, first, last) = &mut totals[places.name(row) as usize];
        (*count, *covered) = (*count + 1, covered.saturating_add(range.span.length()));
        (*first, *last) = (range.span.start.min(*first), range.span.end.max(*last));
    }
    let is_loop =
        |&(count, _, first, last): &(usize, u64, u64, u64)| count >= LEAST_STEPS && last - first >= whole.length() / 10;
    let most = totals.iter().filter(|total| is_loop(total)).map(|total| total.1).max()?;
    let candidates = (0..).zip(&totals).filter(|(_, total)| is_loop(total) && total.1 >= most - most / 10);
    let (name, _) = candidates.max_by_key(|(_, total)| (total.0, total.1))?;

    // The host may run ahead, so a step begins once the work that was submitted before it is done.
    let (mut operations, mut done, mut thread) = (timeline.operations.iter().peekable(), 0, NO_ROW);
    let mut starts = Vec::new();
    for (_, range) in (0..).zip(&timeline.ranges).filter(|&(row, _)| places.name(row) == name) {
        thread = if thread == NO_ROW { range.thread } else { thread };
        let submitted =
            |it: &TimedOperation| timeline.calls.get(it.call as usize).map_or(it.span, |call| call.span).start;
        while let Some(operation) = operations.next_if(|operation| submitted(operation) < range.span.start) {
            done = operation.span.end.max(done);
        }
        starts.extend((range.thread == thread).then_some(range.span.start.max(done)));
    }
    Some((starts, places.range_names()[name as usize].clone()))
}

/// The starts of the work that is done least often, of all that recurs through most of the run.
fn starts_of_rarest_work(model: &Model<'_>) -> Vec<u64> {
    let operations = &model.timeline.operations;
    let mut seen = vec![(0, usize::MAX, 0); model.timeline.works.values().len()];
    for (row, operation) in operations.iter().enumerate() {
        let (count, first, last) = &mut seen[operation.work as usize];
        (*count, *first, *last) = (*count + 1, row.min(*first), row);
    }
    let recurring = (0..).zip(&seen).filter(|(_, it)| it.0 >= LEAST_STEPS && (it.2 - it.1) * 2 >= operations.len());
    let work = recurring.min_by_key(|(_, it)| (it.0, it.1)).map(|(work, _)| work);
    let mut starts: Vec<_> = operations.iter().filter(|it| Some(it.work) == work).map(|it| it.span.start).collect();
    starts.sort_unstable();
    starts
}

/// The time from which `span` has too many rows, if it has.
fn crowded_from(model: &Model<'_>, span: Span) -> Option<u64> {
    let timeline = model.timeline;
    let first_surplus = |spans: &mut dyn Iterator<Item = Span>| {
        let mut starts: Vec<_> = spans.filter(|&own| overlap(own, span)).map(|own| own.start).collect();
        (starts.len() > MOST_ROWS).then(|| *starts.select_nth_unstable(MOST_ROWS).1)
    };
    let ends = [
        first_surplus(&mut timeline.operations.iter().map(|operation| operation.span)),
        first_surplus(&mut timeline.calls.iter().map(|call| call.span)),
        first_surplus(&mut timeline.ranges.iter().map(|range| range.span)),
    ];
    ends.into_iter().flatten().min().map(|end| end.max(span.start + 1))
}
