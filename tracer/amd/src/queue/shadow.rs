//! One shadow queue: what the program's calls on it do, and what the poller does with it.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hsa_sys::{HSA_SIGNAL_CONDITION_NE, HSA_STATUS_SUCCESS};
use rocprof_recorder::context::{self, Context};
use rocprof_recorder::guest::{guard, lock};

use super::dispatch::{DispatchTracer, Services};
use super::forwarder::{Forwarder, QueueState};
use crate::counters::CounterPackets;
use crate::hsa::{Gpu, HardwareQueue, ProgramQueue, Signal, ToolBelow, Writer};
use crate::timing::{InFlight, Timer};

/// How often, and how far apart, a graph launch looks whether its packets have been forwarded.
const ORDER_PATIENCE: (u32, Duration) = (10_000, Duration::from_micros(20));
/// The doorbell's value while nothing has rung it. No packet has this index.
const QUIET: i64 = i64::MAX;

pub struct Shadow {
    pub program_queue: ProgramQueue,
    pub hardware_queue: HardwareQueue,
    /// An ordinary signal. Stores from the host are hooked and never reach it.
    pub(super) doorbell: Signal,
    /// Every cooperative queue of a GPU is one queue, counted.
    pub(super) references: AtomicU32,
    services: &'static Services,
    gpu: Gpu,
    /// `None` once the queue is destroyed. Only index, doorbell and signal calls are made under this lock.
    forwarder: Mutex<Option<Forwarder>>,
    /// How many of the program's packets the forwarder has taken, for a look that needs no lock.
    taken: AtomicU64,
    /// Dispatches that the poller has taken from the forwarder. This lock comes before the forwarder's.
    in_flight: Mutex<InFlight>,
    counters: Option<Arc<CounterPackets>>,
}

