//! What the CUDA driver and NVTX look for in a tool. Both take 1 for success.

use std::ffi::c_int;

use rocprof_nvidia::nvtx;
use rocprof_recorder::guest::guard;

export! {
    InitializeInjection() -> c_int = {
        guard(rocprof_nvidia::initialize);
        1
    };
    InitializeInjectionNvtx2(table: nvtx::GetExportTable) -> c_int =
        guard(|| nvtx::attach(table)).map_or(0, c_int::from);
}
