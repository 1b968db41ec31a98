//! How the back end gets into a process.
#![allow(unsafe_code)]

use std::env;
use std::ffi::c_void;
use std::path::PathBuf;

use rocprof_recorder::library::Library;
use rocprof_recorder::{Recorder, guest};
use rocprof_records::{Runtime, Traced, Vendor};

use crate::backend::{BACKEND, Backend};
use crate::cuda::{Cupti, Driver};
use crate::{callbacks, flush};

/// The driver loads the library that this names when it starts.
const CUDA_VARIABLE: &str = "CUDA_INJECTION64_PATH";
const NVTX_VARIABLE: &str = "NVTX_INJECTION64_PATH";

fn own_path() -> Option<PathBuf> {
    std::path::absolute(Library::path_containing(own_path as *const c_void)?).ok()
}

/// Asks CUDA and NVTX to load this library, unless another tool has asked first.
///
/// # Safety
/// No other thread may be using the environment.
pub unsafe fn advertise() {
    let Some(path) = own_path() else { return };
    for (variable, is_wanted) in [(CUDA_VARIABLE, true), (NVTX_VARIABLE, rocprof_markers::is_wanted())] {
        if is_wanted && env::var_os(variable).is_none_or(|value| value.is_empty()) {
            // SAFETY: the caller vouches for it.
            unsafe { env::set_var(variable, &path) };
        }
    }
}

/// At exit, says so if the driver was told to load another tool in our place.
pub fn explain_absence() {
    if BACKEND.get().is_none()
        && let Some(other) = other_tool(CUDA_VARIABLE)
        && Library::find_loaded("libcuda.so").is_some()
    {
        guest::warn(&format!("CUDA was not traced: it loads one tool, and {CUDA_VARIABLE} names {other:?}"));
    }
}

fn other_tool(variable: &str) -> Option<PathBuf> {
    let named = PathBuf::from(env::var_os(variable)?);
    (named.file_name() != own_path()?.file_name()).then_some(named)
}

/// Called by the driver while it starts. If tracing cannot start, the program runs on and the run counts as failed.
pub fn initialize() {
    let Some(recorder) = rocprof_recorder::start().filter(|_| BACKEND.get().is_none()) else { return };
    let refuse = |message: &str| {
        recorder.warn(message);
        recorder.count_lost_events(1);
    };
    let not_traced = |error: &String| refuse(&format!("CUDA is not traced: {error}"));
    if !recorder.settings.counters.is_empty() {
        refuse("pmc: counters are not supported on NVIDIA GPUs; kernels are traced without them");
    }
    if let Some(backend) = BACKEND.get_or_init(|| connect(recorder).inspect_err(not_traced).ok())
        && start(backend).inspect_err(not_traced).is_err()
    {
        backend.cupti.unsubscribe();
    }
    let trace = recorder.settings.trace;
    if trace.has(Traced::HIP_API | Traced::HSA_API) && !trace.has(Traced::CUDA_API) {
        recorder.warn("this program uses CUDA, whose calls --cuda-api traces");
    }
    if let Some(other) = other_tool(NVTX_VARIABLE).filter(|_| rocprof_markers::is_wanted()) {
        recorder.warn(&format!("NVTX ranges are not traced: {NVTX_VARIABLE} names {other:?}"));
    }
}

fn connect(recorder: &'static Recorder) -> Result<Backend, String> {
    let driver = Driver::find()?;
    let (major, minor) = driver.version();
    let cupti = Cupti::claim(major, callbacks::on_event);
    let tracer = cupti.as_ref().map_or("no CUPTI", |cupti| &cupti.description);
    let description = recorder.text(&format!("CUDA {major}.{minor} driver, {tracer}"));
    recorder.define(&Runtime { vendor: Vendor::NVIDIA, description }, &[]);
    let (gpus_described, (launches, buffers, calls, graphs, operations)) = (std::sync::Once::new(), Default::default());
    Ok(Backend { recorder, cupti: cupti?, driver, gpus_described, launches, buffers, calls, graphs, operations })
}

fn start(backend: &'static Backend) -> Result<(), String> {
    callbacks::enable(backend)?;
    guest::spawn("rocprof-cupti", || flush::periodically(backend)).map_err(|error| format!("no thread: {error}"))?;
    // SAFETY: the library is never unloaded. Handlers run last to first, so ours runs before CUPTI's.
    unsafe { libc::atexit(flush::at_exit) };
    backend.recorder.on_exit(flush::publish_rest);
    Ok(())
}
