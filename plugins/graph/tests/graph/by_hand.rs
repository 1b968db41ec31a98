//! Shapes whose critical path, slack and waits are worked out by hand.

use rocprof_records::{GraphNode, NodeFlags, NodeKind};

use crate::trace::{LATENCY, Node, Trace, kernels, node, origin};

/// 0 feeds 1 and 2, which both feed 3.
pub fn diamond() -> Vec<Node> {
    kernels(&[&[], &[0], &[0], &[1, 2]])
}

/// Durations 10, 30, 20 and 10, each starting as soon as it can.
pub const DIAMOND_IN_PARALLEL: [(u32, u64, u64, u32); 4] =
    [(0, 0, 10, 1), (1, 10, 40, 1), (2, 10, 30, 2), (3, 40, 50, 1)];

#[test]
fn a_chain_is_all_critical_and_its_gaps_are_not() {
    let mut trace = Trace::of(&kernels(&[&[], &[0], &[1]]));
    trace.launch(&[(0, 0, 10, 1), (1, 12, 32, 1), (2, 37, 67, 1)]);
    let results = trace.finish();
    assert_eq!(results.nodes("Slack_Ns"), "0 0 0");
    assert_eq!(results.nodes("Critical_Share"), "1.0 1.0 1.0");
    assert_eq!(results.nodes("Max_Saving_Ns"), "10 20 30");
    assert_eq!(results.nodes("Dependency_Wait_Ns"), "0 10 32");
    assert_eq!(results.nodes("Ready_Wait_Ns"), "0 2 5");
    let columns = ["Latency_Ns", "Span_Ns", "Busy_Ns", "Critical_Path_Ns", "Off_Path_Ns", "Idle_Ns"];
    assert_eq!(columns.map(|column| results.launches(column)), [LATENCY, 67, 60, 60, 0, 7].map(|it| it.to_string()));
}

#[test]
fn a_diamonds_long_side_saves_only_its_lead() {
    let mut trace = Trace::of(&diamond());
    trace.launch(&DIAMOND_IN_PARALLEL);
    let results = trace.finish();
    assert_eq!(results.nodes("Median_Ns"), "10 30 20 10");
    assert_eq!(results.nodes("Slack_Ns"), "0 0 10 0");
    assert_eq!(results.nodes("Critical_Share"), "1.0 1.0 0.0 1.0");
    assert_eq!(results.nodes("Max_Saving_Ns"), "10 10 0 10");
    let columns = ["Span_Ns", "Busy_Ns", "Work_Ns", "Parallelism", "Critical_Path_Ns"];
    assert_eq!(columns.map(|column| results.launches(column)), ["50", "50", "70", "1.400", "50"]);
    assert_eq!(results.report.warnings, [""; 0]);
}

#[test]
fn a_diamond_run_on_one_queue_keeps_its_critical_path_and_names_the_needless_edge() {
    let mut trace = Trace::of(&diamond());
    trace.launch(&[(0, 0, 100, 1), (1, 100, 400, 1), (2, 400, 600, 1), (3, 605, 655, 1)]);
    let results = trace.finish();
    assert_eq!(results.nodes("Slack_Ns"), "0 0 100 0");
    assert_eq!(results.nodes("Ready_Wait_Ns"), "0 0 300 5");
    assert_eq!(
        results.report.findings,
        [
            "graph 1 (4 nodes, 1 launch): a launch takes 655 ns, and its edges allow 450 ns",
            "  the rest: 200 ns in nodes that did not overlap the critical path, 5 ns idle",
            "  speed up node 0 (kernel): it takes 100 ns, is critical in 100% of launches, and can save 100 ns",
            "  speed up node 1 (kernel): it takes 300 ns, is critical in 100% of launches, and can save 100 ns",
            "  speed up node 3 (kernel): it takes 50 ns, is critical in 100% of launches, and can save 50 ns",
            "  no edge makes node 2 (kernel) wait for node 1 (kernel), yet it does in 100% of launches, at a cost of 200 ns",
        ]
    );
}

#[test]
fn a_node_that_waits_for_a_full_gpu_is_named_and_the_time_is_not_called_idle() {
    let mut trace = Trace::of(&diamond());
    trace.launch(&[(0, 0, 10, 1), (2, 10, 30, 2), (1, 28, 58, 1), (3, 58, 68, 1)]);
    let results = trace.finish();
    assert_eq!([results.launches("Off_Path_Ns"), results.launches("Idle_Ns")], ["18", "0"]);
    assert_eq!(results.report.findings.last().unwrap(), "  node 1 (kernel) waits 18 ns although it is ready");
}

