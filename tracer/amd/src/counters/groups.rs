//! The groups of counters that take turns on one GPU. A run without `pmc_groups` has one.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_counters::{Layout, Pass};

pub struct Groups {
    passes: Vec<Arc<Pass>>,
    /// The passes that have events on this GPU. Only they take turns.
    turns: Vec<usize>,
    /// How many dispatches a turn lasts, and how many all the GPU's queues have had.
    interval: u64,
    dispatches: AtomicU64,
}

impl Groups {
    pub fn new(passes: Vec<Arc<Pass>>, interval: u64) -> Self {
        let turns = (0..passes.len()).filter(|&pass| !passes[pass].events.is_empty()).collect();
        Self { passes, turns, interval: interval.max(1), dispatches: AtomicU64::new(0) }
    }

    /// What each turn counts.
    pub fn turns(&self) -> impl ExactSizeIterator<Item = &Arc<Pass>> {
        self.turns.iter().map(|&pass| &self.passes[pass])
    }

    /// The turn of one more counted dispatch.
    pub fn next_turn(&self) -> usize {
        (self.dispatches.fetch_add(1, Relaxed) / self.interval) as usize % self.turns.len()
    }

    /// Every group's columns, side by side.
    pub fn layout(&self) -> Option<Layout> {
        let parts: Vec<_> = self.passes.iter().map(|pass| &pass.layout).collect();
        let mut columns = Vec::new();
        for (number, part) in parts.iter().enumerate() {
            columns.extend(part.column_names().map(|name| (name.to_owned(), number, name.to_owned())));
        }
        Layout::join(&parts, &columns)
    }

    /// The raw values for that layout, of which all are missing but those of `turn`.
    pub fn raw_values(&self, turn: usize, values: &[u64]) -> Vec<u64> {
        let values_of = |number| if number == self.turns[turn] { values } else { &[] };
        let parts: Vec<_> =
            self.passes.iter().zip(0..).map(|(pass, number)| (&pass.layout, values_of(number))).collect();
        Layout::join_values(&parts)
    }
}
