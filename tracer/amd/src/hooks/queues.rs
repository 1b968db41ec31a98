//! Every HSA function that makes or takes a queue, or rings a doorbell. A queue that is not a shadow passes through.
//!
//! The runtime makes the real queue from the program's own arguments, so its priority, CU mask and ring memory are
//! what the program asked for.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use hsa_sys::*;
use rocprof_recorder::guest::guard;

use super::table::{Call, Function, backend};
use crate::backend::Backend;
use crate::hsa::{HardwareQueue, store_fence};
use crate::queue::Shadow;

/// As `hook!`, for functions that take a queue first. The body runs only for a shadow.
macro_rules! on_shadow {
    ($api:ident: $($name:ident),+ => |$shadow:pat_param, $call:ident| $body:expr) => {
        hook!($api: $($name),+ => |backend, $call| {
            // SAFETY: the program keeps its queue alive during the call.
            match unsafe { backend.queues.by_queue($call.arguments.0) } {
                Some($shadow) => $body,
                None => $call.pass_on(),
            }
        })
    };
}

/// Forwards a queue's new packets if `signal` is a shadow's doorbell, and returns whether it is.
#[inline]
pub fn ring_doorbell(backend: &Backend, (signal, value): (hsa_signal_t, i64)) -> bool {
    // SAFETY: the program keeps a queue alive while it rings its doorbell.
    let Some(shadow) = (unsafe { backend.queues.by_doorbell(signal.handle) }) else { return false };
    // HIP writes packets with non-temporal stores, and leaves this fence to the doorbell.
    store_fence();
    shadow.ring(value);
    true
}

pub fn install(api: &mut Api) {
    install_creation(api);
    on_shadow!(api: hsa_queue_load_read_index_relaxed, hsa_queue_load_read_index_scacquire =>
        |shadow, call| shadow.read_index());
    on_shadow!(api: hsa_queue_load_write_index_relaxed, hsa_queue_load_write_index_scacquire =>
        |shadow, call| shadow.program_queue.write_index().load(Acquire));
    on_shadow!(api: hsa_queue_store_write_index_relaxed, hsa_queue_store_write_index_screlease =>
        |shadow, call| shadow.program_queue.write_index().store(call.arguments.1, Release));
    on_shadow!(api: hsa_queue_store_read_index_relaxed, hsa_queue_store_read_index_screlease =>
        |shadow, call| shadow.program_queue.read_index().store(call.arguments.1, Release));
    on_shadow!(api: hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_scacquire,
        hsa_queue_add_write_index_screlease, hsa_queue_add_write_index_scacq_screl => |shadow, call| {
        shadow.reserve(|| {
            let first = shadow.program_queue.write_index().fetch_add(call.arguments.1, AcqRel);
            first..first.wrapping_add(call.arguments.1)
        })
    });
    on_shadow!(api: hsa_queue_cas_write_index_relaxed, hsa_queue_cas_write_index_scacquire,
        hsa_queue_cas_write_index_screlease, hsa_queue_cas_write_index_scacq_screl => |shadow, call| {
        let (_, expected, index) = call.arguments;
        shadow.reserve(|| match shadow.program_queue.write_index().compare_exchange(expected, index, AcqRel, Acquire) {
            Ok(first) => first..index,
            Err(found) => found..found,
        })
    });
    on_shadow!(api: hsa_queue_inactivate, hsa_amd_queue_set_priority, hsa_amd_queue_cu_set_mask,
        hsa_amd_queue_cu_get_mask, hsa_amd_queue_intercept_register, hsa_amd_queue_signal_external_semaphore,
        hsa_amd_queue_wait_external_semaphore => |shadow, call| {
        let mut call = call;
        call.arguments.0 = shadow.hardware_queue.pointer;
        call.pass_on()
    });
    // It is on already, and must stay on.
    on_shadow!(api: hsa_amd_profiling_set_profiler_enabled => |_, call| HSA_STATUS_SUCCESS);
    on_shadow!(api: hsa_amd_queue_get_info => |shadow, call| get_info(shadow, call));
}

fn install_creation(api: &mut Api) {
    hook!(api: hsa_queue_create => |backend, call| {
        let (agent, size, kind, callback, data, scratch, lds, queue) = call.arguments;
        let (callback, data) = translating(callback, data);
        // SAFETY: the program's own call, with its callback wrapped. On success the runtime has written a queue.
        unsafe {
            let status = (call.function)(agent, size, kind, callback, data, scratch, lds, queue);
            if status == HSA_STATUS_SUCCESS {
                *queue = shadow_or_real(backend, agent, *queue);
            }
            status
        }
    });
    hook!(api: hsa_amd_queue_create => |backend, call| create_many(backend, call));
    // SAFETY: the program's own call, on the queue that its shadow stands for.
    hook!(api: hsa_queue_destroy => |backend, call| unsafe {
        backend.queues.destroy(call.arguments.0, |real| (call.function)(real))
    });
    hook!(api: hsa_amd_queue_intercept_create => |backend, call| {
        report_untraced(backend, "another tool created it");
        call.pass_on()
    });
    hook!(api: hsa_amd_counted_queue_acquire => |backend, call| {
        report_untraced(backend, "it is one of the runtime's counted queues");
        call.pass_on()
    });
}

