//! Captures from a real H200 and H100, replayed through every plugin and report. Expected values come from the programs in
//! `tracer/nvidia/on-gpu/programs`.

use std::fs;
use std::process::Command;

use rocprof_test_traces::{TRACE_PROBLEMS, trace_sql};
use rocprof_tests::{Finished, Run, Sandbox, Table, built, source};
use serde_json::{Value, json};

/// Each capture, and how many kernels its program launches.
const CAPTURES: [(&str, usize); 5] =
    [("image-pipeline", 30 * 15), ("diamond", 20 * 4), ("nested", 4 * 6 - 1), ("timeline", 3), ("threads", 3 + 4 * 15)];

fn run(sandbox: &Sandbox, words: &str, captures: &[&str]) -> Finished {
    let captures = captures.iter().map(|name| source(&format!("tracer/nvidia/captures/{name}.rpcap")));
    Command::new(built("rocprof-rs")).current_dir(sandbox.path("")).args(words.split(' ')).args(captures).succeed()
}

fn converted(capture: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    run(&sandbox, "convert -d . -o run --stats --plugin file,cli,perfetto,json,sqlite,rocpd,capture", &[capture]);
    sandbox
}

fn sqlite(sandbox: &Sandbox, query: &str) -> Value {
    sandbox.query(&sandbox.file_ending_in(".", "results.db"), query)
}

fn critical_nodes(nodes: &Table) -> Table {
    nodes.filter(|node| node.float("Critical_Share") > 0.5)
}

#[test]
fn every_plugin_and_report_gets_every_kernel() {
    for (capture, kernels) in CAPTURES {
        let sandbox = converted(capture);
        let rows = sandbox.csv("results_run.csv");
        let time: u64 = rows.rows().map(|row| row.duration()).sum();
        assert_eq!(rows.numbers("Dispatch_ID"), (0..kernels as u64).collect::<Vec<_>>(), "{capture}");
        assert_eq!(sandbox.read(&sandbox.file_ending_in(".", "results.txt")).matches("Dispatch_ID(").count(), kernels);
        assert_eq!(sandbox.csv("stats_run.csv").numbers("Calls").iter().sum::<u64>(), kernels as u64);
        assert_eq!(sqlite(&sandbox, "SELECT count(*), sum(duration) FROM kernels"), json!([[kernels, time]]));
        let rocpd = |query| sandbox.query(&sandbox.file_ending_in(".", "rocpd.db"), query);
        assert_eq!(rocpd("SELECT count(*), sum(duration) FROM kernels"), json!([[kernels, time]]));
        let copies = "SELECT count(*), sum(duration) FROM memory_copies";
        assert_eq!(rocpd(copies), sqlite(&sandbox, copies), "{capture}");
        assert_eq!(
            rocpd("SELECT count(*) FROM regions WHERE category = 'CUDA_API'"),
            sqlite(&sandbox, "SELECT count(*) FROM calls")
        );
        assert_eq!(rocpd("SELECT DISTINCT vendor_name FROM rocpd_info_agent WHERE type = 'GPU'"), json!([["NVIDIA"]]));
        let saved = fs::read(sandbox.path(sandbox.file_ending_in(".", ".rpcap"))).unwrap();
        assert!(saved == fs::read(source(&format!("tracer/nvidia/captures/{capture}.rpcap"))).unwrap(), "{capture}");
        let report: Value = serde_json::from_str(&run(&sandbox, "report --json", &[capture]).stdout).unwrap();
        let calls = report["kernels"].as_array().unwrap().iter().map(|kernel| kernel["calls"].as_u64().unwrap());
        assert_eq!(calls.sum::<u64>(), kernels as u64);
    }
    let sandbox = Sandbox::new();
    assert!(run(&sandbox, "diff", &["diamond", "nested"]).stdout.contains("slow_side"));
    assert!(run(&sandbox, "merge", &["diamond", "nested"]).stdout.contains("slow_side"));
}

#[test]
fn trace_processor_reads_both_timelines() {
    let sandbox = converted("image-pipeline");
    let counts = "SELECT sum(name GLOB 'blur(*'), sum(name = 'cudaGraphLaunch'), sum(name = 'frame') FROM slice";
    for ending in [".pftrace", ".json"] {
        let trace = sandbox.path(sandbox.file_ending_in(".", ending));
        assert_eq!(trace_sql(&trace, [counts, TRACE_PROBLEMS]), [json!([[4 * 30, 30, 30]]), json!([])], "{ending}");
    }
}

#[test]
fn copies_calls_and_labels_keep_their_links() {
    let sandbox = converted("timeline");
    let transfers = "SELECT name, operation, bytes FROM activities a JOIN calls USING (correlation) ORDER BY a.start";
    let expected = json!([
        ["cudaMemcpy", "CopyHostToDevice", 1 << 20],
        ["cudaMemset", "FillBuffer", 1 << 19],
        ["cudaMemcpy", "CopyDeviceToHost", 1 << 18]
    ]);
    assert_eq!(sqlite(&sandbox, transfers), expected);
    assert_eq!(sandbox.csv("results_run.csv").texts("Kernel_Name"), ["top", "axpy [spin]", "bottom"]);
    assert!(sandbox.csv("roctx_trace_run.csv").texts("Message").contains(&"solver: step"));
}

#[test]
fn the_diamond_has_its_known_critical_path() {
    let sandbox = converted("diamond");
    let (nodes, launches) = (sandbox.csv("graph_nodes_run.csv"), sandbox.csv("graph_launches_run.csv"));
    assert_eq!(critical_nodes(&nodes).texts("Kernel_Name"), ["top", "slow_side", "bottom"]);
    assert!(nodes.named("fast_side").row(0).number("Slack_Ns").abs_diff(400_000) < 5000);
    assert_eq!(launches.len(), 20);
    assert!(launches.numbers("Critical_Path_Ns").iter().all(|path| path.abs_diff(800_000) < 16_000));
}

#[test]
fn child_graphs_and_captured_streams_keep_their_shape() {
    let nodes = converted("nested").csv("graph_nodes_run.csv").filter(|node| node.number("Graph_ID") == 1);
    for (name, launches, microseconds) in
        [("inner_a", 3, 40), ("inner_b", 3, 80), ("slow_side", 3, 30), ("bottom", 2, 20)]
    {
        let node = nodes.named(name);
        assert_eq!(
            (node.numbers("Launches"), node.row(0).number("Median_Ns") / 5000 * 5),
            (vec![launches], microseconds)
        );
    }

    let nodes = converted("image-pipeline").csv("graph_nodes_run.csv");
    let label = |id: &str| nodes.row(id.parse().unwrap()).text("Label");
    let sharpen = nodes.filter(|node| node.text("Label") == "sharpen");
    assert_eq!(
        sharpen.row(0).text("Dependencies").split(' ').map(label).collect::<Vec<_>>(),
        ["denoise", "find edges"]
    );
    assert_eq!(nodes.numbers("Launches"), [30; 18]);
    let critical = critical_nodes(&nodes);
    assert!(
        critical.texts("Label").starts_with(&["upload", "decode"]) && critical.texts("Label").ends_with(&["download"])
    );
}

#[test]
fn a_copy_and_a_matrix_product_lie_on_their_sides_of_the_roofline() {
    let sandbox = Sandbox::new();
    sandbox.write("run.rpcap", fs::read(source("tracer/nvidia/captures/roofline.rpcap")).unwrap());
    let verdict = run(&sandbox, "explain run.rpcap", &[]).stdout;
    assert!(verdict.contains("copy: memory-bound") && verdict.contains("gemm: compute-bound"), "{verdict}");
}
