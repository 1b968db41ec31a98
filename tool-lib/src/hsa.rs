//! What the HSA runtime looks for in a tool.

use std::ffi::{c_char, c_void};

use rocprof_recorder::guest::guard;

/// From ROCm 5.3 on, the runtime takes any loaded library with this symbol for a tool. Lower loads first.
#[unsafe(no_mangle)]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 25;

/// # Safety
/// `table` must be the runtime's `HsaApiTable`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn OnLoad(table: *mut c_void, _version: u64, _failures: u64, _: *const *const c_char) -> bool {
    // SAFETY: passed on from the caller.
    guard(|| unsafe { rocprof_amd::on_load(table) });
    true
}

#[unsafe(no_mangle)]
pub extern "C" fn OnUnload() {
    guard(rocprof_amd::on_unload);
}

#[unsafe(no_mangle)]
pub extern "C" fn hsa_init() -> u32 {
    rocprof_amd::hsa_init()
}
