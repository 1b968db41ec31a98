//! A trace is whole however early the program starts its work, and however it leaves.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;

use rocprof_tests::{Program, Run, Sandbox, Table, assert_rows_equal_log, hip};

#[test]
fn work_in_constructors_exit_handlers_and_destructors_gets_rows_and_counters() {
    let library = Program::new("tests/programs/outside_main.hip").link(["-shared"]).build();
    let program = Program::new("tests/programs/empty.cpp").link([library.to_str().unwrap()]).build();
    let sandbox = Sandbox::new();
    let run = sandbox.profiler("-d out -o run --roctx-trace --pmc SQ_WAVES").arg(&program).succeed();
    let results = sandbox.csv("out/pmc_1/results_run.csv");
    assert_eq!(results.texts("SQ_WAVES"), ["1.000000", "2.000000", "3.000000"], "{run}");
    assert_rows_equal_log(&results, &sandbox.device_log());
    assert_eq!(sandbox.csv("out/pmc_1/roctx_trace_run.csv").texts("Message"), ["start-up"]);

    let run = sandbox.by_hand(&program).env("OUTPUT_PATH", "alone").env("ROCPROFILER_KERNEL_TRACE", "1").succeed();
    assert_eq!(run.counts(), [[3, 3, 0, 0, 0]]);
}

/// `ROCPROF_TEST_MIXES=400` is the full check. The two lists have no common factor, so every pair comes up.
#[test]
fn rows_equal_the_log_for_any_mix_of_streams_threads_graphs_forks_flags_and_endings() {
    let endings = ["_exit", "return", "execl", "quick_exit", "kill", "execvp", "handler", "_Exit"];
    let flags = ["", "--hip-trace", "--pmc SQ_WAVES", "--graph-trace", "--sys-trace", "--memory-trace", "--hsa-trace"];
    for seed in 0..std::env::var("ROCPROF_TEST_MIXES").map_or(16, |count| count.parse().unwrap()) {
        let (sandbox, ending, flags) = (Sandbox::new(), endings[seed % endings.len()], flags[seed % flags.len()]);
        let mut command = sandbox.profiler(&format!("-d out --kernel-trace {flags}"));
        let run = command.arg(hip("mixed")).args([&seed.to_string(), ending]).run();
        println!("seed {seed}, {ending}, {flags}: {run}");
        assert!(if ending == "kill" { run.status.signal() == Some(libc::SIGKILL) } else { run.status.success() });
        assert!(run.counts().iter().all(|&[all, recorded, _, unfinished, _]| all == recorded + unfinished));
        assert_eq!(run.counts().len(), sandbox.list("device").len());
        for log in sandbox.list("device") {
            let pid = log.trim_matches(|letter: char| !letter.is_ascii_digit());
            let folder = if flags.contains("--pmc") { "out/pmc_1" } else { "out" };
            let results = sandbox.csv(&format!("{folder}/results_{pid}.csv"));
            let log = sandbox.device_log_of(pid.parse().unwrap());
            let serials = |table: &Table, column| table.numbers(column).into_iter().collect::<BTreeSet<_>>();
            assert!(serials(&results, "Grid_Size").is_subset(&serials(&log, "grid")));
            if ending != "kill" {
                assert_rows_equal_log(&results.named("work"), &log.named("work"));
            }
        }
    }
}

#[test]
fn a_file_size_limit_too_small_for_the_ring_is_status_74() {
    let sandbox = Sandbox::new();
    let run = sandbox.profiler("-d out prlimit --fsize=4000000").arg(hip("guest")).args(["ticks", "2"]).run();
    assert_eq!((run.says("ulimit -f").status.code(), sandbox.device_log().len()), (Some(74), 2));
}

#[test]
fn a_leak_check_that_saw_no_runtime_fails() {
    let run = Sandbox::new().profiler("-d out --fail-on-leak true").run();
    assert!(run.says("cannot check for leaks").status.code() == Some(3) && !run.stderr.contains("no leaks"), "{run}");
}
