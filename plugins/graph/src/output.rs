//! The files that describe a process's graphs.

mod dot;
mod page;
mod tables;

use std::io::{self, Write};
use std::path::PathBuf;

use rocprof_plugin_api::ProcessInfo;
use rocprof_records::Submitted;

use crate::launches::Launch;
use crate::timing::Totals;
use crate::verdict::Verdict;

/// How many graphs the page and the DOT file draw, those that took longest first. The tables hold them all.
const DRAWN_GRAPHS: usize = 100;

/// A file that takes each `write` whole.
pub trait OutputFile: Write + Send {
    /// Closes it, and says where it is.
    fn finish(&mut self) -> io::Result<Option<PathBuf>>;
}

/// Makes the file of a kind and an extension, such as `graph_nodes` and `csv`.
pub type CreateFile = Box<dyn FnMut(&str, &str) -> io::Result<Box<dyn OutputFile>> + Send>;

pub(crate) struct Files {
    create: CreateFile,
    launches: Box<dyn OutputFile>,
    dispatches: Box<dyn OutputFile>,
    /// The row being written. Kept, so that its memory is reused.
    row: Vec<u8>,
}

impl Files {
    pub fn open(mut create: CreateFile) -> io::Result<Self> {
        let mut launches = create("graph_launches", "csv")?;
        launches.write_all(tables::LAUNCH_HEADER.as_bytes())?;
        let mut dispatches = create("graph_dispatches", "csv")?;
        dispatches.write_all(tables::DISPATCH_HEADER.as_bytes())?;
        Ok(Self { create, launches, dispatches, row: Vec::new() })
    }

    pub fn add_dispatch(&mut self, dispatch: &Submitted, graph: Option<u32>) -> io::Result<()> {
        self.row.clear();
        tables::write_dispatch(&mut self.row, dispatch, graph);
        self.dispatches.write_all(&self.row)
    }

    pub fn add_launch(&mut self, launch: &Launch, totals: &Totals) -> io::Result<()> {
        self.launches.write_all(&tables::launch_row(launch, totals)?)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.launches.flush()?;
        self.dispatches.flush()
    }

    /// `ranked` holds the graphs that ran, and `losses` the warnings that concern them all.
    pub fn finish(
        &mut self,
        process: &ProcessInfo,
        all: &[Verdict<'_>],
        ranked: &[&Verdict<'_>],
        losses: &[String],
    ) -> io::Result<Vec<PathBuf>> {
        let drawn = &ranked[..ranked.len().min(DRAWN_GRAPHS)];
        let paths = [
            self.dispatches.finish()?,
            self.launches.finish()?,
            self.write("graph_nodes", "csv", |out| tables::write_nodes(out, all))?,
            self.write("graph", "dot", |out| dot::write(out, drawn))?,
            self.write("graph", "html", |out| page::write(out, process, drawn, ranked.len(), losses))?,
        ];
        Ok(paths.into_iter().flatten().collect())
    }

    fn write(
        &mut self,
        kind: &str,
        extension: &str,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Option<PathBuf>> {
        let mut file = (self.create)(kind, extension)?;
        contents(&mut file)?;
        file.finish()
    }
}
