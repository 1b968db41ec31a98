//! Creating and destroying queues. The runtime makes the real queue from the program's own arguments, so
//! its priority, CU mask and ring memory are what the program asked for.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};

use hsa_sys::*;
use rocprof_recorder::guest::{guard, lock};
use rocprof_records::{Caveats, Queue};

use super::forwarder::Forwarder;
use super::real::RealQueue;
use super::visible::VisibleQueue;
use super::{Shadow, doorbell};
use crate::Backend;
use crate::agents::Gpu;
use crate::loading::backend;
use crate::timing::Timer;

/// Makes finding or counting a cooperative queue's one shadow a single step.
static SHARING: Mutex<()> = Mutex::new(());

pub unsafe extern "C" fn create(
    agent: hsa_agent_t,
    size: u32,
    kind: hsa_queue_type32_t,
    callback: QueueErrorCallback,
    data: *mut c_void,
    scratch: u32,
    lds: u32,
    queue: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    let (backend, (callback, data)) = (backend(), translating(callback, data));
    // SAFETY: the program's own call; on success it wrote a queue.
    unsafe {
        let status = (backend.runtime.api.hsa_queue_create)(agent, size, kind, callback, data, scratch, lds, queue);
        if status == HSA_STATUS_SUCCESS {
            *queue = shadow_or_real(backend, agent, *queue);
        }
        status
    }
}

/// HIP's route from ROCm 10 on. Some of the queues can succeed while the call fails.
pub unsafe extern "C" fn create_many(
    agent: hsa_agent_t,
    all: *mut hsa_amd_queue_create_desc_t,
    count: u32,
) -> hsa_status_t {
    let backend = backend();
    // SAFETY: the program's own call. The layout of `all` is known only once its version is.
    unsafe {
        let create = || (backend.runtime.api.hsa_amd_queue_create)(agent, all, count);
        if all.is_null() || count == 0 {
            return create();
        }
        if (*all).version != HSA_AMD_QUEUE_CREATE_DESC_VERSION {
            report_untraced("it was created with a descriptor newer than this release");
            return create();
        }
        let requests = || std::slice::from_raw_parts_mut(all, count as usize);
        let asked = requests().to_vec();
        for request in requests() {
            (request.callback, request.callback_data) = translating(request.callback, request.callback_data);
            request.queue = std::ptr::null_mut();
        }
        let status = create();
        for (request, asked) in requests().iter_mut().zip(asked) {
            (request.callback, request.callback_data) = (asked.callback, asked.callback_data);
            if request.engine_type == HSA_AMD_QUEUE_ENGINE_COMPUTE && !request.queue.is_null() {
                request.queue = shadow_or_real(backend, agent, request.queue);
            }
        }
        status
    }
}

pub unsafe extern "C" fn destroy(queue: *mut hsa_queue_t) -> hsa_status_t {
    let backend = backend();
    // SAFETY: the program's own call, on the queue that it stands for.
    let destroy = |real| unsafe { (backend.runtime.api.hsa_queue_destroy)(real) };
    if !backend.is_recording() {
        // SAFETY: the program's queue is alive until now.
        return destroy(unsafe { backend.queues.by_queue(queue) }.map_or(queue, |shadow| shadow.real.pointer()));
    }
    let Some(shadow) = backend.queues.find(|shadow| shadow.visible.pointer() == queue) else { return destroy(queue) };
    let timer = guard(|| {
        let _sharing = lock(&SHARING);
        (shadow.references.fetch_sub(1, AcqRel) == 1).then(|| shadow.detach()).flatten()
    });
    let status = destroy(shadow.real.pointer());
    if let Some(timer) = timer.flatten() {
        guard(|| shadow.release(timer, true));
        // SAFETY: the program is done with the queue, and we use it only through the forwarder, which is gone.
        unsafe { shadow.visible.free(backend) };
    }
    status
}

pub fn report_untraced(reason: &str) {
    guard(|| backend().recorder.warn(&format!("a queue is not traced, so its kernels are missing: {reason}")));
}

