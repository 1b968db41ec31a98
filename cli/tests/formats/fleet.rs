//! The `prometheus` and `parquet` plugins. `tests/tests/e2e/fleet.rs` gives their files to promtool, DuckDB and Dask.

use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};
use rocprof_records::{Api, Process, Submitted, Traced};
use rocprof_test_traces::{Stream, every_kind};

use crate::sampling::sampled;
use crate::support::{Folder, counted};

const PARTITION: &str = "out/kernels/host=node/rank=0";

fn converted(words: &[u64], flags: &str) -> Folder {
    let folder = Folder::new();
    folder.capture("a.rpcap", words);
    folder.run(&format!("convert -d out -o run {flags} a.rpcap")).ok();
    folder
}

fn readers(folder: &Folder) -> Vec<SerializedFileReader<File>> {
    let open = |name: &String| File::open(folder.path(PARTITION).join(name)).unwrap().try_into().unwrap();
    folder.names(PARTITION).iter().map(open).collect()
}

/// Each row's cells in these columns, joined by `|`.
fn rows(words: &[u64], columns: &str) -> Vec<String> {
    let cell = |row: &Row, column: &str| match row.get_column_iter().find(|it| it.0 == column).unwrap().1 {
        Field::Str(text) => text.clone(),
        other => other.to_string(),
    };
    let rows = readers(&converted(words, "--plugin parquet")).into_iter().flatten().map(Result::unwrap);
    rows.map(|row| Vec::from_iter(columns.split(' ').map(|column| cell(&row, column))).join("|")).collect()
}

#[test]
fn parquet_has_a_row_for_each_kernel_that_report_counts_and_for_the_unfinished() {
    let expected = [
        "0|void ns::f<int>(int)|axpy|2000|2500|500||1",
        "1|g()||4000|4400|400||3",
        "2|g()||4200|4600|400||3",
        "3|g()||4600|4601|1||3",
        "4|hang()||null|null|null|unfinished|0",
    ];
    assert_eq!(rows(&every_kind(), "dispatch kernel label start_ns end_ns duration_ns caveats correlation"), expected);
    let sizes = "pid gpu queue thread grid workgroup lds_bytes scratch_bytes arch_vgprs weight graph_node";
    assert_eq!(rows(&every_kind(), sizes)[0], "42|1|2|43|1024|256|512|32|4|1|null");
    assert_eq!(rows(&counted(true), "counter_SQ_WAVES counter_VALUInsts"), ["4.0|15.0", "null|null"]);

    let process = Process { traced: Traced::HIP_ACTIVITY, started: 100, started_wall: 5000, ..Process::default() };
    let mut stream = Stream::of(process, "node\0\0./app");
    let [launch, reversed] = ["a,\"b\"\n", "b"].map(|name| Submitted { api: Api::HIP, ..stream.launch(name) });
    let copy = stream.copy(Api::HIP, "Copy");
    stream.run(launch, 300, 400).run(reversed, 9, 8).run(copy, 500, 600).kernel("blit", 500, 600);
    assert_eq!(rows(&stream.end(), "kernel time duration_ns"), ["a,\"b\"\n|5200|100", "b|null|null"]);

    assert_eq!(
        rows(&sampled(10, 1, &[vec![7; 1008]]), "weight").iter().map(|it| it.parse::<u64>().unwrap()).sum::<u64>(),
        1008
    );
    assert_eq!(rows(&Stream::new(Traced::KERNELS).end(), "kernel"), [""; 0]);
}

#[test]
fn a_long_run_is_several_whole_parquet_files() {
    let (mut stream, count) = (Stream::new(Traced::KERNELS), (1 << 16) + 5);
    (1..=count).for_each(|n| _ = stream.kernel("k", 1000 * n, 1000 * n + n % 100));
    let folder = converted(&stream.end(), "--plugin parquet");
    assert_eq!(folder.names(PARTITION), ["run_42_0_0.parquet", "run_42_0_65536.parquet"]);
    let describe = |reader: &SerializedFileReader<File>| {
        let file = reader.metadata().file_metadata();
        (file.num_rows(), file.key_value_metadata().unwrap().iter().any(|fact| fact.key == "rocprof-rs.complete"))
    };
    assert_eq!(Vec::from_iter(readers(&folder).iter().map(describe)), [(1 << 16, false), (5, true)]);
}

#[test]
fn prometheus_gets_escaped_names_and_a_bounded_number_of_series() {
    let (mut stream, long) = (Stream::new(Traced::KERNELS), "é".repeat(300));
    (0..600).for_each(|n| _ = stream.kernel(&format!("k{n}"), 1000, 2000 + n));
    stream.kernel("say \"\\\n\" (.kd)", 1000, 1_500_001_000);
    stream.kernel(&format!("{long}a"), 1000, 9000).kernel(&format!("{long}b"), 1000, 9000);
    let folder = converted(&stream.end(), "--plugin prometheus");
    let (text, labels) = (folder.read("out/totals_run.prom"), r#"host="node",pid="42""#);
    for line in [
        format!(r#"rocprof_kernel_seconds_total{{{labels},kernel="say \"\\\n\""}} 1.500000000"#),
        format!(r#"rocprof_kernel_seconds_total{{{labels},kernel="k599"}} 0.000001599"#),
        format!(r#"rocprof_kernel_calls_total{{{labels},kernel="(other)"}} 103"#),
        format!(r#"rocprof_dispatches_total{{{labels},fate="recorded"}} 603"#),
        format!("rocprof_process_running{{{labels}}} 0"),
    ] {
        assert!(text.lines().any(|it| it == line), "{line} is not in {text}");
    }
    let calls: Vec<_> = text.lines().filter(|line| line.starts_with("rocprof_kernel_calls_total")).collect();
    assert_eq!((calls.len(), calls.iter().filter(|line| line.contains("é... #")).count()), (501, 2));
    assert_eq!(folder.names("out"), ["totals_run.prom"]);
}

#[test]
fn processes_with_one_stem_each_keep_their_totals_and_a_later_run_replaces_them() {
    let folder = Folder::new();
    for pid in [1, 2] {
        let process = Process { pid, traced: Traced::KERNELS, ..Process::default() };
        folder.capture(&format!("run/{pid}.rpcap"), &Stream::of(process, "node\0\0./app").kernel("k", 1, 2).end());
    }
    for _ in 0..2 {
        folder.run("convert --plugin prometheus -d out -o a run").ok();
        assert_eq!(folder.names("out"), ["totals_a.prom", "totals_a_node_2.prom"]);
        assert!(folder.read("out/totals_a.prom").contains("pid=\"1\""));
    }
}
