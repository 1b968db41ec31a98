//! One HTML page that needs nothing else: the figures as JSON, and the scripts that draw them.

use std::io::{self, Write};

use rocprof_run::{Node, ProcessInfo};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::history::NodeFigures;
use crate::timing::Timing;
use crate::verdict::Verdict;

const TEMPLATE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/style.css");
const SCRIPT: &str = concat!(
    include_str!("page/common.js"),
    include_str!("page/layout.js"),
    include_str!("page/surface.js"),
    include_str!("page/diagram.js"),
    include_str!("page/timeline.js"),
    include_str!("page/table.js"),
    include_str!("page/summary.js"),
    include_str!("page/main.js"),
);

/// `launched` counts the graphs that ran, drawn or not.
pub fn write(
    out: &mut dyn Write,
    process: &ProcessInfo,
    drawn: &[&Verdict<'_>],
    launched: usize,
    losses: &[String],
) -> io::Result<()> {
    let (head, tail) = TEMPLATE.split_once("{{data}}").unwrap_or_default();
    out.write_all(head.replace("{{style}}", STYLE).as_bytes())?;
    let mut gpus: Vec<&str> = process.gpus.iter().map(|gpu| &*gpu.product).collect();
    gpus.dedup();
    let about = json!({
        "command": process.command.join(" "),
        "gpus": gpus,
        "simulated": process.simulated,
        "launched": launched,
        "warnings": losses,
    });
    write_data(out, "process", &about)?;
    drawn.iter().try_for_each(|verdict| write_data(out, "graph", &describe_graph(verdict)))?;
    out.write_all(tail.replace("{{script}}", SCRIPT).as_bytes())
}

/// Without a `<`, no name can end the element that holds it.
fn write_data(out: &mut dyn Write, class: &str, data: &Value) -> io::Result<()> {
    let text = data.to_string().replace('<', "\\u003c");
    writeln!(out, "<script type=\"application/json\" class=\"{class}-data\">{text}</script>")
}

fn describe_graph(verdict: &Verdict<'_>) -> Value {
    let Verdict { graph, history, .. } = verdict;
    let mut sampled: Vec<_> =
        history.sampled().map(|totals| [totals.launch.into(), totals.span, totals.critical_path]).collect();
    sampled.sort_unstable();
    let needless = verdict
        .needless
        .iter()
        .map(|edge| json!({"from": edge.from, "to": edge.to, "share": edge.share, "cost": edge.cost}));
    let outliers = verdict.outliers.iter().map(|slow| {
        json!({"launch": slow.launch, "span": slow.span, "node": slow.node, "excess": slow.excess, "waited": slow.waited})
    });
    let kept = history.typical.iter().map(|timing| ("typical", timing));
    let kept = kept.chain(history.fastest.iter().map(|timing| ("fastest", timing)));
    let kept = kept.chain(history.slowest.iter().map(|timing| ("slow", timing)));
    json!({
        "id": graph.id,
        "launches": history.launches,
        "span": verdict.span,
        "spanP99": history.percentile(99, |totals| totals.span),
        "criticalPath": verdict.critical_path,
        "offPath": verdict.off_path,
        "idle": verdict.idle,
        "work": history.median(|totals| totals.work),
        "latency": history.median(|totals| totals.latency),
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
        "sampled": sampled.as_flattened(),
        "timelines": kept.map(|(role, timing)| describe_launch(role, timing)).collect::<Vec<_>>(),
    })
}

/// An array for each property. Texts are indices into `texts`, since thousands of nodes share a few long names.
fn describe_nodes(verdict: &Verdict<'_>) -> Value {
    let Verdict { process, graph, nodes: figures, .. } = verdict;
    let (mut texts, mut indices) = (Vec::new(), FxHashMap::default());
    let mut text_column = |text: &dyn Fn(&Node) -> String| -> Vec<usize> {
        let index = |node| {
            *indices.entry(text(node)).or_insert_with_key(|text| {
                texts.push(text.clone());
                texts.len() - 1
            })
        };
        graph.nodes.iter().map(index).collect()
    };
    let text_columns = json!({
        "kind": text_column(&|node| node.kind_name().into()),
        "name": text_column(&|node| node.short_name(process)),
        "fullName": text_column(&|node| node.kernel_name(process)),
        "label": text_column(&|node| process.text(node.record.label).into()),
    });
    let column = |figure: fn(&NodeFigures) -> u64| figures.iter().map(figure).collect::<Vec<_>>();
    json!({
        "texts": texts,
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
    let ran = (0..).zip(&timing.steps).filter(|(_, step)| step.ran);
    let runs =
        ran.flat_map(|(node, step)| [node, step.start, step.end, step.ready, step.queue.0.into(), step.queue.1.into()]);
    json!({
        "role": role,
        "launch": timing.totals.launch,
        "span": timing.totals.span,
        "criticalPath": timing.totals.critical_path,
        "path": timing.path,
        "runs": runs.collect::<Vec<_>>(),
    })
}
