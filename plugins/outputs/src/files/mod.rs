//! What output files are called, who may write them, and how they are written.

mod claim;
mod destination;
mod journal;
mod placeholders;
mod sink;

use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::path::Path;

pub use destination::Destination;
pub use journal::{keep_journal, mend_files, note_file};
use rocprof_plugin_api::terminal;
pub use sink::Sink;

/// `error`, saying which file it is about.
pub(crate) fn error_at(path: &Path, error: impl Into<io::Error>) -> io::Error {
    let error = error.into();
    io::Error::new(error.kind(), format!("{}: {error}", terminal::escape(&path.to_string_lossy())))
}

/// Closes `file`. Unlike dropping it, this reports an error.
#[allow(unsafe_code)]
fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is owned, and not used again.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
