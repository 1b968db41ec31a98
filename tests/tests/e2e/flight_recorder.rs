//! A flight recorder keeps the recent past in bounded room, and each trigger gives a capture of it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;

use rocprof_tests::{Run, Running, Sandbox, Table, assert_rows_equal_log, hip, source, wait_until};
use serde_json::{Value, json};

use crate::collectives::as_json;
use crate::guest::{guest, wait_for_line};
use crate::nvidia_mock::{compile, profile, with_mock};
use crate::steering::{convert, ctl, server, server_program, status_when};
use crate::tracing::kernel_library;

const WINDOW: &str = "--flight-recorder 50ms";
const WINDOW_NS: u64 = 50_000_000;

fn capture(sandbox: &Sandbox) -> String {
    wait_until("there is a capture", || sandbox.path("out").exists() && !sandbox.list("out").is_empty());
    sandbox.file_ending_in("out", ".rpcap")
}

/// Waits until the capture has been replaced so many times.
fn wait_for_drops(sandbox: &Sandbox, count: usize) {
    let path = sandbox.path(capture(sandbox));
    for _ in 0..count {
        let old = fs::File::open(&path).unwrap();
        wait_until("the old part is dropped", || old.metadata().unwrap().nlink() == 0);
    }
}

/// Lets a server meet its event once it has a past to forget.
fn meet_event(sandbox: &Sandbox) {
    wait_for_drops(sandbox, 2);
    sandbox.write("enough", "");
}

/// The paths of the dumps that the job has announced, once there are so many.
fn dumps(running: &Running, count: usize) -> Vec<String> {
    let paths = || running.stderr().lines().filter_map(|it| Some(it.split_once("; wrote ")?.1.to_owned())).collect();
    wait_until("the dumps are written", || Vec::len(&paths()) >= count);
    paths()
}

/// The first kernel that `explain` finds unfinished, and how many waited behind it.
fn unfinished(sandbox: &Sandbox, dump: &str) -> Value {
    let first = &as_json(sandbox, &format!("explain {}", dump.trim()))["unfinished"][0];
    json!([first["kernel"], first["behind"]])
}

/// Checks that a capture has dropped the beginning of the run, and that its rows are the last in the device's log.
#[track_caller]
fn assert_holds_the_last(sandbox: &Sandbox, capture: &str, log: &Table) -> Vec<[u64; 5]> {
    let counts = convert(sandbox, capture).counts();
    let (rows, mut starts) = (sandbox.csv("rows/results_run.csv"), log.numbers("start_ns"));
    assert!(!rows.is_empty() && rows.len() < log.len(), "{} rows of {}", rows.len(), log.len());
    starts.sort();
    let first = starts[log.len() - rows.len()];
    assert_rows_equal_log(&rows, &log.filter(|row| row.number("start_ns") >= first));
    counts
}

#[test]
fn a_request_and_a_crash_each_give_the_devices_last_rows() {
    let sandbox = Sandbox::new();
    let mut running = server(&sandbox, WINDOW, "crash");
    meet_event(&sandbox);
    wait_for_line(&mut running, "steps give");
    let log = sandbox.device_log();
    status_when(&sandbox, &running, |status| status[0]["recorded"] == log.len());
    // However long nothing happens, the past stays.
    std::thread::sleep(std::time::Duration::from_nanos(3 * WINDOW_NS));
    assert_holds_the_last(&sandbox, &ctl(&sandbox, running.child.id(), "dump").stdout, &log);
    sandbox.write("end", "");
    let run = running.finish();
    assert_eq!((run.status.signal(), run.counts()[0][1]), (Some(libc::SIGSEGV), log.len() as u64), "{run}");
    assert_holds_the_last(&sandbox, &capture(&sandbox), &log);
    assert_eq!(sandbox.list("out").len(), 2, "the capture and the folder of dumps: {:?}", sandbox.list("out"));
}

#[test]
fn a_fault_leaves_the_last_rows_and_names_its_kernel() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler(&format!("-d out {WINDOW}"));
    let mut running = command.arg(server_program()).arg("fault").env("HIP_SKIP_ABORT_ON_GPU_ERROR", "0").start();
    meet_event(&sandbox);
    let run = running.finish();
    assert!(!run.says("x trap.kd").status.success());
    // The program may abort before the ends of its very last kernels have been seen.
    let ([_, recorded, ..], log) = (run.counts()[0], sandbox.device_log());
    let mut starts = log.numbers("start_ns");
    starts.sort();
    let finished = log.filter(|row| row.number("start_ns") <= starts[recorded as usize - 1]);
    assert_eq!(assert_holds_the_last(&sandbox, &capture(&sandbox), &finished), run.counts());
}

