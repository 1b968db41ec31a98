//! The files that describe a process's graphs.

mod dot;
mod page;
mod tables;

use std::io::{self, Write};
use std::path::PathBuf;

use rocprof_plugin_api::{Destination, Sink};
use rocprof_records::Submitted;
use rocprof_run::ProcessInfo;

use crate::timing::Totals;
use crate::verdict::Verdict;
use rocprof_run::Launch;

/// How many graphs the page and the DOT file draw, those that took longest first. The tables hold them all.
const DRAWN_GRAPHS: usize = 100;

pub(crate) struct Files {
    destination: Destination,
    launches: Sink,
    dispatches: Sink,
}

impl Files {
    pub fn open(destination: &Destination) -> io::Result<Self> {
        let mut launches = destination.table("graph_launches", "csv")?;
        launches.write_all(tables::LAUNCH_HEADER.as_bytes())?;
        let mut dispatches = destination.table("graph_dispatches", "csv")?;
        dispatches.write_all(tables::DISPATCH_HEADER.as_bytes())?;
        Ok(Self { destination: destination.clone(), launches, dispatches })
    }

    pub fn add_dispatch(&mut self, dispatch: &Submitted, graph: Option<u32>) -> io::Result<()> {
        self.dispatches.record(|out| tables::write_dispatch(out, dispatch, graph))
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
        let mut file = self.destination.table(kind, extension)?;
        contents(&mut file)?;
        file.finish()
    }
}
