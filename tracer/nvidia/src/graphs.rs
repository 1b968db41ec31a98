//! `--graph-trace`: each executable graph's nodes and edges, and which node a record of CUPTI's belongs to.
//!
//! Instantiating clones the program's graph, and records name the clones. CUPTI reports each cloning, so nodes
//! are matched by identity and never by name or order.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Mutex;

use rocprof_recorder::guest::lock;
use rocprof_recorder::{Recorder, context, now};
use rocprof_records::{
    GraphLaunch, GraphLaunchEnd, GraphNode, MAX_GRAPH_NODES, NO_NODE, NodeFlags, NodeKind, TextId, Traced,
};
use rustc_hash::FxHashMap;

use crate::calls::call_id;
use crate::cuda::Topology;
use crate::cuda::abi::Handle;

/// A destroyed graph's records may still be on their way, so this many of the latest node ids outlive it.
const RETIRED_IDS: usize = 2 * MAX_GRAPH_NODES as usize;

#[derive(Default)]
pub struct Graphs {
    executables: FxHashMap<Handle, Executable>,
    /// Our node ids, by CUPTI's.
    indices: FxHashMap<u64, u32>,
    retired_ids: VecDeque<u64>,
    labels: FxHashMap<Handle, TextId>,
    last_launch: u32,
}

struct Executable {
    id: u32,
    topology: Topology,
    cupti_ids: Vec<u64>,
}

/// A node that an instantiation made.
struct Replica {
    /// The program's node.
    original: Handle,
    first_id: Option<u64>,
    is_alive: bool,
}

thread_local! {
    /// Set while this thread instantiates a graph.
    static CLONES: RefCell<Option<FxHashMap<Handle, Replica>>> = const { RefCell::new(None) };
}

fn with_clones(change: impl FnOnce(&mut FxHashMap<Handle, Replica>)) {
    let _ = CLONES.try_with(|clones| clones.borrow_mut().as_mut().map(change));
}

impl Graphs {
    pub fn index_of(&self, cupti_id: u64) -> u32 {
        self.indices.get(&cupti_id).copied().unwrap_or(NO_NODE)
    }

    pub fn destroy(&mut self, exec: Handle) {
        self.retired_ids.extend(self.executables.remove(&exec).into_iter().flat_map(|exec| exec.cupti_ids));
        for id in self.retired_ids.drain(..self.retired_ids.len().saturating_sub(RETIRED_IDS)) {
            self.indices.remove(&id);
        }
    }

    pub fn set_label(&mut self, node: Handle, label: TextId) {
        match label {
            TextId::NONE => self.labels.remove(&node),
            _ => self.labels.insert(node, label),
        };
    }

    /// Clears what an update may have changed in a node, or in all. Dispatches carry the true values.
    pub fn update(&mut self, recorder: &Recorder, exec: Handle, node: Option<Handle>) {
        self.change(recorder, exec, node, |node| GraphNode { size: 0, workgroup: 0, symbol: TextId::NONE, ..node });
    }

    pub fn enable(&mut self, recorder: &Recorder, exec: Handle, node: Handle, enabled: bool) {
        let flags = NodeFlags::NONE.with(NodeFlags::DISABLED, !enabled);
        self.change(recorder, exec, Some(node), |node| GraphNode { flags, ..node });
    }

    fn change(
        &mut self,
        recorder: &Recorder,
        exec: Handle,
        node: Option<Handle>,
        new: impl Fn(GraphNode) -> GraphNode,
    ) {
        let Some(Executable { topology, .. }) = self.executables.get_mut(&exec) else { return };
        let chosen = match node {
            Some(node) => topology.indices.get(&node).map_or(0..0, |&index| index as usize..index as usize + 1),
            None => 0..topology.nodes.len(),
        };
        for node in topology.nodes[chosen].iter_mut().filter(|node| new(node.0) != node.0) {
            node.0 = new(node.0);
            recorder.publish(&node.0, bytemuck::cast_slice(&node.1));
        }
    }
}

pub fn node_cloned(graphs: &Mutex<Graphs>, node: Handle, original: Handle, cupti_id: impl FnOnce() -> Option<u64>) {
    with_clones(|clones| {
        let original = clones.get(&original).map_or(original, |earlier| earlier.original);
        clones.insert(node, Replica { original, first_id: cupti_id(), is_alive: true });
    });
    let mut graphs = lock(graphs);
    if let Some(&label) = graphs.labels.get(&original) {
        graphs.set_label(node, label);
    }
}

pub fn node_destroyed(graphs: &Mutex<Graphs>, node: Handle) {
    with_clones(|clones| _ = clones.entry(node).and_modify(|clone| clone.is_alive = false));
    lock(graphs).set_label(node, TextId::NONE);
}

pub fn begin_instantiation() {
    CLONES.set(Some(FxHashMap::default()));
}

/// `made` is the new executable graph and what it was made from. `cupti_id` is asked only about nodes that it runs.
pub fn end_instantiation(
    recorder: &Recorder,
    graphs: &Mutex<Graphs>,
    made: Option<(Handle, Result<Topology, String>)>,
    cupti_id: impl Fn(Handle) -> Option<u64>,
) {
    let (Some(clones), Some((exec, topology))) = (CLONES.take(), made) else { return };
    let warn = |reason| recorder.warn(&format!("a graph is traced as plain kernels: {reason}"));
    let (Ok(mut topology), mut ids) = (topology.map_err(warn), Vec::new()) else { return };
    for (handle, clone) in clones {
        let Some(&index) = topology.indices.get(&clone.original) else { continue };
        let node = &topology.nodes[index as usize].0;
        // The driver moves the nodes of child graphs into their parent, which gives them new ids.
        let runs = [NodeKind::KERNEL, NodeKind::COPY, NodeKind::FILL].contains(&node.kind);
        let last_id = (runs && node.parent_plus_one != 0 && clone.is_alive).then(|| cupti_id(handle)).flatten();
        ids.extend([clone.first_id, last_id].into_iter().flatten().map(|id| (id, index)));
    }
    let mut graphs = lock(graphs);
    for (handle, &index) in &topology.indices {
        topology.nodes[index as usize].0.label = graphs.labels.get(handle).copied().unwrap_or_default();
    }
    let id = recorder.add_graph(topology.nodes.iter_mut().map(|(node, earlier)| (node, &earlier[..])));
    graphs.indices.extend(ids.iter().copied());
    let cupti_ids = ids.into_iter().map(|(id, _)| id).collect();
    graphs.executables.insert(exec, Executable { id, topology, cupti_ids });
}

/// Returns the id of the launch, or 0 if it is not traced as a graph's.
pub fn begin_launch(recorder: &Recorder, graphs: &Mutex<Graphs>, exec: Handle, correlation: u32) -> u32 {
    if !(recorder.settings.trace.has(Traced::GRAPHS) && recorder.pause.is_collecting()) {
        return 0;
    }
    let mut graphs = lock(graphs);
    let Some(graph) = graphs.executables.get(&exec).map(|exec| exec.id) else { return 0 };
    graphs.last_launch += 1;
    let (id, correlation, thread) = (graphs.last_launch, call_id(recorder, correlation), context::current().thread);
    drop(graphs);
    context::update(|context| context.graph_launch = id);
    recorder.publish(&GraphLaunch { id, graph, time: now(), correlation, thread, reserved: 0 }, &[]);
    id
}

pub fn end_launch(recorder: &Recorder) {
    if let id @ 1.. = context::update(|context| std::mem::take(&mut context.graph_launch)) {
        recorder.publish(&GraphLaunchEnd { id, dispatches: 0, time: now() }, &[]);
    }
}
