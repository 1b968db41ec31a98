//! The program under the name `rocprofv3`. Headers are those of ROCm 7's tool.

use std::os::unix::process::ExitStatusExt;

use rocprof_tests::{Program, Release, Run, Sandbox, TRACE_PROBLEMS, hip, trace_sql};
use serde_json::{Value, json};

const KERNEL_HEADER: &str = r#""Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Dispatch_Id","Kernel_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size","Scratch_Size","VGPR_Count","Accum_VGPR_Count","SGPR_Count","Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z""#;
const COUNTER_HEADER: &str = r#""Correlation_Id","Dispatch_Id","Agent_Id","Queue_Id","Process_Id","Thread_Id","Grid_Size","Kernel_Id","Kernel_Name","Workgroup_Size","LDS_Block_Size","Scratch_Size","VGPR_Count","Accum_VGPR_Count","SGPR_Count","Counter_Name","Counter_Value","Start_Timestamp","End_Timestamp""#;
const CALL_HEADER: &str =
    r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp""#;
const COPY_HEADER: &str = r#""Kind","Direction","Stream_Id","Source_Agent_Id","Destination_Agent_Id","Correlation_Id","Start_Timestamp","End_Timestamp""#;
const ALLOCATION_HEADER: &str =
    r#""Kind","Operation","Agent_Id","Allocation_Size","Address","Correlation_Id","Start_Timestamp","End_Timestamp""#;
const STATS_HEADER: &str = r#""Name","Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs","StdDev""#;
const AGENT_HEADER: &str = r#""Node_Id","Logical_Node_Id","Agent_Type","Cpu_Cores_Count","Simd_Count","Cpu_Core_Id_Base","Simd_Id_Base","Max_Waves_Per_Simd","Lds_Size_In_Kb","Gds_Size_In_Kb","Num_Gws","Wave_Front_Size","Num_Xcc","Cu_Count","Array_Count","Num_Shader_Banks","Simd_Arrays_Per_Engine","Cu_Per_Simd_Array","Simd_Per_Cu","Max_Slots_Scratch_Cu","Gfx_Target_Version","Vendor_Id","Device_Id","Location_Id","Domain","Drm_Render_Minor","Num_Sdma_Engines","Num_Sdma_Xgmi_Engines","Num_Sdma_Queues_Per_Engine","Num_Cp_Queues","Max_Engine_Clk_Ccompute","Max_Engine_Clk_Fcompute","Sdma_Fw_Version","Fw_Version","Capability","Cu_Per_Engine","Max_Waves_Per_Cu","Family_Id","Workgroup_Max_Size","Grid_Max_Size","Local_Mem_Size","Hive_Id","Gpu_Id","Workgroup_Max_Dim_X","Workgroup_Max_Dim_Y","Workgroup_Max_Dim_Z","Grid_Max_Dim_X","Grid_Max_Dim_Y","Grid_Max_Dim_Z","Name","Vendor_Name","Product_Name","Model_Name""#;
const SUMMARY_HEADER: &str = "|                   NAME                   |            DOMAIN            |      CALLS      | DURATION (nsec) | AVERAGE (nsec)  | PERCENT (INC) |   MIN (nsec)    |   MAX (nsec)    |     STDDEV      |";

fn header(sandbox: &Sandbox, file: &str) -> String {
    sandbox.read(file).lines().next().unwrap().to_owned()
}

fn results(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str::<Value>(&sandbox.read(file)).unwrap()["rocprofiler-sdk-tool"][0].take()
}

/// The dispatch ids and values in a file of counters.
fn counted(sandbox: &Sandbox, file: &str) -> Vec<(u64, f64)> {
    sandbox.csv(file).rows().map(|row| (row.number("Dispatch_Id"), row.float("Counter_Value"))).collect()
}

