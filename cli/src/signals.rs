//! Signal masks and dispositions. No handler is ever installed: signals are blocked, and taken one by one.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{mem, ptr};

use libc::{SIGCHLD, SIGPIPE, SIGXFSZ};
use rustix::process;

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

/// The mask and dispositions that we started with, which the program must start with too.
#[derive(Clone, Copy)]
pub struct Inherited {
    mask: SignalSet,
    /// The signals whose disposition we change, and whether each was ignored.
    ignores: [(c_int, bool); 3],
}

impl Inherited {
    /// Blocks `signals`, and keeps what was there before.
    pub fn replace(signals: SignalSet) -> Self {
        let pipe = (SIGPIPE, PIPE_WAS_IGNORED.load(Ordering::Relaxed));
        let ignores = [pipe, (SIGCHLD, is_ignored(SIGCHLD)), (SIGXFSZ, is_ignored(SIGXFSZ))];
        // While SIGCHLD is ignored, the kernel discards the program's status.
        set_ignored(SIGCHLD, false);
        survive_file_size_limit();
        Self { mask: signals.apply(libc::SIG_BLOCK), ignores }
    }

    pub fn restore_in(self, command: &mut Command) -> &mut Command {
        let restore = move || {
            self.ignores.iter().for_each(|&(signal, ignored)| set_ignored(signal, ignored));
            self.mask.apply(libc::SIG_SETMASK);
            Ok(())
        };
        // SAFETY: the closure calls only `signal` and `pthread_sigmask`, which are safe between fork and exec.
        unsafe { command.pre_exec(restore) }
    }
}

/// A write past the limit then fails, which is reported, instead of killing us.
pub fn survive_file_size_limit() {
    set_ignored(SIGXFSZ, true);
}

pub fn send(signal: c_int, pid: u32) {
    // SAFETY: `kill` has no preconditions.
    unsafe { libc::kill(pid.cast_signed(), signal) };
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

pub fn is_ignored(signal: c_int) -> bool {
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
