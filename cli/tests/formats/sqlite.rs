//! The `sqlite` plugin.

use rocprof_records::{NO_NODE, Submitted, Traced, UNSURE_NODE};
use rocprof_test_traces::{Stream, every_kind};
use serde_json::json;

use crate::support::{Folder, counted, sql};

#[test]
fn the_views_hold_every_kind_of_record() {
    let folder = Folder::with("sqlite", &every_kind());
    assert_eq!(folder.names(""), ["run_42_results.db"]);
    let query = |query| sql(&folder.path("run_42_results.db"), query);
    assert_eq!(
        query("SELECT id, name, label, start, duration, grid, sgprs, caveats FROM kernels WHERE id IN (0, 4)"),
        json!([
            [0, "void ns::f<int>(int) (.kd)", "axpy", 2000, 500, 1024, 16, null],
            [4, "hang() (.kd)", null, null, null, 1024, 16, "unfinished"]
        ])
    );
    assert_eq!(
        query("SELECT name, calls, total_duration, average FROM top_kernels LIMIT 1"),
        json!([["g() (.kd)", 3, 801, 267.0]])
    );
    assert_eq!(
        query("SELECT c.name, count(*) FROM calls c JOIN kernels USING (correlation) GROUP BY 1"),
        json!([["hipGraphLaunch", 3], ["hipLaunchKernel", 1]])
    );
    assert_eq!(
        query("SELECT api, direction, bytes, duration FROM memory_copies"),
        json!([["HIP", "HostToDevice", 4096, 300], ["HSA", "HostToDevice", 4096, 200]])
    );
    assert_eq!(
        query("SELECT kind, message, start, end FROM markers ORDER BY message"),
        json!([
            ["start/stop", "a", 910, 5600],
            ["start/stop", "b", 920, 5700],
            ["push/pop", "inner", 900, 3600],
            ["push/pop", "step", 900, null],
            ["mark", "x", 5800, 5800]
        ])
    );
    assert_eq!(
        query("SELECT value FROM metadata WHERE name IN ('simulated', 'complete')"),
        json!([["mi210"], ["false"]])
    );
}

#[test]
fn counters_have_a_row_per_xcc_and_missing_ones_are_null() {
    let folder = Folder::with("sqlite", &counted(true));
    assert_eq!(
        sql(&folder.path("run_42_results.db"), "SELECT dispatch, xcc, value FROM counters WHERE name = 'SQ_WAVES'"),
        json!([[0, 0, 1.0], [0, 1, 3.0], [1, 0, null], [1, 1, null]])
    );
}

#[test]
fn graph_nodes_are_numbered_as_in_the_graph_tables() {
    let mut stream = Stream::new(Traced::KERNELS);
    for graph_node in [3, 3 | UNSURE_NODE, NO_NODE] {
        let launch = stream.launch("k");
        stream.run(Submitted { graph_launch: 1, graph_node, ..launch }, 10, 20);
    }
    let folder = Folder::with("sqlite", &stream.end());
    assert_eq!(
        sql(&folder.path("run_42_results.db"), "SELECT graph_launch, graph_node, caveats FROM kernels ORDER BY id"),
        json!([[1, 3, null], [1, 3, "unsure node"], [1, null, null]])
    );
}
