//! Hands each event to the part that draws it.

use std::io;

use rocprof_plugin_api::{Destination, Plugin, Report, Sink};
use rocprof_records::{Acquired, MarkerKind, Record, Released, Submitted};
use rocprof_run::{Columns, Launch, Operation, ProcessInfo, Range, Run};

use super::device::{self, Device};
use super::protobuf::event::{TYPE_COUNTER, TYPE_INSTANT};
use super::trace::{Placement, Trace};
use super::tracks::{TrackName, Tracks};
use super::{graphs, host};
use crate::timeline::{self, Flows};

pub struct Perfetto {
    tracks: Tracks,
    device: Device,
}

impl Perfetto {
    pub fn open(destination: &Destination, process: &ProcessInfo, basenames: bool) -> io::Result<Self> {
        Self::new(destination.trace("output", "pftrace")?, process, Placement::alone(process), basenames)
    }

    pub fn new(sink: Sink, process: &ProcessInfo, placement: Placement, basenames: bool) -> io::Result<Self> {
        let tracks = Tracks::new(Trace::new(sink, process, placement), Flows::new(process), basenames);
        let mut plugin = Self { tracks, device: Device::default() };
        let title = if process.simulated.is_some() { "Start (simulated GPU)" } else { "Start" };
        plugin.note(title, process.started, &timeline::opening_facts(process))?;
        plugin.flush().map(|()| plugin)
    }

    /// Says something about the run, both on the timeline and in the trace's metadata.
    fn note(&mut self, title: &str, time: u64, facts: &[(&str, String)]) -> io::Result<()> {
        self.tracks.trace.event("RUN").name(title);
        for (name, value) in facts {
            self.tracks.trace.metadata(&format!("rocprof-rs.{name}"), value);
            self.tracks.trace.unique_text(name, value);
        }
        self.tracks.point(TrackName::Run, TYPE_INSTANT, time)
    }
}

impl Plugin for Perfetto {
    fn request(&self, columns: &mut Columns) {
        (columns.ranges, columns.graphs) = (true, true);
    }

    fn record(&mut self, run: &Run, record: &Record<'_>) -> io::Result<()> {
        match *record {
            Record::Submitted(ref submitted) => self.tracks.flows.observe(&run.process, submitted),
            Record::ApiCall(ref call) => host::draw_call(&mut self.tracks, run, call)?,
            Record::Marker(ref it, text) if it.kind == MarkerKind::PUSH => {
                host::begin_range(&mut self.tracks, it, text)?
            }
            Record::Acquired(Acquired { resource, device, time, device_bytes, .. })
            | Record::Released(Released { resource, device, time, device_bytes, .. })
                if resource.is_on_device() =>
            {
                self.tracks.trace.value(device_bytes as f64);
                self.tracks.point(TrackName::Memory { device }, TYPE_COUNTER, time)?;
            }
            Record::Warning(warning, message) => {
                self.note("Warning", warning.time, &[("warning", String::from_utf8_lossy(message).into_owned())])?;
            }
            _ => {}
        }
        Ok(())
    }

    fn dispatch(&mut self, run: &Run, dispatch: &Operation<'_>) -> io::Result<()> {
        self.device.draw_dispatch(&mut self.tracks, run, dispatch)
    }

    fn activity(&mut self, run: &Run, operation: &Operation<'_>) -> io::Result<()> {
        device::draw_activity(&mut self.tracks, run, operation)
    }

    fn graph_transfer(&mut self, _: &Run, operation: &Operation<'_>) -> io::Result<()> {
        graphs::draw_transfer(&mut self.tracks, operation)
    }

    fn unfinished(&mut self, run: &Run, dispatch: &Submitted) -> io::Result<()> {
        device::draw_unfinished(&mut self.tracks, &run.process, dispatch)
    }

    fn range(&mut self, range: &Range) -> io::Result<()> {
        host::draw_range(&mut self.tracks, range)
    }

    fn graph_launch(&mut self, run: &Run, launch: &Launch) -> io::Result<()> {
        graphs::draw_launch(&mut self.tracks, launch, run.graphs.of(launch))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.tracks.trace.sink.flush()
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        let end = self.tracks.trace.latest;
        run.ranges.unclosed(end).try_for_each(|range| self.range(&range))?;
        let title = if run.completeness.is_complete() { "End" } else { "End (incomplete trace)" };
        self.note(title, end, &timeline::closing_facts(run))?;
        self.tracks.trace.sink.finish().map(Report::of_files)
    }
}
