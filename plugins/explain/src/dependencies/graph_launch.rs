//! The order among the operations of one launch of a graph.

use std::ops::Range;

use rocprof_run::{TimedOperation, Topology};

use super::frontier::Frontier;

/// For each node, the operations in `rows` that it follows, and whether an untimed node lies between.
pub fn predecessors(graph: &Topology, rows: Range<usize>, operations: &[TimedOperation]) -> Vec<(Frontier, bool)> {
    let vertices = graph.dag.order().len();
    let (mut before, mut after) = (vec![<(Frontier, bool)>::default(); vertices], vec![Default::default(); vertices]);
    for row in rows {
        if let Some((own, _)) = after.get_mut(operations[row].node as usize) {
            Frontier::add(own, row as u32, operations);
        }
    }
    for &vertex in graph.dag.order() {
        let (frontier, is_held) = &mut before[vertex as usize];
        for (earlier, holds) in graph.dag.predecessors(vertex).iter().map(|&earlier| &after[earlier as usize]) {
            frontier.merge(earlier, operations);
            *is_held |= holds;
        }
        if after[vertex as usize].0.rows().is_empty() {
            let takes_time = graph.nodes.get(vertex as usize).is_some_and(|node| node.takes_time());
            after[vertex as usize] = (*frontier, *is_held || takes_time);
        }
    }
    before
}
