//! Programs that others wrote, under the profiler on the simulated GPU. `scripts/applications` installs and runs them.
//!
//! Each result is compared with the CPU's, and each trace with the device's log.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use rocprof_tests::{Finished, Program, Run, Sandbox, Table, assert_rows_equal_log, source};

const MODELS: [&str; 2] = ["mi210", "mi300x"];
const PROGRAMS: &str = "tests/programs/applications";

/// Something that the script has installed.
fn installed(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("ROCPROF_TEST_APPLICATIONS").expect("run scripts/applications")).join(name)
}

fn program(name: &str) -> Program {
    Program::new(&format!("{PROGRAMS}/{name}.cpp"))
}

/// Profiles what `add_program` adds to the command, and checks every process's rows against its log.
fn profiled(
    sandbox: &Sandbox,
    flags: &str,
    add_program: impl FnOnce(&mut Command) -> &mut Command,
) -> (Finished, Vec<Table>) {
    let run = add_program(&mut sandbox.profiler(&format!("-d out {flags}"))).succeed();
    let folder = if flags.contains("--pmc") { "out/pmc_1" } else { "out" };
    let files = sandbox.list(folder).into_iter().filter(|name| name.starts_with("results_") && name.ends_with(".csv"));
    let tables: Vec<_> =
        files.map(|name| sandbox.csv(&format!("{folder}/{name}"))).filter(|rows| !rows.is_empty()).collect();
    assert_eq!(tables.len(), sandbox.list("device").len(), "each process that used a GPU has results: {run}");
    for rows in &tables {
        assert_rows_equal_log(rows, &sandbox.device_log_of(rows.row(0).number("PID")));
    }
    (run, tables)
}

/// The same, for one process that checks its own results. Returns its rows.
fn passes(model: &str, flags: &str, add_program: impl FnOnce(&mut Command) -> &mut Command) -> Table {
    let (run, mut tables) = profiled(&Sandbox::new(), &format!("--simulate={model} {flags}"), add_program);
    assert_eq!(run.stdout, "ok\n", "{run}");
    tables.remove(0)
}

fn python<'a>(command: &'a mut Command, packages: &str, script: &str) -> &'a mut Command {
    command.env("PYTHONPATH", installed(packages)).env("LD_LIBRARY_PATH", installed("absent"));
    command.arg("/usr/bin/python3").arg(source(&format!("{PROGRAMS}/{script}.py")))
}

fn gemm() -> PathBuf {
    program("gemm").link(["-lrocblas", "-lamdhip64"]).build()
}

#[test]
fn rocblas_multiplies_every_type_and_ragged_sizes() {
    let shapes = ["NN 256 256 256", "NT 130 70 100", "TN 255 257 129", "TT 33 17 1001"];
    let cases = ["f64", "f32", "f16", "bf16", "i8"].map(|kind| shapes.map(|shape| format!("{kind} {shape}")).join(" "));
    for model in MODELS {
        let rows = passes(model, "", |command| command.arg(gemm()).args(cases.join(" ").split(' ')));
        assert!(rows.named("Cijk_").len() >= 20);
    }
}

#[test]
fn rocblas_makes_two_operations_for_each_term() {
    let kinds = ["f64", "f32", "f16", "bf16", "i8"];
    let counters = kinds.map(|kind| format!("SQ_INSTS_VALU_MFMA_MOPS_{}", kind.to_uppercase()));
    let cases = kinds.into_iter().flat_map(|kind| [kind, "TN", "512", "256", "256"]);
    for model in MODELS {
        let rows =
            passes(model, &format!("--pmc {}", counters.join(",")), |command| command.arg(gemm()).args(cases.clone()));
        let operations = counters.each_ref().map(|name| 512.0 * rows.rows().map(|row| row.float(name)).sum::<f64>());
        assert_eq!(operations, [2.0 * 512.0 * 256.0 * 256.0; 5], "{model}");
    }
}