#[test]
fn a_kernel_trace_is_what_the_device_ran() {
    let sandbox = Sandbox::new();
    let run = sandbox.rocprofv3("--kernel-trace -M -f CSV").arg(hip("counted")).args(["each", "8"]).succeed();
    let file = run.stderr.lines().find_map(|line| line.split_once("Opened result file: ")).unwrap().1;
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let pid = sandbox.list("device")[0].replace("device_", "").replace(".tsv", "");
    assert_eq!(sandbox.list(host.trim()), [format!("{pid}_agent_info.csv"), format!("{pid}_kernel_trace.csv")]);
    assert_eq!(header(&sandbox, file), KERNEL_HEADER);
    let (kernels, log) = (sandbox.csv(file), sandbox.device_log());
    assert_eq!([kernels.numbers("Dispatch_Id"), kernels.numbers("Correlation_Id")], [[1, 2, 3, 4, 5, 6, 7, 8]; 2]);
    assert_eq!(kernels.numbers("Grid_Size_X"), [2048, 300, 5, 1024].repeat(2));
    for (row, ran) in kernels.rows().zip(log.rows()) {
        assert_eq!(row.kernel().strip_suffix(".kd"), Some(ran.kernel().trim_end_matches(".kd")));
        assert_eq!((row.text("Agent_Id"), row.number("Queue_Id")), ("Agent 1", 1));
        assert!(row.duration().abs_diff(ran.number("end_ns") - ran.number("start_ns")) < 1000 + row.duration() / 100);
    }
    let agents = file.replace("kernel_trace", "agent_info");
    assert_eq!(header(&sandbox, &agents), AGENT_HEADER);
    let agents = sandbox.csv(&agents);
    assert_eq!((agents.texts("Agent_Type"), agents.row(1).text("Name")), (vec!["CPU", "GPU"], "gfx90a"));
    let columns = ["Cu_Count", "Simd_Count", "Wave_Front_Size", "Max_Waves_Per_Cu", "Gfx_Target_Version"];
    assert_eq!(columns.map(|column| agents.row(1).number(column)), [104, 416, 64, 32, 90_010]);
}

#[test]
fn filters_choose_what_is_counted_and_leave_the_trace_whole() {
    let sandbox = Sandbox::new();
    let flags = r"--kernel-trace --pmc SQ_WAVES NO_SUCH --kernel-include-regex valu\<(?!7) --kernel-exclude-regex 250 --kernel-iteration-range [2,3] -f csv json -o out";
    sandbox.rocprofv3(flags).arg(hip("counted")).args(["each", "16"]).succeed().says("unknown counter `NO_SUCH`");
    assert_eq!(header(&sandbox, "out_counter_collection.csv"), COUNTER_HEADER);
    assert_eq!(counted(&sandbox, "out_counter_collection.csv"), [(5, 32.0), (7, 5.0), (9, 32.0), (11, 5.0)]);
    assert_eq!(sandbox.csv("out_kernel_trace.csv").len(), 16);
    let data = results(&sandbox, "out_results.json");
    let first = &data["callback_records"]["counter_collection"][0];
    let info = &first["dispatch_data"]["dispatch_info"];
    assert_eq!(info, &data["buffer_records"]["kernel_dispatch"][4]["dispatch_info"]);
    // The eight workgroups of four waves go to one shader engine each.
    assert_eq!(first["records"], json!(vec![json!({"counter_id": data["counters"][0]["id"], "value": 4.0}); 8]));
    let symbol = &data["kernel_symbols"][info["kernel_id"].as_u64().unwrap() as usize];
    assert_eq!([&symbol["formatted_kernel_name"], &data["counters"][0]["name"]], ["void valu<100>()", "SQ_WAVES"]);
}

