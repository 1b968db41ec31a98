//! Names come back whole from every format, and never steer a terminal.

use rocprof_records::{Api, MarkerKind, Submitted, Traced};
use rocprof_test_traces::{Stream, trace_sql};
use serde_json::{Value, json};

use crate::support::{Folder, sql};

fn hostile_names() -> Vec<String> {
    let templates = format!("void f<{}int{}>()", "pair<\"é\", ".repeat(2000), ">".repeat(2000));
    let names = [
        "say \"hi\", \"\"",
        "a,b\nc\r\nd\re",
        "\x1b[2J\x07\x01\t\x7f\u{9b}\u{202e}",
        "\\n\\\" ",
        "'); DROP TABLE texts; --",
    ];
    names.into_iter().map(str::to_owned).chain([templates]).collect()
}

/// Undoes the `cli` plugin's escapes, up to the first `end` that is not escaped.
fn unescape(text: &str, end: &str) -> String {
    let (mut rest, mut plain) = (text.chars(), String::new());
    while !rest.as_str().starts_with(end) {
        plain.push(match rest.next().unwrap() {
            '\\' => match rest.next().unwrap() {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'u' => {
                    let digits: String = rest.by_ref().skip(1).take_while(|&c| c != '}').collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).unwrap()).unwrap()
                }
                other => other,
            },
            other => other,
        });
    }
    plain
}

#[test]
fn hostile_names_come_back_whole_from_every_format() {
    let (names, folder) = (hostile_names(), Folder::new());
    let mut stream = Stream::new(Traced::KERNELS | Traced::MARKERS);
    for (name, n) in names.iter().zip(1..) {
        stream.kernel(name, 1000 * n, 1000 * n + 100 - n).marker(MarkerKind::MARK, name, 1000 * n, 0);
    }
    folder.capture("a.rpcap", &stream.end());
    folder.run("convert --plugin file,cli,json,perfetto,sqlite --stats -o run a.rpcap").ok();
    folder.run("convert --plugin-version 1 -o v1 a.rpcap").ok();
    let merged = folder.run("merge --json a.rpcap").json();

    let csv = |file: &str, column: usize| -> Vec<String> {
        csv::Reader::from_path(folder.path(file))
            .unwrap()
            .records()
            .map(|row| row.unwrap()[column].to_owned())
            .collect()
    };
    let listing = |file: &str, start: &str, end: &str| -> Vec<String> {
        let text = folder.read(file);
        text.split_inclusive('\n').map(|line| unescape(line.split_once(start).unwrap().1, end)).collect()
    };
    let texts = |rows: &Value, pointer: &str| -> Vec<String> {
        rows.as_array().unwrap().iter().map(|row| row.pointer(pointer).unwrap().as_str().unwrap().to_owned()).collect()
    };
    let json: Value = serde_json::from_str(&folder.read("run_42_output.json")).unwrap();
    let events = |category: &str| -> Value {
        json["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == category).cloned().collect()
    };
    let queries =
        ["KERNELS", "ROCTX_MARK"].map(|it| format!("SELECT name FROM slice WHERE category = '{it}' ORDER BY ts"));
    let [slices, marks] = trace_sql(&folder.path("run_42_output.pftrace"), [&queries[0], &queries[1]]);
    let database = folder.path("run_42_results.db");
    for (format, found) in [
        ("csv", csv("results_run.csv", 13)),
        ("csv version 1", csv("results_v1.csv", 1)),
        ("csv markers", csv("roctx_trace_run.csv", 2)),
        ("statistics", csv("stats_run.csv", 0)),
        ("cli", listing("run_42_results.txt", "Kernel_Name(\"", "\"")),
        ("cli markers", listing("run_42_roctx_trace.txt", "ROCTX_Message(", ")\n")),
        ("json", texts(&events("gpu"), "/name")),
        ("json markers", texts(&events("CPU"), "/name")),
        ("perfetto", texts(&slices, "/0")),
        ("perfetto markers", texts(&marks, "/0")),
        ("sqlite", texts(&sql(&database, "SELECT name FROM kernels"), "/0")),
        ("sqlite markers", texts(&sql(&database, "SELECT message FROM markers"), "/0")),
        ("report", texts(&folder.run("report --json a.rpcap").json()["kernels"], "/name")),
    ] {
        assert!(found == names, "{format}: {:?}", &found[..found.len().min(5)]);
    }
    let mut sorted = names.clone();
    sorted.sort();
    assert!(texts(&merged["kernels"], "/name") == sorted);

    for command in ["convert a.rpcap", "report a.rpcap", "diff a.rpcap a.rpcap", "merge a.rpcap"] {
        let printed = folder.run(command).ok().out;
        assert!(
            printed.contains("\\u{1b}[2J") && !printed.contains(|c: char| c.is_control() && c != '\n'),
            "{command}"
        );
    }
}

#[test]
fn a_label_never_hides_the_full_name() {
    for (traced, api, table, name) in [
        (Traced::KERNELS, Api::NONE, "results_run.csv", "void f<int>() (.kd)"),
        (Traced::HIP_ACTIVITY, Api::HIP, "hcc_ops_trace_run.csv", "void f<int>()"),
    ] {
        let (folder, mut stream) = (Folder::new(), Stream::new(traced));
        let (label, launch) = (stream.text("my \"loop\""), stream.launch("void f<int>() (.kd)"));
        folder.capture("a.rpcap", &stream.run(Submitted { label, api, ..launch }, 200, 300).end());
        folder.run("convert --plugin file,json,sqlite --stats -o run a.rpcap").ok();
        for file in [table, "stats_run.csv"] {
            assert!(folder.read(file).contains(&format!(r#""my ""loop"" [{name}]""#)), "{file}");
        }
        let json = folder.read("run_42_output.json");
        assert!(json.contains(r#""name":"my \"loop\"""#) && json.contains(&format!(r#""kernel":"{name}""#)));
        let query = "SELECT label, name FROM kernels UNION ALL SELECT label, kernel FROM activities";
        assert_eq!(sql(&folder.path("run_42_results.db"), query), json!([["my \"loop\"", name]]));
        assert_eq!(folder.run("report --json a.rpcap").json()["kernels"][0]["name"], format!("my \"loop\" [{name}]"));
    }
}

#[test]
fn no_csv_cell_is_a_formula() {
    let (folder, mut stream) = (Folder::new(), Stream::new(Traced::KERNELS | Traced::MARKERS));
    for (name, n) in ["=1+1", "+1", "-1", "@A1"].into_iter().zip(1..) {
        stream.kernel(name, 1000 * n, 1000 * n + 100 - n).marker(MarkerKind::MARK, name, 1000 * n, 0);
    }
    folder.capture("a.rpcap", &stream.end());
    folder.run("convert --stats -o run a.rpcap").ok();
    for (file, column) in [("results_run.csv", 13), ("stats_run.csv", 0), ("roctx_trace_run.csv", 2)] {
        let rows = csv::Reader::from_path(folder.path(file)).unwrap().into_records();
        assert_eq!(
            rows.map(|row| row.unwrap()[column].to_owned()).collect::<Vec<_>>(),
            ["'=1+1", "'+1", "'-1", "'@A1"]
        );
    }
}
