//! Sends each row to its domain's file.

use std::io;

use rocprof_plugin_api::{Destination, Plugin, Report, Sink};
use rocprof_records::{Record, Traced};
use rocprof_run::{Operation, ProcessInfo, Run};
use rocprof_settings::{DOMAINS, Domain, Rows};

use super::style::{Style, collective_fields};

pub struct Tables<S> {
    style: S,
    destination: Destination,
    prints: bool,
    /// Only the table of dispatches is written.
    is_joined: bool,
    sinks: [Option<Sink>; DOMAINS.len()],
    has_header: [bool; DOMAINS.len()],
}

impl<S: Style> Tables<S> {
    /// The files of what is traced exist even if they stay empty.
    pub fn open(style: S, destination: &Destination, process: &ProcessInfo) -> io::Result<Self> {
        let mut tables = Self::new(style, destination, false);
        for domain in DOMAINS.iter().filter(|domain| domain.rows != Rows::None && process.traced.has(domain.traced)) {
            if domain.rows == Rows::Kernels && process.traced.has(Traced::COUNTERS) && !tables.prints {
                // Its columns are not known yet.
                tables.sinks[0] = Some(S::create(destination, domain.files[0])?);
            } else {
                tables.write(domain.rows, process, |_, _, _| {})?;
            }
        }
        Ok(tables)
    }

    /// For the table that joins several passes.
    pub fn joined(style: S, destination: &Destination) -> io::Result<Self> {
        let mut tables = Self::new(style, destination, true);
        tables.sinks[0] = Some(S::create(destination, "pmc_joined")?);
        Ok(tables)
    }

    fn new(style: S, destination: &Destination, is_joined: bool) -> Self {
        let ((sinks, has_header), prints) = (Default::default(), S::PRINTS && !destination.is_named());
        Self { style, destination: destination.clone(), prints, is_joined, sinks, has_header }
    }

    #[inline]
    fn write(
        &mut self,
        rows: Rows,
        process: &ProcessInfo,
        row: impl FnOnce(&mut S, &mut Vec<u8>, &Domain),
    ) -> io::Result<()> {
        let is_written = !self.is_joined || rows == Rows::Kernels;
        let Some((index, domain)) = Domain::with(rows).filter(|_| is_written) else { return Ok(()) };
        let sink = match &mut self.sinks[if self.prints { 0 } else { index }] {
            Some(sink) => sink,
            none if self.prints => none.insert(Sink::standard_output()?),
            none => none.insert(S::create(&self.destination, domain.files[0])?),
        };
        if !std::mem::replace(&mut self.has_header[index], true) {
            sink.record(|out| self.style.header(out, domain, process))?;
            sink.flush()?;
        }
        sink.record(|out| row(&mut self.style, out, domain))
    }
}

impl<S: Style> Plugin for Tables<S> {
    fn record(&mut self, run: &Run, record: &Record<'_>) -> io::Result<()> {
        let process = &run.process;
        match record {
            Record::ApiCall(call) => {
                self.write(Rows::Calls(call.api), process, |style, out, domain| style.call(out, domain, run, call))
            }
            Record::Marker(marker, message) => self.write(Rows::Markers, process, |style, out, _| {
                style.marker(out, marker, &String::from_utf8_lossy(message));
            }),
            _ => Ok(()),
        }
    }

    fn dispatch(&mut self, run: &Run, dispatch: &Operation<'_>) -> io::Result<()> {
        for call in run.exchange(dispatch.submitted).into_iter().flat_map(|exchange| exchange.calls) {
            let fields = collective_fields(&run.process, call, dispatch);
            self.write(Rows::Collectives, &run.process, |style, out, _| style.collective(out, &fields))?;
        }
        self.write(Rows::Kernels, &run.process, |style, out, _| style.dispatch(out, &run.process, dispatch))
    }

    fn activity(&mut self, run: &Run, operation: &Operation<'_>) -> io::Result<()> {
        let rows = Rows::Operations(operation.submitted.api);
        self.write(rows, &run.process, |style, out, domain| style.activity(out, domain, &run.process, operation))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sinks.iter_mut().flatten().try_for_each(Sink::flush)
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        if run.process.traced.has(Traced::KERNELS) || self.is_joined {
            self.write(Rows::Kernels, &run.process, |_, _, _| {})?;
        }
        let files = self.sinks.iter_mut().flatten().filter_map(|sink| sink.finish().transpose());
        files.collect::<io::Result<Vec<_>>>().map(Report::of_files)
    }
}
