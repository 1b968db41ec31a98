//! The `perfetto` plugin. [`Trace`] writes the format; the other modules say what each kind of record looks like.

mod graphs;
mod host;
mod kernels;
mod memory;
mod protobuf;
mod trace;
mod tracks;

use std::io;

use rocprof_plugin_api::{Completeness, Dispatch, Plugin, ProcessInfo, Report};
use rocprof_records::{Frame, Record, Submitted};
pub use trace::{Description, Fields, Placement, Trace, Track};
use tracks::{TrackName, Tracks};

use crate::timeline::{self, Flows, Ranges, Span};
use crate::{Destination, Sink};

/// The file name extension of Perfetto traces.
const EXTENSION: &str = "pftrace";

pub struct Perfetto {
    trace: Trace,
    tracks: Tracks,
    /// The event being described. Kept, so that its memory is reused.
    fields: Fields,
    flows: Flows,
    ranges: Ranges,
    kernels: kernels::State,
    graphs: graphs::State,
    memory: memory::State,
    basenames: bool,
}

impl Perfetto {
    pub fn open(destination: &Destination, process: &ProcessInfo, basenames: bool) -> io::Result<Self> {
        Self::new(destination.trace("output", EXTENSION)?, process, Placement::alone(process), basenames)
    }

    pub fn new(sink: Sink, process: &ProcessInfo, placement: Placement, basenames: bool) -> io::Result<Self> {
        let mut plugin = Self {
            trace: Trace::new(sink, process, placement),
            tracks: Tracks::default(),
            fields: Fields::new(),
            flows: Flows::new(process),
            ranges: Ranges::default(),
            kernels: kernels::State::default(),
            graphs: graphs::State::default(),
            memory: memory::State::default(),
            basenames,
        };
        let title = if process.simulated.is_some() { "Start (simulated GPU)" } else { "Start" };
        plugin.note(title, process.started, &timeline::opening_facts(process))?;
        plugin.trace.flush()?;
        Ok(plugin)
    }

    /// Starts describing an event.
    fn event(&mut self, category: &str) -> Description<'_> {
        self.fields.clear();
        let mut description = self.trace.describe(&mut self.fields);
        description.category(category);
        description
    }

    /// Draws the described event as a slice. Times that cannot be drawn are kept as arguments.
    #[inline]
    fn draw(&mut self, track: TrackName, span: Option<Span>, start: u64, end: u64) -> io::Result<()> {
        if span.is_none() {
            self.trace.describe(&mut self.fields).number("Raw Start", start).number("Raw End", end);
        }
        let (track, span) = self.tracks.place(&mut self.trace, track, span);
        self.trace.slice(track, span, &self.fields)
    }

    /// Draws the described event as an instant.
    fn mark(&mut self, track: TrackName, time: u64) -> io::Result<()> {
        let track = self.tracks.single(&mut self.trace, track);
        self.trace.instant(track, time, &self.fields)
    }

    /// Says something about the run, both on the timeline and in the trace's metadata.
    fn note(&mut self, title: &str, time: u64, facts: &[(&str, String)]) -> io::Result<()> {
        self.event("RUN").name(title);
        for (name, value) in facts {
            self.trace.metadata(&format!("rocprof-rs.{name}"), value);
            self.trace.describe(&mut self.fields).unique_text(name, value);
        }
        self.mark(TrackName::Run, time)
    }
}

impl Plugin for Perfetto {
    fn name(&self) -> &str {
        "perfetto"
    }

    fn frame(&mut self, frame: Frame<'_>) -> io::Result<()> {
        self.flows.observe(frame);
        Ok(())
    }

    fn record(&mut self, process: &ProcessInfo, record: &Record<'_>) -> io::Result<()> {
        match record {
            Record::ApiCall(call) => self.draw_call(process, call),
            Record::Activity(activity) => self.draw_activity(process, activity),
            Record::Marker(marker, message) => self.draw_marker(marker, message),
            Record::Acquired(new) => self.draw_memory(new.resource, new.device, new.time, new.device_bytes),
            Record::Released(old) => self.draw_memory(old.resource, old.device, old.time, old.device_bytes),
            Record::Warning(warning, message) => {
                self.note("Warning", warning.time, &[("warning", String::from_utf8_lossy(message).into_owned())])
            }
            _ => self.draw_graph_record(record),
        }
    }

    fn dispatch(&mut self, process: &ProcessInfo, dispatch: &Dispatch<'_>) -> io::Result<()> {
        self.draw_dispatch(process, dispatch)?;
        self.gather_graph_dispatch(dispatch)
    }

    fn unfinished(&mut self, process: &ProcessInfo, submitted: &Submitted) -> io::Result<()> {
        self.draw_unfinished(process, submitted)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.trace.flush()
    }

    fn finish(&mut self, process: &ProcessInfo, completeness: &Completeness) -> io::Result<Report> {
        self.draw_launches(true)?;
        let end = self.trace.latest();
        self.ranges.abandon(end).try_for_each(|range| self.draw_range(&range))?;
        let title = if completeness.is_complete() { "End" } else { "End (incomplete trace)" };
        self.note(title, end, &timeline::closing_facts(process, completeness))?;
        Ok(Report { files: self.trace.finish()?.into_iter().collect(), ..Report::default() })
    }
}
