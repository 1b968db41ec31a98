//! Which job a process belongs to.
//!
//! An output file left by another job is replaced; one written by this job never is. So all processes of a job
//! must arrive at one name without talking to each other, even on different hosts.

use std::{env, fs, iter, process};

use crate::lists_our_library;

/// Names the job, for launchers that are not recognised.
const JOB_VARIABLE: &str = "ROCPROF_RS_JOB";

/// The first variable of a group marks a launcher; the others make its value unique.
const LAUNCHER_VARIABLES: [&[&str]; 4] = [
    &[JOB_VARIABLE],
    // Open MPI 4's namespace is only a 16-bit hash, but each job also gets a random transport key.
    &["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"],
    &["OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"],
    &["PALS_APID"],
];

/// A name that all processes of this job share, and no other run does.
pub fn current_job() -> String {
    LAUNCHER_VARIABLES
        .iter()
        .find_map(|names| joined_values(names))
        .or_else(hydra_control_port)
        .or_else(|| job_of_several_tasks("SLURM_STEP_NUM_TASKS", &["SLURM_STEP_ID", "SLURM_JOB_ID"]))
        .or_else(|| job_of_several_tasks("FLUX_JOB_SIZE", &["FLUX_JOB_ID"]))
        .or_else(torchrun_folder)
        .unwrap_or_else(first_profiled_process)
}

/// This process's rank, from the innermost launcher: `torchrun`'s or `mpirun`'s workers have Slurm's variables too.
pub fn current_rank() -> Option<u32> {
    // `RANK` is a common word, so it counts only beside another of PyTorch's variables.
    let torch = |beside: &str| value(beside).and(value("RANK"))?.parse().ok();
    let others = [
        "MPI_RANK",
        "OMPI_COMM_WORLD_RANK",
        "MV2_COMM_WORLD_RANK",
        "PMI_RANK",
        "PMIX_RANK",
        "PALS_RANKID",
        "FLUX_TASK_RANK",
        "SLURM_PROCID",
    ];
    torch("LOCAL_RANK")
        .or_else(|| others.iter().find_map(|name| value(name)?.parse().ok()))
        .or_else(|| torch("WORLD_SIZE"))
}

fn value(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn joined_values(names: &[&str]) -> Option<String> {
    value(names[0])?;
    Some(names.iter().filter_map(|name| value(name)).collect::<Vec<_>>().join("-"))
}

/// A step with one task is often an interactive shell, in which each command is a run of its own.
fn job_of_several_tasks(task_count: &str, names: &[&str]) -> Option<String> {
    value(task_count).filter(|count| count != "1").and_then(|_| joined_values(names))
}

/// `torchrun`'s run id is often a constant, but it keeps `<attempt>/<worker>/error.json` in a folder new to each run.
fn torchrun_folder() -> Option<String> {
    Some(value("TORCHELASTIC_ERROR_FILE")?.rsplitn(4, '/').nth(3)?.to_owned())
}

/// MPICH and Intel MPI put no job name in the environment, but every host's proxy is told where `mpiexec` listens.
fn hydra_control_port() -> Option<String> {
    value("PMI_RANK")?;
    lineage().find_map(|pid| {
        let words = process_words(pid, "cmdline");
        let after = |flag: &str| words.iter().skip_while(|word| *word != flag).nth(1).cloned();
        after("--control-port").or_else(|| Some(format!("{}:{}", after("--upstream-host")?, after("--upstream-port")?)))
    })
}

/// The oldest ancestor that was started with our library, or else this process.
fn first_profiled_process() -> String {
    let is_preloaded = |&pid: &u32| {
        process_words(pid, "environ").iter().any(|entry| entry.starts_with("LD_PRELOAD=") && lists_our_library(entry))
    };
    let pid = lineage().skip(1).take_while(is_preloaded).last().unwrap_or_else(process::id);
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{}-{pid}-{}", boot.trim(), status_field(pid, START_TIME_FIELD).unwrap_or_default())
}

/// This process, its parent, and so on.
fn lineage() -> impl Iterator<Item = u32> {
    iter::successors(Some(process::id()), |&pid| status_field(pid, PARENT_FIELD)?.try_into().ok().filter(|&p| p > 0))
}

/// Fields of `/proc/PID/stat`, numbered as in proc(5).
const PARENT_FIELD: usize = 4;
const START_TIME_FIELD: usize = 22;

fn status_field(pid: u32, field: usize) -> Option<u64> {
    let status = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // Field 2 is the command's name in brackets, which may hold anything.
    String::from_utf8_lossy(&status).rsplit_once(')')?.1.split_whitespace().nth(field - 3)?.parse().ok()
}

fn process_words(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split('\0').map(String::from).collect()
}
