//! `--launch-stacks`: who asked for each piece of GPU work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use rocprof_tests::{Finished, Program, Run, Sandbox, built, source};

use crate::nvidia_mock::{compile, profile, records, with_mock};
use crate::tracing::kernel_library;

const SOURCE: &str = "tests/programs/stacks.hip";
const FLAGS: &str = "--launch-stacks -d . -o run --plugin file,capture";
const API_CALL: u16 = 20;
const CALL_STACK: u16 = 31;

/// Each line of the folded file: the frames and the work, and the nanoseconds.
fn folded(sandbox: &Sandbox) -> BTreeMap<String, u64> {
    let text = sandbox.read("stacks_run.folded");
    text.lines()
        .map(|line| line.rsplit_once(' ').unwrap())
        .map(|(stack, time)| (stack.into(), time.parse().unwrap()))
        .collect()
}

/// The time of the one line that holds these parts, in this order.
#[track_caller]
fn time_of(lines: &BTreeMap<String, u64>, parts: &[&str]) -> u64 {
    let has_parts = |stack: &str| parts.iter().try_fold(stack, |rest, part| Some(rest.split_once(part)?.1)).is_some();
    let found: Vec<_> = lines.iter().filter(|(stack, _)| has_parts(stack)).collect();
    assert_eq!(found.len(), 1, "{parts:?} in {lines:#?}");
    *found[0].1
}

fn at(function: &str, comment: &str) -> String {
    let line = fs::read_to_string(source(SOURCE)).unwrap().lines().position(|line| line.ends_with(comment)).unwrap();
    format!("{function} (stacks.hip:{})", line + 1)
}

#[test]
fn gpu_time_goes_to_the_lines_that_asked_for_it_and_a_capture_keeps_their_names() {
    let sandbox = Sandbox::new();
    fs::copy(Program::new(SOURCE).compile(["-Xarch_host", "-g"]).build(), sandbox.path("app")).unwrap();
    let run = sandbox.profiler(FLAGS).arg("./app").succeed();
    assert!(!run.stderr.contains("warning:"), "{run}");
    run.says(&format!("% of GPU time is from {}", at("smooth", "// smooths")));

    let (lines, kernels) = (folded(&sandbox), sandbox.csv("results_run.csv"));
    let path = [at("main", "// loops"), at("Solver::step", "// steps"), at("smooth", "// smooths")].join(";");
    let scales = kernels.named("scale");
    assert_eq!(time_of(&lines, &[&path, "[GPU] scale(float*)"]), scales.rows().map(|row| row.duration()).sum::<u64>());
    let shifts = kernels.named("shift");
    assert_eq!(time_of(&lines, &["std::thread", &at("", "// threads"), "[GPU] shift"]), shifts.row(0).duration());
    assert_eq!(time_of(&lines, &[&at("from_a_graph", "// replays"), "[GPU] shift"]), shifts.row(1).duration());
    time_of(&lines, &[&format!("{};[GPU] Fill", at("main", "// fills"))]);
    time_of(&lines, &[&format!("{};[GPU] Copy", at("main", "// copies"))]);
    assert_eq!((lines.len(), scales.len()), (5, 5), "{lines:#?}");

    let mut stacks = BTreeMap::<_, BTreeSet<_>>::new();
    let calls = sandbox.csv("hip_api_trace_run.csv");
    for (function, words) in calls.texts("Function").into_iter().zip(records(&sandbox, API_CALL)) {
        stacks.entry(function).or_default().extend(Some(words[7] as u32).filter(|&stack| stack != 0));
    }
    let functions = ["hipLaunchKernel", "hipDeviceSynchronize", "hipMalloc", "hipStreamCreate"];
    assert_eq!(functions.map(|function| stacks[function].len()), [3, 2, 1, 0]);
    assert_eq!(records(&sandbox, CALL_STACK).len(), stacks.values().flatten().count());

    fs::remove_file(sandbox.path("app")).unwrap();
    let capture = sandbox.file_ending_in(".", ".rpcap");
    let converted = sandbox.cli().args(["convert", "-d", "again", "-o", "run", &capture]).succeed();
    assert!(!converted.stderr.contains("warning:"), "{converted}");
    for name in ["stacks_run.folded", "stacks_run.pb.gz"] {
        assert_eq!(fs::read(sandbox.path("again").join(name)).unwrap(), fs::read(sandbox.path(name)).unwrap());
    }
}

fn run_script(python: &Path) -> (BTreeMap<String, u64>, Finished) {
    let (sandbox, script) = (Sandbox::new(), source("tests/programs/stacks.py"));
    let mut command = sandbox.profiler(FLAGS);
    let run = command.env("PYTHONUTF8", "1").arg(python).arg(script).arg(kernel_library()).succeed();
    (folded(&sandbox), run)
}

