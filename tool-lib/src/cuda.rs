//! What the CUDA driver and NVTX look for in a tool. Both take 1 for success.

use std::ffi::c_int;

use rocprof_nvidia::nvtx;
use rocprof_recorder::guest::guard;

#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjection() -> c_int {
    guard(rocprof_nvidia::initialize);
    1
}

/// # Safety
/// Only NVTX may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn InitializeInjectionNvtx2(export_table: nvtx::GetExportTable) -> c_int {
    // SAFETY: passed on from the caller.
    guard(|| unsafe { nvtx::attach(export_table) }).unwrap_or(false).into()
}
