//! What the HSA runtime looks for in a tool.

use std::ffi::{c_char, c_void};

use rocprof_recorder::guest::guard;

/// From ROCm 5.3 on, the runtime takes any loaded library with this symbol for a tool. Lower loads first.
#[unsafe(no_mangle)]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 25;

export! {
    OnLoad(table: *mut c_void, _version: u64, _failures: u64, _names: *const *const c_char) -> bool = {
        guard(|| rocprof_amd::on_load(table));
        true
    };
    OnUnload() = guard(rocprof_amd::on_unload).unwrap_or(());
    hsa_init() -> u32 = rocprof_amd::hsa_init();
    omp_target_alloc(bytes: usize, device: i32) -> *mut c_void = rocprof_amd::omp_target_alloc(bytes, device);
    omp_target_free(address: *mut c_void, device: i32) = rocprof_amd::omp_target_free(address, device);
}
