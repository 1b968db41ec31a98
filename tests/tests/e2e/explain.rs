//! `--explain` on programs with a planted fault, and on their twins.

use std::fs;
use std::path::PathBuf;

use rocprof_tests::{Program, Run, Sandbox, hip, source};
use serde_json::Value;

const PLANTED: &str = "tests/programs/planted.hip";
/// A busy machine can stop the simulated GPU for longer than any margin, but not every time.
const ATTEMPTS: usize = 6;

fn planted() -> PathBuf {
    Program::new(PLANTED).compile(["-g"]).build()
}

/// The explanation of one twin, and the nanoseconds that its loop took.
fn record(case: &str, twin: &str) -> (Value, f64) {
    let sandbox = Sandbox::new();
    let run = sandbox.profiler("--explain -d out").arg(planted()).args([case, twin]).succeed();
    let json = sandbox.cli().args(["explain", "out", "--json"]).succeed().stdout;
    (serde_json::from_str(&json).unwrap(), run.stdout.trim().parse().unwrap())
}

/// The loop's time without what the profiler added to it.
fn unprofiled((explanation, time): &(Value, f64)) -> f64 {
    time - explanation["overhead"].as_f64().unwrap()
}

/// What came of one run of each twin.
#[derive(Debug)]
struct Trial {
    /// The rules and savings of the faulty program's findings, up to the first that is not at the planted line.
    at_line: Vec<(String, f64)>,
    measured: f64,
    /// What the twin would save by the same rule, as a share of `measured`. Noise can give it a little.
    left_in_twin: f64,
}

fn trial(rule: &str) -> Trial {
    let is_marked = |line: &str| line.split_once("  // ").is_some_and(|it| it.1.split(' ').any(|word| word == rule));
    let line = fs::read_to_string(source(PLANTED)).unwrap().lines().position(is_marked).unwrap() + 1;
    let [faulty, fixed] = ["fault", "fixed"].map(|twin| record(rule, twin));
    let [found, left] = [&faulty, &fixed].map(|(explanation, _)| explanation["findings"].as_array().unwrap().iter());
    let saving = |finding: &Value| finding["saving"].as_f64().unwrap();
    let at_line = found.take_while(|it| it["place"].as_str().unwrap().ends_with(&format!("(planted.hip:{line})")));
    let measured = unprofiled(&faulty) - unprofiled(&fixed);
    Trial {
        at_line: at_line.map(|finding| (finding["rule"].as_str().unwrap().to_owned(), saving(finding))).collect(),
        measured,
        left_in_twin: left.filter(|finding| finding["rule"] == rule).map(saving).sum::<f64>() / measured,
    }
}

#[track_caller]
fn check_that(rule: &str, holds: impl Fn(&Trial) -> bool) {
    let trials = (0..ATTEMPTS).map(|_| trial(rule));
    let failures: Vec<_> = trials.take_while(|trial| !(holds(trial) && trial.left_in_twin < 0.05)).collect();
    assert!(failures.len() < ATTEMPTS, "{failures:#?}");
}

#[track_caller]
fn check(rule: &str) {
    check_that(rule, |trial| {
        trial
            .at_line
            .first()
            .is_some_and(|(first, saving)| first == rule && (saving / trial.measured - 1.0).abs() <= 0.15)
    });
}

#[test]
fn host_bound() {
    check("host_bound");
}

/// Launches take microseconds, so their margin is wide. Whenever the scheduler stops the loop between two of them, that
/// counts as host code at the same line.
#[test]
fn launch_bound() {
    check_that("launch_bound", |trial| {
        let saving: f64 = trial.at_line.iter().map(|(_, saving)| saving).sum();
        trial.at_line.iter().any(|(rule, _)| rule == "launch_bound") && (0.5..2.0).contains(&(saving / trial.measured))
    });
}

#[test]
fn frequent_sync() {
    check("frequent_sync");
}

#[test]
fn pageable_copy() {
    check("pageable_copy");
}

#[test]
fn allocation_in_loop() {
    check("allocation_in_loop");
}

#[test]
fn slow_kernel() {
    check("slow_kernel");
}

#[test]
fn one_flag_keeps_the_capture_and_prints_the_verdict() {
    let sandbox = Sandbox::new();
    let run = sandbox.profiler("--explain -d out").arg(planted()).args(["host_bound", "fault"]).succeed();
    let verdict = sandbox.cli().args(["explain", "out"]).succeed().stdout;
    run.says(&verdict).says("load_batch (planted.hip:");
    assert!(verdict.contains("simulated") && !verdict.contains("lacks") && !run.stderr.contains("warning"), "{run}");

    let flags = ["explain", "out", "--json", "--range", "step", "--what-if", "spin=3x"];
    let steps: Value = serde_json::from_str(&sandbox.cli().args(flags).succeed().stdout).unwrap();
    let number = |pointer: &str| steps.pointer(pointer).and_then(Value::as_f64).unwrap();
    assert_eq!((number("/gpus/0/kernels"), number("/gpus/0/kernels_in_ranges")), (10.0, 10.0));
    // Each step waits for its kernel, so two thirds of the kernels' time go, however long they took.
    let saved = number("/what_if/measured") - number("/overhead") - number("/what_if/predicted");
    assert!((saved / number("/gpus/0/causes/compute") - 2.0 / 3.0).abs() < 0.05, "{steps}");

    let refused = sandbox.cli().args(["explain", "out", "--range", "stop"]).run();
    assert_eq!(refused.says("there are 'load_batch', 'step'").status.code(), Some(2));
}

#[test]
fn queries_are_traced_only_if_calls_were_asked_for() {
    let counts = ["--explain", "--explain --hip-api"].map(|flags| {
        let sandbox = Sandbox::new();
        sandbox
            .profiler(&format!("{flags} -d out -o run --plugin file"))
            .arg(hip("launches"))
            .args(["stream", "2"])
            .succeed();
        let calls = sandbox.csv("out/hip_api_trace_run.csv");
        ["hipLaunchKernel", "__hipPushCallConfiguration"]
            .map(|function| calls.texts("Function").iter().filter(|&&it| it == function).count())
    });
    assert_eq!(counts, [[9, 0], [9, 9]]);
}
