//! Jobs of four ranks under Open MPI, all on this host, and the variables of other launchers.

use std::path::PathBuf;
use std::process::Command;

use rocprof_tests::{Program, Release, Run, Sandbox, built};

use crate::tracing::kernel_library;

const MPIRUN: &str = "mpirun -n 4 --host localhost:4 --allow-run-as-root --oversubscribe --bind-to none \
    --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo";

fn program() -> PathBuf {
    assert_ne!(Release::current(), Release::Rocm72, "its Open MPI would bring a second HIP; pass --skip open_mpi");
    let flags = |what: &str| Command::new("mpicc").arg(format!("--showme:{what}")).succeed().stdout;
    let program = Program::new("tests/programs/ranks.cpp").compile(flags("compile").split_whitespace());
    program.link(flags("link").split_whitespace()).link([kernel_library()]).build()
}

fn launcher_first(sandbox: &Sandbox, flags: &str) -> Command {
    let mut command = sandbox.command("mpirun");
    command.args(MPIRUN.split_whitespace().skip(1)).arg(built("rocprof-rs")).arg("--simulate").args(flags.split(' '));
    command
}

fn profiler_first(sandbox: &Sandbox, flags: &str) -> Command {
    sandbox.profiler(&format!("{flags} {MPIRUN}"))
}

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_open_mpi_each_rank_writes_its_own_files_in_either_order() {
    let program = program();
    for launch in [launcher_first, profiler_first] {
        let sandbox = Sandbox::new();
        let run = launch(&sandbox, "-d out -o rank%rank --kernel-trace --hip-api").arg(&program).succeed();
        assert_eq!((run.stdout.as_str(), sandbox.list("out").len()), ("6\n", 8), "{run}");
        for rank in 0..4 {
            let rows = sandbox.csv(&format!("out/results_rank{rank}.csv")).program_kernels();
            assert_eq!(rows.numbers("Grid_Size"), vec![rank + 1; rank as usize + 1]);
            assert_eq!(sandbox.csv(&format!("out/hip_api_trace_rank{rank}.csv")).len(), 4 * rows.len());
            run.says(&format!("rank {rank}"));
        }
    }
}

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_open_mpi_ranks_that_share_a_name_never_collide_and_their_captures_merge() {
    let program = program();
    for launch in [launcher_first, profiler_first] {
        let sandbox = Sandbox::new();
        launch(&sandbox, "-d out -o run --plugin file --plugin capture").arg(&program).succeed();
        let (tables, captures): (Vec<_>, Vec<_>) =
            sandbox.list("out").into_iter().map(|name| format!("out/{name}")).partition(|name| name.ends_with(".csv"));
        let mut rows: Vec<_> = tables.iter().map(|name| sandbox.csv(name).program_kernels().len()).collect();
        rows.sort_unstable();
        assert_eq!((rows, captures.len()), (vec![1, 2, 3, 4], 4));
        let merged = sandbox.cli().args(["merge", "--json"]).args(captures).succeed();
        let merged: serde_json::Value = serde_json::from_str(&merged.stdout).unwrap();
        let is_work = |kernel: &&serde_json::Value| kernel["name"].as_str().unwrap().contains("work");
        let work = merged["kernels"].as_array().unwrap().iter().find(is_work).unwrap();
        assert_eq!([&merged["ranks"], &work["ranks"]], [4, 4]);
    }
}

#[test]
fn each_launchers_variables_give_the_rank_and_keep_one_jobs_files_apart() {
    for (rank, job, also) in [
        ("SLURM_PROCID", "SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS"),
        ("FLUX_TASK_RANK", "FLUX_JOB_ID", "FLUX_JOB_SIZE"),
        ("PALS_RANKID", "PALS_APID", "UNUSED"),
        ("PMIX_RANK", "PMIX_NAMESPACE", "UNUSED"),
        ("MV2_COMM_WORLD_RANK", "ROCPROF_RS_JOB", "UNUSED"),
    ] {
        let sandbox = Sandbox::new();
        let files_after = |name| {
            sandbox.profiler("-d out -o r%rank true").envs([(rank, "7"), (job, name), (also, "8")]).succeed();
            sandbox.list("out").len()
        };
        assert_eq!(["a", "b", "b"].map(files_after), [1, 1, 2], "{job}");
        assert_eq!(sandbox.list("out")[0], "results_r7.csv");
    }
}

#[test]
fn torchruns_workers_have_ranks_of_their_own_under_slurm_and_share_a_job() {
    let sandbox = Sandbox::new();
    let worker = |flags, variables: &[(&str, &str)]| sandbox.profiler(flags).envs(variables.iter().copied()).succeed();
    worker("-d ranks -o r%rank true", &[("SLURM_PROCID", "0"), ("RANK", "5"), ("LOCAL_RANK", "1")]);
    worker("-d ranks -o r%rank true", &[("SLURM_PROCID", "2"), ("RANK", "9")]);
    assert_eq!(sandbox.list("ranks"), ["results_r2.csv", "results_r5.csv"]);
    let files_after = |errors| {
        worker("-d out -o run true", &[("TORCHELASTIC_ERROR_FILE", errors)]);
        sandbox.list("out").len()
    };
    let workers = ["/tmp/a/attempt_0/0/error.json", "/tmp/b/attempt_0/0/error.json", "/tmp/b/attempt_0/1/error.json"];
    assert_eq!(workers.map(files_after), [1, 1, 2]);
}
