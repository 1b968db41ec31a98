//! A shadow's doorbell: an ordinary signal of the runtime's.
//!
//! Stores from the host are hooked and never reach it. A kernel that enqueues work writes it directly, and
//! the runtime's signal thread then calls us.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use hsa_sys::{HSA_SIGNAL_CONDITION_NE, HSA_STATUS_SUCCESS, hsa_signal_value_t};

use super::Shadow;
use crate::runtime::{Runtime, Signal};

/// No packet has this index.
const QUIET: i64 = i64::MAX;

pub fn create(runtime: &Runtime) -> Option<Signal> {
    runtime.create_signal(QUIET, 0)
}

/// Whether the runtime will tell us when something other than a hooked call rings.
pub fn watch(shadow: &Arc<Shadow>) -> bool {
    let (api, reference) = (&shadow.backend.runtime.api, Arc::into_raw(shadow.clone()).cast_mut().cast());
    // SAFETY: the handler owns the reference, and gives it up when it asks not to be called again.
    let status = unsafe {
        (api.hsa_amd_signal_async_handler)(
            shadow.doorbell.into(),
            HSA_SIGNAL_CONDITION_NE,
            QUIET,
            Some(rung),
            reference,
        )
    };
    status == HSA_STATUS_SUCCESS
}

/// Wakes the handler for the last time. The runtime keeps a watched signal until its handler is done.
pub fn retire(shadow: &Shadow) {
    shadow.backend.runtime.store(shadow.doorbell, 0);
    shadow.backend.runtime.destroy_signal(shadow.doorbell);
}

unsafe extern "C" fn rung(_: hsa_signal_value_t, reference: *mut c_void) -> bool {
    // SAFETY: this is the reference that `watch` made.
    let shadow = unsafe { Arc::from_raw(reference.cast::<Shadow>()) };
    // Under the lock, so that the store of `retire` cannot be overwritten.
    let is_open = shadow.lock().as_ref().map(|_| shadow.backend.runtime.reset(shadow.doorbell, QUIET)).is_some();
    if is_open {
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        shadow.ring();
        std::mem::forget(shadow);
    }
    is_open
}
