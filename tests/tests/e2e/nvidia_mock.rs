//! The NVIDIA back end against a mock of CUPTI. `tracer/nvidia/on-gpu/check.py` is its test on a real GPU.

use std::fs;
use std::process::Command;

use rocprof_tests::{Run, Sandbox, built, source, wait_until};

const SCALE: &str = "scale(float*, int)";

/// A sandbox that holds the mock as `libcuda.so.1`, a `libcupti.so.13` that stands for it, and their program.
pub fn with_mock() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("mock.c", fs::read(source("tests/programs/mock_cuda.c")).unwrap());
    sandbox.write("empty.c", "");
    compile(&sandbox, "mock.c -shared -pthread -ldl -o libcuda.so.1");
    compile(&sandbox, "empty.c -shared -l:libcuda.so.1 -o libcupti.so.13");
    compile(&sandbox, "mock.c -DPROGRAM -l:libcuda.so.1 -l:libcupti.so.13 -o program");
    sandbox
}

pub fn compile(sandbox: &Sandbox, words: &str) {
    let common = ["-fPIC", "-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN"];
    Command::new("cc").current_dir(sandbox.path("")).args(common).args(words.split(' ')).succeed();
}

/// The fixed part of each record of one kind in the run's capture, as 8-byte words. No output shows all of these.
pub fn records(sandbox: &Sandbox, kind: u16) -> Vec<Vec<u64>> {
    let words = sandbox.captured(".");
    let of_kind = rocprof_records::frames(&words).filter(|frame| frame.header().kind() == kind);
    of_kind.map(|frame| frame.body::<[u64; 32]>().to_vec()).collect()
}

pub fn profile(sandbox: &Sandbox, flags: &str, mode: &str) -> Command {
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

    assert_eq!(profile(&sandbox, "", "fork").succeed().counts(), [[2, 2, 0, 0, 0]]);
}

#[test]
fn kernels_are_counted_and_filtered_whichever_flag_chose_them() {
    let sandbox = with_mock();
    sandbox.write("input.txt", "kernel: backward\nrange: 2:7\n");
    for flag in ["--cuda-api", "--sys-trace"] {
        assert_eq!(profile(&sandbox, flag, "turns").succeed().counts(), [[7, 7, 0, 0, 0]]);
        assert_eq!(profile(&sandbox, &format!("{flag} -i input.txt"), "turns").succeed().counts(), [[7, 2, 5, 0, 0]]);
        assert_eq!(sandbox.csv("pmc_1/cuda_ops_trace_run.csv").texts("Kernel_Name"), ["backward"; 2]);
        assert_eq!(profile(&sandbox, flag, "dropped").run().counts(), [[2, 1, 0, 0, 1]]);
    }
}

#[test]
fn calls_name_their_events_and_bytes_and_the_streams_of_their_kernels() {
    const SUBMITTED: u16 = 15;
    const API_CALL: u16 = 20;
    let sandbox = with_mock();
    profile(&sandbox, "--cuda-api --plugin file,capture", "waits").succeed();
    let stream = |word: u64| (word as u32).checked_sub(1);
    let operations = records(&sandbox, SUBMITTED);
    assert_eq!(operations[0][2..5], [5 * 32, 3 * 4, 2]);
    assert_eq!(operations.iter().map(|words| stream(words[9] >> 32)).collect::<Vec<_>>(), [Some(13), Some(7)]);
    let (table, calls) = (sandbox.csv("cuda_api_trace_run.csv"), records(&sandbox, API_CALL));
    let calls = table.texts("Function").into_iter().zip(calls);
    assert_eq!(
        calls.map(|(name, words)| (name, stream(words[4] >> 32), words[5], words[6])).collect::<Vec<_>>(),
        [
            ("cudaLaunchKernel", Some(13), 0, 0),
            ("cudaMalloc", None, 0, 1000),
            ("cudaMemcpy", Some(7), 0, 4096),
            ("cudaEventRecord", Some(13), 0xe0, 0),
            ("cudaStreamWaitEvent", Some(14), 0xe0, 0),
            ("cudaMemcpy2DAsync", Some(14), 0, 30 * 20),
            ("cudaEventSynchronize", None, 0xe0, 0),
            ("cudaStreamSynchronize", Some(13), 0, 0),
            ("cudaStreamSynchronize_ptsz", Some(8), 0, 0),
        ]
    );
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
    for (mode, reason) in [
        ("rival", "CUPTI for Rival is using it"),
        ("future", "is not that of CUDA 11.8 to 13"),
        ("11.7", "is not that of CUDA 11.8 to 13"),
        ("second-client", "another CUPTI client took them"),
    ] {
        assert_eq!(profile(&sandbox, "", mode).run().says(reason).status.code(), Some(74));
    }
    assert_eq!(profile(&sandbox, "", "11.8").succeed().counts(), [[1, 1, 0, 0, 0]]);
    let counted = profile(&sandbox, "--pmc SQ_WAVES", "plain").run();
    assert_eq!(counted.says("unknown counter `SQ_WAVES` on NVIDIA's GH100").status.code(), Some(74));
    let mut beside_tool = profile(&sandbox, "", "plain");
    sandbox.write("tool.c", "int InitializeInjection(void) { return 1; }");
    compile(&sandbox, "tool.c -shared -o tool.so");
    beside_tool.env("CUDA_INJECTION64_PATH", "./tool.so").succeed().says("CUDA was not traced");
}

