//! Dependency arrows between the dispatches of a launch, for timelines.

use rocprof_records::{NodeKind, Submitted};
use rocprof_run::{Graphs, Topology};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many vertices a search for a kernel's dependencies visits. An empty node between two wide layers would
/// otherwise ask for an arrow between every pair.
const SEARCHED: usize = 4096;

/// The arrows of one graph number at most this many for each of its edges.
const ARROWS_PER_EDGE: u64 = 4;

/// Gives each dependency between two kernels of a launch a number, known at both ends as each is dispatched.
/// Arrows pass through nodes that are not kernels.
#[derive(Debug, Default)]
pub struct Arrows(FxHashMap<u32, Vec<Vec<u64>>>);

impl Arrows {
    /// The ids of the arrows that arrive at this dispatch or leave it. They count up from 0 in each process, and
    /// each is at two dispatches at most.
    pub fn at<'a>(&'a mut self, graphs: &Graphs, dispatch: &Submitted) -> impl Iterator<Item = u64> + use<'a> {
        let found = dispatch.node().zip(graphs.find(dispatch.graph_launch)).and_then(|((node, _), (launch, graph))| {
            let arrows = self.0.entry(graph.id).or_insert_with(|| number_arrows(graph)).get(node as usize)?;
            Some((arrows, launch.earlier_edges * ARROWS_PER_EDGE))
        });
        found.into_iter().flat_map(|(arrows, first)| arrows.iter().map(move |arrow| first + arrow))
    }
}

/// The arrows at each node.
fn number_arrows(graph: &Topology) -> Vec<Vec<u64>> {
    let is_kernel = |vertex: u32| graph.kind(vertex) == NodeKind::KERNEL;
    let mut ends = vec![Vec::new(); graph.nodes.len()];
    let mut numbers = 0..ARROWS_PER_EDGE * graph.dag.edge_count();
    for to in (0..graph.nodes.len() as u32).filter(|&node| is_kernel(node)) {
        let mut pending = graph.dag.predecessors(to).to_vec();
        let mut seen: FxHashSet<u32> = pending.iter().copied().collect();
        while let Some(from) = pending.pop() {
            if is_kernel(from) {
                let Some(number) = numbers.next() else { return ends };
                ends[from as usize].push(number);
                ends[to as usize].push(number);
            } else if seen.len() < SEARCHED {
                pending.extend(graph.dag.predecessors(from).iter().filter(|&&before| seen.insert(before)));
            }
        }
    }
    ends
}
