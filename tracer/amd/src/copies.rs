//! HSA's copies, for `--hsa-trace` and for the copy nodes of `--graph-trace`.
//!
//! An asynchronous copy keeps the program's own completion signal, so nothing that the program can see changes. The copy engine
//! writes its times into that signal, and we read them before the signal is reset, reused or destroyed.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, SeqCst};

use hsa_sys::hsa_agent_t;
use rocprof_recorder::context;
use rocprof_recorder::guest::lock;
use rocprof_records::{Api, Direction, OperationFlags, OperationKind, Submitted};
use rustc_hash::FxHashMap;

use crate::hsa::{Runtime, Signal};

pub struct Copies {
    runtime: &'static Runtime,
    /// Held while a signal is read, so that the program cannot destroy it meanwhile.
    pending: Mutex<FxHashMap<Signal, Group>>,
    any_pending: AtomicBool,
}

/// The copies that will complete one signal.
struct Group {
    copies: Vec<Submitted>,
    /// The signal's value before the first of them.
    first_value: i64,
}

impl Group {
    /// Each copy takes one off the signal. A program that adds one for each copy waits for zero.
    fn is_over(&self, value: i64) -> bool {
        value <= self.first_value.saturating_sub(self.copies.len() as i64) || (self.first_value > 0 && value <= 0)
    }
}

pub fn direction(is_from_host: bool, is_to_host: bool) -> Direction {
    match (is_from_host, is_to_host) {
        (true, true) => Direction::HOST_TO_HOST,
        (true, false) => Direction::HOST_TO_DEVICE,
        (false, true) => Direction::DEVICE_TO_HOST,
        (false, false) => Direction::DEVICE_TO_DEVICE,
    }
}

impl Copies {
    pub fn new(runtime: &'static Runtime) -> Self {
        runtime.time_copies();
        Self { runtime, pending: Mutex::default(), any_pending: AtomicBool::new(false) }
    }

    /// Describes a copy by its source and destination. HIP names a GPU as the agent of host memory in order to choose
    /// a copy engine, so the addresses count too.
    pub fn linear(&self, ends: [(u64, hsa_agent_t); 2], bytes: u64) -> Submitted {
        let gpus = ends.map(|(_, agent)| self.runtime.gpu(agent));
        let [from, to] = [0, 1].map(|end| gpus[end].is_none() || self.runtime.is_pinned(ends[end].0));
        let gpu = gpus[0].or(gpus[1]).map_or(0, |gpu| gpu.node);
        let peer_gpu = gpus[1].filter(|_| !from && !to).map_or(0, |gpu| gpu.node);
        Submitted { bytes, direction: direction(from, to), gpu, peer_gpu, ..Submitted::default() }
    }

    /// Follows a copy that is about to be submitted. Only one with a correlation id has a row in HSA's table.
    pub fn add(&self, signal: Signal, copy: Submitted) {
        let copy = self.of_this_thread("COPY", copy);
        let new = || Group { copies: Vec::new(), first_value: self.runtime.load(signal) };
        self.change(|pending| pending.entry(signal).or_insert_with(new).copies.push(copy));
    }

    /// Publishes an `hsa_memory_copy`, by its source and destination. It names no agents, so their owners stand in.
    pub fn report_synchronous(&self, ends: [u64; 2], bytes: u64, correlation: u64, [start, end]: [u64; 2]) {
        let owner = |address| self.runtime.pointer_info(address).unwrap_or_default().agentOwner;
        let copy = Submitted { correlation, ..self.linear(ends.map(|address| (address, owner(address))), bytes) };
        self.runtime.recorder.report(self.of_this_thread("SYNCHRONOUS_COPY", copy), start, end);
    }

    fn of_this_thread(&self, operation: &str, copy: Submitted) -> Submitted {
        let (context, names_stream) = (context::current(), self.runtime.recorder.settings.rocprofv3.is_some());
        Submitted {
            api: if copy.correlation == 0 { Api::NONE } else { Api::HSA },
            kind: OperationKind::COPY,
            flags: OperationFlags::UNORDERED,
            operation: self.runtime.recorder.text(operation),
            thread: context.thread,
            // Each direction has engines of its own, which count as a queue with a number that no real one has.
            queue: u32::MAX - copy.direction.0,
            // rocprofv2 gives HSA's copies no stream.
            stream_plus_one: if names_stream { context.stream_plus_one.max(1) } else { 1 },
            ..copy
        }
    }

    pub fn cancel_latest(&self, signal: Signal) {
        self.change(|pending| {
            pending.get_mut(&signal).map(|group| group.copies.pop());
            pending.retain(|_, group| !group.copies.is_empty());
        });
    }

    /// Publishes the copies on `signal` if they are over, or if it is about to be destroyed.
    pub fn settle(&self, signal: Signal, is_last_chance: bool) {
        self.change(|pending| {
            if pending.get(&signal).is_some_and(|group| is_last_chance || group.is_over(self.runtime.load(signal))) {
                pending.remove(&signal).inspect(|group| self.publish(signal, group));
            }
        });
    }

    /// Publishes the copies that are over. Returns whether any are left.
    pub fn poll(&self) -> bool {
        if self.any_pending.load(SeqCst) {
            self.change(|pending| {
                let over = pending.extract_if(|&signal, group| group.is_over(self.runtime.load(signal)));
                let mut over: Vec<_> = over.collect();
                over.sort_by_key(|(_, group)| group.copies[0].correlation);
                over.iter().for_each(|(signal, group)| self.publish(*signal, group));
            });
        }
        self.any_pending()
    }

    /// Forgets the copies that are still running, since the runtime and its signals are about to go.
    pub fn abandon(&self) {
        if self.any_pending() {
            self.change(FxHashMap::clear);
            self.runtime.warn("some copies were still running at the exit, and are not in the trace");
        }
    }

    pub fn any_pending(&self) -> bool {
        self.any_pending.load(Acquire)
    }

    fn publish(&self, signal: Signal, group: &Group) {
        let (recorder, times) = (self.runtime.recorder, self.runtime.copy_times(signal));
        if times.is_none() {
            recorder.warn("the HSA runtime gave no times for some copies, so theirs are 0");
        }
        if group.copies.len() > 1 {
            recorder.warn("copies that share a completion signal all have the times of the last to run");
        }
        let [start, end] = times.unwrap_or_default();
        group.copies.iter().for_each(|&copy| recorder.report(copy, start, end));
    }

    fn change(&self, change: impl FnOnce(&mut FxHashMap<Signal, Group>)) {
        let mut pending = lock(&self.pending);
        change(&mut pending);
        self.any_pending.store(!pending.is_empty(), SeqCst);
    }
}
