//! Our copy of each executable graph. HIP has no getters for one, and the program may destroy its source, so it
//! is read at instantiation and then follows the program's updates.

use std::sync::Arc;

use rocprof_recorder::Recorder;
use rocprof_records::{Dag, GraphNode, NodeFlags, NodeKind};
use rustc_hash::FxHashMap;

use super::node::{Node, Work};
use super::node_index::NodeIndex;
use crate::hip::graph::Handle;

pub struct Executable {
    pub id: u32,
    recorder: &'static Recorder,
    nodes: Vec<Node>,
    /// Updates name nodes by their handles in the source graph.
    ids: FxHashMap<Handle, u32>,
    dag: Arc<Dag>,
    /// Made at the first launch after a change.
    index: Option<Arc<NodeIndex>>,
}

impl Executable {
    pub fn new(recorder: &'static Recorder, mut nodes: Vec<Node>) -> Option<Self> {
        let dag = Arc::new(Dag::new(nodes.iter().map(|node| (&node.record, &node.dependencies[..])))?);
        let id = recorder.add_graph(nodes.iter_mut().map(|node| (&mut node.record, &node.dependencies[..])));
        let ids = nodes.iter().map(|node| (node.handle, node.record.id)).collect();
        Some(Self { id, recorder, nodes, ids, dag, index: None })
    }

    pub fn index(&mut self) -> Arc<NodeIndex> {
        self.index.get_or_insert_with(|| Arc::new(NodeIndex::new(self.dag.clone(), &self.nodes))).clone()
    }

    pub fn kind(&self, node: Handle) -> Option<NodeKind> {
        Some(self.nodes[*self.ids.get(&node)? as usize].record.kind)
    }

    pub fn set_work(&mut self, node: Handle, work: Work) {
        if let Some(&id) = self.ids.get(&node) {
            self.change(id, |node| node.set_work(work));
        }
    }

    pub fn set_enabled(&mut self, node: Handle, enabled: bool) {
        if let Some(&id) = self.ids.get(&node) {
            self.change(id, |node| node.record.flags = NodeFlags::NONE.with(NodeFlags::DISABLED, !enabled));
        }
    }

    /// Takes every node's work from another graph. If that was built in another order, HIP pairs the nodes in a way
    /// of its own, so the result counts as a new graph.
    pub fn update(&mut self, nodes: Vec<Node>) {
        let structure = |node: &'_ Node| (node.record.kind, node.record.parent_plus_one, node.dependencies.clone());
        if nodes.iter().map(structure).eq(self.nodes.iter().map(structure)) {
            self.take_work(0.., nodes);
        } else if let Some(rebuilt) = Self::new(self.recorder, nodes) {
            *self = rebuilt;
        }
    }

    pub fn update_child(&mut self, child: Handle, nodes: Vec<Node>) {
        let Some(&child) = self.ids.get(&child) else { return };
        // A parent's id is below those of its contents, so this stays sorted.
        let mut inside = vec![child];
        for GraphNode { id, parent_plus_one, .. } in self.nodes.iter().map(|node| node.record) {
            if parent_plus_one.checked_sub(1).is_some_and(|parent| inside.binary_search(&parent).is_ok()) {
                inside.push(id);
            }
        }
        self.take_work(inside.into_iter().skip(1), nodes);
    }

    fn take_work(&mut self, ids: impl Iterator<Item = u32>, nodes: Vec<Node>) {
        for (id, new) in ids.zip(nodes) {
            self.change(id, |node| {
                (node.record.label, node.dispatch_label) = (new.record.label, new.dispatch_label);
                node.set_work(new.work);
            });
        }
    }

    fn change(&mut self, id: u32, change: impl FnOnce(&mut Node)) {
        let node = &mut self.nodes[id as usize];
        let before = node.record;
        change(node);
        self.index = None;
        if node.record != before {
            self.recorder.publish(&node.record, bytemuck::cast_slice(&node.dependencies));
        }
    }
}
