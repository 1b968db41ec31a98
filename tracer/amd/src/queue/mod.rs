//! Shadow queues. The program writes packets to a ring of ours, and we copy them to the real queue.
//!
//! ```text
//! program ─▶ VisibleQueue ─ doorbell ─▶ Forwarder (filter, add a signal) ─▶ backlog ─▶ RealQueue ─▶ GPU
//! ```
//!
//! ROCr's own intercept queues are not used: on ROCm 7.2 they corrupt the heap under large graphs.

mod creation;
mod doorbell;
mod forwarder;
mod hooks;
mod progress;
mod real;
mod registry;
mod submitters;
mod visible;

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub use hooks::hook;
pub use registry::Registry;
use rocprof_recorder::context::{self, Context};
use rocprof_recorder::guest::{guard, lock};

use crate::Backend;
use crate::agents::Gpu;
use crate::counters::Probe;
use crate::runtime::Signal;
use crate::timing::{InFlight, Timer};
use forwarder::Forwarder;
use real::RealQueue;
use visible::VisibleQueue;

/// How often, and how far apart, a graph launch looks whether its packets have been forwarded.
const ORDER_PATIENCE: (u32, Duration) = (10_000, Duration::from_micros(20));

pub struct Shadow {
    backend: &'static Backend,
    gpu: Gpu,
    /// The `Queue_ID` column.
    id: u32,
    visible: VisibleQueue,
    real: RealQueue,
    doorbell: Signal,
    /// Every cooperative queue of a GPU is one queue, counted.
    references: AtomicU32,
    /// `None` once the queue is destroyed. Only index, doorbell and signal calls are made under this lock.
    forwarder: Mutex<Option<Forwarder>>,
    /// Whether the program's read index may be stale. If not, a look at it needs no lock.
    is_held_back: AtomicBool,
    /// Dispatches that the harvester has taken from the forwarder. This lock comes before the forwarder's.
    in_flight: Mutex<InFlight>,
    /// If counters are collected on this queue.
    probe: Option<Arc<Probe>>,
}

/// What a look at a queue found, from least to most urgent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    #[default]
    Idle,
    /// Packets are in flight, and no dispatch has finished since the last look.
    Waiting,
    /// Packets wait for room in the real queue.
    Blocked,
    Finishing,
    /// Packets are moving from the backlog, and more wait.
    Draining,
}

impl Shadow {
    /// Passes on every packet that the program has written.
    #[inline]
    fn ring(&self) {
        let forward = |ringer: Context| {
            self.forward(ringer);
            if ringer.graph_launch != 0 {
                self.keep_launch_in_order(ringer);
            }
        };
        if guard(|| forward(context::current())).is_none() {
            // After a fault of ours the program's packets must still reach the GPU.
            guard(|| {
                self.with_forwarder(|forwarder| forwarder.tracing = false);
                self.forward(Context::default());
            });
        }
    }

    #[inline]
    fn forward(&self, ringer: Context) {
        let mut forwarder = self.lock();
        while let Some(object) = forwarder.as_mut().and_then(|forwarder| forwarder.forward(self, ringer)) {
            drop(forwarder);
            let generation = self.backend.symbols.generation();
            let kernel = self.backend.kernel_at(object, self.gpu);
            forwarder = self.lock();
            if let Some(forwarder) = forwarder.as_mut() {
                forwarder.kernels.insert(object, (generation, kernel));
            }
        }
    }

    /// Nodes are identified by their order across queues. So a launch must not go on while its packets wait for
    /// another thread to finish writing an earlier slot, which takes that thread a moment.
    fn keep_launch_in_order(&self, ringer: Context) {
        for _ in 0..ORDER_PATIENCE.0 {
            if !self.lock().as_ref().is_some_and(|forwarder| forwarder.submitters.holds_back(ringer.graph_launch)) {
                return;
            }
            std::thread::sleep(ORDER_PATIENCE.1);
            self.forward(ringer);
        }
        crate::graphs::lose_order(ringer.graph_launch);
    }

    /// Moves the write index with `reserve`, and notes that the calling thread will fill the slots it passed.
    #[inline]
    fn claim(&self, reserve: impl FnOnce() -> std::ops::Range<u64>) -> u64 {
        self.real.prefetch_write_index();
        let submitter = context::current();
        let mut forwarder = self.lock();
        let slots = reserve();
        if let Some(forwarder) = forwarder.as_mut() {
            forwarder.submitters.note(slots.clone(), submitter);
        }
        slots.start
    }

    /// A program that polls the read index is waiting for room, so it might as well make some.
    #[inline]
    fn read_index(&self) -> u64 {
        if self.is_held_back.load(Relaxed)
            && let Ok(mut forwarder) = self.forwarder.try_lock()
        {
            forwarder.as_mut().map(|forwarder| forwarder.flush(self));
        }
        self.visible.read_index().load(Acquire)
    }

    /// The harvester's visit: drains the backlog, publishes finished dispatches and renews their signals.
    pub fn poll(&self) -> Activity {
        let mut in_flight = lock(&self.in_flight);
        let Some(backlog) = self.lock().as_mut().map(|forwarder| {
            in_flight.take_from(&mut forwarder.timer);
            forwarder.flush(self)
        }) else {
            return Activity::Idle;
        };
        let first_held = self.probe.as_ref().map_or(u64::MAX, |probe| probe.first_unpublished());
        let harvest = in_flight.harvest(self.backend, self.gpu, first_held);
        if harvest == Activity::Finishing {
            self.with_forwarder(|forwarder| in_flight.give_back(&mut forwarder.timer));
        }
        harvest.max(backlog)
    }

    /// Makes signals ahead of need, so that a doorbell seldom has to.
    pub fn stock_signals(&self) {
        let mut in_flight = lock(&self.in_flight);
        let shortfall = self.lock().as_ref().map_or(0, |forwarder| forwarder.timer.shortfall());
        if shortfall > 0 {
            in_flight.make_signals(&self.backend.runtime, shortfall);
            self.with_forwarder(|forwarder| in_flight.give_back(&mut forwarder.timer));
        }
    }

    /// Stops all use of the real queue, which the caller is about to destroy.
    fn detach(&self) -> Option<Timer> {
        self.backend.queues.remove(self);
        let mut forwarder = self.lock();
        let timer = forwarder.take()?.timer;
        doorbell::retire(self);
        Some(timer)
    }

    /// Publishes what is known of the last dispatches, and frees what the queue needed.
    fn release(&self, mut timer: Timer, real_is_gone: bool) {
        self.probe.iter().for_each(|probe| self.backend.counters.detach(probe, real_is_gone));
        let mut in_flight = lock(&self.in_flight);
        in_flight.take_from(&mut timer);
        in_flight.close(self.backend, self.gpu, timer, real_is_gone);
    }

    /// Ends a queue that the program did not destroy before the runtime shut down.
    pub fn close(&self) {
        if let Some(timer) = self.detach() {
            self.release(timer, false);
        }
    }

    fn with_forwarder(&self, work: impl FnOnce(&mut Forwarder)) {
        if let Some(forwarder) = self.lock().as_mut() {
            work(forwarder);
        }
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, Option<Forwarder>> {
        lock(&self.forwarder)
    }
}
