//! Builds a run's dependency graph, by following its streams and events call by call.
//!
//! The measured times have the last word: nothing waited for an operation that ended after it went on.

mod edges;
mod frontier;
mod graph_launch;

use std::collections::VecDeque;
use std::ops::Range;

pub use edges::{Dependencies, Manner};
use frontier::Frontier;
use rocprof_records::{Direction, OperationKind};
use rocprof_run::{Call, NO_ROW, Role, Run, Table, TimedOperation, Timeline, Topology, Work};
use rustc_hash::FxHashMap;

use crate::costs::Costs;

/// How far the GPU's clock may be ahead of the host's.
const CLOCK_ERROR: u64 = 100_000;
/// A wait for the whole device looks at this many streams: those used last.
const RECENT_STREAMS: usize = 32;
/// No runtime's queue is full with fewer operations than this.
const FULL_QUEUE: usize = 256;
/// A kernel's first launch loads its code if it takes this many times as long as others.
const LOADING_FACTOR: u64 = 10;

#[derive(Default)]
struct Stream {
    /// Its operations that nothing follows yet. A graph leaves several, and so does a null stream on several GPUs.
    tail: Frontier,
    /// What its last operation followed.
    before_tail: Frontier,
    /// The events that its next operation must wait for.
    awaited: Frontier,
    is_held: bool,
    unfinished: VecDeque<u32>,
}

struct Builder<'a> {
    timeline: &'a Timeline,
    operations: &'a [TimedOperation],
    costs: &'a Costs,
    graphs: FxHashMap<u32, &'a Topology>,
    streams: Vec<Stream>,
    /// Indices into `streams`.
    stream_of_site: Vec<Option<usize>>,
    stream_of_work: Vec<usize>,
    recent_streams: Vec<usize>,
    events: Vec<Frontier>,
    /// What each work has to itself, as an index into `last_users`: the compute units, or one direction of the link.
    resource_of_work: Vec<Option<usize>>,
    last_users: Vec<u32>,
    has_run: Vec<bool>,
    edges: Vec<u32>,
    built: Dependencies,
}

pub fn build(run: &Run, costs: &Costs) -> Dependencies {
    let mut builder = Builder::new(run, costs);
    for (index, rows) in calls_with_operations(&run.timeline) {
        builder.follow(&run.timeline.calls[index], rows);
    }
    for row in builder.built.is_held.len()..builder.operations.len() {
        builder.submit(row, builder.stream_of_work[builder.operations[row].work as usize], None, None);
    }
    builder.built
}

/// The index of each call, with those of its operations.
#[inline]
pub fn calls_with_operations(timeline: &Timeline) -> impl Iterator<Item = (usize, Range<usize>)> {
    let mut next = 0;
    (0..timeline.calls.len()).map(move |call| {
        let first = next;
        while timeline.operations.get(next).is_some_and(|operation| operation.call as usize == call) {
            next += 1;
        }
        (call, first..next)
    })
}

impl<'a> Builder<'a> {
    fn new(run: &'a Run, costs: &'a Costs) -> Self {
        let (timeline, mut streams, mut resources) = (&run.timeline, Table::default(), Table::default());
        let (sites, works) = (timeline.sites.values(), timeline.works.values());
        let mut stream = |number: u32| streams.number(&number) as usize;
        let resource = |work: &Work| {
            let is_link = matches!(work.direction, Direction::HOST_TO_DEVICE | Direction::DEVICE_TO_HOST);
            (is_link || work.fills_gpu).then(|| resources.number(&(work.gpu, work.direction)) as usize)
        };
        Self {
            timeline,
            operations: &timeline.operations,
            costs,
            graphs: run.graphs.all().map(|graph| (graph.id, graph)).collect(),
            stream_of_site: sites
                .iter()
                .map(|it| (it.stream_plus_one != 0).then(|| stream(it.stream_plus_one)))
                .collect(),
            stream_of_work: works.iter().map(|work| stream(work.stream_plus_one)).collect(),
            streams: streams.values().iter().map(|_| Stream::default()).collect(),
            recent_streams: Vec::new(),
            events: vec![Frontier::default(); timeline.events() + 1],
            resource_of_work: works.iter().map(resource).collect(),
            last_users: vec![NO_ROW; resources.values().len()],
            has_run: vec![false; run.kernels.len()],
            edges: Vec::new(),
            built: Dependencies::default(),
        }
    }

