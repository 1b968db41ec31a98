//! The outputs of a run with several passes: each pass's temporary capture, and the CSV that joins them.

use std::io;
use std::path::Path;

use rocprof_plugin_api::{Completeness, Dispatch, Plugin, ProcessInfo, Report};
use rocprof_records::Frame;
use rocprof_settings::{Output, PluginChoice, Settings};

use crate::tables::{Csv, Kind, Style};
use crate::{Destination, Sink, boxed, capture};

/// A capture that the user is not told about.
pub struct Spooled(capture::Writer);

impl Spooled {
    pub fn open(folder: &Path, settings: &Settings, process: &ProcessInfo) -> io::Result<Self> {
        let output = Output { directory: Some(folder.to_owned()), ..Output::default() };
        capture::Writer::open(&Destination::new(&Settings { output, ..settings.clone() }, process), None).map(Self)
    }
}

impl Plugin for Spooled {
    fn name(&self) -> &str {
        "pass"
    }

    fn frame(&mut self, frame: Frame<'_>) -> io::Result<()> {
        self.0.frame(frame)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }

    fn finish(&mut self, process: &ProcessInfo, completeness: &Completeness) -> io::Result<Report> {
        self.0.finish(process, completeness).map(|_| Report::default())
    }
}

/// Like [`open`](crate::open), but writes only `pmc_joined_<N>.csv`, and only if the file plugin was chosen.
pub fn open_joined(settings: &Settings, process: &ProcessInfo) -> (Vec<Box<dyn Plugin>>, Vec<String>) {
    let csv = settings.output.plugins.iter().find_map(|choice| match choice {
        PluginChoice::File { version } => Some(Csv::new(*version, settings.output.basenames)),
        _ => None,
    });
    let Some(csv) = csv else { return Default::default() };
    match Destination::new(settings, process).table("pmc_joined", "csv") {
        Ok(sink) => (vec![boxed(Joined { csv, sink, has_header: false })], Vec::new()),
        Err(error) => (Vec::new(), vec![format!("cannot write the joined passes: {error}")]),
    }
}

struct Joined {
    csv: Csv,
    sink: Sink,
    has_header: bool,
}

impl Joined {
    /// The columns are not known when the file is opened.
    fn ensure_header(&mut self, process: &ProcessInfo) -> io::Result<()> {
        if std::mem::replace(&mut self.has_header, true) {
            return Ok(());
        }
        self.sink.record(|out| self.csv.header(out, Kind::Results, process))
    }
}

impl Plugin for Joined {
    fn name(&self) -> &str {
        "file"
    }

    fn dispatch(&mut self, process: &ProcessInfo, dispatch: &Dispatch<'_>) -> io::Result<()> {
        self.ensure_header(process)?;
        self.sink.record(|out| self.csv.dispatch(out, process, dispatch))
    }

    fn finish(&mut self, process: &ProcessInfo, _: &Completeness) -> io::Result<Report> {
        self.ensure_header(process)?;
        Ok(Report { files: self.sink.finish()?.into_iter().collect(), ..Report::default() })
    }
}
