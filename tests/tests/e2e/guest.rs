//! The program lives and dies as it would unprofiled, and the trace says what it holds.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use rocprof_tests::{Process, Program, Run, Running, Sandbox, assert_rows_equal_log, hip, wait_until};

pub fn guest(sandbox: &Sandbox, flags: &str, arguments: &str) -> Command {
    let mut command = sandbox.profiler(&format!("-d out -o run {flags}"));
    command.arg(hip("guest")).args(arguments.split(' '));
    command
}

pub fn wait_for_line(running: &mut Running, line: &str) {
    wait_until(line, || running.stdout().contains(line) || running.child.try_wait().unwrap().is_some());
    assert!(running.stdout().contains(line), "{}", running.finish());
}

pub fn wait_for_rows(sandbox: &Sandbox, count: usize) {
    let lines = || std::fs::read_to_string(sandbox.path("out/results_run.csv")).unwrap_or_default().lines().count();
    wait_until("the rows are written", || lines() > count);
}

/// The number of rows in each results file, sorted.
pub fn rows_per_file(sandbox: &Sandbox) -> Vec<usize> {
    let mut rows: Vec<_> = sandbox.list("out").iter().map(|name| sandbox.csv(&format!("out/{name}")).len()).collect();
    rows.sort();
    rows
}

#[test]
fn finished_kernels_survive_any_death_and_the_rest_are_named() {
    let signals = [libc::SIGKILL, libc::SIGSEGV, libc::SIGABRT, libc::SIGTERM];
    let by_signal = signals.map(|signal| (format!("in-flight-signal {signal}"), None, Some(signal)));
    for (mode, code, signal) in by_signal.into_iter().chain([("in-flight-quick".into(), Some(7), None)]) {
        let sandbox = Sandbox::new();
        let mut running = guest(&sandbox, "", &mode).start();
        wait_for_line(&mut running, "in flight");
        // The promise is 100 ms; the rest is for a busy machine.
        std::thread::sleep(Duration::from_millis(400));
        sandbox.write("go", "");
        let run = running.finish();
        assert_eq!((run.status.code(), run.status.signal()), (code, signal), "{run}");
        run.says("cut short").says("unfinished: 1 x hold.kd").says("unfinished: 2 x tock.kd");
        assert_eq!(run.counts(), [[13, 10, 0, 3, 0]]);
        assert_rows_equal_log(&sandbox.csv("out/results_run.csv"), &sandbox.device_log());
    }
}

#[test]
fn hip_events_time_the_kernel_and_not_our_barrier() {
    let sandbox = Sandbox::new();
    let run = guest(&sandbox, "", "events 8").succeed();
    let log = sandbox.device_log();
    assert_rows_equal_log(&sandbox.csv("out/results_run.csv"), &log);
    let elapsed: Vec<u64> = run.stdout.lines().map(|line| line.parse().unwrap()).collect();
    let kernels = log.named("hold");
    assert_eq!((elapsed.len(), kernels.len()), (16, 16));
    // HIP may count from a marker just before the kernel, and to one just after it.
    let (starts, ends) = (kernels.numbers("start_ns"), kernels.numbers("end_ns"));
    for index in 1..15 {
        let (least, most) = (ends[index] - starts[index], starts[index + 1] - ends[index - 1]);
        let range = least - least / 500..=most;
        assert!(
            range.contains(&elapsed[index]),
            "launch {index}: HIP says {} ns, the device {range:?}",
            elapsed[index]
        );
    }
}

#[test]
fn a_forked_child_neither_writes_nor_holds_up_its_parents_trace() {
    let sandbox = Sandbox::new();
    let run = guest(&sandbox, "", "fork-late").succeed();
    sandbox.write("end", "");
    assert_eq!((run.counts(), rows_per_file(&sandbox)), (vec![[5, 5, 0, 0, 0]], vec![5]));
    assert!(!run.stderr.contains("warning"), "{run}");
}