/// # Safety
/// `queue` must be a queue that the runtime has just made for `agent`.
unsafe fn shadow_or_real(backend: &'static Backend, agent: hsa_agent_t, queue: *mut hsa_queue_t) -> *mut hsa_queue_t {
    let Some(gpu) = backend.agents.gpu(agent).filter(|_| backend.is_recording()) else { return queue };
    let shadowed = guard(|| {
        let _sharing = lock(&SHARING);
        if let Some(shared) = backend.queues.find(|shadow| shadow.real.pointer() == queue) {
            shared.references.fetch_add(1, Relaxed);
            return Ok(shared.visible.pointer());
        }
        // SAFETY: passed on from the caller.
        shadow(backend, gpu, unsafe { RealQueue::new(queue) })
    });
    shadowed.and_then(|outcome| outcome.map_err(report_untraced).ok()).unwrap_or(queue)
}

fn shadow(backend: &'static Backend, gpu: Gpu, real: RealQueue) -> Result<*mut hsa_queue_t, &'static str> {
    let (recorder, api, id) = (backend.recorder, &backend.runtime.api, real.id() as u32);
    recorder.publish(&Queue { gpu: gpu.node, id }, &[]);
    if recorder.settings.untraced_queues.contains(&backend.queues.created.fetch_add(1, Relaxed)) {
        return Err("--untraced-queues names it");
    }
    // SAFETY: the queue is alive. Firmware may read the profiling flag only once, so it is set before any packet.
    let (profiling, first_index) = unsafe {
        let status = (api.hsa_amd_profiling_set_profiler_enabled)(real.pointer(), 1);
        (status, (api.hsa_queue_load_write_index_relaxed)(real.pointer()))
    };
    if profiling != HSA_STATUS_SUCCESS {
        return Err("the runtime refused to time it");
    }
    let is_intercepted = !real.doorbell().is_hardware_doorbell();
    if is_intercepted {
        recorder.warn("another tool intercepts this program's queues; while it traces, our times are not the kernels'");
    }
    let doorbell = doorbell::create(&backend.runtime).ok_or("no signal could be made for it")?;
    let visible = VisibleQueue::new(backend, &real, doorbell, first_index).ok_or("no memory could be had for it")?;
    let caveats = Caveats::NONE.with(Caveats::UNSURE_TIMES, is_intercepted);
    let forwarder = Mutex::new(Some(Forwarder::new(first_index, Timer::new(&backend.runtime), caveats)));
    let (references, is_held_back, in_flight) = (AtomicU32::new(1), AtomicBool::new(false), Mutex::default());
    let probe = backend.counters.attach(backend, gpu);
    let shadow = Arc::new(Shadow {
        backend,
        gpu,
        id,
        visible,
        real,
        doorbell,
        references,
        forwarder,
        is_held_back,
        in_flight,
        probe,
    });
    if !backend.queues.insert(&shadow) || !doorbell::watch(&shadow) {
        shadow.close();
        return Err("the process has too many");
    }
    Ok(shadow.visible.pointer())
}

/// An error callback that is given the program's queue, not the real one.
fn translating(callback: QueueErrorCallback, data: *mut c_void) -> (QueueErrorCallback, *mut c_void) {
    unsafe extern "C" fn translate(status: hsa_status_t, real: *mut hsa_queue_t, original: *mut c_void) {
        let shadow = backend().queues.find(|shadow| shadow.real.pointer() == real);
        // SAFETY: `original` is the pair below, and the program's callback gets its own data.
        unsafe {
            let (callback, data) = *original.cast::<(QueueErrorCallback, *mut c_void)>();
            callback.inspect(|callback| callback(status, shadow.map_or(real, |shadow| shadow.visible.pointer()), data));
        }
    }
    // The pair is leaked: an error may be on its way while the queue is destroyed.
    callback.map_or((None, data), |_| (Some(translate), Box::into_raw(Box::new((callback, data))).cast()))
}