#[test]
fn a_program_that_loads_its_own_cupti_after_ours_gets_its_own() {
    let sandbox = with_mock();
    fs::remove_file(sandbox.path("libcupti.so.13")).unwrap();
    ["lib64", "wheel"].into_iter().for_each(|folder| fs::create_dir(sandbox.path(folder)).unwrap());
    sandbox.write("newer.c", "int only_in_the_wheel;");
    sandbox.write("framework.c", "extern int only_in_the_wheel; int *used = &only_in_the_wheel;");
    compile(&sandbox, "mock.c -DPROGRAM -l:libcuda.so.1 -o program");
    compile(&sandbox, "empty.c -shared -l:libcuda.so.1 -Wl,-soname,libcupti.so.13 -o lib64/libcupti.so.13");
    compile(&sandbox, "newer.c -shared -Wl,-soname,libcupti.so.13 -o wheel/libcupti.so.13");
    let with_wheel = "wheel/libcupti.so.13 -Wl,--disable-new-dtags,-rpath,$ORIGIN/wheel";
    compile(&sandbox, &format!("framework.c -shared {with_wheel} -o framework.so"));
    for (variable, folder) in [("CUDA_HOME", ""), ("LD_LIBRARY_PATH", "lib64")] {
        let finished = profile(&sandbox, "", "framework").env(variable, sandbox.path(folder)).succeed();
        assert_eq!(finished.counts(), [[2, 2, 0, 0, 0]], "{variable}");
    }
}

#[test]
fn the_list_of_variables_that_a_programs_threads_may_be_reading_is_left_alone() {
    let sandbox = with_mock();
    let by_hand = |variable, mode| {
        let mut program = Command::new(sandbox.path("program"));
        program.arg(mode).env(variable, built("librocprof_rs.so")).env("OUTPUT_PATH", sandbox.path(mode));
        program.env("ROCPROFILER_ROCTX_TRACE", "1").env("ROCPROFILER_KERNEL_TRACE", "1").succeed()
    };
    by_hand("CUDA_INJECTION64_PATH", "threaded");
    by_hand("LD_PRELOAD", "timeline");
    let markers = sandbox.list("timeline").into_iter().find(|name| name.starts_with("roctx_trace")).unwrap();
    assert_eq!(sandbox.csv(&format!("timeline/{markers}")).len(), 5);
    profile(&sandbox, "", "unset").run().says("CUDA was not traced: CUDA_INJECTION64_PATH is not set");
}

#[test]
fn a_launch_without_a_record_does_not_hold_later_kernels_back() {
    let sandbox = with_mock();
    assert_eq!(profile(&sandbox, "", "no-record").run().counts(), [[3, 2, 0, 0, 1]]);
    assert_eq!(sandbox.csv("results_run.csv").texts("Kernel_Name"), [SCALE, "after"]);
}

