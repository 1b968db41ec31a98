//! Every call, operation and range of a run, and what ties them together.

mod library_work;
mod open_ranges;
mod role;
mod rows;
mod table;
mod turns;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rocprof_records::{
    Api, ApiCall, Caveats, MarkerKind, OperationFlags, OperationKind, Record, Submitted, TextId, Traced, volume,
};
use rustc_hash::FxHashMap;

pub use open_ranges::OpenRanges;
pub use role::Role;
pub use rows::{Call, NO_ROW, QueueHead, RangeInstance, Site, TimedOperation, Work};
pub use table::Table;

use crate::{Operation, ProcessInfo, Range, Span};

/// Bookkeeping calls outnumber launches. Those shorter than this get no row, and count as the program's own time.
const BRIEF_NANOSECONDS: u64 = 20_000;

/// Complete, and in order, only once the stream has ended.
#[derive(Debug, Default)]
pub struct Timeline {
    /// In order of start. None lies within another of its thread, and a run of equal queries is one call.
    pub calls: Vec<Call>,
    /// In the order of their calls, and then of start. Those with no call at all come last.
    pub operations: Vec<TimedOperation>,
    /// In order of start, outer ones first.
    pub ranges: Vec<RangeInstance>,
    pub open_ranges: OpenRanges,
    /// By GPU and queue.
    pub unfinished: BTreeMap<(u32, u32), QueueHead>,
    pub sites: Table<Site>,
    pub works: Table<Work>,
    pub range_names: Table<String>,
    /// The ids of threads.
    pub threads: Table<u32>,
    /// The batch of each kernel that carries out collectives, by its GPU and start.
    batches: FxHashMap<(u32, u64), u32>,
    events: Table<u64>,
    roles: FxHashMap<TextId, Role>,
    graphs_of_launches: FxHashMap<u32, u32>,
    /// For each thread, its last row, and the overhead of the calls since then that got none.
    latest: Vec<(u32, u32)>,
    next_dispatch: Option<u64>,
    has_skipped: bool,
}

impl Timeline {
    #[inline]
    pub fn site(&self, call: &Call) -> &Site {
        &self.sites[call.site]
    }

    #[inline]
    pub fn work(&self, operation: &TimedOperation) -> &Work {
        &self.works[operation.work]
    }

    /// The innermost range in which an operation was submitted.
    pub fn range_of(&self, operation: &TimedOperation) -> Option<&RangeInstance> {
        self.ranges.get(self.calls.get(operation.call as usize)?.range as usize)
    }

    /// The batch of collectives that launched an operation.
    pub fn batch(&self, operation: &TimedOperation) -> Option<u32> {
        self.batches.get(&(self.work(operation).gpu, operation.span.start)).copied()
    }

    /// How many events the calls name.
    pub fn events(&self) -> usize {
        self.events.values().len()
    }

    #[inline]
    pub(crate) fn learn(&mut self, record: &Record<'_>, process: &ProcessInfo) {
        match record {
            // HSA's calls say nothing of streams, and mostly lie within HIP's. Nor do OpenMP's.
            Record::ApiCall(call) if ![Api::HSA, Api::OMPT].contains(&call.api) => self.add_call(call, process),
            Record::GraphLaunch(launch) => _ = self.graphs_of_launches.insert(launch.id, launch.graph),
            _ => {}
        }
    }