#[test]
fn in_a_wide_fan_out_slack_is_the_lead_of_the_longest_branch() {
    // Branch n of 1 to 500 takes 10 n.
    let branches: Vec<u32> = (1..=500).collect();
    let mut nodes = kernels(&[&[]]);
    nodes.extend(branches.iter().map(|_| node(NodeKind::KERNEL, &[0])));
    nodes.push(node(NodeKind::KERNEL, &branches));
    let mut trace = Trace::of(&nodes);
    let runs = branches.iter().map(|&branch| (branch, 7, 7 + 10 * u64::from(branch), branch));
    trace.launch(&runs.chain([(0, 0, 7, 1), (501, 5007, 5010, 1)]).collect::<Vec<_>>());
    let results = trace.finish();
    let slack: Vec<_> = branches.iter().map(|branch| (5000 - 10 * branch).to_string()).collect();
    assert_eq!(results.nodes("Slack_Ns"), format!("0 {} 0", slack.join(" ")));
    assert_eq!(results.nodes("Max_Saving_Ns"), format!("7 {}10 3", "0 ".repeat(499)));
    assert_eq!(results.launches("Critical_Path_Ns"), "5010");
}

#[test]
fn the_critical_path_runs_through_nested_child_graphs() {
    // 0 feeds child 1 and kernel 2, which both feed 3. Child 1 holds 4 and, beside it, child 5; that holds 6, then 7.
    let inside =
        |parent: u32, (record, dependencies): Node| (GraphNode { parent_plus_one: parent + 1, ..record }, dependencies);
    let mut nodes = diamond();
    nodes[1].0.kind = NodeKind::CHILD_GRAPH;
    nodes.extend([node(NodeKind::KERNEL, &[]), node(NodeKind::CHILD_GRAPH, &[])].map(|node| inside(1, node)));
    nodes.extend(kernels(&[&[], &[6]]).into_iter().map(|node| inside(5, node)));
    let mut trace = Trace::of(&nodes);
    trace.launch(&[(0, 0, 10, 1), (2, 10, 35, 2), (4, 10, 45, 3), (6, 10, 25, 1), (7, 25, 50, 1), (3, 50, 55, 1)]);
    let results = trace.finish();
    assert_eq!(results.launches("Critical_Path_Ns"), "55");
    assert_eq!(results.nodes("Slack_Ns"), "0 0 15 0 5 0 0 0");
    assert_eq!(results.nodes("Max_Saving_Ns"), "10 - 0 5 0 - 5 5");
    assert_eq!(results.nodes("Parent_Node"), "- - - - 1 1 5 5");
}

#[test]
fn copies_and_fills_count_however_they_were_timed() {
    let kinds = [NodeKind::COPY, NodeKind::FILL, NodeKind::EMPTY, NodeKind::KERNEL];
    let nodes: Vec<_> = kinds.into_iter().zip(diamond()).map(|(kind, (_, before))| node(kind, &before)).collect();
    let mut trace = Trace::of(&nodes);
    let launch = trace.launch(&[(1, 20, 24, 1), (1, 25, 30, 1), (3, 30, 33, 1)]);
    trace.transfer(launch, (0, origin(launch), origin(launch) + 20, 9));
    let results = trace.finish();
    assert_eq!(results.nodes("Median_Ns"), "20 10 - 3");
    assert_eq!(results.nodes("Slack_Ns"), "0 0 10 0");
    assert_eq!([results.launches("Critical_Path_Ns"), results.launches("Stray_Dispatches")], ["33", "0"]);
}

