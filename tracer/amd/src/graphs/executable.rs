//! Our copy of each executable graph. HIP has no getters for one, and the program may destroy its source, so it
//! is read at instantiation and then follows the program's updates.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex};

use rocprof_recorder::Recorder;
use rocprof_recorder::guest::lock;
use rocprof_records::Dag;
use rocprof_records::{GraphNode, MAX_GRAPH_NODES, NodeFlags, NodeKind, TextId};
use rustc_hash::FxHashMap;

use super::getters::{Getters, Handle, Live};
use super::notes::{self, Note};
use super::plan::Plan;
use super::work::{Transfer, Work};
use crate::Backend;

static EXECUTABLES: LazyLock<Mutex<FxHashMap<Handle, Arc<Mutex<Executable>>>>> = LazyLock::new(Mutex::default);

pub struct Executable {
    pub id: u32,
    nodes: Vec<Node>,
    /// Updates name nodes by their handles in the source graph.
    ids: FxHashMap<Handle, u32>,
    dag: Arc<Dag>,
    /// Made at the first launch after a change.
    plan: Option<Arc<Plan>>,
}

#[derive(Clone)]
pub struct Node {
    pub record: GraphNode,
    pub dependencies: Vec<u32>,
    pub work: Work,
    pub dispatch_label: TextId,
    handle: Handle,
}

pub fn instantiate(backend: &Backend, hip: &Getters, handle: Handle, graph: Live) {
    match read(backend, hip, graph).and_then(|nodes| Executable::new(backend.recorder, nodes)) {
        Some(executable) => _ = lock(&EXECUTABLES).insert(handle, Arc::new(Mutex::new(executable))),
        None => {
            forget(handle);
            backend.recorder.warn(&format!("a graph is not traced: it has over {MAX_GRAPH_NODES} nodes, or a cycle"));
        }
    }
}

pub fn forget(handle: Handle) {
    lock(&EXECUTABLES).remove(&handle);
}

pub fn with<T>(handle: Handle, work: impl FnOnce(&mut Executable) -> T) -> Option<T> {
    let executable = lock(&EXECUTABLES).get(&handle).cloned()?;
    Some(work(&mut lock(&executable)))
}

impl Executable {
    fn new(recorder: &Recorder, mut nodes: Vec<Node>) -> Option<Self> {
        let dag = Arc::new(Dag::new(nodes.iter().map(|node| (&node.record, &node.dependencies[..])))?);
        let id = recorder.add_graph(nodes.iter_mut().map(|node| (&mut node.record, &node.dependencies[..])));
        let ids = nodes.iter().map(|node| (node.handle, node.record.id)).collect();
        Some(Self { id, nodes, ids, dag, plan: None })
    }

    pub fn plan(&mut self) -> Arc<Plan> {
        self.plan.get_or_insert_with(|| Arc::new(Plan::new(self.dag.clone(), &self.nodes))).clone()
    }

    pub fn kind(&self, node: Handle) -> Option<NodeKind> {
        Some(self.nodes[*self.ids.get(&node)? as usize].record.kind)
    }

    pub fn set_work(&mut self, recorder: &Recorder, node: Handle, work: Work) {
        if let Some(&id) = self.ids.get(&node) {
            self.change(recorder, id, |node| node.set_work(work));
        }
    }

    pub fn set_enabled(&mut self, recorder: &Recorder, node: Handle, enabled: bool) {
        if let Some(&id) = self.ids.get(&node) {
            self.change(recorder, id, |node| node.record.flags = NodeFlags::NONE.with(NodeFlags::DISABLED, !enabled));
        }
    }

    /// Takes every node's work from `graph`. If that was built in another order, HIP pairs the nodes in a way of
    /// its own, so the result counts as a new graph.
    pub fn update(&mut self, backend: &Backend, hip: &Getters, graph: Live) {
        let Some(nodes) = read(backend, hip, graph) else { return };
        let structure = |node: &'_ Node| (node.record.kind, node.record.parent_plus_one, node.dependencies.clone());
        if nodes.iter().map(structure).eq(self.nodes.iter().map(structure)) {
            self.take_work(backend.recorder, 0.., nodes);
        } else if let Some(rebuilt) = Self::new(backend.recorder, nodes) {
            *self = rebuilt;
        }
    }

