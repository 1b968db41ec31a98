//! Works around a use after free in HIP 7 that any tracer callback sets off (ROCm/rocm-systems pull request 6897).
//!
//! When a graph launch completes, HIP's signal handler drops the launch's reference to the executable graph and
//! then reads kernel names from it. So the program's own reference must outlive that handler: we make
//! `hipGraphExecDestroy` wait for the handlers that the graph's launches registered.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use hsa_sys::*;
use rocprof_recorder::guest::lock;

use super::{Arguments, Hip};
use crate::hsa_api::Below;

/// A launch might wait for something that the program does only after the call.
const PATIENCE: Duration = Duration::from_secs(30);

static BELOW: Below = Below::new();
/// How many handlers have yet to finish, by executable graph.
static PENDING: Mutex<BTreeMap<u64, usize>> = Mutex::new(BTreeMap::new());
static FINISHED: Condvar = Condvar::new();

thread_local! {
    /// The executable graph that this thread is launching, or running a handler for.
    static SERVING: Cell<Option<u64>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub enum Use {
    Launch,
    Destroy,
}

impl Use {
    pub fn of(hip: &Hip, name: &str) -> Option<Self> {
        let found = match name {
            "hipGraphLaunch" => Self::Launch,
            "hipGraphExecDestroy" => Self::Destroy,
            _ => return None,
        };
        // SAFETY: it is never called. It came with HIP 7.
        unsafe { hip.library.function::<extern "C" fn()>(c"hipLaunchKernelExC") }.map(|_| found)
    }

    /// # Safety
    /// `arguments` must be those of this call.
    pub unsafe fn enter(self, hip: &Hip, arguments: Arguments) {
        // SAFETY: both functions take the executable graph first.
        let graph = unsafe { arguments.word(0) };
        if let Self::Launch = self {
            return SERVING.set(Some(graph));
        }
        let waited = FINISHED.wait_timeout_while(lock(&PENDING), PATIENCE, |pending| pending.contains_key(&graph));
        if waited.is_ok_and(|(_, wait)| wait.timed_out()) {
            hip.recorder.warn("a graph was destroyed while it ran; HIP 7 can crash when it ends, if calls are traced");
        }
    }

    pub fn exit(self) {
        SERVING.set(None);
    }
}

struct Handler {
    function: unsafe extern "C" fn(hsa_signal_value_t, *mut c_void) -> bool,
    argument: *mut c_void,
    graph: u64,
}

impl Drop for Handler {
    fn drop(&mut self) {
        let mut pending = lock(&PENDING);
        if let Some(more @ 2..) = pending.remove(&self.graph) {
            pending.insert(self.graph, more - 1);
        }
        FINISHED.notify_all();
    }
}

pub fn hook(api: &mut Api) {
    BELOW.set(api);
    api.hsa_amd_signal_async_handler = register;
}

unsafe extern "C" fn register(
    signal: hsa_signal_t,
    condition: hsa_signal_condition_t,
    value: hsa_signal_value_t,
    function: hsa_amd_signal_handler,
    argument: *mut c_void,
) -> hsa_status_t {
    // SAFETY: `BELOW` was set with the hook. This is the program's own call, or the same with `run` around its
    // handler, which then owns the box.
    unsafe {
        let register = BELOW.get().hsa_amd_signal_async_handler;
        let Some((graph, function)) = SERVING.get().zip(function) else {
            return register(signal, condition, value, function, argument);
        };
        *lock(&PENDING).entry(graph).or_default() += 1;
        let handler = Box::into_raw(Box::new(Handler { function, argument, graph }));
        let status = register(signal, condition, value, Some(run), handler.cast());
        if status != HSA_STATUS_SUCCESS {
            drop(Box::from_raw(handler));
        }
        status
    }
}

unsafe extern "C" fn run(value: hsa_signal_value_t, handler: *mut c_void) -> bool {
    // SAFETY: this is the box that `register` made, and the runtime does not call again after `false`.
    unsafe {
        let handler = Box::from_raw(handler.cast::<Handler>());
        // A handler that finds its work unfinished registers another.
        SERVING.set(Some(handler.graph));
        let stays = (handler.function)(value, handler.argument);
        SERVING.set(None);
        if stays {
            std::mem::forget(handler);
        }
        stays
    }
}