#[test]
fn rocblas_bench_finds_its_gpu_and_a_small_error() {
    let arguments = "-f gemm -r f32_r -m 256 -n 256 -k 256 --verify 1 --iters 1 --cold_iters 0".split(' ');
    let bench = "/usr/libexec/rocm/librocblas5-bench/rocblas-bench";
    let (run, _) = profiled(&Sandbox::new(), "", |command| command.arg(bench).args(arguments));
    let report = &run.stdout[run.stdout.find("transA,").expect("a report")..];
    let error: f64 =
        Table::parse(&format!("{}\n", report.trim()), b',').row(0).text("norm_error_1").trim().parse().unwrap();
    assert!(error < 1e-5, "{run}");
}

#[test]
fn llama_says_what_it_says_on_the_cpu() {
    let setup = Sandbox::new();
    let model = setup.path("tiny.gguf");
    python(&mut setup.command("env"), "llama", "tiny_llama").arg(&model).succeed();
    // The prompt has 53 tokens, which is enough for the kernels that multiply whole matrices.
    let words = "-p The_quick_brown_fox_jumps_over_the_lazy_dog_again -n 12 --temp 0 -no-cnv --no-warmup -t 1 -m";
    let arguments: Vec<&OsStr> = words.split(' ').map(OsStr::new).chain([model.as_os_str()]).collect();
    let expected = setup.command("llama-completion").args(&arguments).args(["--device", "none"]).succeed().stdout;
    assert_eq!(expected.matches(" w").count(), 12, "{expected}");
    // Debian builds no kernels for the MI300X.
    for graphs in [true, false] {
        let sandbox = Sandbox::new();
        let (run, tables) = profiled(&sandbox, "--kernel-trace --hip-api", |command| {
            command.envs((!graphs).then_some(("GGML_CUDA_DISABLE_GRAPHS", "1")));
            command.arg("llama-completion").args(&arguments).args(["-ngl", "99"])
        });
        assert_eq!(run.stdout, expected);
        for kernel in ["mul_mat_q<", "mul_mat_vec_q<", "flash_attn"] {
            assert!(!tables[0].named(kernel).is_empty(), "no {kernel}");
        }
        let calls = sandbox.list("out").into_iter().find(|name| name.starts_with("hip_api_trace")).unwrap();
        assert_eq!(sandbox.read(&format!("out/{calls}")).contains("hipGraphLaunch"), graphs);
    }
}

#[test]
fn triton_multiplies_and_attends() {
    for model in MODELS {
        let rows = passes(model, "", |command| {
            command.env("TRITON_LIBHIP_PATH", "/usr/lib/x86_64-linux-gnu/libamdhip64.so");
            python(command.env("TRITON_CACHE_DIR", installed("triton-cache")), "triton", "triton_kernels")
        });
        assert_eq!([rows.named("matmul").len(), rows.named("attention").len()], [1, 1]);
    }
}

#[test]
fn cupy_agrees_with_numpy() {
    let rows = passes("mi210", "", |command| {
        python(command.env("ROCM_HOME", "/usr").env("CUPY_CACHE_DIR", installed("cupy-cache")), "cupy", "cupy_arrays")
    });
    assert!(!rows.named("cupy_exp").is_empty() && !rows.named("Cijk_").is_empty());
}

#[test]
fn rccl_reduces_across_two_processes() {
    let all_reduce = program("all_reduce").link(["-lrccl", "-lamdhip64"]).build();
    let settings = [("ROCPROF_SIM_GPUS", "2"), ("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_RAS_ENABLE", "0")];
    let (run, tables) = profiled(&Sandbox::new(), "", |command| command.envs(settings).arg(all_reduce));
    assert!(run.stdout.ends_with("ok\n"), "{run}");
    assert_eq!(tables.iter().map(|rows| rows.named("ncclDevKernel").len()).collect::<Vec<_>>(), [3, 3]);
}

#[test]
fn openmp_offloads_a_stencil_and_a_reduction() {
    let flags = ["-fopenmp", "-foffload=amdgcn-amdhsa", "-foffload-options=-march=gfx90a"];
    let rows = passes("mi210", "", |command| command.arg(program("openmp").compile(flags).link(flags).build()));
    assert_eq!(rows.named("main").len(), 6);
}

#[test]
fn opencl_builds_and_runs_a_kernel() {
    for model in MODELS {
        let rows = passes(model, "", |command| command.arg(program("opencl").link(["-lOpenCL"]).build()));
        assert_eq!(rows.named("multiply").len(), 1);
    }
}
