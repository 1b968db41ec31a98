//! OpenMP's target regions, through GCC's runtime and LLVM's.

use rocprof_tests::{Run, Sandbox, source};

use crate::harness::{profiled, program};

#[test]
fn gcc_offloads_a_stencil_and_a_reduction_but_has_no_ompt() {
    let flags = ["-fopenmp", "-foffload=amdgcn-amdhsa", "-foffload-options=-march=gfx90a"];
    let (sandbox, program) = (Sandbox::new(), program("openmp").compile(flags).link(flags).build());
    let (run, tables) = profiled(&sandbox, "--ompt-trace --hsa-trace", |command| command.arg(program));
    assert_eq!((&*run.says("libgomp, has no OMPT").stdout, tables[0].named("main").len()), ("ok\n", 6));
    let table = |name: &str| sandbox.csv(&format!("out/{name}_{}.csv", tables[0].row(0).number("PID")));
    let calls = table("hsa_api_trace").filter(|row| row.text("Function") == "hsa_memory_copy");
    let copies = table("async_copy_trace").filter(|row| row.text("Operation") == "SYNCHRONOUS_COPY");
    assert!(!calls.is_empty() && copies.numbers("Correlation_ID") == calls.numbers("Correlation_ID"));
}

#[test]
fn llvm_gives_each_region_its_line_its_transfers_and_its_kernel() {
    let (sandbox, path) = (Sandbox::new(), source("tests/programs/applications/openmp.cpp"));
    // Debian's device libraries are for a later LLVM, and this program needs only OpenMP's own.
    let flags = "-g -O1 -fopenmp --offload-arch=gfx90a -nogpulib -o program -Xoffload-linker \
        /usr/lib/llvm-21/lib/amdgcn-amd-amdhsa/libompdevice.a";
    sandbox.command("clang++-21").args(flags.split(' ')).arg(&path).succeed();
    let (run, tables) = profiled(&sandbox, "--ompt-trace", |command| command.arg("./program"));
    assert!(run.stdout == "ok\n" && !run.stderr.contains("warning:"), "{run}");

    let calls = sandbox.csv(&format!("out/ompt_trace_{}.csv", tables[0].row(0).number("PID")));
    let of = |function: &str| calls.filter(|row| row.text("Function") == function);
    assert_eq!(of("omp_target").numbers("Correlation_ID"), tables[0].numbers("Correlation_ID"));
    let text = std::fs::read_to_string(&path).unwrap();
    let pragmas: Vec<_> =
        (1..).zip(text.lines()).filter(|(_, line)| line.starts_with("#pragma")).map(|it| it.0).collect();
    let line = |arguments: &str| arguments.rsplit_once("openmp.cpp:").unwrap().1.parse::<u32>().unwrap();
    let lines: Vec<_> = of("omp_target").texts("Arguments").into_iter().map(line).collect();
    assert_eq!(lines, [1, 1, 1, 1, 2, 3].map(|pragma| pragmas[pragma]));
    let uploads = of("omp_target_data_transfer_to_device");
    let first = uploads.row(0).text("Arguments");
    assert!(first.starts_with(&format!("bytes={},", 2 * 4096 * 8)) && line(first) == pragmas[0], "{first}");
}
