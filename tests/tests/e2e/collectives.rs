//! `--rccl-trace`, against a mock of the library. `tests/tests/applications/rccl.rs` has the real one.

use std::fs;
use std::process::Command;

use rocprof_test_traces::{TRACE_PROBLEMS, trace_sql};
use rocprof_tests::{Finished, Run, Sandbox, built, source};
use serde_json::{Value, json};

use crate::nvidia_mock::{compile, with_mock};
use crate::tracing::{kernel_library, perfetto_trace};

const SOURCE: &str = "tests/programs/mock_nccl.c";

fn on_cuda() -> Sandbox {
    let sandbox = with_mock();
    sandbox.write("nccl.c", fs::read(source(SOURCE)).unwrap());
    compile(&sandbox, "nccl.c -shared -l:libcuda.so.1 -l:libcupti.so.13 -o libnccl.so.2");
    compile(&sandbox, "nccl.c -g -DPROGRAM -l:libnccl.so.2 -o rank");
    sandbox
}

/// Its program is bound as it starts, through slots that are then made read-only.
fn on_hip() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("nccl.c", fs::read(source(SOURCE)).unwrap());
    compile(&sandbox, &format!("nccl.c -shared -DON_HIP {} -o librccl.so.1", kernel_library()));
    compile(&sandbox, "nccl.c -DPROGRAM -l:librccl.so.1 -Wl,-z,now,-z,relro,--allow-shlib-undefined -o rank");
    sandbox
}

fn tool(sandbox: &Sandbox, words: &str) -> Finished {
    Command::new(built("rocprof-rs")).current_dir(sandbox.path("")).args(words.split(' ')).run()
}

/// Captures these ranks in the folder `mode`.
fn job(sandbox: &Sandbox, mode: &str, ranks: &[u32]) {
    for rank in ranks {
        let run = tool(sandbox, &format!("--explain -d {mode} -o {rank} ./rank {mode} {rank}"));
        assert!(run.status.success() || mode == "killed", "{run}");
    }
}

pub fn as_json(sandbox: &Sandbox, words: &str) -> Value {
    serde_json::from_str(&tool(sandbox, &format!("{words} --json")).stdout).unwrap()
}

#[test]
fn every_output_ties_calls_to_their_kernels() {
    let sandbox = on_hip();
    let flags = "-d out -o run --rccl-trace --stats --plugin file,cli,perfetto,json,sqlite,rocpd";
    let run = sandbox.profiler(flags).args(["./rank", "each", "1"]).succeed();
    assert!(run.stdout == "4\n" && !run.stderr.contains("warning:"), "{run}");

    let calls = sandbox.csv("out/rccl_api_trace_run.csv");
    let names = "CommInitRank AllReduce AllGather GroupStart GroupStart Send GroupEnd Recv GroupEnd AllToAllv AllReduce \
        CommDestroy";
    assert_eq!(calls.texts("Function"), names.split(' ').map(|name| format!("nccl{name}")).collect::<Vec<_>>());
    let (arguments, ids) = (calls.texts("Arguments"), calls.numbers("Correlation_ID"));
    assert!(arguments[1].starts_with("sendbuff=0x10, recvbuff=0x20, count=1000, datatype=ncclFloat32, op=ncclMax, "));
    assert!(arguments[1].contains("stream=0x30") && arguments[1].ends_with("rank=1, nranks=4, result=ncclSuccess"));
    assert!(arguments[10].ends_with("comm=0x0, stream=0x0, result=ncclInvalidArgument"));

    let (rows, kernels) = (sandbox.csv("out/collectives_run.csv"), sandbox.csv("out/results_run.csv"));
    assert_eq!(kernels.numbers("Correlation_ID"), [1, 2, 8, 9].map(|call| ids[call]));
    assert_eq!(rows.numbers("Correlation_ID"), [1, 2, 5, 7, 9].map(|call| ids[call]));
    assert_eq!(rows.numbers("Dispatch_ID"), [0, 1, 2, 2, 3]);
    assert_eq!(rows.numbers("Bytes"), [1000 * 4, 100 * 2 * 4, 50, 50, 10 * 4]);
    assert_eq!([rows.texts("Sequence"), rows.texts("Peer")], [["1", "2", "", "", "3"], ["", "", "2", "0", ""]]);
    assert_eq!(sandbox.csv("out/rccl_stats_run.csv").numbers("Calls").iter().sum::<u64>(), 12);
    assert_eq!(sandbox.read(&sandbox.file_ending_in("out", "_collectives.txt")).matches("Ranks(4)").count(), 5);

    let slices = "SELECT extract_arg(arg_set_id, 'debug.collective') FROM slice WHERE category = 'KERNELS' ORDER BY ts";
    let arrows = "SELECT s.name FROM flow JOIN slice s ON s.id = slice_out ORDER BY s.ts";
    let [slices, arrows, problems] = trace_sql(&perfetto_trace(&sandbox), [slices, arrows, TRACE_PROBLEMS]);
    assert_eq!(slices, json!([["ncclAllReduce"], ["ncclAllGather"], ["ncclRecv + ncclSend"], ["ncclAllToAllv"]]));
    assert_eq!(arrows, json!([["ncclAllReduce"], ["ncclAllGather"], ["ncclGroupEnd"], ["ncclAllToAllv"]]));
    assert_eq!(problems, json!([]));
    let trace: Value = serde_json::from_str(&sandbox.read(&sandbox.file_ending_in("out", ".json"))).unwrap();
    let gather = trace["traceEvents"].as_array().unwrap().iter().find(|it| it["name"] == "ncclAllGather").unwrap();
    assert_eq!([&gather["args"]["count"], &gather["args"]["datatype"]], [&json!(100), &json!("ncclFloat16")]);

    let mut databases = sandbox.list("out").into_iter().filter(|name| name.ends_with(".db"));
    let [one, other] = [(); 2].map(|()| format!("out/{}", databases.next().unwrap()));
    let is_rocpd =
        |file: &str| sandbox.query(file, "SELECT 1 FROM sqlite_master WHERE name = 'region_args'") != json!([]);
    let (rocpd, sqlite) = if is_rocpd(&one) { (one, other) } else { (other, one) };
    let sends =
        sandbox.query(&sqlite, "SELECT name, peer, dispatch FROM collectives WHERE sequence IS NULL ORDER BY 1");
    assert_eq!(sends, json!([["ncclRecv", 0, 2], ["ncclSend", 2, 2]]));
    assert_eq!(sandbox.query(&sqlite, "SELECT sum(value) FROM call_arguments WHERE name = 'count'"), json!([[1201]]));
    assert_eq!(sandbox.query(&rocpd, "SELECT sum(value) FROM region_args WHERE name = 'count'"), json!([[1201]]));
}

