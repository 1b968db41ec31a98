//! An executable graph's nodes and edges, as the records define them.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_records::{Dag, GraphNode, NodeFlags, NodeKind, dependencies};
use rocprof_text::basename;

use crate::{ProcessInfo, names};

/// A graph whose nodes are still arriving.
#[derive(Debug, Default)]
pub(crate) struct Draft(BTreeMap<u32, (GraphNode, Vec<u32>)>);

impl Draft {
    pub fn add(&mut self, node: GraphNode, tail: &[u8]) {
        self.0.insert(node.id, (node, dependencies(tail).collect()));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// `None` if the nodes do not make a graph.
    pub fn finish(self, id: u32) -> Option<Topology> {
        let dag = Dag::new(self.0.values().map(|(node, dependencies)| (node, &dependencies[..])))?;
        let disabled = Arc::new(self.0.values().map(|(node, _)| node.flags.has(NodeFlags::DISABLED)).collect());
        let nodes = self.0.into_values().map(|(record, dependencies)| Node { record, dependencies, kernel: 0 });
        Some(Topology { id, nodes: nodes.collect(), dag, disabled })
    }
}

#[derive(Debug)]
pub struct Topology {
    pub id: u32,
    pub nodes: Vec<Node>,
    pub dag: Dag,
    /// Each launch keeps the version that it was launched with.
    pub(crate) disabled: Arc<Vec<bool>>,
}

impl Topology {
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
        match self.record.kind {
            NodeKind::KERNEL => "kernel",
            NodeKind::COPY => "copy",
            NodeKind::FILL => "fill",
            NodeKind::HOST => "host",
            NodeKind::CHILD_GRAPH => "child_graph",
            NodeKind::EMPTY => "empty",
            NodeKind::EVENT_WAIT => "event_wait",
            NodeKind::EVENT_RECORD => "event_record",
            NodeKind::ALLOC => "alloc",
            NodeKind::FREE => "free",
            _ => "other",
        }
    }

    pub fn parent(&self) -> Option<u32> {
        self.record.parent_plus_one.checked_sub(1)
    }

    /// Whether it does work or waits, so that leaving it untimed hides something.
    pub fn takes_time(&self) -> bool {
        !matches!(self.record.kind, NodeKind::EMPTY | NodeKind::CHILD_GRAPH | NodeKind::EVENT_RECORD)
    }
}
