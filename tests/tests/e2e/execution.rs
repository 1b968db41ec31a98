//! The simulated GPU runs compiled kernels, and profiling leaves their results alone.

use std::collections::HashSet;
use std::path::Path;

use rocprof_sim_isa::{Arch, mnemonic};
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
    let run = ending("cube");
    assert!(!run.status.success(), "{run}");
    run.says("unsupported instruction v_cubeid_f32 [D1C4").says(" at pc 0x").says("pick_cube_face");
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

/// The first word of each encoding with opcode 0, and the opcode's place and limit. Flat is in its global segment.
const ENCODINGS: [(u32, u32, u32); 14] = [
    (0x0000_0100, 25, 62),
    (0x7e00_0100, 9, 128),
    (0x8000_0000, 23, 96),
    (0xb000_0000, 23, 29),
    (0xbe80_0000, 8, 256),
    (0xbf00_0000, 16, 128),
    (0xbf80_0000, 16, 128),
    (0xc000_0000, 18, 256),
    (0xd000_0000, 16, 1024),
    (0xd800_0000, 17, 256),
    (0xdc00_8000, 18, 128),
    (0xe000_0000, 18, 128),
    (0xe800_0000, 15, 16),
    (0xf000_0100, 18, 128),
];

#[test]
#[ignore = "needs ROCm 7.2"]
fn every_opcode_has_the_name_that_llvm_gives_it() {
    let firsts =
        ENCODINGS.iter().flat_map(|&(base, shift, limit)| (0..limit).map(move |opcode| base | opcode << shift));
    // LLVM accepts only the operands that an instruction has.
    let words: Vec<_> =
        firsts.flat_map(|first| [0, 0x100, 0x2_0100, 0x402_0100].map(|second| [first, second])).collect();
    let sandbox = Sandbox::new();
    let lines =
        words.iter().enumerate().map(|(index, [first, second])| format!("at{index}: .long {first}, {second}, 0\n"));
    sandbox.write("all.s", lines.collect::<String>());
    for (arch, target) in [(Arch::Gfx90a, "-mcpu=gfx90a"), (Arch::Gfx942, "-mcpu=gfx942")] {
        sandbox
            .command("llvm-mc-22")
            .args(["-triple=amdgcn-amd-amdhsa", target, "-filetype=obj", "all.s", "-o", "all.o"])
            .succeed();
        let listing = sandbox.command("llvm-objdump-22").args(["-d", "all.o"]).succeed().stdout;
        let mut names = HashSet::new();
        for (index, text) in listing.split(" <at").filter_map(|entry| entry.split_once(">:\n\t")) {
            let name = text.split(' ').next().unwrap().trim_end_matches("_e32").trim_end_matches("_e64");
            if name != ".long" && name != "v_illegal" {
                assert_eq!(mnemonic(arch, words[index.parse::<usize>().unwrap()]).as_deref(), Some(name), "{target}");
                names.insert(name);
            }
        }
        assert!(names.len() > 1000, "{} names", names.len());
    }
}
