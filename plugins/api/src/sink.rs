//! Buffered output that only ever holds whole records.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rocprof_text::terminal::error_at;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Advice, FlockOperation};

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
    /// Held while writing to a stream that other sinks share.
    turn: Arc<Mutex<()>>,
}

impl Sink {
    /// Writes after whatever `file` holds.
    pub fn new(file: File, path: PathBuf) -> Self {
        let length = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        Self { length, ..Self::stream(file, Some(path), FILE_BATCH_BYTES) }
    }

    /// Another sink for the same file, whose batches take turns with those of its other shares.
    pub fn share(&self) -> io::Result<Self> {
        Ok(Self {
            turn: self.turn.clone(),
            ..Self::stream(self.file.try_clone()?, self.path.clone(), self.batch_bytes)
        })
    }

    fn stream(file: File, path: Option<PathBuf>, batch_bytes: usize) -> Self {
        Self { file, path, buffer: Vec::new(), batch_bytes, length: None, trailer: b"", turn: Arc::default() }
    }

    pub fn standard_output() -> io::Result<Self> {
        Ok(Self::stream(io::stdout().as_fd().try_clone_to_owned()?.into(), None, PIPE_BATCH_BYTES))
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

    /// Sends what has been written on to the disk, and gives back the memory that cached what has arrived there.
    pub fn release_cache(&self) {
        // It is only advice, which a pipe refuses.
        let _ = rustix::fs::fadvise(&self.file, 0, None, Advice::DontNeed);
    }

    /// Writes what remains, and returns the file's path unless this is standard output.
    pub fn finish(&mut self) -> io::Result<Option<PathBuf>> {
        if self.length.is_none() {
            self.buffer.extend(self.trailer);
        }
        self.flush()?;
        if self.length.is_some() {
            // Network file systems report a full disk only when a descriptor is closed.
            close(self.file.try_clone()?).map_err(|error| self.error(error))?;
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
            None => {
                let _turn = self.turn.lock();
                write_to_stream(&self.file, &self.buffer[..bytes])
            }
        };
        self.buffer.drain(..bytes);
        written.map_err(|error| self.error(error))
    }

    fn append(&mut self, length: u64, bytes: usize) -> io::Result<()> {
        self.buffer.splice(bytes..bytes, self.trailer.iter().copied());
        let written = self.file.write_all_at(&self.buffer[..bytes + self.trailer.len()], length);
        self.buffer.drain(bytes..bytes + self.trailer.len());
        if written.is_ok() {
            self.length = Some(length + bytes as u64);
        } else {
            // Taking back a partly written batch needs no room on the disk.
            let trailer = if length == 0 { b"" } else { self.trailer };
            let _ =
                self.file.set_len(length + trailer.len() as u64).and_then(|()| self.file.write_all_at(trailer, length));
        }
        written
    }

    fn error(&self, error: io::Error) -> io::Error {
        error_at(self.path.as_deref().unwrap_or(Path::new("standard output")), error)
    }
}

/// Each `write` is one record.
impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.record(|out| out.extend_from_slice(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Self::flush(self)
    }
}

/// Closes `file`. Unlike dropping it, this reports an error.
#[allow(unsafe_code)]
fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is owned, and not used again.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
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
