//! How a process's collector is found, and what is said to it: one command and one answer, each as JSON.
//!
//! Its socket is in the abstract namespace, and both sides check that the other has their user id.

use std::hash::BuildHasher;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;
use std::{fs, io};

use rocprof_transport::{Link, Listener};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    Status,
    Start,
    Stop,
    Dump,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    Status(Box<ProcessStatus>),
    /// Whether the command changed anything.
    Switched(bool),
    /// The new capture, and an older one that was removed for it.
    Dumped(String, Option<String>),
    /// The process has not used a GPU, so there is nothing to dump.
    Unused,
    Failed(String),
}

/// Counts and totals are since the process started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessStatus {
    pub pid: u32,
    pub rank: Option<u32>,
    pub command: Vec<String>,
    pub simulated: Option<String>,
    pub elapsed_ns: u64,
    pub is_recording: bool,
    pub traces_kernels: bool,
    pub submitted: u64,
    pub recorded: u64,
    pub filtered: u64,
    pub lost: u64,
    /// Those that `--sample` only counted. The totals of `kernels` are then estimates.
    pub untimed: u64,
    /// Launches of which CUPTI has told nothing yet. They are not among the submitted.
    pub awaited: u64,
    /// False if records wait in the capture, and so are missing from `recorded` and `kernels`.
    pub has_read_all: bool,
    pub kernels: Vec<KernelTotal>,
    pub long_kernels: Vec<LongKernel>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelTotal {
    pub name: String,
    pub calls: u64,
    pub total_ns: u64,
}

/// A kernel that has long been the oldest unfinished one of its queue.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LongKernel {
    /// These four are `None` on NVIDIA until a dump, since CUPTI tells of a kernel only once it is over.
    pub name: Option<String>,
    pub dispatch: Option<u64>,
    pub gpu: Option<u32>,
    pub queue: Option<u32>,
    pub for_ns: u64,
    /// The kernels or launches that wait behind it.
    pub behind: u64,
    /// Who launched it, as far as that was traced.
    pub thread: Option<u32>,
    pub call: Option<String>,
    pub place: Option<String>,
    /// Those that the thread is in now, outermost first.
    pub ranges: Vec<String>,
}

/// A process that can be steered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub pid: u32,
    /// The same for all processes of a job.
    pub job: String,
    address: String,
}

/// A command whose answer is yet to be read, so that many processes can work on theirs at once.
pub struct Call(Link, Duration);

impl Target {
    /// This user's on this host, in order of pid. None of them is called.
    pub fn all() -> io::Result<Vec<Self>> {
        let prefix = own_prefix();
        let parse = |address: String| {
            let mut fields = address[prefix.len()..].split('-');
            Some(Self { pid: fields.next()?.parse().ok()?, job: fields.next()?.to_owned(), address })
        };
        let mut targets: Vec<_> = Listener::find(&prefix)?.into_iter().filter_map(parse).collect();
        targets.sort();
        Ok(targets)
    }

    pub fn send(&self, command: Command) -> io::Result<Call> {
        let link = Link::connect(&self.address)?;
        link.say(&serde_json::to_vec(&command)?)?;
        Ok(Call(link, Duration::from_secs(if command == Command::Dump { 600 } else { 60 })))
    }
}

impl Call {
    pub fn answer(self) -> io::Result<Answer> {
        const MOST_BYTES: u64 = 1 << 30;
        match self.0.hear(MOST_BYTES, self.1) {
            Ok(bytes) if bytes.is_empty() => Err(io::ErrorKind::ConnectionReset.into()),
            Ok(bytes) => Ok(serde_json::from_slice(&bytes)?),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                Err(io::Error::other(format!("its collector gave no answer in {} s", self.1.as_secs())))
            }
            Err(error) => Err(error),
        }
    }
}

impl Answer {
    /// A caller that has gone is no concern of ours.
    pub(super) fn send(&self, caller: &Link) {
        let _ = serde_json::to_vec(self).map(|bytes| caller.say(&bytes));
    }
}

pub(super) fn listen(pid: u32, job: &str) -> io::Result<Listener> {
    Listener::starting_with(&format!("{}{pid}-{}-", own_prefix(), job_tag(job)))
}

/// Stands for a job in addresses and in the names of folders.
pub(super) fn job_tag(job: &str) -> String {
    format!("{:08x}", FxBuildHasher.hash_one(job) as u32)
}

/// Containers may share their sockets and not their pids, so it names the namespace in which the pid holds.
fn own_prefix() -> String {
    let namespace = fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino());
    format!("rocprof-rs-ctl-{}-{namespace}-", rustix::process::geteuid().as_raw())
}
