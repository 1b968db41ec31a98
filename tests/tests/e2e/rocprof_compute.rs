//! What rocprof-compute 3.2 and 3.3 rely on: the root of `link-rocprofv3`, and their calls through both back ends.

use std::fs;
use std::process::Command;

use rocprof_tests::{Run, Sandbox, built, hip};
use serde_json::{Value, json};

const TOOL: &str = "root/lib/rocprofiler-sdk/librocprofiler-sdk-tool.so";
const SDK: &str = "root/lib/librocprofiler-sdk.so";
/// Version 3.3's query.
const COUNTERS_COLLECTION: &str = "SELECT agent_id as GPU_ID, dispatch_id as Dispatch_ID, grid_size as Grid_Size, \
    workgroup_size as Workgroup_Size, lds_block_size as LDS_Per_Workgroup, scratch_size as Scratch_Per_Workitem, \
    vgpr_count as Arch_VGPR, accum_vgpr_count as Accum_VGPR, sgpr_count as SGPR, kernel_name as Kernel_Name, \
    start as Start_Timestamp, end as End_Timestamp, kernel_id as Kernel_ID, counter_name as Counter_Name, \
    value as Counter_Value FROM counters_collection";
/// How both versions ask which counters there are, after putting a folder on the path.
const AVAIL: &str = "import sys; sys.path.append(sys.argv[1]); exec(f'from {sys.argv[2]} import avail')
avail.loadLibrary.libname = 'librocprofv3-list-avail.so'
counters = avail.get_counters()
print(*(c.name for c in counters[list(counters.keys())[0]] if hasattr(c, 'block') or hasattr(c, 'expression')))";

fn with_root() -> Sandbox {
    let sandbox = Sandbox::new();
    let printed = sandbox.cli().args(["link-rocprofv3", "root"]).succeed().stdout;
    assert_eq!(printed.trim_end(), sandbox.path("root/bin/rocprofv3").to_str().unwrap());
    sandbox
}

/// Adds to the root's definitions as rocprof-compute does, and returns a pass's names.
fn define(sandbox: &Sandbox, architecture: &str, xccs: u32, channels: u32) -> String {
    let entry = |name: &str, expression: &str| {
        format!(
            "  - name: {name}\n    description: made up\n    properties: []\n    definitions:\n    - architectures:\n      \
             - {architecture}\n      expression: {expression}\n"
        )
    };
    let mut text = sandbox.read("root/share/rocprofiler-sdk/counter_defs.yaml").replace(" []", "");
    text += &entry("SQ_LEVEL_WAVES_ACCUM", "accumulate(SQ_LEVEL_WAVES, HIGH_RES)");
    let mut names = "SQ_LEVEL_WAVES SQ_LEVEL_WAVES_ACCUM SQ_WAVES SQ_INSTS_VALU TCC_REQ_sum GRBM_GUI_ACTIVE".to_owned();
    for index in 0..xccs * channels {
        let (name, xcc, channel) = (format!("TCC_REQ[{index}]"), index / channels, index % channels);
        text += &entry(&name, &format!("select(TCC_REQ,[DIMENSION_XCC=[{xcc}], DIMENSION_INSTANCE=[{channel}]])"));
        names += &format!(" {name}");
    }
    fs::create_dir(sandbox.path("definitions")).unwrap();
    sandbox.write("definitions/counter_defs.yaml", text);
    names
}

fn command_back_end(sandbox: &Sandbox, names: &str, format: &str) -> Command {
    sandbox.write("pass.txt", format!("pmc: {names}\n\ngpu:\nrange: 0:1\nkernel: other\n"));
    let mut command = sandbox.command(sandbox.path("root/bin/rocprofv3"));
    command.args(["-A", "absolute", "-i", "pass.txt", "-d", "out", "--kernel-trace", "--output-format", format]);
    command.args(["--kernel-include-regex", "valu|stream_copy", "--kernel-iteration-range", "[1,3-5]", "--"]);
    command
}

fn preload_back_end(sandbox: &Sandbox, names: &str, format: &str) -> Command {
    let (mut command, path) = (sandbox.command("env"), |name| sandbox.path(name).display().to_string());
    command.arg(format!("LD_PRELOAD={}:{}:{}", built("librocprof_sim.so").display(), path(TOOL), path(SDK))).envs([
        ("ROCPROFILER_LIBRARY_CTOR", "1"),
        ("ROCP_TOOL_LIBRARIES", &path(TOOL)),
        ("LD_LIBRARY_PATH", &path("root/lib")),
        ("ROCPROF_KERNEL_TRACE", "1"),
        ("ROCPROF_OUTPUT_FORMAT", format),
        ("ROCPROF_OUTPUT_PATH", &path("out/pmc_1")),
        ("ROCPROF_COUNTER_COLLECTION", "1"),
        ("ROCPROF_COUNTERS", &format!("pmc: {names}")),
        ("ROCPROF_AGENT_INDEX", "absolute"),
        ("ROCPROF_KERNEL_FILTER_INCLUDE_REGEX", "valu|stream_copy"),
        ("ROCPROF_KERNEL_FILTER_RANGE", "[1,3-5]"),
    ]);
    command
}

