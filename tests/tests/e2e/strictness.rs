//! Where real GPUs are strict. Each program checks its own results, first alone and then under the tracer.

use std::path::PathBuf;

use rocprof_tests::{Finished, Program, Run, Sandbox, Table, assert_rows_equal_log};

type Variables<'a> = &'a [(&'a str, &'a str)];

fn program() -> PathBuf {
    Program::new("tests/programs/strictness.hip").link(["-lhsa-runtime64"]).build()
}

fn alone(mode: &str, simulator: Variables) -> Finished {
    Sandbox::new().unprofiled(program()).arg(mode).envs(simulator.iter().copied()).run()
}

fn traced(mode: &str, simulator: Variables) -> (Sandbox, Finished) {
    let sandbox = Sandbox::new();
    let run = sandbox.profiler("-d out -o run").arg(program()).arg(mode).envs(simulator.iter().copied()).run();
    (sandbox, run)
}

#[track_caller]
fn assert_ok(run: &Finished) {
    assert!(run.status.success() && run.stdout.ends_with("ok\n"), "{run}");
}

/// The program's rows, which are the device's dispatches one for one, and what it printed.
#[track_caller]
fn rows_of(mode: &str, simulator: Variables) -> (Table, String) {
    assert_ok(&alone(mode, simulator));
    let (sandbox, run) = traced(mode, simulator);
    assert_ok(&run);
    let results = sandbox.csv("out/results_run.csv");
    assert_rows_equal_log(&results, &sandbox.device_log());
    assert_eq!(run.counts(), [[results.len() as u64, results.len() as u64, 0, 0, 0]]);
    assert!(!run.stderr.contains("warning:"), "{run}");
    (results.program_kernels(), run.stdout)
}

#[track_caller]
fn assert_second_starts_within_first(rows: &Table) {
    assert_eq!(rows.texts("Kernel_Name"), ["wait_for_flag.kd", "add_one.kd"]);
    assert!(rows.row(1).number("Start_Timestamp") < rows.row(0).number("End_Timestamp"), "{rows:?}");
}

#[test]
fn a_kernel_can_read_the_queue_that_the_program_holds() {
    assert_eq!(rows_of("queue-pointer", &[]).0.texts("Kernel_Name"), ["read_queue.kd"]);
}

#[test]
fn the_program_is_told_its_kernels_times_and_not_a_barriers() {
    let (rows, stdout) = rows_of("barrier-times", &[]);
    let told: Vec<u64> = stdout.split_whitespace().map_while(|word| word.parse().ok()).collect();
    let (duration, kernel) = (told[1] - told[0], rows.row(0));
    assert!(duration.abs_diff(kernel.duration()) <= 100 + duration / 500, "{told:?} against {kernel:?}");
}

#[test]
fn kernels_without_the_barrier_bit_still_overlap() {
    assert_second_starts_within_first(&rows_of("overlap", &[]).0);
}

#[test]
fn kernels_with_signals_and_without_the_barrier_bit_still_overlap() {
    assert_second_starts_within_first(&rows_of("overlap-signalled", &[]).0);
}

#[test]
fn a_barrier_without_the_barrier_bit_still_signals_early() {
    assert_eq!(rows_of("early-barrier", &[]).0.texts("Kernel_Name"), ["wait_for_flag.kd"]);
}

#[test]
fn a_lagging_read_index_loses_nothing_over_ten_laps_of_the_ring() {
    let lagging = [("ROCPROF_SIM_READ_LAG_NS", "20000000")];
    assert_ok(&alone("read-index-lags-20-ms", &lagging));
    assert_eq!(rows_of("laps", &lagging).0.len(), 640);
}

#[test]
fn times_follow_a_drifting_clock() {
    // The clock strays by up to 318 µs over the program's two seconds, which is more than rows may.
    assert_eq!(rows_of("spread-out", &[("ROCPROF_SIM_DRIFT_PPM", "500")]).0.len(), 40);
}

#[test]
fn a_packet_waits_for_its_doorbell() {
    assert_eq!(rows_of("no-doorbell", &[]).0.len(), 1);
}

#[test]
fn a_kernel_that_rings_the_doorbell_is_served_and_its_child_traced() {
    assert_eq!(rows_of("kernel-rings", &[]).0.texts("Kernel_Name"), ["enqueue.kd", "add_one.kd"]);
}

#[test]
fn a_packet_that_a_kernel_puts_in_the_real_queue_runs_and_is_reported() {
    assert_ok(&alone("kernel-finds-queue", &[]));
    let (sandbox, run) = traced("kernel-finds-queue", &[]);
    assert_ok(&run);
    assert_eq!(sandbox.device_log().program_kernels().texts("kernel"), ["enqueue.kd", "add_one.kd", "add_one.kd"]);
    assert_eq!(sandbox.csv("out/results_run.csv").program_kernels().texts("Kernel_Name"), ["enqueue.kd", "add_one.kd"]);
    run.says("1 packet");
}

#[test]
fn the_runtime_finds_the_packet_that_needs_scratch_memory() {
    let (rows, _) = rows_of("scratch", &[]);
    assert!(rows.named("use_scratch").row(0).number("Scratch_Per_Workitem") >= 1024);
}

#[test]
fn memory_not_opened_to_the_gpu_faults_and_the_kernel_is_named_as_unfinished() {
    let aborting = [("HIP_SKIP_ABORT_ON_GPU_ERROR", "0")];
    for mode in ["heap-pointer", "heap-signal"] {
        assert!(!alone(mode, &aborting).says("Memory access fault by GPU node-1").status.success());
    }
    let (_, run) = traced("heap-pointer", &aborting);
    assert!(!run.says("Memory access fault by GPU node-1").status.success());
    assert_eq!(run.counts()[0][3], 1, "{run}");
    assert!(run.stderr.lines().any(|line| !line.starts_with("rocprof-sim") && line.contains("add_one")), "{run}");
}