fn check_frames_of(python: &Path) {
    let (lines, run) = run_script(python);
    assert!(!run.stderr.contains("warning:"), "{run}");
    let is_python = |frame: &&str| [".py:", "(a:", "(模型:"].iter().any(|file| frame.contains(file));
    let python_frames = |stack: &String| stack.split(';').filter(is_python).collect::<Vec<_>>().join(";");
    let found: BTreeSet<_> = lines.keys().map(python_frames).collect();
    assert_eq!(found, run.stdout.lines().map(str::to_owned).collect(), "{python:?}");
    assert_eq!(found.len(), 7);
    time_of(&lines, &["<module> (", "qsort", ";compare (stacks.py", ";launch (stacks.py", ";launch;", "[GPU] work"]);
    assert!(!lines.keys().any(|stack| stack.contains("_PyEval")), "{lines:#?}");
    run.says("% of GPU time is from launch (stacks.py:");
}

#[test]
fn python_frames_are_those_of_a_traceback_and_lie_among_the_native_ones() {
    check_frames_of(Path::new("python3"));
}

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_each_python_frames_are_read_or_their_lack_is_told() {
    let install = |package: &str| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join(package.replace('=', "-"));
        if !prefix.join("bin/python3").exists() {
            Command::new("micromamba")
                .args(["create", "-qy", "-c", "conda-forge", package, "-p"])
                .arg(&prefix)
                .succeed();
        }
        prefix.join("bin/python3")
    };
    (10..=14).for_each(|minor| check_frames_of(&install(&format!("python=3.{minor}"))));
    let (lines, run) = run_script(&install("python-freethreading=3.13"));
    run.says("stacks have no Python frames: this build of Python 3.13");
    assert!(!lines.is_empty() && lines.keys().all(|it| it.contains(";launch;") && !it.contains(".py:")), "{lines:#?}");
}

fn hazards(mode: &str) -> BTreeMap<String, u64> {
    let sandbox = with_mock();
    sandbox.write("hazards.c", fs::read(source("tests/programs/stack_hazards.c")).unwrap());
    compile(&sandbox, "hazards.c -O2 -pthread -ldl -l:libcuda.so.1 -l:libcupti.so.13 -o hazards");
    for name in ["first", "second"] {
        compile(&sandbox, &format!("hazards.c -O2 -shared -DPLUGIN={name} -l:libcuda.so.1 -o {name}.so"));
    }
    let mut command = Command::new(built("rocprof-rs"));
    command.current_dir(sandbox.path("")).args(FLAGS.split(' ')).args(["./hazards", mode]).succeed();
    folded(&sandbox)
}

#[test]
fn odd_stacks_are_followed_as_far_as_they_are_sound() {
    let lines = hazards("shapes");
    assert_eq!(time_of(&lines, &["_start;", ";main;realigned;leaf;[GPU] kernel"]), 1000);
    assert_eq!(time_of(&lines, &[";coroutine;leaf;[GPU] kernel"]), 1000);
    assert_eq!(lines[&format!("{}leaf;[GPU] kernel", "recurse;".repeat(255))], 1000);
    assert_eq!(lines["misleading;leaf;[GPU] kernel"], 2000);
}

#[test]
fn libraries_that_take_turns_at_one_address_keep_their_names() {
    let lines = hazards("plugins");
    let callers = ["load;enter;first;", "load;enter;second;", "main;leaf;"];
    assert_eq!(callers.map(|caller| time_of(&lines, &[caller])), [100_000, 100_000, 200_000]);
}

#[test]
fn the_drivers_calls_have_rows_and_stacks_unless_the_runtime_made_them() {
    let sandbox = with_mock();
    profile(&sandbox, "--launch-stacks --plugin file,capture", "driver").succeed();
    let (table, calls) = (sandbox.csv("cuda_api_trace_run.csv"), records(&sandbox, API_CALL));
    let describe = |(name, words): (_, Vec<u64>)| {
        (name, (words[4] >> 32).checked_sub(1), words[5], words[6], words[7] as u32 != 0)
    };
    assert_eq!(
        table.texts("Function").into_iter().zip(calls).map(describe).collect::<Vec<_>>(),
        [
            ("cudaLaunchKernel", Some(13), 0, 0, true),
            ("cuMemAlloc", None, 0, 1000, true),
            ("cuLaunchKernel", Some(13), 0, 0, true),
            ("cuLaunchKernelEx", Some(14), 0, 0, true),
            ("cuMemcpyHtoD_ptds", Some(8), 0, 500, true),
            ("cuMemsetD32Async", Some(14), 0, 4 * 25, true),
            ("cuEventRecord", Some(13), 0xe0, 0, false),
            ("cuStreamSynchronize", Some(7), 0, 0, true),
        ]
    );
    let launches = table.filter(|row| row.text("Function").contains("Launch"));
    assert_eq!(sandbox.csv("results_run.csv").numbers("Correlation_ID"), launches.numbers("Correlation_ID"));
    let lines = folded(&sandbox);
    assert_eq!(["scale", "triton", "cublas"].map(|name| time_of(&lines, &["_start;", name])), [10_000, 20_000, 30_000]);

    for (flag, rows) in [("--cuda-driver-api", 8), ("--sys-trace", 1)] {
        profile(&sandbox, flag, "driver").succeed();
        assert_eq!(sandbox.csv("cuda_api_trace_run.csv").len(), rows);
    }
}