#[test]
fn each_line_or_job_is_a_pass_however_the_file_was_saved() {
    let yaml = "jobs:\n  - pmc: [SQ_WAVES]\n    kernel_iteration_range: [[1-1]]\n  - pmc: SQ_INSTS_VALU\n    kernel_trace: \"no\"\n";
    let json = r#"{"jobs": [{"pmc": ["SQ_WAVES"]}, {"pmc": ["SQ_INSTS_VALU"], "att": false}]}"#;
    let text = "# pmc: GRBM_COUNT\npmc: SQ_WAVES\n\nPMC : SQ_INSTS_VALU # each\nrange: 0:1\nkernel: nothing\ngpu: 7\n";
    for (name, text, folder) in [("in.YML", yaml, "pass"), ("in.json", json, "pass"), ("in.txt", text, "pmc")] {
        let sandbox = Sandbox::new();
        sandbox.write(name, format!("\u{feff}{}", text.replace('\n', "\r\n")));
        sandbox.rocprofv3(&format!("-i {name} -d out -o run -f csv")).arg(hip("counted")).args(["each", "2"]).succeed();
        assert_eq!(sandbox.list(&format!("out/{folder}_2")), ["run_agent_info.csv", "run_counter_collection.csv"]);
        let values = [1, 2].map(|pass| counted(&sandbox, &format!("out/{folder}_{pass}/run_counter_collection.csv")));
        assert_eq!(values, [[(1, 32.0), (2, 6.0)], [(1, 3200.0), (2, 42.0)]], "{name}");
    }
}

#[test]
fn groups_of_counters_take_turns() {
    let sandbox = Sandbox::new();
    sandbox.write("in.yaml", "jobs:\n- pmc_groups: [[SQ_WAVES], [SQ_INSTS_VALU]]\n");
    sandbox.rocprofv3("-i in.yaml -o run -f csv").arg(hip("counted")).succeed();
    assert_eq!(counted(&sandbox, "run_counter_collection.csv"), [(1, 32.0), (2, 42.0), (3, 5.0), (4, 4000.0)]);
}

#[test]
fn each_group_need_only_fit_by_itself() {
    let sandbox = Sandbox::new();
    // Block SQ has eight registers, and each group fills them.
    let first = "SQ_WAVES, SQ_INSTS_SALU, SQ_INSTS_SMEM, SQ_INSTS_LDS, SQ_INSTS_VMEM, SQ_BUSY_CYCLES, SQ_WAVE_CYCLES, SQ_CYCLES";
    let second =
        "SQ_INSTS_VALU, SQ_WAVES, SQ_INSTS, SQ_INSTS_FLAT, SQ_ITEMS, SQ_INSTS_BRANCH, SQ_INSTS_GDS, SQ_INSTS_SENDMSG";
    sandbox.write(
        "in.yaml",
        format!("jobs:\n- pmc_groups: [[{first}], [NO_SUCH], [{second}]]\n  pmc_group_interval: 3\n"),
    );
    let run = sandbox.rocprofv3("-i in.yaml -o run -f csv").arg(hip("counted")).args(["each", "8"]).succeed();
    assert_eq!(run.stderr.matches("unknown counter `NO_SUCH`").count(), 1, "{run}");
    let rows = sandbox.csv("run_counter_collection.csv");
    let of = |name: &str| -> Vec<_> {
        let rows = rows.rows().filter(|row| row.text("Counter_Name") == name);
        rows.map(|row| (row.number("Dispatch_Id"), row.float("Counter_Value") as u64)).collect()
    };
    assert_eq!(rows.len(), 8 * 8);
    assert_eq!(of("SQ_WAVES"), (1..).zip([32, 6, 5, 16].repeat(2)).collect::<Vec<_>>());
    assert_eq!(of("SQ_INSTS_VALU"), [(4, 16 * 250), (5, 32 * 100), (6, 6 * 7)]);
    assert_eq!(of("SQ_INSTS_LDS"), [1, 2, 3, 7, 8].map(|id| (id, 0)));

    sandbox.write("in.yaml", format!("jobs:\n- pmc_groups: [[SQ_WAVES], [{first}, SQ_ITEMS]]\n"));
    let run = sandbox.rocprofv3("-i in.yaml").args(["touch", "ran"]).run();
    assert!(!run.says("group 2").says("holds 8").status.success() && !sandbox.path("ran").exists());
}

