//! The `file` and `cli` plugins and `--stats`. Headers and layouts are those of rocprofv2's real output.

use rocprof_records::{Api, Submitted, Traced};
use rocprof_settings::PluginChoice;
use rocprof_test_traces::{Stream, every_kind};

use crate::support::{Folder, collect, counted};

const HEADER: &str = "Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,\
    Scratch_Per_Workitem,Arch_VGPR,Accum_VGPR,SGPR,Wave_Size,Kernel_Name,Start_Timestamp,End_Timestamp,Correlation_ID";
const LAUNCH: &str = "1,2,42,43,1024,256,512,32,4,8,16,64";

#[test]
fn each_kind_of_record_has_its_csv() {
    let folder = Folder::with("file", &every_kind());
    let results = format!(
        "{HEADER}\n\
         0,{LAUNCH},\"axpy [void ns::f<int>(int) (.kd)]\",2000,2500,1\n\
         1,{LAUNCH},\"g() (.kd)\",4000,4400,3\n\
         2,{LAUNCH},\"g() (.kd)\",4200,4600,3\n\
         3,{LAUNCH},\"g() (.kd)\",4600,4601,3\n"
    );
    let expected = [
        (
            "async_copy_trace_run.csv",
            "Domain,Operation,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\nHSA_OPS_DOMAIN,\"COPY\",5150,5350,0\n",
        ),
        (
            "hcc_ops_trace_run.csv",
            "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\n\
             HIP_OPS_DOMAIN,\"KernelExecution\",\"axpy [void ns::f<int>(int)]\",2000,2500,1\n\
             HIP_OPS_DOMAIN,\"CopyHostToDevice\",,5100,5400,4\n",
        ),
        (
            "hip_api_trace_run.csv",
            "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID\n\n\
             HIP_API_DOMAIN,\"hipLaunchKernel\",1000,1500,1\n\
             HIP_API_DOMAIN,\"hipGraphLaunch\",3000,3500,3\n\
             HIP_API_DOMAIN,\"hipMemcpy\",5000,5500,4\n",
        ),
        (
            "hsa_api_trace_run.csv",
            "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID\n\n\
             HSA_API_DOMAIN,\"hsa_signal_create\",1100,1200,2\n",
        ),
        ("results_run.csv", &results),
        (
            "roctx_trace_run.csv",
            "Domain,ROCTX_ID,Message,Timestamp\n\n\
             ROCTX_DOMAIN,0,\"step\",900\nROCTX_DOMAIN,0,\"inner\",900\n\
             ROCTX_DOMAIN,1,\"a\",910\nROCTX_DOMAIN,2,\"b\",920\nROCTX_DOMAIN,0,,3600\n\
             ROCTX_DOMAIN,1,,5600\nROCTX_DOMAIN,2,,5700\nROCTX_DOMAIN,0,\"x\",5800\n",
        ),
    ];
    assert_eq!(folder.names(""), expected.map(|(name, _)| name));
    for (name, text) in expected {
        assert_eq!(folder.read(name), text);
    }
}

#[test]
fn a_trace_with_no_kernels_still_has_a_whole_header() {
    for traced in [Traced::KERNELS, Traced::KERNELS | Traced::COUNTERS] {
        assert_eq!(Folder::with("file", &Stream::new(traced).end()).read("results_run.csv"), format!("{HEADER}\n"));
    }
}

#[test]
fn counters_have_six_decimals_and_missing_ones_are_blank() {
    let row = |id, times| format!("{id},{LAUNCH},\"k\",{times},0");
    let (measured, missing) = (row(0, "200,300"), row(1, "400,500"));
    assert_eq!(
        Folder::with("file", &counted(false)).read("results_run.csv"),
        format!("{HEADER},SQ_WAVES,VALUInsts\n\n{measured},4.000000,15.000000\n{missing},,\n")
    );
    assert_eq!(
        Folder::with("file", &counted(true)).read("results_run.csv"),
        format!(
            "{HEADER},XCC_Index,SQ_WAVES,VALUInsts\n\n\
             {measured},0,1.000000,10.000000\n{measured},1,3.000000,16.666667\n{missing},0,,\n{missing},1,,\n"
        )
    );
}

#[test]
fn xcc_mode_without_counters_repeats_rows_unindexed() {
    let words = Stream::new(Traced::KERNELS | Traced::INDIVIDUAL_XCC).kernel("k", 200, 300).end();
    let row = format!("0,{LAUNCH},\"k\",200,300,0\n");
    assert_eq!(Folder::with("file", &words).read("results_run.csv"), format!("{HEADER}\n{row}{row}"));
}

#[test]
fn version_1_labels_its_counters_rightly() {
    let folder = Folder::new();
    let mut settings = folder.settings("file");
    settings.output.plugins = vec![PluginChoice::File { version: 1 }];
    collect(&settings, &counted(false));
    assert_eq!(
        folder.read("results_run.csv"),
        "Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,lds,scr,arch_vgpr,accum_vgpr,sgpr,wave_size,\
         SQ_WAVES,VALUInsts,DispatchNs,BeginNs,EndNs,CompleteNs\n\n\
         0,\"k\",1,2,10,42,43,1024,256,512,32,4,8,16,64,4.000000,15.000000,0,200,300,0\n\
         1,\"k\",1,2,11,42,43,1024,256,512,32,4,8,16,64,,,0,400,500,0\n"
    );
}

