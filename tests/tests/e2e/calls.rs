//! Calls' arguments and results, the filter on calls, and synchronous copies.

use rocprof_tests::{Program, Release, Run, Sandbox, Table, hip};
use serde_json::json;

use crate::nvidia_mock::{profile, with_mock};

fn arguments_of<'a>(calls: &'a Table, function: &str) -> Vec<&'a str> {
    calls.rows().filter(|row| row.text("Function") == function).map(|row| row.text("Arguments")).collect()
}

#[test]
fn hips_calls_have_arguments_and_results_and_its_errors_stay_as_they_were() {
    let sandbox = Sandbox::new();
    let run = sandbox.profiler("-d out -o run --hip-api --call-arguments").arg(hip("arguments")).succeed();
    let unprofiled = sandbox.unprofiled(hip("arguments")).succeed().stdout;
    let (memory, errors) = run.stdout.split_once('\n').unwrap();
    assert!(errors.starts_with("101 101 0 ") && unprofiled.ends_with(errors), "{errors} against {unprofiled}");

    let calls = sandbox.csv("out/hip_api_trace_run.csv");
    let of = |function| arguments_of(&calls, function)[0];
    assert_eq!(of("hipMalloc"), format!("*ptr={memory}, size=12345, result=hipSuccess"));
    assert!(of("hipMemcpy").ends_with("sizeBytes=100, kind=hipMemcpyHostToDevice, result=hipSuccess"));
    let shape = "numBlocks.x=2, numBlocks.y=3, numBlocks.z=4, dimBlocks.x=64, dimBlocks.y=1, dimBlocks.z=1";
    assert!(of("hipLaunchKernel").contains(shape) && of("hipLaunchKernel").contains("sharedMemBytes=32, stream=0x0"));
    assert_eq!([of("hipSetDevice"), of("hipGetLastError")], ["deviceId=-7, result=hipErrorInvalidDevice", ""]);
    // From ROCm 7 on, the earlier error hides whether this one failed too.
    let result = if Release::current() == Release::Rocm72 { "" } else { ", result=hipSuccess" };
    assert_eq!(of("hipMemset"), format!("dst={memory}, value=-1, sizeBytes=8{result}"));
    assert_eq!(of("hipFree"), format!("ptr={memory}, result=hipSuccess"));
}

#[test]
fn synchronous_copies_have_rows_and_hsas_calls_arguments() {
    let (sandbox, program) = (Sandbox::new(), Program::new("tests/programs/hsa_copies.cpp").link(["-lhsa-runtime64"]));
    let flags = "-d out -o run --hsa-trace --call-arguments --plugin file,sqlite";
    sandbox.profiler(flags).arg(program.build()).arg("synchronous").succeed();
    let query = "SELECT direction, bytes, c.name FROM memory_copies m JOIN calls c USING (correlation) \
        WHERE c.start <= m.start AND m.end <= c.end AND operation = 'SYNCHRONOUS_COPY' ORDER BY m.start";
    let expected = [("HostToDevice", 100), ("DeviceToHost", 200), ("HostToHost", 300)];
    let expected = expected.map(|(direction, bytes)| json!([direction, bytes, "hsa_memory_copy"]));
    assert_eq!(sandbox.query(&sandbox.file_ending_in("out", ".db"), query), json!(expected));
    assert_eq!(sandbox.csv("out/async_copy_trace_run.csv").len(), 3);

    let calls = sandbox.csv("out/hsa_api_trace_run.csv");
    let copies = arguments_of(&calls, "hsa_memory_copy");
    assert!(copies[0].ends_with("size=100, result=HSA_STATUS_SUCCESS"), "{copies:?}");
    assert!(copies[4].starts_with("dst=0x0, src=0x") && copies[4].ends_with("size=400, result=0x1001"), "{copies:?}");
    let names = arguments_of(&calls, "hsa_iterate_agents")[0].split(", ").map(|it| it.split_once('=').unwrap().0);
    assert_eq!(names.collect::<Vec<_>>(), ["callback", "data", "result"]);
}

#[test]
fn a_filter_chooses_calls_and_leaves_their_work_alone() {
    let sandbox = Sandbox::new();
    let filter = "--call-include-regex ^hipM|executable_freeze --call-exclude-regex set$";
    let flags = format!("-d out -o run --hip-trace --hsa-api --call-arguments {filter}");
    sandbox.profiler(&flags).arg(hip("arguments")).succeed();
    assert_eq!(sandbox.csv("out/hip_api_trace_run.csv").texts("Function"), ["hipMalloc", "hipMemcpy"]);
    let hsa = sandbox.csv("out/hsa_api_trace_run.csv");
    assert!(!hsa.is_empty() && hsa.texts("Function").iter().all(|name| *name == "hsa_executable_freeze"));
    assert_eq!(sandbox.csv("out/hcc_ops_trace_run.csv").named("work").len(), 1);

    let sandbox = with_mock();
    profile(&sandbox, "--cuda-api --call-include-regex Event", "waits").succeed();
    let expected = ["cudaEventRecord", "cudaStreamWaitEvent", "cudaEventSynchronize"];
    assert_eq!(sandbox.csv("cuda_api_trace_run.csv").texts("Function"), expected);
}

#[test]
fn flags_that_could_do_nothing_are_refused_before_the_program_starts() {
    for (flags, message) in [
        ("--call-arguments", "needs HIP's or HSA's calls"),
        ("--call-include-regex x", "needs calls to be traced"),
        ("--explain --call-exclude-regex x", "need every call"),
        ("--hip-api --call-exclude-regex (", "--call-exclude-regex"),
    ] {
        let run = Sandbox::new().profiler(flags).args(["echo", "started"]).run();
        assert!(!run.says(message).status.success() && run.stdout.is_empty(), "{run}");
    }
}
