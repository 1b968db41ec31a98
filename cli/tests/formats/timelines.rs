//! The `perfetto` and `json` plugins, as Google's trace_processor reads them.

use rocprof_records::{Api, Submitted, Traced};
use rocprof_test_traces::{Stream, TRACE_PROBLEMS, every_kind, trace_sql};
use serde_json::{Value, json};

use crate::support::{Folder, counted};

const FLOWS: &str = "SELECT cause.name, effect.ts, effect.category FROM flow \
    JOIN slice cause ON cause.id = slice_out JOIN slice effect ON effect.id = slice_in ORDER BY 2, 3";

#[test]
fn perfetto_has_a_track_for_each_kind_of_record() {
    let folder = Folder::with("perfetto", &every_kind());
    let [slices, arguments, flows, metadata, process, problems] = trace_sql(
        &folder.path("run_42_output.pftrace"),
        [
            "SELECT t.name, category, s.name, ts, dur, depth FROM slice s JOIN track t ON t.id = track_id ORDER BY 1, 4, s.id",
            "SELECT substr(key, 7), display_value FROM slice JOIN args USING (arg_set_id) \
             WHERE name IN ('axpy', 'CopyHostToDevice') AND category != 'HIP_OPS' AND key GLOB 'debug.*' ORDER BY ts, key",
            FLOWS,
            "SELECT substr(name, instr(name, '.') + 1), str_value FROM metadata WHERE name GLOB '*rocprof-rs.*' ORDER BY 1",
            "SELECT name FROM process WHERE pid = 42",
            TRACE_PROBLEMS,
        ],
    );
    assert_eq!(
        slices,
        json!([
            ["Dev 1 Queue 2", "KERNELS", "axpy", 2000, 500, 0],
            ["Dev 1 Queue 2", "KERNELS", "g() (.kd)", 4000, 400, 0],
            ["Dev 1 Queue 2", "KERNELS", "g() (.kd)", 4200, 400, 0],
            ["Dev 1 Queue 2", "KERNELS", "g() (.kd)", 4600, 1, 0],
            ["HIP API 43", "HIP_API", "hipLaunchKernel", 1000, 500, 0],
            ["HIP API 43", "HIP_API", "hipGraphLaunch", 3000, 500, 0],
            ["HIP API 43", "HIP_API", "hipMemcpy", 5000, 500, 0],
            ["HIP Ops Dev 1 Queue 2", "HIP_OPS", "axpy", 2000, 500, 0],
            ["HSA API 43", "HSA_API", "hsa_signal_create", 1100, 100, 0],
            ["MEM COPIES(43): ", "MEM_COPIES", "CopyHostToDevice", 5100, 300, 0],
            ["MEM COPIES(43): ", "MEM_COPIES", "COPY", 5150, 200, 0],
            ["ROCTX Markers", "ROCTX_MARK", "x", 5800, 0, 0],
            ["ROCTX Push/Pop Ranges", "ROCTX_RANGE_PUSH_POP", "step", 900, 5000, 0],
            ["ROCTX Push/Pop Ranges", "ROCTX_RANGE_PUSH_POP", "inner", 900, 2700, 1],
            ["ROCTX Start/Stop Ranges", "ROCTX_RANGE_START_STOP", "a", 910, 4690, 0],
            ["ROCTX Start/Stop Ranges", "ROCTX_RANGE_START_STOP", "b", 920, 4780, 0],
            ["Unfinished kernels", "UNFINISHED", "hang() (.kd)", 5900, 0, 0],
            ["rocprof-rs", "RUN", "Start (simulated GPU)", 100, 0, 0],
            ["rocprof-rs", "RUN", "Warning", 5900, 0, 0],
            ["rocprof-rs", "RUN", "End (incomplete trace)", 5900, 0, 1],
        ])
    );
    let pairs = arguments.as_array().unwrap().iter().map(|row| format!("{}={}", row[0], row[1]).replace('"', ""));
    assert_eq!(
        pairs.collect::<Vec<_>>().join("; "),
        "Accumulation Vgpr=8; Agent ID=1; Arch_ VGPR=4; Correlation ID=1; Dispatch ID=0; \
         Full Kernel Name=void ns::f<int>(int) (.kd); GRD=1024; LDS=512; Queue ID=2; SCR=32; SGPR=16; Signal=0; \
         WGR=256; Wave Size=64; Agent ID=1; Bytes=4096; Correlation ID=4; Direction=HostToDevice; Process ID=42"
    );
    assert_eq!(flows, expected_flows("HIP_OPS", "KERNELS", "MEM_COPIES"));
    assert_eq!(
        metadata,
        json!([
            ["command", "./app -n"],
            ["complete", "false"],
            ["completeness", "5 submitted = 4 recorded + 0 filtered out + 1 unfinished + 0 lost"],
            ["gpus", "GPU_ID 1: MI210 (gfx90a, GPU-1)"],
            ["host", "node"],
            ["runtimes", ""],
            ["simulated", "mi210"],
            ["warning", "a queue is untraced"],
        ])
    );
    assert_eq!((process, problems), (json!([["Node: node"]]), json!([])));
}

