//! Starts this executable again.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// This path works even if an upgrade has replaced our file during a long run.
pub fn own_command(name: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(name);
    command
}
