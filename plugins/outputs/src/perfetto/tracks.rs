//! The tracks of a process, with rocprofv2's names, made when first used, and drawing on them.

use std::{fmt, io};

use rocprof_records::Api;
use rocprof_run::{Span, names};
use rustc_hash::FxHashMap;

use super::trace::{Description, Fields, Trace, Track};
use crate::timeline::{Flows, Lanes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TrackName {
    Run,
    Unfinished,
    Kernels { gpu: u32, queue: u32 },
    GraphLaunches { gpu: u32 },
    GraphNodes { gpu: u32 },
    Calls { api: Api, thread: u32 },
    Operations { api: Api, gpu: u32, queue: u32 },
    Copies { thread: u32 },
    Marks { thread: u32 },
    PushedRanges { thread: u32 },
    StartedRanges { thread: u32 },
}

impl fmt::Display for TrackName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Run => f.write_str("rocprof-rs"),
            Self::Unfinished => f.write_str("Unfinished kernels"),
            Self::Kernels { gpu, queue } => write!(f, "Dev {gpu} Queue {queue}"),
            Self::GraphLaunches { gpu } => write!(f, "Dev {gpu} Graph Launches"),
            Self::GraphNodes { gpu } => write!(f, "Dev {gpu} Graph Copies"),
            Self::Calls { api, thread } => write!(f, "{} API {thread}", names::api(api)),
            Self::Operations { api, gpu, queue } => write!(f, "{} Ops Dev {gpu} Queue {queue}", names::api(api)),
            Self::Copies { thread } => write!(f, "MEM COPIES({thread}): "),
            Self::Marks { .. } => f.write_str("ROCTX Markers"),
            Self::PushedRanges { .. } => f.write_str("ROCTX Push/Pop Ranges"),
            Self::StartedRanges { .. } => f.write_str("ROCTX Start/Stop Ranges"),
        }
    }
}

pub struct Tracks {
    pub trace: Trace,
    pub flows: Flows,
    /// The event being described. Kept, so that its memory is reused.
    pub fields: Fields,
    single: FxHashMap<TrackName, Track>,
    lanes: FxHashMap<TrackName, Lanes<Track>>,
}

impl Tracks {
    pub fn new(trace: Trace, flows: Flows) -> Self {
        Self { trace, flows, fields: Fields::new(), single: FxHashMap::default(), lanes: FxHashMap::default() }
    }

    /// Starts describing an event.
    pub fn event(&mut self, category: &str) -> Description<'_> {
        self.fields.clear();
        let mut description = self.describe();
        description.category(category);
        description
    }

    /// Goes on describing it.
    #[inline]
    pub fn describe(&mut self) -> Description<'_> {
        self.trace.describe(&mut self.fields)
    }

    /// Draws it as a slice, on a track where it overlaps nothing. Times that cannot be drawn are kept as arguments.
    #[inline]
    pub fn draw(&mut self, name: TrackName, span: Option<Span>, start: u64, end: u64) -> io::Result<()> {
        if span.is_none() {
            self.describe().number("Raw Start", start).number("Raw End", end);
        }
        let (lanes, latest) = (self.lanes.entry(name).or_default(), self.trace.latest());
        let (track, span) = lanes.place(span, latest, |_| self.trace.track(&name.to_string()));
        self.trace.slice(track, span, &self.fields)
    }

    /// Draws it as an instant.
    pub fn mark(&mut self, name: TrackName, time: u64) -> io::Result<()> {
        let track = self.single(name);
        self.trace.instant(track, time, &self.fields)
    }

    /// A track for instants, or for slices that are known to nest.
    pub fn single(&mut self, name: TrackName) -> Track {
        *self.single.entry(name).or_insert_with(|| self.trace.track(&name.to_string()))
    }
}
