//! A slice for each graph launch, and for each of its nodes that ran without a kernel.

use std::io;

use rocprof_graph::Timing;
use rocprof_records::Submitted;
use rocprof_run::{Launch, Operation, Span, Topology};

use super::trace::Trace;
use super::tracks::{TrackName, Tracks};

pub fn draw_transfer(tracks: &mut Tracks, transfer: &Operation<'_>) -> io::Result<()> {
    describe_node(tracks.trace.event("GRAPH").name("Graph node"), transfer.submitted);
    tracks.draw(TrackName::GraphNodes { gpu: transfer.submitted.gpu }, transfer.span(), transfer.start, transfer.end)
}

pub fn draw_launch(tracks: &mut Tracks, launch: &Launch, graph: &Topology) -> io::Result<()> {
    let Some(gpu) = launch.gpu() else { return Ok(()) };
    let totals = Timing::of(launch, graph).totals;
    let event = tracks.trace.event("GRAPH").name(&format!("Graph {}", graph.id));
    event
        .number("Graph Launch", totals.launch)
        .number("Latency Ns", totals.latency)
        .number("Busy Ns", totals.busy)
        .number("Critical Path Ns", totals.critical_path)
        .number("Idle Ns", totals.idle())
        .number("Missing Nodes", totals.missing);
    let (start, end) = (totals.start, totals.start + totals.span);
    tracks.draw(TrackName::GraphLaunches { gpu }, Span::new(start, end), start, end)
}

pub fn describe_node(event: &mut Trace, operation: &Submitted) {
    event.number("Graph Launch", operation.graph_launch);
    if let Some((node, sure)) = operation.node() {
        event.number(if sure { "Graph Node" } else { "Graph Node Unsure" }, node);
    }
}
