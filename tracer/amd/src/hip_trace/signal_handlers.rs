//! Works around two faults in HIP's signal handlers that only a tracer sets off. Both need to know why a handler
//! was registered, so those that matter are wrapped.
//!
//! - When a graph launch completes, HIP 7 drops the launch's reference to the executable graph and then reads
//!   kernel names from it (ROCm/rocm-systems pull request 6897). The program's own reference must outlive that, so
//!   `hipGraphExecDestroy` waits for the handlers that the graph's launches registered. HIP 5.2 needs the same wait:
//!   its handlers read the signals of streams that go with the graph.
//! - A host function holds its stream with a signal that stays at 1 until it has run. HIP 5.2 takes that 1 for
//!   unfinished work and waits for ever, so its handler is shown 0.

use std::cell::Cell;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use rocprof_recorder::guest::lock;
use rustc_hash::FxHashMap;

/// A launch might wait for something that the program does only after the call.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct SignalHandlers {
    /// How many handlers have yet to finish, by executable graph.
    pending: Mutex<FxHashMap<u64, usize>>,
    finished: Condvar,
}

/// What this thread is launching, or running a handler for.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Cause {
    graph: Option<u64>,
    /// The signal that a host function holds.
    held: Option<u64>,
}

const NO_CAUSE: Cause = Cause { graph: None, held: None };

thread_local! {
    static CAUSE: Cell<Cause> = const { Cell::new(NO_CAUSE) };
}

/// A handler that has been registered and has not finished.
pub struct PendingHandler(&'static SignalHandlers, Cause);

impl SignalHandlers {
    /// Says which executable graph this thread is launching.
    pub(super) fn set_launch(&self, graph: Option<u64>) {
        CAUSE.set(Cause { graph, held: None });
    }

    /// Returns whether they ended in time.
    pub(super) fn wait_for_launches(&self, graph: u64) -> bool {
        let waited = self.finished.wait_timeout_while(lock(&self.pending), PATIENCE, |it| it.contains_key(&graph));
        !waited.is_ok_and(|(_, wait)| wait.timed_out())
    }

    /// For a handler that this thread is registering; `None` if it needs no wrapping. `held` is the signal that it
    /// holds, if it is HIP 5.2's for a host function.
    pub fn expect(&'static self, held: Option<u64>) -> Option<PendingHandler> {
        let cause = Cause { held: held.or(CAUSE.get().held), ..CAUSE.get() };
        cause.graph.inspect(|&graph| *lock(&self.pending).entry(graph).or_default() += 1);
        (cause != NO_CAUSE).then(|| PendingHandler(self, cause))
    }

    /// Whether this thread must see `signal` at 0.
    pub fn is_held(signal: u64) -> bool {
        CAUSE.get().held == Some(signal)
    }
}

impl PendingHandler {
    /// A handler that finds its work unfinished registers another, which then has the same cause.
    pub fn run(&self, handler: impl FnOnce() -> bool) -> bool {
        CAUSE.set(self.1);
        let stays = handler();
        CAUSE.set(NO_CAUSE);
        stays
    }
}

impl Drop for PendingHandler {
    fn drop(&mut self) {
        let Some(graph) = self.1.graph else { return };
        let mut pending = lock(&self.0.pending);
        if let Some(more @ 2..) = pending.remove(&graph) {
            pending.insert(graph, more - 1);
        }
        self.0.finished.notify_all();
    }
}