#[test]
fn beside_hips_calls_kernels_keep_the_id_of_their_launch() {
    let sandbox = on_hip();
    sandbox.profiler("-d out -o run --rccl-trace --hip-api").args(["./rank", "each", "1"]).succeed();
    let launches = sandbox.csv("out/hip_api_trace_run.csv").filter(|row| row.text("Function") == "hipLaunchKernel");
    assert_eq!(sandbox.csv("out/results_run.csv").numbers("Correlation_ID"), launches.numbers("Correlation_ID"));
    assert_eq!(sandbox.csv("out/collectives_run.csv").numbers("Dispatch_ID"), [0, 1, 2, 2, 3]);
}

#[test]
fn rocprofv3_has_the_calls_by_their_flag_and_in_a_runtime_trace() {
    for flag in ["--rccl-trace", "-r"] {
        let sandbox = on_hip();
        let run =
            sandbox.rocprofv3(&format!("{flag} --stats -f csv json -o run")).args(["./rank", "each", "0"]).succeed();
        assert!(!run.stderr.contains("warning:"), "{run}");
        assert_eq!(sandbox.csv("run_rccl_api_trace.csv").texts("Domain"), ["RCCL_API"; 12]);
        assert!(sandbox.csv("run_domain_stats.csv").texts("Name").contains(&"RCCL_API"));
        let results: Value = serde_json::from_str(&sandbox.read("run_results.json")).unwrap();
        let results = &results["rocprofiler-sdk-tool"][0];
        let call = &results["buffer_records"]["rccl_api"][1];
        let kind = &results["strings"]["buffer_records"][call["kind"].as_u64().unwrap() as usize];
        assert_eq!(kind["operations"][call["operation"].as_u64().unwrap() as usize], "ncclAllReduce");
    }
}

#[test]
fn ctypes_is_traced_and_finds_only_what_it_would_unprofiled() {
    let sandbox = on_hip();
    // HIP is kept open, since 6.3 aborts if it is loaded a second time.
    let script = "import ctypes, _ctypes; print(hasattr(ctypes.CDLL(None), 'ncclGroupStart'))
for _ in range(2):
    x = ctypes.CDLL('./librccl.so.1'); print(x.ncclGroupStart(), x.ncclGroupEnd(), hasattr(x, 'ncclBcast'))
    hip = ctypes.CDLL(next(line.split()[-1] for line in open('/proc/self/maps') if 'libamdhip64' in line))
    _ctypes.dlclose(x._handle)";
    let expected = sandbox.unprofiled("python3").args(["-c", script]).succeed().stdout;
    assert_eq!(expected, "False\n0 0 False\n0 0 False\n");
    for flag in ["", "--rccl-trace"] {
        let run = sandbox.profiler(&format!("-d out -o run {flag}")).args(["python3", "-c", script]).succeed();
        assert_eq!(run.stdout, expected);
    }
    assert_eq!(
        sandbox.csv("out/rccl_api_trace_run.csv").texts("Function"),
        ["ncclGroupStart", "ncclGroupEnd"].repeat(2)
    );
}

