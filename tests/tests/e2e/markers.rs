//! ROCTx markers, pauses, and the labels that Kokkos and ranges give kernels.

use std::path::PathBuf;

use rocprof_test_traces::{TRACE_PROBLEMS, trace_sql};
use rocprof_tests::{Program, Release, Run, Sandbox, hip};
use serde_json::json;

use crate::tracing::{kernel_library, perfetto_trace};

const MESSAGE: &str = "say \"hi\",\nthere";

/// Runs the `markers` mode of `timeline.hip` or its twin, and checks all that it should leave.
fn check_markers(program: PathBuf, mode: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let flags =
        "-d out -o run --roctx-trace --kernel-trace --kernel-rename --basenames --plugin file --plugin perfetto";
    let run = sandbox.profiler(flags).arg(program).arg(mode).succeed();
    assert!(run.stdout == "0 1 1 1 0 -1\n" && !run.stderr.contains("warning:"), "{run}");
    let markers = sandbox.csv("out/roctx_trace_run.csv");
    assert_eq!(markers.texts("Message"), [MESSAGE, "solve", "smooth", "x", "", "", ""]);
    assert_eq!(markers.numbers("ROCTX_ID"), [0, 0, 0, 1, 1, 0, 0]);
    let names = ["solve [step]", "smooth [step]", "step", "solve [step]", "step"];
    let results = sandbox.csv("out/results_run.csv").program_kernels();
    for row in results.rows() {
        assert_eq!(row.kernel(), names[row.number("Grid_Size") as usize - 1]);
    }
    assert_eq!(results.len(), 5);
    run.says("smooth");
    sandbox
}

