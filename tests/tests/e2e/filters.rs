//! Kernel filters, and the sample input files.
//!
//! `input-samples/vectors.hip` dispatches `fill` (0 and 1), `saxpy` (2 to 5) and `blas::sum` (6).

use std::fs;
use std::path::PathBuf;

use rocprof_tests::{Program, Run, Sandbox, assert_rows_equal_log, source};

const RESULTS: &str = "out/pmc_1/results_a.csv";

pub fn vectors() -> PathBuf {
    Program::new("input-samples/vectors.hip").build()
}

/// The dispatches that `input` and `flags` select. No kernel runs its code, so the program's own check fails.
fn selected(input: &str, flags: &str, variables: &[(&str, &str)]) -> Vec<u64> {
    let sandbox = Sandbox::new();
    sandbox.write("input.txt", input);
    let mut command = sandbox.profiler(&format!("-i input.txt -d out -o a {flags}"));
    let run = command.env("ROCPROF_SIM_EXECUTE", "0").envs(variables.iter().copied()).arg(vectors()).run();
    let ids = sandbox.csv(RESULTS).numbers("Dispatch_ID");
    assert_eq!(run.counts(), [[7, ids.len() as u64, 7 - ids.len() as u64, 0, 0]], "{run}");
    ids
}

#[test]
fn every_sample_gives_the_dispatches_that_it_describes() {
    let samples: [(&str, &[u64]); 7] = [
        ("counters.txt", &[2, 3, 4, 5]),
        ("kernels.txt", &[2, 3, 4, 5, 6]),
        ("own-metrics.txt", &[2, 3, 4, 5]),
        ("range.txt", &[2, 3, 6]),
        ("signature.txt", &[6]),
        ("split.txt", &[2, 3, 4, 5]),
        ("two-passes.txt", &[6]),
    ];
    let folder = source("input-samples");
    let inputs =
        fs::read_dir(&folder).unwrap().flatten().filter(|file| file.path().extension() == Some("txt".as_ref()));
    assert_eq!(inputs.count(), samples.len(), "a sample has no test");
    for (name, expected) in samples {
        let sandbox = Sandbox::new();
        let mut command = sandbox.profiler("-d out -o a");
        if name == "own-metrics.txt" {
            command.arg("-m").arg(folder.join("metrics.xml"));
        }
        let run = command.arg("-i").arg(folder.join(name)).arg(vectors()).succeed();
        assert!(!run.stderr.contains("rocprof-rs: warning"), "{name}: {run}");
        assert_eq!(sandbox.csv(RESULTS).numbers("Dispatch_ID"), expected, "{name}");
    }
}

#[test]
fn the_main_job_counts_the_filtered_kernel() {
    let sandbox = Sandbox::new();
    let run = sandbox.profiler("-d out -o a -i").arg(source("input-samples/counters.txt")).arg(vectors()).succeed();
    assert_eq!(run.stdout, "vectors: 1024 of 1024 sums are right\n");
    let results = sandbox.csv(RESULTS);
    assert_rows_equal_log(&results, &sandbox.device_log().named("saxpy"));
    for row in results.rows() {
        // 2^18 threads in waves of 64, which read two arrays of 1,024 kB and write one.
        assert_eq!(row.float("SQ_WAVES"), 4096.0);
        assert!((row.float("FETCH_SIZE") / 2048.0 - 1.0).abs() < 0.05, "{row:?}");
        assert!((row.float("WRITE_SIZE") / 1024.0 - 1.0).abs() < 0.05, "{row:?}");
    }
}

#[test]
fn terms_match_either_name_and_a_signature_is_one_term() {
    assert_eq!(selected("kernel: _Z4fill,sum<float, 256>", "", &[]), [0, 1, 6]);
    assert_eq!(selected("kernel: \"saxpy(float,,float,const*,,float*),[clone,.kd]\"", "", &[]), [2, 3, 4, 5]);
}

#[test]
fn a_file_saved_on_windows_means_the_same() {
    let input = "\u{feff}  # kernel: fill\r\n\tKernel : saxpy, \r\n#pmc: SQ_WAVES\r\nRANGE: 1 : 4";
    assert_eq!(selected(input, "", &[]), [2, 3]);
}

#[test]
fn a_kernel_line_replaces_the_variable_unless_it_is_empty() {
    let variable = [("ROCPROFILER_KERNEL_FILTER", "fill")];
    assert_eq!(selected("kernel: sum", "", &variable), [6]);
    assert_eq!(selected("kernel:", "", &variable), [0, 1]);
}

#[test]
fn patterns_and_iterations_narrow_the_input_file() {
    assert_eq!(selected("", "--kernel-include-regex ^(fill|void) --kernel-exclude-regex blas::", &[]), [0, 1]);
    assert_eq!(selected("range: 1:", "--kernel-iteration-range [1,3-4]", &[]), [2, 4, 5, 6]);
}

#[test]
fn gpus_are_numbered_as_the_hsa_runtime_shows_them() {
    let two = ("ROCPROF_SIM_GPUS", "2");
    assert_eq!(selected("gpu: 1", "", &[two]).len(), 0);
    assert_eq!(selected("gpu: 1", "", &[two, ("HIP_VISIBLE_DEVICES", "1")]).len(), 7);
    assert_eq!(selected("gpu: 0", "", &[two, ("ROCR_VISIBLE_DEVICES", "1")]).len(), 7);
}

#[test]
fn every_output_is_filtered_alike() {
    let sandbox = Sandbox::new();
    let flags = "-d out -o a --plugin file,cli,perfetto,json --stats --hip-trace --kernel-trace";
    sandbox.profiler(flags).env("ROCPROFILER_KERNEL_FILTER", "blas::sum").arg(vectors()).succeed();
    let holding = |name: &str| {
        let holds =
            |file: &String| String::from_utf8_lossy(&fs::read(sandbox.path("out").join(file)).unwrap()).contains(name);
        sandbox.list("out").into_iter().filter(holds).collect::<Vec<_>>()
    };
    assert!(holding("blas::sum").len() >= 5, "{:?}", holding("blas::sum"));
    assert_eq!(holding("saxpy"), [""; 0]);
}

#[test]
fn a_filter_that_matches_nothing_suggests_names_even_when_quiet() {
    let sandbox = Sandbox::new();
    sandbox.write("input.txt", "kernel: saxpi");
    let run = sandbox.profiler("--quiet -i input.txt -d out -o a").arg(vectors()).succeed();
    run.says("'saxpi' matched no kernel; nearest names seen: 'saxpy(float, float const*, float*)'");
    run.says("every dispatch was filtered out");
    let results = sandbox.csv(RESULTS);
    assert_eq!((results.len(), results.header.len()), (0, 17));
}

#[test]
fn the_library_alone_reads_rocprofv2s_variables() {
    let sandbox = Sandbox::new();
    let variables = [("OUTPUT_PATH", "out"), ("OUT_FILE_NAME", "a"), ("ROCPROFILER_KERNEL_FILTER", "saxpy")];
    sandbox.by_hand(vectors()).envs(variables).succeed();
    assert_rows_equal_log(&sandbox.csv("out/results_a.csv"), &sandbox.device_log().named("saxpy"));
}
