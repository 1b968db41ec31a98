//! The tracks of a process, with rocprofv2's names, made when first used, and drawing on them.

use std::{fmt, io};

use rocprof_records::{Api, TextId};
use rocprof_run::{Span, names};
use rustc_hash::FxHashMap;

use super::protobuf::event::{TYPE_COUNTER, TYPE_SLICE_BEGIN};
use super::trace::{Trace, Track};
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
    PushedRanges { thread: u32, domain: TextId },
    StartedRanges { thread: u32 },
    Memory { device: u32 },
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
            Self::Memory { device } => write!(f, "Device {device} Memory (bytes)"),
        }
    }
}

pub struct Tracks {
    pub trace: Trace,
    pub flows: Flows,
    pub basenames: bool,
    single: FxHashMap<TrackName, Track>,
    lanes: FxHashMap<TrackName, Lanes<Track>>,
}

impl Tracks {
    pub fn new(trace: Trace, flows: Flows, basenames: bool) -> Self {
        Self { trace, flows, basenames, single: FxHashMap::default(), lanes: FxHashMap::default() }
    }

    /// Draws the described event on a track where it overlaps nothing. Times that cannot be drawn become arguments.
    #[inline]
    pub fn draw(&mut self, name: TrackName, span: Option<Span>, start: u64, end: u64) -> io::Result<()> {
        if span.is_none() {
            self.trace.number("Raw Start", start).number("Raw End", end);
        }
        let (lanes, latest) = (self.lanes.entry(name).or_default(), self.trace.latest);
        let (track, span) = lanes.place(span, latest, |_| self.trace.track(&name.to_string(), false));
        self.trace.emit(track, TYPE_SLICE_BEGIN, span.start, Some(span.end))
    }

    /// Draws it as an instant, as a counter's value, or as one end of a slice that is known to nest.
    pub fn point(&mut self, name: TrackName, kind: u64, time: u64) -> io::Result<()> {
        let track =
            *self.single.entry(name).or_insert_with(|| self.trace.track(&name.to_string(), kind == TYPE_COUNTER));
        self.trace.emit(track, kind, time, None)
    }
}
