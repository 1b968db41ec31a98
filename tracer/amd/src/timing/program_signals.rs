//! The program's own completion signals that we have swapped or borrowed.
//!
//! A swapped signal ends up with our barrier's times, so the time query, which HIP events use, is answered
//! from here. A borrowed one holds times that we must read before it is reused or destroyed.
#![allow(unsafe_code)]

use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use hsa_sys::*;
use rocprof_recorder::guest::{guard, lock};
use rocprof_records::{Caveats, Completed};
use rustc_hash::FxHashMap;

use super::completed;
use crate::Backend;
use crate::agents::Gpu;
use crate::loading::backend;
use crate::runtime::{Signal, Times};

const SHARDS: usize = 32;

#[derive(Default)]
pub struct ProgramSignals([Shard; SHARDS]);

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
    /// Our signal has been harvested, and these were its times.
    Kept(Times),
    Borrowed(Loan),
}

#[derive(Clone, Copy)]
struct Loan {
    gpu: Gpu,
    id: u64,
    caveats: Caveats,
    times_before: [u64; 2],
}

impl ProgramSignals {
    pub(super) fn borrow(&self, signal: Signal, gpu: Gpu, id: u64, caveats: Caveats) {
        self.insert(signal, Use::Borrowed(Loan { gpu, id, caveats, times_before: signal.raw_times() }));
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
    #[inline]
    pub(super) fn reuse(&self, backend: &Backend, signal: Signal) -> bool {
        self.shard(signal).length.load(Relaxed) > 0 && self.end_use(backend, signal, false)
    }

    /// Whether dispatch `id`, which borrowed `signal`, is finished and published.
    pub(super) fn settle(
        &self,
        backend: &Backend,
        signal: Signal,
        id: u64,
        publish: impl Fn(&Completed) -> bool,
    ) -> bool {
        let mut uses = self.uses(signal);
        let Some(&Use::Borrowed(loan)) =
            uses.get(&signal).filter(|found| matches!(found, Use::Borrowed(loan) if loan.id == id))
        else {
            // The program's next use of the signal published it.
            return true;
        };
        let is_settled = loan.is_over(backend, signal) && publish(&loan.record(backend, signal));
        if is_settled {
            self.remove(&mut uses, signal);
        }
        is_settled
    }

    pub(super) fn forget(&self, signal: Signal) {
        self.remove(&mut self.uses(signal), signal);
    }

    fn end_use(&self, backend: &Backend, signal: Signal, is_last: bool) -> bool {
        let mut uses = self.uses(signal);
        let (is_busy, record) = match uses.get_mut(&signal) {
            None => return false,
            Some(Use::Borrowed(loan)) if is_last || loan.is_over(backend, signal) => {
                (false, Some(loan.record(backend, signal)))
            }
            Some(Use::Borrowed(loan)) => {
                // Two packets now share the signal, which holds only one pair of times.
                loan.caveats = loan.caveats.with(Caveats::UNSURE_TIMES, true);
                return true;
            }
            Some(Use::Swapped { ours, .. }) => (backend.runtime.load(*ours) > 0, None),
            Some(Use::Kept(_)) => (false, None),
        };
        self.remove(&mut uses, signal);
        drop(uses);
        record.inspect(|record| backend.recorder.publish(record, &[]));
        is_busy
    }

    fn kernel_times(&self, backend: &Backend, signal: Signal) -> Option<Times> {
        match *self.uses(signal).get(&signal)? {
            Use::Swapped { gpu, ours } => Some(backend.runtime.dispatch_times(gpu.agent, ours)),
            Use::Kept(times) => Some(times),
            Use::Borrowed(_) => None,
        }
    }

    /// A loan that is still open stays.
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

    #[inline]
    fn shard(&self, signal: Signal) -> &Shard {
        // The runtime lays signals out 128 bytes apart.
        &self.0[(signal.0 >> 7) as usize % SHARDS]
    }

    fn uses(&self, signal: Signal) -> MutexGuard<'_, FxHashMap<Signal, Use>> {
        lock(&self.shard(signal).uses)
    }
}

impl Loan {
    /// New times count too, since the program may have reset the value already.
    fn is_over(&self, backend: &Backend, signal: Signal) -> bool {
        let ([start, end], [old_start, old_end]) = (signal.raw_times(), self.times_before);
        (start != old_start && end != old_end) || backend.runtime.load(signal) <= 0
    }

    fn record(&self, backend: &Backend, signal: Signal) -> Completed {
        let times = backend.runtime.dispatch_times(self.gpu.agent, signal);
        completed(&backend.runtime, self.id, self.caveats, times, signal.raw_times(), self.times_before[1])
    }
}

/// Hooks functions whose `completion` signal is about to get new times.
macro_rules! reusing {
    ($api:ident: $($name:ident($($before:ident: $before_type:ty),+; completion $(, $after:ident: $after_type:ty)*);)+) => {$({
        unsafe extern "C" fn hook(
            $($before: $before_type,)+ count: u32, waits: *const hsa_signal_t, completion: hsa_signal_t $(, $after: $after_type)*
        ) -> hsa_status_t {
            let backend = backend();
            guard(|| backend.program_signals.reuse(backend, Signal(completion.handle)));
            // SAFETY: the program's own call.
            unsafe { (backend.runtime.api.$name)($($before,)+ count, waits, completion $(, $after)*) }
        }
        $api.$name = hook;
    })+};
}

pub fn hook(api: &mut Api) {
    api.hsa_amd_profiling_get_dispatch_time = get_dispatch_time;
    api.hsa_signal_destroy = destroy;
    reusing! { api:
        hsa_amd_memory_async_copy(
            to: *mut c_void, to_agent: hsa_agent_t, from: *const c_void, from_agent: hsa_agent_t, bytes: usize; completion
        );
        hsa_amd_memory_async_copy_on_engine(
            to: *mut c_void, to_agent: hsa_agent_t, from: *const c_void, from_agent: hsa_agent_t, bytes: usize; completion,
            engine: hsa_amd_sdma_engine_id_t, force: bool
        );
        hsa_amd_memory_async_copy_rect(
            to: *const hsa_pitched_ptr_t, to_offset: *const hsa_dim3_t, from: *const hsa_pitched_ptr_t,
            from_offset: *const hsa_dim3_t, range: *const hsa_dim3_t, agent: hsa_agent_t,
            direction: hsa_amd_copy_direction_t; completion
        );
        hsa_amd_svm_prefetch_async(address: *mut c_void, bytes: usize, agent: hsa_agent_t; completion);
    }
}

unsafe extern "C" fn get_dispatch_time(agent: hsa_agent_t, signal: hsa_signal_t, times: *mut Times) -> hsa_status_t {
    let backend = backend();
    // SAFETY: the program's own call; on success the runtime wrote through the same pointer.
    unsafe {
        let status = (backend.runtime.api.hsa_amd_profiling_get_dispatch_time)(agent, signal, times);
        if status == HSA_STATUS_SUCCESS
            && let Some(Some(kernel)) = guard(|| backend.program_signals.kernel_times(backend, Signal(signal.handle)))
        {
            times.write(kernel);
        }
        status
    }
}

unsafe extern "C" fn destroy(signal: hsa_signal_t) -> hsa_status_t {
    let (backend, ending) = (backend(), Signal(signal.handle));
    if backend.is_recording() {
        guard(|| backend.program_signals.end_use(backend, ending, true));
    }
    // SAFETY: the program's own call.
    unsafe { (backend.runtime.api.hsa_signal_destroy)(signal) }
}
