//! `--plugin parquet`: a row for each kernel, in folders by host and rank that DuckDB and Dask read as one table.
//!
//! A Parquet file cannot be read until it is closed, and its index grows in memory until then. So a process writes one
//! file after another, each under a hidden name until it is whole.

mod columns;
mod file;

use std::io;
use std::path::PathBuf;

use rocprof_outputs::timeline;
use rocprof_plugin_api::{Destination, Plugin, Report};
use rocprof_records::{OperationKind, Submitted};
use rocprof_run::{Operation, ProcessInfo, Run};

use crate::columns::Rows;
use crate::file::OpenFile;

/// About 10 MB wait in memory.
const ROWS_PER_GROUP: usize = 1 << 16;
/// The first files are shorter, so that there is soon something to query.
const MOST_GROUPS: usize = 16;

pub struct Parquet {
    folder: PathBuf,
    /// How the names of this process's files start.
    prefix: String,
    basenames: bool,
    rows: Rows,
    file: Option<OpenFile>,
    closed: Vec<PathBuf>,
}

impl Parquet {
    pub fn open(destination: &Destination, process: &ProcessInfo, basenames: bool) -> io::Result<Self> {
        let folder = destination.create_partition("kernels", process.rank.unwrap_or(0))?;
        // Process ids repeat, so the time of the start is part of the name.
        let prefix = destination.trace_name(&process.started_wall.to_string());
        Ok(Self { folder, prefix, basenames, rows: Rows::default(), file: None, closed: Vec::new() })
    }

    fn add(&mut self, run: &Run, submitted: &Submitted, finished: Option<&Operation<'_>>) -> io::Result<()> {
        if self.rows.len() == ROWS_PER_GROUP {
            let file = self.write_group(run)?;
            match file.groups() < MOST_GROUPS.min(self.closed.len() + 1) {
                true => self.file = Some(file),
                false => self.closed.push(file.close(timeline::opening_facts(&run.process))?),
            }
        }
        self.rows.push(submitted, finished, &run.process);
        Ok(())
    }

    /// Returns the file that it went to.
    fn write_group(&mut self, run: &Run) -> io::Result<OpenFile> {
        let name = format!("{}_{}.parquet", self.prefix, self.rows.first_id());
        let create = || OpenFile::create(&self.folder, &name, columns::schema(&run.process));
        let mut file = self.file.take().map_or_else(create, Ok)?;
        file.write(|group| self.rows.write(group, &run.process, self.basenames))?;
        self.rows.clear();
        Ok(file)
    }
}

impl Plugin for Parquet {
    fn dispatch(&mut self, run: &Run, dispatch: &Operation<'_>) -> io::Result<()> {
        self.add(run, dispatch.submitted, Some(dispatch))
    }

    /// Without a table of dispatches, the kernels are those that HIP or CUDA presents, as in `report`.
    fn activity(&mut self, run: &Run, operation: &Operation<'_>) -> io::Result<()> {
        let (submitted, process) = (operation.submitted, &run.process);
        let is_listed = submitted.kind == OperationKind::KERNEL && process.has_kernel_row(submitted);
        if is_listed && !process.has_dispatch_row(submitted) {
            self.add(run, submitted, Some(operation))
        } else {
            Ok(())
        }
    }

    fn unfinished(&mut self, run: &Run, dispatch: &Submitted) -> io::Result<()> {
        self.add(run, dispatch, None)
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        let facts = [timeline::opening_facts(&run.process), timeline::closing_facts(run)].concat();
        let last = self.write_group(run)?.close(facts)?;
        Ok(Report::of_files(self.closed.drain(..).chain([last])))
    }
}
