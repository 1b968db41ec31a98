//! Programs that use HSA directly, in the ways that a shadow queue could get wrong.

use std::path::PathBuf;
use std::process::Command;

use rocprof_tests::{Finished, Program, Release, Run, Sandbox, Table, assert_rows_equal_log, hip};

fn program() -> PathBuf {
    Program::new("tests/programs/raw_hsa.cpp").link(["-lhsa-runtime64", "-ldl"]).build()
}

fn raw_hsa(sandbox: &Sandbox, flags: &str, mode: &str) -> Command {
    let mut command = sandbox.profiler(&format!("-d out -o run {flags}"));
    command.arg(program()).arg(mode).arg(hip("guest"));
    command
}

fn tool(name: &str, flags: &[&str]) -> PathBuf {
    Program::new(&format!("tests/programs/{name}.cpp")).compile(flags).link(["-shared"]).build()
}

/// Runs a mode whose rows must equal the device's log.
fn traced(mode: &str) -> (Table, Finished) {
    let sandbox = Sandbox::new();
    let run = raw_hsa(&sandbox, "", mode).succeed();
    let results = sandbox.csv("out/results_run.csv");
    assert_rows_equal_log(&results, &sandbox.device_log());
    (results, run)
}

fn traced_silently(mode: &str) -> Table {
    let (results, run) = traced(mode);
    assert!(!run.stderr.contains("warning"), "{run}");
    results
}

#[test]
fn more_packets_than_the_real_queue_holds_drain_without_another_doorbell() {
    assert_eq!(traced_silently("backlog").len(), 64);
}

#[test]
fn a_program_can_fill_its_queue_and_get_little_further_ahead() {
    for flags in ["", "--kernel-exclude-regex tick", "--pmc SQ_WAVES --kernel-include-regex hold --"] {
        let run = raw_hsa(&Sandbox::new(), flags, "fill").succeed();
        let fitted: Vec<u32> = run.stdout.lines().map(|line| line.parse().unwrap()).collect();
        // The GPU itself may have read the first two.
        assert!(fitted.len() == 2 && fitted.iter().all(|count| (2048..=2048 + 1024 + 2).contains(count)), "{run}");
    }
}

#[test]
fn times_are_read_from_a_borrowed_signal_before_it_is_reused_or_destroyed() {
    assert_eq!(traced_silently("reuse").len(), 200);
}

#[test]
fn kernels_that_share_a_signal_get_their_own_times_and_the_lost_overlap_is_reported() {
    let (results, run) = traced("shared-signal");
    assert_eq!(results.len(), 5);
    run.says("4 kernels waited for an earlier kernel");
}

#[test]
fn a_packet_belongs_to_the_thread_that_wrote_it_whoever_rings() {
    let (results, run) = traced("interleaved");
    assert_eq!(results.texts("TID"), [results.row(0).text("PID"), run.stdout.trim()]);
}

#[test]
fn names_stay_right_while_queues_and_executables_come_and_go() {
    let sandbox = Sandbox::new();
    assert_eq!(raw_hsa(&sandbox, "", "churn").succeed().counts(), [[64, 64, 0, 0, 0]]);
    let results = sandbox.csv("out/results_run.csv");
    assert_eq!([results.named("tick").len(), results.named("tock").len()], [32, 32]);
    for row in results.rows() {
        let same_thread = results.filter(|other| other.text("TID") == row.text("TID"));
        assert_eq!(same_thread.texts("Kernel_Name"), [row.kernel(); 16]);
    }
}

#[test]
fn a_runtime_that_is_shut_down_and_started_again_stays_traced() {
    let sandbox = Sandbox::new();
    raw_hsa(&sandbox, "", "restart").succeed();
    assert_eq!(sandbox.csv("out/results_run.csv").texts("Kernel_Name"), ["tick.kd", "tock.kd"]);
}

#[test]
fn a_cooperative_queue_is_shared_and_counted() {
    let sandbox = Sandbox::new();
    assert_eq!(raw_hsa(&sandbox, "", "cooperative").succeed().counts(), [[2, 2, 0, 0, 0]]);
    assert_eq!(sandbox.csv("out/results_run.csv").texts("Kernel_Name"), ["tick.kd", "tock.kd"]);
}

