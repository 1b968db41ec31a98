//! One pass's collector, in a process of its own so that it and we can each outlive the other.
//!
//! Its standard input is a socket, which carries one line of JSON at a time. We send the [`Assignment`] and, once the
//! program has ended, its pid. The collector sends its address, and then [`News`].

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use rocprof_collector::Server;
use rocprof_settings::Settings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::own_command::own_command;
use crate::conclusion::conclude;
use crate::status::Status;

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

#[derive(Serialize, Deserialize)]
enum News {
    /// The path of a new capture, which we need if the collector dies.
    Capture(OsString),
    /// With whether it stays on, for processes that outlive the program.
    Verdict(Verdict, bool),
}

pub struct Collector {
    process: Child,
    socket: UnixStream,
    news: Receiver<News>,
    stays: bool,
    /// Where the program finds it.
    pub address: String,
}

impl Collector {
    /// The signals meant for the program must already be blocked: it inherits our mask, and so ignores them.
    pub fn start(assignment: &Assignment) -> Result<Self> {
        let (socket, other_end) = UnixStream::pair()?;
        // In a group of its own, it completes the files even after SIGKILL to ours.
        let process = own_command(NAME).process_group(0).stdin(OwnedFd::from(other_end)).spawn()?;
        send(&socket, assignment)?;
        let (mut reader, (pass_on, news)) = (BufReader::new(socket.try_clone()?), mpsc::channel());
        let address = receive(&mut reader)?;
        let listen = move || std::iter::from_fn(|| receive(&mut reader).ok()).try_for_each(|news| pass_on.send(news));
        std::thread::Builder::new().spawn(listen)?;
        Ok(Self { process, socket, news, stays: false, address })
    }

    /// Waits until the files are complete and the summary is printed, once the program `pid` has ended. Also returns
    /// the captures that it made, of which only those that were asked for are still there.
    pub fn finish(mut self, pid: u32, assignment: &Assignment) -> (Verdict, Vec<PathBuf>) {
        // If this fails the collector is dead, and its status says why.
        let _ = send(&self.socket, &pid);
        let mut captures = Vec::new();
        for news in &self.news {
            match news {
                News::Capture(path) => captures.push(PathBuf::from(path)),
                News::Verdict(verdict, stays) => {
                    self.stays = stays;
                    return (verdict, captures);
                }
            }
        }
        let ending = self.process.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let mut summary = rocprof_collector::rebuild(&captures, &assignment.settings, crate::plugins::open);
        let error = format!("the collector ended early ({ending}); its files were written again from the captures");
        summary.errors.insert(0, error);
        (Verdict { status: conclude(summary, assignment.pmc_line.as_deref()), library_loaded: true }, captures)
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        let _ = (!self.stays).then(|| self.process.wait());
    }
}

/// The collector's whole life.
pub(super) fn serve() -> Result<()> {
    crate::signals::write_from_background();
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut reader, socket) = (BufReader::new(socket.try_clone()?), Arc::new(Mutex::new(socket)));
    let Assignment { settings, command, pmc_line, is_part } = receive(&mut reader)?;
    let tell = move |news| _ = socket.lock().map(|socket| send(&socket, &news));
    let (announce, launcher) = (tell.clone(), std::os::unix::process::parent_id());
    let on_capture = move |path: &std::path::Path| announce(News::Capture(path.into()));
    let server = Server::start(settings, launcher, crate::plugins::open, on_capture)?;
    send(reader.get_ref(), &server.address())?;
    // No pid comes if the launcher was killed, or could not start the program.
    let (summary, survivors) = server.finish(receive(&mut reader).ok().map(|pid| (pid, &command[..])));
    let library_loaded = summary.library_loaded;
    let is_silent = summary.outcomes.is_empty() && summary.still_running == 0 || is_part && !summary.is_our_failure();
    let status = if is_silent { Status::SUCCESS } else { conclude(summary, pmc_line.as_deref()) };
    tell(News::Verdict(Verdict { status, library_loaded }, !survivors.is_empty()));
    while !server.is_done_within(Duration::from_millis(100)) {
        let _ = let_go_of_pipes(&survivors);
    }
    Ok(())
}

/// Whoever reads the command's output waits for its end, and must not wait for a daemon that has closed its own copy.
fn let_go_of_pipes(survivors: &[u32]) -> io::Result<()> {
    for number in [1, 2] {
        let stream = |pid: u32| fs::metadata(format!("/proc/{pid}/fd/{number}"));
        let (ours, null) = (stream(std::process::id())?, File::options().write(true).open("/dev/null")?);
        if !ours.is_file() && !survivors.iter().any(|&pid| stream(pid).is_ok_and(|it| it.ino() == ours.ino())) {
            if number == 1 { rustix::stdio::dup2_stdout(null) } else { rustix::stdio::dup2_stderr(null) }?;
        }
    }
    Ok(())
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> Result<()> {
    Ok(socket.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())?)
}

fn receive<T: DeserializeOwned>(reader: &mut impl BufRead) -> Result<T> {
    Ok(serde_json::from_str(&reader.lines().next().context("the process has ended")??)?)
}
