//! The copies whose times we have not read yet.
#![allow(unsafe_code)]

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, SeqCst};

use hsa_sys::{HSA_STATUS_SUCCESS, hsa_amd_profiling_async_copy_time_t};
use rocprof_recorder::guest::lock;
use rocprof_records::Submitted;
use rustc_hash::FxHashMap;

use crate::Backend;
use crate::runtime::Signal;

#[derive(Default)]
pub struct Copies {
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

    fn publish(&self, backend: &Backend, signal: Signal) {
        let mut times = hsa_amd_profiling_async_copy_time_t::default();
        // SAFETY: a pending signal is alive.
        let status = unsafe { (backend.runtime.api.hsa_amd_profiling_get_async_copy_time)(signal.into(), &mut times) };
        if status != HSA_STATUS_SUCCESS {
            backend.recorder.warn("the HSA runtime gave no times for some copies, so theirs are 0");
        }
        if self.copies.len() > 1 {
            backend.recorder.warn("copies that share a completion signal all have the times of the last to run");
        }
        let [start, end] = [times.start, times.end].map(|ticks| backend.runtime.nanoseconds(ticks));
        self.copies.iter().for_each(|&copy| backend.recorder.report(copy, start, end));
    }
}

impl Copies {
    #[inline]
    pub fn any_pending(&self) -> bool {
        self.any_pending.load(Acquire)
    }

    /// Called before the copy is submitted.
    pub(super) fn add(&self, backend: &Backend, signal: Signal, copy: Submitted) {
        self.change(|pending| {
            let new = || Group { copies: Vec::new(), first_value: backend.runtime.load(signal) };
            pending.entry(signal).or_insert_with(new).copies.push(copy);
        });
        backend.harvester.wake_if_idle();
    }

    pub(super) fn cancel_latest(&self, signal: Signal) {
        self.change(|pending| {
            pending.get_mut(&signal).map(|group| group.copies.pop());
            pending.retain(|_, group| !group.copies.is_empty());
        });
    }

    /// Publishes the copies on `signal` if they are over, or if it is about to be destroyed.
    pub(super) fn settle(&self, backend: &Backend, signal: Signal, is_last_chance: bool) {
        self.change(|pending| {
            if pending.get(&signal).is_some_and(|group| is_last_chance || group.is_over(backend.runtime.load(signal))) {
                pending.remove(&signal).inspect(|group| group.publish(backend, signal));
            }
        });
    }

    /// Publishes the copies that are over. Returns whether any are left.
    pub fn poll(&self, backend: &Backend) -> bool {
        if self.any_pending.load(SeqCst) {
            self.change(|pending| {
                let over = pending.extract_if(|&signal, group| group.is_over(backend.runtime.load(signal)));
                let mut over: Vec<_> = over.collect();
                over.sort_by_key(|(_, group)| group.copies[0].correlation);
                over.iter().for_each(|(signal, group)| group.publish(backend, *signal));
            });
        }
        self.any_pending()
    }

    /// Forgets the copies that are still running, since the runtime and its signals are about to go.
    pub fn abandon(&self, backend: &Backend) {
        if self.any_pending() {
            self.change(FxHashMap::clear);
            backend.recorder.warn("some copies were still running at the exit, and are not in the trace");
        }
    }

    fn change(&self, change: impl FnOnce(&mut FxHashMap<Signal, Group>)) {
        let mut pending = lock(&self.pending);
        change(&mut pending);
        self.any_pending.store(!pending.is_empty(), SeqCst);
    }
}