    #[inline]
    fn add_call(&mut self, call: &ApiCall, process: &ProcessInfo) {
        let Some(span) = usable(Span::new(call.start, call.end)) else { return };
        let role = *self.roles.entry(call.function).or_insert_with(|| Role::of(process.text(call.function)));
        let thread = self.threads.number(&call.thread);
        self.latest.resize(self.threads.values().len(), (NO_ROW, 0));
        let (latest, overhead) = &mut self.latest[thread as usize];
        *overhead = overhead.saturating_add(call.overhead);
        if role == Role::Bookkeeping && span.length() < BRIEF_NANOSECONDS {
            return;
        }
        let ApiCall { function, stack, stream_plus_one, .. } = *call;
        let site = self.sites.number(&Site { function, role, stack, thread, stream_plus_one });
        let event = if call.event == 0 { 0 } else { self.events.number(&call.event) + 1 };
        let overhead = std::mem::take(overhead);
        match self.calls.get_mut(*latest as usize) {
            Some(last) if role == Role::Query && (last.site, last.event) == (site, event) => {
                last.span.end = last.span.end.max(span.end);
            }
            _ => {
                *latest = self.calls.len() as u32;
                let correlation = call.correlation as u32;
                self.calls.push(Call { span, site, event, overhead, previous: NO_ROW, range: NO_ROW, correlation });
            }
        }
    }

    /// `kernel` is as in [`Work`].
    #[inline]
    pub(crate) fn add(&mut self, operation: &Operation<'_>, kernel: u32, process: &ProcessInfo) {
        let submitted = operation.submitted;
        if submitted.is_dispatch() {
            let expected = self.next_dispatch.replace(submitted.id + 1);
            self.has_skipped |= expected.is_some_and(|id| id < submitted.id) || operation.span().is_none();
        }
        let (Some(span), Some(kind)) = (usable(operation.span()), kind_of(operation, process)) else { return };
        let (is_kernel, threads) = (kind == OperationKind::KERNEL, volume(submitted.workgroup));
        let compute_units = process.gpu(submitted.gpu).map_or(0, |gpu| gpu.record.compute_units);
        let work = Work {
            kind,
            kernel: if is_kernel { kernel } else { NO_ROW },
            gpu: submitted.gpu,
            stream_plus_one: if submitted.stream_plus_one == 0 { !submitted.queue } else { submitted.stream_plus_one },
            graph: self.graphs_of_launches.get(&submitted.graph_launch).copied().unwrap_or(0),
            bytes: submitted.bytes,
            direction: submitted.direction,
            is_pageable: submitted.flags.has(OperationFlags::PAGEABLE),
            fills_gpu: is_kernel && volume(submitted.grid) >= threads.saturating_mul(compute_units.into()),
        };
        if submitted.batch != 0 {
            self.batches.insert((submitted.gpu, span.start), submitted.batch);
        }
        self.operations.push(TimedOperation {
            span,
            call: submitted.correlation as u32,
            work: self.works.number(&work),
            node: submitted.node().map_or(NO_ROW, |(node, _)| node),
            has_call: submitted.correlation != 0,
            follows_unseen: submitted.is_dispatch() && std::mem::take(&mut self.has_skipped),
            is_serialized: operation.caveats.has(Caveats::SERIALIZED),
        });
    }

    pub(crate) fn add_unfinished(&mut self, submitted: &Submitted, kernel: u32) {
        let call = (submitted.correlation != 0).then_some(submitted.correlation as u32);
        let first = QueueHead { dispatch: submitted.id, kernel, call, behind: 0 };
        self.unfinished.entry((submitted.gpu, submitted.queue)).and_modify(|head| head.behind += 1).or_insert(first);
    }

    pub(crate) fn add_range(&mut self, range: &Range) {
        let span = usable(Span::new(range.opening.time, range.end)).filter(|_| range.opening.kind != MarkerKind::MARK);
        let Some(span) = span else { return };
        let (name, thread) = (self.range_names.number(&range.message), self.threads.number(&range.opening.thread));
        self.ranges.push(RangeInstance { span, name, thread, stack: range.opening.stack });
    }

    /// The end of the last call or operation so far.
    pub(crate) fn last_time(&self) -> u64 {
        let ends = self.calls.iter().map(|call| call.span.end).chain(self.operations.iter().map(|it| it.span.end));
        ends.max().unwrap_or(0)
    }

