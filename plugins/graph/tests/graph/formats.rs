//! The files' shapes, and names that must stay text in them.

use rocprof_graph::Arrows;
use rocprof_records::{Graph, GraphLaunch, GraphNode, NodeKind, Record, Submitted};
use rocprof_run::Run;

use crate::by_hand::{DIAMOND_IN_PARALLEL, diamond};
use crate::trace::{Trace, node};

#[test]
fn the_tables_have_their_documented_columns_even_without_graphs() {
    let results = Trace::empty().finish();
    assert_eq!(
        results.file("graph_nodes.csv"),
        "Graph_ID,Node_ID,Kind,Kernel_Name,Label,Grid_Size,Workgroup_Size,Bytes,Parent_Node,Dependencies,Launches,\
         Unsure_Launches,Median_Ns,P99_Ns,Slack_Ns,Critical_Share,Max_Saving_Ns,Dependency_Wait_Ns,Ready_Wait_Ns\n"
    );
    assert_eq!(
        results.file("graph_launches.csv"),
        "Launch_ID,Graph_ID,TID,Call_Timestamp,Call_Ns,Start_Timestamp,End_Timestamp,Latency_Ns,Span_Ns,Busy_Ns,Work_Ns,\
         Parallelism,Critical_Path_Ns,Off_Path_Ns,Idle_Ns,Kernel_Nodes,Missing_Nodes,Untimed_Nodes,Unsure_Nodes,\
         Stray_Dispatches,Serialized_By_Counters\n"
    );
    assert_eq!(results.report.findings, ["no graph was instantiated"]);
}

#[test]
fn dot_has_every_edge_and_marks_the_critical_ones() {
    let mut trace = Trace::of(&diamond());
    trace.launch(&DIAMOND_IN_PARALLEL);
    let dot = trace.finish().file("graph.dot");
    let edges: Vec<_> =
        dot.lines().filter(|line| line.contains("->")).map(|line| (&line[4..16], line.contains("color"))).collect();
    assert_eq!(
        edges,
        [("g1n0 -> g1n1", true), ("g1n0 -> g1n2", false), ("g1n1 -> g1n3", true), ("g1n2 -> g1n3", false)]
    );
}

#[test]
fn names_stay_text_in_every_format() {
    const LABEL: &str = "</script>\"a\",\\\n\x1b&{{script}}";
    let mut trace = Trace::empty();
    let mut nodes = diamond();
    (nodes[1].0.name, nodes[1].0.label) = (trace.text("void ns::f<1, 2>(int, char)"), trace.text(LABEL));
    trace.instantiate(1, &nodes);
    trace.launch(&DIAMOND_IN_PARALLEL);
    let results = trace.finish();
    assert_eq!(results.cells("nodes", "Kernel_Name")[1], "void ns::f<1, 2>(int, char)");
    assert_eq!(results.cells("nodes", "Label")[1], LABEL);
    assert!(results.file("graph.dot").contains(r#""1: f\n</script>\"a\",\\\\n\\u{1b}&amp;{{script}}\n30 ns"#));
    assert!(!results.report.findings.concat().contains(['\n', '\x1b']));
    let page = results.file("graph.html");
    assert_eq!([page.matches("<script").count(), page.matches("</script").count()], [4, 4]);
    assert!(page.contains(r#""\u003c/script>\"a\",\\\n\u001b&{{script}}""#));
}

#[test]
fn arrows_join_kernels_across_other_nodes_and_never_across_launches() {
    let nodes = [
        node(NodeKind::KERNEL, &[]),
        node(NodeKind::EMPTY, &[0]),
        node(NodeKind::KERNEL, &[1]),
        node(NodeKind::KERNEL, &[1]),
    ];
    let mut run = Run::default();
    run.columns.graphs = true;
    run.learn(&Record::Graph(Graph { id: 1, nodes: 4, time: 0 }));
    for (id, (node, before)) in (0..).zip(&nodes) {
        run.learn(&Record::GraphNode(GraphNode { graph: 1, id, ..*node }, bytemuck::cast_slice(before)));
    }
    for id in [1, 2] {
        run.learn(&Record::GraphLaunch(GraphLaunch { id, graph: 1, ..GraphLaunch::default() }));
    }
    let mut arrows = Arrows::default();
    let mut at = |graph_launch, graph_node| -> Vec<u64> {
        arrows.at(&run.graphs, &Submitted { graph_launch, graph_node, ..Submitted::default() }).collect()
    };
    let leaving = at(1, 0);
    assert_eq!([at(1, 2), at(1, 3)], [[leaving[0]], [leaving[1]]]);
    assert_ne!(leaving[0], leaving[1]);
    assert_eq!(at(2, 0).iter().filter(|arrow| !leaving.contains(arrow)).count(), 2);
}
