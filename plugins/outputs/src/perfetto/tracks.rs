//! The tracks of a process, with rocprofv2's names, made when first used.

use std::fmt;

use rocprof_records::Api;
use rustc_hash::FxHashMap;

use super::{Trace, Track};
use crate::names;
use crate::timeline::{Lanes, Span};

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

#[derive(Default)]
pub struct Tracks {
    single: FxHashMap<TrackName, Track>,
    lanes: FxHashMap<TrackName, Lanes<Track>>,
}

impl Tracks {
    /// A track for instants, or for slices that are known to nest.
    pub fn single(&mut self, trace: &mut Trace, name: TrackName) -> Track {
        *self.single.entry(name).or_insert_with(|| trace.track(&name.to_string()))
    }

    /// A track on which `span` overlaps nothing, and the times to draw.
    #[inline]
    pub fn place(&mut self, trace: &mut Trace, name: TrackName, span: Option<Span>) -> (Track, Span) {
        self.lanes.entry(name).or_default().place(span, trace.latest(), |_| trace.track(&name.to_string()))
    }
}
