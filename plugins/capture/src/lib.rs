//! Captures: a process's record stream, saved.
//!
//! ```text
//! capture = header block*
//! header  = "RPRSCAP\n" version:u64
//! block   = record* seal               each record packed, from version 3 on
//! seal    = tag:u32 crc32:u32          the checksum of the block's records
//! ```
//!
//! Records reach the file before their seal does, so a capture whose collector was killed ends in records that
//! cannot be checked. Numbers are little-endian.

mod block;
mod packing;
mod reader;
mod version_1;
mod writer;

pub use reader::Reader;
pub use writer::Writer;

/// The file name extension of captures.
pub const EXTENSION: &str = "rpcap";
