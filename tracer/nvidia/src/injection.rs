//! How the back end gets into a process.
#![allow(unsafe_code)]

use std::env;
use std::path::{Path, PathBuf};

use rocprof_recorder::library::Library;
use rocprof_recorder::{ExitStage, OUR_PATH, Recorder, guest};
use rocprof_records::{Runtime, Traced, Vendor};

use crate::backend::{BACKEND, Backend};
use crate::cuda::{Cupti, Driver};
use crate::{callbacks, flush};

/// The driver loads the library that this names when it starts.
const CUDA_VARIABLE: &str = "CUDA_INJECTION64_PATH";
const NVTX_VARIABLE: &str = "NVTX_INJECTION64_PATH";

/// Asks CUDA and NVTX to load this library, unless the command or another tool has set their variables.
pub fn advertise() {
    let Some(path) = &*OUR_PATH else { return };
    for (variable, is_wanted) in [(CUDA_VARIABLE, true), (NVTX_VARIABLE, rocprof_markers::is_wanted())] {
        if is_wanted && env::var_os(variable).is_none_or(|value| value.is_empty()) {
            guest::set_variable(variable, path.as_ref());
        }
    }
}

/// At exit, says so if the driver was not told to load us.
pub fn explain_absence() {
    if BACKEND.get().is_none()
        && let Some(reason) = why_not_loaded(CUDA_VARIABLE)
        && Library::find_loaded("libcuda.so").is_some()
    {
        // Importing PyTorch loads the driver too, but only starting CUDA opens this device.
        let descriptors = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        let has_started =
            descriptors.filter_map(|it| it.path().read_link().ok()).any(|it| it == Path::new("/dev/nvidia-uvm"));
        (if has_started { rocprof_recorder::give_up } else { guest::warn })(&format!("CUDA was not traced: {reason}"));
    }
}

fn why_not_loaded(variable: &str) -> Option<String> {
    match env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from) {
        Some(tool) => (!is_ours(&tool)).then(|| format!("it loads one tool, and {variable} names {tool:?}")),
        None => Some(format!("{variable} is not set to {:?}", OUR_PATH.as_ref()?)),
    }
}

fn is_ours(library: &Path) -> bool {
    OUR_PATH.as_ref().is_some_and(|ours| ours.file_name() == library.file_name())
}

/// Called by the driver while it starts. If tracing cannot start, the program runs on and the run counts as failed.
pub fn initialize() {
    let Some(recorder) = rocprof_recorder::start().filter(|_| BACKEND.get().is_none()) else { return };
    let not_traced = |error: &String| recorder.report_loss(&format!("CUDA is not traced: {error}"));
    if !recorder.settings.counters.is_empty() {
        recorder.report_loss("pmc: counters are not supported on NVIDIA GPUs; kernels are traced without them");
    }
    if let Some(backend) = BACKEND.get_or_init(|| connect(recorder).inspect_err(not_traced).ok())
        && start(backend).inspect_err(not_traced).is_err()
    {
        backend.cupti.unsubscribe();
    }
    let trace = recorder.settings.trace;
    if trace.has(Traced::MEMORY) {
        recorder.report_loss("cannot check for leaks: --memory-trace does not see CUDA's allocations");
    }
    if trace.has(Traced::HIP_API | Traced::HSA_API) && !trace.has(Traced::CUDA_API) {
        recorder.warn("this program uses CUDA, whose calls --cuda-api traces");
    }
    if let Some(reason) = why_not_loaded(NVTX_VARIABLE).filter(|_| rocprof_markers::is_wanted()) {
        recorder.warn(&format!("NVTX ranges are not traced: {reason}"));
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
    backend.recorder.on_exit(|stage| {
        if stage != ExitStage::Sudden {
            flush::publish_rest()
        }
    });
    Ok(())
}
