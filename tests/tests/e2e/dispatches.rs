//! Every dispatch gets its row, with the device's own times.

use std::collections::BTreeSet;

use rocprof_tests::{Run, Sandbox, Table, assert_rows_equal_log, hip};

use crate::execution::profiled;

/// The rows of a program that ran without executing kernel code, checked against the device's log.
fn traced(program: &str, arguments: &str, simulator: &[(&str, &str)]) -> Table {
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler("-d out -o run");
    command.env("ROCPROF_SIM_EXECUTE", "0").envs(simulator.iter().copied());
    let run = command.arg(hip(program)).args(arguments.split(' ')).succeed();
    let (results, log) = (sandbox.csv("out/results_run.csv"), sandbox.device_log());
    assert_rows_equal_log(&results, &log);
    let all = log.len() as u64;
    assert_eq!(run.counts(), [[all, all, 0, 0, 0]]);
    assert_eq!(results.numbers("Dispatch_ID"), (0..all).collect::<Vec<_>>());
    assert!(!run.stderr.contains("warning:"), "{run}");
    results
}

fn distinct(table: &Table, column: &str) -> usize {
    table.texts(column).into_iter().collect::<BTreeSet<_>>().len()
}

#[test]
fn a_stream_equals_the_devices_log() {
    assert_eq!(traced("launches", "stream 3000", &[]).program_kernels().len(), 9003);
}

#[test]
fn a_stream_that_waits_after_each_round_equals_the_devices_log() {
    assert_eq!(traced("launches", "sync 200", &[]).program_kernels().len(), 603);
}

#[test]
fn four_threads_each_get_their_own_rows() {
    let rows = traced("launches", "threads 1000", &[]).program_kernels();
    let workers = rows.filter(|row| row.text("TID") != row.text("PID"));
    assert_eq!((rows.len(), distinct(&workers, "TID")), (12_003, 4));
    for thread in workers.texts("TID").into_iter().collect::<BTreeSet<_>>() {
        let own = workers.filter(|row| row.text("TID") == thread);
        assert_eq!(own.numbers("Grid_Size"), [1024, 256, 64].repeat(1000));
    }
}

#[test]
fn a_large_graph_is_whole_though_the_device_lags() {
    let rows = traced("launches", "graph 30 1365", &[("ROCPROF_SIM_LAG_NS", "10000")]).program_kernels();
    assert_eq!(rows.len(), 3 + 30 * 4095);
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn output_is_rocprofv2s_to_the_byte() {
    // What rocprofv2 wrote for this program, with PID, TID and times as `*`.
    const EXPECTED: &str = "\
Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,Scratch_Per_Workitem,Arch_VGPR,Accum_VGPR,SGPR,Wave_Size,Kernel_Name,Start_Timestamp,End_Timestamp,Correlation_ID
0,1,2,*,*,1024,256,0,0,4,4,16,64,\"scale(float*, int) (.kd)\",*,*,0
1,1,2,*,*,256,128,512,0,4,4,16,64,\"void demo::stencil<float, 128>(float*, int) (.kd)\",*,*,0
2,1,2,*,*,64,64,0,0,4,4,16,64,\"scale_tail(float*, int) (.kd)\",*,*,0
3,1,2,*,*,1024,256,0,0,4,4,16,64,\"scale(float*, int) (.kd)\",*,*,0
4,1,2,*,*,256,128,512,0,4,4,16,64,\"void demo::stencil<float, 128>(float*, int) (.kd)\",*,*,0
5,1,2,*,*,64,64,0,0,4,4,16,64,\"scale_tail(float*, int) (.kd)\",*,*,0
6,1,1,*,*,53248,512,0,0,20,4,32,64,\"__amd_rocclr_copyBuffer.kd\",*,*,0
";
    let sandbox = Sandbox::new();
    sandbox.profiler("-d out -o run --kernel-trace").arg(hip("launches")).args(["stream", "1"]).succeed();
    let mut text = sandbox.read("out/results_run.csv");
    for row in sandbox.csv("out/results_run.csv").rows() {
        for [first, second] in [["PID", "TID"], ["Start_Timestamp", "End_Timestamp"]] {
            text = text.replacen(&format!(",{},{},", row.text(first), row.text(second)), ",*,*,", 1);
        }
    }
    assert_eq!(text, EXPECTED);
}

#[test]
fn two_gpus_each_get_their_own_rows() {
    let rows = traced("guest", "two-gpus 500", &[("ROCPROF_SIM_GPUS", "2")]);
    assert_eq!([rows.named("tick").numbers("GPU_ID"), rows.named("tock").numbers("GPU_ID")], [[1; 500], [2; 500]]);
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn the_mi300x_runs_the_same_programs() {
    let workloads = [
        ("launches", "stream 100"),
        ("launches", "threads 50"),
        ("launches", "graph 2 1365"),
        ("guest", "events 2"),
        ("guest", "long-kernel 100"),
        ("graphs", "fan 4 3"),
    ];
    for (program, arguments) in workloads {
        profiled("mi300x", &hip(program), &arguments.split(' ').collect::<Vec<_>>());
    }
}
