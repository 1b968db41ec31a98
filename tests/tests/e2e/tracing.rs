//! HIP and HSA calls, the activity that they cause, and when recording is on.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;

use rocprof_records::{Frame, Record, frames};
use rocprof_test_traces::{TRACE_PROBLEMS, trace_sql};
use rocprof_tests::{Finished, Program, Release, Run, Sandbox, Table, hip, wait_until};
use serde_json::{Value, json};

const MIB: u64 = 1 << 20;

/// The one Perfetto trace in `out`.
pub fn perfetto_trace(sandbox: &Sandbox) -> std::path::PathBuf {
    sandbox.path(sandbox.file_ending_in("out", ".pftrace"))
}

/// A library with `launch(threads)`, for programs that are not compiled as HIP.
pub fn kernel_library() -> String {
    Program::new("tests/programs/kernel_library.hip").link(["-shared"]).build().display().to_string()
}

fn traced(flags: &str, program: &str, arguments: &str) -> (Sandbox, Finished) {
    let sandbox = Sandbox::new();
    let run =
        sandbox.profiler(&format!("-d out -o run {flags}")).arg(hip(program)).args(arguments.split(' ')).succeed();
    assert!(run.stderr.lines().all(|line| !line.contains("warning:") || line.contains("holds no kernels")), "{run}");
    (sandbox, run)
}

fn functions_by_id(calls: &Table) -> BTreeMap<u64, &str> {
    calls.numbers("Correlation_ID").into_iter().zip(calls.texts("Function")).collect()
}

fn count(calls: &Table, function: &str) -> usize {
    calls.filter(|row| row.text("Function").starts_with(function)).len()
}

#[test]
fn hip_calls_are_those_that_rocprofv2_lists() {
    let (sandbox, _) = traced("--hip-api --kernel-trace", "launches", "stream 1");
    let launch = ["__hipPushCallConfiguration", "__hipPopCallConfiguration", "hipLaunchKernel"];
    let round = [&launch.repeat(3)[..], &["hipStreamSynchronize"]].concat();
    let expected = [&["hipMalloc", "hipMemcpy", "hipStreamCreate"][..], &round, &round, &["hipMemcpy", "hipFree"]];
    let calls = sandbox.csv("out/hip_api_trace_run.csv");
    assert_eq!(calls.texts("Function"), expected.concat());
    assert_eq!(calls.numbers("Correlation_ID"), (1..=25).collect::<Vec<_>>());
    let times = calls.rows().flat_map(|row| [row.number("Start_Timestamp"), row.number("End_Timestamp")]);
    assert!(times.is_sorted());

    let results = sandbox.csv("out/results_run.csv");
    assert_eq!(results.program_kernels().numbers("Correlation_ID"), [6, 9, 12, 16, 19, 22]);
    assert!(results.named("__amd_rocclr_").numbers("Correlation_ID").iter().all(|id| [2, 24].contains(id)));
}

#[test]
fn a_kernel_trace_alone_has_no_correlation_ids() {
    let (sandbox, _) = traced("--kernel-trace", "launches", "stream 1");
    assert_eq!(sandbox.list("out"), ["results_run.csv"]);
    assert_eq!(sandbox.csv("out/results_run.csv").program_kernels().numbers("Correlation_ID"), [0; 6]);
}

#[test]
fn each_threads_kernels_name_its_own_launch_and_not_an_hsa_call() {
    let (sandbox, _) = traced("--sys-trace --kernel-trace", "launches", "threads 100");
    let calls = sandbox.csv("out/hip_api_trace_run.csv");
    let mut launches = calls.filter(|row| row.text("Function") == "hipLaunchKernel").numbers("Correlation_ID");
    let mut dispatched = sandbox.csv("out/results_run.csv").program_kernels().numbers("Correlation_ID");
    let reported = sandbox.csv("out/hcc_ops_trace_run.csv").filter(|row| row.text("Operation") == "KernelExecution");
    let mut reported = reported.numbers("Correlation_ID");
    [&mut launches, &mut dispatched, &mut reported].into_iter().for_each(|ids| ids.sort_unstable());
    assert_eq!(launches.len(), 1203);
    assert_eq!((&dispatched, &reported), (&launches, &launches));
}

