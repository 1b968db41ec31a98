//! Opens a database for one writer.

use std::io;
use std::path::Path;

use rocprof_text::terminal::error_at;
use rusqlite::{Connection, OpenFlags};

/// The journal lets a database survive a killed collector. Holding the lock throughout is faster, and so is trusting
/// our own references.
const SETUP: &str = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; BEGIN;";

/// Begins a transaction on an empty file. That must be closed: on network file systems its lock would keep SQLite out.
pub fn connect(path: &Path) -> io::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(std::path::absolute(path)?, flags);
    connection.and_then(|it| it.execute_batch(SETUP).map(|()| it)).map_err(|error| error_at(path, error))
}