/// `[xccs, engines]` is the model's shape, with the engines of one XCC.
fn check_instances(model: &str, [xccs, engines]: [u64; 2]) {
    let sandbox = Sandbox::new();
    let mut command =
        sandbox.rocprofv3(&format!("--simulate={model} --pmc SQ_WAVES TCC_HIT VALUInsts -f csv json rocpd -o run"));
    command.arg(hip("counted")).args(["each", "2"]).succeed();
    let data = results(&sandbox, "run_results.json");
    let counter = |name: &str| data["counters"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    let values = |name: &str| -> Vec<f64> {
        let records = data["callback_records"]["counter_collection"][1]["records"].as_array().unwrap().iter();
        records.filter(|it| it["counter_id"] == counter(name)["id"]).map(|it| it["value"].as_f64().unwrap()).collect()
    };
    // The second kernel has three workgroups of two waves, and each wave has seven vector instructions.
    let waves = values("SQ_WAVES");
    assert_eq!((waves.len() as u64, values("VALUInsts")), (xccs * engines, vec![7.0]));
    assert_eq!(waves.iter().filter(|it| **it != 0.0).collect::<Vec<_>>(), [&2.0; 3]);
    let sizes = [("DIMENSION_XCC", 1, xccs), ("DIMENSION_SHADER_ENGINE", 3, engines)].into_iter().filter(|it| it.2 > 1);
    let dimensions = sizes.clone().map(|(name, id, size)| json!({"id": id, "instance_size": size, "name": name}));
    assert_eq!(counter("SQ_WAVES")["dimensions"], dimensions.collect::<Value>());
    let last = sizes.map(|(name, _, size)| json!({"dimension_name": name, "index": size - 1}));
    assert_eq!(counter("SQ_WAVES")["instances"][waves.len() - 1]["dimensions"], last.collect::<Value>());
    assert_eq!(values("TCC_HIT").len(), if xccs == 1 { 32 } else { 8 * 16 });

    let query = |query: &str| sandbox.query("run_results.db", query);
    let apart = "SELECT counter_value FROM pmc_events WHERE dispatch_id = 2 AND counter_name = 'SQ_WAVES' ORDER BY id";
    assert_eq!(query(apart), waves.iter().map(|value| json!([value])).collect::<Value>());
    let engines_seen = "SELECT count(DISTINCT json_extract(extdata, '$.DIMENSION_SHADER_ENGINE')) FROM rocpd_pmc_event";
    assert_eq!(query(engines_seen), json!([[engines]]));
    let sums =
        "SELECT dispatch_id, value FROM counters_collection WHERE counter_name <> 'TCC_HIT' ORDER BY 1, counter_name";
    assert_eq!(query(sums), json!([[1, 32.0], [1, 100.0], [2, 6.0], [2, 7.0]]));
    let rows = sandbox.csv("run_counter_collection.csv").filter(|row| row.text("Counter_Name") == "SQ_WAVES");
    assert_eq!(rows.texts("Counter_Value"), ["32.000000", "6.000000"]);
}

#[test]
fn instances_have_a_record_each_and_add_up() {
    check_instances("mi210", [1, 8]);
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn instances_have_a_record_each_and_add_up_on_mi300x() {
    check_instances("mi300x", [8, 4]);
}

#[test]
fn streams_that_share_a_queue_are_told_apart_without_a_trace_of_calls() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.rocprofv3("--kernel-trace --marker-trace -f csv -d out -o run");
    let run = command.env("GPU_MAX_HW_QUEUES", "1").arg(hip("counted")).args(["events", "4"]).succeed();
    assert!(!run.stderr.contains("warning:"), "{run}");
    assert_eq!(sandbox.list("out"), ["run_agent_info.csv", "run_kernel_trace.csv"]);
    let kernels = sandbox.csv("out/run_kernel_trace.csv");
    assert_eq!([kernels.numbers("Queue_Id"), kernels.numbers("Correlation_Id")], [[1; 4], [1, 2, 3, 4]]);
    // HIP 5.2 is not asked, so there the queue stands in.
    assert_eq!(kernels.numbers("Stream_Id"), if Release::current() == Release::System { [0; 4] } else { [1, 2, 1, 2] });
}

#[test]
fn files_name_the_system_and_the_parent_process() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.rocprofv3("--kernel-trace -f json rocpd -o run");
    let shell =
        command.args(["sh", "-c", "\"$0\" stream 1 >&2; echo $$; uname -r; uname -m"]).arg(hip("launches")).succeed();
    let [pid, release, machine] = shell.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{shell}") };
    let query = "SELECT ppid, release, hardware_name FROM rocpd_info_process, rocpd_info_node";
    assert_eq!(sandbox.query("run_results.db", query), json!([[pid.parse::<u32>().unwrap(), release, machine]]));
    let document: Value = serde_json::from_str(&sandbox.read("run_results.json")).unwrap();
    assert_eq!(document["rocprofiler-sdk-tool"][0]["metadata"]["node"]["release"], release);
}

