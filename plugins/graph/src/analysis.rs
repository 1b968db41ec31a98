//! All the graphs of one process.

use std::cmp::Reverse;

use rocprof_run::{Launch, Run, Topology};
use rustc_hash::FxHashMap;

use crate::history::{History, SAMPLE_BYTES};
use crate::timing::Timing;
use crate::verdict::Verdict;

/// How many graphs a page or a DOT file draws, those that took longest first. The tables hold them all.
pub(crate) const DRAWN_GRAPHS: usize = 100;

pub(crate) struct Analysis {
    histories: FxHashMap<u32, History>,
    never_launched: History,
    sample_room: usize,
}

impl Default for Analysis {
    fn default() -> Self {
        Self { histories: FxHashMap::default(), never_launched: History::default(), sample_room: SAMPLE_BYTES }
    }
}

impl Analysis {
    pub fn add(&mut self, launch: &Launch, timing: Timing) {
        self.histories.entry(launch.call.graph).or_default().add(launch, timing, &mut self.sample_room);
    }

    /// In order of id.
    pub fn verdicts<'a>(&'a self, run: &'a Run) -> Vec<Verdict<'a>> {
        let history = |graph: &Topology| self.histories.get(&graph.id).unwrap_or(&self.never_launched);
        run.graphs.all().map(|graph| Verdict::new(&run.process, graph, history(graph))).collect()
    }
}

/// The graphs that were launched. The one that took longest in all comes first.
pub(crate) fn ranked<'a>(verdicts: &'a [Verdict<'a>]) -> Vec<&'a Verdict<'a>> {
    let mut ranked: Vec<_> = verdicts.iter().filter(|verdict| verdict.history.launches > 0).collect();
    ranked.sort_by_key(|verdict| Reverse(verdict.history.total_span));
    ranked
}

/// Losses that belong to no one graph.
pub(crate) fn losses(run: &Run) -> Vec<String> {
    let losses = [
        (run.graphs.without_graph, "graph launches left out, since their graph's description is missing or damaged"),
        (run.graphs.without_launch, "graph nodes' times left out, since their launch is unknown or long past"),
        (run.completeness.lost_events, "records lost, which may have described graphs or their launches"),
    ];
    losses.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{what}: {count}")).collect()
}