#[test]
fn only_the_programs_own_allocations_can_leak() {
    let sandbox = with_mock();
    let finished = profile(&sandbox, "--fail-on-leak", "leaks").run();
    assert_eq!(finished.says("peak memory on device 0: 1200 bytes").status.code(), Some(3));
    let leaks = sandbox.csv("leaks_run.csv");
    assert_eq!((leaks.texts("API"), leaks.numbers("Bytes")), (vec!["cudaMalloc", "cuMemAlloc"], vec![200, 30]));
    assert_eq!(profile(&sandbox, "--fail-on-leak", "rival").run().status.code(), Some(74));
}

#[test]
fn only_selected_kernels_are_counted_and_lines_are_checked_first() {
    let sandbox = with_mock();
    let with_driver = |flags, mode| {
        let mut command = profile(&sandbox, flags, mode);
        command.env("LD_LIBRARY_PATH", sandbox.path(""));
        command
    };
    sandbox.write("input.txt", "pmc: OPERATIONS dram__bytes_read.sum\nkernel: rare\nrange: 3002:\n");
    assert_eq!(with_driver("-i input.txt", "sparse").succeed().counts(), [[6003, 1, 6002, 0, 0]]);
    let rows = sandbox.csv("pmc_1/results_run.csv");
    let values = ["OPERATIONS", "dram__bytes_read.sum"].map(|name| rows.row(0).text(name).parse::<f64>().unwrap());
    // Four kinds of instruction count once, and the two multiply-adds twice.
    assert_eq!((values, rows.row(0).duration()), ([8.0, 1.0], 9000));

    let forbidden = with_driver("--pmc roofline", "sparse").env("MOCK_FORBIDS_COUNTERS", "1").run();
    assert_eq!(
        (forbidden.says("NVreg_RestrictProfilingToAdminUsers").status.code(), &*forbidden.stdout),
        (Some(2), "")
    );
    with_driver("--pmc dram__bytes_read", "sparse").run().says("write dram__bytes_read with .sum");
    assert!(with_driver("--list-counters", "").run().stdout.contains("GH100:1 : dram__bytes_read : A metric"));
}

#[test]
fn unwanted_kernels_and_the_nodes_of_whole_graphs_are_not_timed() {
    let sandbox = with_mock();
    let filtered = profile(&sandbox, "--kernel-include-regex rare", "sparse").succeed();
    assert_eq!((filtered.counts(), &*filtered.stdout), (vec![[6003, 2, 6001, 0, 0]], "timing 0\ntiming 0\n"));
    assert_eq!(sandbox.csv("results_run.csv").numbers("Dispatch_ID"), [3001, 6002]);
    assert_eq!(profile(&sandbox, "--start-paused", "sparse").succeed().counts(), [[6003, 0, 6003, 0, 0]]);

    profile(&sandbox, "--graph-timing whole", "graph").succeed();
    let rows = sandbox.csv("results_run.csv");
    assert_eq!((rows.texts("Kernel_Name"), rows.row(1).duration()), (vec![SCALE, "Graph 2", "Graph 2"], 800_000));
}

#[test]
fn each_nvtx_domain_has_its_own_stack() {
    let sandbox = with_mock();
    profile(&sandbox, "--kernel-trace --roctx-trace --kernel-rename --plugin file,json", "domains").succeed();
    assert_eq!(sandbox.csv("results_run.csv").texts("Kernel_Name"), [SCALE, "solve [inside]"]);
    let timeline = fs::read_to_string(sandbox.path(sandbox.file_ending_in(".", ".json"))).unwrap();
    assert!(timeline.contains(r#""payload":"-42""#) && !timeline.contains("never closed"), "{timeline}");
}

#[test]
fn a_kernel_that_never_ends_costs_none_of_the_many_rows_behind_it() {
    let sandbox = with_mock();
    assert_eq!(profile(&sandbox, "", "persistent").succeed().counts(), [[40_002, 40_001, 0, 1, 0]]);
}

#[test]
fn explaining_traces_queries_only_if_calls_were_asked_for() {
    let sandbox = with_mock();
    let queries = ["--explain", "--explain --cuda-api"].map(|flags| {
        profile(&sandbox, &format!("{flags} --plugin file"), "queries").succeed();
        let calls = sandbox.csv("cuda_api_trace_run.csv");
        assert!(calls.texts("Function").contains(&"cudaLaunchKernel"));
        calls.texts("Function").contains(&"cudaGetDevice")
    });
    assert_eq!(queries, [false, true]);
}
