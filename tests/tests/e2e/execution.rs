//! The simulated GPU runs compiled kernels, and profiling leaves their results alone.

use std::path::Path;

use rocprof_tests::{Finished, Program, Release, Run, Sandbox, assert_rows_equal_log, hip};

/// Only ROCm 7.2 knows the MI300X.
pub fn models() -> &'static [&'static str] {
    if Release::current() == Release::Rocm72 { &["mi210", "mi300x"] } else { &["mi210"] }
}

/// Runs a program under the profiler, and checks that it succeeds and that its trace equals the device's log.
pub fn profiled(model: &str, program: &Path, arguments: &[&str]) -> Finished {
    let sandbox = Sandbox::new();
    let mut command = sandbox.cli();
    command.arg(format!("--simulate={model}")).args(["-d", "out", "-o", "run"]);
    let run = command.arg(program).args(arguments).succeed();
    assert_rows_equal_log(&sandbox.csv("out/results_run.csv"), &sandbox.device_log());
    run
}

fn passes_on_each_model(program: &Path, checks: usize) {
    for model in models() {
        assert_eq!(profiled(model, program, &[]).stdout, format!("{checks} of {checks} checks passed\n"));
    }
}

fn ending(mode: &str) -> Finished {
    let sandbox = Sandbox::new();
    // HIP 7.2 otherwise hides the runtime's report of a fault.
    sandbox
        .profiler("-d out -o run")
        .env("HIP_SKIP_ABORT_ON_GPU_ERROR", "0")
        .arg(hip("special_kernels"))
        .arg(mode)
        .run()
}

#[test]
fn arithmetic_agrees_with_the_cpu() {
    passes_on_each_model(&hip("arithmetic"), 186);
}

#[test]
fn lanes_waves_and_workgroups_cooperate() {
    passes_on_each_model(&hip("cooperation"), 38);
}

#[test]
fn a_kernel_that_spins_on_the_clock_is_traced_for_that_long() {
    let sandbox = Sandbox::new();
    sandbox.profiler("-d out -o run").arg(hip("special_kernels")).arg("spin").succeed();
    let rows = sandbox.csv("out/results_run.csv").named("spin_for_2_ms");
    assert_eq!(rows.len(), 9);
    // A busy host can only add time. Four workgroups that ran one after another would take 8 ms.
    let shortest = rows.rows().map(|row| row.duration()).min().unwrap();
    assert!((1_995_000..6_000_000).contains(&shortest), "{shortest} ns");
}

#[test]
fn a_kernel_can_print() {
    for model in models() {
        assert_eq!(profiled(model, &hip("special_kernels"), &["print"]).stdout, "lane 70 says 0.25\n");
    }
}

#[test]
fn denormals_are_flushed_only_if_the_kernel_asks() {
    let flushing =
        Program::new("tests/programs/special_kernels.hip").compile(["-fgpu-flush-denormals-to-zero"]).build();
    // Half of the smallest normal, then a third, by a division that has to change the mode and restore it.
    assert_eq!(profiled("mi210", &hip("special_kernels"), &["denormal"]).stdout, "0x1p-127 0x1.555556p-2\n");
    assert_eq!(profiled("mi210", &flushing, &["denormal"]).stdout, "0x0p+0 0x1.555556p-2\n");
}

#[test]
fn an_unknown_instruction_stops_the_program_and_names_the_kernel() {
    let run = ending("matrix");
    assert!(!run.status.success(), "{run}");
    run.says("unsupported instruction VALU opcode 0x3c2 [D3C2").says(" at pc 0x").says("multiply_matrices");
}

#[test]
fn a_bad_address_is_a_gpu_memory_fault() {
    let run = ending("wild");
    assert!(!run.status.success(), "{run}");
    run.says("Memory access fault by GPU").says("0x12345000");
}

#[test]
fn a_trap_fails_the_program() {
    let run = ending("abort");
    assert!(!run.status.success(), "{run}");
    run.says("trap 2").says("give_up");
}

/// The compiler of ROCm 5.2 cannot build it this way.
#[test]
#[ignore = "needs ROCm 7.2"]
fn unoptimised_code_cooperates_too() {
    passes_on_each_model(&Program::new("tests/programs/cooperation.hip").compile(["-O0"]).build(), 38);
}
