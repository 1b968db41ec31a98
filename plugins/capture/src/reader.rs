//! Reading a capture, trusting nothing in it. The capture may still be growing.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use rocprof_records::{Body, Process};
use rocprof_text::terminal::error_at;
use rustix::fs::FlockOperation;

use crate::block::{Block, HEADER_BYTES, LAST_TAG, MAGIC, VERSION};
use crate::packing::{Guesses, Unreadable, take_plain};
use crate::version_1::Upgrade;

const READ_AHEAD_BYTES: usize = 1 << 16;

/// Hands out a capture's records, at most a block at a time. A clone goes on from the same place by itself.
#[derive(Clone)]
pub struct Reader {
    file: Arc<File>,
    path: Arc<Path>,
    length: u64,
    /// The file's bytes from `offset` on, and how many of them were handed out.
    offset: u64,
    bytes: Vec<u8>,
    taken: usize,
    records: Vec<u64>,
    block_offset: u64,
    pub(crate) block: Block,
    has_ended: bool,
    /// `None` for the versions that are not packed.
    pub(crate) guesses: Option<Guesses>,
    upgrade: Option<Upgrade>,
}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut header = [0_u64; 2];
        let file = File::open(path).map_err(|error| error_at(path, error))?;
        // With the lock held, a conversion into this very name takes another one.
        let _ = rustix::fs::flock(&file, FlockOperation::NonBlockingLockShared);
        let version = match (file.read_exact_at(bytemuck::cast_slice_mut(&mut header), 0), header) {
            (Ok(()), [MAGIC, version @ 1..=VERSION]) => Ok(version),
            (Ok(()), [MAGIC, other]) => {
                Err(format!("the capture has format version {other}; this release reads 1 to {VERSION}"))
            }
            (Err(error), _) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error.to_string()),
            _ => Err("not a capture; make one with --plugin capture".to_owned()),
        };
        let version = version.map_err(|why| error_at(path, why))?;
        Ok(Self {
            length: file.metadata()?.len(),
            file: file.into(),
            path: path.into(),
            offset: HEADER_BYTES,
            bytes: Vec::new(),
            taken: 0,
            records: Vec::new(),
            block_offset: HEADER_BYTES,
            block: Block::default(),
            has_ended: false,
            guesses: (version >= 3).then(Guesses::default),
            upgrade: (version == 1).then(Upgrade::default),
        })
    }

    /// The next whole records, for [`rocprof_records::frames`], or `None` if the file has no more. The first is a
    /// `Process`; the last is an `End`, unless the capture is cut short.
    pub fn next_records(&mut self) -> io::Result<Option<&[u64]>> {
        self.next_records_before(self.length)
    }

    /// As [`Self::next_records`], taking the file to end at byte `limit`, which may lie in what was written since.
    pub fn next_records_before(&mut self, limit: u64) -> io::Result<Option<&[u64]>> {
        self.records.clear();
        self.take_records(limit).map_err(|error| error_at(&self.path, error))?;
        let records = Some(&self.records[..]).filter(|records| !records.is_empty());
        Ok(match &mut self.upgrade {
            Some(upgrade) => records.map(|records| upgrade.apply(records)),
            None => records,
        })
    }

    /// The length of the file when it was opened.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The byte after what was handed out.
    pub fn position(&self) -> u64 {
        self.offset + self.taken as u64
    }

    fn take_records(&mut self, limit: u64) -> io::Result<()> {
        let offset = self.block_offset;
        let damaged = || io::Error::other(format!("the capture is damaged in the block that starts at byte {offset}"));
        if self.has_ended {
            return if limit > offset { Err(damaged()) } else { Ok(()) };
        }
        loop {
            match self.take_rest_of_block(limit) {
                Ok(()) => return Ok(()),
                Err(Unreadable::Damaged) => return Err(damaged()),
                Err(Unreadable::CutShort) if self.load_more(limit)? => {}
                Err(Unreadable::CutShort) => break,
            }
        }
        // A damaged length also runs past the end, but then the file still closes with the last seal.
        let mut tag = [0; 4];
        if limit == self.length && self.file.read_exact_at(&mut tag, limit - 8).is_ok() && tag == LAST_TAG {
            return Err(damaged());
        }
        if self.position() == HEADER_BYTES {
            return Err(io::Error::other("the capture is cut short before its first record"));
        }
        Ok(())
    }

    /// Takes as much as is loaded.
    fn take_rest_of_block(&mut self, limit: u64) -> Result<(), Unreadable> {
        let end = (limit.saturating_sub(self.offset) as usize).clamp(self.taken, self.bytes.len());
        let (start, mut rest) = (self.taken, &self.bytes[self.taken..end]);
        let mut take_all = || {
            while !self.block.is_full() {
                let header = match &mut self.guesses {
                    Some(guesses) => guesses.unpack(&mut rest, &mut self.records)?,
                    None => take_plain(&mut rest, &mut self.records)?,
                };
                if self.offset + self.taken as u64 == HEADER_BYTES && header.kind() != Process::KIND {
                    return Err(Unreadable::Damaged);
                }
                self.block.count(header);
                self.taken = end - rest.len();
            }
            rest.first_chunk().copied().ok_or(Unreadable::CutShort)
        };
        let seal = take_all();
        self.block.sum(&self.bytes[start..self.taken]);
        let seal = seal?;
        self.taken += seal.len();
        (self.block_offset, self.has_ended) = (self.position(), seal.starts_with(&LAST_TAG));
        if seal == self.block.seal() { Ok(()) } else { Err(Unreadable::Damaged) }
    }

    /// Whether there was more before `limit`.
    fn load_more(&mut self, limit: u64) -> io::Result<bool> {
        let loaded = self.offset + self.bytes.len() as u64;
        let more = READ_AHEAD_BYTES.min(limit.saturating_sub(loaded) as usize);
        if more > 0 {
            self.offset += self.bytes.drain(..std::mem::take(&mut self.taken)).len() as u64;
            let kept = self.bytes.len();
            self.bytes.resize(kept + more, 0);
            self.file.read_exact_at(&mut self.bytes[kept..], loaded)?;
        }
        Ok(more > 0)
    }
}
