//! Signals meant for the program reach it exactly once, and never stop us from finishing its files.
//!
//! They are blocked in every thread, and the main thread takes them while it waits for the program.

use std::ffi::c_int;
use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGSYS, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGXFSZ};
use rustix::process::{self, Pid};

use crate::helpers::SignalListener;
use crate::signals::{Inherited, SignalSet, is_ignored, send};

/// These also cancel the passes that have not started.
const ENDING: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
/// Every signal is passed on but these: job control stops and continues us too, and our own writes raise the others.
const OUR_OWN: [c_int; 6] = [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGPIPE, SIGXFSZ];

/// Runs programs, one after the other. Must be made before any thread starts.
pub struct Supervisor {
    inherited: Inherited,
    listener: Option<SignalListener>,
    interruption: Option<c_int>,
}

impl Supervisor {
    pub fn new() -> Self {
        Self { inherited: Inherited::replace(awaited()), listener: SignalListener::start().ok(), interruption: None }
    }

    /// Starts the program with the dispositions and mask that we inherited, and waits for it alone.
    /// Returns its process ID and status.
    pub fn run(&mut self, command: &mut Command) -> io::Result<(u32, ExitStatus)> {
        let interruption = self.interruption();
        let mut child = self.inherited.restore_in(command).spawn()?;
        if let Some(signal) = interruption {
            // It came before the program was there to get it, even if it went to the whole group.
            send(signal, child.id());
        }
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok((child.id(), status));
            }
            if let Some(signal) = awaited().take(None).filter(|&signal| signal != SIGCHLD) {
                self.pass_on(signal, &child);
            }
        }
    }

    /// The signal that asked us to stop, at any time so far. Call it between programs: other signals are dropped.
    pub fn interruption(&mut self) -> Option<c_int> {
        while let Some(signal) = awaited().take(Some(Duration::ZERO)) {
            self.note(signal);
            if signal != SIGCHLD {
                // Only to clear the listener's copy.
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

    fn pass_on(&mut self, signal: c_int, program: &Child) {
        self.note(signal);
        let group_got_it = self.group_got(signal);
        if group_got_it && signal <= SIGSYS {
            // `timeout` signals us and then the whole group. Real-time signals queue up, and each one counts.
            SignalSet::of([signal]).take(Some(Duration::ZERO));
        }
        let program_got_it = group_got_it && process::getpgid(Some(Pid::from_child(program))) == Ok(process::getpgrp());
        if !program_got_it {
            send(signal, program.id());
        }
    }

    fn group_got(&mut self, signal: c_int) -> bool {
        self.listener.as_mut().is_some_and(|listener| listener.also_got(signal))
    }
}

fn awaited() -> SignalSet {
    SignalSet::of((1..=libc::SIGRTMAX()).filter(|signal| !OUR_OWN.contains(signal)))
}