#[test]
fn a_child_that_uses_the_gpu_gets_a_file_of_its_own() {
    let sandbox = Sandbox::new();
    guest(&sandbox, "", "fork-early").succeed();
    assert_eq!(rows_per_file(&sandbox), [2, 4]);
    for name in sandbox.list("out") {
        let results = sandbox.csv(&format!("out/{name}"));
        assert_rows_equal_log(&results, &sandbox.device_log_of(results.row(0).number("PID")));
    }
}

#[test]
fn a_program_that_replaces_itself_keeps_both_traces() {
    let sandbox = Sandbox::new();
    let mut running = guest(&sandbox, "", "exec").start();
    wait_for_rows(&sandbox, 2);
    sandbox.write("go", "");
    assert!(running.finish().status.success());
    assert_eq!(rows_per_file(&sandbox), [2, 5]);
}

#[test]
fn a_child_that_outlives_the_program_is_collected_to_its_end() {
    let sandbox = Sandbox::new();
    let mut running = guest(&sandbox, "", "outlive").start();
    wait_for_rows(&sandbox, 3);
    sandbox.write("leave", "");
    let run = running.finish();
    assert!(run.says("outlive the program").status.success());
    sandbox.write("go", "");
    wait_until("the child ends", || running.stderr().contains("7 submitted = 7 recorded"));
    assert_eq!(rows_per_file(&sandbox), [7]);
}

#[test]
fn kernels_of_exit_handlers_are_traced() {
    assert_eq!(guest(&Sandbox::new(), "", "static-destructor").succeed().counts(), [[3, 3, 0, 0, 0]]);
}

#[test]
fn the_library_alone_filters_and_writes_complete_files() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.by_hand(hip("launches"));
    let run =
        command.args(["stream", "50"]).env("OUTPUT_PATH", "out").env("ROCPROFILER_KERNEL_FILTER", "stencil").succeed();
    let (log, files) = (sandbox.device_log(), sandbox.list("out"));
    assert_eq!((run.counts(), files.len()), (vec![[log.len() as u64, 51, log.len() as u64 - 51, 0, 0]], 1));
    assert_rows_equal_log(&sandbox.csv(&format!("out/{}", files[0])), &log.named("stencil"));
}

#[test]
fn the_collector_of_the_library_alone_is_no_child_of_the_program() {
    for adopts_orphans in ["0", "1"] {
        let sandbox = Sandbox::new();
        let run =
            sandbox.by_hand(hip("guest")).args(["no-children", adopts_orphans]).env("OUTPUT_PATH", "out").succeed();
        assert_eq!((&*run.stdout, rows_per_file(&sandbox)), ("0 signals, wait gives -1\n", vec![3]), "{run}");
    }
}

#[test]
fn a_program_that_closes_our_descriptors_keeps_its_files_and_its_trace() {
    let sandbox = Sandbox::new();
    let variables = [("OUTPUT_PATH", "out"), ("OUT_FILE_NAME", "run")];
    let mut running = sandbox.by_hand(hip("guest")).arg("close-descriptors").envs(variables).start();
    wait_for_rows(&sandbox, 2);
    sandbox.write("go", "");
    let run = running.finish();
    assert_eq!((run.counts(), &*sandbox.read("own"), rows_per_file(&sandbox)), (vec![[5, 5, 0, 0, 0]], "", vec![5]));
}

#[test]
fn the_library_alone_warns_of_bad_settings_and_lets_the_program_run() {
    let sandbox = Sandbox::new();
    let run = sandbox.by_hand(hip("guest")).args(["ticks", "2"]).env("ROCPROFILER_TRACE_PERIOD", "soon").succeed();
    assert_eq!(run.says("ROCPROFILER_TRACE_PERIOD").stderr.matches("runs untraced").count(), 1);
    assert_eq!(sandbox.device_log().len(), 2);
}

