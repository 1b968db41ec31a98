//! Hardware counters. ROCm 7.2 has AMD's aqlprofile; the other releases use the simulator's.

use std::fs::File;
use std::process::{Command, Stdio};

use rocprof_tests::{Finished, Release, Run, Sandbox, Table, hip, source};

use crate::filters::vectors;

pub const FIXED_COLUMNS: &str = "Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,\
    Scratch_Per_Workitem,Arch_VGPR,Accum_VGPR,SGPR,Wave_Size,Kernel_Name,Start_Timestamp,End_Timestamp,Correlation_ID";
const RESULTS: &str = "out/pmc_1/results_run.csv";
/// Nine SQ counters, where eight fit, and six of TCC, where four do.
const OVERFULL: &str = "VALUInsts,SQ_INSTS,SQ_INSTS_SALU,SQ_INSTS_SMEM,SQ_INSTS_LDS,SQ_INSTS_FLAT,SQ_ITEMS,\
    SQ_INSTS_BRANCH,SQ_WAVES,SQ_INSTS_VALU,FETCH_SIZE,WRITE_SIZE,L2CacheHit";

/// A kernel's waves, which are its workgroups times their size in 64s, and each wave's vector instructions.
pub fn by_hand(kernel: &str) -> (f64, f64) {
    match kernel {
        "void valu<100>() (.kd)" => (8.0 * 4.0, 100.0),
        "void valu<7>() (.kd)" => (3.0 * 2.0, 7.0),
        "void valu<31>() (.kd)" => (5.0, 31.0),
        "void valu<250>() (.kd)" => (16.0, 250.0),
        other => panic!("unexpected kernel {other}"),
    }
}

#[track_caller]
fn assert_exact(table: &Table, rows: usize) {
    assert_eq!(table.len(), rows);
    for row in table.rows() {
        let (waves, instructions) = by_hand(row.kernel());
        assert_eq!((row.float("SQ_WAVES"), row.float("SQ_INSTS_VALU")), (waves, waves * instructions), "{row:?}");
    }
}

fn counter_columns(table: &Table) -> String {
    table.header[FIXED_COLUMNS.split(',').count()..].join(",")
}

fn counted(sandbox: &Sandbox, flags: &str, arguments: &str) -> Command {
    let mut command = sandbox.profiler(&format!("-d out -o run {flags}"));
    command.arg(hip("counted")).args(arguments.split_whitespace());
    command
}

/// The program is `touch started`, which must not run.
#[track_caller]
fn refused(sandbox: &Sandbox, command: &mut Command) -> Finished {
    let run = command.args(["touch", "started"]).run();
    assert_eq!(run.status.code(), Some(2), "{run}");
    assert!(!sandbox.path("started").exists() && !sandbox.path("out").exists());
    run
}

fn known_values(model: &str, aqlprofile: &str) {
    let profile = |counters: &str, arguments: &str| {
        let sandbox = Sandbox::new();
        let mut command = counted(&sandbox, &format!("--simulate={model} --pmc {counters}"), arguments);
        command.env("ROCPROF_SIM_AQLPROFILE", aqlprofile).env("ROCPROF_SIM_LAG_NS", "200000").succeed();
        sandbox.csv(RESULTS).program_kernels()
    };
    assert_exact(&profile("SQ_WAVES,SQ_INSTS_VALU", "streams 25"), 100);
    let copy = profile("FETCH_SIZE,WRITE_SIZE", "copy 4194304");
    for column in ["FETCH_SIZE", "WRITE_SIZE"] {
        assert!((copy.row(0).float(column) / 4096.0 - 1.0).abs() < 0.05, "{copy:?}");
    }
}

