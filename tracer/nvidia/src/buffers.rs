//! The buffers that we lend to CUPTI.
//!
//! A buffer comes back only when all its work has finished, so a kill loses least with small ones. But each buffer that
//! is out slows every launch, and every node of a graph.

use rocprof_recorder::now;
use rustc_hash::FxHashMap;

use crate::activity::Activity;

/// For slow kernels: 18 records.
pub const SMALL_BYTES: usize = 4 << 10;
/// CUDA blocks a thread that is about a thousand launches ahead, so only fast kernels fill more between two flushes.
const SMALL_PER_FLUSH: usize = 64;
const LARGE_BYTES: usize = 64 << 10;
/// For fast graphs. These are used again, which spares the launching thread their page faults.
const GRAPH_BYTES: usize = 4 << 20;
/// Few are out at once, or a long kernel would soon keep back more memory than is allowed.
const GRAPH_BUFFERS: usize = 4;
/// Graphs are fast if a flush brings this many nodes, of at most this mean length in nanoseconds.
const FAST_GRAPHS: (u64, u64) = (500, 20_000);

#[derive(Default)]
pub struct Buffers {
    pub lent_since_flush: usize,
    /// The buffers that CUPTI has, by address: when each was lent, and its size.
    pub lent: FxHashMap<usize, (u64, usize)>,
    pub are_graphs_fast: bool,
    /// The addresses of buffers for graphs.
    spare: Vec<usize>,
}

impl Buffers {
    /// The size of the next buffer to lend, and the address of a spare one if there is any.
    pub fn next(&mut self, is_for_graph: bool) -> (usize, Option<usize>) {
        let are_few = || self.lent.values().filter(|it| it.1 == GRAPH_BYTES).count() < GRAPH_BUFFERS;
        if is_for_graph && self.are_graphs_fast && are_few() {
            return (GRAPH_BYTES, self.spare.pop());
        }
        (if self.lent_since_flush < SMALL_PER_FLUSH { SMALL_BYTES } else { LARGE_BYTES }, None)
    }

    pub fn lend(&mut self, address: usize, bytes: usize) {
        self.lent_since_flush += 1;
        self.lent.insert(address, (now(), bytes));
    }

    /// When the oldest buffer that is still out was lent.
    pub fn oldest(&self) -> Option<u64> {
        self.lent.values().map(|&(lent, _)| lent).min()
    }

    /// Whether a buffer that has come back is one of ours, and is to be freed.
    pub fn take_back(&mut self, address: usize) -> bool {
        let Some((_, bytes)) = self.lent.remove(&address) else { return false };
        let is_kept = bytes == GRAPH_BYTES && self.spare.len() < GRAPH_BUFFERS;
        self.spare.extend(is_kept.then_some(address));
        !is_kept
    }
}

/// What one flush's activities say of that. `None` if they have no node.
pub fn are_graphs_fast(activities: &[Activity]) -> Option<bool> {
    let lengths = activities.iter().filter(|it| it.node != 0).map(|it| it.end.saturating_sub(it.start));
    let (nodes, time) = lengths.fold((0, 0_u64), |(nodes, time), length| (nodes + 1, time.saturating_add(length)));
    time.checked_div(nodes).map(|mean| nodes >= FAST_GRAPHS.0 && mean <= FAST_GRAPHS.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_short_nodes_get_the_buffers_that_would_hide_a_slow_graphs_progress() {
        let nodes = |count, end| Vec::from_iter((0..count).map(|_| Activity { node: 1, end, ..Activity::default() }));
        let flushes = [nodes(700, 3000), nodes(700, 1_000_000), nodes(10, 3000), vec![Activity::default()]];
        assert_eq!(flushes.map(|it| are_graphs_fast(&it)), [Some(true), Some(false), Some(false), None]);

        let mut buffers = Buffers { are_graphs_fast: true, ..Buffers::default() };
        assert_eq!([false, true].map(|is_for_graph| buffers.next(is_for_graph)), [(4 << 10, None), (4 << 20, None)]);
        (1..=4).for_each(|address| buffers.lend(address, 4 << 20));
        assert_eq!(buffers.next(true), (4 << 10, None));
        assert_eq!((buffers.take_back(3), buffers.next(true)), (false, (4 << 20, Some(3))));
    }
}