#[test]
fn a_hang_gives_one_dump_with_the_last_rows_and_the_unfinished_kernels() {
    let sandbox = Sandbox::new();
    let mut running = server(&sandbox, &format!("{WINDOW} --hang-after 1s"), "hang");
    meet_event(&sandbox);
    wait_until("the hang is found", || running.stderr().contains("hold has not finished in"));
    let (dump, log) = (dumps(&running, 1).pop().unwrap(), sandbox.device_log());
    let ran = log.len() as u64;
    assert_eq!(assert_holds_the_last(&sandbox, &dump, &log), [[ran + 2, ran, 0, 2, 0]]);
    assert_eq!(unfinished(&sandbox, &dump), json!(["hold", 1]));
    status_when(&sandbox, &running, |status| status[0]["long_kernels"][0]["for_ns"].as_u64() > Some(2_000_000_000));
    sandbox.write("end", "");
    let run = running.finish();
    assert!(run.status.success() && run.stderr.matches("hold has not finished").count() == 1, "{run}");
}

#[test]
fn a_slow_range_gives_a_dump_that_holds_it_whole() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler("-d out --flight-recorder 50ms --slow-range nowhere:1s --slow-range");
    let mut running = command.arg("checkpoint #:10ms").arg(server_program()).arg("slow").start();
    meet_event(&sandbox);
    wait_for_line(&mut running, "steps give");
    sandbox.write("end", "");
    let run = running.finish();
    assert!(run.says("'checkpoint 7' ").says("no range was called 'nowhere'").status.success());
    assert_holds_the_last(&sandbox, dumps(&running, 1).last().unwrap(), &sandbox.device_log());
    let markers = sandbox.read("rows/roctx_trace_run.csv");
    assert!(markers.contains("checkpoint 7") && markers.contains("serving") && !markers.contains("step 0"));
}

#[test]
fn a_range_that_never_ends_and_one_that_is_always_slow_leave_few_dumps() {
    let sandbox = Sandbox::new();
    let mut running = server(&sandbox, &format!("{WINDOW} --slow-range serving:1ms"), "none");
    dumps(&running, 1);
    meet_event(&sandbox);
    sandbox.write("end", "");
    assert_eq!(running.finish().says("'serving' has been open for").stderr.matches("; wrote").count(), 1);

    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler(&format!("-d out {WINDOW} --slow-range"));
    let (began, mut running) = (std::time::Instant::now(), command.arg("step #:1us").arg(server_program()).start());
    dumps(&running, 7);
    ["enough", "end"].iter().for_each(|name| _ = sandbox.write(name, ""));
    assert!(running.finish().status.success());
    let written = dumps(&running, 7);
    assert!(written.len() as u64 <= 2 + began.elapsed().as_nanos() as u64 / WINDOW_NS);
    let kept: Vec<_> = written.iter().filter(|path| fs::exists(path).unwrap()).collect();
    assert_eq!(kept, [&written[0]].into_iter().chain(&written[written.len() - 3..]).collect::<Vec<_>>());
}

#[test]
fn an_unfinished_kernel_keeps_its_call_stack_and_ranges_however_old_it_is() {
    let sandbox = Sandbox::new();
    let mut running = server(&sandbox, &format!("--explain {WINDOW}"), "early-hang");
    wait_for_drops(&sandbox, 3);
    let counts = convert(&sandbox, &ctl(&sandbox, running.child.id(), "dump").stdout).counts();
    assert!(counts[0][3] >= 2, "{counts:?}");
    let (calls, markers) = (sandbox.csv("rows/hip_api_trace_run.csv"), sandbox.read("rows/roctx_trace_run.csv"));
    assert_eq!(calls.texts("Function")[..2], ["hipLaunchKernel"; 2]);
    assert!(markers.contains("serving") && markers.contains("exchange") && !markers.contains("step 0"));
    let status = status_when(&sandbox, &running, |status| status[0]["long_kernels"][0].is_object());
    assert!(status[0]["long_kernels"][0]["place"].as_str().unwrap().starts_with("get_stuck"));
    ["enough", "end"].iter().for_each(|name| _ = sandbox.write(name, ""));
    assert!(running.finish().says("The GPU was busy").status.success());
}

