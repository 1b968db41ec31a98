//! Predictions, against the same program with faster kernels.

use rocprof_records::{Graph, GraphLaunch, GraphNode, NodeKind, Submitted};

use crate::host::{Host, LATENCY, explain};

/// `program` gets the length of its kernels called `gemm`.
#[track_caller]
fn check(slack: u64, program: impl Fn(&mut Host, u64)) {
    let run = |length| {
        let mut host = Host::new();
        program(&mut host, length);
        host
    };
    for (what_if, length) in [("gemm=1x", 400), ("gemm=2x", 200), ("ge.m = 10", 40), ("gemm=0.5x", 800)] {
        let (predicted, measured) = (run(400).predict(what_if), run(length).explain().wall / 1000);
        assert!(predicted.abs_diff(measured) <= slack, "{what_if}: {predicted}, measured {measured}");
    }
}

#[test]
fn the_host_takes_over_as_the_limit() {
    // The GPU is never idle, so the latency of a launch is not known.
    check(1, |host, gemm| (0..20).for_each(|_| _ = host.launch("gemm", 0, gemm).work(300)));
}

#[test]
fn the_longer_side_of_an_event_decides() {
    check(0, |host, gemm| {
        for _ in 0..5 {
            host.launch("gemm", 0, gemm).launch("side", 1, 250).record(9, 1).wait_event(0, 9);
            host.launch("join", 0, 10).drain("hipDeviceSynchronize");
        }
    });
}

#[test]
fn launches_that_wait_for_a_full_queue_speed_up_with_the_gpu() {
    check(0, |host, gemm| {
        let mut ends = Vec::new();
        for launch in 0..2000_usize {
            let room = launch.checked_sub(512).map_or(0, |oldest| ends[oldest] + 1);
            host.launch_with("gemm", 0, gemm, room, |kernel| kernel);
            ends.push(host.end_of(0));
        }
    });
}

#[test]
fn a_graphs_edges_are_followed() {
    check(0, |host, gemm| {
        host.trace.add(Graph { id: 1, nodes: 4, time: 1 }, &[]);
        for (id, dependencies) in (0..).zip([&[][..], &[0_u32], &[0], &[1, 2]]) {
            let tail: Vec<_> = dependencies.iter().flat_map(|node| node.to_le_bytes()).collect();
            host.trace.add(GraphNode { graph: 1, id, kind: NodeKind::KERNEL, ..GraphNode::default() }, &tail);
        }
        for graph_launch in 1..=5 {
            host.trace.add(GraphLaunch { id: graph_launch, graph: 1, ..GraphLaunch::default() }, &[]);
            host.call("hipGraphLaunch", Some(0), 0, 0);
            let node = |host: &mut Host, graph_node, name, stream, ready, length| {
                let kernel = Submitted { graph_launch, graph_node, grid: [32, 4, 2], ..host.trace.launch(name) };
                host.operation(kernel, host.calls(), stream, ready, length)
            };
            let top = node(host, 0, "top", 0, host.now + LATENCY, 10);
            node(host, 1, "gemm", 0, 0, gemm);
            let side = node(host, 2, "side", 1, top + 1, 250);
            node(host, 3, "bottom", 0, side + 1, 10);
            host.sync(0);
        }
    });
}

#[test]
fn a_speed_up_that_cannot_be_meant_is_refused() {
    let mut hosts = [Host::new()];
    hosts[0].launch("gemm", 0, 10);
    for (what_if, message) in [
        ("gemm", "such as 'gemm=2x'"),
        ("gemm=0x", "from 0.001"),
        ("gemm=nan", "from 0.001"),
        ("(=2x", "unclosed"),
        ("conv=2x", "matches no kernel"),
    ] {
        let error = explain(&mut hosts, None, &[what_if]).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
