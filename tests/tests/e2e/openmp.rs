//! `--ompt-trace`, against a mock of a runtime. `tests/tests/applications/openmp.rs` has LLVM's and GCC's.

use std::fs;

use rocprof_tests::{Run, Sandbox, source};
use serde_json::json;

use crate::nvidia_mock::compile;
use crate::tracing::kernel_library;

/// `flags` are for the runtime, and `tools` are linked after it.
fn with_runtime(name: &str, flags: &str, tools: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("omp.c", fs::read(source("tests/programs/mock_openmp.c")).unwrap());
    compile(&sandbox, "omp.c -shared -DTOOL -o libtool.so");
    compile(&sandbox, &format!("omp.c -shared{flags} {} -o {name}", kernel_library()));
    compile(&sandbox, &format!("omp.c -g -DPROGRAM -l:{name}{tools} -Wl,--allow-shlib-undefined -o program"));
    sandbox
}

#[test]
fn regions_have_their_lines_transfers_and_kernels() {
    let sandbox = with_runtime("libomptarget.so", "", "");
    let run = sandbox.profiler("-d out -o run --ompt-trace").arg("./program").succeed();
    assert!(!run.stderr.contains("warning:"), "{run}");
    let calls = sandbox.csv("out/ompt_trace_run.csv");
    let names = ["omp_target_data_transfer_to_device", "omp_target_data_associate", "omp_target_submit", "omp_target"];
    assert_eq!(calls.texts("Function"), names.repeat(2));
    let place = |comment: &str| {
        let line = sandbox.read("omp.c").lines().position(|line| line.ends_with(comment)).unwrap() + 1;
        format!("caller=main, location={}:{line}", sandbox.path("omp.c").canonicalize().unwrap().display())
    };
    let (arguments, first) = (calls.texts("Arguments"), "caller=step, location=/a;b/solve.c:41");
    let transfer = "bytes=4096, src_addr=0x10, src_device_num=-1, dest_addr=0x20, dest_device_num=0";
    assert_eq!(
        [arguments[0], arguments[2]],
        [format!("{transfer}, {first}"), format!("requested_num_teams=4, {first}")]
    );
    assert_eq!(arguments[7], format!("device_num=0, nowait=1, {}", place("Its stack must say.")));
    let regions = calls.filter(|row| row.text("Function") == "omp_target");
    assert_eq!(sandbox.csv("out/results_run.csv").numbers("Correlation_ID"), regions.numbers("Correlation_ID"));
}

#[test]
fn rocprofv3_takes_a_switch_or_parts() {
    let sandbox = with_runtime("libomptarget.so", "", "");
    for (index, (parts, rows)) in [("", 8), ("target task", 8), ("false", 0), ("mutex", 0)].into_iter().enumerate() {
        let mut command = sandbox.rocprofv3(&format!("--kernel-trace --ompt-trace {parts} -o {index}"));
        let run = command.arg("./program").succeed();
        assert_eq!(run.stderr.contains("only `target` is traced"), parts.contains("task") || parts == "mutex", "{run}");
        let count =
            sandbox.query(&format!("{index}_results.db"), "SELECT count(*) FROM regions WHERE category = 'OMPT'");
        assert_eq!(count, json!([[rows]]));
    }
}

#[test]
fn a_programs_own_tool_keeps_the_runtime() {
    let sandbox = with_runtime("libomptarget.so", "", " -ltool");
    let run = sandbox.profiler("-d out").arg("./program").succeed();
    assert!(run.stdout == "the program's tool\n" && !run.stderr.contains("warning:"), "{run}");
    let run = sandbox.profiler("-d out --ompt-trace").arg("./program").succeed();
    assert_eq!(run.says("the program has its own").stdout, "the program's tool\n");
}

#[test]
fn the_user_of_gccs_runtime_is_told_why_there_is_nothing() {
    let sandbox = with_runtime("libgomp.so.1", " -DWITHOUT_OMPT", "");
    // ROCm 6.3's folder has a real library of that name.
    let mut command = sandbox.profiler("-d out --ompt-trace env -u LD_LIBRARY_PATH ./program");
    command.succeed().says("GCC's runtime, libgomp, has no OMPT");
}
