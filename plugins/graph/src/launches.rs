//! Gathers the records of each launch, which arrive interleaved and in any order.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_plugin_api::Dispatch;
use rocprof_records::{Caveats, GraphLaunch, GraphNode, MAX_GRAPH_NODES, NO_NODE, Record, UNSURE_NODE};
use rustc_hash::FxHashMap;

use crate::topology::{Draft, Topology};

/// Nothing says that a launch's last record has come, so launches wait until this many later runs have.
const WAITING_RUNS: usize = 2 * MAX_GRAPH_NODES as usize;

/// The most launches that wait, which matters when a filter leaves them without runs.
const WAITING_LAUNCHES: usize = 1 << 18;

/// One stretch of a node's work. A copy or fill can have several.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub node: u32,
    pub sure: bool,
    pub start: u64,
    pub end: u64,
    /// The GPU and its queue.
    pub queue: (u32, u32),
}

#[derive(Debug)]
pub struct Launch {
    pub call: GraphLaunch,
    /// When the launch call returned.
    pub returned: Option<u64>,
    pub(crate) runs: Vec<Run>,
    pub(crate) disabled: Arc<Vec<bool>>,
    /// Dispatches that match none of the graph's nodes.
    pub(crate) strays: u32,
    /// Those of all its dispatches.
    pub(crate) caveats: Caveats,
    /// The edges of all earlier launches together.
    pub(crate) earlier_edges: u64,
}

impl Launch {
    /// The GPU of its first timed node, if it has one.
    pub fn gpu(&self) -> Option<u32> {
        self.runs.first().map(|run| run.queue.0)
    }
}

/// Takes a process's records and gives back its launches, whole and in order.
#[derive(Debug, Default)]
pub struct Launches {
    /// With the number of nodes that each is to have.
    drafts: FxHashMap<u32, (u32, Draft)>,
    graphs: BTreeMap<u32, Topology>,
    waiting: BTreeMap<u32, Launch>,
    waiting_runs: usize,
    launched_edges: u64,
    /// Launches of graphs whose description is missing or damaged.
    pub(crate) without_graph: u64,
    /// Runs whose launch is unknown or was given back already.
    pub(crate) without_launch: u64,
}

impl Launches {
    pub fn record(&mut self, record: &Record<'_>) {
        match *record {
            Record::Graph(graph) if graph.nodes <= MAX_GRAPH_NODES && !self.graphs.contains_key(&graph.id) => {
                self.drafts.insert(graph.id, (graph.nodes, Draft::default()));
                self.finish_if_whole(graph.id);
            }
            Record::GraphNode(node, tail) => self.define(node, tail),
            Record::GraphLaunch(call) => self.begin(call),
            Record::GraphLaunchEnd(end) => {
                if let Some(launch) = self.waiting.get_mut(&end.id) {
                    launch.returned = Some(end.time);
                }
            }
            Record::GraphNodeTime(time) => {
                let caveats = Caveats::NONE.with(Caveats::BAD_TIMES, time.start == 0 || time.end < time.start);
                self.add(time.launch, time.node, (time.start, time.end), (time.gpu, time.queue), caveats, 0);
            }
            _ => {}
        }
    }

    #[inline]
    pub fn dispatch(&mut self, dispatch: &Dispatch<'_>) {
        let row = dispatch.submitted;
        if row.graph_launch != 0 {
            let times = (dispatch.start, dispatch.start + dispatch.duration());
            self.add(row.graph_launch, row.graph_node, times, (row.gpu, row.queue), dispatch.caveats, row.kernel);
        }
    }

    /// The oldest launch, if it has waited long enough. Call this after every record and dispatch.
    #[inline]
    pub fn pop_due(&mut self) -> Option<(Launch, &Topology)> {
        if self.waiting_runs > WAITING_RUNS || self.waiting.len() > WAITING_LAUNCHES { self.pop() } else { None }
    }

    /// The oldest launch, for when the stream has ended.
    pub fn pop(&mut self) -> Option<(Launch, &Topology)> {
        let (_, launch) = self.waiting.pop_first()?;
        self.waiting_runs -= launch.runs.len();
        let graph = self.graphs.get(&launch.call.graph)?;
        Some((launch, graph))
    }

    pub(crate) fn graphs(&self) -> impl Iterator<Item = &Topology> {
        self.graphs.values()
    }

    pub(crate) fn find(&self, launch: u32) -> Option<(&Launch, &Topology)> {
        let launch = self.waiting.get(&launch)?;
        Some((launch, self.graphs.get(&launch.call.graph)?))
    }

    fn define(&mut self, node: GraphNode, tail: &[u8]) {
        if let Some(graph) = self.graphs.get_mut(&node.graph) {
            graph.update(node);
        } else if let Some((_, draft)) = self.drafts.get_mut(&node.graph).filter(|(nodes, _)| node.id < *nodes) {
            draft.add(node, tail);
            self.finish_if_whole(node.graph);
        }
    }

    fn finish_if_whole(&mut self, id: u32) {
        if self.drafts.get(&id).is_some_and(|(nodes, draft)| draft.len() == *nodes as usize) {
            let graph = self.drafts.remove(&id).and_then(|(_, draft)| draft.finish(id));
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
        let launch = Launch {
            call,
            returned: None,
            runs: Vec::new(),
            disabled,
            strays: 0,
            caveats: Caveats::NONE,
            earlier_edges,
        };
        self.waiting.entry(call.id).or_insert(launch);
    }

    fn add(&mut self, launch: u32, node: u32, times: (u64, u64), queue: (u32, u32), caveats: Caveats, kernel: u32) {
        let Some(launch) = self.waiting.get_mut(&launch) else {
            self.without_launch += 1;
            return;
        };
        launch.caveats.0 |= caveats.0;
        let (id, sure) = (node & !UNSURE_NODE, node & UNSURE_NODE == 0);
        let graph = self.graphs.get_mut(&launch.call.graph).filter(|_| node != NO_NODE);
        let Some(known) = graph.and_then(|graph| graph.nodes.get_mut(id as usize)) else {
            launch.strays += 1;
            return;
        };
        known.kernel = kernel;
        if !caveats.has(Caveats::BAD_TIMES) {
            launch.runs.push(Run { node: id, sure, start: times.0, end: times.1, queue });
            self.waiting_runs += 1;
        }
    }
}
