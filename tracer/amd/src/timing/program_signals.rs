//! The program's own completion signals that we have swapped or borrowed.
//!
//! A swapped signal ends up with our barrier's times, so the time query, which HIP events use, is answered
//! from here. A borrowed one holds times that we must read before it is reused or destroyed.

use std::collections::hash_map::Entry;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use rocprof_recorder::guest::lock;
use rocprof_records::{Caveats, Completed};
use rustc_hash::FxHashMap;

use super::completed;
use crate::hsa::{Gpu, Runtime, Signal, Times};

/// A packet that has a signal of the program's locks one of these.
const SHARDS: usize = 32;

pub struct ProgramSignals {
    pub(super) runtime: &'static Runtime,
    shards: [Shard; SHARDS],
}

#[derive(Default)]
#[repr(align(64))]
struct Shard {
    uses: Mutex<FxHashMap<Signal, Use>>,
    /// At least the length of `uses`, so that most signals need no lock.
    length: AtomicU32,
}

#[derive(Clone, Copy)]
enum Use {
    /// The kernel's times are, or will be, in our signal.
    Swapped {
        gpu: Gpu,
        ours: Signal,
    },
    /// Our signal has been read, and these were its times.
    Kept(Times),
    Borrowed(Borrower),
}

#[derive(Clone, Copy)]
struct Borrower {
    gpu: Gpu,
    id: u64,
    caveats: Caveats,
    times_before: [u64; 2],
}

impl ProgramSignals {
    pub fn new(runtime: &'static Runtime) -> Self {
        Self { runtime, shards: Default::default() }
    }

    pub(super) fn borrow(&self, signal: Signal, gpu: Gpu, id: u64, caveats: Caveats) {
        self.insert(signal, Use::Borrowed(Borrower { gpu, id, caveats, times_before: signal.raw_times() }));
    }

    pub(super) fn swap(&self, signal: Signal, gpu: Gpu, ours: Signal) {
        self.insert(signal, Use::Swapped { gpu, ours });
    }

    /// Called before `ours` is renewed.
    pub(super) fn keep_times(&self, signal: Signal, ours: Signal, times: Times) {
        if let Some(current) = self.uses(signal).get_mut(&signal)
            && matches!(*current, Use::Swapped { ours: held, .. } if held == ours)
        {
            *current = Use::Kept(times);
        }
    }

    /// Called before a packet or copy gets `signal`. Returns whether an unfinished dispatch has it too.
    pub fn reuse(&self, signal: Signal) -> bool {
        self.shard(signal).length.load(Relaxed) > 0 && self.end_use(signal, false)
    }

    /// Whether dispatch `id`, which borrowed `signal`, is finished and published.
    pub(super) fn settle(&self, signal: Signal, id: u64, publish: impl Fn(&Completed) -> bool) -> bool {
        let mut uses = self.uses(signal);
        let borrower = match uses.get(&signal) {
            Some(&Use::Borrowed(borrower)) if borrower.id == id => borrower,
            // The program's next use of the signal published it.
            _ => return true,
        };
        let is_settled = borrower.is_over(self.runtime, signal) && publish(&borrower.record(self.runtime, signal));
        if is_settled {
            self.remove(&mut uses, signal);
        }
        is_settled
    }

    pub(super) fn forget(&self, signal: Signal) {
        self.remove(&mut self.uses(signal), signal);
    }

    /// Publishes the times that `signal` holds, if they are final or the signal is about to be destroyed.
    pub fn end_use(&self, signal: Signal, is_last_chance: bool) -> bool {
        let mut uses = self.uses(signal);
        let (is_busy, record) = match uses.get_mut(&signal) {
            None => return false,
            Some(Use::Borrowed(borrower)) if is_last_chance || borrower.is_over(self.runtime, signal) => {
                (false, Some(borrower.record(self.runtime, signal)))
            }
            Some(Use::Borrowed(borrower)) => {
                // Two packets now share the signal, which holds only one pair of times.
                borrower.caveats = borrower.caveats.with(Caveats::UNSURE_TIMES, true);
                return true;
            }
            Some(Use::Swapped { ours, .. }) => (self.runtime.load(*ours) > 0, None),
            Some(Use::Kept(_)) => (false, None),
        };
        self.remove(&mut uses, signal);
        drop(uses);
        record.inspect(|record| self.runtime.recorder.publish(record, &[]));
        is_busy
    }

    /// The times of the kernel that would have completed `signal` if we had not swapped it.
    pub fn kernel_times(&self, signal: Signal) -> Option<Times> {
        match *self.uses(signal).get(&signal)? {
            Use::Swapped { gpu, ours } => Some(self.runtime.dispatch_times(gpu.agent, ours)),
            Use::Kept(times) => Some(times),
            Use::Borrowed(_) => None,
        }
    }

    /// An unfinished dispatch that has borrowed the signal keeps its entry.
    fn insert(&self, signal: Signal, new: Use) {
        if let Entry::Vacant(entry) = self.uses(signal).entry(signal) {
            entry.insert(new);
            self.shard(signal).length.fetch_add(1, Relaxed);
        }
    }

    fn remove(&self, uses: &mut FxHashMap<Signal, Use>, signal: Signal) {
        uses.remove(&signal);
        self.shard(signal).length.store(uses.len() as u32, Relaxed);
    }

    fn shard(&self, signal: Signal) -> &Shard {
        // The runtime lays signals out 128 bytes apart.
        &self.shards[(signal.0 >> 7) as usize % SHARDS]
    }

    fn uses(&self, signal: Signal) -> MutexGuard<'_, FxHashMap<Signal, Use>> {
        lock(&self.shard(signal).uses)
    }
}

impl Borrower {
    /// New times count too, since the program may have reset the value already.
    fn is_over(&self, runtime: &Runtime, signal: Signal) -> bool {
        let ([start, end], [old_start, old_end]) = (signal.raw_times(), self.times_before);
        (start != old_start && end != old_end) || runtime.load(signal) <= 0
    }

    fn record(&self, runtime: &Runtime, signal: Signal) -> Completed {
        let times = runtime.dispatch_times(self.gpu.agent, signal);
        completed(runtime, self.id, self.caveats, times, signal.raw_times(), self.times_before[1])
    }
}
