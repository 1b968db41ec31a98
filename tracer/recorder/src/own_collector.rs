//! Starts a collector when no command provides one, so that no output is ever written inside the program.
//!
//! The library may be all that is installed. So the dynamic loader runs the library itself as a program, from an entry
//! point that asks for its [assignment](collector_assignment).
//!
//! The program must not meet it in `wait` or SIGCHLD. A child that is cloned without an exit signal is hidden from both,
//! but only until it calls `exec`. So such a child starts the collector and exits, which leaves the collector to init.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;
use std::{env, fs, io, ptr};

use rocprof_settings::Settings;
use rocprof_transport::{Counts, Link};

use crate::guest;
use crate::library::Library;

const VARIABLE: &str = "ROCPROF_RS_COLLECTOR_SETTINGS";

/// Under this name the `rocprof-rs` program takes such an assignment too.
pub const LONE_COLLECTOR: &str = "lone-collector";

/// Forced when the library is loaded, since the path may be relative to a folder that the program then leaves.
pub static OUR_PATH: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::path::absolute(Library::path_containing(start as *const c_void)?).ok());

struct Job {
    command: Command,
    /// A program that is init, or adopts orphans as init does, would inherit the collector. The child then stays.
    stays: bool,
    outcome: io::Result<()>,
}

pub fn start(segment: BorrowedFd<'_>, counts: &Counts, settings: &Settings) -> io::Result<Link> {
    let files = Library::find_loaded("ld-").map(|loader| loader.path).zip(OUR_PATH.as_ref());
    let (loader, library) = files.ok_or_else(|| io::Error::other("the dynamic loader cannot be found"))?;
    let (socket, other_end) = UnixStream::pair()?;
    let link = Link::from(OwnedFd::from(socket)).offer(segment)?;
    counts.is_alone.store(1, SeqCst);
    let mut command = Command::new(loader);
    // In a group of its own, it completes the files even after SIGKILL to the program's.
    command.arg(library).stdin(OwnedFd::from(other_end)).process_group(0);
    command.env_remove("LD_PRELOAD").env(VARIABLE, settings.encode().map_err(io::Error::other)?);
    let stays = std::process::id() == 1 || rustix::process::child_subreaper()?.is_some();
    let (send, outcome) = std::sync::mpsc::channel();
    // The collector inherits this thread's blocked signals.
    guest::spawn("rocprof-spawn", move || _ = send.send(run_hidden_child(Job { command, stays, outcome: Ok(()) })))?;
    if stays { Ok(link) } else { outcome.recv().map_err(io::Error::other)?.map(|()| link) }
}

/// The socket and settings of a process that [`start`] made.
pub fn collector_assignment() -> io::Result<(OwnedFd, Settings)> {
    close_from(3);
    let settings = Settings::decode(&env::var(VARIABLE).map_err(io::Error::other)?).map_err(io::Error::other)?;
    Ok((io::stdin().as_fd().try_clone_to_owned()?, settings))
}

fn run_hidden_child(mut job: Job) -> io::Result<()> {
    extern "C" fn child(job: *mut c_void) -> c_int {
        // SAFETY: it is the job below, whose thread is suspended until this child ends.
        let job = unsafe { &mut *job.cast::<Job>() };
        job.outcome = guest::guard(|| spawn_collector(job)).unwrap_or_else(|| Err(io::Error::other("internal error")));
        0
    }
    let mut stack = vec![0_u128; 1 << 14];
    let (top, flags) = (stack.as_mut_ptr_range().end.cast(), libc::CLONE_VM | libc::CLONE_VFORK);
    // SAFETY: the child has its own stack, and borrows the memory and thread-local storage of this suspended thread.
    match unsafe { libc::clone(child, top, flags, (&raw mut job).cast()) } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: no status is asked for.
        pid => unsafe { libc::waitpid(pid, ptr::null_mut(), libc::__WCLONE) },
    };
    job.outcome
}

/// Runs in the hidden child, whose descriptors are its own.
fn spawn_collector(job: &mut Job) -> io::Result<()> {
    let mut collector = job.command.spawn()?;
    if job.stays {
        close_from(0);
        collector.wait()?;
    }
    Ok(())
}

/// Whatever the program has open, such as a pipe whose end someone waits for, must not live on in our processes.
fn close_from(first: c_int) {
    let numbers = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<c_int> = numbers.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: these are this process's own copies, and nothing in it uses them again.
    open.into_iter().filter(|&number| number >= first).for_each(|number| _ = unsafe { libc::close(number) });
}
