//! What the CUDA driver and NVTX look for in a tool. Both take 1 for success.

use std::ffi::{c_int, c_void};

use rocprof_nvidia::nvtx;
use rocprof_recorder::guest::guard;

export! {
    InitializeInjection() -> c_int = {
        guard(rocprof_nvidia::initialize);
        1
    };
    cuptiSubscribe(subscriber: *mut c_void, callback: *mut c_void, data: *mut c_void) -> u32 =
        rocprof_nvidia::subscribe_for_program(subscriber, callback, data);
    InitializeInjectionNvtx2(table: nvtx::GetExportTable) -> c_int =
        guard(|| nvtx::attach(table)).map_or(0, c_int::from);
}
