//! A slice for each graph launch, and arrows along the graph's edges.

use std::io;

use rocprof_graph::{Arrows, Launches, Timing};
use rocprof_plugin_api::Dispatch;
use rocprof_records::{GraphNodeTime, NO_NODE, Record, Submitted, UNSURE_NODE};

use super::{Description, Perfetto, TrackName};
use crate::timeline::Span;

/// Keeps these flows apart from those that lead from calls to their work.
const ARROW: u64 = 1 << 43;

#[derive(Default)]
pub struct State {
    launches: Launches,
    arrows: Arrows,
}

impl State {
    pub fn describe(&mut self, event: &mut Description<'_>, dispatch: &Submitted) {
        describe_node(event, dispatch.graph_launch, dispatch.node());
        event.flows(self.arrows.at(&self.launches, dispatch).map(|arrow| ARROW | arrow));
    }
}

impl Perfetto {
    pub(super) fn draw_graph_record(&mut self, record: &Record<'_>) -> io::Result<()> {
        if let Record::GraphNodeTime(GraphNodeTime { launch, node, start, end, gpu, .. }) = *record {
            let node = (node != NO_NODE).then_some((node & !UNSURE_NODE, node & UNSURE_NODE == 0));
            describe_node(self.event("GRAPH").name("Graph node"), launch, node);
            self.draw(TrackName::GraphNodes { gpu }, Span::new(start, end), start, end)?;
        }
        self.graphs.launches.record(record);
        self.draw_launches(false)
    }

    #[inline]
    pub(super) fn gather_graph_dispatch(&mut self, dispatch: &Dispatch<'_>) -> io::Result<()> {
        if dispatch.submitted.graph_launch == 0 {
            return Ok(());
        }
        self.graphs.launches.dispatch(dispatch);
        self.draw_launches(false)
    }

    pub(super) fn draw_launches(&mut self, stream_ended: bool) -> io::Result<()> {
        while let Some((launch, graph)) =
            if stream_ended { self.graphs.launches.pop() } else { self.graphs.launches.pop_due() }
        {
            let Some(gpu) = launch.gpu() else { continue };
            let (name, totals) = (format!("Graph {}", graph.id), Timing::of(&launch, graph).totals);
            self.event("GRAPH")
                .name(&name)
                .number("Graph Launch", totals.launch)
                .number("Latency Ns", totals.latency)
                .number("Busy Ns", totals.busy)
                .number("Critical Path Ns", totals.critical_path)
                .number("Idle Ns", totals.idle())
                .number("Missing Nodes", totals.missing);
            let (start, end) = (totals.start, totals.start + totals.span);
            self.draw(TrackName::GraphLaunches { gpu }, Span::new(start, end), start, end)?;
        }
        Ok(())
    }
}

fn describe_node(event: &mut Description<'_>, launch: u32, node: Option<(u32, bool)>) {
    event.number("Graph Launch", launch);
    if let Some((node, sure)) = node {
        event.number(if sure { "Graph Node" } else { "Graph Node Unsure" }, node);
    }
}
