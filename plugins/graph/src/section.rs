//! The graphs of a run's processes, as a section of its report.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use rocprof_page::Page;
use rocprof_plugin_api::{Plugin, Report};
use rocprof_records::Traced;
use rocprof_run::{Columns, Launch, Run};

use crate::analysis::{Analysis, DRAWN_GRAPHS, losses, ranked};
use crate::output::page;
use crate::timing::Timing;

/// A node takes at least this many bytes of a page.
const LEAST_NODE_BYTES: usize = 50;

/// Takes one process at a time: replay it with a [`GraphListener`], and then [`Self::add`] its run.
#[derive(Default)]
pub struct GraphSection {
    is_traced: bool,
    launched: usize,
    drawn: usize,
    losses: Vec<String>,
}

/// The plugin that follows one process's launches. A clone knows what it has heard.
#[derive(Clone, Default)]
pub struct GraphListener(Arc<Mutex<Analysis>>);

impl GraphSection {
    /// Draws as many of the run's graphs as fit in `room` bytes.
    pub fn add(&mut self, run: &Run, listener: &GraphListener, page: &mut Page, room: &mut usize) {
        let analysis = std::mem::take(&mut *listener.0.lock().unwrap_or_else(PoisonError::into_inner));
        if !run.process.traced.has(Traced::GRAPHS) {
            return;
        }
        let verdicts = analysis.verdicts(run);
        let (ranked, is_first) = (ranked(&verdicts), self.launched == 0);
        for verdict in ranked.iter().take(DRAWN_GRAPHS - self.drawn) {
            if verdict.nodes.len() * LEAST_NODE_BYTES <= *room {
                let mut graph = page::describe(verdict);
                if !is_first || run.process.rank.is_some() {
                    graph["key"] = format!("{}.{}", self.launched, verdict.graph.id).into();
                    graph["process"] = run.process.title().into();
                }
                self.drawn += usize::from(page.add_within("graph", &graph, room));
            }
        }
        self.is_traced = true;
        self.launched += ranked.len();
        self.losses.extend(losses(run).into_iter().filter(|_| is_first || !ranked.is_empty()));
        self.losses.truncate(10);
    }

    pub fn finish(self, page: &mut Page) {
        let elsewhere = "rocprof-rs graph writes a page for each process, with no limit on its size";
        page.add("graphs", &page::describe_all(self.is_traced, self.launched, &self.losses, elsewhere));
    }
}

impl Plugin for GraphListener {
    fn request(&self, columns: &mut Columns) {
        columns.graphs = true;
    }

    fn graph_launch(&mut self, run: &Run, launch: &Launch) -> io::Result<()> {
        let timing = Timing::of(launch, run.graphs.of(launch));
        self.0.lock().unwrap_or_else(PoisonError::into_inner).add(launch, timing);
        Ok(())
    }

    fn finish(&mut self, _: &Run) -> io::Result<Report> {
        Ok(Report::default())
    }
}