#[test]
fn a_priority_is_accepted_a_cu_mask_reaches_the_real_queue_and_timing_stays_on() {
    let unprofiled = Sandbox::new().unprofiled(program()).arg("properties").arg(hip("guest")).succeed();
    assert_eq!(traced("properties").1.stdout, unprofiled.stdout);
}

#[test]
fn a_forked_childs_exit_handlers_leave_the_parents_trace_alone() {
    assert_eq!(traced_silently("fork").len(), 2);
    let sandbox = Sandbox::new();
    let run = sandbox.by_hand(program()).arg("fork").arg(hip("guest")).env("OUTPUT_PATH", "out").succeed();
    assert_eq!((run.counts(), sandbox.list("out").len()), (vec![[2, 2, 0, 0, 0]], 1));
}

#[test]
fn a_queue_can_be_left_untraced() {
    let sandbox = Sandbox::new();
    let run = raw_hsa(&sandbox, "--untraced-queues 0,1", "two-queues").succeed();
    run.says("a queue is not traced").says("dispatched none to a traced queue");
    assert_eq!((sandbox.csv("out/results_run.csv").len(), sandbox.device_log().len()), (0, 2));
}

#[test]
fn a_kernel_in_flight_holds_up_neither_its_queues_end_nor_the_programs() {
    for mode in ["destroy-busy", "exit-busy"] {
        let run = raw_hsa(&Sandbox::new(), "", mode).succeed();
        assert_eq!(run.says("unfinished: 1 x hold.kd").counts(), [[2, 1, 0, 1, 0]]);
    }
}

#[test]
fn a_tool_below_us_is_kept_and_our_times_are_marked() {
    let sandbox = Sandbox::new();
    let run = raw_hsa(&sandbox, "", "two-queues").env("HSA_TOOLS_LIB", tool("other_tool", &[])).succeed();
    run.says("the other tool is loaded").says("another tool intercepts").says("2 kernels have times that may be");
    assert_eq!(run.counts(), [[2, 2, 0, 0, 0]]);
}

#[test]
fn beside_rocprofiler_sdk_only_the_kernels_that_it_traces_are_marked() {
    for (switch, marked) in [("set_active", 1), ("set_interposed", 0)] {
        let (sandbox, sdk) = (Sandbox::new(), tool("sdk_model", &[]));
        let mut command = raw_hsa(&sandbox, "--plugin file,json", "sdk");
        let run = command.env("HSA_TOOLS_LIB", &sdk).env("LD_PRELOAD", &sdk).env("SDK_SWITCH", switch).succeed();
        assert_eq!(run.counts(), [[3, 3, 0, 0, 0]]);
        assert_eq!(run.stderr.matches("warning: 1 kernels have times that may be").count(), marked, "{run}");
        assert_eq!(run.stderr.matches("warning:").count(), 2 * marked, "{run}");
        let (results, log) = (sandbox.csv("out/results_run.csv"), sandbox.device_log());
        assert_rows_equal_log(&results.named("tick"), &log.named("tick"));
        let trace = sandbox.read(&sandbox.file_ending_in("out", ".json"));
        assert!(trace.contains("libhsa-runtime64") && !trace.contains("sdk_model"), "{trace}");
    }
}