    pub fn update_child(&mut self, backend: &Backend, hip: &Getters, child: Handle, graph: Live) {
        let Some((&child, nodes)) = self.ids.get(&child).zip(read(backend, hip, graph)) else { return };
        // A parent's id is below those of its contents, so this stays sorted.
        let mut inside = vec![child];
        for GraphNode { id, parent_plus_one, .. } in self.nodes.iter().map(|node| node.record) {
            if parent_plus_one.checked_sub(1).is_some_and(|parent| inside.binary_search(&parent).is_ok()) {
                inside.push(id);
            }
        }
        self.take_work(backend.recorder, inside.into_iter().skip(1), nodes);
    }

    fn take_work(&mut self, recorder: &Recorder, ids: impl Iterator<Item = u32>, nodes: Vec<Node>) {
        for (id, new) in ids.zip(nodes) {
            self.change(recorder, id, |node| {
                (node.record.label, node.dispatch_label) = (new.record.label, new.dispatch_label);
                node.set_work(new.work);
            });
        }
    }

    fn change(&mut self, recorder: &Recorder, id: u32, change: impl FnOnce(&mut Node)) {
        let node = &mut self.nodes[id as usize];
        let before = node.record;
        change(node);
        self.plan = None;
        if node.record != before {
            recorder.publish(&node.record, bytemuck::cast_slice(&node.dependencies));
        }
    }
}

impl Node {
    pub fn new(record: GraphNode, dependencies: Vec<u32>, work: Work) -> Self {
        let mut node = Self { record, dependencies, work: Work::None, dispatch_label: TextId::NONE, handle: 0 };
        node.set_work(work);
        node
    }

    fn set_work(&mut self, work: Work) {
        let volume = |sizes: [u32; 3]| sizes.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        match &work {
            Work::Kernel(kernel) => {
                let workgroup = volume(kernel.shape.workgroup);
                (self.record.name, self.record.symbol) = (kernel.name, kernel.shape.symbol);
                self.record.workgroup = workgroup.try_into().unwrap_or(u32::MAX);
                self.record.size = workgroup.saturating_mul(volume(kernel.shape.workgroups));
            }
            Work::Transfer(transfer) => self.record.size = transfer.bytes,
            Work::None => {}
        }
        self.work = work;
    }
}

/// A graph's nodes in the order in which they were made, then those of its child graphs. `None` if there are
/// too many.
fn read(backend: &Backend, hip: &Getters, graph: Live) -> Option<Vec<Node>> {
    let (mut nodes, mut graphs) = (Vec::new(), VecDeque::from([(graph, 0)]));
    while let Some((graph, parent_plus_one)) = graphs.pop_front() {
        let listed = noted_nodes(hip, graph);
        if nodes.len() + listed.len() > MAX_GRAPH_NODES as usize {
            return None;
        }
        let ids: FxHashMap<Handle, u32> =
            listed.iter().map(|(node, _)| node.handle()).zip(nodes.len() as u32..).collect();
        for (node, note) in listed {
            let (id, kind) = (nodes.len() as u32, hip.kind(node));
            let mut dependencies: Vec<u32> =
                hip.dependencies(node).iter().filter_map(|it| ids.get(&it.handle()).copied()).collect();
            dependencies.sort_unstable();
            let work = match kind {
                // SAFETY: HIP has just given us the parameters.
                NodeKind::KERNEL => hip.kernel_parameters(node).map(|it| unsafe { Work::kernel(backend, hip, &it) }),
                NodeKind::FILL => hip.fill_parameters(node).map(|it| Work::Transfer(Transfer::fill(backend, &it))),
                NodeKind::COPY => Some(Work::Transfer(note.copy)),
                _ => None,
            };
            graphs.extend(hip.child_graph(node).map(|child| (child, id + 1)));
            let record = GraphNode { id, kind, parent_plus_one, label: note.label, ..GraphNode::default() };
            let made = Node::new(record, dependencies, work.unwrap_or_default());
            nodes.push(Node { handle: node.handle(), dispatch_label: note.dispatch_label, ..made });
        }
    }
    Some(nodes)
}

/// A node that we did not see being made stays behind the one that HIP lists before it.
fn noted_nodes(hip: &Getters, graph: Live) -> Vec<(Live, Note)> {
    let mut serial = 0;
    let with_note = |node: Live| {
        let note = notes::of(graph.handle(), node.handle()).unwrap_or_else(|| Note::unseen(serial));
        serial = note.serial;
        (node, note)
    };
    let mut listed: Vec<_> = hip.nodes(graph).into_iter().map(with_note).collect();
    listed.sort_by_key(|(_, note)| note.serial);
    listed
}
