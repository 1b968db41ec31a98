//! `--memory-allocation-trace`: HSA's functions that allocate and free.
#![allow(unsafe_code)]

use hsa_sys::{Api, HSA_STATUS_SUCCESS, hsa_status_t};
use rocprof_recorder::guest::guard;
use rocprof_recorder::{context, now};
use rocprof_records::{Allocation, AllocationKind};

use super::hsa_calls::correlation_of_work;
use crate::api_call::is_untraced;
use crate::backend::Backend;

pub fn install(api: &mut Api) {
    hook!(api: hsa_memory_allocate => |backend, call| {
        let (region, bytes, address) = call.arguments;
        // SAFETY: the call has succeeded, so the runtime has written through the pointer.
        let address = || unsafe { *address as u64 };
        record(backend, AllocationKind::ALLOCATE, Some((region.handle, bytes)), address, || call.pass_on())
    });
    hook!(api: hsa_amd_memory_pool_allocate => |backend, call| {
        let (pool, bytes, _, address) = call.arguments;
        // SAFETY: as above.
        let address = || unsafe { *address as u64 };
        record(backend, AllocationKind::ALLOCATE, Some((pool.handle, bytes)), address, || call.pass_on())
    });
    hook!(api: hsa_amd_vmem_handle_create => |backend, call| {
        let (pool, bytes, _, _, created) = call.arguments;
        // SAFETY: as above.
        let handle = || unsafe { (*created).handle };
        record(backend, AllocationKind::VIRTUAL_ALLOCATE, Some((pool.handle, bytes)), handle, || call.pass_on())
    });
    hook!(api: hsa_memory_free, hsa_amd_memory_pool_free => |backend, call| {
        let (address,) = call.arguments;
        record(backend, AllocationKind::FREE, None, || address as u64, || call.pass_on())
    });
    hook!(api: hsa_amd_vmem_handle_release => |backend, call| {
        let (released,) = call.arguments;
        record(backend, AllocationKind::VIRTUAL_FREE, None, || released.handle, || call.pass_on())
    });
}

/// `request` is the pool or region, and the size. `address` is asked only if `call` succeeds.
fn record(
    backend: &Backend,
    kind: AllocationKind,
    request: Option<(u64, usize)>,
    address: impl FnOnce() -> u64,
    call: impl FnOnce() -> hsa_status_t,
) -> hsa_status_t {
    let (runtime, start, status, end) = (backend.runtime, now(), call(), now());
    guard(|| {
        let is_wanted = status == HSA_STATUS_SUCCESS && runtime.is_recording() && !is_untraced();
        let correlation = is_wanted.then(|| correlation_of_work(runtime)).filter(|&correlation| correlation != 0)?;
        let owners = backend.owners_of_memory.get_or_init(|| runtime.owners_of_memory());
        let owner = request.and_then(|(pool, _)| owners.iter().find(|(handle, _)| *handle == pool));
        let (bytes, node_plus_one) =
            (request.map_or(0, |(_, bytes)| bytes as u64), owner.map_or(0, |(_, node)| node + 1));
        let (address, thread) = (address(), context::current().thread);
        let allocation =
            Allocation { start, end, correlation, address, bytes, kind, thread, node_plus_one, reserved: 0 };
        runtime.recorder.publish(&allocation, &[]);
        Some(())
    });
    status
}
