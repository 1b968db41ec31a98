//! The processes that work beside the program. Each is this executable under another `argv[0]`.

mod collector;
mod lone_collector;
mod own_command;
mod signal_listener;

use std::ffi::{CString, OsStr};

use anyhow::Result;
pub use collector::{Assignment, Collector, Verdict};
pub use signal_listener::SignalListener;

/// Does a helper's work, if `name` is one's.
pub fn serve_as(name: &OsStr) -> Option<Result<()>> {
    let helpers = [
        (collector::NAME, collector::serve as fn() -> _),
        (lone_collector::NAME, lone_collector::serve),
        (signal_listener::NAME, signal_listener::serve),
    ];
    let (name, serve) = helpers.into_iter().find(|(helper, _)| name == *helper)?;
    // Otherwise `top` shows "exe".
    let _ = CString::new(name).map(|name| rustix::thread::set_name(&name));
    Some(serve())
}