#[test]
fn kernels_name_the_code_objects_that_hold_them() {
    let (sandbox, program) = (Sandbox::new(), hip("counted"));
    sandbox.rocprofv3("--kernel-trace -f json rocpd -o run").arg(&program).succeed();
    let data = results(&sandbox, "run_results.json");
    let (objects, number) = (data["code_objects"].as_array().unwrap(), |value: &Value| value.as_u64().unwrap());
    assert_eq!((objects.len(), &objects[0]["uri"]), (2, &json!("")));
    let (object, dispatch) = (&objects[1], &data["buffer_records"]["kernel_dispatch"][0]["dispatch_info"]);
    assert_eq!(object["agent_id"], dispatch["agent_id"]);
    let uri = object["uri"].as_str().unwrap();
    match uri.strip_prefix("file://").and_then(|rest| rest.split_once("#offset=")) {
        Some((path, rest)) => {
            let offset: usize = rest.split('&').next().unwrap().parse().unwrap();
            assert_eq!(std::fs::read(path).unwrap()[offset..][..4], *b"\x7fELF");
            assert_eq!(object["storage_type"], 1);
        }
        None => assert!(
            uri.ends_with(&format!("#offset={:#x}&size={}", number(&object["memory_base"]), object["memory_size"])),
            "{object}"
        ),
    }
    let loaded = number(&object["load_base"])..number(&object["load_base"]) + number(&object["load_size"]);
    let symbols = &data["kernel_symbols"].as_array().unwrap()[1..];
    for symbol in symbols {
        let (descriptor, entry) = (number(&symbol["kernel_object"]), number(&symbol["kernel_address"]["handle"]));
        assert!(loaded.contains(&descriptor) && loaded.contains(&entry), "{symbol}");
        assert_eq!((number(&symbol["code_object_id"]), descriptor % 64, entry % 256), (1, 0, 0));
    }
    let joined = "SELECT uri, load_base, c.agent_abs_index, count(*) FROM kernels k JOIN code_objects c ON c.id = code_object_id";
    assert_eq!((sandbox.query("run_results.db", joined), symbols.len()), (json!([[uri, loaded.start, 1, 4]]), 4));
}

#[test]
fn the_variables_alone_are_enough() {
    let sandbox = Sandbox::new();
    let variables = [
        ("ROCPROF_COUNTER_COLLECTION", "1"),
        ("ROCPROF_COUNTERS", "pmc: SQ_WAVES"),
        ("ROCPROF_KERNEL_FILTER_INCLUDE_REGEX", "<31>|<7>"),
        ("ROCPROF_AGENT_INDEX", "type-relative"),
        ("ROCPROF_OUTPUT_FORMAT", "csv"),
        ("ROCPROF_OUTPUT_PATH", "out/%tag%"),
        ("ROCPROF_OUTPUT_FILE_NAME", "{rank}-%env{LABEL}%-%arg1%-%arg7%-x"),
        ("LABEL", "/a b"),
        ("SLURM_PROCID", "3"),
    ];
    sandbox.by_hand(hip("counted")).arg("each").envs(variables).succeed();
    let file = "out/counted/3-a_b-each-x_counter_collection.csv";
    assert_eq!(counted(&sandbox, file), [(2, 6.0), (3, 5.0)]);
    assert_eq!(sandbox.csv(file).texts("Agent_Id"), ["GPU 0"; 2]);
}

