//! Dependency arrows between the dispatches of a launch, for timelines.

use rocprof_records::{NodeKind, Submitted};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::launches::Launches;
use crate::topology::Topology;

/// How many vertices a search for a kernel's dependencies visits. An empty node between two wide layers would
/// otherwise ask for an arrow between every pair.
const SEARCHED: usize = 4096;

/// The arrows of one graph number at most this many for each of its edges.
const ARROWS_PER_EDGE: usize = 4;

/// Gives each dependency between two kernels of a launch a number, known at both ends as each is dispatched.
/// Arrows pass through nodes that are not kernels.
#[derive(Debug, Default)]
pub struct Arrows(FxHashMap<u32, Vec<Ends>>);

/// The arrows at one node.
#[derive(Clone, Debug, Default)]
struct Ends {
    arriving: Vec<u32>,
    leaving: Vec<u32>,
}

impl Arrows {
    /// The ids of the arrows that arrive at this dispatch, and of those that leave it. They differ from
    /// launch to launch of one process.
    pub fn at(&mut self, launches: &Launches, dispatch: &Submitted) -> [Vec<u64>; 2] {
        let ends = dispatch.node().zip(launches.find(dispatch.graph_launch)).and_then(|((node, _), (_, graph))| {
            self.0.entry(graph.id).or_insert_with(|| number_arrows(graph)).get(node as usize)
        });
        let ids = |arrows: &Vec<u32>| {
            arrows.iter().map(|&arrow| u64::from(dispatch.graph_launch) << 32 | u64::from(arrow)).collect()
        };
        ends.map(|ends| [ids(&ends.arriving), ids(&ends.leaving)]).unwrap_or_default()
    }
}

fn number_arrows(graph: &Topology) -> Vec<Ends> {
    let is_kernel = |vertex: u32| graph.kind(vertex) == NodeKind::KERNEL;
    let mut ends = vec![Ends::default(); graph.nodes.len()];
    let mut numbers = 0..(ARROWS_PER_EDGE * graph.dag.edges().count()) as u32;
    for to in (0..graph.nodes.len() as u32).filter(|&node| is_kernel(node)) {
        let mut pending = graph.dag.predecessors(to).to_vec();
        let mut seen: FxHashSet<u32> = pending.iter().copied().collect();
        while let Some(from) = pending.pop() {
            if is_kernel(from) {
                let Some(number) = numbers.next() else { return ends };
                ends[from as usize].leaving.push(number);
                ends[to as usize].arriving.push(number);
            } else if seen.len() < SEARCHED {
                pending.extend(graph.dag.predecessors(from).iter().filter(|&&before| seen.insert(before)));
            }
        }
    }
    ends
}