#[test]
fn known_values_with_the_simulators_aqlprofile() {
    known_values("mi210", "builtin");
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn known_values_with_the_simulators_aqlprofile_on_mi300x() {
    known_values("mi300x", "builtin");
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn known_values_with_amds_aqlprofile() {
    known_values("mi210", "installed");
    known_values("mi300x", "installed");
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn metrics_take_one_xccs_cycles_while_the_counters_column_has_the_sum() {
    let sandbox = Sandbox::new();
    counted(&sandbox, "--simulate=mi300x --pmc GRBM_GUI_ACTIVE,AggSysCycles", "each 1").succeed();
    let results = sandbox.csv(RESULTS).program_kernels();
    let cycles = results.row(0).float("GRBM_GUI_ACTIVE") / 8.0;
    assert!(cycles > 0.0);
    assert_eq!(results.row(0).float("AggSysCycles"), cycles * 304.0);
}

#[test]
fn filtered_out_kernels_on_other_streams_do_not_add_to_the_counts() {
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", "pmc: SQ_WAVES SQ_INSTS_VALU\nkernel: valu<7>\n");
    counted(&sandbox, "-i in.txt", "streams 60").env("ROCPROF_SIM_LAG_NS", "200000").succeed();
    assert_exact(&sandbox.csv(RESULTS), 60);
}

#[test]
fn streams_that_wait_for_each_other_and_overflow_their_queues_take_turns() {
    let sandbox = Sandbox::new();
    let run = counted(&sandbox, "--pmc SQ_WAVES,SQ_INSTS_VALU", "events 400").env("ROC_AQL_QUEUE_SIZE", "64").succeed();
    assert_exact(&sandbox.csv(RESULTS).program_kernels(), 400);
    assert!(!run.stderr.contains("warning:"), "{run}");
}

#[test]
fn a_graphs_kernels_are_counted() {
    let sandbox = Sandbox::new();
    sandbox.profiler("-d out -o run --pmc SQ_WAVES").arg(hip("launches")).args(["graph", "2", "100"]).succeed();
    let rows = sandbox.csv(RESULTS).program_kernels();
    assert_eq!(rows.len(), 603);
    assert!(rows.rows().all(|row| row.float("SQ_WAVES") == row.float("Grid_Size") / 64.0));
}

#[test]
fn kernels_that_wait_for_each_other_get_a_message_and_finish() {
    let sandbox = Sandbox::new();
    let run = counted(&sandbox, "--pmc SQ_WAVES,SQ_INSTS_VALU --serialization-timeout 300", "handshake").succeed();
    run.says("handshake(int*, int) keeps others waiting").says("2 kernels have no counter values");
    let results = sandbox.csv(RESULTS);
    assert_eq!(results.named("handshake").texts("SQ_WAVES"), ["", ""]);
    assert_exact(&results.named("valu"), 1);

    let run = counted(&sandbox, "--pmc SQ_WAVES --no-serialization", "handshake").succeed();
    assert!(!run.stderr.contains("keeps others waiting"), "{run}");
    assert_eq!(sandbox.csv(RESULTS).program_kernels().len(), 3);
}

#[test]
fn pauses_leave_no_kernel_waiting_and_no_count_wrong() {
    let sandbox = Sandbox::new();
    let flags = "--pmc SQ_WAVES,SQ_INSTS_VALU --trace-period 0:1:2";
    counted(&sandbox, flags, "events 1000").env("ROC_AQL_QUEUE_SIZE", "64").succeed();
    let results = sandbox.csv(RESULTS).program_kernels();
    assert!((1..1000).contains(&results.len()));
    assert_exact(&results, results.len());
    assert_eq!(sandbox.device_log().named("valu").len(), 1000);
}

#[test]
fn an_exit_with_kernels_at_their_gates_does_not_hang() {
    let sandbox = Sandbox::new();
    let run = counted(&sandbox, "--pmc SQ_WAVES", "leave 12").env("ROCPROF_SIM_LAG_NS", "50000000").succeed();
    let [submitted, recorded, _, unfinished, lost] = run.counts()[0];
    assert_eq!((submitted, recorded + unfinished, lost), (12, 12, 0));
    let results = sandbox.csv(RESULTS);
    assert_eq!(results.len() as u64, recorded);
    assert!(
        results.rows().all(|row| row.text("SQ_WAVES").is_empty() || row.float("SQ_WAVES") == by_hand(row.kernel()).0)
    );
}

/// The headers, labels and formats are those that rocprofv2 wrote for the same input and program.
#[test]
fn files_and_listings_have_rocprofv2s_form() {
    let sandbox = Sandbox::new();
    let first = "pmc: SQ_WAVES GRBM_COUNT TCC_HIT_sum TCC_HIT[0] Wavefronts\n";
    sandbox.write("in.txt", format!("{first}pmc: L2CacheHit SQ_INSTS_VALU FETCH_SIZE\nkernel: scale\n"));
    let run = sandbox.profiler("-i in.txt -d out -o run").arg(hip("launches")).args(["stream", "1"]).succeed();
    run.says("pass 1 of 2: SQ_WAVES").says("pass 2 of 2: L2CacheHit");
    assert_eq!(sandbox.list("out"), ["pmc_1", "pmc_2", "pmc_joined_run.csv"]);
    assert_eq!(sandbox.list("out/pmc_1"), ["pmc.txt", "results_run.csv"]);
    assert_eq!(sandbox.read("out/pmc_1/pmc.txt"), first);
    let columns = ["SQ_WAVES,GRBM_COUNT,TCC_HIT[0],TCC_HIT_sum,Wavefronts", "SQ_INSTS_VALU,FETCH_SIZE,L2CacheHit"];
    for (file, columns) in [(RESULTS, columns[0]), ("out/pmc_2/results_run.csv", columns[1])] {
        assert!(sandbox.read(file).starts_with(&format!("{FIXED_COLUMNS},{columns}\n\n")), "{}", sandbox.read(file));
    }
    assert_eq!(sandbox.csv(RESULTS).texts("Wavefronts"), ["16.000000", "1.000000", "16.000000", "1.000000"]);
    let (joined, second) = (sandbox.csv("out/pmc_joined_run.csv"), sandbox.csv("out/pmc_2/results_run.csv"));
    assert_eq!(counter_columns(&joined), columns.join(","));
    assert_eq!(joined.texts("SQ_INSTS_VALU"), second.texts("SQ_INSTS_VALU"));

    sandbox.write("in.txt", format!("{first}kernel: scale_tail\n"));
    let listing = sandbox.profiler("-i in.txt").arg(hip("launches")).args(["stream", "1"]).succeed().stdout;
    let line = listing.lines().find(|line| line.starts_with("Dispatch_ID(")).unwrap();
    let counters = line.split_once("Correlation_ID(0), SQ_WAVES(1.000000), GRBM_COUNT(").unwrap().1;
    assert!(
        counters.contains(".000000), TCC_HIT[0](") && counters.ends_with(".000000), Wavefronts(1.000000)"),
        "{line}"
    );
}

#[test]
fn a_filter_that_rejects_everything_leaves_a_whole_header() {
    let sandbox = Sandbox::new();
    counted(&sandbox, "--pmc Wavefronts,KERNEL_DURATION,SQ_WAVES --kernel-include-regex absent", "each").succeed();
    assert_eq!(sandbox.read(RESULTS), format!("{FIXED_COLUMNS},SQ_WAVES,KERNEL_DURATION,Wavefronts\n\n"));
    counted(&sandbox, "--pmc KERNEL_DURATION", "each 1").succeed();
    let results = sandbox.csv(RESULTS);
    assert_eq!(results.row(0).float("KERNEL_DURATION"), results.row(0).duration() as f64);
}

#[test]
fn an_overfull_line_comes_back_as_one_file_though_threads_race() {
    let sandbox = Sandbox::new();
    let run = counted(&sandbox, &format!("--pmc {OVERFULL} --plugin file,capture"), "streams 10").succeed();
    run.says("--pmc takes 2 passes: block SQ holds 8 and block TCC holds 4 counters").says("pass 2 of 2");
    assert!(!run.stderr.contains("different kernels"), "{run}");
    assert_eq!((sandbox.list("out"), sandbox.list("out/pmc_1").len()), (vec!["pmc_1".to_owned()], 3));
    let results = sandbox.csv(RESULTS).program_kernels();
    assert_eq!(
        counter_columns(&results),
        "SQ_INSTS_VALU,SQ_WAVES,SQ_INSTS,SQ_INSTS_SALU,SQ_INSTS_SMEM,SQ_INSTS_LDS,SQ_INSTS_FLAT,SQ_ITEMS,\
         SQ_INSTS_BRANCH,FETCH_SIZE,L2CacheHit,VALUInsts,WRITE_SIZE"
    );
    assert_exact(&results, 40);
    for row in results.rows() {
        assert_eq!((row.float("SQ_ITEMS"), row.float("VALUInsts")), (row.float("Grid_Size"), by_hand(row.kernel()).1));
        assert_eq!([row.float("SQ_INSTS_LDS"), row.float("L2CacheHit")], [0.0; 2]);
    }
    run.says("0 for every kernel: ");
}

#[test]
fn a_split_line_keeps_what_it_has_when_the_program_fails() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler("-d out -o run --pmc GRBM_COUNT,GRBM_GUI_ACTIVE,GRBM_CP_BUSY -- sh -c");
    let run = command.arg("\"$0\" each 2; exit 7").arg(hip("counted")).run();
    assert_eq!(run.says("stopping after pass 1 of 2").status.code(), Some(7));
    let results = sandbox.csv(RESULTS);
    assert!(results.row(1).float("GRBM_COUNT") > 0.0);
    assert_eq!(results.texts("GRBM_CP_BUSY"), ["", ""]);
}

#[test]
fn a_file_on_standard_input_is_rewound_and_a_pipe_is_warned_of() {
    let sandbox = Sandbox::new();
    let flags = "--pmc SQ_WAVES --pmc SQ_INSTS_VALU,SQ_WAVES";
    let input = sandbox.write("count.txt", "3\n");
    let run = counted(&sandbox, flags, "stdin").stdin(File::open(&input).unwrap()).succeed();
    assert!(!run.stderr.contains("warning:"), "{run}");
    let joined = sandbox.csv("out/pmc_joined_run.csv");
    assert_exact(&joined, 3);
    assert_eq!(counter_columns(&joined), "SQ_WAVES,SQ_INSTS_VALU,SQ_WAVES_pmc_2");

    let mut cat = Command::new("cat").arg(&input).stdout(Stdio::piped()).spawn().unwrap();
    let run = counted(&sandbox, flags, "stdin").stdin(cat.stdout.take().unwrap()).succeed();
    cat.wait().unwrap();
    run.says("standard input is a pipe").says("passes 1 and 2 ran different kernels").says("2 only in pass 1");
    assert_eq!(sandbox.csv("out/pmc_joined_run.csv").texts("SQ_INSTS_VALU"), ["3200.000000", "", ""]);
}

#[test]
fn ranks_are_joined_with_themselves_and_never_run_again_alone() {
    let sandbox = Sandbox::new();
    let passes = "--pmc SQ_WAVES --pmc SQ_INSTS_VALU";
    let mut rank = sandbox.profiler(&format!("-d out {passes} --"));
    rank.envs([("OMPI_COMM_WORLD_RANK", "0"), ("OMPI_COMM_WORLD_SIZE", "2")]);
    refused(&sandbox, &mut rank).says("one MPI rank cannot be run again alone");

    let job = "PMI_RANK=0 \"$0\" each 2 & PMI_RANK=1 \"$0\" each 4; wait";
    sandbox.profiler(&format!("-d out -o %rank {passes} -- sh -c")).arg(job).arg(hip("counted")).succeed();
    assert_exact(&sandbox.csv("out/pmc_joined_0.csv"), 2);
    assert_exact(&sandbox.csv("out/pmc_joined_1.csv"), 4);
}

#[test]
fn bad_counters_are_refused_before_the_program_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("m.xml", "<global>\n<metric name=A expr=B+1/>\n<metric name=B expr=A/>\n</global>");
    for (input, expected) in [
        ("pmc: SQ_WAVES\n\npmc: SQ_WAVE", "in.txt: line 3: unknown counter `SQ_WAVE` on gfx90a; did you mean SQ_WAVES"),
        ("pmc: TCC_HIT[32]", "block TCC of gfx90a has instances 0 to 31"),
        ("pmc: A", "cycle: A -> B -> A"),
        ("pmc: SQ_WAVES\ngpu: 1", "gpu: selects no GPU"),
    ] {
        sandbox.write("in.txt", input);
        refused(&sandbox, &mut sandbox.profiler("-i in.txt -m m.xml -d out")).says(expected);
    }
    refused(&sandbox, &mut sandbox.profiler("-m absent.xml -d out")).says("absent.xml");
    refused(&sandbox, sandbox.cli().args(["--pmc", "SQ_WAVS", "--"])).says("did you mean SQ_WAVES");
}

#[test]
fn a_metrics_file_works_with_cr_line_ends_and_without_amds_files() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "m.xml",
        "# Mine\r#include \"rocm/metrics.xml\"\r<global>\r<metric name=Twice expr=2*SQ_WAVES/>\r</global>\r",
    );
    counted(&sandbox, "-m m.xml --pmc Twice", "each 1").succeed();
    let results = sandbox.csv(RESULTS).program_kernels();
    assert_eq!(results.row(0).float("Twice"), 2.0 * by_hand(results.row(0).kernel()).0);
}

