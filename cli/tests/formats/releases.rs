//! Captures that users keep. The fixtures must never be rewritten.
//!
//! `release-1` holds captures that commit f1ae1f6 made on the simulated GPU, each with the files that it converted
//! them to and its `report --json`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rocprof_capture::Reader;
use rocprof_records::{Record, frames};
use serde_json::{Value, json};

use crate::support::{Folder, sql};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name)
}

/// The schema, and the rows of each table and view.
fn contents(database: &Path) -> Vec<(Value, Value)> {
    let schema = sql(database, "SELECT name, sql FROM sqlite_schema ORDER BY name");
    let rows = |table: &Value| sql(database, &format!("SELECT * FROM {}", table[0].as_str().unwrap()));
    schema.as_array().unwrap().iter().map(|table| (table.clone(), rows(table))).collect()
}

/// The rows without `Function`, `File`, `Line` and `Stack`, which come from the files on this machine.
fn leaks(table: &Path) -> Vec<String> {
    let rows = csv::ReaderBuilder::new().has_headers(false).from_path(table).unwrap().into_records();
    rows.map(Result::unwrap).map(|row| [0, 1, 5, 6, 7, 8, 9].map(|column| &row[column]).join(",")).collect()
}

/// Every key of `released` is still there with its value. Others may have been added.
fn assert_keeps(found: &Value, released: &Value) {
    match released {
        Value::Object(keys) => keys.iter().for_each(|(key, value)| assert_keeps(&found[key], value)),
        Value::Array(items) => {
            assert_eq!(found.as_array().unwrap().len(), items.len());
            items.iter().enumerate().for_each(|(index, item)| assert_keeps(&found[index], item));
        }
        _ => assert_eq!(found, released),
    }
}

#[test]
fn captures_of_release_1_give_what_that_release_wrote() {
    for name in ["copies", "counters", "graph", "leaks", "markers"] {
        let (folder, expected) = (Folder::new(), fixture(&format!("release-1/{name}")));
        fs::copy(expected.with_extension("rpcap"), folder.path("a.rpcap")).unwrap();
        folder.run("convert -q --stats --plugin file,cli,json,perfetto,sqlite -o run -d out a.rpcap").ok();
        fs::write(folder.path("out/report.json"), folder.run("report --json a.rpcap").ok().out).unwrap();

        let files = folder.names("out");
        assert_eq!(files, folder.names(expected.to_str().unwrap()));
        for file in files {
            let (found, expected) = (folder.path("out").join(&file), expected.join(&file));
            if file.ends_with(".db") {
                assert_eq!(contents(&found), contents(&expected), "{name}/{file}");
            } else if file.ends_with(".html") {
                // The page is for people, so only its name must stay.
            } else if file == "report.json" {
                let [found, expected] = [found, expected].map(|path| serde_json::from_slice(&fs::read(path).unwrap()));
                assert_keeps(&found.unwrap(), &expected.unwrap());
            } else if file.starts_with("leaks_") {
                assert_eq!(leaks(&found), leaks(&expected));
            } else {
                assert!(fs::read(found).unwrap() == fs::read(expected).unwrap(), "{name}/{file}");
            }
        }
    }
}

/// The program runs on the simulated GPU. It allocates 4096 and 8192 bytes, copies into the first and frees only that.
/// In the range `step` it launches `scale<<<dim3(2, 3, 4), dim3(32, 2, 1), 100, stream>>>`, and then a graph of two
/// more with 1 and 2 workgroups of 64. The times are those in the file's bytes.
#[test]
fn a_capture_of_format_version_2_stays_readable() {
    let folder = Folder::new();
    fs::copy(fixture("version-2.rpcap"), folder.path("a.rpcap")).unwrap();
    folder.run("convert --plugin file,sqlite -o run a.rpcap").fails(0, "1 leak of 8192 bytes");
    let launch = "512,0,4,4,16,64,\"scale(float*) (.kd)\"";
    for (file, row) in [
        ("results", &*format!("0,1,1,11434,11434,1536,64,{launch},1470165272012,1470165487622,7,24.000000")),
        ("results", &format!("2,1,1,11434,11434,128,64,{launch},1470167541945,1470167557816,17,2.000000")),
        ("hip_api_trace", "HIP_API_DOMAIN,\"hipMemcpy\",1470135544935,1470148122429,4"),
        ("hcc_ops_trace", "HIP_OPS_DOMAIN,\"CopyHostToDevice\",,1470147967857,1470147968137,4"),
        ("hcc_ops_trace", "HIP_OPS_DOMAIN,\"KernelExecution\",\"scale(float*)\",1470165272012,1470165487622,7"),
        ("roctx_trace", "ROCTX_DOMAIN,0,\"step\",1470135491886"),
        ("graph_dispatches", "2,1,1,1,0"),
        ("graph_nodes", "1,1,kernel,scale(float*) (.kd),,128,64,,,0,1,0,15871,15871,0,1.0,15871,33811,54933"),
    ] {
        assert!(folder.read(&format!("{file}_run.csv")).lines().any(|line| line == row), "{row}");
    }
    assert!(folder.read("graph_launches_run.csv").contains("\n1,1,11434,1470166901746,65257,"));
    assert_eq!(
        leaks(&folder.path("leaks_run.csv"))[1..],
        [format!("device_memory,8192,hipMalloc,{:#x},0,11434,1469460600163", 139_880_450_494_464_u64)]
    );
    let facts = "SELECT value FROM metadata WHERE name IN ('warning', 'completeness', 'runtimes', 'gpus')";
    assert_eq!(
        sql(&folder.path("run_11434_results.db"), facts),
        json!([
            ["a queue is not traced, so its kernels are missing: --untraced-queues names it"],
            ["3 submitted = 3 recorded + 0 filtered out + 0 unfinished + 0 lost"],
            ["/usr/lib/x86_64-linux-gnu/libhsa-runtime64.so.1.5.0"],
            ["GPU_ID 1: AMD Instinct MI210 (simulated) (gfx90a, GPU-5151000000000001 0000:10:00.0)"],
        ])
    );
}

#[test]
fn that_capture_holds_every_kind_of_record_and_facts_that_no_table_shows() {
    let words = Reader::open(&fixture("version-2.rpcap")).unwrap().next_records().unwrap().unwrap().to_vec();
    let kinds: BTreeSet<_> = frames(&words).map(|frame| frame.header().kind()).collect();
    assert!(kinds.into_iter().eq((1..=7).chain([10, 12, 13, 14, 15, 20, 22]).chain(30..=33).chain(40..=43)));

    let records = || frames(&words).map(|frame| frame.decode().unwrap());
    let launch = records().find_map(|record| match record {
        Record::Submitted(it) if it.id == 0 => Some((it.grid, it.workgroup, it.lds_bytes, it.stream_plus_one)),
        _ => None,
    });
    assert_eq!(launch, Some(([64, 6, 4], [32, 2, 1], 100, 2)));
    let copy = records().find_map(|record| match record {
        Record::ApiCall(call) if call.correlation == 4 => Some((call.bytes, call.stream_plus_one)),
        _ => None,
    });
    assert_eq!(copy, Some((4096, 1)));
}

/// It is the capture of version 2, converted.
#[test]
fn a_capture_of_format_version_3_stays_readable() {
    let words = |name| Reader::open(&fixture(name)).unwrap().next_records().unwrap().unwrap().to_vec();
    assert!(fs::read(fixture("version-3.rpcap")).unwrap().starts_with(b"RPRSCAP\n\x03"));
    assert_eq!(words("version-3.rpcap"), words("version-2.rpcap"));
}