impl Shadow {
    /// The error says why the queue cannot be traced.
    pub(super) fn new(services: &'static Services, gpu: Gpu, real: HardwareQueue) -> Result<Self, &'static str> {
        let (runtime, signals) = (services.runtime, &services.program_signals);
        let writer = Writer::new(runtime, real).ok_or("the runtime refused to time it")?;
        let doorbell = runtime.create_signal(QUIET, 0).ok_or("no signal could be made for it")?;
        let program_queue = ProgramQueue::new(runtime, &real, doorbell, writer.next_index());
        let program_queue = program_queue.ok_or("no memory could be had for it")?;
        let (queue, tool_below) = (real.fields.id as u32, real.is_intercepted().then(|| ToolBelow::find(runtime)));
        let (timer, counters) = (Timer::new(signals, &services.whole_graphs, gpu), services.counters.attach(gpu));
        let tracer =
            DispatchTracer { services, gpu, queue, tool_below, timer, counters: counters.clone(), whole_launch: None };
        Ok(Self {
            program_queue,
            hardware_queue: real,
            doorbell,
            references: AtomicU32::new(1),
            services,
            gpu,
            taken: AtomicU64::new(writer.next_index()),
            forwarder: Mutex::new(Some(Forwarder::new(program_queue, writer, tracer))),
            in_flight: Mutex::new(InFlight::new(signals, &services.whole_graphs, gpu)),
            counters,
        })
    }

    /// A kernel that enqueues work writes the doorbell without a call. Returns whether we will hear of that.
    pub(super) fn watch_doorbell(self: Arc<Self>) -> bool {
        let (runtime, doorbell) = (self.services.runtime, self.doorbell);
        let on_ring = move |value| {
            // Under the lock, so that this cannot overwrite the store in `release`.
            let is_open = self.with_forwarder(|_| runtime.reset(doorbell, QUIET)).is_some();
            if is_open {
                fence(SeqCst);
                self.ring(value);
            }
            is_open
        };
        runtime.watch(doorbell, HSA_SIGNAL_CONDITION_NE, QUIET, on_ring) == HSA_STATUS_SUCCESS
    }

    /// Passes on every packet that the program has written.
    #[inline]
    pub fn ring(&self, value: i64) {
        let forward = |ringer: Context| {
            self.forward(ringer, value as u64);
            if ringer.graph_launch != 0 {
                self.keep_launch_in_order(ringer);
            }
        };
        if guard(|| forward(context::current())).is_none() {
            // After a fault of ours the program's packets must still reach the GPU.
            guard(|| {
                self.with_forwarder(|forwarder| forwarder.is_tracing = false);
                self.forward(Context::default(), value as u64);
            });
        }
    }

    /// Moves the write index with `advance`, and notes that the calling thread will fill the slots it passed.
    #[inline]
    pub fn reserve(&self, advance: impl FnOnce() -> Range<u64>) -> u64 {
        self.hardware_queue.prefetch_write_index();
        let submitter = context::current();
        let mut forwarder = lock(&self.forwarder);
        let slots = advance();
        if let Some(forwarder) = forwarder.as_mut() {
            forwarder.submitters.note(slots.clone(), submitter);
        }
        slots.start
    }

    /// A look at the GPU's index is slow. A launch in progress only asks whether there is room, so an old one serves it.
    #[inline]
    pub fn read_index(&self) -> u64 {
        let is_launching = self.program_queue.write_index().load(Relaxed) > self.taken.load(Relaxed);
        if !is_launching || self.program_queue.is_half_full() {
            self.with_forwarder(Forwarder::flush);
        }
        self.program_queue.read_index().load(Acquire)
    }

    /// Drains the backlog, publishes finished dispatches and gives their signals back for reuse.
    pub fn poll(&self) -> QueueState {
        let mut in_flight = lock(&self.in_flight);
        let backlog = self.with_forwarder(|forwarder| {
            in_flight.take_from(&mut forwarder.tracer.timer);
            forwarder.writer.remind();
            forwarder.flush()
        });
        let Some(backlog) = backlog else { return QueueState::Idle };
        if in_flight.publish_finished(self.counters.as_ref().map_or(u64::MAX, |it| it.first_unpublished())) {
            self.with_forwarder(|forwarder| in_flight.give_back(&mut forwarder.tracer.timer));
            return backlog.max(QueueState::Finishing);
        }
        backlog.max(if in_flight.is_empty() { QueueState::Idle } else { QueueState::Waiting })
    }

    /// Counters add packets to filtered-out kernels too. We cannot see whether a tool below us still holds those.
    pub fn may_need_reminding(&self) -> bool {
        self.counters.is_some() && self.hardware_queue.is_intercepted()
    }

    /// Makes signals ahead of need, so that a doorbell seldom has to.
    pub fn stock_signals(&self) {
        let mut in_flight = lock(&self.in_flight);
        if let Some(shortfall @ 1..) = self.with_forwarder(|forwarder| forwarder.tracer.timer.shortfall()) {
            in_flight.make_signals(shortfall);
            self.with_forwarder(|forwarder| in_flight.give_back(&mut forwarder.tracer.timer));
        }
    }

    /// Stops all use of the real queue. The result is for [`Self::release`].
    pub(super) fn detach(&self) -> Option<Timer> {
        Some(lock(&self.forwarder).take()?.tracer.timer)
    }

    /// Publishes what is known of the last dispatches, and frees what no GPU can still use.
    pub(super) fn release(&self, timer: Timer, queue_is_gone: bool) {
        // This wakes the doorbell's handler for the last time. It must not come just before the real queue is destroyed:
        // ROCm 5.2 then waits for that same thread, which can take its wake-up away if it is already awake.
        self.services.runtime.store(self.doorbell, 0);
        self.services.runtime.destroy_signal(self.doorbell);
        self.counters.iter().for_each(|packets| self.services.counters.detach(packets, queue_is_gone));
        lock(&self.in_flight).close(timer, queue_is_gone);
    }

    /// A new kernel is looked up without the lock, since that calls the loader.
    #[inline]
    fn forward(&self, ringer: Context, rung: u64) {
        let forward = |it: &mut Forwarder| (it.forward(ringer, rung), self.taken.store(it.read_index.taken, Relaxed)).0;
        while let Some(Some(object)) = self.with_forwarder(forward) {
            let Services { runtime, symbols, .. } = self.services;
            let known = (symbols.generation(), symbols.kernel_at(runtime, object, self.gpu));
            self.with_forwarder(|forwarder| forwarder.kernels.insert(object, known));
        }
    }

    /// Nodes are identified by their order across queues. So a launch must not go on while its packets wait for
    /// another thread to finish writing an earlier slot, which takes that thread a moment.
    fn keep_launch_in_order(&self, ringer: Context) {
        for _ in 0..ORDER_PATIENCE.0 {
            if self.with_forwarder(|forwarder| forwarder.submitters.holds_back(ringer.graph_launch)) != Some(true) {
                return;
            }
            std::thread::sleep(ORDER_PATIENCE.1);
            self.forward(ringer, 0);
        }
        self.services.graph_launches.lose_order(ringer.graph_launch);
    }

    fn with_forwarder<T>(&self, work: impl FnOnce(&mut Forwarder) -> T) -> Option<T> {
        lock(&self.forwarder).as_mut().map(work)
    }
}
