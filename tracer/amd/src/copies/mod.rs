//! Asynchronous copies, for `--hsa-trace` and for the copy nodes of `--graph-trace`.
//!
//! A copy keeps the program's own completion signal, so nothing that the program can see changes. The copy engine
//! writes its times into that signal, and we read them before the signal is reset, reused or destroyed.
#![allow(unsafe_code)]

mod pending;

use std::ffi::c_void;

use hsa_sys::*;
pub use pending::Copies;
use rocprof_recorder::context;
use rocprof_recorder::guest::guard;
use rocprof_records::{Direction, OperationFlags, OperationKind, Submitted};

use crate::Backend;
use crate::hsa_api::{Below, current_correlation};
use crate::loading::backend;
use crate::runtime::Signal;

static BELOW: Below = Below::new();

/// Whether the runtime knows `address` as host memory. It does not know pageable memory at all.
pub fn is_pinned(backend: &Backend, address: u64) -> bool {
    backend.runtime.pointer_info(address).is_some_and(|info| {
        info.type_ == HSA_EXT_POINTER_TYPE_LOCKED
            || info.type_ == HSA_EXT_POINTER_TYPE_HSA && backend.agents.gpu(info.agentOwner).is_none()
    })
}

pub fn direction(is_from_host: bool, is_to_host: bool) -> Direction {
    match (is_from_host, is_to_host) {
        (true, true) => Direction::HOST_TO_HOST,
        (true, false) => Direction::HOST_TO_DEVICE,
        (false, true) => Direction::DEVICE_TO_HOST,
        (false, false) => Direction::DEVICE_TO_DEVICE,
    }
}

/// HIP names a GPU as the agent of host memory to choose a copy engine, so the addresses count too.
fn linear(ends: [(*const c_void, hsa_agent_t); 2], bytes: usize) -> Submitted {
    let backend = backend();
    let gpus = ends.map(|(_, agent)| backend.agents.gpu(agent));
    let [from, to] = [0, 1].map(|end| gpus[end].is_none() || is_pinned(backend, ends[end].0 as u64));
    let gpu = gpus[0].or(gpus[1]).map_or(0, |gpu| gpu.node);
    Submitted { bytes: bytes as u64, direction: direction(from, to), gpu, ..Submitted::default() }
}

/// Runs `submit`, and follows the copy if that succeeds.
fn follow(
    completion: hsa_signal_t,
    ends: &[u64],
    describe: impl FnOnce() -> Submitted,
    submit: impl FnOnce() -> hsa_status_t,
) -> hsa_status_t {
    let (backend, signal) = (backend(), Signal(completion.handle));
    let followed = guard(|| {
        settle(completion, false);
        // The runtime returns from an empty copy without touching the signal.
        let correlation = current_correlation()
            .filter(|_| backend.recorder.settings.trace.has(rocprof_records::Traced::HSA_ACTIVITY));
        let node = crate::graphs::identify_copy(ends);
        let copy = (correlation.is_some() || node.is_some()).then(describe).filter(|copy| copy.bytes > 0)?;
        let (graph_launch, graph_node) = node.unwrap_or_default();
        let copy = Submitted {
            correlation: correlation.unwrap_or(0),
            api: if correlation.is_some() { rocprof_records::Api::HSA } else { rocprof_records::Api::NONE },
            kind: OperationKind::COPY,
            flags: OperationFlags::UNORDERED,
            operation: backend.recorder.text("COPY"),
            thread: context::current().thread,
            queue: u32::MAX - copy.direction.0,
            stream_plus_one: 1,
            graph_launch,
            graph_node,
            ..copy
        };
        (signal.0 != 0).then(|| backend.copies.add(backend, signal, copy))
    });
    let status = submit();
    if status != HSA_STATUS_SUCCESS && followed.flatten().is_some() {
        guard(|| backend.copies.cancel_latest(signal));
    }
    status
}

#[inline]
fn settle(signal: hsa_signal_t, is_last_chance: bool) {
    let backend = backend();
    if backend.copies.any_pending() && backend.is_recording() {
        guard(|| backend.copies.settle(backend, Signal(signal.handle), is_last_chance));
    }
}

pub fn hook(api: &mut Api) {
    BELOW.set(api);
    // SAFETY: it has no preconditions.
    unsafe { (api.hsa_amd_profiling_async_copy_enable)(true) };
    macro_rules! hooks {
        ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? = |$pass_on:ident| $body:expr;)*) => {$({
            unsafe extern "C" fn hook($($argument: $type),*) $(-> $result)? {
                // SAFETY: the program's own call, and `BELOW` was set above.
                let $pass_on = || unsafe { (BELOW.get().$name)($($argument),*) };
                $body
            }
            api.$name = hook;
        })*};
    }
    macro_rules! stores {
        ($($name:ident)*) => {
            hooks!($($name(signal: hsa_signal_t, value: i64) = |pass_on| (settle(signal, false), pass_on()).1;)*);
        };
    }
    stores!(hsa_signal_store_relaxed hsa_signal_store_screlease);
    stores!(hsa_signal_silent_store_relaxed hsa_signal_silent_store_screlease);
    hooks! {
        hsa_signal_destroy(signal: hsa_signal_t) -> hsa_status_t = |pass_on| (settle(signal, true), pass_on()).1;
        hsa_amd_profiling_async_copy_enable(enable: bool) -> hsa_status_t =
            |pass_on| if enable { pass_on() } else { HSA_STATUS_SUCCESS };
        hsa_amd_memory_async_copy(
            to: *mut c_void, to_agent: hsa_agent_t, from: *const c_void, from_agent: hsa_agent_t, bytes: usize,
            count: u32, waits: *const hsa_signal_t, completion: hsa_signal_t
        ) -> hsa_status_t =
            |pass_on| follow(completion, &[from as u64, to as u64], || linear([(from, from_agent), (to, to_agent)], bytes), pass_on);
        hsa_amd_memory_async_copy_on_engine(
            to: *mut c_void, to_agent: hsa_agent_t, from: *const c_void, from_agent: hsa_agent_t, bytes: usize,
            count: u32, waits: *const hsa_signal_t, completion: hsa_signal_t, engine: hsa_amd_sdma_engine_id_t,
            force: bool
        ) -> hsa_status_t =
            |pass_on| follow(completion, &[from as u64, to as u64], || linear([(from, from_agent), (to, to_agent)], bytes), pass_on);
        hsa_amd_memory_async_copy_rect(
            to: *const hsa_pitched_ptr_t, to_offset: *const hsa_dim3_t, from: *const hsa_pitched_ptr_t,
            from_offset: *const hsa_dim3_t, range: *const hsa_dim3_t, agent: hsa_agent_t,
            way: hsa_amd_copy_direction_t, count: u32, waits: *const hsa_signal_t, completion: hsa_signal_t
        ) -> hsa_status_t =
            // SAFETY: the range is null or valid, as the runtime demands.
            |pass_on| follow(completion, &[], || rectangle(unsafe { range.as_ref() }, agent, way), pass_on);
    }
}

fn rectangle(range: Option<&hsa_dim3_t>, agent: hsa_agent_t, way: hsa_amd_copy_direction_t) -> Submitted {
    Submitted {
        bytes: range.map_or(0, |range| (u64::from(range.x) * u64::from(range.y)).saturating_mul(range.z.into())),
        direction: direction(way == hsaHostToDevice, way == hsaDeviceToHost),
        gpu: backend().agents.gpu(agent).map_or(0, |gpu| gpu.node),
        ..Submitted::default()
    }
}