    pub(crate) fn finish(&mut self, process: &ProcessInfo) {
        let main_thread = self.threads.number(&process.pid);
        let threads = self.threads.values().len();
        // An inner range is closed first, so reversing puts the outer of two equal ones first.
        self.ranges.reverse();
        self.ranges.sort_by_key(|range| (range.span.start, Reverse(range.span.end)));
        self.open_ranges = OpenRanges::new(&self.ranges, threads);
        let by_correlation = self.keep_outer_calls(threads);
        turns::follow(&mut self.calls, self.sites.values(), &self.open_ranges, threads, main_thread);
        self.link_operations(&by_correlation);
        let Self { operations, calls, sites, .. } = self;
        let is_librarys = Vec::from_iter(sites.values().iter().map(|it| process.text(it.function).starts_with("nccl")));
        if is_librarys.contains(&true) {
            let is_set_up = library_work::sites_of(calls, sites.values(), &is_librarys, threads);
            operations.retain(|it| !(it.has_call && is_set_up[calls[it.call as usize].site as usize]));
        }
    }

    /// Returns every call's correlation id, in order, with the row that stands for it.
    fn keep_outer_calls(&mut self, threads: usize) -> Vec<(u32, u32)> {
        self.calls.sort_unstable_by_key(|call| (call.span.start, Reverse(call.span.end)));
        let (mut outer, mut rows, mut kept) = (vec![(0, NO_ROW); threads], Vec::with_capacity(self.calls.len()), 0);
        self.calls.retain(|call| {
            let (end, row) = &mut outer[self.sites[call.site].thread as usize];
            let is_outer = call.span.start >= *end;
            if is_outer {
                (*end, *row) = (call.span.end, kept);
                kept += 1;
            }
            rows.push((call.correlation, *row));
            is_outer
        });
        rows.sort_unstable();
        rows
    }

    /// Until now, each operation's `call` has held its correlation id.
    fn link_operations(&mut self, rows: &[(u32, u32)]) {
        let (mut found, mut last) = (0, NO_ROW);
        for operation in &mut self.operations {
            // The next call is nearly always close behind the last one.
            let is_it = |&(correlation, _): &(u32, u32)| correlation == operation.call;
            let near = rows[found..].iter().take(8).position(is_it).map(|ahead| found + ahead);
            let index = near.or_else(|| rows.binary_search_by_key(&operation.call, |row| row.0).ok());
            let index = index.filter(|_| operation.has_call);
            operation.has_call = index.is_some();
            if let Some(index) = index {
                (found, last) = (index, rows[index].1);
            }
            operation.call = last;
        }
        self.operations.sort_unstable_by_key(|operation| (operation.call, operation.span));
        for head in self.unfinished.values_mut() {
            head.call = head.call.and_then(|id| Some(rows[rows.binary_search_by_key(&id, |row| row.0).ok()?].1));
        }
    }
}

/// Times past nine years of uptime are damage. Leaving them out lets analyses add times without overflow.
#[inline]
fn usable(span: Option<Span>) -> Option<Span> {
    span.filter(|span| span.end < 1 << 58)
}

/// What an operation counts as, or `None` if it does no work or another record describes the same work.
#[inline]
fn kind_of(operation: &Operation<'_>, process: &ProcessInfo) -> Option<OperationKind> {
    let (submitted, has_hips) = (operation.submitted, process.traced.has(Traced::HIP_ACTIVITY));
    match submitted.kind {
        OperationKind::KERNEL if process.has_kernel_row(submitted) => {
            // HIP copies and fills with kernels of its own.
            match process.kernel(submitted.kernel).name.strip_prefix("__amd_rocclr_") {
                Some(name) if name.starts_with("copy") => (!has_hips).then_some(OperationKind::COPY),
                Some(name) if name.starts_with("fill") => (!has_hips).then_some(OperationKind::FILL),
                _ => Some(OperationKind::KERNEL),
            }
        }
        OperationKind::COPY | OperationKind::FILL if !(has_hips && submitted.api == Api::HSA) => Some(submitted.kind),
        _ => None,
    }
}
