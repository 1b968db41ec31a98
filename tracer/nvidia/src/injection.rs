//! How the back end gets into a process, and what it holds once it is there.
#![allow(unsafe_code)]

use std::env;
use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use rocprof_recorder::library::Library;
use rocprof_recorder::{Recorder, guest};
use rocprof_records::{Runtime, Vendor};

use crate::activity::{self, Buffers};
use crate::callbacks;
use crate::cuda::{Cupti, Driver};
use crate::graphs::Graphs;
use crate::ledger::Note;
use crate::pump::{self, Pump};

/// The driver loads the library that this names when it starts.
const CUDA_VARIABLE: &str = "CUDA_INJECTION64_PATH";
const NVTX_VARIABLE: &str = "NVTX_INJECTION64_PATH";

static INJECTED: AtomicBool = AtomicBool::new(false);
static BACKEND: OnceLock<Backend> = OnceLock::new();

pub struct Backend {
    pub recorder: &'static Recorder,
    pub cupti: Cupti,
    pub driver: Driver,
    /// What launching threads have noted since the pump last looked.
    pub notes: Mutex<Vec<Note>>,
    pub buffers: Buffers,
    pub graphs: Mutex<Graphs>,
    pub pump: Mutex<Pump>,
}

/// The back end, unless its recorder has finished or is that of the parent of a `fork`.
#[inline]
pub fn backend() -> Option<&'static Backend> {
    BACKEND.get().filter(|backend| rocprof_recorder::get().is_some_and(|ours| std::ptr::eq(ours, backend.recorder)))
}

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
    if !INJECTED.load(Relaxed)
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
    let Some(recorder) = rocprof_recorder::start().filter(|_| !INJECTED.swap(true, Relaxed)) else { return };
    let refuse = |message: &str| {
        recorder.warn(message);
        recorder.count_lost_events(1);
    };
    if !recorder.settings().counters.is_empty() {
        refuse("pmc: counters are not supported on NVIDIA GPUs; kernels are traced without them");
    }
    if let Err(error) = start(recorder) {
        BACKEND.get().inspect(|backend| backend.cupti.unsubscribe());
        refuse(&format!("CUDA is not traced: {error}"));
    }
    let trace = recorder.settings().trace;
    if (trace.hip_api || trace.hsa_api) && !trace.cuda_api {
        recorder.warn("this program uses CUDA, whose calls --cuda-api traces");
    }
    if let Some(other) = other_tool(NVTX_VARIABLE).filter(|_| rocprof_markers::is_wanted()) {
        recorder.warn(&format!("NVTX ranges are not traced: {NVTX_VARIABLE} names {other:?}"));
    }
}

fn start(recorder: &'static Recorder) -> Result<(), String> {
    let driver = Driver::find()?;
    let (major, minor) = driver.version();
    let cupti = Cupti::claim(major, callbacks::on_event);
    let tracer = cupti.as_ref().map_or("no CUPTI", |cupti| &cupti.description);
    let description = recorder.text(&format!("CUDA {major}.{minor} driver, {tracer}"));
    recorder.define(&Runtime { vendor: Vendor::NVIDIA, description }, &[]);
    let (cupti, (notes, buffers, graphs, pump)) = (cupti?, Default::default());
    let backend = BACKEND.get_or_init(|| Backend { recorder, cupti, driver, notes, buffers, graphs, pump });
    activity::start(backend)?;
    pump::start(backend)?;
    callbacks::start(backend);
    Ok(())
}