#[test]
fn a_node_is_disabled_for_the_launches_called_after_the_change() {
    let mut trace = Trace::of(&diamond());
    let (first, second) = (trace.begin(1), {
        let disabled = GraphNode { graph: 1, id: 1, flags: NodeFlags::DISABLED, ..diamond()[1].0 };
        trace.record(disabled);
        trace.begin(1)
    });
    DIAMOND_IN_PARALLEL.into_iter().for_each(|run| trace.dispatch(first, run, Default::default()));
    [(0, 0, 10, 1), (2, 10, 30, 2), (3, 30, 40, 1)]
        .into_iter()
        .for_each(|run| trace.dispatch(second, run, Default::default()));
    let results = trace.finish();
    assert_eq!(results.launches("Critical_Path_Ns"), "50 40");
    assert_eq!(results.launches("Kernel_Nodes"), "4 3");
    assert_eq!(results.nodes("Launches"), "2 1 2 2");
    assert_eq!(results.nodes("Critical_Share"), "1.0 1.0 0.5 1.0");
    assert_eq!(results.report.warnings, [""; 0]);
}

#[test]
fn slow_launches_show_in_p99_and_are_explained() {
    let mut trace = Trace::of(&diamond());
    for launch in 1..=100 {
        match launch {
            40 => trace.launch(&[(0, 0, 10, 1), (1, 10, 40, 1), (2, 10, 530, 2), (3, 530, 540, 1)]),
            70 => trace.launch(&[(0, 0, 10, 1), (1, 10, 40, 1), (2, 10, 130, 2), (3, 130, 140, 1)]),
            90 => trace.launch(&[(0, 0, 10, 1), (1, 10, 40, 1), (2, 10, 30, 2), (3, 240, 250, 1)]),
            _ => trace.launch(&DIAMOND_IN_PARALLEL),
        };
    }
    let results = trace.finish();
    assert_eq!([results.nodes("Median_Ns"), results.nodes("P99_Ns")], ["10 30 20 10", "10 30 120 10"]);
    assert_eq!(results.nodes("Critical_Share"), "1.0 0.98 0.02 1.0");
    assert_eq!(
        results.report.findings[4..],
        [
            "  launch 40 took 540 ns: node 2 (kernel) ran 500 ns longer than usual",
            "  launch 90 took 250 ns: node 3 (kernel) waited 200 ns longer than usual",
            "  launch 70 took 140 ns: node 2 (kernel) ran 100 ns longer than usual",
        ]
    );
}

/// Node n of a chain of 30 starts at n times `period`, and takes `duration`.
fn chain_of_30(launches: &[(u64, u64)]) -> Vec<String> {
    let nodes: Vec<_> = (0..30_u32).map(|id| node(NodeKind::KERNEL, id.checked_sub(1).as_slice())).collect();
    let mut trace = Trace::of(&nodes);
    for &(period, duration) in launches {
        trace.launch(&Vec::from_iter((0..30).map(|id| (id as u32, id * period, id * period + duration, 1))));
    }
    trace.finish().report.findings
}

#[test]
fn a_chain_that_is_mostly_idle_is_launch_bound_and_no_node_is_blamed() {
    assert_eq!(
        chain_of_30(&[(110, 10)])[1..],
        [
            "  the rest: 0 ns in nodes that did not overlap the critical path, 2.90 us idle",
            "  launch-bound: 91% of a launch is idle, about 100 ns before each node; fuse them into fewer kernels",
        ]
    );
}

#[test]
fn one_long_wait_does_not_make_a_graph_launch_bound() {
    let mut trace = Trace::of(&kernels(&[&[], &[0], &[1], &[2]]));
    trace.launch(&[(0, 0, 10, 1), (1, 11, 21, 1), (2, 521, 531, 1), (3, 532, 542, 1)]);
    let findings = trace.finish().report.findings;
    assert_eq!(findings.last().unwrap(), "  node 2 (kernel) waits 500 ns although it is ready");
    assert!(!findings.concat().contains("launch-bound"));
}

#[test]
fn a_launch_that_is_slow_all_over_is_blamed_on_no_node() {
    assert_eq!(
        chain_of_30(&[(10, 10), (10, 10), (15, 12)]).last().unwrap(),
        "  launch 3 took 447 ns: no one node explains it; it was busy 60 ns and idle 87 ns longer than usual"
    );
}

#[test]
fn past_the_sample_counts_stay_exact_and_medians_cover_the_whole_run() {
    let mut trace = Trace::of(&kernels(&[&[]]));
    for duration in 1..=60_000 {
        trace.launch(&[(0, 0, duration, 1)]);
    }
    let results = trace.finish();
    assert_eq!(results.nodes("Launches"), "60000");
    assert!(results.nodes("Median_Ns").parse::<u64>().unwrap().abs_diff(30_000) < 1_000);
}
