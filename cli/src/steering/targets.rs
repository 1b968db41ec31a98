//! Which processes the user means, and asking them all at once.

use std::collections::BTreeMap;
use std::{fs, io, iter};

use anyhow::{Context, Result, bail, ensure};
use rocprof_collector::steering::{Answer, Call, Command, Target};

/// Process `pid` and its descendants, as far as they can be steered; without a pid, all of this user's.
pub fn find(pid: Option<u32>) -> Result<Vec<Target>> {
    let mut targets = Target::all().context("cannot list this host's sockets")?;
    targets.retain(|target| pid.is_none_or(|pid| lineage(target.pid).any(|ancestor| ancestor == pid)));
    Ok(targets)
}

pub fn ensure_some(pid: Option<u32>, is_found: bool) -> Result<()> {
    let hint = "one can be steered from when its GPU runtime starts, by its own user and in its own container";
    match pid {
        _ if is_found => Ok(()),
        Some(pid) => bail!("neither process {pid} nor any of its descendants is being profiled; {hint}"),
        None => bail!("no process of yours on this host is being profiled; {hint}"),
    }
}

/// A command that changes something must not reach a job that the user has forgotten.
pub fn ensure_one_job(targets: &[Target]) -> Result<()> {
    let mut jobs = BTreeMap::<_, Vec<_>>::new();
    targets.iter().for_each(|target| jobs.entry(&target.job).or_default().push(target.pid.to_string()));
    let pids: Vec<_> = jobs.values().map(|pids| pids.join(" ")).collect();
    ensure!(
        jobs.len() < 2,
        "several jobs are running ({}); give the PID of a process or of its launcher",
        pids.join(", ")
    );
    Ok(())
}

/// The answer of each process that has not ended since it was found.
pub fn ask(targets: &[Target], command: Command) -> Vec<(u32, Answer)> {
    use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset};
    let calls: Vec<_> = targets.iter().map(|target| (target.pid, target.send(command))).collect();
    let answer = |(pid, call): (u32, io::Result<Call>)| match call.and_then(Call::answer) {
        Err(error) if [BrokenPipe, ConnectionRefused, ConnectionReset].contains(&error.kind()) => None,
        answer => Some((pid, answer.unwrap_or_else(|error| Answer::Failed(error.to_string())))),
    };
    calls.into_iter().filter_map(answer).collect()
}

/// The process, its parent, and so on.
fn lineage(pid: u32) -> impl Iterator<Item = u32> {
    iter::successors(Some(pid), |pid| {
        let status = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The command's name comes first, in brackets, and may hold anything.
        String::from_utf8_lossy(&status).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
    })
}
