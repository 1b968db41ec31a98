//! One pass's collector, in a process of its own so that it and we can each outlive the other.
//!
//! Its standard input is a socket, which carries one line of JSON at a time:
//!
//! ```text
//! we ── Assignment ─▶ collector      then, once the program has ended:   we ── its pid ─▶ collector
//!    ◀─ address ────                                                        ◀─ Verdict ──
//! ```

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Child;

use anyhow::{Context, Result, ensure};
use rocprof_collector::Server;
use rocprof_settings::Settings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Mender;
use crate::conclusion::conclude;
use crate::status::{self, Status};

pub(super) const NAME: &str = "trace-collector";

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub settings: Settings,
    pub command: Vec<OsString>,
    /// What goes into `pmc.txt`.
    pub pmc_line: Option<String>,
    /// The pass is to be joined with others, so only a failure gets a summary.
    pub is_part: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub status: Status,
    pub library_loaded: bool,
}

pub struct Collector {
    process: Child,
    channel: Channel,
    /// Where the program finds it.
    pub address: String,
}

impl Collector {
    /// The signals meant for the program must already be blocked: it inherits our mask, and so ignores them.
    pub fn start(assignment: &Assignment) -> Result<Self> {
        let (socket, other_end) = UnixStream::pair()?;
        // In a group of its own, it completes the files even after SIGKILL to ours.
        let process = super::command(NAME).process_group(0).stdin(OwnedFd::from(other_end)).spawn()?;
        let mut collector = Self { process, channel: Channel::new(socket), address: String::new() };
        collector.channel.send(assignment)?;
        collector.address = collector.channel.receive()?;
        Ok(collector)
    }

    /// Waits until the files are complete and the summary is printed, once the program `pid` has ended.
    pub fn finish(mut self, pid: u32) -> Verdict {
        self.verdict(pid).unwrap_or_else(|error| {
            status::say(format_args!(
                "error: the collector ended early ({error}), and its files stop there. A process that ran on wrote \
                 any later records to files of its own, and at a normal exit counted any loss"
            ));
            Verdict { status: Status::INCOMPLETE, library_loaded: true }
        })
    }

    fn verdict(&mut self, pid: u32) -> Result<Verdict> {
        // If this fails the collector is dead, and its status says why.
        let _ = self.channel.send(&pid);
        let ending = self.process.wait()?;
        ensure!(ending.success(), "{ending}");
        self.channel.receive()
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        let _ = self.channel.0.get_ref().shutdown(Shutdown::Both);
        let _ = self.process.wait();
    }
}

/// The collector's whole life.
pub(super) fn serve() -> Result<()> {
    crate::launch::write_from_background();
    let mut channel = Channel::new(io::stdin().as_fd().try_clone_to_owned()?.into());
    let Assignment { settings, command, pmc_line, is_part } = channel.receive()?;
    let _mender = Mender::start();
    let server = Server::start(settings, std::os::unix::process::parent_id(), rocprof_sqlite::open_with_others)?;
    channel.send(&server.address())?;
    let summary = match channel.receive() {
        Ok(pid) => server.finish(pid, &command),
        // The launcher was killed, or could not start the program.
        Err(_) => server.outlast(),
    };
    let library_loaded = summary.library_loaded;
    let is_silent = summary.outcomes.is_empty() || is_part && !summary.is_our_failure();
    let status = if is_silent { Status::SUCCESS } else { conclude(summary, pmc_line.as_deref()) };
    let _ = channel.send(&Verdict { status, library_loaded });
    Ok(())
}

struct Channel(BufReader<UnixStream>);

impl Channel {
    fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    fn send(&mut self, message: &impl Serialize) -> Result<()> {
        Ok(self.0.get_mut().write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())?)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let line = (&mut self.0).lines().next().context("the process has ended")??;
        Ok(serde_json::from_str(&line)?)
    }
}