    #[inline]
    fn follow(&mut self, call: &Call, rows: Range<usize>) {
        let (role, operations) = (self.timeline.site(call).role, self.operations);
        let own = rows.clone().rfind(|&row| operations[row].has_call);
        let of_work = |builder: &Self, row: usize| builder.stream_of_work[operations[row].work as usize];
        // CUDA runs a graph on streams of its own, but orders it by the one that the program named.
        let named = self.stream_of_site[call.site as usize];
        let own_stream = own.map(|row| of_work(self, row));
        let stream = if role == Role::GraphLaunch { named.or(own_stream) } else { own_stream.or(named) };

        self.edges.clear();
        let manner = self.manner(call, role, stream, own);
        self.built.manners.push(manner);
        self.built.of_calls.push(&self.edges);
        if let Some(stream) = stream.map(|stream| &mut self.streams[stream]) {
            match role {
                Role::RecordEvent if call.event != 0 => {
                    self.events[call.event as usize] = stream.tail;
                    self.events[call.event as usize].merge(&stream.awaited, operations);
                }
                Role::WaitEvent => stream.awaited.merge(&self.events[call.event as usize], operations),
                Role::HostFunction => stream.is_held = true,
                _ => {}
            }
        }

        let graph = own.filter(|_| role == Role::GraphLaunch);
        let graph = graph.and_then(|row| self.graphs.get(&self.timeline.work(&operations[row]).graph));
        let nodes = graph.map(|graph| graph_launch::predecessors(graph, rows.clone(), operations));
        for row in rows {
            let stream = stream.filter(|_| operations[row].has_call).unwrap_or_else(|| of_work(self, row));
            let node = nodes.as_ref().and_then(|nodes| nodes.get(operations[row].node as usize));
            self.submit(row, stream, Some((call, role)), node);
        }
    }

    /// Also leaves what the call waited for in `edges`.
    #[inline]
    fn manner(&mut self, call: &Call, role: Role, stream: Option<usize>, own: Option<usize>) -> Manner {
        let (span, is_slow) = (call.span, call.span.length() > 3 * self.costs.launch);
        let operation = own.map(|row| (self.operations[row].span, self.timeline.work(&self.operations[row])));
        let on_device = operation.is_some_and(|(_, work)| work.direction == Direction::DEVICE_TO_DEVICE);
        let blocks = operation.is_some_and(|(own, work)| match role {
            Role::Copy => own.start < span.end && (!on_device || own.end <= span.end),
            Role::AsyncCopy if work.is_pageable && work.direction == Direction::DEVICE_TO_HOST => true,
            Role::AsyncCopy if work.is_pageable => is_slow && own.start < span.end,
            Role::AsyncCopy => span.length() > LOADING_FACTOR * self.costs.launch && own.end <= span.end && !on_device,
            _ => false,
        });
        if blocks {
            self.edges.extend(own.map(|row| row as u32));
            return Manner::Blocks;
        }
        match role {
            Role::Synchronize => self.wait(call, stream, span.end + CLOCK_ERROR),
            Role::Copy if !on_device => self.wait(call, stream, span.end),
            Role::Free => self.wait(call, None, span.end),
            Role::Query => {
                self.wait(call, stream, span.end);
                let was_polled = self.edges.iter().any(|&row| self.operations[row as usize].span.end > span.start);
                if !(was_polled && is_slow) {
                    self.edges.clear();
                    return Manner::Returns;
                }
            }
            _ => {
                let has_run = operation.and_then(|(_, work)| self.has_run.get_mut(work.kernel as usize));
                let is_first = has_run.is_some_and(|has_run| !std::mem::replace(has_run, true));
                let freed = stream.and_then(|stream| self.slot_freed_during(stream, call)).filter(|_| is_slow);
                self.edges.extend(freed);
                return match freed {
                    Some(_) => Manner::Throttled,
                    None if is_first && span.length() > LOADING_FACTOR * self.costs.launch => Manner::LoadsCode,
                    None => Manner::Returns,
                };
            }
        }
        Manner::Waits
    }

    /// Waits for the call's event or `stream`, or for every stream if that does not explain the call's length. The null
    /// stream waits for others, and captures of version 1 name neither events nor streams.
    fn wait(&mut self, call: &Call, stream: Option<usize>, until: u64) {
        let end = |row: &u32| self.operations[*row as usize].span.end;
        let named = match stream.map(|stream| &self.streams[stream]) {
            _ if call.event != 0 => [self.events[call.event as usize].rows(), &[]],
            Some(stream) => [stream.tail.rows(), stream.awaited.rows()],
            None => Default::default(),
        };
        self.edges.extend(named.into_iter().flatten().filter(|row| end(row) <= until));
        let explained = self.edges.iter().map(end).fold(call.span.start, u64::max);
        if call.event == 0 && (stream.is_none() || explained + CLOCK_ERROR < call.span.end) {
            let tails = self.recent_streams.iter().flat_map(|&stream| self.streams[stream].tail.rows());
            self.edges.extend(tails.filter(|row| end(row) <= until && (stream.is_none() || end(row) > explained)));
        }
    }

