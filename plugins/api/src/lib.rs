//! The plugin trait, and what a plugin is told about a process.
//!
//! The collector opens one set of plugins per process and calls them on one thread. A capture is replayed
//! through the same calls, so a plugin cannot tell it from a live run.

mod basename;
mod completeness;
mod demangle;
mod process;
pub mod terminal;

use std::io;
use std::path::PathBuf;

pub use basename::basename;
pub use completeness::Completeness;
pub use demangle::{Undemangled, demangled};
pub use process::{GpuInfo, KernelInfo, ProcessInfo};
use rocprof_records::{Caveats, Frame, Record, Submitted};

/// An output or analysis. After an error it gets no more calls, and the run reports the loss.
pub trait Plugin: Send {
    /// What messages call this plugin.
    fn name(&self) -> &str;

    /// Every record as it arrived, `End` included, before anything is made of it.
    fn frame(&mut self, _frame: Frame<'_>) -> io::Result<()> {
        Ok(())
    }

    /// Every record but those that make up a dispatch. `process` already knows what it defines.
    fn record(&mut self, _process: &ProcessInfo, _record: &Record<'_>) -> io::Result<()> {
        Ok(())
    }

    /// A finished dispatch, in dispatch order.
    fn dispatch(&mut self, _process: &ProcessInfo, _dispatch: &Dispatch<'_>) -> io::Result<()> {
        Ok(())
    }

    /// A dispatch that had not finished when the stream ended.
    fn unfinished(&mut self, _process: &ProcessInfo, _submitted: &Submitted) -> io::Result<()> {
        Ok(())
    }

    /// Hands whole records to the operating system. What is written must not depend on when this is called.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self, process: &ProcessInfo, completeness: &Completeness) -> io::Result<Report>;
}

/// What a plugin adds to the closing summary.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub files: Vec<PathBuf>,
    /// Results for the user, a line each, safe for a terminal.
    pub findings: Vec<String>,
    /// Shown even under `--quiet`.
    pub warnings: Vec<String>,
    /// A check such as `--fail-on-leak` failed.
    pub failed_check: bool,
}

impl Report {
    pub fn absorb(&mut self, other: Report) {
        self.files.extend(other.files);
        self.findings.extend(other.findings);
        self.warnings.extend(other.warnings);
        self.failed_check |= other.failed_check;
    }
}

/// A finished dispatch.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    pub submitted: &'a Submitted,
    pub kernel: &'a KernelInfo,
    /// The device's own times, unadjusted: `end` can precede `start`.
    pub start: u64,
    pub end: u64,
    pub caveats: Caveats,
    /// How many rows tables give it: its GPU's XCCs in XCC mode, otherwise 1.
    pub rows: usize,
    /// A value per [`ProcessInfo::counter_columns`] for each row. NaN stands for "unavailable".
    pub counters: &'a [f64],
}

impl Dispatch<'_> {
    /// Nanoseconds, or 0 if the times are not usable.
    pub fn duration(&self) -> u64 {
        if self.caveats.has(Caveats::BAD_TIMES) { 0 } else { self.end.saturating_sub(self.start) }
    }

    pub fn counter_row(&self, row: usize) -> &[f64] {
        let columns = self.counters.len() / self.rows;
        &self.counters[row * columns..][..columns]
    }
}
