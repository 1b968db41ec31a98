//! The plugins in a real run.

use std::fs;
use std::process::Command;

use rocprof_tests::{Run, Sandbox, TRACE_PROBLEMS, built, hip, trace_sql};
use serde_json::{Value, json};

fn profiler(sandbox: &Sandbox, flags: &str) -> Command {
    let mut command = sandbox.profiler(flags);
    command.env("ROCPROF_SIM_EXECUTE", "0");
    command
}

#[test]
fn trace_processor_reads_exactly_the_csvs_kernels_and_durations() {
    let sandbox = Sandbox::new();
    profiler(&sandbox, "--plugin file,perfetto -d out -o run").arg(hip("launches")).args(["threads", "300"]).succeed();
    let results = sandbox.csv("out/results_run.csv");
    assert_eq!(results.program_kernels().len(), 3 + 4 * 900);
    let [kernels, simulated, problems] = trace_sql(
        &sandbox.path(sandbox.file_ending_in("out", "_output.pftrace")),
        [
            "SELECT s.name, ts, dur, t.name FROM slice s JOIN track t ON t.id = track_id WHERE category = 'KERNELS' \
             ORDER BY extract_arg(arg_set_id, 'debug.Dispatch ID')",
            "SELECT str_value FROM metadata WHERE name GLOB '*rocprof-rs.simulated'",
            TRACE_PROBLEMS,
        ],
    );
    let expected = results.rows().map(|row| {
        let track = format!("Dev {} Queue {}", row.text("GPU_ID"), row.text("Queue_ID"));
        json!([row.kernel(), row.number("Start_Timestamp"), row.duration(), track])
    });
    assert!(kernels == expected.collect::<Value>(), "{kernels}");
    assert_eq!((simulated, problems), (json!([["mi210"]]), json!([])));
    assert!(!sandbox.read("out/results_run.csv").contains("simulated"));
}

#[test]
fn converting_a_capture_gives_the_live_runs_files() {
    const OUTPUTS: &str = "--plugin file,cli,perfetto,json,sqlite,capture --stats -o run";
    let sandbox = Sandbox::new();
    let flags = format!("{OUTPUTS} --sys-trace --kernel-trace -d live");
    profiler(&sandbox, &flags).arg(hip("launches")).args(["graph", "5", "20"]).succeed();
    assert_eq!(sandbox.csv("live/results_run.csv").program_kernels().len(), 303);
    sandbox.cli().arg("convert").args(OUTPUTS.split(' ')).args(["-d", "converted", "live"]).succeed();
    assert_eq!(sandbox.list("converted"), sandbox.list("live"));
    for name in sandbox.list("live") {
        let [live, converted] = ["live", "converted"].map(|folder| fs::read(sandbox.path(folder).join(&name)).unwrap());
        assert!(live == converted, "{name}");
    }
}

/// A graph launch costs the host next to nothing for each kernel, and the database some microseconds.
#[test]
fn a_program_that_is_faster_than_the_database_loses_nothing() {
    let sandbox = Sandbox::new();
    let mut command = profiler(&sandbox, "--plugin rocpd -d out");
    command.env("ROCPROF_SIM_EXECUTE", "0").env_remove("ROCPROF_SIM_LOG");
    let run = command.arg(hip("launches")).args(["graph", "300", "100"]).run();
    let [[submitted, recorded, 0, 0, 0]] = run.counts()[..] else { panic!("{run}") };
    let check = "SELECT count(*), max(dispatch_id), sum(event_id = dispatch_id) FROM rocpd_kernel_dispatch";
    assert_eq!(sandbox.query(&sandbox.file_ending_in("out", ".db"), check), json!([[recorded, recorded, recorded]]));
    assert!(submitted == recorded && recorded > 90_000, "{run}");
}

