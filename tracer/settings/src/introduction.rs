//! The first records of a process's stream.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use rocprof_records::{Process, System, Traced, now};

use crate::rocprofv3::{PREFIX_VARIABLE, expanded_prefix};
use crate::{Settings, current_rank};

/// The record for a process on this host, and its tail.
pub fn introduction(settings: &Settings, pid: u32, command: &[OsString]) -> (Process, Vec<u8>) {
    let variables = match settings.rocprofv3 {
        Some(_) => vec![format!("{PREFIX_VARIABLE}={}", expanded_prefix(&settings.output, command).display())],
        None => settings.output.variables(),
    };
    let process = Process {
        pid,
        rank_plus_one: current_rank().map_or(0, |rank| rank.saturating_add(1)),
        traced: settings
            .trace
            .with(Traced::COUNTERS, !settings.counters.is_empty())
            .with(Traced::INDIVIDUAL_XCC, settings.individual_xcc),
        started: now(),
        started_wall: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64),
        variables: variables.len() as u32,
        sample: settings.sample.unwrap_or(0),
        ..Process::default()
    };
    let system = rustix::system::uname();
    let mut words = vec![system.nodename().to_bytes(), settings.simulated.as_deref().unwrap_or_default().as_bytes()];
    words.extend(command.iter().map(|word| word.as_bytes()));
    words.extend(variables.iter().map(String::as_bytes));
    (process, words.join(&0))
}

/// The record that follows it, and its tail.
pub fn system() -> (System, Vec<u8>) {
    let (names, parent_pid) = (rustix::system::uname(), std::os::unix::process::parent_id());
    let words = [names.release(), names.version(), names.machine(), names.domainname()].map(|it| it.to_bytes());
    (System { parent_pid, reserved: 0 }, words.join(&0))
}
