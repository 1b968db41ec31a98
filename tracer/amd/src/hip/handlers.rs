//! Works around two faults in HIP's signal handlers that only a tracer sets off. Both need to know why a handler
//! was registered, so those that matter are wrapped.
//!
//! - When a graph launch completes, HIP 7 drops the launch's reference to the executable graph and then reads
//!   kernel names from it (ROCm/rocm-systems pull request 6897). The program's own reference must outlive that, so
//!   `hipGraphExecDestroy` waits for the handlers that the graph's launches registered.
//! - A host function holds its stream with a signal that stays at 1 until it has run. HIP 5.2 takes that 1 for
//!   unfinished work and waits for ever, so its handler is shown 0.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::Duration;

use hsa_sys::*;
use rocprof_recorder::guest::{guard, lock};
use rocprof_recorder::library::Library;

use super::{Arguments, Hip, exports, hip};
use crate::hsa_api::Below;

/// A launch might wait for something that the program does only after the call.
const PATIENCE: Duration = Duration::from_secs(30);

static BELOW: Below = Below::new();
/// How many handlers have yet to finish, by executable graph.
static PENDING: Mutex<BTreeMap<u64, usize>> = Mutex::new(BTreeMap::new());
static FINISHED: Condvar = Condvar::new();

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

#[derive(Clone, Copy)]
pub enum GraphUse {
    Launch,
    Destroy,
}

impl GraphUse {
    pub fn of(hip: &Hip, name: &str) -> Option<Self> {
        let found = match name {
            "hipGraphLaunch" => Self::Launch,
            "hipGraphExecDestroy" => Self::Destroy,
            _ => return None,
        };
        // It came with HIP 7.
        exports(&hip.library, c"hipLaunchKernelExC").then_some(found)
    }

    /// # Safety
    /// `arguments` must be those of this call.
    pub unsafe fn enter(self, hip: &Hip, arguments: Arguments) {
        // SAFETY: both functions take the executable graph first.
        let graph = unsafe { arguments.word(0) };
        if let Self::Launch = self {
            return CAUSE.set(Cause { graph: Some(graph), held: None });
        }
        let waited = FINISHED.wait_timeout_while(lock(&PENDING), PATIENCE, |pending| pending.contains_key(&graph));
        if waited.is_ok_and(|(_, wait)| wait.timed_out()) {
            hip.recorder.warn("a graph was destroyed while it ran; HIP 7 can crash when it ends, if calls are traced");
        }
    }

    pub fn exit(self) {
        CAUSE.set(NO_CAUSE);
    }
}

struct Handler {
    function: unsafe extern "C" fn(hsa_signal_value_t, *mut c_void) -> bool,
    argument: *mut c_void,
    cause: Cause,
}

impl Drop for Handler {
    fn drop(&mut self) {
        let Some(graph) = self.cause.graph else { return };
        let mut pending = lock(&PENDING);
        if let Some(more @ 2..) = pending.remove(&graph) {
            pending.insert(graph, more - 1);
        }
        FINISHED.notify_all();
    }
}

pub fn hook(api: &mut Api) {
    BELOW.set(api);
    api.hsa_amd_signal_async_handler = register;
    api.hsa_signal_load_relaxed = load;
}

unsafe extern "C" fn load(signal: hsa_signal_t) -> hsa_signal_value_t {
    // SAFETY: the program's own call, and `BELOW` was set with the hook.
    if CAUSE.get().held == Some(signal.handle) { 0 } else { unsafe { (BELOW.get().hsa_signal_load_relaxed)(signal) } }
}

/// HIP 5.2 is the release without `hipRegisterTracerCallback`.
fn is_hip_5_2s(function: hsa_amd_signal_handler) -> bool {
    static IS_5_2: OnceLock<bool> = OnceLock::new();
    hip().zip(function).is_some_and(|(hip, function)| {
        *IS_5_2.get_or_init(|| !exports(&hip.library, c"hipRegisterTracerCallback"))
            && Library::path_containing(function as *const c_void).as_ref() == Some(&hip.library.path)
    })
}

unsafe extern "C" fn register(
    signal: hsa_signal_t,
    condition: hsa_signal_condition_t,
    value: hsa_signal_value_t,
    function: hsa_amd_signal_handler,
    argument: *mut c_void,
) -> hsa_status_t {
    let mut cause = CAUSE.get();
    if (condition, value) == (HSA_SIGNAL_CONDITION_LT, 2) && guard(|| is_hip_5_2s(function)) == Some(true) {
        cause.held = Some(signal.handle);
    }
    // SAFETY: `BELOW` was set with the hook. This is the program's own call, or the same with `run` around its
    // handler, which then owns the box.
    unsafe {
        let register = BELOW.get().hsa_amd_signal_async_handler;
        let Some(function) = function.filter(|_| cause != NO_CAUSE) else {
            return register(signal, condition, value, function, argument);
        };
        cause.graph.inspect(|&graph| *lock(&PENDING).entry(graph).or_default() += 1);
        let handler = Box::into_raw(Box::new(Handler { function, argument, cause }));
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
        CAUSE.set(handler.cause);
        let stays = (handler.function)(value, handler.argument);
        CAUSE.set(NO_CAUSE);
        if stays {
            std::mem::forget(handler);
        }
        stays
    }
}
