//! Signals meant for the program reach it exactly once, and never stop us from finishing its files.
//!
//! No handler is installed. The signals are blocked in every thread, and the main thread takes them one by one
//! while it waits for the program.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, mem, ptr};

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use rustix::process::{self, Pid, Signal};

use crate::helpers::Witness;

/// These also cancel the passes that have not started.
const ENDING: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
const OTHERS_FORWARDED: [c_int; 3] = [SIGUSR1, SIGUSR2, SIGALRM];

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores SIGPIPE before `main`, so only a constructor sees what we inherited.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITED_PIPE: extern "C" fn() = {
    extern "C" fn note() {
        PIPE_WAS_IGNORED.store(is_ignored(SIGPIPE), Ordering::Relaxed);
    }
    note
};

/// Runs programs, one after the other. Must be made before any thread starts.
pub struct Supervisor {
    inherited_mask: SignalSet,
    /// The signals whose disposition we change, and whether each was ignored.
    inherited_ignores: [(c_int, bool); 3],
    witness: Option<Witness>,
    interruption: Option<c_int>,
}

impl Supervisor {
    pub fn new() -> Self {
        let inherited_ignores = [
            (SIGPIPE, PIPE_WAS_IGNORED.load(Ordering::Relaxed)),
            (SIGCHLD, is_ignored(SIGCHLD)),
            (SIGXFSZ, is_ignored(SIGXFSZ)),
        ];
        // While SIGCHLD is ignored, the kernel discards the program's status.
        set_ignored(SIGCHLD, false);
        // A file size limit then fails a write, which is reported, instead of killing us.
        set_ignored(SIGXFSZ, true);
        let inherited_mask = awaited().apply(libc::SIG_BLOCK);
        Self { inherited_mask, inherited_ignores, witness: Witness::start().ok(), interruption: None }
    }

    /// Starts the program with the dispositions and mask that we inherited, and waits for it alone.
    /// Returns its process ID and status.
    pub fn run(&mut self, command: &mut Command) -> io::Result<(u32, ExitStatus)> {
        let (mask, ignores) = (self.inherited_mask, self.inherited_ignores);
        let restore = move || {
            ignores.iter().for_each(|&(signal, ignored)| set_ignored(signal, ignored));
            mask.apply(libc::SIG_SETMASK);
            Ok(())
        };
        let interruption = self.interruption();
        // SAFETY: the closure calls only `signal` and `pthread_sigmask`, which are safe between fork and exec.
        let mut child = unsafe { command.pre_exec(restore) }.spawn()?;
        if let Some(signal) = interruption {
            // It came before the program was there to get it, even if it went to the whole group.
            send(signal, Pid::from_child(&child));
        }
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok((child.id(), status));
            }
            if let Some(signal) = awaited().take(None).filter(|&signal| signal != SIGCHLD) {
                self.pass_on(signal, Pid::from_child(&child));
            }
        }
    }

    /// The signal that asked us to stop, at any time so far. Call it between programs: other signals are dropped.
    pub fn interruption(&mut self) -> Option<c_int> {
        while let Some(signal) = awaited().take(Some(Duration::ZERO)) {
            self.note(signal);
            if signal != SIGCHLD {
                // Only to clear the witness's copy.
                self.group_got(signal);
            }
        }
        self.interruption
    }

    fn note(&mut self, signal: c_int) {
        if ENDING.contains(&signal) && !is_ignored(signal) {
            self.interruption = Some(signal);
        }
    }

    fn pass_on(&mut self, signal: c_int, program: Pid) {
        self.note(signal);
        let group_got_it = self.group_got(signal);
        if group_got_it {
            // `timeout` signals us and then the whole group.
            SignalSet::of([signal]).take(Some(Duration::ZERO));
        }
        let program_got_it = group_got_it && process::getpgid(Some(program)) == Ok(process::getpgrp());
        if !program_got_it {
            send(signal, program);
        }
    }

    fn group_got(&mut self, signal: c_int) -> bool {
        self.witness.as_mut().is_some_and(|witness| witness.also_got(signal))
    }
}

/// The program is not yet reaped, so this can only fail if it has changed its user.
fn send(signal: c_int, program: Pid) {
    let _ = Signal::from_named_raw(signal).map(|signal| process::kill_process(program, signal));
}

fn awaited() -> SignalSet {
    SignalSet::of(ENDING.into_iter().chain(OTHERS_FORWARDED).chain([SIGCHLD]))
}

/// Ends this process as `signal` ended the program, without a core file that would replace the program's.
pub fn die_of(signal: c_int) {
    let _ = process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable);
    set_ignored(signal, false);
    SignalSet::of([signal]).apply(libc::SIG_UNBLOCK);
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(signal) };
}

/// Lets a process outside the foreground group write to a terminal that has `stty tostop`.
pub fn write_from_background() {
    set_ignored(libc::SIGTTOU, true);
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with a null new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_ignored(signal: c_int, ignored: bool) {
    // SAFETY: neither disposition runs any code of ours.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

#[derive(Clone, Copy)]
pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub fn of(signals: impl IntoIterator<Item = c_int>) -> Self {
        // SAFETY: all zeros is the empty set on Linux, and `sigaddset` checks the number.
        unsafe {
            let mut set = mem::zeroed();
            for signal in signals {
                libc::sigaddset(&mut set, signal);
            }
            Self(set)
        }
    }

    /// Changes this thread's mask and returns the earlier one.
    fn apply(self, how: c_int) -> Self {
        let mut earlier = Self::of([]);
        // SAFETY: both sets are initialised.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut earlier.0) };
        earlier
    }

    /// Takes one pending signal of this set, which must be blocked, waiting up to `patience` or else for ever.
    pub fn take(self, patience: Option<Duration>) -> Option<c_int> {
        let timeout = patience
            .map(|time| libc::timespec { tv_sec: time.as_secs().cast_signed(), tv_nsec: time.subsec_nanos().into() });
        // SAFETY: the set is initialised, and the other two pointers may be null.
        let signal = unsafe {
            libc::sigtimedwait(&self.0, ptr::null_mut(), timeout.as_ref().map_or(ptr::null(), ptr::from_ref))
        };
        (signal > 0).then_some(signal)
    }
}