#[test]
fn a_library_that_is_not_traced_is_named() {
    let sandbox = on_hip();
    fs::copy(sandbox.path("librccl.so.1"), sandbox.path("librccl-copy.so")).unwrap();
    let script = "import ctypes; ctypes.CDLL('./librccl.so.1').ncclGroupStart(); ctypes.CDLL('./librccl-copy.so')";
    let run = sandbox.profiler("--rccl-trace").args(["python3", "-c", script]).succeed();
    run.says("the calls of ./librccl-copy.so were not traced");
    let script = format!("import ctypes; ctypes.CDLL('{}').launch(1)", kernel_library());
    sandbox.profiler("--rccl-trace").args(["python3", "-c", &script]).succeed().says("loaded no librccl or libnccl");
}

#[test]
fn reports_give_bandwidth_and_the_wait_for_the_last_rank() {
    let sandbox = on_cuda();
    job(&sandbox, "late", &[0, 1, 2, 3]);
    let report = as_json(&sandbox, "report late");
    let [row] = &report["collectives"].as_array().unwrap()[..] else { panic!("{report}") };
    // 2 GB in 0.5 s, times 2 (n - 1) / n.
    let keys = ["name", "calls", "ranks", "bytes", "mean_ns", "bus_bandwidth", "mean_wait_ns", "last_rank"];
    assert_eq!(json!(keys.map(|key| &row[key])), json!(["ncclAllReduce", 5, 4, 2_000_000_000, 0.5e9, 6.0, 1.5e9, 2]));
    assert!(tool(&sandbox, "report late").stdout.contains("Bus GB/s"));
    assert!(
        tool(&sandbox, "explain late").stdout.contains("Rank 2 comes last to 5 of 5 exchanges of data (ncclAllReduce)")
    );

    assert!(tool(&sandbox, "explain late").stdout.contains("mostly waiting for a late rank"));

    job(&sandbox, "each", &[0]);
    let report = as_json(&sandbox, "report each");
    let bus_bytes = |name: &str| {
        let row = report["collectives"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        (row["bus_bandwidth"].as_f64().unwrap() * 100_000.0).round()
    };
    assert_eq!(["ncclAllGather", "ncclRecv + ncclSend", "ncclAllToAllv"].map(bus_bytes), [600.0, 50.0, 30.0]);
    assert!(report["notes"].to_string().contains("some ranks have no capture"));
}

#[test]
fn a_late_rank_is_found_within_its_own_communicator() {
    let sandbox = on_cuda();
    job(&sandbox, "pairs", &[0, 1, 2, 3]);
    let explanation = as_json(&sandbox, "explain pairs");
    let late: Vec<_> =
        explanation["findings"].as_array().unwrap().iter().filter(|it| it["rule"] == "late_rank").collect();
    assert_eq!(
        json!(late.iter().map(|it| [&it["rank"], &it["saving"]]).collect::<Vec<_>>()),
        json!([[3, 4 * 1_500_000_000_u64]])
    );
}

#[test]
fn a_hang_names_the_rank_that_never_came() {
    let sandbox = on_cuda();
    let verdict =
        |mode: &str| tool(&sandbox, &format!("explain {mode}")).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    job(&sandbox, "absent", &[0, 1, 3]);
    assert!(verdict("absent").contains("There is no capture here of rank 2."), "{}", verdict("absent"));

    job(&sandbox, "absent", &[2]);
    let hang = &as_json(&sandbox, "explain absent")["hangs"][0];
    let keys = ["function", "sequence", "waiting", "never_entered", "without_capture"];
    assert_eq!(json!(keys.map(|key| &hang[key])), json!(["ncclAllGather", 2, [0, 1, 3], [2], []]));
    let line = sandbox.read("nccl.c").lines().position(|line| line.ends_with("// The hang.")).unwrap() + 1;
    let text = verdict("absent");
    assert!(text.contains("Rank 2 never entered ncclAllGather, collective 2 of"), "{text}");
    assert!(text.contains(&format!("Ranks 0, 1, 3 wait in it at main (nccl.c:{line}). Rank 2 exited")), "{text}");

    job(&sandbox, "disagree", &[0, 1, 2, 3]);
    let text = verdict("disagree");
    assert!(
        text.contains("The ranks disagree") && text.contains("rank 3 called ncclAllReduce for 11 x ncclFloat32"),
        "{text}"
    );
    job(&sandbox, "killed", &[0, 1, 2, 3]);
    assert!(verdict("killed").contains("Rank 1 never entered ncclAllReduce, collective 3 of"), "{}", verdict("killed"));
    job(&sandbox, "alone", &[0, 2]);
    assert!(verdict("alone").contains("Ranks 1, 3 never entered ncclCommInitRank"), "{}", verdict("alone"));
    job(&sandbox, "each", &[0]);
    assert_eq!(as_json(&sandbox, "explain each")["hangs"], json!([]));
}
