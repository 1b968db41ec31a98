//! HSA's and OpenMP's functions that allocate and free, for `--memory-allocation-trace` and for leaks.
#![allow(unsafe_code)]

use hsa_sys::{Api, HSA_STATUS_SUCCESS, hsa_status_t};
use rocprof_recorder::guest::guard;
use rocprof_recorder::library::{Library, caller_outside, next_function};
use rocprof_recorder::{context, now};
use rocprof_records::{Allocation, AllocationKind, Resource, Traced};
use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;

use super::hsa_calls::correlation_of_work;
use super::table::backend;
use crate::api_call::is_untraced;
use crate::backend::Backend;
use crate::memory::MemoryTracer;

/// What these allocate through HSA is their own, and no leak of the program's.
const RUNTIMES: [&str; 7] =
    ["libamdhip64", "libamdocl", "libomptarget", "libgomp", "libhsa-amd-aqlprofile", "librocprofiler", "libroctracer"];

pub fn install(api: &mut Api) {
    hook!(api: hsa_memory_allocate => |backend, call| {
        let (region, bytes, address) = call.arguments;
        // SAFETY: the call has succeeded, so the runtime has written through the pointer.
        let address = || unsafe { *address as u64 };
        let status = record(backend, AllocationKind::ALLOCATE, Some((region.handle, bytes)), address, || call.pass_on());
        (status == HSA_STATUS_SUCCESS).then(|| acquired(backend, "hsa_memory_allocate", address(), bytes));
        status
    });
    hook!(api: hsa_amd_memory_pool_allocate => |backend, call| {
        let (pool, bytes, _, address) = call.arguments;
        // SAFETY: as above.
        let address = || unsafe { *address as u64 };
        let status = record(backend, AllocationKind::ALLOCATE, Some((pool.handle, bytes)), address, || call.pass_on());
        (status == HSA_STATUS_SUCCESS).then(|| acquired(backend, "hsa_amd_memory_pool_allocate", address(), bytes));
        status
    });
    hook!(api: hsa_amd_vmem_handle_create => |backend, call| {
        let (pool, bytes, _, _, created) = call.arguments;
        // SAFETY: as above.
        let handle = || unsafe { (*created).handle };
        record(backend, AllocationKind::VIRTUAL_ALLOCATE, Some((pool.handle, bytes)), handle, || call.pass_on())
    });
    hook!(api: hsa_memory_free, hsa_amd_memory_pool_free => |backend, call| {
        let (address,) = call.arguments;
        releasing(backend, address as u64);
        record(backend, AllocationKind::FREE, None, || address as u64, || call.pass_on())
    });
    hook!(api: hsa_amd_vmem_handle_release => |backend, call| {
        let (released,) = call.arguments;
        record(backend, AllocationKind::VIRTUAL_FREE, None, || released.handle, || call.pass_on())
    });
}

pub fn omp_target_alloc(bytes: usize, device: c_int) -> *mut c_void {
    static REAL: OnceLock<Option<extern "C" fn(usize, c_int) -> *mut c_void>> = OnceLock::new();
    // SAFETY: that is its type.
    let real = REAL.get_or_init(|| unsafe { openmp_function(c"omp_target_alloc") });
    let address = real.map_or(std::ptr::null_mut(), |real| real(bytes, device));
    backend().inspect(|backend| acquired(backend, "omp_target_alloc", address as u64, bytes));
    address
}

pub fn omp_target_free(address: *mut c_void, device: c_int) {
    static REAL: OnceLock<Option<extern "C" fn(*mut c_void, c_int)>> = OnceLock::new();
    backend().inspect(|backend| releasing(backend, address as u64));
    // SAFETY: that is its type.
    REAL.get_or_init(|| unsafe { openmp_function(c"omp_target_free") }).inspect(|real| real(address, device));
}

/// One that came in with a Python module is outside the global scope.
unsafe fn openmp_function<F: Copy>(name: &CStr) -> Option<F> {
    let local = || ["libomptarget.so", "libgomp.so"].into_iter().find_map(Library::find_loaded);
    // SAFETY: the caller vouches for the type.
    guard(|| unsafe { next_function(name).or_else(|| local()?.function(name)) }).flatten()
}

fn acquired(backend: &Backend, function: &str, address: u64, bytes: usize) {
    guard(|| for_program(backend).map(|it| it.acquire_address(backend.runtime, function, address, bytes as u64)));
}

fn releasing(backend: &Backend, address: u64) {
    guard(|| for_program(backend).map(|it| it.release(Resource::DEVICE_MEMORY, address)));
}

/// The tracer of leaks, if the call in progress is the program's own.
fn for_program(backend: &Backend) -> Option<&MemoryTracer> {
    let memory = backend.memory.as_ref().filter(|_| backend.runtime.is_recording() && !is_untraced())?;
    let caller = caller_outside(&backend.runtime.path)?;
    let name = caller.file_name()?.to_string_lossy();
    (!RUNTIMES.iter().any(|runtime| name.starts_with(runtime))).then_some(memory)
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
        let is_wanted = status == HSA_STATUS_SUCCESS
            && runtime.is_recording()
            && runtime.traces(Traced::ALLOCATIONS)
            && !is_untraced();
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
