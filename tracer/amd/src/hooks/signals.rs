//! The HSA functions that store to a signal, destroy it, read its times or give it to a copy. Times that we need must
//! be read before any of these overwrites them.
#![allow(unsafe_code)]

use hsa_sys::*;
use rocprof_recorder::guest::guard;
use rocprof_records::{Submitted, Traced, volume};

use super::hsa_calls::correlation_of_work;
use super::queues::ring_doorbell;
use crate::backend::Backend;
use crate::copies::{Copies, direction};
use crate::hsa::Signal;

pub fn install(api: &mut Api) {
    hook!(api: hsa_signal_store_relaxed, hsa_signal_store_screlease, hsa_signal_silent_store_relaxed,
        hsa_signal_silent_store_screlease => |backend, call| {
        if !ring_doorbell(backend, call.arguments) {
            settle_copies(backend, call.arguments.0, false);
            call.pass_on();
        }
    });
    hook!(api: hsa_signal_destroy => |backend, call| {
        let (signal,) = call.arguments;
        settle_copies(backend, signal, true);
        if backend.runtime.is_recording() {
            guard(|| backend.services.program_signals.end_use(Signal(signal.handle), true));
        }
        call.pass_on()
    });
    hook!(api: hsa_amd_profiling_get_dispatch_time => |backend, call| {
        let ((_, signal, times), status) = (call.arguments, call.pass_on());
        let kernel_times = || guard(|| backend.services.program_signals.kernel_times(Signal(signal.handle)))?;
        if let Some(kernel) = (status == HSA_STATUS_SUCCESS).then(kernel_times).flatten() {
            // SAFETY: the runtime has just written through the same pointer.
            unsafe { times.write(kernel) };
        }
        status
    });
    hook!(api: hsa_amd_profiling_async_copy_enable => |backend, call| {
        if call.arguments.0 || backend.copies.is_none() { call.pass_on() } else { HSA_STATUS_SUCCESS }
    });
    hook!(api: hsa_amd_memory_async_copy, hsa_amd_memory_async_copy_on_engine => |backend, call| {
        let (to, to_agent, from, from_agent, bytes, _, _, completion, ..) = call.arguments;
        let describe = |it: &Copies| it.linear([(from as u64, from_agent), (to as u64, to_agent)], bytes as u64);
        copy(backend, completion, &[from as u64, to as u64], describe, || call.pass_on())
    });
    hook!(api: hsa_amd_memory_async_copy_rect => |backend, call| {
        let (.., range, agent, way, _, _, completion) = call.arguments;
        let describe = |_: &Copies| Submitted {
            // SAFETY: the range is null or valid, as the runtime demands.
            bytes: unsafe { range.as_ref() }.map_or(0, |range| volume([range.x, range.y, range.z])),
            direction: direction(way == hsaHostToDevice, way == hsaDeviceToHost),
            gpu: backend.runtime.gpu(agent).map_or(0, |gpu| gpu.node),
            ..Submitted::default()
        };
        copy(backend, completion, &[], describe, || call.pass_on())
    });
    hook!(api: hsa_amd_svm_prefetch_async => |backend, call| {
        guard(|| backend.services.program_signals.reuse(Signal(call.arguments.5.handle)));
        call.pass_on()
    });
}

/// Runs `submit`, and follows the copy if that succeeds and a table or a graph launch needs it.
fn copy(
    backend: &Backend,
    completion: hsa_signal_t,
    ends: &[u64],
    describe: impl FnOnce(&Copies) -> Submitted,
    submit: impl FnOnce() -> hsa_status_t,
) -> hsa_status_t {
    let signal = Signal(completion.handle);
    settle_copies(backend, completion, false);
    let followed = guard(|| {
        backend.services.program_signals.reuse(signal);
        let copies = backend.copies.as_ref().filter(|_| signal.0 != 0)?;
        let correlation =
            if backend.runtime.traces(Traced::HSA_ACTIVITY) { correlation_of_work(backend.runtime) } else { 0 };
        let (graph_launch, graph_node) = backend.services.graph_launches.identify_copy(ends).unwrap_or_default();
        // The runtime returns from an empty copy without touching the signal.
        let copy = (correlation != 0 || graph_launch != 0).then(|| describe(copies)).filter(|copy| copy.bytes > 0)?;
        copies.add(signal, Submitted { correlation, graph_launch, graph_node, ..copy });
        backend.services.poller.wake_if_idle();
        Some(copies)
    });
    let status = submit();
    if let Some(copies) = followed.flatten().filter(|_| status != HSA_STATUS_SUCCESS) {
        guard(|| copies.cancel_latest(signal));
    }
    status
}

#[inline]
fn settle_copies(backend: &Backend, signal: hsa_signal_t, is_last_chance: bool) {
    if let Some(copies) = backend.copies.as_ref().filter(|it| it.any_pending() && backend.runtime.is_recording()) {
        guard(|| copies.settle(Signal(signal.handle), is_last_chance));
    }
}
