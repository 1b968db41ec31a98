//! `--graph-trace`: every replayed dispatch gets its graph, launch and node, checked against the device's log.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;

use rocprof_test_traces::trace_sql;
use rocprof_tests::{Finished, Release, Row, Run, Sandbox, Table, assert_rows_equal_log, hip};
use serde_json::json;

use crate::tracing::perfetto_trace;

struct Traced {
    sandbox: Sandbox,
    run: Finished,
    nodes: Table,
    launches: Table,
    /// In dispatch order.
    placed: Vec<Placed>,
}

/// A row of `graph_dispatches`, with what the results and the device say of the same dispatch.
#[derive(Debug)]
struct Placed {
    graph: u64,
    launch: u64,
    node: u64,
    is_sure: bool,
    name: String,
    duration: u64,
    /// The kernel's first argument, which the test program sets to the node's id.
    true_node: u64,
}

impl Placed {
    fn is_the_runtimes(&self) -> bool {
        self.name.contains("__amd_rocclr_")
    }
}

/// Runs the test program without executing kernel code.
fn traced(arguments: &str) -> Traced {
    trace(hip("graphs"), arguments, "", "0")
}

fn trace(program: impl AsRef<OsStr>, arguments: &str, flags: &str, execute: &str) -> Traced {
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler(&format!("--graph-trace -d out -o run --plugin file {flags}"));
    let run = command.env("ROCPROF_SIM_EXECUTE", execute).arg(program).args(arguments.split(' ')).succeed();
    assert!(!run.stderr.contains("warning:"), "{run}");
    let [results, dispatches, nodes, launches] = ["results", "graph_dispatches", "graph_nodes", "graph_launches"]
        .map(|kind| sandbox.csv(&format!("out/{kind}_run.csv")));
    let log = sandbox.device_log();
    // Labels come before names in the results, and the log has none.
    let unlabelled = Table::parse(&without_labels(&sandbox.read("out/results_run.csv")), b',');
    let logged: HashMap<_, _> = assert_rows_equal_log(&unlabelled, &log)
        .into_iter()
        .map(|(row, seen)| (row.number("Dispatch_ID"), seen))
        .collect();
    let place = |row: Row<'_>| {
        let id = row.number("Dispatch_ID");
        let result = results.row(id as usize);
        Placed {
            graph: row.number("Graph_ID"),
            launch: row.number("Launch_ID"),
            node: row.number("Node_ID"),
            is_sure: row.text("Unsure") == "0",
            name: result.kernel().to_owned(),
            duration: result.duration(),
            true_node: u32::from_str_radix(&logged[&id].text("kernarg")[..8], 16).unwrap().swap_bytes().into(),
        }
    };
    let placed = dispatches.rows().map(place).collect();
    Traced { sandbox, run, nodes, launches, placed }
}

fn without_labels(results: &str) -> String {
    results.replace("side, \"\"loop\"\" [step(int, char, float*, int) (.kd)]", "step(int, char, float*, int) (.kd)")
}

impl Traced {
    /// Checks that each of `launches` ran each of its graph's `kernels` once, and that the device agrees.
    #[track_caller]
    fn assert_attributed(&self, kernels: usize, launches: usize) {
        self.assert_right();
        let own = self.placed.iter().filter(|row| !row.is_the_runtimes());
        let distinct: BTreeSet<_> = own.clone().map(|row| (row.launch, row.node)).collect();
        assert_eq!([own.count(), distinct.len()], [kernels * launches; 2]);
        assert_eq!(self.launches.numbers("Kernel_Nodes"), vec![kernels as u64; launches]);
    }

    #[track_caller]
    fn assert_right(&self) {
        for row in &self.placed {
            assert!(row.is_sure && (row.is_the_runtimes() || row.node == row.true_node), "{row:?}");
        }
        self.assert_complete();
    }

    #[track_caller]
    fn assert_complete(&self) {
        for column in ["Missing_Nodes", "Stray_Dispatches", "Unsure_Nodes"] {
            assert!(self.launches.texts(column).iter().all(|&count| count == "0"), "{column}: {}", self.run);
        }
    }
}

