//! Lets another process take back a write that a kill cut short.
//!
//! Linux stops a write between two pages when its process is killed, which can leave half a record in the file. So
//! each [`Sink`](super::Sink) first notes what it is about to write, in a file that outlives the process.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use super::sink::cut_back;

/// An entry is a [`Head`], the file's trailer and its path. The alignment keeps a head within one page.
const ALIGNMENT: usize = size_of::<Head>();

/// The journal and its length.
static JOURNAL: OnceLock<(File, Mutex<u64>)> = OnceLock::new();

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Head {
    /// Where the latest write starts and ends.
    write: [u64; 2],
    trailer_bytes: usize,
    path_bytes: usize,
}

/// From now on, this process notes its writes in `journal`, an empty file.
pub fn keep_journal(journal: File) {
    let _ = JOURNAL.set((journal, Mutex::new(0)));
}

/// Has [`mend_files`] list a file that is written without a [`Sink`](super::Sink).
pub fn note_file(path: &Path) {
    Entry::add(path, b"");
}

/// One output file's place in the journal.
pub struct Entry(u64);

impl Entry {
    /// `None` if no journal is kept.
    pub fn add(path: &Path, trailer: &[u8]) -> Option<Self> {
        let ((journal, length), path) = (JOURNAL.get()?, path.as_os_str().as_bytes());
        let head = Head { trailer_bytes: trailer.len(), path_bytes: path.len(), ..Head::default() };
        let mut bytes = [bytemuck::bytes_of(&head), trailer, path].concat();
        bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
        let mut length = length.lock().ok()?;
        journal.write_all_at(&bytes, *length).ok()?;
        let entry = Self(*length);
        *length += bytes.len() as u64;
        Some(entry)
    }

    pub fn announce(&self, start: u64, end: u64) {
        if let Some((journal, _)) = JOURNAL.get() {
            let _ = journal.write_all_at(bytemuck::bytes_of(&[start, end]), self.0);
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.announce(0, 0);
    }
}

/// Takes back each write in the `journal` of a dead process that did not reach its end, and lists its files.
pub fn mend_files(mut journal: &[u8]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    while let Some((head, rest)) = journal.split_at_checked(size_of::<Head>()) {
        let Head { write: [start, end], trailer_bytes, path_bytes } = bytemuck::pod_read_unaligned(head);
        let Some((entry, rest)) = rest.split_at_checked((trailer_bytes + path_bytes).next_multiple_of(ALIGNMENT))
        else {
            break;
        };
        let (trailer, path) = entry[..trailer_bytes + path_bytes].split_at(trailer_bytes);
        let path = PathBuf::from(OsStr::from_bytes(path));
        if start < end
            && let Ok(file) = File::options().write(true).open(&path)
            && file.metadata().is_ok_and(|metadata| (start..end).contains(&metadata.len()))
        {
            cut_back(&file, start, trailer);
        }
        files.push(path);
        journal = rest;
    }
    files
}
