//! `--graph-trace`: each executable graph's nodes and edges, and which node a record of CUPTI's belongs to.
//!
//! Instantiating clones the program's graph, and records name the clones. CUPTI reports each cloning, so nodes
//! are matched by identity and never by name or order.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::VecDeque;

use rocprof_recorder::guest::lock;
use rocprof_recorder::{context, now};
use rocprof_records::{GraphLaunch, GraphLaunchEnd, GraphNode, MAX_GRAPH_NODES, NO_NODE, NodeFlags, NodeKind, TextId};
use rustc_hash::FxHashMap;

use crate::cuda::Driver;
use crate::cuda::abi::Handle;
use crate::injection::Backend;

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

#[derive(Default)]
struct Topology {
    /// Each with the nodes that it depends on.
    nodes: Vec<(GraphNode, Vec<u32>)>,
    /// By the program's handles.
    indices: FxHashMap<Handle, u32>,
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

    fn set_label(&mut self, node: Handle, label: TextId) {
        match label {
            TextId::NONE => self.labels.remove(&node),
            _ => self.labels.insert(node, label),
        };
    }
}

pub fn node_created(backend: &Backend, node: Handle) {
    let label = rocprof_markers::label();
    lock(&backend.graphs).set_label(node, label);
}

/// # Safety
/// The node must be alive.
pub unsafe fn node_cloned(backend: &Backend, node: Handle, original: Handle) {
    with_clones(|clones| {
        let original = clones.get(&original).map_or(original, |earlier| earlier.original);
        // SAFETY: the caller vouches for the node.
        clones.insert(node, Replica { original, first_id: unsafe { backend.cupti.node_id(node) }, is_alive: true });
    });
    let mut graphs = lock(&backend.graphs);
    if let Some(&label) = graphs.labels.get(&original) {
        graphs.set_label(node, label);
    }
}

pub fn node_destroyed(backend: &Backend, node: Handle) {
    with_clones(|clones| _ = clones.entry(node).and_modify(|clone| clone.is_alive = false));
    lock(&backend.graphs).set_label(node, TextId::NONE);
}

pub fn begin_instantiation() {
    CLONES.set(Some(FxHashMap::default()));
}

/// # Safety
/// `made` must be the new executable graph and the graph that it was made from, if the call succeeded.
pub unsafe fn end_instantiation(backend: &Backend, made: Option<(Handle, Handle)>) {
    let (Some(clones), Some((exec, graph))) = (CLONES.take(), made) else { return };
    // SAFETY: the program cannot change its graph before the call returns.
    let mut topology = match unsafe { Topology::read(&backend.driver, graph) } {
        Ok(topology) => topology,
        Err(reason) => return backend.recorder.warn(&format!("a graph is traced as plain kernels: {reason}")),
    };
    let mut ids = Vec::new();
    for (handle, clone) in clones {
        let Some(&index) = topology.indices.get(&clone.original) else { continue };
        let node = &topology.nodes[index as usize].0;
        // The driver moves the nodes of child graphs into their parent, which gives them new ids.
        let runs = [NodeKind::KERNEL, NodeKind::COPY, NodeKind::FILL].contains(&node.kind);
        let was_moved = runs && node.parent_plus_one != 0 && clone.is_alive;
        // SAFETY: the executable graph keeps the nodes that it runs.
        let last_id = was_moved.then(|| unsafe { backend.cupti.node_id(handle) }).flatten();
        ids.extend([clone.first_id, last_id].into_iter().flatten().map(|id| (id, index)));
    }

    let mut graphs = lock(&backend.graphs);
    for (handle, &index) in &topology.indices {
        topology.nodes[index as usize].0.label = graphs.labels.get(handle).copied().unwrap_or_default();
    }
    let id = backend.recorder.add_graph(topology.nodes.iter_mut().map(|(node, earlier)| (node, &earlier[..])));
    graphs.indices.extend(ids.iter().copied());
    let cupti_ids = ids.into_iter().map(|(id, _)| id).collect();
    graphs.executables.insert(exec, Executable { id, topology, cupti_ids });
}

