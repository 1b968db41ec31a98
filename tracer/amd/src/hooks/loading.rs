//! Getting the HSA runtime to load us, and installing the hooks when it does.
#![allow(unsafe_code)]

use std::env;
use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use hsa_sys::{Api, HSA_STATUS_ERROR, HSA_STATUS_SUCCESS, Tables, hsa_status_t};
use rocprof_recorder::Recorder;
use rocprof_recorder::guest::{guard, set_variable};
use rocprof_recorder::library::{Library, next_function};
use rocprof_records::Traced;

use super::table::{backend, set_backend};
use super::{allocations, hip, hsa_calls, queues, signals};
use crate::backend::Backend;
use crate::hip_trace::NEEDS_CALLS;
use crate::hsa::Runtime;
use crate::poller;

/// Puts us on the runtime's list of tools, after any that are there. ROCm 5.2 looks nowhere else.
pub fn advertise() {
    const TOOLS: &str = "HSA_TOOLS_LIB";
    // Otherwise the runtime skips the list once rocprofiler-register has a client, as it has under PyTorch.
    const ALLOW_WITH_REGISTER: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";
    let Some(path) = Library::path_containing(advertise as *const c_void) else { return };
    let mut tools = env::var_os(TOOLS).unwrap_or_default();
    if !tools.to_string_lossy().contains(&*path.file_name().unwrap_or_default().to_string_lossy()) {
        tools.push(if tools.is_empty() { "" } else { " " });
        tools.push(&path);
        set_variable(TOOLS, &tools);
    }
    if env::var_os(ALLOW_WITH_REGISTER).is_none_or(|value| value != "1") {
        set_variable(ALLOW_WITH_REGISTER, "1".as_ref());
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
        let message = "an HSA runtime started without our hooks, so its kernels are not traced";
        guard(|| rocprof_recorder::start().map(|recorder| recorder.report_loss(message)));
    }
    status
}

/// # Safety
/// `root` must be the runtime's `HsaApiTable`.
pub unsafe fn on_load(root: *mut c_void) {
    let Some(recorder) = rocprof_recorder::start() else { return };
    // SAFETY: passed on from the caller.
    let outcome = unsafe {
        // The functions may already be another tool's, but the table is the runtime's own.
        let path = Library::path_containing(root).unwrap_or_default();
        Tables::new(root).and_then(|tables| install(recorder, &tables, hsa_sys::image_table(root), path))
    };
    if let Err(reason) = outcome {
        recorder.report_loss(&format!("this HSA runtime cannot be traced: {reason}"));
    }
}

pub fn on_unload() {
    let Some(backend) = loaded() else { return };
    if backend.runtime.is_recording() {
        poller::finish(backend);
        backend.services.poller.stop();
        backend.services.poller.join();
        backend.queues.all().iter().for_each(|shadow| backend.queues.close(shadow));
    }
    backend.is_unloaded.store(true, Relaxed);
}

fn loaded() -> Option<&'static Backend> {
    backend().filter(|backend| !backend.is_unloaded.load(Relaxed))
}

fn install(recorder: &'static Recorder, tables: &Tables, images: &mut [usize], path: PathBuf) -> Result<(), String> {
    let mut api = tables.read();
    if let Some(first) = loaded() {
        let init = |api: &Api| api.hsa_init as usize;
        let is_same = init(&first.runtime.api) == init(&api);
        return if is_same { Ok(()) } else { Err("the process has another one already".to_owned()) };
    }
    let runtime = Runtime::new(recorder, api, path);
    runtime.publish_agents();
    let traces_kernels = runtime.traces(Traced::KERNELS | Traced::HIP_ACTIVITY);
    let needs_poller = traces_kernels || runtime.traces(Traced::HSA_ACTIVITY);
    // Following launch calls adds a tenth to the cost of a plain kernel trace, which so goes without.
    let needs_streams =
        needs_poller && recorder.settings.rocprofv3.is_some() && recorder.settings.trace != Traced::KERNELS;
    let traces_hip = runtime.traces(NEEDS_CALLS) || needs_streams || traces_kernels && recorder.settings.whole_graphs;
    if traces_kernels {
        queues::install(&mut api);
        install_executables(&mut api);
    }
    if needs_poller {
        signals::install(&mut api);
        // By the time that ROCm 7 unloads its tools, it has stopped answering their questions about times.
        hook!(api: hsa_shut_down => |backend, call| {
            backend.runtime.is_recording().then(|| guard(|| poller::catch_up(backend)));
            call.pass_on()
        });
    }
    if runtime.traces(Traced::HSA_ACTIVITY) {
        hsa_calls::install_synchronous_copy(&mut api);
    }
    if runtime.traces(Traced::ALLOCATIONS | Traced::MEMORY) {
        allocations::install(&mut api);
    }
    if traces_hip {
        hip::install(&mut api);
    }
    let backend = Backend::new(runtime, api);
    if needs_poller {
        backend.services.poller.start("rocprof-poll", || poller::run(backend))?;
        recorder.on_exit(|stage| _ = loaded().map(|backend| poller::at_exit(backend, stage)));
    }
    set_backend(backend);
    if traces_hip {
        hip::attach(backend);
        recorder.on_exit(hip::finish);
    }
    if backend.runtime.traces(Traced::HSA_API) {
        hsa_calls::install(&mut api, images);
    }
    tables.write(&api);
    Ok(())
}

fn install_executables(api: &mut Api) {
    hook!(api: hsa_executable_freeze => |&Backend { runtime, services, .. }, call| {
        let (executable, status) = (call.arguments.0, call.pass_on());
        if status == HSA_STATUS_SUCCESS && runtime.is_recording() {
            guard(|| {
                let code_objects = runtime.traces(Traced::GRAPHS).then(|| runtime.code_objects(executable)).flatten();
                code_objects.into_iter().flatten().for_each(|image| services.graph_launches.signatures.learn(image));
                services.symbols.add(runtime, executable);
            });
        }
        status
    });
    hook!(api: hsa_executable_destroy => |&Backend { runtime, services, .. }, call| {
        runtime.is_recording().then(|| guard(|| services.symbols.remove(runtime, call.arguments.0)));
        call.pass_on()
    });
}
