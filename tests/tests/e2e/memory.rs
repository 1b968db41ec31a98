//! `--memory-trace`: the peak, the memory track and leaks.

use std::fs;
use std::path::PathBuf;

use rocprof_test_traces::trace_sql;
use rocprof_tests::{Finished, Program, Run, Sandbox, Table, source};
use serde_json::json;

use crate::tracing::{kernel_library, perfetto_trace};

const SOURCE: &str = "tests/programs/leaks.hip";

fn program() -> Program {
    Program::new(SOURCE).compile(["-Xarch_host", "-g"])
}

fn leaks_of(sandbox: &Sandbox, program: PathBuf, flags: &str, mode: &str) -> (Table, Finished) {
    let run = sandbox.profiler(&format!("-d out -o run {flags}")).arg(program).arg(mode).run();
    (sandbox.csv("out/leaks_run.csv"), run)
}

fn leaks(flags: &str, mode: &str) -> (Table, Finished) {
    leaks_of(&Sandbox::new(), program().build(), flags, mode)
}

fn line_marked(comment: &str) -> u64 {
    fs::read_to_string(source(SOURCE)).unwrap().lines().position(|line| line.ends_with(comment)).unwrap() as u64 + 1
}

#[test]
fn both_typical_leaks_are_reported_with_their_function_and_line() {
    let sandbox = Sandbox::new();
    let (leaks, run) =
        leaks_of(&sandbox, program().build(), "--memory-trace --plugin file --plugin perfetto", "typical");
    assert!(run.status.success() && !run.stderr.contains("warning:"), "{run}");
    assert_eq!(leaks.texts("Kind"), ["device_memory", "graph"]);
    assert_eq!(leaks.texts("API"), ["hipMalloc", "hipGraphCreate"]);
    assert_eq!(leaks.numbers("Bytes"), [1_000_003, 0]);
    assert_eq!(leaks.texts("Function"), ["forgets_to_free()", "captures(bool)"]);
    assert_eq!(leaks.numbers("Line"), ["// forgotten", "// overwritten"].map(line_marked));
    assert!(leaks.rows().all(|row| row.text("File").ends_with(SOURCE) && row.text("Stack").contains(" <- main at ")));
    run.says("peak memory on device 0: 4000003 bytes")
        .says("2 leaks of 1000003 bytes")
        .says("in forgets_to_free() at ");
    assert_eq!(sandbox.csv("out/results_run.csv").named("step").len(), 1);

    let track = "SELECT name, cast(value AS int) FROM counter JOIN track ON track.id = track_id ORDER BY ts";
    let expected = [3_000_000, 4_000_003, 1_000_003].map(|bytes| json!(["Device 0 Memory (bytes)", bytes]));
    assert_eq!(trace_sql(&perfetto_trace(&sandbox), [track]), [json!(expected)]);
}

#[test]
fn clean_programs_report_none() {
    for mode in ["clean", "reset"] {
        let (leaks, run) = leaks("--fail-on-leak", mode);
        assert!(leaks.is_empty() && run.says("no leaks").status.success(), "{mode}: {leaks:?}\n{run}");
    }
}

#[test]
fn what_a_library_frees_as_it_is_unloaded_is_no_leak() {
    let program = program().link(["-Wl,--no-as-needed", &kernel_library()]).build();
    let (leaks, run) = leaks_of(&Sandbox::new(), program.clone(), "--fail-on-leak", "library");
    assert!(leaks.is_empty() && run.says("device 0: 4096 bytes").status.success(), "{leaks:?}\n{run}");
    let sandbox = Sandbox::new();
    let run = sandbox.by_hand(program).env("ROCPROFILER_MEMORY_TRACE", "1").arg("library").succeed();
    run.says("device 0: 4096 bytes").says("no leaks");
}

#[test]
fn each_kind_has_its_requested_bytes_even_while_paused() {
    let (leaks, run) = leaks("--memory-trace --selected-regions", "each");
    let memory = ["device_memory", "device_memory", "device_memory", "host_memory", "managed_memory"];
    assert_eq!(leaks.texts("Kind"), [&memory[..], &["stream", "event", "graph", "graph_exec"]].concat());
    assert_eq!(leaks.numbers("Bytes"), [11, 100 * 3, 7 * 5 * 3, 13, 17, 0, 0, 0, 0]);
    assert_eq!(leaks.texts("Function"), ["one_of_each(bool)"; 9]);
    run.says("peak memory on device 0: 433 bytes");
}

