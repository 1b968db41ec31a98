//! The processes that work beside the program. Each is this executable under another `argv[0]`.

mod collector;
mod mender;
mod witness;

use std::ffi::{CString, OsStr};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::Result;
pub use collector::{Assignment, Collector, Verdict};
pub use mender::Mender;
pub use witness::Witness;

type Life = fn() -> Result<()>;

const HELPERS: [(&str, Life); 3] =
    [(collector::NAME, collector::serve), (mender::NAME, mender::serve), (witness::NAME, witness::serve)];

/// Does a helper's work, if `name` is one's.
pub fn serve_as(name: &OsStr) -> Option<Result<()>> {
    let (name, life) = HELPERS.into_iter().find(|(helper, _)| name == *helper)?;
    // Otherwise `top` shows "exe".
    let _ = CString::new(name).map(|name| rustix::thread::set_name(&name));
    Some(life())
}

/// This path works even if an upgrade has replaced our file during a long run.
fn command(name: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(name);
    command
}
