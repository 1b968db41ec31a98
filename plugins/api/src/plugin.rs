//! What the collector calls. It opens one set of plugins per process and calls them on one thread. A live run is read
//! from its capture, so a plugin cannot tell it from a conversion.

use std::io;
use std::path::PathBuf;

use rocprof_records::{Record, Submitted};
use rocprof_run::{Columns, Completeness, Launch, Operation, ProcessInfo, Range, Run};
use rocprof_settings::Settings;

use crate::Destination;

/// An output or analysis. After an error it gets no more calls, and the run reports the loss.
#[allow(unused_variables, reason = "the names document the arguments")]
pub trait Plugin: Send {
    /// Turns on the parts of the [`Run`] that it needs.
    fn request(&self, columns: &mut Columns) {}

    /// Every record as it arrived, but for those that complete an operation. `run` already knows what it defines.
    fn record(&mut self, run: &Run, record: &Record<'_>) -> io::Result<()> {
        Ok(())
    }

    /// A row of the table of dispatches. Operations come in the order of their submission.
    fn dispatch(&mut self, run: &Run, dispatch: &Operation<'_>) -> io::Result<()> {
        Ok(())
    }

    /// A row of the table of an API's operations. It may be a dispatch as well.
    fn activity(&mut self, run: &Run, operation: &Operation<'_>) -> io::Result<()> {
        Ok(())
    }

    /// A graph's copy or fill that ran without a kernel.
    fn graph_transfer(&mut self, run: &Run, operation: &Operation<'_>) -> io::Result<()> {
        Ok(())
    }

    /// A dispatch that had not finished when the stream ended.
    fn unfinished(&mut self, run: &Run, dispatch: &Submitted) -> io::Result<()> {
        Ok(())
    }

    /// A mark or a closed range, given [`Columns::ranges`].
    fn range(&mut self, range: &Range) -> io::Result<()> {
        Ok(())
    }

    /// A graph launch with all its nodes' times, given [`Columns::graphs`].
    fn graph_launch(&mut self, run: &Run, launch: &Launch) -> io::Result<()> {
        Ok(())
    }

    /// Hands whole records to the operating system. What is written must not depend on when this is called.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// About once a second while the process runs, busy or not, with its counts so far. Never in a conversion.
    fn tick(&mut self, run: &Run, counts: Completeness) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report>;
}

/// Each plugin that was asked for, under the name that messages give it, or why it cannot start.
pub type Opened = Vec<(String, io::Result<Box<dyn Plugin>>)>;

/// Opens one process's plugins.
pub type OpenPlugins = fn(&Settings, &ProcessInfo, &Destination) -> Opened;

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
    pub fn of_files(files: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { files: files.into_iter().collect(), ..Self::default() }
    }

    pub fn absorb(&mut self, other: Report) {
        self.files.extend(other.files);
        self.findings.extend(other.findings);
        self.warnings.extend(other.warnings);
        self.failed_check |= other.failed_check;
    }
}