#[test]
fn markers_are_recorded_and_ranges_rename_kernels() {
    let sandbox = check_markers(hip("timeline"), "markers");
    let ranges = "SELECT name, depth FROM slice WHERE category LIKE 'ROCTX%' ORDER BY ts";
    let kernels = "SELECT name FROM slice WHERE category = 'KERNELS' ORDER BY name";
    let [ranges, kernels, problems] = trace_sql(&perfetto_trace(&sandbox), [ranges, kernels, TRACE_PROBLEMS]);
    assert_eq!(ranges, json!([[MESSAGE, 0], ["solve", 0], ["smooth", 1], ["x", 0]]));
    assert_eq!((kernels, problems), (json!([["smooth"], ["solve"], ["solve"], ["step"], ["step"]]), json!([])));
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn libroctx64_works_linked_or_through_dlsym() {
    let linked = Program::new("tests/programs/timeline.hip").link(["-Wl,--no-as-needed", "-lroctx64"]).build();
    check_markers(linked, "markers");
    check_markers(hip("timeline"), "markers-by-dlsym");
    check_ctypes("libroctx64.so.4");
}

/// Marks and ranges through `library`, which Python opens before or after the GPU starts, and in either scope.
fn check_ctypes(library: &str) {
    let sandbox = Sandbox::new();
    let start = format!("gpu = ctypes.CDLL('{}'); gpu.launch(1)", kernel_library());
    for (index, mode) in ["os.RTLD_LOCAL", "os.RTLD_GLOBAL", "os.RTLD_DEEPBIND"].into_iter().enumerate() {
        let open = format!("x = ctypes.CDLL('{library}', {mode}); x.roctxMarkA(b'first')");
        let (one, other) = if index == 1 { (&start, &open) } else { (&open, &start) };
        let script = format!(
            "import ctypes, os; {one}; {other}; x.roctxRangePushA(b'step'); gpu.launch(2); x.roctxRangePop(); \
             x.roctxRangeStop(x.roctxRangeStartA(b'io')); ctypes.CDLL(None).roctxMarkA(b'last')"
        );
        let flags = "-d out -o run --roctx-trace --kernel-trace --kernel-rename --basenames";
        let run = sandbox.profiler(flags).args(["python3", "-c", &script]).succeed();
        assert!(!run.stderr.contains("warning:"), "{run}");
        assert_eq!(sandbox.csv("out/roctx_trace_run.csv").texts("Message"), ["first", "step", "", "io", "", "last"]);
        assert_eq!(sandbox.csv("out/results_run.csv").texts("Kernel_Name"), ["work", "step [work]"]);
    }
}

#[test]
fn ctypes_is_heard_once_through_either_library_whenever_it_is_opened() {
    let (folder, built) = (Sandbox::new(), Program::new("tests/programs/sdk_roctx.cpp").link(["-shared"]).build());
    let without_tables = Program::new("tests/programs/sdk_roctx.cpp").compile(["-DWITHOUT_TABLES"]).link(["-shared"]);
    for (name, built) in [("librocprofiler-sdk-roctx.so.1", built), ("libroctx64-1a2b.so.4", without_tables.build())] {
        std::fs::copy(built, folder.path(name)).unwrap();
        check_ctypes(folder.path(name).to_str().unwrap());
    }
}

#[test]
fn ranges_rename_nothing_unless_asked_to() {
    let sandbox = Sandbox::new();
    sandbox
        .profiler("-d out -o run --roctx-trace --kernel-trace --basenames")
        .arg(hip("timeline"))
        .arg("markers")
        .succeed();
    assert_eq!(sandbox.csv("out/results_run.csv").program_kernels().texts("Kernel_Name"), ["step"; 5]);
}

#[test]
fn a_filter_selects_by_label_in_dispatches_and_activity() {
    let sandbox = Sandbox::new();
    sandbox.write("input.txt", "kernel: solve\n");
    let flags = "-i input.txt -d out -o run --kernel-rename --kernel-trace --hip-trace --basenames";
    let run = sandbox.profiler(flags).arg(hip("timeline")).arg("markers").succeed();
    assert!(!run.stderr.contains("warning:"), "{run}");
    assert_eq!(sandbox.csv("out/pmc_1/results_run.csv").numbers("Grid_Size"), [1, 4]);
    let reported = sandbox.csv("out/pmc_1/hcc_ops_trace_run.csv").filter(|row| !row.kernel().is_empty());
    assert_eq!(reported.texts("Kernel_Name"), ["solve [step]"; 2]);
}

#[test]
fn a_pause_leaves_out_kernels_and_calls_but_keeps_ranges_whole() {
    for (flag, grids, messages) in [("", &[1, 3][..], &["before", ""][..]), ("--selected-regions", &[3], &[])] {
        let sandbox = Sandbox::new();
        let flags = format!("-d out -o run --kernel-trace --roctx-trace --hip-trace {flag}");
        let run = sandbox.profiler(&flags).arg(hip("timeline")).arg("pauses").succeed();
        let recorded = grids.len();
        assert_eq!(run.counts(), [[3, recorded as u64, 3 - recorded as u64, 0, 0]]);
        assert_eq!(sandbox.csv("out/results_run.csv").numbers("Grid_Size"), grids);
        assert_eq!(sandbox.csv("out/roctx_trace_run.csv").texts("Message"), messages);
        let calls = sandbox.csv("out/hip_api_trace_run.csv");
        assert_eq!(calls.filter(|row| row.text("Function") == "hipLaunchKernel").len(), recorded);
        assert_eq!(sandbox.csv("out/hcc_ops_trace_run.csv").named("step").len(), recorded);
    }
}

/// Debian 12 has Kokkos 3.4, within Trilinos, and the root of ROCm 7.2 has Kokkos 5.
fn kokkos_program() -> PathBuf {
    let program = Program::new("tests/programs/kokkos.cpp").compile(["-O0"]).link([kernel_library()]);
    let program = match Release::current() {
        Release::Rocm72 => {
            program.compile(["-std=c++20", "-fopenmp", "-I/usr/include/kokkos"]).link(["-fopenmp", "-lkokkoscore"])
        }
        _ => program.compile(["-I/usr/include/trilinos"]).link(["-ltrilinos_kokkoscore"]),
    };
    program.build()
}

/// Without these, Kokkos warns, and runs bodies on threads other than the one that holds the label.
const ONE_THREAD: [(&str, &str); 2] = [("OMP_NUM_THREADS", "1"), ("OMP_PROC_BIND", "false")];

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_kokkos_labels_name_kernels_and_keep_the_full_name() {
    let sandbox = Sandbox::new();
    let flags = "-d out -o run --kernel-trace --roctx-trace";
    let run = sandbox.profiler(flags).envs(ONE_THREAD).arg(kokkos_program()).succeed();
    let name = "work(int) (.kd)";
    let expected = [&format!("advect [{name}]"), &format!("norm, \"L2\" [{name}]"), name, name];
    assert_eq!(sandbox.csv("out/results_run.csv").program_kernels().texts("Kernel_Name"), expected);
    assert_eq!(sandbox.csv("out/roctx_trace_run.csv").texts("Message"), ["timestep", ""]);
    assert!(!run.says("advect").stderr.contains("Kokkos") && !run.stderr.contains("warning:"), "{run}");

    sandbox.profiler("-d out -o run --kernel-include-regex ^norm").envs(ONE_THREAD).arg(kokkos_program()).succeed();
    assert_eq!(sandbox.csv("out/results_run.csv").numbers("Grid_Size"), [2]);
}

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_kokkos_trace_labels_are_ranges_and_replace_names() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.rocprofv3("--kokkos-trace --kernel-trace -f csv -o run");
    assert_eq!(command.envs(ONE_THREAD).arg(kokkos_program()).succeed().stdout, "sum 5, fences 0\n");
    let (kernels, ranges) = (sandbox.csv("run_kernel_trace.csv"), sandbox.csv("run_marker_api_trace.csv"));
    assert_eq!(kernels.numbers("Grid_Size_X"), [1, 2, 3, 4]);
    assert_eq!(kernels.texts("Kernel_Name"), ["advect", "norm, \"L2\"", "timestep", "work(int)"]);
    assert_eq!(ranges.texts("Function"), ["advect", "norm, \"L2\"", "timestep"]);
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn kokkos_adds_no_fence_for_us() {
    let (sandbox, program) = (Sandbox::new(), kokkos_program());
    let profiled = sandbox.profiler("-d out -o run").envs(ONE_THREAD).arg(&program).arg("count-fences").succeed();
    assert_eq!(sandbox.csv("out/results_run.csv").named("advect").len(), 1);
    let unprofiled = sandbox.unprofiled(program).envs(ONE_THREAD).arg("count-fences").succeed();
    assert_eq!(profiled.stdout, unprofiled.stdout);
}

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_kokkos_a_users_tool_sees_what_it_sees_unprofiled() {
    let (sandbox, program) = (Sandbox::new(), kokkos_program());
    let tool = Program::new("tests/programs/kokkos_tool.cpp").link(["-shared"]).build();
    let (variable, flag) = match Release::current() {
        Release::Rocm72 => ("KOKKOS_TOOLS_LIBS", "--kokkos-tools-libs"),
        _ => ("KOKKOS_PROFILE_LIBRARY", "--kokkos-tools-library"),
    };
    let expected = sandbox.unprofiled(&program).envs(ONE_THREAD).env(variable, &tool).succeed().stdout;
    assert!(expected.contains("begin advect as 41\n") && expected.contains("end 41\n"), "{expected}");

    let mut command = sandbox.profiler("-d out -o run");
    assert_eq!(command.envs(ONE_THREAD).env(variable, &tool).arg(&program).succeed().stdout, expected);
    assert_eq!(sandbox.csv("out/results_run.csv").named(" [work").numbers("Grid_Size"), [1, 2]);

    let mut command = sandbox.profiler("-d out -o run");
    assert_eq!(
        command.envs(ONE_THREAD).arg(&program).arg(format!("{flag}={}", tool.display())).succeed().stdout,
        expected
    );
}