    /// The last operation that left the stream's queue during the call, if that queue may have been full.
    #[inline]
    fn slot_freed_during(&mut self, stream: usize, call: &Call) -> Option<u32> {
        let (unfinished, mut freed) = (&mut self.streams[stream].unfinished, None);
        while let Some(&row) =
            unfinished.front().filter(|&&row| self.operations[row as usize].span.end <= call.span.end)
        {
            if unfinished.len() >= FULL_QUEUE && self.operations[row as usize].span.end > call.span.start {
                freed = Some(row);
            }
            unfinished.pop_front();
        }
        freed
    }

    /// `node` is what the operation follows in its graph.
    #[inline]
    fn submit(&mut self, row: usize, number: usize, call: Option<(&Call, Role)>, node: Option<&(Frontier, bool)>) {
        let (timeline, operations, stream) = (self.timeline, self.operations, &mut self.streams[number]);
        let (operation, at) = (&operations[row], |row: u32| &operations[row as usize]);
        let (start, work) = (operation.span.start, timeline.work(operation));
        let is_in_graph = work.graph != 0 || call.is_some_and(|(_, role)| role == Role::GraphLaunch);
        let same_gpu = |row: u32| timeline.work(at(row)).gpu == work.gpu;
        // In a stream, a kernel may start just before the last one's end. In a graph, that means another branch.
        let follows = |row: u32| if is_in_graph { at(row).span.end <= start } else { at(row).span.start <= start };

        let (mut before, mut tail) = (std::mem::take(&mut stream.awaited), Frontier::default());
        for &earlier in stream.tail.rows() {
            if same_gpu(earlier) && follows(earlier) { &mut before } else { &mut tail }.add(earlier, operations);
        }
        tail.add(row as u32, operations);
        if before.rows().is_empty() && is_in_graph {
            before = stream.before_tail;
        }
        (stream.tail, stream.before_tail) = (tail, before);
        if call.is_some() {
            stream.unfinished.push_back(row as u32);
        }
        let before = node.map(|(nodes, _)| nodes).filter(|nodes| !nodes.rows().is_empty()).unwrap_or(&before);
        self.built.is_held.push(std::mem::take(&mut stream.is_held) || node.is_some_and(|&(_, is_held)| is_held));

        self.edges.clear();
        for &earlier in before.rows().iter().filter(|&&it| (it as usize) < row && at(it).span.start <= start) {
            self.edges.push(earlier);
        }
        if let Some(resource) = self.resource_of_work[operation.work as usize] {
            let last = std::mem::replace(&mut self.last_users[resource], row as u32);
            if last != NO_ROW && at(last).span.end <= start && !self.edges.contains(&last) {
                self.edges.push(last);
            }
        }
        // Streams share hardware queues, and the null stream waits for the others. No call shows either.
        let launched = call.filter(|_| operation.has_call).map_or(0, |(call, _)| call.span.start + self.costs.launch);
        let ready = self.edges.iter().map(|&row| at(row).span.end).fold(launched, u64::max);
        if self.recent_streams.len() > 1 && start > ready + 2 * self.costs.latency || self.edges.is_empty() {
            let tails = self.recent_streams.iter().flat_map(|&stream| self.streams[stream].tail.rows()).copied();
            let between =
                |&it: &u32| it as usize != row && same_gpu(it) && (ready + 1..=start).contains(&at(it).span.end);
            self.edges.extend(tails.filter(between).max_by_key(|&row| at(row).span.end));
        }
        self.built.of_operations.push(&self.edges);

        if self.recent_streams.first() != Some(&number) {
            self.recent_streams.retain(|&stream| stream != number);
            self.recent_streams.insert(0, number);
            self.recent_streams.truncate(RECENT_STREAMS);
        }
    }
}

/// Whether a kernel belongs to RCCL, NCCL or MSCCL, and so waits for other GPUs.
pub fn is_collective(run: &Run, work: &Work) -> bool {
    let is_kernel = work.kind == OperationKind::KERNEL;
    let name = |(key, _): &(rocprof_run::KernelKey, _)| &*run.process.kernel(key.kernel).name;
    rocprof_run::names::is_collective(run.kernels.get(work.kernel as usize).filter(|_| is_kernel).map_or("", name))
}
