//! The tables of dispatches, launches and nodes. A figure that was not measured is an empty cell.

use std::io::{self, Write};

use rocprof_records::{Caveats, NodeKind, Submitted};
use rocprof_run::Launch;
use rocprof_text::spreadsheet::cell;

use crate::timing::Totals;
use crate::verdict::Verdict;

pub const DISPATCH_HEADER: &str = "Dispatch_ID,Graph_ID,Launch_ID,Node_ID,Unsure\n";

pub const LAUNCH_HEADER: &str = "Launch_ID,Graph_ID,TID,Call_Timestamp,Call_Ns,Start_Timestamp,End_Timestamp,Latency_Ns,\
    Span_Ns,Busy_Ns,Work_Ns,Parallelism,Critical_Path_Ns,Off_Path_Ns,Idle_Ns,Kernel_Nodes,Missing_Nodes,Untimed_Nodes,\
    Unsure_Nodes,Stray_Dispatches,Serialized_By_Counters\n";

const NODE_HEADER: &str = "Graph_ID,Node_ID,Kind,Kernel_Name,Label,Grid_Size,Workgroup_Size,Bytes,Parent_Node,\
    Dependencies,Launches,Unsure_Launches,Median_Ns,P99_Ns,Slack_Ns,Critical_Share,Max_Saving_Ns,Dependency_Wait_Ns,\
    Ready_Wait_Ns\n";

/// There are millions of these, and they hold only numbers.
pub fn write_dispatch(out: &mut Vec<u8>, dispatch: &Submitted, graph: Option<u32>) {
    let (node, is_sure) = dispatch.node().unzip();
    for cell in [Some(dispatch.id), graph.map(u64::from), Some(dispatch.graph_launch.into()), node.map(u64::from)] {
        if let Some(number) = cell {
            out.extend(itoa::Buffer::new().format(number).bytes());
        }
        out.push(b',');
    }
    out.extend(if is_sure == Some(true) { b"0\n" } else { b"1\n" });
}

pub fn launch_row(launch: &Launch, totals: &Totals) -> io::Result<Vec<u8>> {
    let mut table = writer(Vec::new());
    let call = launch.call;
    let timed = |figure: u64| (!launch.runs.is_empty()).then_some(figure);
    let call_time = launch.returned.map(|returned| returned.saturating_sub(call.time));
    table.serialize((
        (call.id, call.graph, call.thread, call.time, call_time),
        [totals.start, totals.start + totals.span, totals.latency, totals.span, totals.busy, totals.work].map(timed),
        (!launch.runs.is_empty()).then(|| format!("{:.3}", totals.parallelism())),
        [totals.critical_path, totals.off_path(), totals.idle()].map(timed),
        [totals.kernels, totals.missing, totals.untimed, totals.unsure, totals.strays],
        u8::from(launch.caveats.has(Caveats::SERIALIZED)),
    ))?;
    table.into_inner().map_err(csv::IntoInnerError::into_error)
}

pub fn write_nodes(out: &mut dyn Write, verdicts: &[Verdict<'_>]) -> io::Result<()> {
    out.write_all(NODE_HEADER.as_bytes())?;
    let mut table = writer(out);
    for Verdict { process, graph, nodes, .. } in verdicts {
        for (node, figures) in graph.nodes.iter().zip(nodes) {
            let record = node.record;
            let is_kernel = record.kind == NodeKind::KERNEL;
            let dependencies: Vec<_> = node.dependencies.iter().map(u32::to_string).collect();
            let timed = |figure: u64| (figures.counts.ran > 0).then_some(figure);
            // A kernel without times was filtered out or lost; other nodes can run and leave none.
            let launches = if is_kernel { figures.counts.ran } else { figures.launches() };
            table.serialize((
                (
                    graph.id,
                    record.id,
                    node.kind_name(),
                    cell(&node.kernel_name(process)),
                    cell(process.text(record.label)),
                ),
                (is_kernel.then_some(record.size), is_kernel.then_some(record.workgroup)),
                (!is_kernel && record.size > 0).then_some(record.size),
                (node.parent(), dependencies.join(" "), launches, figures.counts.unsure),
                [figures.median, figures.p99].map(timed),
                (launches > 0).then_some(figures.slack),
                (launches > 0).then(|| (figures.critical_share() * 1e4).round() / 1e4),
                [figures.saving, figures.dependency_wait, figures.ready_wait].map(timed),
            ))?;
        }
    }
    table.flush()
}

fn writer<W: Write>(out: W) -> csv::Writer<W> {
    csv::WriterBuilder::new().has_headers(false).buffer_capacity(512).from_writer(out)
}