impl Topology {
    /// Reads a graph and then its child graphs, level by level.
    unsafe fn read(driver: &Driver, graph: Handle) -> Result<Self, String> {
        const UNREADABLE: &str = "the driver did not describe it";
        let (mut topology, mut pending) = (Self::default(), VecDeque::from([(graph, 0)]));
        // SAFETY: the caller vouches for the graph, which owns its nodes and child graphs.
        unsafe {
            while let Some((graph, parent_plus_one)) = pending.pop_front() {
                let handles = driver.nodes(graph).ok_or(UNREADABLE)?;
                if topology.nodes.len() + handles.len() > MAX_GRAPH_NODES as usize {
                    return Err(format!("it has more than {MAX_GRAPH_NODES} nodes"));
                }
                for handle in handles {
                    let (id, kind) = (topology.nodes.len() as u32, driver.kind(handle));
                    if kind == NodeKind::CHILD_GRAPH {
                        pending.push_back((driver.child_graph(handle).ok_or(UNREADABLE)?, id + 1));
                    }
                    let (size, workgroup) = driver.size(handle, kind).unwrap_or_default();
                    let node = GraphNode { id, kind, parent_plus_one, size, workgroup, ..GraphNode::default() };
                    topology.nodes.push((node, Vec::new()));
                    topology.indices.insert(handle, id);
                }
                for (from, to) in driver.edges(graph).ok_or(UNREADABLE)? {
                    let (&from, &to) = topology.indices.get(&from).zip(topology.indices.get(&to)).ok_or(UNREADABLE)?;
                    topology.nodes[to as usize].1.push(from);
                }
            }
        }
        Ok(topology)
    }
}

/// Withdraws the sizes of a node, or of all, which may have changed. Dispatches carry the true ones.
pub fn update(backend: &Backend, exec: Handle, node: Option<Handle>) {
    change(backend, exec, node, |node| GraphNode { size: 0, workgroup: 0, ..node });
}

pub fn enable(backend: &Backend, exec: Handle, node: Handle, enabled: bool) {
    let flags = NodeFlags::NONE.with(NodeFlags::DISABLED, !enabled);
    change(backend, exec, Some(node), |node| GraphNode { flags, ..node });
}

fn change(backend: &Backend, exec: Handle, node: Option<Handle>, changed: impl Fn(GraphNode) -> GraphNode) {
    let mut graphs = lock(&backend.graphs);
    let Some(Executable { topology, .. }) = graphs.executables.get_mut(&exec) else { return };
    let chosen = match node {
        Some(node) => topology.indices.get(&node).map_or(0..0, |&index| index as usize..index as usize + 1),
        None => 0..topology.nodes.len(),
    };
    for node in topology.nodes[chosen].iter_mut().filter(|node| changed(node.0) != node.0) {
        node.0 = changed(node.0);
        backend.recorder.publish(&node.0, bytemuck::cast_slice(&node.1));
    }
}

/// Returns the id of the launch, or 0 if it is not traced as a graph's.
pub fn begin_launch(backend: &Backend, exec: Handle, correlation: u32) -> u32 {
    if !(backend.recorder.settings().trace.graphs && backend.recorder.is_collecting()) {
        return 0;
    }
    let mut graphs = lock(&backend.graphs);
    let Some(graph) = graphs.executables.get(&exec).map(|exec| exec.id) else { return 0 };
    graphs.last_launch += 1;
    let (id, correlation, thread) = (graphs.last_launch, backend.call_id(correlation), context::current().thread);
    drop(graphs);
    backend.recorder.publish(&GraphLaunch { id, graph, time: now(), correlation, thread, reserved: 0 }, &[]);
    id
}

pub fn end_launch(backend: &Backend, id: u32) {
    if id != 0 {
        backend.recorder.publish(&GraphLaunchEnd { id, dispatches: 0, time: now() }, &[]);
    }
}
