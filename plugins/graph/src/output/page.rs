//! The graphs' parts of the HTML page.

use rocprof_page::{Texts, cut};
use rocprof_run::Node;
use serde_json::{Value, json};

use crate::history::NodeFigures;
use crate::timing::Timing;
use crate::verdict::Verdict;

/// The chart of launches has room for about this many bars.
const SPAN_BARS: usize = 100;
const NAME_LETTERS: usize = 1000;

/// The part `graphs`. `launched` counts the graphs that ran, and `elsewhere` says where those not drawn are.
pub fn describe_all(is_traced: bool, launched: usize, losses: &[String], elsewhere: &str) -> Value {
    json!({"isTraced": is_traced, "launched": launched, "warnings": losses, "elsewhere": elsewhere})
}

/// A part `graph`.
pub fn describe(verdict: &Verdict<'_>) -> Value {
    let Verdict { graph, history, .. } = verdict;
    let mut sampled: Vec<_> =
        history.sampled().map(|totals| [totals.launch.into(), totals.span, totals.critical_path]).collect();
    sampled.sort_unstable();
    let shared = sampled.chunks(sampled.len().div_ceil(SPAN_BARS).max(1));
    let spans = shared.filter_map(|launches| launches.iter().max_by_key(|[_, span, _]| span)).flatten();
    let needless = verdict
        .needless
        .iter()
        .map(|edge| json!({"from": edge.from, "to": edge.to, "share": edge.share, "cost": edge.cost}));
    let outliers = verdict.outliers.iter().map(
        |slow| json!({"launch": slow.launch, "span": slow.span, "node": slow.node(), "why": verdict.why_slow(slow)}),
    );
    let mut kept: Vec<_> = history.typical.iter().map(|timing| ("typical", timing)).collect();
    let others = history.fastest.iter().map(|timing| ("fastest", timing));
    for other in others.chain(history.slowest.iter().map(|timing| ("slow", timing))) {
        if kept.iter().all(|(_, timing)| timing.totals.launch != other.1.totals.launch) {
            kept.push(other);
        }
    }
    json!({
        "id": graph.id,
        "key": graph.id.to_string(),
        "launches": history.launches,
        "span": verdict.span,
        "spanP99": history.percentile(99, |totals| totals.span),
        "launchBound": verdict.why_launch_bound(),
        "targets": verdict.targets,
        "delayed": verdict.delayed,
        "needless": needless.collect::<Vec<_>>(),
        "outliers": outliers.collect::<Vec<_>>(),
        "warnings": verdict.warnings(),
        "notes": verdict.notes(),
        "columns": describe_nodes(verdict),
        "childEnds": graph.dag.child_ends(),
        "order": graph.dag.order(),
        "edges": graph.dag.edges().flat_map(<[u32; 2]>::from).collect::<Vec<_>>(),
        "spans": spans.collect::<Vec<_>>(),
        "timelines": kept.into_iter().map(|(role, timing)| describe_launch(role, timing)).collect::<Vec<_>>(),
    })
}

/// An array for each property.
fn describe_nodes(verdict: &Verdict<'_>) -> Value {
    let (Verdict { process, graph, nodes: figures, .. }, mut texts) = (verdict, Texts::default());
    let mut text_column = |text: &dyn Fn(&Node) -> String| -> Vec<u64> {
        graph.nodes.iter().map(|node| texts.number(cut(&text(node), NAME_LETTERS))).collect()
    };
    let text_columns = json!({
        "kind": text_column(&|node| node.kind_name().into()),
        "name": text_column(&|node| rocprof_run::names::without_suffix(&node.short_name(process)).into()),
        "fullName": text_column(&|node| rocprof_run::names::without_suffix(&node.kernel_name(process)).into()),
        "label": text_column(&|node| process.text(node.record.label).into()),
    });
    let column = |figure: fn(&NodeFigures) -> u64| figures.iter().map(figure).collect::<Vec<_>>();
    json!({
        "texts": texts.all,
        "text": text_columns,
        "number": {
            "size": graph.nodes.iter().map(|node| node.record.size).collect::<Vec<_>>(),
            "workgroup": graph.nodes.iter().map(|node| node.record.workgroup).collect::<Vec<_>>(),
            "parent": graph.nodes.iter().map(|node| node.parent()).collect::<Vec<_>>(),
            "ran": column(|node| node.counts.ran),
            "enabled": column(|node| node.counts.enabled),
            "unsure": column(|node| node.counts.unsure),
            "critical": column(|node| node.counts.critical),
            "median": column(|node| node.median),
            "p99": column(|node| node.p99),
            "slack": column(|node| node.slack),
            "saving": column(|node| node.saving),
            "dependencyWait": column(|node| node.dependency_wait),
            "readyWait": column(|node| node.ready_wait),
        },
    })
}

fn describe_launch(role: &str, timing: &Timing) -> Value {
    let ran = || (0..).zip(&timing.steps).filter(|(_, step)| step.ran);
    let mut queues: Vec<_> = ran().map(|(_, step)| step.queue).collect();
    queues.sort_unstable();
    queues.dedup();
    let runs = ran().flat_map(|(node, step)| {
        let queue = queues.partition_point(|&queue| queue < step.queue) as u64;
        [node, step.start, step.duration(), step.ready_wait(), step.slack, queue]
    });
    let name = |&(gpu, queue): &(u32, u32)| {
        let name = if queue < 1 << 31 { format!("queue {queue}") } else { "copy engine".to_owned() };
        if queues[0].0 == queues[queues.len() - 1].0 { name } else { format!("GPU {gpu} {name}") }
    };
    let totals = timing.totals;
    json!({
        "role": role,
        "launch": totals.launch,
        "span": totals.span,
        "criticalPath": totals.critical_path,
        "offPath": totals.off_path(),
        "idle": totals.idle(),
        "work": totals.work,
        "latency": totals.latency,
        "path": timing.path,
        "queues": queues.iter().map(name).collect::<Vec<_>>(),
        "runs": runs.collect::<Vec<_>>(),
    })
}
