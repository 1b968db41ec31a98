//! The NVIDIA back end against a mock of CUPTI. `tracer/nvidia/on-gpu/check.py` is its test on a real GPU.

use std::fs;
use std::process::Command;

use rocprof_tests::{Run, Sandbox, built, source, wait_until};

const SCALE: &str = "scale(float*, int)";

/// A sandbox that holds `libcupti.so.13`, a `libcuda.so.1` that stands for it, and their program.
fn with_mock() -> Sandbox {
    let sandbox = Sandbox::new();
    let mock = source("tests/programs/mock_cuda.c");
    for (input, flags) in [
        (&*mock, "-shared -fPIC -pthread -ldl -o libcupti.so.13"),
        (&sandbox.write("empty.c", ""), "-shared -l:libcupti.so.13 -o libcuda.so.1"),
        (&mock, "-DPROGRAM -l:libcuda.so.1 -l:libcupti.so.13 -o program"),
    ] {
        let mut compiler = Command::new("cc");
        compiler.current_dir(sandbox.path("")).args(["-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN"]);
        compiler.arg(input).args(flags.split(' ')).succeed();
    }
    sandbox
}

fn profile(sandbox: &Sandbox, flags: &str, mode: &str) -> Command {
    let mut command = Command::new(built("rocprof-rs"));
    command.current_dir(sandbox.path("")).args(["-d", ".", "-o", "run"]);
    command.args(flags.split_whitespace()).args(["./program", mode]);
    command
}

#[test]
fn kernels_come_in_order_of_launch_with_every_column() {
    let sandbox = with_mock();
    assert_eq!(profile(&sandbox, "", "turns").succeed().counts(), [[7, 7, 0, 0, 0]]);
    let rows = sandbox.csv("results_run.csv");
    assert_eq!(rows.texts("Kernel_Name"), [&[SCALE][..], &["backward", "other_gpu"].repeat(3)].concat());
    assert_eq!(rows.numbers("GPU_ID"), [0, 0, 1, 0, 1, 0, 1]);
    assert!(rows.rows().all(|row| (row.number("TID") == row.number("PID")) == (row.kernel() != "backward")));
    let columns = "Queue_ID Grid_Size Workgroup_Size LDS_Per_Workgroup Scratch_Per_Workitem Arch_VGPR Wave_Size";
    let first: Vec<_> = columns.split(' ').map(|column| rows.row(0).number(column)).collect();
    assert_eq!((first, rows.row(0).duration()), (vec![13, 30 * 128, 128, 576, 24, 40, 32], 10_000));

    sandbox.write("input.txt", "gpu: 1\nrange: 3:7\n");
    assert_eq!(profile(&sandbox, "-i input.txt", "turns").succeed().counts(), [[7, 2, 5, 0, 0]]);
    assert_eq!(sandbox.csv("pmc_1/results_run.csv").numbers("Dispatch_ID"), [4, 6]);

    profile(&sandbox, "--cuda-api --kernel-include-regex backward", "turns").succeed();
    assert_eq!(sandbox.csv("cuda_ops_trace_run.csv").texts("Kernel_Name"), ["backward"; 3]);

    assert_eq!(profile(&sandbox, "", "fork").succeed().counts(), [[2, 2, 0, 0, 0]]);
}

#[test]
fn calls_transfers_and_nvtx_are_traced_and_can_be_paused() {
    let sandbox = with_mock();
    profile(&sandbox, "--sys-trace --kernel-trace --kernel-rename", "timeline").succeed();
    let [kernels, calls, work, markers] = ["results", "cuda_api_trace", "cuda_ops_trace", "roctx_trace"]
        .map(|kind| sandbox.csv(&format!("{kind}_run.csv")));
    assert_eq!(kernels.texts("Kernel_Name"), [SCALE, "solver: step [inside]"]);
    assert_eq!(work.texts("Operation"), ["CopyHostToDevice", "FillBuffer", "CopyDeviceToHost"]);
    for (table, function) in [(kernels, "cudaLaunchKernel"), (work, "cudaMemcpy")] {
        let mut callers = calls.filter(|call| call.text("Function") == function).numbers("Correlation_ID");
        callers.sort();
        assert_eq!(table.numbers("Correlation_ID"), callers);
    }
    assert_eq!(markers.texts("Message"), ["whole", "café", "solver: step", "", ""]);

    profile(&sandbox, "--start-paused --cuda-api", "paused").succeed();
    let work = sandbox.csv("cuda_ops_trace_run.csv");
    assert_eq!(work.texts("Operation"), ["KernelExecution", "CopyHostToDevice"]);
    assert_eq!((work.row(0).kernel(), sandbox.csv("cuda_api_trace_run.csv").len()), ("wanted", 2));
}

#[test]
fn records_of_clones_reach_the_programs_nodes() {
    let sandbox = with_mock();
    profile(&sandbox, "--graph-trace", "graph").succeed();
    let (nodes, launches) = (sandbox.csv("graph_nodes_run.csv"), sandbox.csv("graph_launches_run.csv"));
    assert_eq!(nodes.texts("Kernel_Name"), ["top", "fast_side", "slow_side", "bottom"]);
    assert_eq!((nodes.texts("Dependencies"), nodes.texts("Label")), (vec!["", "0", "0", "1 2"], vec!["stage"; 4]));
    assert_eq!(nodes.numbers("Launches"), [2, 1, 2, 2]);
    assert_eq!(
        (launches.numbers("Critical_Path_Ns"), launches.numbers("Missing_Nodes")),
        (vec![800_000; 2], vec![0; 2])
    );
}

#[test]
fn what_cupti_does_not_deliver_is_counted() {
    let sandbox = with_mock();
    let dropped = profile(&sandbox, "", "dropped").run();
    dropped.says("CUPTI dropped records").says("3 other records lost");
    assert_eq!((dropped.status.code(), dropped.counts()), (Some(74), vec![[2, 1, 0, 0, 1]]));
    assert_eq!(profile(&sandbox, "", "unfinished").succeed().says("1 x endless").counts(), [[2, 1, 0, 1, 0]]);

    fs::remove_file(sandbox.path("results_run.csv")).unwrap();
    let mut running = profile(&sandbox, "", "hang").start();
    let has_row = || fs::read_to_string(sandbox.path("results_run.csv")).is_ok_and(|rows| rows.contains(SCALE));
    wait_until("the finished kernel is written", || has_row() && running.stdout().ends_with('\n'));
    running.signal(libc::SIGTERM, false);
    assert_eq!(running.finish().counts(), [[2, 1, 0, 0, 1]]);
}

#[test]
fn what_cannot_be_traced_is_refused_and_the_program_runs() {
    let sandbox = with_mock();
    for (mode, reason) in [("rival", "CUPTI for Rival is using it"), ("future", "is not that of CUDA 12 or 13")] {
        assert_eq!(profile(&sandbox, "", mode).run().says(reason).status.code(), Some(74));
    }
    let counted = profile(&sandbox, "--pmc SQ_WAVES", "plain").run();
    assert!(!counted.says("counters are not supported on NVIDIA GPUs").status.success());
    let mut beside_tool = profile(&sandbox, "", "plain");
    sandbox.write("tool.c", "int InitializeInjection(void) { return 1; }");
    Command::new("cc").current_dir(sandbox.path("")).args(["-shared", "tool.c", "-o", "tool.so"]).succeed();
    beside_tool.env("CUDA_INJECTION64_PATH", "./tool.so").succeed().says("CUDA was not traced");
}
