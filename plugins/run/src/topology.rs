//! An executable graph's nodes and edges, as the records define them.

use std::sync::Arc;

use rocprof_records::{Dag, GraphNode, NodeFlags, NodeKind};
use rocprof_text::basename;

use crate::{ProcessInfo, names};

const KIND_NAMES: [&str; 11] =
    ["other", "kernel", "copy", "fill", "host", "child_graph", "empty", "event_wait", "event_record", "alloc", "free"];

#[derive(Debug)]
pub struct Topology {
    pub id: u32,
    pub nodes: Vec<Node>,
    pub dag: Dag,
    /// Each launch keeps the version that it was launched with.
    pub(crate) disabled: Arc<Vec<bool>>,
}

impl Topology {
    /// `None` if the nodes, which are in order of id, do not make a graph.
    pub(crate) fn new(id: u32, nodes: Vec<Node>) -> Option<Self> {
        let dag = Dag::new(nodes.iter().map(|node| (&node.record, &node.dependencies[..])))?;
        let disabled = Arc::new(nodes.iter().map(|node| node.record.flags.has(NodeFlags::DISABLED)).collect());
        Some(Self { id, nodes, dag, disabled })
    }

    pub(crate) fn update(&mut self, record: GraphNode) {
        let Some(node) = self.nodes.get_mut(record.id as usize) else { return };
        node.record = GraphNode { kind: node.record.kind, parent_plus_one: node.record.parent_plus_one, ..record };
        let disabled = record.flags.has(NodeFlags::DISABLED);
        if self.disabled[record.id as usize] != disabled {
            Arc::make_mut(&mut self.disabled)[record.id as usize] = disabled;
        }
    }

    /// The end of a child graph is like an empty node.
    pub fn kind(&self, vertex: u32) -> NodeKind {
        self.nodes.get(vertex as usize).map_or(NodeKind::EMPTY, |node| node.record.kind)
    }
}

#[derive(Debug)]
pub struct Node {
    /// As last updated.
    pub record: GraphNode,
    pub dependencies: Vec<u32>,
    /// The kernel that it last dispatched, or 0.
    pub kernel: u32,
}

impl Node {
    /// The full name of a kernel node's kernel; empty for other nodes.
    pub fn kernel_name(&self, process: &ProcessInfo) -> String {
        match self.kernel {
            _ if self.record.kind != NodeKind::KERNEL => String::new(),
            0 => names::with_suffix(process.text(self.record.name), process.text(self.record.symbol)),
            kernel => process.kernel(kernel).full_name.to_string(),
        }
    }

    /// A kernel's name without scope, template arguments and parameters, or else the node's kind.
    pub fn short_name(&self, process: &ProcessInfo) -> String {
        match &*self.kernel_name(process) {
            "" => self.kind_name().replace('_', " "),
            name => basename(name).to_owned(),
        }
    }

    pub fn kind_name(&self) -> &'static str {
        names::numbered(&KIND_NAMES, self.record.kind.0)
    }

    pub fn parent(&self) -> Option<u32> {
        self.record.parent_plus_one.checked_sub(1)
    }

    /// Whether it does work or waits, so that leaving it untimed hides something.
    pub fn takes_time(&self) -> bool {
        !matches!(self.record.kind, NodeKind::EMPTY | NodeKind::CHILD_GRAPH | NodeKind::EVENT_RECORD)
    }
}
