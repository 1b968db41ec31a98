//! HIP's calls and the activity that it reports.
//!
//! HIP tells a tool of each call through one of two interfaces: `tracer_callback` from ROCm 5.3 on, and `legacy`
//! before. Both end in `call`. Nothing is registered unless the run needs it.
#![allow(unsafe_code)]

mod activity;
mod call;
mod functions;
mod handlers;
mod layout;
mod legacy;
mod slot;
mod streams;
mod tracer_callback;

use std::ffi::CStr;
use std::sync::OnceLock;

pub use functions::{Arguments, volume};
use hsa_sys::hsa_status_t;
use rocprof_recorder::Recorder;
use rocprof_recorder::guest::guard;
use rocprof_recorder::library::Library;

use crate::loading::backend;

const LIBRARY: &str = "libamdhip64";

/// The program's copy of HIP.
pub struct Hip {
    pub library: Library,
    pub recorder: &'static Recorder,
    /// Read at the first call, when HIP is sure to have started.
    functions: OnceLock<Vec<functions::Function>>,
    streams: streams::Streams,
    activity: Option<activity::Reports>,
    memory: Option<crate::memory::Ledger>,
}

static HIP: OnceLock<Hip> = OnceLock::new();

/// `None` until we are attached, and in a forked child.
#[inline]
pub fn hip() -> Option<&'static Hip> {
    HIP.get().filter(|hip| !hip.recorder.is_inherited())
}

/// HIP starts HSA before it reports its first call, so attaching as HSA starts misses nothing. If something else
/// started HSA, and HIP is loaded later, it still calls `hsa_init`.
pub fn hook(recorder: &'static Recorder, api: &mut hsa_sys::Api) {
    unsafe extern "C" fn hsa_init() -> hsa_status_t {
        guard(|| attach(backend().recorder));
        // SAFETY: it has no preconditions.
        unsafe { (backend().runtime.api.hsa_init)() }
    }
    let trace = recorder.settings.trace;
    if trace.has(rocprof_records::Traced::HIP_API)
        || trace.has(rocprof_records::Traced::MEMORY)
        || trace.has(rocprof_records::Traced::GRAPHS)
    {
        api.hsa_init = hsa_init;
        handlers::hook(api);
        attach(recorder);
        recorder.on_exit(finish);
    }
}

fn attach(recorder: &'static Recorder) {
    let Some(library) = HIP.get().is_none().then(|| Library::find_loaded(LIBRARY)).flatten() else { return };
    let trace = recorder.settings.trace;
    let new = Hip {
        activity: trace.has(rocprof_records::Traced::HIP_ACTIVITY).then(|| activity::Reports::new(&library)),
        memory: trace.has(rocprof_records::Traced::MEMORY).then(|| crate::memory::Ledger::new(&library)),
        functions: OnceLock::new(),
        streams: Default::default(),
        library,
        recorder,
    };
    if let (Ok(()), Some(hip)) = (HIP.set(new), hip())
        && tracer_callback::register(hip).or_else(|| legacy::register(hip)).is_none()
    {
        hip.give_up("it has no tracing interface that this release knows");
    }
}

/// Releases are told apart by the functions that they have.
fn exports(library: &Library, name: &CStr) -> bool {
    // SAFETY: the function is never called.
    unsafe { library.function::<extern "C" fn()>(name) }.is_some()
}

impl Hip {
    fn give_up(&self, reason: &str) {
        self.recorder.warn(&format!("the calls of {} cannot be traced: {reason}", self.library.path.display()));
        self.recorder.count_lost_events(1);
    }
}

fn finish() {
    match hip() {
        Some(hip) => {
            slot::check(hip);
            hip.activity.as_ref().inspect(|reports| reports.wait(hip));
        }
        None => _ = rocprof_recorder::get().inspect(|it| it.warn("no HIP call was traced: HIP was never started")),
    }
}
