//! What the program's threads, CUPTI's and ours share.

use std::sync::{Mutex, Once, OnceLock};

use rocprof_recorder::Recorder;

use crate::activity::Activity;
use crate::buffers::Buffers;
use crate::calls::Calls;
use crate::counters::Counters;
use crate::cuda::{Cupti, Driver};
use crate::gate::Gate;
use crate::graphs::Graphs;
use crate::memory::Memory;
use crate::operations::Operations;
use crate::order::LaunchEvent;
use crate::selection::Selection;

/// Set when the driver loads us; `None` if CUDA cannot be traced.
pub static BACKEND: OnceLock<Option<Backend>> = OnceLock::new();

pub struct Backend {
    pub recorder: &'static Recorder,
    pub cupti: Cupti,
    pub driver: Driver,
    pub gpus_described: Once,
    /// These two hold what has come since the last flush.
    pub launches: Mutex<Vec<LaunchEvent>>,
    pub activities: Mutex<Vec<Activity>>,
    pub buffers: Mutex<Buffers>,
    pub calls: Calls,
    pub graphs: Mutex<Graphs>,
    pub operations: Mutex<Operations>,
    pub selection: Mutex<Selection>,
    /// Each of these exists if the run has a use for it.
    pub gate: Option<Gate>,
    pub counters: Option<Counters>,
    pub memory: Option<Memory>,
}

/// The back end, unless its recorder has finished or is that of the parent of a `fork`.
#[inline]
pub fn backend() -> Option<&'static Backend> {
    BACKEND.get()?.as_ref().filter(|it| rocprof_recorder::get().is_some_and(|ours| std::ptr::eq(ours, it.recorder)))
}