#[test]
fn ranges_are_rows_and_rename_kernels_in_every_format() {
    let sandbox = Sandbox::new();
    let flags = "-r --kernel-rename -T --stats -S --summary-groups KERNEL.*|MARKER_API -f csv json pftrace -o run";
    let run = sandbox.rocprofv3(flags).arg(hip("timeline")).arg("markers").succeed();
    for kind in ["hip_api", "marker_api"] {
        assert_eq!(header(&sandbox, &format!("run_{kind}_trace.csv")), CALL_HEADER);
        assert_eq!(header(&sandbox, &format!("run_{kind}_stats.csv")), STATS_HEADER);
    }
    let (markers, calls) = (sandbox.csv("run_marker_api_trace.csv"), sandbox.csv("run_hip_api_trace.csv"));
    assert_eq!(markers.texts("Function"), ["say \"hi\",\nthere", "x", "smooth", "solve"]);
    assert_eq!(markers.row(0).duration(), 0);
    let kernels = sandbox.csv("run_kernel_trace.csv").program_kernels();
    assert_eq!(kernels.texts("Kernel_Name"), ["solve", "smooth", "step", "solve", "step"]);
    let launches = calls.filter(|row| row.text("Function") == "hipLaunchKernel");
    assert_eq!(kernels.numbers("Correlation_Id"), launches.numbers("Correlation_Id"));
    assert!(
        markers.numbers("Correlation_Id").iter().all(|id| *id > 0 && !calls.numbers("Correlation_Id").contains(id))
    );
    assert!(calls.texts("Domain").iter().all(|domain| *domain == "HIP_RUNTIME_API_EXT"));

    let solve = sandbox.csv("run_kernel_stats.csv").filter(|row| row.text("Name") == "solve");
    let [first, second] = [0, 3].map(|index| kernels.row(index).duration());
    assert_eq!(
        ["Calls", "TotalDurationNs", "MinNs"].map(|it| solve.row(0).number(it)),
        [2, first + second, first.min(second)]
    );
    assert!((solve.row(0).float("StdDev") - first.abs_diff(second) as f64 / 2_f64.sqrt()).abs() < 1e-3);
    let titles: Vec<_> = run.stdout.lines().filter(|line| line.contains("ROCPROFV3")).collect();
    assert_eq!(titles, ["    ROCPROFV3 MARKER_API + KERNEL_DISPATCH SUMMARY:", "    ROCPROFV3 SUMMARY:"]);
    assert!(run.stdout.contains(SUMMARY_HEADER), "{run}");

    let data = results(&sandbox, "run_results.json");
    let (records, strings) = (&data["buffer_records"], &data["strings"]);
    let text = |list: &Value, key: &Value| {
        list.as_array().unwrap().iter().find(|it| it["key"] == *key).unwrap()["value"].clone()
    };
    assert_eq!(text(&strings["marker_api"], &records["marker_api"][2]["correlation_id"]["internal"]), "smooth");
    let renamed =
        records["kernel_dispatch"].as_array().unwrap().iter().find(|it| it["dispatch_info"]["grid_size"]["x"] == 2);
    assert_eq!(text(&strings["correlation_id"]["external"], &renamed.unwrap()["correlation_id"]["external"]), "smooth");
    let index = |value: &Value| value.as_u64().unwrap() as usize;
    let function =
        |call: &Value| strings["buffer_records"][index(&call["kind"])]["operations"][index(&call["operation"])].clone();
    assert_eq!(
        records["hip_api"].as_array().unwrap().iter().map(function).collect::<Vec<_>>(),
        calls.texts("Function")
    );

    let slices = "SELECT category, count(*) FROM slice GROUP BY 1 ORDER BY 1";
    let sizes = "SELECT extract_arg(arg_set_id, 'debug.grid_size') FROM slice WHERE name = 'solve' AND category = 'kernel_dispatch' ORDER BY 1";
    let [slices, sizes, problems] = trace_sql(&sandbox.path("run_results.pftrace"), [slices, sizes, TRACE_PROBLEMS]);
    assert_eq!(slices, json!([["hip_api", calls.len()], ["kernel_dispatch", 5], ["marker_api", 4]]));
    assert_eq!((sizes, problems), (json!([[1], [4]]), json!([])));
}