#[test]
fn amds_aqlprofile_is_found_or_its_package_is_named() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler("--pmc SQ_WAVES --");
    let run = command.env("ROCPROF_SIM_AQLPROFILE", "installed").arg("true").run();
    if Release::current() == Release::Rocm72 {
        assert!(run.status.success(), "{run}");
    } else {
        assert_eq!(run.says("install the package hsa-amd-aqlprofile").status.code(), Some(2));
    }
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn aqlprofiles_own_calls_are_not_in_the_trace() {
    let sandbox = Sandbox::new();
    let calls = |flags: &str, file: &str| {
        counted(&sandbox, flags, "each 1").succeed();
        let calls = sandbox.csv(file);
        calls.filter(|row| ["hsa_iterate_agents", "hsa_agent_get_info"].contains(&row.text("Function"))).len()
    };
    let plain = calls("--hsa-api --kernel-trace", "out/hsa_api_trace_run.csv");
    assert!(plain > 0);
    assert_eq!(calls("--hsa-api --pmc SQ_WAVES", "out/pmc_1/hsa_api_trace_run.csv"), plain);
}

#[test]
fn each_gpu_has_counters_of_its_own() {
    let sandbox = Sandbox::new();
    let profile = |input: &str| {
        sandbox.write("in.txt", input);
        counted(&sandbox, "-i in.txt", "gpus 2").env("ROCPROF_SIM_GPUS", "2").succeed();
        sandbox.csv(RESULTS).program_kernels()
    };
    let both = profile("pmc: SQ_WAVES SQ_INSTS_VALU SQ_ITEMS:device=1");
    assert_exact(&both, 2);
    assert_eq!(both.texts("SQ_ITEMS"), ["", "300.000000"]);
    assert_eq!(profile("pmc: SQ_WAVES\ngpu: 1").texts("SQ_WAVES"), ["6.000000"]);
}