#[test]
fn an_arrays_bytes_follow_from_its_format() {
    assert_eq!(leaks("--memory-trace", "arrays").0.numbers("Bytes"), [10 * 3 * 8, 4 * 3 * 2 * 8, 5 * 7 * 4]);
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn a_pools_allocations_count_and_its_reserve_does_not() {
    let (leaks, run) = leaks("--memory-trace", "pool");
    assert_eq!((leaks.texts("API"), leaks.numbers("Bytes")), (vec!["hipMallocAsync"], vec![77]));
    run.says("peak memory on device 0: 155 bytes");
}

#[test]
fn fail_on_leak_sets_the_status_unless_the_program_failed() {
    assert_eq!(leaks("--fail-on-leak --quiet", "typical").1.says("--fail-on-leak: 2 leaks").status.code(), Some(3));
    assert_eq!(leaks("--fail-on-leak", "failing").1.status.code(), Some(7));
}

#[test]
fn a_killed_program_lists_what_it_held_and_says_so() {
    let (leaks, run) = leaks("--memory-trace", "killed");
    assert_eq!(leaks.texts("Function"), ["forgets_to_free()"]);
    run.says("did not exit normally");
}

#[test]
fn names_are_never_guessed() {
    let sandbox = Sandbox::new();
    let without = |strip_flag| {
        let stripped = sandbox.path("app");
        std::process::Command::new("strip").args([strip_flag, "-o"]).arg(&stripped).arg(program().build()).succeed();
        leaks_of(&sandbox, stripped, "--memory-trace --plugin capture", "typical").0
    };
    let leaks = without("--strip-all");
    assert!(leaks.len() == 2 && leaks.rows().all(|row| row.text("Function").starts_with("app+0x")), "{leaks:?}");
    fs::remove_dir_all(sandbox.path("out")).unwrap();
    let leaks = without("--strip-debug");
    assert_eq!(
        (leaks.texts("Function"), leaks.texts("Line")),
        (vec!["forgets_to_free()", "captures(bool)"], vec![""; 2])
    );

    let capture = sandbox.list("out").into_iter().find(|name| !name.ends_with(".csv")).unwrap();
    let convert =
        || sandbox.cli().args(["convert", "-d", "again", "-o", "run"]).arg(format!("out/{capture}")).succeed();
    convert();
    assert_eq!(sandbox.read("again/leaks_run.csv"), sandbox.read("out/leaks_run.csv"));
    fs::copy(program().build(), sandbox.path("app")).unwrap();
    convert().says("has changed since the run");
    assert!(sandbox.csv("again/leaks_run.csv").row(0).text("Function").starts_with("app+0x"));
}

#[test]
fn known_leaks_are_suppressed_and_counted() {
    let sandbox = Sandbox::new();
    sandbox.write("one.supp", "\u{feff}# Ours.\r\n\r\nleak:^forgets_*()$\r\nleak:no_such_function\r\n");
    sandbox.write("other.supp", "leak:leaks.hip\n");
    sandbox.write("bad.supp", "leak:a\nforgets_to_free\n");
    let with = |files: &str| leaks_of(&sandbox, program().build(), &format!("--fail-on-leak {files}"), "typical");

    let (leaks, run) = with("--leak-suppressions one.supp");
    assert_eq!((leaks.texts("Kind"), run.status.code()), (vec!["graph"], Some(3)));
    run.says("suppressed: 1 leak of 1000003 bytes, by leak:^forgets_*()$");
    let (leaks, run) = with("--leak-suppressions one.supp --leak-suppressions other.supp");
    assert!(leaks.is_empty() && run.says("no leaks but those that are suppressed").status.success(), "{run}");
    with("--leak-suppressions bad.supp").1.says("bad.supp: line 2: 'forgets_to_free' is not leak:PATTERN");
}