#[test]
fn parallel_nodes_that_differ_only_in_arguments_are_told_apart_after_their_source_is_gone() {
    let traced = traced("fan 12 20");
    traced.assert_attributed(26, 20);
    assert_eq!(traced.nodes.numbers("Launches"), [20; 26]);
    assert_eq!(traced.nodes.texts("Dependencies")[..4], ["", "0", "1", "0"]);
    assert_eq!(traced.nodes.texts("Dependencies")[25], "2 4 6 8 10 12 14 16 18 20 22 24");
    assert_eq!(traced.nodes.texts("Kernel_Name"), ["step(int, char, float*, int) (.kd)"; 26]);
    assert_eq!(traced.nodes.numbers("Grid_Size"), [64; 26]);
    let queues = traced.sandbox.csv("out/results_run.csv").program_kernels().numbers("Queue_ID");
    assert!(queues.iter().any(|&queue| queue != queues[0]), "the branches should have used several queues");
}

#[test]
fn a_chain_longer_than_a_queue_is_attributed_in_full() {
    traced("chain 4094 5").assert_attributed(4096, 5);
}

#[test]
fn threads_keep_their_launches_apart_on_shared_queues() {
    let traced = traced("threads 4 50");
    traced.assert_attributed(10, 200);
    let mut threads = BTreeMap::<_, BTreeSet<_>>::new();
    traced
        .launches
        .rows()
        .for_each(|row| _ = threads.entry(row.number("TID")).or_default().insert(row.number("Graph_ID")));
    assert_eq!(threads.into_values().map(|graphs| graphs.len()).collect::<Vec<_>>(), [1; 4]);
    assert_eq!(traced.sandbox.csv("out/results_run.csv").program_kernels().len(), 2000 + 500);
}

#[test]
fn only_identical_parallel_nodes_are_unsure() {
    let traced = traced("twins");
    assert_eq!(traced.nodes.numbers("Launches"), [5; 4]);
    assert_eq!(traced.nodes.numbers("Unsure_Launches"), [0, 5, 5, 0]);
    traced.run.says("2 nodes marked unsure");
}

#[test]
fn updates_are_followed_and_failed_ones_are_not() {
    let traced = traced("updates");
    traced.assert_right();
    let can_disable = Release::current() != Release::System;
    assert_eq!(traced.launches.numbers("Kernel_Nodes"), [5, 5, 5, 5, 5, 4, 5][..if can_disable { 7 } else { 5 }]);
    assert_eq!(traced.nodes.numbers("Launches"), if can_disable { [7, 6, 7, 7, 7] } else { [5; 5] });
    assert_eq!(traced.nodes.numbers("Grid_Size"), [64, 64, 64, 128, 64]);
}

#[test]
fn a_captured_graph_has_its_edges_and_the_labels_that_were_open() {
    let traced = traced("capture");
    traced.assert_attributed(4, 5);
    assert_eq!(traced.nodes.texts("Kind"), ["fill", "kernel", "kernel", "kernel", "copy", "kernel"]);
    assert_eq!(traced.nodes.texts("Dependencies"), ["", "0", "1", "1", "2", "3 4"]);
    assert_eq!(traced.nodes.texts("Label"), ["prepare", "prepare", "side, \"loop\"", "", "", ""]);
    assert_eq!(traced.nodes.texts("Bytes"), ["256", "", "", "", "128", ""]);
    assert_eq!(traced.nodes.texts("Grid_Size")[5], "384");
    assert_eq!(traced.launches.numbers("Untimed_Nodes"), [0; 5]);
    let labelled = traced.placed.iter().filter(|row| row.name.starts_with("side, \"loop\" ["));
    assert_eq!(labelled.map(|row| row.node).collect::<Vec<_>>(), [2; 5]);
}