#[test]
fn when_one_process_hangs_the_jobs_others_dump_too_without_the_command() {
    let sandbox = Sandbox::new();
    let mut ranks = ["none", "hang"].map(|event| {
        let mut command = sandbox.by_hand(server_program());
        command.env("OUTPUT_PATH", "out").env("ROCPROF_RS_JOB", "one job");
        command.env("ROCPROF_RS_FLIGHT_RECORDER", "50ms").env("ROCPROF_RS_HANG_AFTER", "1s").arg(event).start()
    });
    ranks.iter().for_each(|rank| _ = status_when(&sandbox, rank, |status| status[0]["recorded"].as_u64() > Some(0)));
    sandbox.write("enough", "");
    wait_until("the hang is found", || ranks[1].stderr().contains("hold has not finished in"));
    let folder = |path: &str| path.rsplit_once('/').unwrap().0.to_owned();
    let event = folder(&dumps(&ranks[1], 1).pop().unwrap());
    wait_until("the other has followed", || dumps(&ranks[0], 1).iter().any(|path| folder(path) == event));
    assert_eq!(sandbox.list(&event).len(), 2);
    assert_eq!(sandbox.cli().args(["report", &event]).succeed().stdout.matches(" busy for ").count(), 2);
    sandbox.write("end", "");
    assert!(ranks.iter_mut().all(|rank| rank.finish().status.success()));
}

#[test]
fn a_hangs_dumps_say_which_rank_never_entered_the_collective() {
    let sandbox = Sandbox::new();
    sandbox.write("nccl.c", fs::read(source("tests/programs/mock_nccl.c")).unwrap());
    sandbox.write("rank.c", fs::read(source("tests/programs/endless_rank.c")).unwrap());
    compile(&sandbox, &format!("nccl.c -shared -DON_HIP {} -o librccl.so.1", kernel_library()));
    compile(&sandbox, &format!("rank.c -l:librccl.so.1 {} -Wl,--allow-shlib-undefined -o rank", kernel_library()));
    let start = |rank: &str, skipped: &str| {
        let mut command = sandbox.profiler(&format!("-d out --rccl-trace {WINDOW} --hang-after 1s ./rank {rank}"));
        command.env("ROCPROF_RS_JOB", "one job").env("ROCPROF_SIM_SKIP", skipped).start()
    };
    // Rank 2 has left the collective, and dropped all else of that time, before rank 0 gets stuck in it.
    let past = start("2", "");
    status_when(&sandbox, &past, |status| status[0]["recorded"].as_u64() > Some(2));
    wait_for_drops(&sandbox, 3);
    let absent = start("1", "");
    status_when(&sandbox, &absent, |status| status[0]["recorded"].as_u64() > Some(0));
    let mut stuck = start("0", "work=3600s");
    wait_until("the hang is found", || stuck.stderr().contains("work(int) has not finished in"));
    let event = dumps(&stuck, 1).pop().unwrap().rsplit_once('/').unwrap().0.to_owned();
    wait_until("all have dumped", || sandbox.list(&event).iter().filter(|it| it.ends_with(".rpcap")).count() == 3);
    let verdict = sandbox.cli().args(["explain", "--json", &event]).succeed().stdout;
    let hang = &serde_json::from_str::<serde_json::Value>(&verdict).unwrap()["hangs"][0];
    assert_eq!(json!([hang["sequence"], hang["waiting"], hang["never_entered"]]), json!([1, [0], [1]]));
    sandbox.write("end", "");
    stuck.signal(libc::SIGTERM, false);
    assert!([past, absent].iter_mut().all(|rank| rank.finish().status.success()) && !stuck.finish().status.success());
}

#[test]
fn the_capture_keeps_to_its_size_and_says_that_it_holds_less() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler("-d out --flight-recorder 1h --flight-recorder-size 1");
    let run = command.arg(hip("launches")).args(["graph", "7000", "10"]).env("ROCPROF_SIM_EXECUTE", "0").succeed();
    let size = fs::metadata(sandbox.path(capture(&sandbox))).unwrap().len();
    assert!((1 << 19..(1 << 20) + (1 << 16)).contains(&size) && sandbox.list("out").len() == 1, "{size}");
    let [submitted, recorded, ..] = run.says("and not 3600.00 s").counts()[0];
    convert(&sandbox, &capture(&sandbox));
    let ids = sandbox.csv("rows/results_run.csv").numbers("Dispatch_ID");
    assert!(submitted == recorded && submitted > 210_000 && ids[0] > 0 && ids.iter().copied().eq(ids[0]..submitted));
}

#[test]
fn a_killed_collectors_successor_goes_on_forgetting() {
    let sandbox = Sandbox::new();
    let mut running = server(&sandbox, WINDOW, "none");
    wait_for_drops(&sandbox, 1);
    running.collector().signal(libc::SIGKILL);
    wait_until("the program takes over", || running.stderr().contains("the collector died"));
    meet_event(&sandbox);
    status_when(&sandbox, &running, |status| status[0]["recorded"].as_u64() > Some(0));
    sandbox.write("end", "");
    let (run, log) = (running.finish(), sandbox.device_log());
    assert_eq!((run.status.code(), run.counts()), (Some(74), vec![[1, 1, 0, 0, 0].map(|n| n * log.len() as u64)]));
    assert_holds_the_last(&sandbox, &capture(&sandbox), &log);
    assert_eq!(sandbox.list("out").len(), 1, "{:?}", sandbox.list("out"));
}

