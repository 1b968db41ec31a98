//! Every HSA function that takes a queue or rings a doorbell. A queue that is not a shadow passes through.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use hsa_sys::*;

use super::creation::{self, report_untraced};
use super::real::store_fence;
use crate::loading::backend;

/// Hooks each named function with one that gives `$shadowed` for a shadow.
macro_rules! on_shadow {
    ($api:ident: $($name:ident),+ => $signature:tt) => { $(on_shadow!(@one $api $name $signature);)+ };
    (@one $api:ident $name:ident { |$shadow:ident: $queue:ty $(, $argument:ident: $type:ty)*| -> $result:ty $shadowed:block }) => {{
        unsafe extern "C" fn hook(queue: $queue $(, $argument: $type)*) -> $result {
            let backend = backend();
            // SAFETY: the program keeps its queue alive during the call.
            match unsafe { backend.queues.by_queue(queue) } {
                Some($shadow) => $shadowed,
                // SAFETY: the program's own call.
                None => unsafe { (backend.runtime.api.$name)(queue $(, $argument)*) },
            }
        }
        $api.$name = hook;
    }};
}

/// Hooks each function with one that calls it on the real queue.
macro_rules! on_real {
    ($api:ident: $($name:ident($queue:ty $(, $argument:ident: $type:ty)*) -> $result:ty;)+) => {$(
        on_shadow!(@one $api $name { |shadow: $queue $(, $argument: $type)*| -> $result {
            // SAFETY: the program's own call, on the queue that its shadow stands for.
            unsafe { (shadow.backend.runtime.api.$name)(shadow.real.pointer() $(, $argument)*) }
        }});
    )+};
}

macro_rules! doorbell_stores {
    ($api:ident: $($name:ident),+) => {$({
        unsafe extern "C" fn hook(signal: hsa_signal_t, value: hsa_signal_value_t) {
            let backend = backend();
            // SAFETY: the program keeps a queue alive while it rings its doorbell.
            match unsafe { backend.queues.by_doorbell(signal.handle) } {
                Some(shadow) => {
                    // HIP writes packets with non-temporal stores, and leaves this fence to the doorbell.
                    store_fence();
                    shadow.ring();
                }
                // SAFETY: the program's own call.
                None => unsafe { (backend.runtime.api.$name)(signal, value) },
            }
        }
        $api.$name = hook;
    })+};
}

pub fn hook(api: &mut Api) {
    api.hsa_queue_create = creation::create;
    api.hsa_amd_queue_create = creation::create_many;
    api.hsa_queue_destroy = creation::destroy;
    api.hsa_amd_queue_intercept_create = create_intercepted;
    api.hsa_amd_counted_queue_acquire = acquire_counted;
    doorbell_stores!(api: hsa_signal_store_relaxed, hsa_signal_store_screlease);
    doorbell_stores!(api: hsa_signal_silent_store_relaxed, hsa_signal_silent_store_screlease);
    hook_indices(api);
    hook_properties(api);
}

fn hook_indices(api: &mut Api) {
    on_shadow!(api: hsa_queue_load_read_index_relaxed, hsa_queue_load_read_index_scacquire => {
        |shadow: *const hsa_queue_t| -> u64 { shadow.read_index() }
    });
    on_shadow!(api: hsa_queue_load_write_index_relaxed, hsa_queue_load_write_index_scacquire => {
        |shadow: *const hsa_queue_t| -> u64 { shadow.visible.write_index().load(Acquire) }
    });
    on_shadow!(api: hsa_queue_store_write_index_relaxed, hsa_queue_store_write_index_screlease => {
        |shadow: *const hsa_queue_t, index: u64| -> () { shadow.visible.write_index().store(index, Release) }
    });
    on_shadow!(api: hsa_queue_store_read_index_relaxed, hsa_queue_store_read_index_screlease => {
        |shadow: *const hsa_queue_t, index: u64| -> () { shadow.visible.read_index().store(index, Release) }
    });
    on_shadow!(api: hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_scacquire,
        hsa_queue_add_write_index_screlease, hsa_queue_add_write_index_scacq_screl => {
        |shadow: *const hsa_queue_t, count: u64| -> u64 {
            shadow.claim(|| {
                let first = shadow.visible.write_index().fetch_add(count, AcqRel);
                first..first.wrapping_add(count)
            })
        }
    });
    on_shadow!(api: hsa_queue_cas_write_index_relaxed, hsa_queue_cas_write_index_scacquire,
        hsa_queue_cas_write_index_screlease, hsa_queue_cas_write_index_scacq_screl => {
        |shadow: *const hsa_queue_t, expected: u64, index: u64| -> u64 {
            shadow.claim(|| match shadow.visible.write_index().compare_exchange(expected, index, AcqRel, Acquire) {
                Ok(first) => first..index,
                Err(found) => found..found,
            })
        }
    });
}

