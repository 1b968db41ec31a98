//! Writing a capture.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rocprof_records::frames;

use crate::Reader;
use crate::block::{Block, HEADER_BYTES, MAGIC, VERSION};
use crate::packing::Guesses;

/// Hands every record to the operating system at once, so that no kill can lose one.
pub struct Writer {
    file: File,
    length: u64,
    record_bytes: u64,
    block: Block,
    guesses: Guesses,
    /// Scratch space of `append`.
    bytes: Vec<u8>,
}

impl Writer {
    /// `file` must be empty.
    pub fn new(file: File) -> io::Result<Self> {
        file.write_all_at(bytemuck::cast_slice(&[MAGIC, VERSION]), 0)?;
        let (record_bytes, block, guesses, bytes) = Default::default();
        Ok(Self { file, length: HEADER_BYTES, record_bytes, block, guesses, bytes })
    }

    /// Goes on with `file`, which this release wrote and `reader` has read to its end.
    pub fn resume(file: File, reader: Reader) -> Self {
        let (length, Reader { block, guesses, .. }) = (reader.position(), reader);
        Self { file, length, record_bytes: 0, block, guesses: guesses.unwrap_or_default(), bytes: Vec::new() }
    }

    /// After an error the file is as it was before, and nothing more may be appended.
    pub fn append(&mut self, records: &[u64]) -> io::Result<()> {
        let (bytes, mut summed) = (&mut self.bytes, 0);
        bytes.clear();
        for frame in frames(records) {
            self.guesses.pack(frame, bytes);
            self.block.count(frame.header());
            if self.block.is_full() {
                self.block.sum(&bytes[summed..]);
                bytes.extend(self.block.seal());
                summed = bytes.len();
            }
        }
        self.block.sum(&bytes[summed..]);
        self.file.write_all_at(bytes, self.length).inspect_err(|_| _ = self.file.set_len(self.length))?;
        self.length += bytes.len() as u64;
        self.record_bytes += size_of_val(records) as u64;
        Ok(())
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// The size of what this writer was given, before packing.
    pub fn record_bytes(&self) -> u64 {
        self.record_bytes
    }

    pub fn file(&self) -> &File {
        &self.file
    }
}