/// Each counter's name and value, from the one folder that the pass wrote.
fn values(sandbox: &Sandbox, format: &str) -> Vec<(String, f64)> {
    let [host] = &sandbox.list("out/pmc_1")[..] else { panic!("{:?}", sandbox.list("out/pmc_1")) };
    let file = |ending| sandbox.file_ending_in(&format!("out/pmc_1/{host}"), ending);
    if format == "rocpd" {
        let Value::Array(rows) = sandbox.query(&file(".db"), COUNTERS_COLLECTION) else { unreachable!() };
        assert!(rows.iter().flat_map(|row| row.as_array().unwrap()).all(|cell| !cell.is_null()));
        return rows.iter().map(|row| (row[13].as_str().unwrap().into(), row[14].as_f64().unwrap())).collect();
    }
    let gpus = sandbox.csv(&file("_agent_info.csv")).filter(|agent| agent.text("Agent_Type") == "GPU");
    let counters = sandbox.csv(&file("_counter_collection.csv"));
    assert_eq!(counters.row(0).text("Agent_Id"), format!("Agent {}", gpus.row(0).text("Node_Id")));
    assert_eq!(gpus.row(0).text("Wave_Front_Size"), "64");
    counters.rows().map(|row| (row.text("Counter_Name").into(), row.float("Counter_Value"))).collect()
}

fn passes_equal_the_device(model: &str, architecture: &str, xccs: u32, channels: u32) {
    let sandbox = with_root();
    let names = define(&sandbox, architecture, xccs, channels);
    for back_end in [command_back_end, preload_back_end] {
        for format in ["csv", "rocpd"] {
            let mut command = back_end(&sandbox, &names, format);
            command.envs([("ROCPROF_RS_SIMULATE", model), ("ROCPROF_SIM_MODEL", model)]);
            command.env("ROCPROFILER_METRICS_PATH", sandbox.path("definitions"));
            command.env("ROCPROFILER_INDIVIDUAL_XCC_MODE", "1").arg(hip("counted")).args(["copy", "65536"]).succeed();

            let values = values(&sandbox, format);
            let total = |start: &str| values.iter().filter(|it| it.0.starts_with(start)).map(|it| it.1).sum::<f64>();
            assert_eq!(values.len(), names.split(' ').count(), "{format}");
            // 4,096 work-items read and write 16 bytes each.
            assert_eq!((total("SQ_WAVES"), total("TCC_REQ[")), (64.0, total("TCC_REQ_sum")));
            assert!(total("TCC_REQ_sum") >= 1024.0, "{values:?}");
            fs::remove_dir_all(sandbox.path("out")).unwrap();
        }
    }
}

#[test]
fn both_back_ends_give_both_formats() {
    passes_equal_the_device("mi210", "gfx90a", 1, 32);
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn an_mi300x_has_128_channels_to_select_from() {
    passes_equal_the_device("mi300x", "gfx942", 8, 16);
}

#[test]
fn counters_are_listed_by_the_command_and_by_the_module() {
    let sandbox = with_root();
    let on_mi210 = |program: &str| {
        let mut command = sandbox.command(program);
        command.env("ROCPROF_RS_SIMULATE", "mi210");
        command
    };
    let listing = on_mi210("root/bin/rocprofv3").arg("--list-avail").succeed().stdout;
    assert!(listing.starts_with("GPU:0\nName:gfx90a\nCounter_Name        :\t"), "{listing}");
    assert!(listing.contains(
        "Counter_Name        :\tSQ_WAVES\nDescription         :\tWaves launched\nBlock               :\tSQ\n\
         Dimensions          :\tDIMENSION_INSTANCE[0:0] DIMENSION_SHADER_ENGINE[0:7]\n\n"
    ));
    on_mi210("root/bin/rocprofv3").args(["-L", "--", "touch", "started"]).succeed();
    assert!(sandbox.path("started").exists());

    define(&sandbox, "gfx90a", 1, 1);
    for place in [["root/bin", "rocprofv3_avail_module"], ["root/lib/python3/site-packages", "rocprofv3"]] {
        let mut python = on_mi210("python3");
        let names =
            python.env("ROCPROFILER_METRICS_PATH", "definitions").args(["-c", AVAIL]).args(place).succeed().stdout;
        for name in ["SQ_WAVES", "TCC_HIT_sum", "SQ_LEVEL_WAVES_ACCUM"] {
            assert!(names.split_whitespace().any(|listed| listed == name), "{name}");
        }
    }
}

#[test]
fn the_root_has_real_files_can_be_renewed_and_is_never_part_of_a_rocm() {
    let sandbox = with_root();
    sandbox.command("root/lib/rocprofiler-sdk/rocprof-rs").args(["link-rocprofv3", "root"]).succeed();
    for name in ["root/bin/rocprofv3", TOOL] {
        assert!(sandbox.path(name).symlink_metadata().unwrap().is_file(), "{name}");
    }
    // AMD's runtimes abort without this function, once ROCP_TOOL_LIBRARIES is set.
    let offer =
        "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).rocprofiler_set_api_table(b'hip', 0, 0, None, 0))";
    Command::new("python3").args(["-c", offer]).arg(sandbox.path(SDK)).succeed();

    fs::create_dir_all(sandbox.path("rocm/.info")).unwrap();
    sandbox.write("rocm/.info/version", "7.2.0");
    std::os::unix::fs::symlink("rocm", sandbox.path("alias")).unwrap();
    fs::remove_dir_all(sandbox.path("root/share")).unwrap();
    std::os::unix::fs::symlink("../rocm", sandbox.path("root/share")).unwrap();
    for folder in ["rocm", "rocm/new/ours", "alias/ours", "absent/../rocm/ours", "root"] {
        let run = sandbox.cli().args(["link-rocprofv3", folder]).run();
        assert_eq!(run.says("is a ROCm installation").status.code(), Some(2));
    }
    assert_eq!(sandbox.cli().args(["link-rocprofv3", "."]).run().says("is in use").status.code(), Some(2));
    assert_eq!(json!([sandbox.list("rocm"), sandbox.list("rocm/.info")]), json!([[".info"], ["version"]]));
}