#[test]
fn every_field_of_a_launch_is_its_own_however_many_launches_differ() {
    let mut stream = Stream::new(Traced::KERNELS);
    let mut expected = format!("{HEADER}\n");
    for n in 0..30_000_u32 {
        let [gpu, queue, thread, workgroup, lds, scratch_bytes] = [0, 1, 2, 3, 4, 5].map(|bit| n >> bit & 1);
        let (grid, lds_bytes) = (u64::from(n / 64) << 32, lds * 512);
        let launch = Submitted { gpu, queue, thread, lds_bytes, scratch_bytes, ..stream.launch("k") };
        stream.run(Submitted { grid: [1, grid, 1], workgroup: [1, 1, workgroup as u16], ..launch }, 9, 8);
        expected += &format!(
            "{n},{gpu},{queue},42,{thread},{grid},{workgroup},{lds_bytes},{scratch_bytes},4,8,16,64,\"k\",9,8,0\n"
        );
    }
    assert!(Folder::with("file", &stream.end()).read("results_run.csv") == expected);
}

#[test]
fn the_cli_plugin_labels_each_value() {
    assert_eq!(
        Folder::with("cli", &counted(false)).read("run_42_results.txt").lines().next().unwrap(),
        "Dispatch_ID(0), GPU_ID(1), Queue_ID(2), Process_ID(42), Thread_ID(43), Grid_Size(1024), Workgroup_Size(256), \
         LDS_Per_Workgroup(512), Scratch_Per_Workitem(32), Arch_VGPR(4), Accum_VGPR(8), SGPR(16), Wave_Size(64), \
         Kernel_Name(\"k\"), Begin_Timestamp(200), End_Timestamp(300), Correlation_ID(0), SQ_WAVES(4.000000), \
         VALUInsts(15.000000)"
    );
    let folder = Folder::new();
    folder.capture("a.rpcap", &every_kind());
    let printed = folder.run("convert --basenames a.rpcap").ok().out;
    for line in [
        "Domain(HIP_API_DOMAIN), Function(hipMemcpy), Start_Timestamp(5000), End_Timestamp(5500), Correlation_ID(4)",
        "Domain(HSA_OPS_DOMAIN), Operation_Name(COPY), Start_Timestamp(5150), End_Timestamp(5350), Correlation_ID(0)",
        "Domain(HIP_OPS_DOMAIN), Operation_Name(KernelExecution), Kernel_Name(axpy [f]), Start_Timestamp(2000), \
         End_Timestamp(2500), Correlation_ID(1)",
        "Domain(ROCTX_DOMAIN), Timestamp(910), ROCTX_ID(1), ROCTX_Message(a)",
        "Domain(ROCTX_DOMAIN), Timestamp(5600), ROCTX_ID(1), ",
    ] {
        assert!(printed.lines().any(|found| found == line), "{line} is not in {printed}");
    }
    assert!(printed.contains("Kernel_Name(\"axpy [f]\")"));
    assert_eq!((printed.lines().count(), folder.names("")), (19, vec!["a.rpcap".to_owned()]));
}

#[test]
fn statistics_have_rocprofs_columns_with_the_largest_total_first() {
    const HEADER: &str = "\"Name\",\"Calls\",\"TotalDurationNs\",\"AverageNs\",\"Percentage\"\n";
    let folder = Folder::new();
    let mut stream = Stream::new(Traced::KERNELS);
    stream.kernel("f<int>()", 1, 251).kernel("g<int>()", 1, 375).kernel("g<long>()", 1, 376).kernel("g<long>()", 1, 2);
    folder.capture("a.rpcap", &stream.kernel("g<long>()", 9, 5).end());
    folder.run("convert --stats --basenames -o a a.rpcap").ok();
    assert_eq!(folder.read("stats_a.csv"), format!("{HEADER}\"g\",4,750,187,75.0\n\"f\",1,250,250,25.0\n"));

    folder.capture("b.rpcap", &every_kind());
    folder.run("convert --stats -o b b.rpcap").ok();
    assert_eq!(folder.read("hsa_stats_b.csv"), format!("{HEADER}\"hsa_signal_create\",1,100,100,100.0\n"));
    assert_eq!(folder.read("copy_stats_b.csv"), format!("{HEADER}\"CopyHostToDevice\",1,300,300,100.0\n"));
    assert_eq!(folder.read("hip_stats_b.csv").lines().count(), 4);
}

#[test]
fn statistics_hold_the_kernels_of_a_trace_of_cuda_calls() {
    let (folder, mut stream) = (Folder::new(), Stream::new(Traced::CUDA_API));
    let launch = Submitted { api: Api::CUDA, ..stream.launch("f()") };
    folder.capture("a.rpcap", &stream.run(launch, 100, 350).end());
    folder.run("convert --stats -o a a.rpcap").ok();
    assert_eq!(folder.read("stats_a.csv").lines().nth(1), Some("\"f()\",1,250,250,100.0"));
}
