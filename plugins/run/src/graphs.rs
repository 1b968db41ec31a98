//! A process's graphs. Gathers the records of each launch, which arrive interleaved and in any order.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_records::{Caveats, GraphLaunch, GraphNode, MAX_GRAPH_NODES, Record, dependencies};
use rustc_hash::FxHashMap;

use crate::Operation;
use crate::topology::{Node, Topology};

/// No record marks the end of a launch's work, so a launch waits until this many runs of later ones have come.
const WAITING_RUNS: usize = 2 * MAX_GRAPH_NODES as usize;

/// The most launches that wait, which matters when a filter leaves them without runs.
const WAITING_LAUNCHES: usize = 1 << 18;

/// One stretch of a node's work. A copy or fill can have several.
#[derive(Clone, Copy, Debug)]
pub struct NodeRun {
    pub node: u32,
    pub sure: bool,
    pub start: u64,
    pub end: u64,
    /// The GPU and its queue.
    pub queue: (u32, u32),
}

/// A graph's launch, with the times of its nodes.
#[derive(Debug, Default)]
pub struct Launch {
    pub call: GraphLaunch,
    /// When the launch call returned.
    pub returned: Option<u64>,
    pub runs: Vec<NodeRun>,
    pub disabled: Arc<Vec<bool>>,
    /// Dispatches that match none of the graph's nodes.
    pub strays: u32,
    /// Those of all its dispatches.
    pub caveats: Caveats,
    /// The edges of all earlier launches together.
    pub earlier_edges: u64,
}

impl Launch {
    /// The GPU of its first timed node, if it has one.
    pub fn gpu(&self) -> Option<u32> {
        self.runs.first().map(|run| run.queue.0)
    }
}

/// Takes a process's records and gives back its launches, whole and in order.
#[derive(Debug, Default)]
pub struct Graphs {
    /// Graphs whose nodes are still arriving, each with the number that it is to have.
    drafts: FxHashMap<u32, (u32, BTreeMap<u32, Node>)>,
    graphs: BTreeMap<u32, Topology>,
    waiting: BTreeMap<u32, Launch>,
    waiting_runs: usize,
    launched_edges: u64,
    /// Launches of graphs whose description is missing or damaged.
    pub without_graph: u64,
    /// Runs whose launch is unknown or was given back already.
    pub without_launch: u64,
}

impl Graphs {
    pub(crate) fn learn(&mut self, record: &Record<'_>) {
        match *record {
            Record::Graph(graph) if graph.nodes <= MAX_GRAPH_NODES && !self.graphs.contains_key(&graph.id) => {
                self.drafts.insert(graph.id, (graph.nodes, BTreeMap::new()));
                self.finish_if_whole(graph.id);
            }
            Record::GraphNode(node, tail) => self.define(node, tail),
            Record::GraphLaunch(call) => self.begin(call),
            Record::GraphLaunchEnd(end) => _ = self.waiting.entry(end.id).and_modify(|it| it.returned = Some(end.time)),
            _ => {}
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, operation: &Operation<'_>) {
        let Operation { submitted, start, caveats, .. } = *operation;
        let Some(launch) = self.waiting.get_mut(&submitted.graph_launch) else {
            self.without_launch += 1;
            return;
        };
        launch.caveats = launch.caveats | caveats;
        let graph = self.graphs.get_mut(&launch.call.graph);
        let known = submitted.node().and_then(|(node, sure)| Some((graph?.nodes.get_mut(node as usize)?, node, sure)));
        let Some((known, node, sure)) = known else {
            launch.strays += 1;
            return;
        };
        known.kernel = submitted.kernel;
        if !caveats.has(Caveats::BAD_TIMES) {
            let (end, queue) = (start + operation.duration(), (submitted.gpu, submitted.queue));
            launch.runs.push(NodeRun { node, sure, start, end, queue });
            self.waiting_runs += 1;
        }
    }

    /// The oldest launch, if it has waited long enough or the stream has ended.
    #[inline]
    pub fn pop(&mut self, stream_ended: bool) -> Option<Launch> {
        let is_due = stream_ended || self.waiting_runs > WAITING_RUNS || self.waiting.len() > WAITING_LAUNCHES;
        let (_, launch) = is_due.then(|| self.waiting.pop_first())??;
        self.waiting_runs -= launch.runs.len();
        Some(launch)
    }

    /// A launch exists only if its graph does.
    pub fn of(&self, launch: &Launch) -> &Topology {
        &self.graphs[&launch.call.graph]
    }

    pub fn all(&self) -> impl Iterator<Item = &Topology> {
        self.graphs.values()
    }

    pub fn find(&self, launch: u32) -> Option<(&Launch, &Topology)> {
        self.waiting.get(&launch).map(|launch| (launch, self.of(launch)))
    }

    fn define(&mut self, node: GraphNode, tail: &[u8]) {
        if let Some(graph) = self.graphs.get_mut(&node.graph) {
            graph.update(node);
        } else if let Some((_, draft)) = self.drafts.get_mut(&node.graph).filter(|(nodes, _)| node.id < *nodes) {
            draft.insert(node.id, Node { record: node, dependencies: dependencies(tail).collect(), kernel: 0 });
            self.finish_if_whole(node.graph);
        }
    }

    fn finish_if_whole(&mut self, id: u32) {
        if self.drafts.get(&id).is_some_and(|(nodes, draft)| draft.len() == *nodes as usize) {
            let graph = self.drafts.remove(&id).and_then(|(_, draft)| Topology::new(id, draft.into_values().collect()));
            self.graphs.extend(graph.map(|graph| (id, graph)));
        }
    }

    fn begin(&mut self, call: GraphLaunch) {
        let Some(graph) = self.graphs.get(&call.graph) else {
            self.without_graph += 1;
            return;
        };
        let (disabled, earlier_edges) = (graph.disabled.clone(), self.launched_edges);
        self.launched_edges += graph.dag.edge_count();
        self.waiting.entry(call.id).or_insert(Launch { call, disabled, earlier_edges, ..Launch::default() });
    }
}