#[test]
fn copies_and_allocations_need_no_calls() {
    let sandbox = Sandbox::new();
    let flags = "-s --hsa-trace=no --hip-trace off --kernel-trace false -f csv -d out -o run";
    sandbox.rocprofv3(flags).arg(hip("timeline")).arg("copies").succeed();
    assert_eq!(
        sandbox.list("out"),
        ["run_agent_info.csv", "run_memory_allocation_trace.csv", "run_memory_copy_trace.csv"]
    );
    assert_eq!(header(&sandbox, "out/run_memory_copy_trace.csv"), COPY_HEADER);
    let copies = sandbox.csv("out/run_memory_copy_trace.csv");
    let ends =
        |row| ["Direction", "Source_Agent_Id", "Destination_Agent_Id"].map(|column| copies.row(row).text(column));
    assert_eq!(ends(0), ["MEMORY_COPY_HOST_TO_DEVICE", "Agent 0", "Agent 1"]);
    // HIP 7 does the copies back with a kernel, which HSA does not know as copies.
    if rocprof_tests::Release::current() != rocprof_tests::Release::Rocm72 {
        assert_eq!(ends(copies.len() - 1), ["MEMORY_COPY_DEVICE_TO_HOST", "Agent 1", "Agent 0"]);
    }
    assert_eq!(header(&sandbox, "out/run_memory_allocation_trace.csv"), ALLOCATION_HEADER);
    let large =
        sandbox.csv("out/run_memory_allocation_trace.csv").filter(|row| row.number("Allocation_Size") == 8 << 20);
    assert_eq!(large.texts("Agent_Id")[..3], ["Agent 1", "Agent 1", "Agent 0"]);
}

#[test]
fn a_pause_holds_for_counters_too() {
    let sandbox = Sandbox::new();
    sandbox.rocprofv3("--selected-regions --pmc SQ_WAVES -f csv -o a").arg(hip("timeline")).arg("pauses").succeed();
    let counted = sandbox.csv("a_counter_collection.csv");
    assert_eq!([counted.numbers("Dispatch_Id"), counted.numbers("Grid_Size")], [[1], [3]]);
    sandbox.rocprofv3("--marker-trace -f csv -o b").arg(hip("timeline")).arg("pauses").succeed();
    assert_eq!(
        sandbox.csv("b_marker_api_trace.csv").texts("Function"),
        ["roctxProfilerPause", "before", "roctxProfilerResume"]
    );
}

#[test]
fn the_sdks_roctx_is_heard_through_ctypes() {
    let (sandbox, library) = (Sandbox::new(), Program::new("tests/programs/sdk_roctx.cpp").link(["-shared"]).build());
    let script = "import ctypes, sys; x = ctypes.CDLL(sys.argv[1]); x.roctxMarkA(b'early'); x.roctxProfilerResume(0); \
        print(x.roctxRangePushA(b'step'), x.roctxRangeStartA(b'io'), x.roctxRangePop()); x.roctxRangeStop(43)";
    let mut command = sandbox.rocprofv3("--marker-trace --selected-regions -f csv -o run");
    assert_eq!(command.args(["python3", "-c", script]).arg(library).succeed().stdout, "41 43 42\n");
    assert_eq!(sandbox.csv("run_marker_api_trace.csv").texts("Function"), ["roctxProfilerResume", "step", "io"]);
}

