//! Writing a capture.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rocprof_records::frames;

use crate::Reader;
use crate::block::{HEADER_BYTES, MAGIC, VERSION, seal_after};

/// Hands every record to the operating system at once, so that no kill can lose one.
pub struct Writer {
    file: File,
    length: u64,
    /// The open block. Its records are summed all at once, because that is several times faster.
    block: Vec<u64>,
}

impl Writer {
    /// `file` must be empty.
    pub fn new(file: File) -> io::Result<Self> {
        file.write_all_at(bytemuck::cast_slice(&[MAGIC, VERSION]), 0)?;
        Ok(Self { file, length: HEADER_BYTES, block: Vec::new() })
    }

    /// Goes on with `file`, which `reader` has read to its end.
    pub fn resume(file: File, reader: &Reader) -> Self {
        Self { file, length: reader.position(), block: reader.open_block().to_vec() }
    }

    /// After an error the file is as it was before, and nothing more may be appended.
    pub fn append(&mut self, records: &[u64]) -> io::Result<()> {
        let (written, mut block_start) = (self.block.len(), 0);
        for frame in frames(records) {
            self.block.extend_from_slice(frame.words());
            if let Some(seal) = seal_after(&self.block[block_start..], frame.header()) {
                self.block.push(seal);
                block_start = self.block.len();
            }
        }
        let bytes = bytemuck::cast_slice(&self.block[written..]);
        self.file.write_all_at(bytes, self.length).inspect_err(|_| _ = self.file.set_len(self.length))?;
        self.length += bytes.len() as u64;
        self.block.drain(..block_start);
        Ok(())
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn file(&self) -> &File {
        &self.file
    }
}