/// The summary's counts, for so many kernels that the counters' packets fill the queue behind an intercept queue.
fn counted_above_an_intercept_queue(kernels: &str, environment: &[(&str, &str)]) -> Vec<[u64; 5]> {
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler("-d out -o run --pmc SQ_WAVES");
    command.envs([("ROCPROF_SIM_EXECUTE", "0"), ("ROCPROF_SIM_LAG_NS", "20000")]).envs(environment.iter().copied());
    command.env("HSA_TOOLS_LIB", tool("sdk_model", &[])).env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
    command.arg(hip("guest")).args(["ticks", kernels]).succeed().counts()
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn counters_never_overfill_the_intercept_queue_of_a_tool_below_us() {
    assert_eq!(counted_above_an_intercept_queue("6000", &[]), [[6000, 6000, 0, 0, 0]]);
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn an_intercept_queue_that_loses_its_retry_to_a_late_read_index_still_drains() {
    let late = ("ROCPROF_SIM_READ_LAG_NS", "500000000");
    assert_eq!(counted_above_an_intercept_queue("6000", &[late]), [[6000, 6000, 0, 0, 0]]);
    // With so many kernels, only the program's very last packet is set aside, so that nothing seems to be in flight.
    let filter = ("ROCPROFILER_KERNEL_FILTER", "no_such_kernel");
    assert_eq!(counted_above_an_intercept_queue("8189", &[late, filter]), [[8189, 0, 8189, 0, 0]]);
}

#[test]
fn memory_from_hsa_or_openmp_can_leak_too() {
    let sandbox = Sandbox::new();
    // GCC's OpenMP serves device 0 from the host here.
    let mut command = sandbox.profiler("-d out -o run --fail-on-leak env -S LD_PRELOAD=${LD_PRELOAD}:libgomp.so.1");
    let run = command.arg(program()).arg("leak").arg(hip("guest")).run();
    let leaks = sandbox.csv("out/leaks_run.csv");
    assert_eq!(
        (leaks.texts("API"), leaks.numbers("Bytes")),
        (vec!["hsa_memory_allocate", "omp_target_alloc"], vec![4321, 77])
    );
    assert!(run.status.code() == Some(3) && !run.stderr.contains("HIP"), "{run}");
}

#[test]
fn a_valid_header_beyond_the_write_index_does_not_run() {
    assert_eq!(traced_silently("stale-header").texts("Kernel_Name"), ["tick.kd"]);
}

#[test]
fn the_read_index_is_never_ahead_of_the_gpus() {
    let sandbox = Sandbox::new();
    sandbox.unprofiled(program()).arg("read-index").arg(hip("guest")).succeed();
    assert_eq!(traced_silently("read-index").len(), 11);
}

#[test]
fn roctracers_switches_are_passed_on_and_steer_us_only_after_a_paused_start() {
    for (flags, rows) in [("--start-paused", &["tock.kd"][..]), ("", &["tick.kd", "tock.kd", "tick.kd"])] {
        let sandbox = Sandbox::new();
        let mut command =
            sandbox.profiler(&format!("-d out -o run {flags} env -S LD_PRELOAD=${{LD_PRELOAD}}:${{BEHIND_US}}"));
        command.env("BEHIND_US", tool("roctracer", &[])).arg(program()).arg("roctracer").arg(hip("guest"));
        assert_eq!(command.succeed().stdout, "start\nstop\n");
        assert_eq!(sandbox.csv("out/results_run.csv").texts("Kernel_Name"), rows);
    }
}

#[test]
fn queues_of_a_tool_above_us_pass_through_and_are_reported() {
    let sandbox = Sandbox::new();
    let mut command = raw_hsa(&sandbox, "", "two-queues");
    let other = tool("other_tool", &["-DPRIORITY=1000"]);
    if Release::current() == Release::System {
        command.env(
            "HSA_TOOLS_LIB",
            format!("{} {}", rocprof_tests::built("librocprof_rs.so").display(), other.display()),
        );
    } else {
        command.env("LD_PRELOAD", other);
    }
    command.succeed().says("the other tool is loaded").says("a queue is not traced, so its kernels are missing");
    assert_eq!(sandbox.device_log().len(), 2);
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn a_mock_of_rocm_10_is_traced_through_its_new_calls_and_packets() {
    let (sandbox, mock) = (Sandbox::new(), tool("newer_runtime", &[]));
    let run = raw_hsa(&sandbox, "", "newer").env("HSA_TOOLS_LIB", &mock).env("LD_PRELOAD", &mock).succeed();
    run.says("1 packets untraced");
    let results = sandbox.csv("out/results_run.csv");
    assert_rows_equal_log(&results, &sandbox.device_log());
    assert_eq!(results.numbers("Grid_Size"), [1, 6]);
}