fn hook_properties(api: &mut Api) {
    on_real! { api:
        hsa_queue_inactivate(*mut hsa_queue_t) -> hsa_status_t;
        hsa_amd_queue_set_priority(*mut hsa_queue_t, priority: hsa_amd_queue_priority_t) -> hsa_status_t;
        hsa_amd_queue_cu_set_mask(*const hsa_queue_t, bits: u32, mask: *const u32) -> hsa_status_t;
        hsa_amd_queue_cu_get_mask(*const hsa_queue_t, bits: u32, mask: *mut u32) -> hsa_status_t;
        hsa_amd_queue_intercept_register(*mut hsa_queue_t, handler: hsa_amd_queue_intercept_handler, data: *mut c_void) -> hsa_status_t;
        hsa_amd_queue_signal_external_semaphore(*mut hsa_queue_t, a: u64, b: u64, c: u64, d: u64, e: u64) -> hsa_status_t;
        hsa_amd_queue_wait_external_semaphore(*mut hsa_queue_t, a: u64, b: u64, c: u64, d: u64, e: u64) -> hsa_status_t;
    }
    on_shadow!(api: hsa_amd_profiling_set_profiler_enabled => {
        // It is on already, and must stay on.
        |_shadow: *mut hsa_queue_t, _enable: c_int| -> hsa_status_t { HSA_STATUS_SUCCESS }
    });
    on_shadow!(api: hsa_amd_queue_get_info => {
        |shadow: *mut hsa_queue_t, attribute: hsa_queue_info_attribute_t, value: *mut c_void| -> hsa_status_t {
            // SAFETY: the program's own call.
            unsafe { get_info(shadow, attribute, value) }
        }
    });
}

/// Answers for the real queue, except where the answer would let the program write to it behind our back.
unsafe fn get_info(shadow: &super::Shadow, attribute: hsa_queue_info_attribute_t, value: *mut c_void) -> hsa_status_t {
    if attribute == HSA_AMD_QUEUE_INFO_DOORBELL_ID {
        return HSA_STATUS_ERROR_INVALID_QUEUE;
    }
    // SAFETY: the runtime has just written a value of the same type through the same pointer.
    unsafe {
        let status = (shadow.backend.runtime.api.hsa_amd_queue_get_info)(shadow.real.pointer(), attribute, value);
        match attribute {
            _ if status != HSA_STATUS_SUCCESS => {}
            HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_RING_BUFFER => value.cast::<u64>().write(0),
            HSA_AMD_QUEUE_INFO_READ_POINTER => value.cast::<*mut u64>().write(shadow.visible.read_index().as_ptr()),
            HSA_AMD_QUEUE_INFO_WRITE_POINTER => value.cast::<*mut u64>().write(shadow.visible.write_index().as_ptr()),
            _ if HSA_AMD_QUEUE_INFO_METADATA_VERSIONS.contains(&attribute) => value.cast::<u8>().write(0xff),
            _ => {}
        }
        status
    }
}

unsafe extern "C" fn create_intercepted(
    agent: hsa_agent_t,
    size: u32,
    kind: hsa_queue_type32_t,
    callback: QueueErrorCallback,
    data: *mut c_void,
    scratch: u32,
    lds: u32,
    queue: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    report_untraced("another tool created it");
    // SAFETY: the tool's own call.
    unsafe {
        (backend().runtime.api.hsa_amd_queue_intercept_create)(agent, size, kind, callback, data, scratch, lds, queue)
    }
}

unsafe extern "C" fn acquire_counted(
    agent: hsa_agent_t,
    kind: u32,
    priority: u32,
    callback: QueueErrorCallback,
    data: *mut c_void,
    flags: u64,
    queue: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    report_untraced("it is one of the runtime's counted queues");
    // SAFETY: the program's own call.
    unsafe {
        (backend().runtime.api.hsa_amd_counted_queue_acquire)(agent, kind, priority, callback, data, flags, queue)
    }
}
