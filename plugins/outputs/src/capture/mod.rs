//! Captures: a process's record stream, saved.
//!
//! ```text
//! capture = header block*
//! header  = "RPRSCAP\n" version:u64
//! block   = record* seal
//! seal    = tag:u32 crc32:u32          the checksum of the block's records
//! ```
//!
//! A block ends with the record that takes it to [`BLOCK_WORDS`], or with the `End` record, whose seal has a tag
//! of its own. Records reach the file before their seal does, so a capture whose collector was killed ends in
//! records that cannot be checked. Numbers are little-endian.

mod reader;
mod writer;

pub use reader::Reader;
pub use writer::Writer;

/// The file name extension of captures.
pub const EXTENSION: &str = "rpcap";

const MAGIC: [u8; 8] = *b"RPRSCAP\n";
/// Changes only when older readers could no longer make sense of the file. New records and fields do not count.
const VERSION: u64 = 1;
const BLOCK_WORDS: usize = 8192;
const BLOCK_TAG: [u8; 4] = *b"\0\0\xb1\xfc";
const LAST_TAG: [u8; 4] = *b"\0\0\xe0\xfc";

fn seal(is_last: bool, checksum: u32) -> u64 {
    u64::from(u32::from_le_bytes(if is_last { LAST_TAG } else { BLOCK_TAG })) | u64::from(checksum) << 32
}
