//! An idle process that outlives us if we are killed, to take back a write that the kill cut short.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use anyhow::Result;
use rustix::fs::{MemfdFlags, memfd_create};

pub(super) const NAME: &str = "output-mender";

pub struct Mender(Child);

impl Mender {
    /// Without it, only a kill in the middle of a write does harm, so callers pass over a failure.
    pub fn start() -> io::Result<Self> {
        let journal = File::from(memfd_create("rocprof-rs-writes", MemfdFlags::CLOEXEC)?);
        let process = super::command(NAME)
            .env_remove("LD_PRELOAD")
            // Out of reach of a signal to our whole group.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(journal.try_clone()?)
            .stderr(Stdio::null())
            .spawn()?;
        rocprof_outputs::keep_journal(journal);
        Ok(Self(process))
    }
}

impl Drop for Mender {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The mender's whole life. Its standard input closes when we die, and its standard output is the journal.
pub(super) fn serve() -> Result<()> {
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let mut journal = Vec::new();
    File::from(io::stdout().as_fd().try_clone_to_owned()?).read_to_end(&mut journal)?;
    rocprof_outputs::mend_files(&journal).iter().for_each(|file| rocprof_sqlite::recover(file));
    Ok(())
}
