//! The `capture` plugin.

use std::io;
use std::mem::take;

use rocprof_plugin_api::{Completeness, Plugin, ProcessInfo, Report};
use rocprof_records::{Body, End, Frame};

use super::{BLOCK_WORDS, EXTENSION, MAGIC, VERSION, seal};
use crate::{Destination, Sink};

pub struct Writer {
    sink: Sink,
    /// The records of the open block, which are summed at once because that is several times faster.
    block: Vec<u64>,
    warnings: Vec<String>,
}

impl Writer {
    /// `warning` is for the closing summary.
    pub fn open(destination: &Destination, warning: Option<&str>) -> io::Result<Self> {
        let mut sink = destination.trace("output", EXTENSION)?;
        sink.record(|out| out.extend([MAGIC, VERSION.to_le_bytes()].as_flattened()))?;
        sink.flush()?;
        Ok(Self { sink, block: Vec::new(), warnings: warning.into_iter().map(str::to_owned).collect() })
    }
}

impl Plugin for Writer {
    fn name(&self) -> &str {
        "capture"
    }

    fn frame(&mut self, frame: Frame<'_>) -> io::Result<()> {
        self.block.extend_from_slice(frame.words());
        let is_last = frame.header().kind() == End::KIND;
        self.sink.record(|out| {
            out.extend_from_slice(bytemuck::cast_slice(frame.words()));
            if is_last || self.block.len() >= BLOCK_WORDS {
                out.extend(seal(is_last, crc32fast::hash(bytemuck::cast_slice(&self.block))).to_le_bytes());
                self.block.clear();
            }
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }

    fn finish(&mut self, _: &ProcessInfo, _: &Completeness) -> io::Result<Report> {
        let files = self.sink.finish()?.into_iter().collect();
        Ok(Report { files, warnings: take(&mut self.warnings), ..Report::default() })
    }
}