#[test]
fn a_runtime_that_is_loaded_late_and_privately_is_traced() {
    let sandbox = Sandbox::new();
    let loader = Program::new("tests/programs/late_loader.cpp").link(["-ldl"]).build();
    let library = Program::new("tests/programs/guest.hip").link(["-shared"]).build();
    sandbox.profiler("-d out -o run").arg(loader).arg(library).args(["ticks", "6"]).succeed();
    assert_rows_equal_log(&sandbox.csv("out/results_run.csv"), &sandbox.device_log());
}

#[test]
fn we_bring_no_runtime_of_our_own_and_record_the_programs_runtime_and_gpu() {
    let sandbox = Sandbox::new();
    let mapped = sandbox.profiler("-d out cat /proc/self/maps").succeed().stdout;
    assert!(mapped.contains("librocprof_rs.so") && !mapped.contains("libhsa") && !mapped.contains("libamdhip"));

    let mut running = guest(&sandbox, "--plugin json", "two-halves 1").start();
    wait_for_line(&mut running, "half");
    let mapped = Process(running.child.id()).child_named("guest").unwrap().read("maps");
    let runtime = mapped.split_whitespace().find(|word| word.contains("libhsa-runtime64")).unwrap();
    sandbox.write("go", "");
    sandbox.write("end", "");
    assert!(running.finish().status.success());
    let trace = sandbox.read(&sandbox.file_ending_in("out", ".json"));
    let file = runtime.rsplit('/').next().unwrap();
    assert!(trace.contains(&format!("/{file}\"")) && trace.contains("(gfx90a, GPU-"), "{file} is not in {trace}");
}

#[test]
fn an_empty_trace_has_its_header_and_says_which_step_found_nothing() {
    let alone = Program::new("tests/programs/late_loader.cpp").link(["-static", "-Wl,--no-warnings"]).build();
    let sandbox = Sandbox::new();
    sandbox.profiler("-d out -o run").arg(alone).arg("missing").run().says("our library was not loaded");
    sandbox.profiler("-d out -o run true").succeed().says("no GPU runtime started");
    guest(&sandbox, "", "no-queue").succeed().says("created no GPU queue");
    guest(&sandbox, "--kernel-exclude-regex tick", "ticks 2").succeed().says("every dispatch was filtered out");
    assert_eq!(rows_per_file(&sandbox), [0]);
    if !["/dev/kfd", "/dev/nvidiactl"].iter().any(|device| std::path::Path::new(device).exists()) {
        sandbox.cli().args(["-d", "out"]).arg(hip("guest")).arg("no-queue").run().says("--simulate");
    }
}

#[test]
fn rows_wait_in_order_behind_one_long_kernel() {
    let sandbox = Sandbox::new();
    guest(&sandbox, "", "long-kernel 80000").succeed();
    let results = sandbox.csv("out/results_run.csv");
    assert_eq!((results.row(0).kernel(), results.len()), ("hold.kd", 88_001));
    assert_rows_equal_log(&results, &sandbox.device_log());
}

#[test]
fn streams_with_queues_of_their_own_come_and_go() {
    assert_eq!(guest(&Sandbox::new(), "", "cu-masks 400").succeed().counts(), [[400, 400, 0, 0, 0]]);
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn hip_still_names_the_kernel_that_failed() {
    let run = guest(&Sandbox::new(), "", "trap").run();
    assert!((run.stdout.clone() + &run.stderr).contains("Kernel Name: trap"), "{run}");
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn kernels_before_a_host_node_are_in_the_hip_trace() {
    let sandbox = Sandbox::new();
    let run = guest(&sandbox, "--hip-trace", "host-node").succeed();
    assert_eq!(sandbox.csv("out/hcc_ops_trace_run.csv").named("nothing").len(), 3);
    assert!(run.counts() == [[3, 3, 0, 0, 0]] && !run.stderr.contains("warning:"), "{run}");
}