#[test]
fn a_killed_program_keeps_its_trace() {
    let sandbox = Sandbox::new();
    let mut running =
        sandbox.rocprofv3("--kernel-trace -f csv json -o run").arg(hip("guest")).arg("in-flight-quick").start();
    crate::guest::wait_for_line(&mut running, "in flight");
    // The promise is 100 ms; the rest is for a busy machine.
    std::thread::sleep(std::time::Duration::from_millis(500));
    rocprof_tests::Process(running.child.id()).child_named("guest").unwrap().signal(libc::SIGKILL);
    let run = running.finish();
    assert_eq!((run.status.signal(), run.counts()), (Some(libc::SIGKILL), vec![[13, 10, 0, 3, 0]]));
    assert_eq!(sandbox.csv("run_kernel_trace.csv").len(), 10);
    assert_eq!(
        results(&sandbox, "run_results.json")["buffer_records"]["kernel_dispatch"].as_array().unwrap().len(),
        10
    );
}

#[test]
fn only_processes_with_rows_write_and_none_overwrites_another() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.rocprofv3("--kernel-trace -f csv -o out/run");
    command.args(["sh", "-c", r#""$0" each 0; "$0" each 1; "$0" each 2"#]).arg(hip("counted")).succeed();
    let traces: Vec<_> = sandbox.list("out").into_iter().filter(|name| name.ends_with("_kernel_trace.csv")).collect();
    assert_eq!(traces.iter().map(|name| sandbox.csv(&format!("out/{name}")).len()).collect::<Vec<_>>(), [2, 1]);
    assert_eq!((&*traces[1], sandbox.list("out").len()), ("run_kernel_trace.csv", 4));
    let run = sandbox.rocprofv3("-d none").args(["sh", "-c", "exit 7"]).run();
    assert_eq!((run.says("nothing is traced").status.code(), sandbox.list("none").len()), (Some(7), 0));
}

#[test]
fn mistakes_stop_the_run_before_it_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.txt", "# pmc: SQ_WAVES\n");
    sandbox.write("format.yaml", "jobs:\n- kernel_trace: true\n- output_format: [perfetto]\n");
    sandbox.write("named.json", r#"{"jobs": [{"output_file": "a", "pc_sampling_interval": 0}]}"#);
    let too_many = "--pmc SQ_WAVES SQ_INSTS_VALU SQ_INSTS_SALU SQ_INSTS_SMEM SQ_INSTS_LDS SQ_INSTS_VMEM SQ_BUSY_CYCLES SQ_WAVE_CYCLES SQ_CYCLES";
    for (flags, status, message) in [
        ("--kernel-tr", 2, "--kernel-tr"),
        ("--kernel-trace=maybe", 2, "neither yes nor no"),
        ("--att-target-cu 1", 1, "--att-target-cu: thread trace is not supported"),
        ("-p 12", 1, "-p: attaching"),
        ("-r -f otf2", 1, "otf2 is not supported"),
        ("--stats", 1, "need something to trace"),
        ("--pmc SQ_WAVES --kernel-include-regex (", 1, "--kernel-include-regex: '(' is not a regular expression"),
        ("--pmc SQ_WAVES --kernel-iteration-range 5-3", 1, "'5-3' is not an iteration range"),
        ("-r -P 1:2", 1, "DELAY:LENGTH:REPEATS"),
        ("-i empty.txt", 1, "empty.txt has no pmc: line"),
        ("-i format.yaml", 1, "format.yaml: job 2: output_format: 'perfetto' is not one of"),
        ("-i named.json -o b", 1, "--output-file and named.json: job 1: output_file have different values"),
        (too_many, 1, "block SQ of gfx90a holds 8"),
    ] {
        let run = sandbox.rocprofv3(flags).args(["touch", "ran"]).run();
        assert_eq!((run.says(message).status.code(), sandbox.path("ran").exists()), (Some(status), false), "{flags}");
    }
}