#[test]
fn every_kind_of_node_is_recorded() {
    let traced = traced("kinds");
    traced.assert_attributed(4, 1);
    let kinds = "copy fill fill kernel empty child_graph host event_record event_wait kernel kernel kernel";
    assert_eq!(traced.nodes.texts("Kind").join(" "), kinds);
    assert_eq!(traced.nodes.texts("Dependencies"), ["", "0", "0", "1 2", "3", "4", "5", "6", "7", "8", "", "10"]);
    assert_eq!(traced.nodes.texts("Parent_Node")[9..], ["", "5", "5"]);
    assert_eq!(traced.nodes.texts("Bytes")[..3], ["4194304", "256", "128"]);
    assert!(
        traced.nodes.texts("Median_Ns")[..4].iter().all(|median| !median.is_empty()),
        "copies and fills have times"
    );
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn graphs_that_are_destroyed_while_they_run_do_not_crash_hip() {
    traced("churn 0 100").assert_attributed(5, 100);
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler("--hip-api -d out");
    command.env("MALLOC_PERTURB_", "1").arg(hip("graphs")).args(["churn", "0", "100"]).succeed();
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn module_kernels_with_an_argument_buffer_are_told_apart() {
    traced("module").assert_attributed(4, 5);
}

#[test]
fn the_critical_path_is_the_longest_sum_of_the_devices_times() {
    let traced = trace(hip("graphs"), "diamond", "", "1");
    traced.assert_attributed(4, 5);
    for launch in traced.launches.rows() {
        let rows = || traced.placed.iter().filter(|row| row.launch == launch.number("Launch_ID"));
        let took = |node| rows().find(|row| row.true_node == node).unwrap().duration;
        assert_eq!(launch.number("Critical_Path_Ns"), took(0) + took(1).max(took(2)) + took(3));
    }
    assert_eq!(traced.nodes.row(2).number("Slack_Ns"), 0);
    assert!(traced.nodes.row(2).number("Max_Saving_Ns") > 0);
    traced.run.says("and its edges allow");
}

#[test]
fn a_filter_leaves_identity_alone_and_is_flagged() {
    let sandbox = Sandbox::new();
    sandbox.write("input.txt", "kernel: other\n");
    let run = sandbox.profiler("--graph-trace -i input.txt -d out -o run").arg(hip("graphs")).arg("capture").succeed();
    run.says("warning:").says("in 5 of 5 launches, kernels are missing");
    assert_eq!(sandbox.csv("out/pmc_1/graph_dispatches_run.csv").numbers("Node_ID"), [5; 5]);
}

#[test]
fn a_capture_gives_the_same_analysis_later() {
    let traced = trace(hip("graphs"), "capture", "--plugin capture", "0");
    let run = traced.sandbox.cli().args(["graph", "out", "-d", "later", "-o", "run"]).succeed();
    assert!(
        run.stdout.starts_with("times are of a simulated mi210\ngraph 1 (6 nodes, 5 launches): a launch takes "),
        "{run}"
    );
    let files = traced.sandbox.list("later");
    assert_eq!(
        files,
        [
            "graph_dispatches_run.csv",
            "graph_launches_run.csv",
            "graph_nodes_run.csv",
            "graph_run.dot",
            "graph_run.html"
        ]
    );
    for file in files {
        assert!(traced.sandbox.read(&format!("later/{file}")) == traced.sandbox.read(&format!("out/{file}")), "{file}");
    }
}

/// The run, and its results.
fn timed_whole(sandbox: &Sandbox, flags: &str, arguments: &str) -> (Finished, Table) {
    let mut command = sandbox.profiler(&format!("--graph-timing whole -d out -o run {flags}"));
    let run = command.arg(hip("graphs")).args(arguments.split(' ')).succeed();
    (run, sandbox.csv("out/results_run.csv").program_kernels())
}

#[test]
fn a_whole_launch_lasts_from_its_first_kernels_start_to_its_last_ones_end() {
    for (arguments, nodes) in [("chain 700 4", 702), ("fan 12 4", 26), ("diamond 0 4", 4)] {
        let sandbox = Sandbox::new();
        let (run, rows) = timed_whole(&sandbox, "", arguments);
        assert!(!run.stderr.contains("warning:"), "{run}");
        assert_eq!((rows.texts("Kernel_Name"), rows.numbers("Grid_Size")), (vec!["Graph 1"; 4], vec![0; 4]));
        let log = sandbox.device_log();
        let steps = log.rows().filter(|row| row.kernel().contains("step"));
        let mut seen = Vec::from_iter(steps.map(|row| (row.number("start_ns"), row.number("end_ns"))));
        seen.sort();
        assert_eq!(seen.len(), 4 * nodes);
        for (row, launch) in rows.rows().zip(seen.chunks(nodes)) {
            let length = launch.iter().map(|kernel| kernel.1).max().unwrap() - launch[0].0;
            assert!(row.duration().abs_diff(length) <= 100 + length / 500, "{row:?} is not {length} ns long");
        }
    }
}

#[test]
fn whole_launches_are_dispatches_to_filters_and_keep_apart_from_other_threads_kernels() {
    let (run, rows) = timed_whole(&Sandbox::new(), "--kernel-exclude-regex Graph.2", "threads 4 50");
    let count = |name: &str| rows.rows().filter(|row| row.kernel().starts_with(name)).count();
    assert_eq!(["Graph 1", "Graph 2", "Graph 3", "Graph 4", "step("].map(count), [50, 0, 50, 50, 500]);
    assert_eq!((rows.len(), &run.counts()[0][2..]), (650, &[50, 0, 0][..]));
}

#[test]
fn under_counters_each_node_is_still_a_dispatch() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler("--graph-timing whole --pmc SQ_WAVES -d out -o run");
    command.arg(hip("graphs")).args(["chain", "3", "2"]).succeed().says("each node of a graph is timed");
    assert_eq!(sandbox.csv("out/pmc_1/results_run.csv").program_kernels().len(), 10);
}

#[test]
fn without_the_flag_graphs_are_not_looked_at() {
    let sandbox = Sandbox::new();
    sandbox.profiler("-d out -o run --plugin file,capture").arg(hip("graphs")).arg("twins").succeed();
    assert!(sandbox.list("out").iter().all(|file| !file.starts_with("graph")));
    let refused = sandbox.cli().args(["graph", "out"]).run();
    assert_eq!(refused.says("was made without --graph-trace").status.code(), Some(2));
}

#[test]
fn perfetto_has_a_slice_for_each_launch_and_an_arrow_for_each_edge() {
    let traced = trace(hip("graphs"), "diamond 0 2", "--plugin perfetto", "0");
    let launches = "SELECT dur FROM slice WHERE name = 'Graph 1' ORDER BY ts";
    let arrows = "SELECT extract_arg(a.arg_set_id, 'debug.Graph Launch'), extract_arg(a.arg_set_id, 'debug.Graph Node'), \
        extract_arg(b.arg_set_id, 'debug.Graph Launch'), extract_arg(b.arg_set_id, 'debug.Graph Node') \
        FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in ORDER BY 1, 2, 4";
    let [launches, arrows] = trace_sql(&perfetto_trace(&traced.sandbox), [launches, arrows]);
    assert_eq!(launches, json!(traced.launches.numbers("Span_Ns").iter().map(|span| [span]).collect::<Vec<_>>()));
    let edges = [1, 2].map(|launch| [(0, 1), (0, 2), (1, 3), (2, 3)].map(|(from, to)| [launch, from, launch, to]));
    assert_eq!(arrows, json!(edges.as_flattened()));
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn rocrands_graph_tests_are_attributed_in_full() {
    let traced = trace("/usr/libexec/rocm/librocrand1-tests/test_rocrand_hipgraphs", "--gtest_brief=1", "", "0");
    assert!(traced.run.stdout.contains("[  PASSED  ] 57 tests"), "{}", traced.run);
    traced.assert_complete();
    let kernels = traced.launches.numbers("Kernel_Nodes").iter().sum::<u64>();
    let own: Vec<_> = traced.placed.iter().filter(|row| !row.is_the_runtimes()).collect();
    assert!(kernels > 0 && own.len() as u64 == kernels);
    for row in own {
        let node =
            traced.nodes.rows().find(|it| (it.number("Graph_ID"), it.number("Node_ID")) == (row.graph, row.node));
        assert!(row.is_sure && node.unwrap().kernel() == row.name, "{row:?}");
    }
}
