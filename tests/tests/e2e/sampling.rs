//! `--sample`, against the device's log. `cli/tests/formats` tests the statistics on known durations.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rocprof_tests::{Finished, Program, Run, Sandbox, Table};

use crate::guest::{guest, wait_for_line};
use crate::nvidia_mock;
use crate::tracing::kernel_library;

/// Part of the name of each kernel of `launches.hip`, and of its symbol.
const KERNELS: [(&str, &str); 3] = [("scale(", "5scaleP"), ("stencil", "stencil"), ("scale_tail", "scale_tail")];

fn launches(sandbox: &Sandbox, flags: &str, words: &str) -> Command {
    let mut command = sandbox.profiler(&format!("--stats -d out -o run {flags}"));
    command
        .env("ROCPROF_SIM_EXECUTE", "0")
        .arg(Program::new("tests/programs/launches.hip").build())
        .args(words.split(' '));
    command
}

fn statistics(sandbox: &Sandbox, name: &str) -> Table {
    sandbox.csv("out/stats_run.csv").filter(|row| row.text("Name").contains(name))
}

/// Of a run that lost and filtered out nothing.
#[track_caller]
fn assert_counts(run: &Finished, submitted: usize, recorded: usize) {
    let rest = format!("0 filtered out + 0 unfinished + 0 lost + {} only counted", submitted - recorded);
    run.says(&format!(": {submitted} submitted = {recorded} recorded + {rest}"));
}

#[test]
fn each_kernel_is_counted_exactly_however_it_is_launched_and_the_program_ends() {
    for words in ["stream 3000", "threads 800", "graph 300 10", "kill 3000", "quick 3000"] {
        let sandbox = Sandbox::new();
        let run = launches(&sandbox, "--sample 30", words).run();
        assert_eq!(run.status.signal(), words.starts_with("kill").then_some(libc::SIGKILL), "{run}");
        let (log, rows) = (sandbox.device_log(), sandbox.csv("out/results_run.csv"));
        assert_counts(run.says("times are estimates").says("±"), log.len(), rows.len());
        for (name, symbol) in KERNELS {
            let (statistics, calls, timed) =
                (statistics(&sandbox, name), log.named(symbol).len(), rows.named(name).len());
            assert_eq!(
                [statistics.numbers("Calls"), statistics.numbers("TimedCalls")],
                [[calls as u64], [timed as u64]]
            );
            // The loop has three kernels, so every 30th dispatch would always be the same one. 48 of the first 256 are timed.
            assert!(timed.abs_diff(48 + (calls - 256) / 30) <= 1, "{words}: {timed} of {calls} x {name}");
        }
    }
}

#[test]
fn the_error_bars_cover_the_devices_totals() {
    // A busy host makes a few kernels a hundred times as long, which no sample is sure to meet. So runs are repeated
    // until most bars have covered; those of a wrong estimate never would.
    let (mut covered, mut all) = (0, 0);
    while all < 6 || 2 * covered <= all {
        assert!(all < 60, "{covered} of {all} cover");
        let sandbox = Sandbox::new();
        launches(&sandbox, "--sample 4", "stream 600").env("ROCPROF_SIM_SKIP", "stencil=300us;scale=100us").succeed();
        for (name, symbol) in KERNELS {
            let (statistics, log) = (statistics(&sandbox, name), sandbox.device_log().named(symbol));
            let truth: u64 = log.rows().map(|row| row.number("end_ns") - row.number("start_ns")).sum();
            let [estimate, error] = ["TotalDurationNs", "TotalErrorNs"].map(|column| statistics.row(0).number(column));
            // The second term is how closely any row agrees with the log.
            covered += u32::from(estimate.abs_diff(truth) <= error + truth / 500 && error < truth);
            all += 1;
        }
    }
}

#[test]
fn filters_come_first_and_passes_count_the_same_launches() {
    let sandbox = Sandbox::new();
    let flags = "--sample 10 --kernel-include-regex stencil --pmc SQ_WAVES --pmc GRBM_COUNT";
    let run = launches(&sandbox, flags, "stream 199").succeed();
    let passes = ["pmc_1", "pmc_2"].map(|pass| sandbox.csv(&format!("out/{pass}/results_run.csv")));
    assert_eq!(passes[0].numbers("Dispatch_ID"), passes[1].numbers("Dispatch_ID"));
    assert!(passes[0].rows().all(|row| row.kernel().contains("stencil") && row.float("SQ_WAVES") == 4.0));
    assert!(!run.says(&format!("+ {} only counted", 200 - passes[0].len())).stderr.contains("warning"), "{run}");
    assert_eq!(sandbox.csv("out/pmc_joined_run.csv").len(), passes[0].len());
}

#[test]
fn each_label_is_counted_by_itself_and_those_past_the_limit_are_all_timed() {
    let (sandbox, library) = (Sandbox::new(), kernel_library());
    let script = format!(
        "import ctypes; gpu, x = ctypes.CDLL('{library}'), ctypes.CDLL(None)\n\
         for name in ['odd', 'even'] * 300 + list(map(str, range(8192))) + ['late'] * 100:\n  \
           x.roctxRangePushA(name.encode()); gpu.launch(1); x.roctxRangePop()"
    );
    let mut command = sandbox.profiler("--sample 10 --kernel-rename --stats --basenames -d out -o run");
    command.env("ROCPROF_SIM_EXECUTE", "0").args(["python3", "-c", &script]).succeed().says("tells 8192 kernels");
    let [odd, even, late] = ["odd", "even", "late"]
        .map(|name| ["Calls", "TimedCalls"].map(|it| statistics(&sandbox, name).row(0).number(it)));
    // 40 of the first 128 are timed, and then one in ten.
    assert!(
        [odd, even].iter().all(|counts| matches!(counts, [300, 57 | 58])) && late == [100, 100],
        "{odd:?} {late:?}"
    );
}

#[test]
fn counts_outlive_the_collector() {
    let sandbox = Sandbox::new();
    let mut command = guest(&sandbox, "--sample 50 --stats", "two-halves 5000");
    let mut running = command.env("ROCPROF_SIM_EXECUTE", "0").start();
    wait_for_line(&mut running, "half");
    crate::guest::wait_for_rows(&sandbox, 3);
    running.collector().signal(libc::SIGKILL);
    _ = ["go", "end"].map(|name| sandbox.write(name, ""));
    assert_counts(&running.finish(), 5003, sandbox.csv("out/results_run.csv").len());
    assert_eq!(statistics(&sandbox, "").numbers("Calls"), [5003]);
}

#[test]
fn what_a_sample_would_falsify_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("input.txt", "range: 1:5\n");
    for flag in ["--explain", "--graph-trace", "--launch-stacks", "-i input.txt"] {
        let run = sandbox.profiler(&format!("--sample 10 {flag} touch ran")).run();
        assert_eq!(run.says("--sample cannot go with").status.code(), Some(2));
    }
    for number in ["0", "1000001", "often"] {
        assert_eq!(sandbox.profiler(&format!("--sample {number} touch ran")).run().status.code(), Some(2));
    }
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn on_nvidia_it_says_that_only_output_is_saved() {
    let sandbox = nvidia_mock::with_mock();
    let run = nvidia_mock::profile(&sandbox, "--sample 10", "turns").succeed();
    assert_eq!(run.says("saves output and not the program's time").counts(), [[7, 7, 0, 0, 0]]);
}
