//! Stands in for `librocprofiler-sdk.so`, which rocprof-compute preloads beside the tool.
//!
//! It also sets `ROCP_TOOL_LIBRARIES`. AMD's builds of HIP and HSA then offer their function tables through
//! rocprofiler-register, which aborts the program if nothing takes them. That can happen before any constructor of ours
//! has run. The profiler's own library cannot take them: in ordinary runs it would hide the real SDK from other tools.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};

/// Accepts a runtime's tables, and leaves them as they are.
#[unsafe(no_mangle)]
pub extern "C" fn rocprofiler_set_api_table(_: *const c_char, _: u64, _: u64, _: *mut *mut c_void, _: u64) -> c_int {
    0
}