#[test]
fn bad_limits_are_refused_before_the_program_starts() {
    let sandbox = Sandbox::new();
    for (flags, error) in [
        ("--flight-recorder 30", "such as 30s"),
        ("--hang-after 1s", "add --flight-recorder"),
        ("--flight-recorder 1s --slow-range step", "NAME:TIME"),
        ("--flight-recorder 1s --flight-recorder-size 0", "above 0"),
        ("--flight-recorder 1s --pmc SQ_WAVES", "takes no counters"),
    ] {
        assert_eq!(guest(&sandbox, flags, "ticks 1").run().says(error).status.code(), Some(2));
    }
    assert_eq!(sandbox.list("."), ["device"]);
}

#[test]
fn on_nvidia_a_hang_is_named_even_while_another_threads_kernels_go_on() {
    for mode in ["stuck", "stuck-beside"] {
        let sandbox = with_mock();
        let mut running = profile(&sandbox, "--launch-stacks --flight-recorder 300ms --hang-after 1s", mode).start();
        let dump = dumps(&running, 1).pop().unwrap();
        let status = status_when(&sandbox, &running, |it| it[0]["long_kernels"][0]["name"] == "endless");
        let long = &status[0]["long_kernels"][0];
        assert_eq!(json!([long["queue"], long["behind"], long["call"]]), json!([13, 1, "cudaLaunchKernel"]));
        assert_eq!((convert(&sandbox, &dump).counts()[0][3], unfinished(&sandbox, &dump)), (2, json!(["endless", 1])));
        if mode == "stuck" {
            assert_eq!(sandbox.csv("rows/results_run.csv").texts("Kernel_Name"), ["scale(float*, int)", "before"]);
        }

        sandbox.write("end", "");
        let run = running.finish();
        assert_eq!(run.says("endless has not finished in").says("has no times").counts()[0][2..], [0, 0, 0]);
        assert_eq!(run.stderr.matches("; wrote ").count(), 1, "{run}");
    }
}

#[test]
fn on_nvidia_a_status_leaves_a_long_kernel_alone_and_a_dump_names_it() {
    let sandbox = with_mock();
    let mut running = profile(&sandbox, "", "stuck-beside").start();
    let status = status_when(&sandbox, &running, |it| it[0]["long_kernels"][0].is_object());
    assert!(status[0]["long_kernels"][0]["name"].is_null());
    assert_eq!(unfinished(&sandbox, &ctl(&sandbox, running.child.id(), "dump").stdout), json!(["endless", 1]));
    status_when(&sandbox, &running, |it| it[0]["long_kernels"][0]["name"] == "endless");
    sandbox.write("end", "");
    assert!(running.finish().status.success());
}

#[test]
fn on_nvidia_a_hang_that_locks_cupti_out_gives_a_dump_and_costs_no_times() {
    let sandbox = with_mock();
    let mut running = profile(&sandbox, "--launch-stacks --flight-recorder 20s --hang-after 1s", "locked").start();
    let dump = dumps(&running, 1).pop().unwrap();
    let status = status_when(&sandbox, &running, |it| it[0]["long_kernels"][0].is_object());
    let long = &status[0]["long_kernels"][0];
    assert_eq!(json!([long["name"], long["behind"], long["call"]]), json!([null, 1, "cudaLaunchKernel"]));
    assert_eq!(convert(&sandbox, &dump).counts(), [[2, 0, 0, 0, 2]]);
    assert_eq!(sandbox.csv("rows/cuda_api_trace_run.csv").texts("Function"), ["cudaLaunchKernel"; 2]);
    let verdict = as_json(&sandbox, &format!("explain {dump}"));
    assert!(verdict["notes"].to_string().contains("this is a dump: a kernel that CUPTI has not named"), "{verdict}");
    sandbox.write("end", "");
    let run = running.finish();
    assert!(run.counts() == [[2, 2, 0, 0, 0]] && !run.stderr.contains("no times"), "{run}");
}

#[test]
fn on_nvidia_a_hang_outside_the_filter_and_a_slow_range_each_give_a_dump() {
    let sandbox = with_mock();
    let flags = "--kernel-include-regex scale --flight-recorder 50ms --hang-after 1s";
    let mut running = profile(&sandbox, flags, "hang").start();
    convert(&sandbox, &dumps(&running, 1).pop().unwrap());
    assert_eq!(sandbox.csv("rows/results_run.csv").texts("Kernel_Name"), ["scale(float*, int)"]);
    running.signal(libc::SIGTERM, false);
    assert_eq!(running.finish().says("CUPTI has not named").status.signal(), Some(libc::SIGTERM));

    running = profile(&sandbox, "--flight-recorder 1s --slow-range whole:1us", "timeline").start();
    assert!(running.finish().says("'whole' took").status.success());
}
