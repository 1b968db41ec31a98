//! Publishes executable graphs.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use rocprof_records::{Graph, GraphNode, MAX_GRAPH_NODES};

use crate::{Recorder, now};

/// Definitions stay in the program's memory for good, so a program that keeps instantiating gets only this many
/// nodes' worth. Later graphs are published as events, which can be lost and are then counted.
const DEFINED_NODES: usize = MAX_GRAPH_NODES as usize;

#[derive(Default)]
pub struct Graphs {
    count: AtomicU32,
    nodes: AtomicUsize,
}

impl Recorder {
    /// Gives a graph its id, writes that into each node, and publishes the nodes with their dependencies.
    pub fn add_graph<'a>(&self, nodes: impl ExactSizeIterator<Item = (&'a mut GraphNode, &'a [u32])>) -> u32 {
        let id = self.graphs.count.fetch_add(1, Relaxed) + 1;
        let is_defined = self.graphs.nodes.fetch_add(nodes.len(), Relaxed) + nodes.len() <= DEFINED_NODES;
        let graph = Graph { id, nodes: nodes.len() as u32, time: now() };
        if is_defined {
            self.define(&graph, &[])
        } else {
            self.publish(&graph, &[])
        };
        for (node, dependencies) in nodes {
            node.graph = id;
            let tail = bytemuck::cast_slice(dependencies);
            if is_defined { self.define(node, tail) } else { self.publish(node, tail) }
        }
        id
    }
}