/// Each kernel of the graph has its own arrow from the launch.
fn expected_flows(activity: &str, kernel: &str, copy: &str) -> Value {
    json!([
        ["hipLaunchKernel", 2000, activity],
        ["hipLaunchKernel", 2000, kernel],
        ["hipGraphLaunch", 4000, kernel],
        ["hipGraphLaunch", 4200, kernel],
        ["hipGraphLaunch", 4600, kernel],
        ["hipMemcpy", 5100, copy],
    ])
}

#[test]
fn json_has_rocprofv2s_processes_with_exact_times() {
    let folder = Folder::with("json", &every_kind());
    let [slices, flows, problems] = trace_sql(
        &folder.path("run_42_output.json"),
        [
            "SELECT p.name, tid, s.name, ts, dur FROM slice s JOIN thread_track t ON t.id = track_id \
             JOIN thread USING (utid) JOIN process p USING (upid) WHERE dur > 0 ORDER BY 1, 2, 4, 5 DESC",
            FLOWS,
            TRACE_PROBLEMS,
        ],
    );
    assert_eq!(
        slices,
        json!([
            ["COPY", 1, "CopyHostToDevice", 5100, 300],
            // trace_processor takes tid 0 for the main thread.
            ["COPY", 3, "COPY", 5150, 200],
            ["CPU", 43, "step", 900, 5000],
            ["CPU", 43, "inner", 900, 2700],
            ["CPU", 43, "hipLaunchKernel", 1000, 500],
            ["CPU", 43, "hsa_signal_create", 1100, 100],
            ["CPU", 43, "hipGraphLaunch", 3000, 500],
            ["CPU", 43, "hipMemcpy", 5000, 500],
            ["GPU", 2, "axpy", 2000, 500],
            ["GPU", 2, "g() (.kd)", 4000, 400],
            ["GPU", 2, "g() (.kd)", 4600, 1],
            ["GPU", 1001, "axpy", 2000, 500],
            ["GPU", 1001, "g() (.kd)", 4200, 400],
        ])
    );
    assert_eq!((flows, problems), (expected_flows("GPU", "gpu", "COPY"), json!([])));
    let trace: Value = serde_json::from_str(&folder.read("run_42_output.json")).unwrap();
    assert_eq!(trace["otherData"]["simulated"], "mi210");
    assert_eq!(trace["traceEvents"].as_array().unwrap().last().unwrap()["args"]["complete"], "false");
}

#[test]
fn json_flows_can_be_turned_off() {
    let folder = Folder::new();
    folder.capture("a.rpcap", &every_kind());
    folder.run("convert --plugin json --disable-json-data-flows a.rpcap").ok();
    let text = folder.read("42_output.json");
    assert!(text.contains("hipGraphLaunch") && !text.contains("DataFlow"));
}

#[test]
fn any_times_give_valid_tracks_with_exact_durations() {
    let mut stream = Stream::new(Traced::KERNELS | Traced::HIP_API);
    let mut times = vec![(0, 0), (0, 500), (900, 800), (1000, 1000), (1000, 1000), (1000, 1200), (1200, 1300)];
    times.extend([(1000, u64::MAX), (1100, 1250), (1 << 50, (1 << 50) + 7)]);
    // More kernels at once than there are lanes, the latest first.
    times.extend((0..300).rev().map(|n| (2000 + n, 3000 + 2 * n)));
    stream.call(Api::HIP, "hipLaunchKernel", 110, 120, 1);
    for &(start, end) in &times {
        let launch = stream.launch("k");
        stream.run(Submitted { correlation: u64::from(start == 1100), ..launch }, start, end);
    }
    let folder = Folder::with("perfetto,json", &stream.end());
    let is_bad = |start, end| start == 0 || end < start || end == u64::MAX;
    let durations: Value = times.iter().map(|&(s, e)| json!([if is_bad(s, e) { 0 } else { e - s }, 0])).collect();
    for (name, id, raw) in [
        ("run_42_output.pftrace", "debug.Dispatch ID", "debug.Raw Start"),
        ("run_42_output.json", "args.dispatch", "args.raw_start"),
    ] {
        let kernels = format!("FROM slice WHERE name = 'k' ORDER BY extract_arg(arg_set_id, '{id}')");
        let queries = [
            &format!("SELECT dur, depth * (dur > 0) {kernels}"),
            &format!("SELECT extract_arg(arg_set_id, '{raw}') {kernels} LIMIT 4"),
            FLOWS,
            TRACE_PROBLEMS,
        ];
        let [found, raw, flows, problems] = trace_sql(&folder.path(name), queries);
        assert_eq!(found, durations, "{name}");
        assert_eq!((raw, problems), (json!([[0], [0], [900], [null]]), json!([])), "{name}");
        assert_eq!(
            (flows.as_array().unwrap().len(), &flows[0][1]),
            (1, &json!(1100)),
            "a kernel reported after its call"
        );
    }
}

#[test]
fn counters_rise_at_a_kernels_start_and_fall_at_its_end() {
    let query = "SELECT name, ts, value FROM counter JOIN counter_track t ON t.id = track_id WHERE name GLOB '*WAVES*' ORDER BY 1, 2";
    let [values] = trace_sql(&Folder::with("perfetto", &counted(true)).path("run_42_output.pftrace"), [query]);
    let (first, second) = ("Dev 1 Counter SQ_WAVES XCC 0", "Dev 1 Counter SQ_WAVES XCC 1");
    assert_eq!(values, json!([[first, 200, 1.0], [first, 300, 0.0], [second, 200, 3.0], [second, 300, 0.0]]));
}
