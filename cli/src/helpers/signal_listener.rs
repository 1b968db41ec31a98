//! Tells a signal sent to us alone from one sent to our whole process group.
//!
//! The program must get the first kind from us, but already has the second: Ctrl-C, `timeout` and batch systems
//! signal everyone, and many programs take a second SIGINT or SIGTERM as "stop without saving". Linux does not
//! say how a signal was addressed, so an idle process in our group is asked whether it got one too.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::Result;

use super::own_command::own_command;
use crate::signals::SignalSet;

/// Unlike our name, so that signalling us by name is not mistaken for signalling everyone.
pub(super) const NAME: &str = "signal-listener";

/// Batch systems signal a job's processes one by one.
const SAME_SIGNAL_WITHIN: Duration = Duration::from_millis(50);
const ANSWER_WITHIN: Duration = Duration::from_secs(2);

pub struct SignalListener {
    process: Child,
    socket: UnixStream,
}

impl SignalListener {
    /// The signals must already be blocked: it inherits our mask, so they stay pending there.
    pub fn start() -> io::Result<Self> {
        let (socket, other_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(ANSWER_WITHIN))?;
        let process = own_command(NAME)
            .env_remove("LD_PRELOAD")
            .stdin(OwnedFd::from(other_end.try_clone()?))
            .stdout(OwnedFd::from(other_end))
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { process, socket })
    }

    /// False in case of doubt, since a signal too many does less harm than a lost one.
    pub fn also_got(&mut self, signal: c_int) -> bool {
        let mut answer = [0];
        let asked = self.socket.write_all(&[signal as u8]).and_then(|()| self.socket.read_exact(&mut answer));
        if asked.is_err() {
            // A late answer would be taken for the next question's.
            let _ = self.socket.shutdown(std::net::Shutdown::Both);
        }
        answer == [1]
    }
}

impl Drop for SignalListener {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// The listener's whole life: it answers until its parent is gone.
pub(super) fn serve() -> Result<()> {
    let mut answers = io::stdout();
    for signal in io::stdin().lock().bytes() {
        let got_it = SignalSet::of([signal?.into()]).take(Some(SAME_SIGNAL_WITHIN)).is_some();
        answers.write_all(&[got_it.into()])?;
        answers.flush()?;
    }
    Ok(())
}
