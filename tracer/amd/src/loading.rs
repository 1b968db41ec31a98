//! Getting the HSA runtime to load us, and installing the hooks when it does.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{OsString, c_void};
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use hsa_sys::{HSA_STATUS_ERROR, HSA_STATUS_SUCCESS, Tables, hsa_status_t};
use rocprof_recorder::Recorder;
use rocprof_recorder::guest::guard;
use rocprof_recorder::library::{Library, next_function};
use rocprof_records::{Traced, Vendor};

use crate::agents::Agents;
use crate::runtime::Runtime;
use crate::{Backend, copies, hip, hsa_api, queue, symbols, timing};

static BACKEND: AtomicPtr<Backend> = AtomicPtr::new(std::ptr::null_mut());

/// The back end, for hooks: they are installed only once it exists.
#[inline]
pub(crate) fn backend() -> &'static Backend {
    // SAFETY: `install` stores a leaked box before any hook can be called, and it is never cleared.
    unsafe { &*BACKEND.load(Acquire) }
}

fn loaded() -> Option<&'static Backend> {
    (!BACKEND.load(Acquire).is_null()).then(backend).filter(|backend| !backend.unloaded.load(Relaxed))
}

/// Puts us on the runtime's list of tools, after any that are there. ROCm 5.2 looks nowhere else.
pub fn advertise() {
    const TOOLS: &str = "HSA_TOOLS_LIB";
    // Otherwise the runtime skips the list once rocprofiler-register has a client, as it has under PyTorch.
    const ALLOW_WITH_REGISTER: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";
    let Some(path) = Library::path_containing(advertise as *const c_void) else { return };
    let mut tools = env::var_os(TOOLS).unwrap_or_default();
    let set = |name, value: OsString| {
        // SAFETY: this runs at load, before the program has threads; later only if the program changed the
        // variable, which it could not have done safely with other threads reading the environment.
        unsafe { env::set_var(name, value) }
    };
    if !tools.to_string_lossy().contains(&*path.file_name().unwrap_or_default().to_string_lossy()) {
        tools.push(if tools.is_empty() { "" } else { " " });
        tools.push(&path);
        set(TOOLS, tools);
    }
    if env::var_os(ALLOW_WITH_REGISTER).is_none_or(|value| value != "1") {
        set(ALLOW_WITH_REGISTER, "1".into());
    }
}

/// Stands in front of the runtime's `hsa_init`, since programs overwrite the list of tools.
pub fn hsa_init() -> hsa_status_t {
    type Init = unsafe extern "C" fn() -> hsa_status_t;
    let real = guard(|| {
        advertise();
        // SAFETY: that is the function's type.
        unsafe {
            next_function::<Init>(c"hsa_init")
                .or_else(|| Library::find_loaded("libhsa-runtime64")?.function(c"hsa_init"))
        }
    });
    // SAFETY: `hsa_init` has no preconditions.
    let status = real.flatten().map_or(HSA_STATUS_ERROR, |init| unsafe { init() });
    if status == HSA_STATUS_SUCCESS && loaded().is_none() {
        guard(|| {
            rocprof_recorder::start().map(|recorder| {
                recorder.warn("an HSA runtime started without our hooks, so its kernels are not traced")
            })
        });
    }
    status
}

/// # Safety
/// `root` must be the runtime's `HsaApiTable`.
pub unsafe fn on_load(root: *mut c_void) {
    let Some(recorder) = rocprof_recorder::start() else { return };
    // SAFETY: passed on from the caller.
    let outcome =
        unsafe { Tables::new(root).and_then(|tables| install(recorder, &tables, hsa_sys::image_table(root))) };
    if let Err(reason) = outcome {
        recorder.warn(&format!("this HSA runtime cannot be traced: {reason}"));
        recorder.count_lost_events(1);
    }
}

pub fn on_unload() {
    let Some(backend) = loaded() else { return };
    if backend.is_recording() {
        timing::drain(backend);
        backend.counters.stop();
        backend.harvester.stop();
        backend.queues.all().iter().for_each(|shadow| shadow.close());
    }
    backend.unloaded.store(true, Relaxed);
}

/// By the time that ROCm 7 unloads its tools, it has stopped answering their questions about times.
unsafe extern "C" fn shut_down() -> hsa_status_t {
    let backend = backend();
    if backend.is_recording() {
        guard(|| timing::catch_up(backend));
    }
    // SAFETY: the program's own call.
    unsafe { (backend.runtime.api.hsa_shut_down)() }
}

fn install(recorder: &'static Recorder, tables: &Tables, images: &mut [usize]) -> Result<(), String> {
    let mut api = tables.read();
    if let Some(first) = loaded() {
        let init = |api: &hsa_sys::Api| api.hsa_init as usize;
        let is_same = init(&first.runtime.api) == init(&api);
        return if is_same { Ok(()) } else { Err("the process has another one already".to_owned()) };
    }
    let runtime = Runtime::new(api);
    let description = recorder.text(&runtime.description());
    recorder.define(&rocprof_records::Runtime { vendor: Vendor::AMD, description }, &[]);
    let agents = Agents::discover(&runtime, recorder);
    let (symbols, queues, program_signals, harvester) = Default::default();
    let unloaded = AtomicBool::new(false);
    let backend: &Backend = Box::leak(Box::new(Backend {
        recorder,
        runtime,
        agents,
        symbols,
        queues,
        program_signals,
        harvester,
        copies: Default::default(),
        counters: Default::default(),
        unloaded,
    }));
    let trace = recorder.settings.trace;
    if trace.has(Traced::KERNELS | Traced::HIP_ACTIVITY) || trace.has(rocprof_records::Traced::HSA_ACTIVITY) {
        timing::start(backend).map_err(|error| format!("no thread could be started: {error}"))?;
        recorder.on_exit(|| _ = loaded().map(timing::drain));
        api.hsa_shut_down = shut_down;
    }
    if trace.has(Traced::KERNELS | Traced::HIP_ACTIVITY) {
        recorder.on_exit(|| _ = loaded().map(|backend| backend.counters.stop()));
        queue::hook(&mut api);
        timing::hook(&mut api);
    }
    symbols::hook(&mut api);
    hip::hook(recorder, &mut api);
    if trace.has(rocprof_records::Traced::HSA_ACTIVITY) || trace.has(rocprof_records::Traced::GRAPHS) {
        copies::hook(&mut api);
    }
    if trace.has(rocprof_records::Traced::HSA_API) {
        hsa_api::hook(&mut api);
        hsa_api::hook_images(images);
    }
    let runtime_file = Library::path_containing(backend.runtime.api.hsa_init as *const c_void);
    rocprof_markers::roctx::attach(runtime_file.as_deref().and_then(Path::parent));
    BACKEND.store(std::ptr::from_ref(backend).cast_mut(), Release);
    tables.write(&api);
    Ok(())
}
