//! Reading a capture, trusting nothing in it. The capture may still be growing.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use rocprof_records::{Body, End, Header, Process};
use rocprof_text::terminal::error_at;
use rustix::fs::FlockOperation;

use crate::block::{BLOCK_WORDS, HEADER_BYTES, LAST_TAG, MAGIC, VERSION, seal_after};
use crate::version_1::Upgrade;

/// Hands out a capture's records, at most a block at a time. A clone goes on from the same place by itself.
#[derive(Clone)]
pub struct Reader {
    file: Arc<File>,
    path: Arc<Path>,
    length: u64,
    /// Where the current block starts in the file, and its words so far.
    offset: u64,
    block: Vec<u64>,
    /// How many of those were handed out, and whether a seal followed them.
    taken: usize,
    is_sealed: bool,
    has_ended: bool,
    upgrade: Option<Upgrade>,
}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut header = [0_u64; 2];
        let file = File::open(path).map_err(|error| error_at(path, error))?;
        // With the lock held, a conversion into this very name takes another one.
        let _ = rustix::fs::flock(&file, FlockOperation::NonBlockingLockShared);
        let upgrade = match (file.read_exact_at(bytemuck::cast_slice_mut(&mut header), 0), header) {
            (Ok(()), [MAGIC, VERSION]) => Ok(None),
            (Ok(()), [MAGIC, 1]) => Ok(Some(Upgrade::default())),
            (Ok(()), [MAGIC, other]) => {
                Err(format!("the capture has format version {other}; this release reads 1 to {VERSION}"))
            }
            (Err(error), _) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error.to_string()),
            _ => Err("not a capture; make one with --plugin capture".to_owned()),
        };
        let upgrade = upgrade.map_err(|why| error_at(path, why))?;
        let (block, taken, is_sealed, has_ended) = Default::default();
        let (length, offset) = (file.metadata()?.len(), HEADER_BYTES);
        Ok(Self { file: file.into(), path: path.into(), length, offset, block, taken, is_sealed, has_ended, upgrade })
    }

    /// The next whole records, for [`rocprof_records::frames`], or `None` if the file has no more. The first is a
    /// `Process`; the last is an `End`, unless the capture is cut short.
    pub fn next_records(&mut self) -> io::Result<Option<&[u64]>> {
        self.next_records_before(self.length)
    }

    /// As [`Self::next_records`], taking the file to end at byte `limit`, which may lie in what was written since.
    pub fn next_records_before(&mut self, limit: u64) -> io::Result<Option<&[u64]>> {
        if std::mem::take(&mut self.is_sealed) {
            self.offset += 8 * (std::mem::take(&mut self.taken) as u64 + 1);
            self.block.clear();
        }
        let start = self.taken;
        self.take_records(limit).map_err(|error| error_at(&self.path, error))?;
        let records = Some(&self.block[start..self.taken]).filter(|records| !records.is_empty());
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
        self.offset + 8 * (self.taken as u64 + u64::from(self.is_sealed))
    }

    pub(crate) fn open_block(&self) -> &[u64] {
        if self.is_sealed { &[] } else { &self.block[..self.taken] }
    }

    fn take_records(&mut self, limit: u64) -> io::Result<()> {
        let offset = self.offset;
        let damaged = || io::Error::other(format!("the capture is damaged in the block that starts at byte {offset}"));
        if self.has_ended {
            return if limit > offset { Err(damaged()) } else { Ok(()) };
        }
        while self.load(self.taken + 1, limit)? {
            let header = Header(self.block[self.taken]);
            let words =
                header.checked_words().filter(|_| self.position() > HEADER_BYTES || header.kind() == Process::KIND);
            let end = self.taken + words.ok_or_else(damaged)?;
            if !self.load(end, limit)? {
                break;
            }
            self.taken = end;
            let Some(seal) = seal_after(&self.block[..end], header) else { continue };
            if !self.load(end + 1, limit)? {
                break;
            }
            (self.is_sealed, self.has_ended) = (true, header.kind() == End::KIND);
            return if self.block[end] == seal { Ok(()) } else { Err(damaged()) };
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

    /// Whether the block has this many words before `limit`. It reads ahead, to save calls.
    #[inline]
    fn load(&mut self, words: usize, limit: u64) -> io::Result<bool> {
        let (loaded, available) = (self.block.len(), (limit.saturating_sub(self.offset) / 8) as usize);
        if loaded < words && words <= available {
            self.block.resize(words.max(BLOCK_WORDS + 64).min(available), 0);
            self.file
                .read_exact_at(bytemuck::cast_slice_mut(&mut self.block[loaded..]), self.offset + 8 * loaded as u64)?;
        }
        Ok(words <= available)
    }
}