#[test]
fn a_graphs_kernels_name_their_launch() {
    let (sandbox, _) = traced("--hip-trace --kernel-trace", "launches", "graph 2 3");
    let calls = sandbox.csv("out/hip_api_trace_run.csv");
    let (functions, expected) =
        (functions_by_id(&calls), [&["hipLaunchKernel"; 3][..], &["hipGraphLaunch"; 18]].concat());
    let reported = sandbox.csv("out/hcc_ops_trace_run.csv").filter(|row| !row.kernel().is_empty());
    for kernels in [sandbox.csv("out/results_run.csv").program_kernels(), reported] {
        assert_eq!(kernels.numbers("Correlation_ID").iter().map(|id| functions[id]).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn trace_processor_finds_one_flow_for_each_kernel() {
    let (sandbox, _) = traced("--hip-api --hsa-api --kernel-trace --plugin perfetto", "launches", "stream 5");
    let flows = "SELECT count(*), count(DISTINCT kernel.id), sum(call.name = 'hipLaunchKernel'), \
            sum(extract_arg(call.arg_set_id, 'debug.Correlation ID') = \
                extract_arg(kernel.arg_set_id, 'debug.Correlation ID')) \
        FROM flow JOIN slice call ON call.id = slice_out JOIN slice kernel ON kernel.id = slice_in";
    let [flows, problems] = trace_sql(&perfetto_trace(&sandbox), [flows, TRACE_PROBLEMS]);
    let kernels = sandbox.device_log().len();
    assert_eq!((flows, problems), (json!([[kernels, kernels, 18, kernels]]), json!([])));
}

#[test]
fn hip_activity_names_kernels_and_obeys_filters() {
    let (sandbox, _) = traced("--hip-trace --basenames --kernel-exclude-regex tail", "launches", "stream 1");
    let kernels = sandbox.csv("out/hcc_ops_trace_run.csv").filter(|row| row.text("Operation") == "KernelExecution");
    assert_eq!(kernels.texts("Kernel_Name"), ["scale", "stencil", "scale", "stencil"]);
    assert_eq!(kernels.numbers("Correlation_ID"), [6, 9, 16, 19]);
    let log = sandbox.device_log().program_kernels().filter(|row| !row.kernel().contains("tail"));
    assert_eq!(log.len(), kernels.len());
    for (row, seen) in kernels.rows().zip(log.rows()) {
        assert!(row.number("Start_Timestamp").abs_diff(seen.number("start_ns")) < 200_000, "{row:?} is not {seen:?}");
    }
}

/// The kernels of `launches stream 1` that HIP's table shows, as their places in its two rounds of three.
fn kernels_in_hips_table(flags: &str, input: &str, variables: &[(&str, &str)]) -> (Vec<usize>, Finished) {
    let sandbox = Sandbox::new();
    sandbox.write("input.txt", input);
    let mut command = sandbox.profiler(&format!("-d out -o run -i input.txt {flags}"));
    let run = command.envs(variables.iter().copied()).arg(hip("launches")).args(["stream", "1"]).succeed();
    let table = |kind: &str| sandbox.csv(&format!("out/pmc_1/{kind}_run.csv"));
    let launches = table("hip_api_trace").filter(|row| row.text("Function") == "hipLaunchKernel");
    let (launches, operations) = (launches.numbers("Correlation_ID"), table("hcc_ops_trace"));
    assert_eq!(operations.filter(|row| row.text("Operation").starts_with("Copy")).len(), 2, "{run}");
    let [[submitted, recorded, filtered, 0, 0]] = run.counts()[..] else { panic!("{run}") };
    assert_eq!([submitted, recorded + filtered], [sandbox.device_log().len() as u64; 2], "{run}");
    let kernels = operations.filter(|row| !row.kernel().is_empty()).numbers("Correlation_ID");
    let mut places: Vec<_> = kernels.iter().map(|id| launches.binary_search(id).unwrap()).collect();
    places.sort_unstable();
    (places, run)
}

#[test]
fn hip_and_system_traces_count_and_rank_what_the_device_ran() {
    for (flag, direct) in [("--hip-trace", "1"), ("--sys-trace", "1"), ("--hip-trace", "0")] {
        let (kernels, run) = kernels_in_hips_table(flag, "range: 0:", &[("AMD_DIRECT_DISPATCH", direct)]);
        assert_eq!((kernels, run.counts()[0][2]), (vec![0, 1, 2, 3, 4, 5], 0), "{run}");
        for name in ["scale(float*, int)", "scale_tail(float*, int)", "stencil<float, 128>(float*, int)"] {
            let ranked = run.stderr.lines().filter(|line| line.ends_with(name));
            let calls: Vec<_> = ranked.map(|line| line.split_whitespace().next().unwrap()).collect();
            assert_eq!(calls, ["2"], "{name} in {run}");
        }
    }
}

#[test]
fn hip_and_system_traces_obey_every_filter() {
    let two_gpus = [("ROCPROF_SIM_GPUS", "2")];
    for flag in ["--hip-trace", "--sys-trace"] {
        let selected = |flags: &str, input| kernels_in_hips_table(&format!("{flag} {flags}"), input, &two_gpus);
        let (stencils, run) = selected("", "kernel: stencil");
        assert_eq!((stencils, run.counts()[0][1]), (vec![1, 4], 2));
        assert_eq!(selected("--kernel-iteration-range 2", "gpu: 0").0, [3, 4, 5]);
        let (on_other_gpu, run) = selected("", "gpu: 1");
        assert_eq!((on_other_gpu, run.counts()[0][1]), (vec![], 0));
        // HIP's first copy goes to a copy engine, so it takes no dispatch id.
        assert_eq!(selected("", "range: 1:4").0, [1, 2, 3]);

        let (sandbox, run) = traced(flag, "timeline", "pauses");
        assert_eq!(run.counts(), [[3, 2, 1, 0, 0]]);
        assert_eq!(sandbox.csv("out/hcc_ops_trace_run.csv").named("step").len(), 2);
    }
}

#[test]
fn without_direct_dispatch_filters_hold_or_say_that_they_do_not() {
    let selected = |flags, input| kernels_in_hips_table(flags, input, &[("AMD_DIRECT_DISPATCH", "0")]);
    assert_eq!(selected("--hip-trace --kernel-iteration-range 2", "kernel: scale").0, [3, 5]);
    selected("--hip-trace", "range: 1:4").1.says("a range of dispatches does not limit HIP's table");
}

#[test]
fn a_fill_is_one_row_and_its_kernel_is_still_counted() {
    let (sandbox, run) = traced("--hip-trace", "timeline", "copies");
    let (operations, log) = (sandbox.csv("out/hcc_ops_trace_run.csv"), sandbox.device_log());
    assert!(!log.named("__amd_rocclr_fill").is_empty());
    assert_eq!(operations.filter(|row| row.text("Operation") == "FillBuffer").len(), 1);
    assert!(operations.rows().all(|row| row.kernel().is_empty()));
    assert_eq!(run.counts(), [[log.len() as u64, log.len() as u64, 0, 0, 0]]);
}

#[test]
fn a_graphs_rows_are_named_as_hip_names_them() {
    let operations = |arguments| {
        let table = traced("--hip-trace", "graphs", arguments).0.csv("out/hcc_ops_trace_run.csv");
        let mut names = table.texts("Operation");
        names.retain(|&name| name != "Marker");
        names.sort_unstable();
        names.dedup();
        names.join(" ")
    };
    let expected = match Release::current() {
        Release::System => ["KernelExecution", "CopyDeviceToDevice FillBuffer KernelExecution"],
        Release::Rocm63 => ["Task", "CopyDeviceToDevice FillBuffer KernelExecution"],
        Release::Rocm72 => ["Task", "Task"],
    };
    assert_eq!(["chain 3 2", "capture"].map(operations), expected);
}

/// The function, stream, event and bytes of each HIP call. No table shows the last three.
fn captured_calls(program: &str, mode: &str) -> Vec<(String, Option<u64>, u64, u64)> {
    let (sandbox, _) = traced("--hip-api --plugin file --plugin capture", program, mode);
    let (table, words) = (sandbox.csv("out/hip_api_trace_run.csv"), sandbox.captured("out"));
    let functions = functions_by_id(&table);
    let describe = |frame: Frame<'_>| {
        let Record::ApiCall(call) = frame.decode()? else { return None };
        let stream = u64::from(call.stream_plus_one).checked_sub(1);
        Some((functions[&call.correlation].to_owned(), stream, call.event, call.bytes))
    };
    frames(&words).filter_map(describe).collect()
}

#[test]
fn calls_carry_their_stream_event_and_bytes() {
    let calls = captured_calls("graphs", "capture");
    let of = |function: &'static str| calls.iter().filter(move |call| call.0 == function);
    let streams = |function| of(function).map(|call| call.1).collect::<Vec<_>>();
    let (main, side) = (Some(1), Some(2));
    assert_eq!(streams("hipStreamBeginCapture"), [main]);
    assert_eq!(streams("hipLaunchKernel"), [main, side, main, main]);
    assert_eq!((streams("hipEventRecord"), streams("hipStreamWaitEvent")), (vec![main, side], vec![side, main]));
    assert_eq!(streams("hipGraphClone"), [None]);
    let events = |function| of(function).map(|call| call.2).collect::<Vec<_>>();
    let [fork, join] = events("hipEventRecord")[..] else { panic!("{calls:?}") };
    assert!(fork != 0 && join != 0 && fork != join && events("hipStreamWaitEvent") == [fork, join], "{calls:?}");
    let transfers: Vec<_> = of("hipMemsetAsync").chain(of("hipMemcpyAsync")).map(|call| (call.1, call.3)).collect();
    assert_eq!(transfers, [(main, 256), (side, 128)]);

    let sized = captured_calls("timeline", "copies").into_iter().map(|call| (call.1, call.3));
    let on_null_stream = [MIB, 2 * MIB, 3 * MIB, 4 * MIB, 5000, 6000].map(|bytes| (Some(0), bytes));
    let expected = [&[(None, 8 * MIB); 3][..], &on_null_stream].concat();
    assert_eq!(sized.filter(|&(_, bytes)| bytes > 0).collect::<Vec<_>>(), expected);
}

/// The direction and bytes of the JSON trace's events that have bytes, in the order of their calls.
fn transfers(sandbox: &Sandbox) -> Vec<(String, u64)> {
    let trace: Value = serde_json::from_str(&sandbox.read(&sandbox.file_ending_in("out", ".json"))).unwrap();
    let mut events: Vec<_> = trace["traceEvents"].as_array().unwrap().iter().map(|event| &event["args"]).collect();
    events.sort_by_key(|arguments| arguments["cid"].as_u64());
    let transfer = |it: &Value| Some((it["direction"].as_str().unwrap_or("").to_owned(), it["bytes"].as_u64()?));
    events.into_iter().filter_map(transfer).filter(|&(_, bytes)| bytes > 0).collect()
}

#[test]
fn hip_copies_carry_direction_and_bytes() {
    let (sandbox, run) = traced("--hip-trace --plugin json", "timeline", "copies");
    let expected = [
        ("HostToDevice", MIB),
        ("DeviceToHost", 2 * MIB),
        ("HostToDevice", 3 * MIB),
        ("DeviceToHost", 4 * MIB),
        ("DeviceToDevice", 5000),
        ("", 6000),
    ];
    assert_eq!(transfers(&sandbox), expected.map(|(direction, bytes)| (direction.to_owned(), bytes)));
    assert_eq!(run.stdout, "7 7\n");
}

#[test]
fn hip_and_hsa_activity_can_be_traced_together() {
    let (sandbox, run) = traced("--hip-trace --hsa-trace", "timeline", "copies");
    let (calls, copies) = (sandbox.csv("out/hsa_api_trace_run.csv"), sandbox.csv("out/async_copy_trace_run.csv"));
    let functions = functions_by_id(&calls);
    assert!(!copies.is_empty());
    for copy in copies.rows() {
        assert!(functions[&copy.number("Correlation_ID")].starts_with("hsa_amd_memory_async_copy"));
        assert!(copy.number("Start_Timestamp") > calls.row(0).number("Start_Timestamp"));
    }
    let reported = sandbox.csv("out/hcc_ops_trace_run.csv");
    assert_eq!(reported.filter(|row| row.text("Operation").starts_with("Copy")).len(), 5);
    assert_eq!(run.stdout, "7 7\n");
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn hsa_calls_are_as_many_as_rocprofv2_counts() {
    let (sandbox, _) = traced("--hsa-trace", "launches", "stream 1");
    let calls = sandbox.csv("out/hsa_api_trace_run.csv");
    let functions = ["hsa_queue_create", "hsa_executable_load_agent_code_object", "hsa_amd_memory_async_copy"];
    assert_eq!(functions.map(|function| count(&calls, function)), [2, 2, 2]);
    // The runtime refuses the second, which HIP then does with a kernel.
    assert_eq!(sandbox.csv("out/async_copy_trace_run.csv").len(), 1);
}

fn hsa_copies() -> std::path::PathBuf {
    Program::new("tests/programs/hsa_copies.cpp").link(["-lhsa-runtime64"]).build()
}

#[test]
fn an_hsa_program_shows_its_own_calls_and_none_of_ours() {
    let sandbox = Sandbox::new();
    let flags = "-d out -o run --hsa-trace --kernel-trace --plugin file --plugin json";
    let run = sandbox.profiler(flags).arg(hsa_copies()).succeed();
    assert!(!run.stderr.contains("warning: copies"), "{run}");
    let calls = sandbox.csv("out/hsa_api_trace_run.csv");
    let mut counts = BTreeMap::<_, usize>::new();
    calls.texts("Function").into_iter().for_each(|function| *counts.entry(function).or_default() += 1);
    // These depend on the machine's pools, and on how often a wait wakes early.
    assert!(counts.remove("hsa_amd_memory_pool_get_info") >= Some(2));
    assert!(counts.remove("hsa_signal_wait_scacquire") >= Some(100));
    let expected = [
        ("hsa_agent_get_info", 2),
        ("hsa_amd_agent_iterate_memory_pools", 2),
        ("hsa_amd_agents_allow_access", 2),
        ("hsa_amd_memory_async_copy", 101),
        ("hsa_amd_memory_pool_allocate", 2),
        ("hsa_amd_profiling_async_copy_enable", 1),
        ("hsa_amd_profiling_get_async_copy_time", 100),
        ("hsa_ext_image_get_capability", 1),
        ("hsa_iterate_agents", 1),
        ("hsa_shut_down", 1),
        ("hsa_signal_create", 1),
        ("hsa_signal_destroy", 1),
        ("hsa_signal_load_relaxed", 1),
        ("hsa_signal_store_relaxed", 100),
    ];
    assert_eq!(counts, BTreeMap::from(expected));

    let direction = |copy| if copy % 2 == 1 { "HostToDevice" } else { "DeviceToHost" };
    assert_eq!(
        transfers(&sandbox),
        (1..=100).map(|copy| (direction(copy).to_owned(), 1000 * copy)).collect::<Vec<_>>()
    );
    let copies = sandbox.csv("out/async_copy_trace_run.csv");
    assert_eq!([copies.len(), run.stdout.lines().count()], [100; 2]);
    for (row, printed) in copies.rows().zip(run.stdout.lines()) {
        let (ours, programs) = (row.number("Stop_Timestamp") - row.number("Start_Timestamp"), printed.parse().unwrap());
        assert!(ours.abs_diff(programs) <= 100 + programs / 500, "{row:?} took {programs} ns");
    }
}

#[test]
fn copies_that_share_a_signal_are_kept_and_flagged() {
    let sandbox = Sandbox::new();
    sandbox.profiler("-d out -o run --hsa-trace").arg(hsa_copies()).arg("shared").succeed().says("share a completion");
    assert_eq!(sandbox.csv("out/async_copy_trace_run.csv").len(), 102);
}

#[test]
fn hip_is_traced_when_it_is_loaded_late() {
    for arguments in [&[][..], &["hsa-first"]] {
        let (sandbox, program) = (Sandbox::new(), Program::new("tests/programs/late_hip.cpp").build());
        sandbox.profiler("-d out -o run --hip-api").arg(program).arg(kernel_library()).args(arguments).succeed();
        let expected =
            ["__hipPushCallConfiguration", "__hipPopCallConfiguration", "hipLaunchKernel", "hipDeviceSynchronize"];
        assert_eq!(sandbox.csv("out/hip_api_trace_run.csv").texts("Function"), expected);
    }
}

#[test]
fn errors_and_results_are_those_of_an_unprofiled_run() {
    let (sandbox, run) = traced("--sys-trace --memory-trace", "timeline", "errors");
    assert_eq!(run.stdout, sandbox.unprofiled(hip("timeline")).arg("errors").succeed().stdout);
    assert!(!run.stdout.starts_with('0') && sandbox.csv("out/leaks_run.csv").is_empty(), "{run}");
}

#[test]
fn losing_hips_one_callback_is_reported_to_either_side() {
    let profile = |mode| Sandbox::new().profiler("-d out --hip-api").arg(hip("timeline")).arg(mode).run();
    profile("tracer-before").says("the tool that registered before us gets no HIP events");
    assert_eq!(profile("tracer-after").says("another tool took HIP's one tracer callback").status.code(), Some(74));
}

#[test]
fn a_trace_period_holds_for_calls_and_kernels() {
    let (sandbox, run) = traced("--hip-api --kernel-trace --trace-period 0:100:200", "timeline", "for-a-second");
    let [[submitted, recorded, filtered, ..]] = run.counts()[..] else { panic!("{run}") };
    assert!(recorded > 0 && filtered > 0 && (submitted, recorded + filtered) == (200, 200), "{run}");
    // Each window is 100 ms of a 200 ms cycle, so some stretch of the cycle has no call at all.
    let starts = sandbox.csv("out/hip_api_trace_run.csv").numbers("Start_Timestamp");
    let mut phases: Vec<_> = starts.iter().map(|start| start / 1_000_000 % 200).collect();
    phases.sort_unstable();
    phases.push(phases[0] + 200);
    assert!(phases.windows(2).any(|pair| pair[1] - pair[0] >= 60), "{phases:?}");

    let (sandbox, run) = traced("--sys-trace --kernel-trace --trace-period 900000:10", "launches", "stream 1");
    assert_eq!(run.counts()[0][1], 0);
    for kind in ["hip_api_trace", "hsa_api_trace", "hcc_ops_trace"] {
        assert!(sandbox.csv(&format!("out/{kind}_run.csv")).is_empty(), "{kind}");
    }
}

#[test]
fn rows_reach_the_file_at_each_flush_interval() {
    let rows_while_running = |interval: &str, is_done: &dyn Fn(usize) -> bool| {
        let sandbox = Sandbox::new();
        let mut command = sandbox.profiler(&format!("-d out -o run --flush-interval {interval}"));
        let mut running = command.arg(hip("timeline")).arg("on-request").stdin(Stdio::piped()).start();
        let mut input = running.child.stdin.take().unwrap();
        input.write_all(b"\n\n").unwrap();
        wait_until("both kernels have run", || running.stdout() == "1\n2\n");
        std::thread::sleep(std::time::Duration::from_millis(300));
        let text = || std::fs::read_to_string(sandbox.path("out/results_run.csv")).unwrap_or_default();
        wait_until("the rows are as expected", || is_done(text().matches("step(int)").count()));
        drop(input);
        assert!(running.finish().status.success() && text().matches("step(int)").count() == 2);
    };
    rows_while_running("10", &|rows| rows == 2);
    rows_while_running("3600000", &|rows| rows == 0 || panic!("{rows} rows came early"));
}