/// HIP's route from ROCm 10 on. Some of the queues can succeed while the call fails.
fn create_many<F>(backend: &Backend, call: Call<F>) -> hsa_status_t
where
    F: Function<Arguments = (hsa_agent_t, *mut hsa_amd_queue_create_desc_t, u32), Output = hsa_status_t>,
{
    let (agent, all, count) = call.arguments;
    // SAFETY: the program passes `count` requests, whose layout is known once their version is.
    unsafe {
        if all.is_null() || count == 0 {
            return call.pass_on();
        }
        if (*all).version != HSA_AMD_QUEUE_CREATE_DESC_VERSION {
            report_untraced(backend, "it was created with a descriptor newer than this release");
            return call.pass_on();
        }
        let requests = || std::slice::from_raw_parts_mut(all, count as usize);
        let asked = requests().to_vec();
        for request in requests() {
            (request.callback, request.callback_data) = translating(request.callback, request.callback_data);
            request.queue = std::ptr::null_mut();
        }
        let status = call.pass_on();
        for (request, asked) in requests().iter_mut().zip(asked) {
            (request.callback, request.callback_data) = (asked.callback, asked.callback_data);
            if request.engine_type == HSA_AMD_QUEUE_ENGINE_COMPUTE && !request.queue.is_null() {
                request.queue = shadow_or_real(backend, agent, request.queue);
            }
        }
        status
    }
}

/// # Safety
/// `queue` must be a queue that the runtime has just made for `agent`.
unsafe fn shadow_or_real(backend: &Backend, agent: hsa_agent_t, queue: *mut hsa_queue_t) -> *mut hsa_queue_t {
    let Some(gpu) = backend.runtime.gpu(agent).filter(|_| backend.runtime.is_recording()) else { return queue };
    // SAFETY: passed on from the caller.
    let shadow = guard(|| backend.queues.adopt(gpu, unsafe { HardwareQueue::new(queue) }));
    let shadow = shadow.and_then(|shadow| shadow.map_err(|why| report_untraced(backend, why)).ok());
    shadow.map_or(queue, |shadow| shadow.program_queue.pointer())
}

fn report_untraced(backend: &Backend, why: &str) {
    guard(|| backend.runtime.warn(&format!("a queue is not traced, so its kernels are missing: {why}")));
}

/// An error callback that is given the program's queue, not the real one.
fn translating(callback: QueueErrorCallback, data: *mut c_void) -> (QueueErrorCallback, *mut c_void) {
    unsafe extern "C" fn translate(status: hsa_status_t, real: *mut hsa_queue_t, original: *mut c_void) {
        let shadow = backend().and_then(|backend| backend.queues.by_hardware_queue(real));
        let queue = shadow.map_or(real, |shadow| shadow.program_queue.pointer());
        // SAFETY: `original` is the pair below, and the program's callback gets its own data.
        unsafe {
            let (callback, data) = *original.cast::<(QueueErrorCallback, *mut c_void)>();
            callback.inspect(|callback| callback(status, queue, data));
        }
    }
    // The pair is leaked: an error may be on its way while the queue is destroyed.
    callback.map_or((None, data), |_| (Some(translate), Box::into_raw(Box::new((callback, data))).cast()))
}

/// Answers for the real queue, except where the answer would let the program write to it behind our back.
fn get_info<F>(shadow: &Shadow, Call { function, arguments: (_, attribute, value) }: Call<F>) -> hsa_status_t
where
    F: Function<Arguments = (*mut hsa_queue_t, hsa_queue_info_attribute_t, *mut c_void), Output = hsa_status_t>,
{
    if attribute == HSA_AMD_QUEUE_INFO_DOORBELL_ID {
        return HSA_STATUS_ERROR_INVALID_QUEUE;
    }
    // SAFETY: the runtime has just written a value of the same type through the same pointer.
    unsafe {
        let status = function.call((shadow.hardware_queue.pointer, attribute, value));
        let ring = &shadow.program_queue;
        match attribute {
            _ if status != HSA_STATUS_SUCCESS => {}
            HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_RING_BUFFER => value.cast::<u64>().write(0),
            HSA_AMD_QUEUE_INFO_READ_POINTER => value.cast::<*mut u64>().write(ring.read_index().as_ptr()),
            HSA_AMD_QUEUE_INFO_WRITE_POINTER => value.cast::<*mut u64>().write(ring.write_index().as_ptr()),
            _ if HSA_AMD_QUEUE_INFO_METADATA_VERSIONS.contains(&attribute) => value.cast::<u8>().write(0xff),
            _ => {}
        }
        status
    }
}
