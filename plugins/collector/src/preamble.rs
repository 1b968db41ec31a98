//! What a capture that begins in the middle of a run must start with: the definitions, the open ranges, and the
//! operations that still wait, with the calls that launched them.

use rocprof_records::{
    Api, ApiCall, BatchEnd, Body, Collective, Completed, CounterValues, Frame, GraphLaunch, GraphLaunchEnd, GraphNode,
    Marker, Process, Record, Submitted, Traced, frames,
};
use rocprof_run::{ProcessInfo, Range, Ranges, Role, Run};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::open_collectives::OpenCollectives;
use crate::order::{Order, Row};

/// Calls are sifted when this many words of them have gathered, and sooner or later even if the outputs lag.
const CALL_WORDS: usize = 1 << 18;
const LAGGING_CALL_WORDS: usize = 1 << 20;
/// CUPTI tells of a kernel only once it is over, so this many launches are kept that no operation has named yet.
const UNANSWERED_LAUNCHES: usize = 1 << 12;

#[derive(Default)]
pub struct Preamble {
    /// How many dispatches of the run have had a record.
    pub dispatches: u64,
    pub ranges: Ranges,
    /// Gathered only if someone has set it, who must then empty it.
    pub closed_ranges: Option<Vec<Range>>,
    definitions: Vec<u64>,
    /// By graph and node, the latest record after the first. A server may update its graphs for ever.
    node_updates: FxHashMap<(u32, u32), Vec<u64>>,
    /// Recent calls and graph launches, and how many words of them the last sifting kept.
    calls: Vec<u64>,
    sifted: usize,
    /// The call and the graph launch that operations last named.
    answered: (u64, u32),
    may_have_calls: bool,
    collectives: OpenCollectives,
}

impl Preamble {
    pub fn note(&mut self, records: &[u64]) {
        for frame in frames(records) {
            match frame.header().kind() {
                Completed::KIND => {}
                Submitted::KIND => {
                    self.dispatches += u64::from(frame.is_dispatch());
                    if self.may_have_calls {
                        let Submitted { correlation, graph_launch, batch, .. } = frame.body();
                        self.collectives.answered = self.collectives.answered.max(batch);
                        self.answered.0 = if correlation == 0 { self.answered.0 } else { correlation };
                        self.answered.1 = self.answered.1.max(graph_launch);
                    }
                }
                ApiCall::KIND | GraphLaunch::KIND | GraphLaunchEnd::KIND => self.calls.extend(frame.words()),
                Collective::KIND | BatchEnd::KIND => self.collectives.note(frame),
                Marker::KIND => self.note_marker(frame),
                _ if frame.is_definition() => self.define(frame),
                _ => {}
            }
        }
    }

    /// It only grows.
    pub fn definitions(&self) -> &[u64] {
        &self.definitions
    }

    /// The records to start with, once `run` and `order` have seen all that was noted.
    pub fn records(&mut self, run: &Run, order: &Order) -> Vec<u64> {
        self.forget_calls(&run.process, order.rows());
        let (mut records, first) = (Vec::new(), Frame::first(&self.definitions));
        if let Some(Record::Process(process, tail)) = first.and_then(Frame::decode) {
            let (earlier_recorded, earlier_unfinished) = (run.completeness.recorded, run.completeness.unfinished);
            Process { part: 1, earlier_recorded, earlier_unfinished, ..process }.encode(tail, &mut records);
        }
        records.extend(&self.definitions[first.map_or(0, |frame| frame.words().len())..]);
        records.extend(self.node_updates.values().flatten());
        self.open_ranges(0).iter().for_each(|range| range.opening.encode(range.message.as_bytes(), &mut records));
        records.extend(&self.calls);
        self.collectives.encode(&mut records);
        for Row { submitted, result } in order.rows() {
            submitted.encode(&[], &mut records);
            if !result.values.is_empty() {
                CounterValues { id: submitted.id }.encode(&result.values, &mut records);
            }
            result.completed.inspect(|completed| completed.encode(&[], &mut records));
        }
        records
    }

