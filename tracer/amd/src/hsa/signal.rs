//! Signals, and the times that the GPU leaves in them.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use hsa_sys::*;

use super::runtime::Runtime;

/// A signal that is alive: one of ours, or one that the program has just put into a packet or call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signal(pub u64);

/// A dispatch's start and end, in the runtime's system ticks.
pub type Times = hsa_amd_profiling_dispatch_time_t;

impl From<Signal> for hsa_signal_t {
    fn from(signal: Signal) -> Self {
        Self { handle: signal.0 }
    }
}

impl Signal {
    /// The GPU's own ticks for the last packet that completed this signal.
    pub fn raw_times(self) -> [u64; 2] {
        [self.field(offset_of!(amd_signal_t, start_ts)), self.field(offset_of!(amd_signal_t, end_ts))]
    }

    pub fn is_hardware_doorbell(self) -> bool {
        let kind = self.field(offset_of!(amd_signal_t, kind)) as i64;
        [AMD_SIGNAL_KIND_DOORBELL, AMD_SIGNAL_KIND_LEGACY_DOORBELL].map(i64::from).contains(&kind)
    }

    fn field(self, offset: usize) -> u64 {
        // SAFETY: a signal's handle is the address of its `amd_signal_t`, whose layout the firmware fixes.
        unsafe { AtomicU64::from_ptr((self.0 as usize + offset) as *mut u64) }.load(Acquire)
    }
}

impl Runtime {
    pub fn create_signal(&self, value: i64, attributes: u32) -> Option<Signal> {
        let mut signal = hsa_signal_t::default();
        // SAFETY: no consumers are listed, and `signal` is there to be written.
        let status = unsafe { (self.api.hsa_amd_signal_create)(value, 0, ptr::null(), attributes.into(), &mut signal) };
        (status == HSA_STATUS_SUCCESS).then_some(Signal(signal.handle))
    }

    pub fn destroy_signal(&self, signal: Signal) {
        // SAFETY: a `Signal` is alive.
        unsafe { (self.api.hsa_signal_destroy)(signal.into()) };
    }

    pub fn load(&self, signal: Signal) -> i64 {
        // SAFETY: a `Signal` is alive.
        unsafe { (self.api.hsa_signal_load_scacquire)(signal.into()) }
    }

    pub fn store(&self, signal: Signal, value: i64) {
        // SAFETY: a `Signal` is alive.
        unsafe { (self.api.hsa_signal_store_screlease)(signal.into(), value) }
    }

    /// Stores without waking anyone.
    pub fn reset(&self, signal: Signal, value: i64) {
        // SAFETY: a `Signal` is alive.
        unsafe { (self.api.hsa_signal_silent_store_relaxed)(signal.into(), value) }
    }

    /// Zeros if the runtime cannot tell.
    #[inline]
    pub fn dispatch_times(&self, agent: hsa_agent_t, signal: Signal) -> Times {
        let mut times = Times::default();
        // SAFETY: a `Signal` is alive, and the runtime checks the agent.
        unsafe { (self.api.hsa_amd_profiling_get_dispatch_time)(agent, signal.into(), &mut times) };
        times
    }

    /// A finished copy's start and end, in nanoseconds.
    pub fn copy_times(&self, signal: Signal) -> Option<[u64; 2]> {
        let mut times = hsa_amd_profiling_async_copy_time_t::default();
        // SAFETY: a `Signal` is alive.
        let status = unsafe { (self.api.hsa_amd_profiling_get_async_copy_time)(signal.into(), &mut times) };
        (status == HSA_STATUS_SUCCESS).then(|| [times.start, times.end].map(|ticks| self.nanoseconds(ticks)))
    }

    /// Has copy engines write their times into completion signals.
    pub fn time_copies(&self) {
        // SAFETY: it has no preconditions.
        unsafe { (self.api.hsa_amd_profiling_async_copy_enable)(true) };
    }

    /// Has the runtime's thread call `handler` whenever `signal` meets the condition, until the handler returns false.
    pub fn watch<F>(&self, signal: Signal, condition: hsa_signal_condition_t, value: i64, handler: F) -> hsa_status_t
    where
        F: FnMut(i64) -> bool + Send + 'static,
    {
        unsafe extern "C" fn run<F: FnMut(i64) -> bool>(value: i64, handler: *mut c_void) -> bool {
            // SAFETY: this is the box below, and the runtime does not call again after `false`.
            let mut handler = unsafe { Box::from_raw(handler.cast::<F>()) };
            handler(value).then(|| std::mem::forget(handler)).is_some()
        }
        let (register, handler) = (self.api.hsa_amd_signal_async_handler, Box::into_raw(Box::new(handler)));
        // SAFETY: a `Signal` is alive, and the box is `run`'s only if the runtime accepts it.
        unsafe {
            let status = register(signal.into(), condition, value, Some(run::<F>), handler.cast());
            if status != HSA_STATUS_SUCCESS {
                drop(Box::from_raw(handler));
            }
            status
        }
    }
}
