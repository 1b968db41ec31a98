//! Missing, disturbed and damaged records are flagged, and never taken for the program's doing.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rocprof_records::{Caveats, Graph, GraphNode, NO_NODE, NodeKind, UNSURE_NODE};

use crate::by_hand::{DIAMOND_IN_PARALLEL, diamond};
use crate::trace::{Trace, kernels, node};

#[test]
fn each_launch_is_checked_against_the_node_count() {
    let mut trace = Trace::of(&diamond());
    trace.launch(&DIAMOND_IN_PARALLEL);
    trace.launch(&DIAMOND_IN_PARALLEL[..3]);
    trace.launch(&[&DIAMOND_IN_PARALLEL[..], &[(NO_NODE, 0, 1, 1), (3, 60, 70, 1)]].concat());
    trace.launch(&[]);
    let results = trace.finish();
    assert_eq!([results.launches("Missing_Nodes"), results.launches("Stray_Dispatches")], ["0 1 0 4", "0 0 2 0"]);
    assert_eq!(results.launches("Span_Ns"), "50 40 50 -");
    assert_eq!(
        results.report.warnings,
        [
            "graph 1: in 1 of 4 launches, no kernel was recorded, so they are left out",
            "graph 1: in 1 of 4 launches, kernels are missing (filtered out, unfinished or lost) and count as taking no time",
            "graph 1: in 1 of 4 launches, some dispatches match no node that was due",
        ]
    );
}

#[test]
fn counters_that_serialised_the_kernels_are_flagged() {
    let mut trace = Trace::of(&kernels(&[&[]]));
    let launch = trace.begin(1);
    trace.dispatch(launch, (0, 0, 10, 1), Caveats::SERIALIZED);
    let results = trace.finish();
    assert_eq!(results.launches("Serialized_By_Counters"), "1");
    assert!(results.report.warnings[0].contains("counters made the kernels run one at a time"));
    assert!(results.file("graph.html").contains("counters made the kernels run one at a time"));
}

#[test]
fn unsure_nodes_are_marked() {
    let mut trace = Trace::of(&kernels(&[&[], &[], &[0, 1]]));
    trace.launch(&[(UNSURE_NODE, 0, 10, 1), (1 | UNSURE_NODE, 0, 12, 2), (2, 12, 20, 1)]);
    let results = trace.finish();
    assert_eq!([results.nodes("Unsure_Launches"), results.launches("Unsure_Nodes")], ["1 1 0", "2"]);
    assert_eq!(
        results.file("graph_dispatches.csv"),
        "Dispatch_ID,Graph_ID,Launch_ID,Node_ID,Unsure\n0,1,1,0,1\n1,1,1,1,1\n2,1,1,2,0\n"
    );
    assert!(results.report.findings.last().unwrap().starts_with("  2 nodes marked unsure"));
}

#[test]
fn time_in_an_untimed_node_is_not_blamed_on_the_queue() {
    // Kernel 2 waits for host function 1, which happens to end just after unrelated kernel 0.
    let mut trace = Trace::of(&[node(NodeKind::KERNEL, &[]), node(NodeKind::HOST, &[]), node(NodeKind::KERNEL, &[1])]);
    trace.launch(&[(0, 0, 100, 1), (2, 101, 111, 1)]);
    let results = trace.finish();
    assert_eq!([results.nodes("Dependency_Wait_Ns"), results.nodes("Ready_Wait_Ns")], ["0 - 101", "0 - 0"]);
    assert_eq!(results.launches("Untimed_Nodes"), "1");
    assert!(!results.report.findings.concat().contains("no edge makes"));
    assert!(results.report.findings.last().unwrap().starts_with("  1 node without times"));
}

#[test]
fn a_graph_with_a_cycle_or_a_lost_node_is_left_out() {
    let mut trace = Trace::of(&kernels(&[&[1], &[0]]));
    trace.record(Graph { id: 2, nodes: 2, time: 0 });
    trace.record(GraphNode { graph: 2, ..GraphNode::default() });
    [1, 2, 3].into_iter().for_each(|graph| _ = trace.begin(graph));
    let warnings = trace.finish().report.warnings;
    assert_eq!(warnings, ["graph launches left out, since their graph's description is missing or damaged: 3"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_records_give_every_file(
        nodes in prop::collection::vec((0..12u32, prop::option::weighted(0.1, 0..8u32), prop::option::of(0..8u32)), 0..8),
        times in prop::collection::vec((0..9u32, prop_oneof![0..50u64, any::<u64>()], prop_oneof![0..50u64, any::<u64>()]), 0..20),
    ) {
        let nodes: Vec<_> = (0..).zip(nodes).map(|(id, (kind, parent, before))| {
            let record = GraphNode { kind: NodeKind(kind), parent_plus_one: parent.unwrap_or(0), ..GraphNode::default() };
            (record, before.into_iter().filter(|&before| before < id || before == 7).collect())
        }).collect();
        let mut trace = Trace::of(&nodes);
        for times in times.chunks(7) {
            let launch = trace.begin(1);
            for &(node, start, end) in times {
                trace.transfer(launch, (node, start, end, node % 2));
            }
        }
        prop_assert_eq!(trace.finish().report.files.len(), 5);
    }
}
