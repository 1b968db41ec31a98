//! What files are called, who may replace them, and how they end when writing stops.

use std::process::Command;
use std::{fs, thread};

use rocprof_records::{Ending, Process, Traced};
use rocprof_settings::Settings;
use rocprof_test_traces::{Stream, TRACE_PROBLEMS, batches, trace_sql};
use serde_json::{Value, json};

use crate::support::{Folder, ROCPROF_RS, collect, record, sql};

fn process(host: &str, pid: u32, part: u32, kernel: &str) -> Vec<u64> {
    let traced = Traced::KERNELS | Traced::HIP_API;
    Stream::of(Process { pid, part, traced, ..Process::default() }, host).kernel(kernel, 1, 2).end()
}

fn many_kernels(count: u64) -> Vec<u64> {
    let mut stream = Stream::new(Traced::KERNELS);
    for n in 1..=count {
        stream.kernel("kernel(float*, int) (.kd)", n * 1000, n * 1000 + 500);
    }
    stream.end()
}

#[test]
fn a_finished_runs_file_is_replaced() {
    let folder = Folder::new();
    fs::write(folder.path("results_run.csv"), "from another tool\n".repeat(100)).unwrap();
    for job in ["first", "second", "first"] {
        collect(&Settings { job: job.into(), ..folder.settings("file") }, &process("a", 1, 0, job));
        assert_eq!(folder.names(""), ["hip_api_trace_run.csv", "results_run.csv"]);
        let text = folder.read("results_run.csv");
        assert!(text.lines().count() == 2 && text.contains(job), "{text}");
    }
}

#[test]
fn later_processes_of_a_job_never_overwrite_even_with_equal_pids() {
    let folder = Folder::new();
    for (host, pid, part, kernel) in [("a", 1, 0, "k0"), ("b", 1, 0, "k1"), ("b", 1, 0, "k2"), ("a", 1, 1, "k3")] {
        collect(&folder.settings("file,capture"), &process(host, pid, part, kernel));
    }
    for (suffix, kernel) in [("", "k0"), ("_b_1", "k1"), ("_b_1_2", "k2"), ("_a_1", "k3")] {
        assert!(folder.read(&format!("results_run{suffix}.csv")).contains(kernel));
        assert!(folder.path(&format!("run_1_output{suffix}.rpcap")).exists());
    }
    assert_eq!(folder.names("").len(), 12);
}

#[test]
fn of_processes_that_start_together_one_gets_all_the_plain_names() {
    let folder = Folder::new();
    let settings = folder.settings("file");
    let outcomes: Vec<_> = thread::scope(|scope| {
        let start = |pid| {
            let settings = &settings;
            scope.spawn(move || collect(settings, &process("a", pid, 0, "k")))
        };
        (0..16).map(start).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let plain = [folder.path("results_run.csv"), folder.path("hip_api_trace_run.csv")];
    assert_eq!(outcomes.iter().filter(|outcome| outcome.report.files == plain).count(), 1);
    assert_eq!(folder.names("").len(), 32);
}

#[test]
fn a_file_that_another_run_is_still_writing_is_left_alone() {
    let folder = Folder::new();
    let settings = folder.settings("file");
    let running = record(&settings, &process("a", 1, 0, "first"));
    collect(&Settings { job: "other".into(), ..settings.clone() }, &process("a", 2, 0, "second"));
    running.finish();
    assert!(folder.read("results_run.csv").contains("first") && folder.read("results_run_a_2.csv").contains("second"));
}

#[test]
fn placeholders_take_the_profiled_processs_values() {
    let folder = Folder::new();
    let mut settings = folder.settings("file");
    settings.output.directory = Some(folder.path("%hostname%/r%rank/%q{STEP}"));
    settings.output.stem = Some("%rank%_%rank%pid%_%q{STEP}%q{ROCPROF_RS_UNSET}_100%".into());
    let process = Process { pid: 7, rank_plus_one: 4, traced: Traced::KERNELS, variables: 1, ..Process::default() };
    let outcome = collect(&settings, &Stream::of(process, "../n1\0\0./app\0STEP=x/y").end());
    assert_eq!(outcome.report.files, [folder.path("-n1/r3/x/y/results_3_37_x_y_100%.csv")]);
    assert_eq!(outcome.run.process.command, ["./app"]);
}

#[test]
fn a_plugin_that_cannot_start_says_why_and_the_others_run() {
    let folder = Folder::new();
    fs::create_dir(folder.path("results_run.csv")).unwrap();
    folder.capture("a.rpcap", &many_kernels(1));
    folder.run("convert --plugin file,json -o run a.rpcap").fails(74, "results_run.csv: Is a directory");
    assert!(folder.read("run_42_output.json").contains("kernel(float*, int)"));
}

/// Checks that each format holds whole kernels, and some but not all of `count`.
fn assert_whole_records(folder: &Folder, count: usize) {
    let partly = |found: usize| assert!(0 < found && found < count, "{found} of {count}");
    for (name, ending) in [("results_run.csv", "500,0\n"), ("run_42_results.txt", "Correlation_ID(0)\n")] {
        let text = folder.read(name);
        assert!(text.ends_with(ending), "{name}");
        partly(text.lines().count() - 1);
    }
    let json: Value = serde_json::from_str(&folder.read("run_42_output.json")).unwrap();
    partly(json["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X").count());
    let counts = rocprof_analysis::load(&folder.path("run_42_output.rpcap"), Default::default()).unwrap().completeness;
    assert_eq!(counts.ending, Ending::TRUNCATED);
    partly(counts.recorded as usize);
    let queries = ["SELECT count(*) FROM slice WHERE dur = 500", TRACE_PROBLEMS];
    let [slices, problems] = trace_sql(&folder.path("run_42_output.pftrace"), queries);
    partly(slices[0][0].as_u64().unwrap() as usize);
    assert_eq!(problems, json!([]));
    assert_eq!(sql(&folder.path("run_42_results.db"), "PRAGMA integrity_check"), json!([["ok"]]));
}

#[test]
fn files_end_on_a_whole_record_when_the_disk_fills() {
    let folder = Folder::new();
    folder.capture("a.rpcap", &many_kernels(100_000));
    // With this limit, a write takes what fits and the next one fails, as on a full disk.
    let mut limited = Command::new("bash");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 301; exec \"$@\"", "-", ROCPROF_RS, "convert", "-o", "run"]);
    let ran = folder.output_of(limited.args(["--plugin", "file,cli,json,perfetto,capture,sqlite", "a.rpcap"]));
    assert_eq!(ran.err.matches("error: ").count(), 6, "{ran:?}");
    ran.fails(74, "File too large");
    assert_whole_records(&folder, 100_000);
}

#[test]
fn files_end_on_a_whole_record_when_the_collector_stops_dead() {
    let (running, snapshot) = (Folder::new(), Folder::new());
    let settings = running.settings("file,cli,json,perfetto,capture,sqlite");
    let _recording = record(&settings, batches(&many_kernels(20_000), 30_000).next().unwrap());
    for name in running.names("") {
        fs::copy(running.path(&name), snapshot.path(&name)).unwrap();
    }
    assert_whole_records(&snapshot, 20_000);
}
