//! Makes the database when its first row comes.

use std::io;

use rocprof_outputs::rocprofv3::{Context, Format, Row, Translator};
use rocprof_plugin_api::{Destination, Plugin, Report};
use rocprof_run::{ProcessInfo, Run};
use rocprof_settings::Settings;

use super::writer::Writer;

pub struct Rocpd {
    destination: Destination,
    /// How the file's name ends. Under our own name, `results` is the `sqlite` plugin's.
    kind: &'static str,
    process: ProcessInfo,
    writer: Option<Writer>,
}

impl Rocpd {
    pub fn open(settings: &Settings, process: &ProcessInfo, destination: &Destination) -> impl Plugin + use<> {
        let kind = if settings.rocprofv3.is_some() { "results" } else { "rocpd" };
        let format = Self { destination: destination.clone(), kind, process: process.clone(), writer: None };
        Translator::new(format, settings, process)
    }
}

impl Format for Rocpd {
    #[inline]
    fn row(&mut self, context: &Context, row: &Row<'_>) -> io::Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => {
                let (_, path) = self.destination.trace_file(self.kind, "db")?;
                none.insert(Writer::create(path, &self.process, context)?)
            }
        };
        writer.add(context, row)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.as_mut().map_or(Ok(()), Writer::commit)
    }

    fn finish(&mut self, context: &Context, run: &Run) -> io::Result<Report> {
        self.writer.take().map(|writer| writer.finish(context, run)).transpose().map(Report::of_files)
    }
}
