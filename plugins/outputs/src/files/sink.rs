//! Buffered output that only ever holds whole records.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags};
use rustix::fs::FlockOperation;

use super::error_at;
use super::journal::Entry;

const FILE_BATCH_BYTES: usize = 64 << 10;
/// A pipe takes this much in one piece, so the program's own output cannot land inside a line.
const PIPE_BATCH_BYTES: usize = 4096;

/// A file, or standard output, that is written a batch of whole records at a time.
pub struct Sink {
    file: File,
    path: Option<PathBuf>,
    buffer: Vec<u8>,
    batch_bytes: usize,
    /// The bytes of whole records in a regular file; `None` for a stream, which cannot take anything back.
    length: Option<u64>,
    trailer: &'static [u8],
    journal: Option<Entry>,
}

impl Sink {
    /// Writes after whatever `file` holds.
    pub fn new(file: File, path: PathBuf) -> Self {
        let length = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        Self {
            file,
            path: Some(path),
            buffer: Vec::new(),
            batch_bytes: FILE_BATCH_BYTES,
            length,
            trailer: b"",
            journal: None,
        }
    }

    pub fn standard_output() -> io::Result<Self> {
        let file = io::stdout().as_fd().try_clone_to_owned()?.into();
        Ok(Self {
            file,
            path: None,
            buffer: Vec::new(),
            batch_bytes: PIPE_BATCH_BYTES,
            length: None,
            trailer: b"",
            journal: None,
        })
    }

    /// Keeps `trailer` after the last record at all times, for formats that must close their brackets.
    pub fn set_trailer(&mut self, trailer: &'static [u8]) {
        self.trailer = trailer;
    }

    /// Adds whatever `write` appends, as one record.
    #[inline]
    pub fn record(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let earlier = self.buffer.len();
        write(&mut self.buffer);
        if self.buffer.len() > self.batch_bytes { self.write_out(earlier) } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.write_out(self.buffer.len())
    }

    /// Writes what remains, and returns the file's path unless this is standard output.
    pub fn finish(&mut self) -> io::Result<Option<PathBuf>> {
        if self.length.is_none() {
            self.buffer.extend(self.trailer);
        }
        self.flush()?;
        if self.length.is_some() {
            // Network file systems report a full disk only when a descriptor is closed.
            super::close(self.file.try_clone()?).map_err(|error| self.error(error))?;
            // A forked child shares the descriptor, and would keep the lock alive.
            let _ = rustix::fs::flock(&self.file, FlockOperation::Unlock);
        }
        Ok(self.path.clone())
    }

    fn write_out(&mut self, bytes: usize) -> io::Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let written = match self.length {
            Some(length) => self.append(length, bytes),
            None => write_to_stream(&self.file, &self.buffer[..bytes]),
        };
        self.buffer.drain(..bytes);
        written.map_err(|error| self.error(error))
    }

    fn append(&mut self, length: u64, bytes: usize) -> io::Result<()> {
        self.journal = self.journal.take().or_else(|| Entry::add(self.path.as_ref()?, self.trailer));
        if let Some(journal) = &self.journal {
            journal.announce(length, length + (bytes + self.trailer.len()) as u64);
        }
        self.buffer.splice(bytes..bytes, self.trailer.iter().copied());
        let written = self.file.write_all_at(&self.buffer[..bytes + self.trailer.len()], length);
        self.buffer.drain(bytes..bytes + self.trailer.len());
        if written.is_ok() {
            self.length = Some(length + bytes as u64);
        } else {
            cut_back(&self.file, length, self.trailer);
        }
        written
    }

    fn error(&self, error: io::Error) -> io::Error {
        error_at(self.path.as_deref().unwrap_or(Path::new("standard output")), error)
    }
}

/// Takes back a partly written batch, which needs no room on the disk.
pub fn cut_back(file: &File, length: u64, trailer: &[u8]) {
    let trailer = if length == 0 { b"" } else { trailer };
    let _ = file.set_len(length + trailer.len() as u64);
    let _ = file.write_all_at(trailer, length);
}

/// The program shares standard output with us, and may have made it non-blocking.
fn write_to_stream(mut stream: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match stream.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                let _ = rustix::event::poll(&mut [PollFd::new(stream, PollFlags::OUT)], None);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
