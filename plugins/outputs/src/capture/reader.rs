//! Reading a capture, trusting nothing in it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use rocprof_records::{Body, End, Header, Process};
use rustix::fs::FlockOperation;

use super::{BLOCK_WORDS, LAST_TAG, MAGIC, VERSION, seal};
use crate::files::error_at;

/// Hands out a capture's records a checked block at a time.
pub struct Reader {
    input: BufReader<File>,
    path: PathBuf,
    block: Vec<u64>,
    /// Where the next block starts in the file.
    offset: u64,
    /// The last eight bytes read, whatever their alignment.
    last_bytes: [u8; 8],
    is_first: bool,
    is_done: bool,
}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path).map_err(|error| error_at(path, error))?;
        // With the lock held, a conversion into this very name takes another one.
        let _ = rustix::fs::flock(&file, FlockOperation::NonBlockingLockShared);
        let mut reader = Self {
            input: BufReader::with_capacity(1 << 16, file),
            path: path.to_owned(),
            block: Vec::new(),
            offset: 16,
            last_bytes: [0; 8],
            is_first: true,
            is_done: false,
        };
        reader.read_header().map_err(|error| error_at(path, error))?;
        Ok(reader)
    }

    /// The next whole records, for [`rocprof_records::frames`]. The first is a `Process`; the last is an `End`,
    /// unless the capture is cut short.
    pub fn next_block(&mut self) -> io::Result<Option<&[u64]>> {
        if self.is_done {
            return Ok(None);
        }
        self.read_block().map_err(|error| error_at(&self.path, error))?;
        Ok(Some(&self.block))
    }

    fn read_header(&mut self) -> io::Result<()> {
        if !self.read_words(2)? || self.block[0].to_le_bytes() != MAGIC {
            return Err(invalid("not a capture; make one with --plugin capture".into()));
        }
        match self.block[1] {
            VERSION => Ok(()),
            other => Err(invalid(format!("the capture has format version {other}; this release reads {VERSION}"))),
        }
    }

    fn read_block(&mut self) -> io::Result<()> {
        self.block.clear();
        let mut is_last = false;
        while !is_last && self.block.len() < BLOCK_WORDS {
            let start = self.block.len();
            if !self.read_words(1)? {
                return self.end_early(start);
            }
            let header = Header(self.block[start]);
            let words = header.checked_words().filter(|_| !self.is_first || header.kind() == Process::KIND);
            if !self.read_words(words.ok_or_else(|| self.damaged())? - 1)? {
                return self.end_early(start);
            }
            self.is_first = false;
            is_last = header.kind() == End::KIND;
        }
        let words = self.block.len();
        if !self.read_words(1)? {
            return self.end_early(words);
        }
        let stored = self.block.pop();
        if stored != Some(seal(is_last, crc32fast::hash(bytemuck::cast_slice(&self.block))))
            || is_last && !self.input.fill_buf()?.is_empty()
        {
            return Err(self.damaged());
        }
        self.offset += (words as u64 + 1) * 8;
        self.is_done = is_last;
        Ok(())
    }

    /// Keeps the `words` of whole records in a block that the file ends in.
    fn end_early(&mut self, words: usize) -> io::Result<()> {
        // A damaged length also runs past the end, but then the file still closes with the last seal.
        if self.last_bytes.starts_with(&LAST_TAG) {
            return Err(self.damaged());
        }
        if self.is_first {
            return Err(invalid("the capture is cut short before its first record".into()));
        }
        self.block.truncate(words);
        self.is_done = true;
        Ok(())
    }

    /// Appends `words` to the block. False if the file ends first.
    fn read_words(&mut self, words: usize) -> io::Result<bool> {
        let start = self.block.len();
        self.block.resize(start + words, 0);
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.block[start..]);
        let mut filled = 0;
        while filled < bytes.len() {
            match self.input.read(&mut bytes[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        match bytes[..filled].last_chunk() {
            Some(last) => self.last_bytes = *last,
            None => {
                self.last_bytes.rotate_left(filled);
                self.last_bytes[8 - filled..].copy_from_slice(&bytes[..filled]);
            }
        }
        Ok(filled == bytes.len())
    }

    fn damaged(&self) -> io::Error {
        invalid(format!("the capture is damaged in the block that starts at byte {}", self.offset))
    }
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}