    /// In the order in which they were opened, and ended at `time`.
    pub fn open_ranges(&self, time: u64) -> Vec<Range> {
        let mut ranges: Vec<_> = self.ranges.unclosed(time).collect();
        ranges.reverse();
        ranges.sort_by_key(|range| range.opening.time);
        ranges
    }

    /// The call that launched an operation that still waits, if it was traced.
    pub fn call_of(&self, operation: &Submitted) -> Option<ApiCall> {
        self.api_calls().find(|call| call.correlation == operation.correlation)
    }

    /// The launch calls since the last one that an operation has named.
    pub fn unanswered_launches(&self, process: &ProcessInfo) -> Vec<ApiCall> {
        let mut roles = FxHashMap::default();
        let mut launches = |call: &ApiCall| {
            let role = *roles.entry(call.function).or_insert_with(|| Role::of(process.text(call.function)));
            matches!(role, Role::Launch | Role::GraphLaunch) && call.api != Api::RCCL
        };
        self.api_calls().filter(|call| call.correlation > self.answered.0 && launches(call)).collect()
    }

    pub fn has_many_calls(&self, is_caught_up: bool) -> bool {
        self.calls.len() > 2 * self.sifted + if is_caught_up { CALL_WORDS } else { LAGGING_CALL_WORDS }
    }

    /// Keeps those of the `waiting` operations, and of operations that are yet to come.
    pub fn forget_calls<'a>(&mut self, process: &ProcessInfo, waiting: impl Iterator<Item = &'a Row>) {
        let (mut calls, mut launches, batches): (FxHashSet<_>, FxHashSet<_>, FxHashSet<_>) =
            waiting.map(|Row { submitted: it, .. }| (it.correlation, it.graph_launch, it.batch)).collect();
        self.collectives.forget(&batches);
        calls.extend(self.unanswered_launches(process).iter().rev().take(UNANSWERED_LAUNCHES).map(|it| it.correlation));
        let graph_launches = frames(&self.calls).filter(|frame| frame.header().kind() == GraphLaunch::KIND);
        let later =
            Vec::from_iter(graph_launches.map(|it| it.body::<GraphLaunch>().id).filter(|&id| id > self.answered.1));
        launches.extend(later.iter().rev().take(UNANSWERED_LAUNCHES));
        let is_needed = |frame: &Frame<'_>| match frame.decode() {
            Some(Record::ApiCall(call)) => call.correlation != 0 && calls.contains(&call.correlation),
            Some(Record::GraphLaunch(GraphLaunch { id, .. }) | Record::GraphLaunchEnd(GraphLaunchEnd { id, .. })) => {
                launches.contains(&id)
            }
            _ => false,
        };
        let kept: Vec<_> = frames(&self.calls).filter(is_needed).flat_map(Frame::words).copied().collect();
        self.calls.clear();
        self.calls.extend(kept);
        self.sifted = self.calls.len();
    }

    fn api_calls(&self) -> impl Iterator<Item = ApiCall> {
        frames(&self.calls).filter(|frame| frame.header().kind() == ApiCall::KIND).map(Frame::body)
    }

    fn note_marker(&mut self, frame: Frame<'_>) {
        if let Some(Record::Marker(marker, message)) = frame.decode()
            && let Some(range) = self.ranges.take(&marker, message)
            && let Some(closed) = &mut self.closed_ranges
        {
            closed.push(range);
        }
    }

    fn define(&mut self, frame: Frame<'_>) {
        match frame.decode() {
            Some(Record::Process(process, _)) => {
                self.may_have_calls = process.traced != Traced::KERNELS;
                self.dispatches = process.earlier_recorded.saturating_add(process.earlier_unfinished);
            }
            Some(Record::GraphNode(GraphNode { graph, id, .. }, _)) => {
                if let Some(update) = self.node_updates.get_mut(&(graph, id)) {
                    return frame.words().clone_into(update);
                }
                self.node_updates.insert((graph, id), Vec::new());
            }
            _ => {}
        }
        self.definitions.extend(frame.words());
    }
}

/// Lets `run` name the stacks that `definitions` define.
pub fn with_stacks(mut run: Run, definitions: &[u64]) -> Run {
    run.columns.stacks = true;
    frames(definitions).filter_map(Frame::decode).for_each(|record| run.learn(&record));
    run
}
