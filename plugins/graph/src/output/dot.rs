//! The graphs in Graphviz's DOT language, one cluster each, with a typical launch's critical path in red.

use std::io::{self, Write};

use rocprof_text::terminal::{duration, shorten};
use rustc_hash::FxHashSet;

use crate::verdict::Verdict;

const CRITICAL: &str = ", color=\"#d9381e\", penwidth=2";

pub fn write(out: &mut dyn Write, verdicts: &[&Verdict<'_>]) -> io::Result<()> {
    writeln!(out, "digraph graphs {{\n  graph [fontname=sans];\n  node [shape=box, style=rounded, fontname=sans];")?;
    verdicts.iter().try_for_each(|verdict| write_cluster(out, verdict))?;
    writeln!(out, "}}")
}

fn write_cluster(out: &mut dyn Write, verdict: &Verdict<'_>) -> io::Result<()> {
    let Verdict { process, graph, .. } = verdict;
    let (id, time) = (graph.id, |nanoseconds: u64| duration(nanoseconds as f64));
    let path = verdict.history.typical.as_ref().map_or(&[][..], |typical| &typical.path);
    let critical_edges: FxHashSet<_> = path.windows(2).map(|pair| (pair[0], pair[1])).collect();
    let critical_nodes: FxHashSet<_> = path.iter().copied().collect();
    let style = |critical: bool| if critical { CRITICAL } else { "" };

    let simulated = if process.simulated.is_some() { " (simulated GPU)" } else { "" };
    let (span, critical_path) = (time(verdict.span), time(verdict.critical_path));
    writeln!(out, "  subgraph cluster_{id} {{")?;
    writeln!(out, "    label=\"graph {id}: span {span}, critical path {critical_path}{simulated}\";")?;
    for ((vertex, node), figures) in (0..).zip(&graph.nodes).zip(&verdict.nodes) {
        let mut lines = vec![format!("{vertex}: {}", quote(&node.short_name(process)))];
        lines.extend(Some(quote(process.text(node.record.label))).filter(|label| !label.is_empty()));
        let times = || format!("{}, slack {}", time(figures.median), time(figures.slack));
        lines.extend((figures.counts.ran > 0).then(times));
        lines.extend((figures.counts.unsure > 0).then(|| "unsure".to_owned()));
        let (label, style) = (lines.join("\\n"), style(critical_nodes.contains(&vertex)));
        writeln!(out, "    g{id}n{vertex} [label=\"{label}\"{style}];")?;
    }
    for (vertex, child) in (graph.nodes.len() as u32..).zip(graph.dag.child_ends()) {
        writeln!(out, "    g{id}n{vertex} [label=\"end of {child}\"{}];", style(critical_nodes.contains(&vertex)))?;
    }
    for edge @ (from, to) in graph.dag.edges() {
        let style = style(critical_edges.contains(&edge)).trim_start_matches(", ");
        writeln!(out, "    g{id}n{from} -> g{id}n{to} [{style}];")?;
    }
    writeln!(out, "  }}")
}

/// Graphviz reads HTML entities even in plain labels.
fn quote(text: &str) -> String {
    shorten(text, 60).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
