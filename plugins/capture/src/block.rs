//! The header of a capture, and where its blocks end.

use rocprof_records::{Body, End, Header};

pub const MAGIC: u64 = u64::from_le_bytes(*b"RPRSCAP\n");
/// Changes only when older readers could no longer make sense of the file. New records and fields do not count.
pub const VERSION: u64 = 2;
pub const HEADER_BYTES: u64 = 16;
pub const BLOCK_WORDS: usize = 8192;
const BLOCK_TAG: [u8; 4] = *b"\0\0\xb1\xfc";
pub const LAST_TAG: [u8; 4] = *b"\0\0\xe0\xfc";

/// The seal that must follow `block`, whose last record has this header. A block ends with the record that takes it
/// to [`BLOCK_WORDS`], or with the `End` record, whose seal has a tag of its own.
#[inline]
pub fn seal_after(block: &[u64], last: Header) -> Option<u64> {
    let tag = if last.kind() == End::KIND { Some(LAST_TAG) } else { (block.len() >= BLOCK_WORDS).then_some(BLOCK_TAG) };
    Some(u64::from(u32::from_le_bytes(tag?)) | u64::from(crc32fast::hash(bytemuck::cast_slice(block))) << 32)
}