#[test]
fn a_library_preloaded_by_hand_collects_or_says_why_not() {
    let sandbox = Sandbox::new();
    let profile = |counters: &str| {
        let variables = [("ROCPROFILER_COUNTERS", counters), ("OUTPUT_PATH", "out"), ("OUT_FILE_NAME", "run")];
        sandbox.by_hand(hip("counted")).envs(variables).succeed()
    };
    profile("pmc: SQ_WAVES SQ_INSTS_VALU");
    assert_exact(&sandbox.csv("out/results_run.csv"), 4);
    profile("pmc: GRBM_COUNT GRBM_GUI_ACTIVE GRBM_CP_BUSY").says("block GRBM of gfx90a holds 2");
    assert_eq!(sandbox.csv("out/results_run.csv").len(), 4);
}

#[test]
fn the_samples_with_own_metrics_and_a_split_line_work() {
    let (sandbox, program) = (Sandbox::new(), vectors());
    let profile = |input: &str| {
        let mut command = sandbox.profiler("-d out -o run --kernel-iteration-range 1 -i");
        command.arg(source(input)).arg("-m").arg(source("input-samples/metrics.xml")).arg(&program).succeed();
        sandbox.csv(RESULTS)
    };
    // A wave of saxpy reads 64 floats of x and of y, and writes those of y. The reads spread over 32 channels.
    let own = profile("input-samples/own-metrics.txt");
    assert!((own.row(0).float("BytesPerWave") / 768.0 - 1.0).abs() < 0.05, "{own:?}");
    assert!((own.row(0).float("BusiestChannel") / 3.125 - 1.0).abs() < 0.05, "{own:?}");
    let split = profile("input-samples/split.txt");
    assert_eq!(counter_columns(&split), "FETCH_SIZE,L2CacheHit,VALUInsts,WRITE_SIZE");
    assert_eq!(split.row(0).float("WRITE_SIZE"), 1024.0);
}
