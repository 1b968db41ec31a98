//! `--graph-timing whole`: each launch of a graph is one dispatch, from its first kernel's start to its last one's end.
//!
//! Only the kernels that can be first or last are timed, as *parts*. Their times are folded into the launch's record,
//! which is published once the launch call has returned and every part has finished.

use std::sync::Mutex;

use rocprof_recorder::guest::lock;
use rocprof_recorder::{KnownKernel, Recorder, Registers, context};
use rocprof_records::{Caveats, Completed};
use rustc_hash::FxHashMap;

/// Marks the record of a part, whose id is that of its launch. No such record is published.
pub const PART: Caveats = Caveats(1 << 31);

#[derive(Default)]
pub struct WholeGraphs(Mutex<State>);

#[derive(Default)]
struct State {
    /// What stands for each executable graph as a kernel.
    kernels: FxHashMap<u64, &'static KnownKernel>,
    last_graph: u32,
    launches: FxHashMap<u32, Launch>,
    last_launch: u32,
}

struct Launch {
    kernel: &'static KnownKernel,
    row: Row,
    /// Its unfinished parts, and its call while that lasts.
    awaited: u32,
}

#[derive(Clone, Copy)]
enum Row {
    /// No kernel has been seen yet.
    Undecided,
    FilteredOut,
    Open(Completed),
}

/// Publishes a record that cannot wait for another try.
pub fn surely(recorder: &Recorder) -> impl Fn(&Completed) -> bool {
    |record| {
        recorder.publish(record, &[]);
        true
    }
}

impl WholeGraphs {
    pub fn warn_of_obstacle(recorder: &Recorder, why: &str) {
        recorder.warn(&format!("each node of a graph is timed, despite --graph-timing whole: {why}"));
    }

    /// The calling thread begins to launch this executable graph.
    pub fn begin(&self, recorder: &Recorder, executable: u64) {
        let State { kernels, last_graph, launches, last_launch } = &mut *lock(&self.0);
        let kernel = *kernels.entry(executable).or_insert_with(|| {
            *last_graph += 1;
            recorder.kernel(&format!("Graph {last_graph}"), Registers::default())
        });
        *last_launch = last_launch.wrapping_add(1).max(1);
        launches.insert(*last_launch, Launch { kernel, row: Row::Undecided, awaited: 1 });
        context::update(|context| context.graph_launch = *last_launch);
    }

    pub fn end(&self, recorder: &Recorder) {
        let launch = context::update(|context| std::mem::take(&mut context.graph_launch));
        self.settle(launch, None, surely(recorder));
    }

    pub fn forget(&self, executable: u64) {
        lock(&self.0).kernels.remove(&executable);
    }

    /// Whether `launch` is recorded, in which case one more part must follow. `submit` is asked at its first kernel.
    /// `None` for a launch that is over, whose kernel has been held up in its queue.
    pub fn add_part(&self, launch: u32, submit: impl FnOnce(&'static KnownKernel) -> Option<u64>) -> Option<bool> {
        let mut state = lock(&self.0);
        let launch = state.launches.get_mut(&launch)?;
        if let Row::Undecided = launch.row {
            let empty = |id| Row::Open(Completed { id, start: u64::MAX, ..Completed::default() });
            launch.row = submit(launch.kernel).map_or(Row::FilteredOut, empty);
        }
        let is_recorded = matches!(launch.row, Row::Open(_));
        launch.awaited += u32::from(is_recorded);
        Some(is_recorded)
    }

    /// Gives `record` to `publish` or, if it is a part's, folds it in. After `false` it must come again.
    #[inline]
    pub fn publish(&self, record: &Completed, publish: impl Fn(&Completed) -> bool) -> bool {
        if record.caveats.has(PART) { self.settle(record.id as u32, Some(record), publish) } else { publish(record) }
    }

    fn settle(&self, id: u32, part: Option<&Completed>, publish: impl Fn(&Completed) -> bool) -> bool {
        let mut state = lock(&self.0);
        let Some(Launch { row, awaited, .. }) = state.launches.get_mut(&id) else { return true };
        if let (Row::Open(whole), Some(part)) = (&mut *row, part) {
            (whole.start, whole.end) = (whole.start.min(part.start), whole.end.max(part.end));
            whole.caveats = whole.caveats | Caveats(part.caveats.0 & !PART.0);
        }
        match row {
            _ if *awaited > 1 => *awaited -= 1,
            Row::Open(whole) if !publish(whole) => return false,
            _ => _ = state.launches.remove(&id),
        }
        true
    }
}
