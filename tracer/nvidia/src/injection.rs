//! How the back end gets into a process.
#![allow(unsafe_code)]

use std::env;
use std::ffi::c_void;
use std::path::{Path, PathBuf};

use rocprof_recorder::library::{Library, loaded_files};
use rocprof_recorder::{ExitStage, OUR_PATH, Recorder, guest};
use rocprof_records::{Runtime, Traced, Vendor};

use crate::backend::{BACKEND, Backend, backend};
use crate::counters::Counters;
use crate::cuda::{Cupti, Driver, MULTIPLE_SUBSCRIBERS};
use crate::gate::Gate;
use crate::memory::Memory;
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
    if let Some(backend) = BACKEND.get_or_init(|| connect(recorder).inspect_err(not_traced).ok())
        && start(backend).inspect_err(not_traced).is_err()
    {
        backend.cupti.unsubscribe();
    }
    let trace = recorder.settings.trace;
    if trace.has(Traced::HIP_API | Traced::HSA_API) && !trace.has(Traced::CUDA_API) {
        recorder.warn("this program uses CUDA, whose calls --cuda-api traces");
    }
    if let Some(reason) = why_not_loaded(NVTX_VARIABLE).filter(|_| rocprof_markers::is_wanted()) {
        recorder.warn(&format!("NVTX ranges are not traced: {reason}"));
    }
}

/// Passes on the program's own call of `cuptiSubscribe`, in order to say why its profiler will see nothing.
///
/// # Safety
/// The arguments must suit that function.
pub unsafe fn subscribe_for_program(subscriber: *mut c_void, callback: *mut c_void, data: *mut c_void) -> u32 {
    const NOT_INITIALIZED: u32 = 15;
    type Subscribe = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_void) -> u32;
    // We load a copy of our own only before the program's, so the last one is that which it meant.
    let is_cupti =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libcupti"));
    let path = guest::guard(|| loaded_files().into_iter().map(|file| file.path).rfind(is_cupti)).flatten();
    // SAFETY: that is the function's type, and the caller vouches for the arguments.
    let status = unsafe {
        let subscribe = path.and_then(|path| Library::open(&path)?.function::<Subscribe>(c"cuptiSubscribe"));
        subscribe.map_or(NOT_INITIALIZED, |subscribe| subscribe(subscriber, callback, data))
    };
    if let Some(backend) = backend().filter(|_| status == MULTIPLE_SUBSCRIBERS) {
        guest::guard(|| {
            backend.recorder.warn(
            "the program's own profiler, such as torch.profiler, will record no kernels: CUPTI takes one client, and \
             this trace is using it",
        )
        });
    }
    status
}

fn connect(recorder: &'static Recorder) -> Result<Backend, String> {
    let driver = Driver::find()?;
    let (major, minor) = driver.version();
    let cupti = Cupti::claim(major, callbacks::on_event);
    let tracer = cupti.as_ref().map_or("no CUPTI", |cupti| &cupti.description);
    let description = recorder.text(&format!("CUDA {major}.{minor} driver, {tracer}"));
    recorder.define(&Runtime { vendor: Vendor::NVIDIA, description }, &[]);
    let (gpus_described, (launches, activities, buffers, calls, graphs, operations)) =
        (std::sync::Once::new(), Default::default());
    let (cupti, settings) = (cupti?, &recorder.settings);
    Ok(Backend {
        selection: Default::default(),
        gate: Gate::new(recorder),
        counters: (!settings.counters.is_empty()).then(|| Counters::new(recorder, cupti.library.clone())),
        memory: settings.trace.has(Traced::MEMORY).then(Memory::new),
        recorder,
        cupti,
        driver,
        gpus_described,
        launches,
        activities,
        buffers,
        calls,
        graphs,
        operations,
    })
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