#[test]
fn a_capture_holds_each_name_once() {
    let sandbox = Sandbox::new();
    profiler(&sandbox, "--plugin capture -d out").arg(hip("launches")).args(["stream", "100"]).succeed();
    let capture: Vec<_> = sandbox.captured("out").into_iter().flat_map(u64::to_le_bytes).collect();
    assert_eq!(String::from_utf8_lossy(&capture).matches("scale_tail(float*, int)").count(), 1);
}

#[test]
fn with_neither_folder_nor_stem_kernels_are_printed() {
    let sandbox = Sandbox::new();
    let run = profiler(&sandbox, "--basenames").arg(hip("launches")).args(["stream", "1"]).succeed();
    let names = run.stdout.lines().filter_map(|line| line.strip_prefix("Dispatch_ID(")?.split('"').nth(1));
    let names: Vec<_> = names.filter(|name| !name.starts_with("__amd_rocclr_")).collect();
    assert_eq!((names, sandbox.list("")), (["scale", "stencil", "scale_tail"].repeat(2), vec!["device".to_owned()]));
}

#[test]
fn each_process_expands_its_own_variables_and_none_overwrites_another() {
    let sandbox = Sandbox::new();
    let script = "STEP=a \"$0\" stream 1 && STEP=b \"$0\" stream 2 && STEP=b \"$0\" stream 3";
    profiler(&sandbox, "-d out -o %q{STEP}")
        .env("STEP", "ours")
        .args(["sh", "-c", script])
        .arg(hip("launches"))
        .succeed();
    let names = sandbox.list("out");
    assert_eq!(names[..2], ["results_a.csv", "results_b.csv"]);
    let kernels = names.iter().map(|name| sandbox.csv(&format!("out/{name}")).program_kernels().len());
    assert_eq!(kernels.collect::<Vec<_>>(), [6, 9, 12]);
}

#[test]
fn preloaded_by_hand_a_database_is_written_by_the_program_beside_the_library() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.by_hand(hip("launches"));
    command.env("OUTPUT_PATH", "out").env("ROCPROFILER_PLUGIN_LIB", "sqlite").args(["stream", "1"]).succeed();
    let kernels = sandbox.query(&sandbox.file_ending_in("out", ".db"), "SELECT count(*) FROM kernels");
    assert_eq!((kernels, sandbox.list("out").len()), (json!([[sandbox.device_log().len()]]), 1));
}

#[test]
fn a_library_that_is_installed_alone_writes_a_capture_for_a_database() {
    let sandbox = Sandbox::new();
    let library = sandbox.write("librocprof_rs.so", fs::read(built("librocprof_rs.so")).unwrap());
    let mut command = sandbox.command("env");
    command.arg(format!("LD_PRELOAD={}:{}", built("librocprof_sim.so").display(), library.display()));
    command.arg(hip("launches"));
    command.env("OUTPUT_PATH", "out").env("ROCPROFILER_PLUGIN_LIB", "sqlite").args(["stream", "1"]);
    command.succeed().says("convert --plugin sqlite");
    let report = sandbox.cli().args(["report", "--json", "--basenames", "out"]).succeed();
    let report: Value = serde_json::from_str(&report.stdout).unwrap();
    let stencil = report["kernels"].as_array().unwrap().iter().find(|kernel| kernel["name"] == "stencil").unwrap();
    assert_eq!(stencil["calls"], 2);
}

#[test]
fn the_closing_summary_follows_basenames() {
    let run = Sandbox::new().profiler("--basenames -d out").arg(hip("occupancy")).succeed();
    assert!(run.stderr.contains("%  registers\n") && !run.stderr.contains("(float*"), "{run}");
}

#[test]
fn explain_leaves_a_page_with_the_launching_code_beside_the_capture() {
    let sandbox = Sandbox::new();
    sandbox.profiler("--explain -d out").arg(hip("occupancy")).succeed().says("out/report.html");
    let page = sandbox.read("out/report.html");
    let flame = page.lines().find(|line| line.contains("data-part=\"flame\"")).unwrap();
    assert!(flame.contains("\"main\"") && flame.contains("\"spilling\""), "{flame}");
}
