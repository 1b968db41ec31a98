//! The header of a capture, and where its blocks end.

use crc32fast::Hasher;
use rocprof_records::{Body, End, Header};

pub const MAGIC: u64 = u64::from_le_bytes(*b"RPRSCAP\n");
/// Changes only when older readers could no longer make sense of the file. New records and fields do not count.
pub const VERSION: u64 = 3;
pub const HEADER_BYTES: u64 = 16;
const BLOCK_WORDS: usize = 8192;
const BLOCK_TAG: [u8; 4] = *b"\0\0\xb1\xfc";
pub const LAST_TAG: [u8; 4] = *b"\0\0\xe0\xfc";

/// The block that is being written or read.
#[derive(Clone, Default)]
pub struct Block {
    words: usize,
    is_last: bool,
    checksum: Hasher,
}

impl Block {
    #[inline]
    pub fn count(&mut self, record: Header) {
        self.words += record.words();
        self.is_last = record.kind() == End::KIND;
    }

    /// Takes the stored bytes of its records. Many at once is several times faster than one at a time.
    pub fn sum(&mut self, bytes: &[u8]) {
        self.checksum.update(bytes);
    }

    /// A block ends with the record that takes it to [`BLOCK_WORDS`], or with the `End` record.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.is_last || self.words >= BLOCK_WORDS
    }

    /// What must follow this full block, which then becomes the next.
    pub fn seal(&mut self) -> [u8; 8] {
        let Self { is_last, checksum, .. } = std::mem::take(self);
        bytemuck::cast([if is_last { LAST_TAG } else { BLOCK_TAG }, checksum.finalize().to_le_bytes()])
    }
}
