//! ROCTx's functions, which stand in front of those of the program's ROCTx library.

use std::ffi::{c_char, c_int, c_void};

use rocprof_markers::{roctx, roctx_tables};

export! {
    roctxMarkA(message: *const c_char) = roctx::mark(message);
    roctxRangePushA(message: *const c_char) -> c_int = roctx::push(message);
    roctxRangePop() -> c_int = roctx::pop();
    roctxRangeStartA(message: *const c_char) -> u64 = roctx::start(message);
    roctxRangeStop(range: u64) = roctx::stop(range);
    roctxProfilerPause(thread: u64) -> c_int = roctx::pause(thread);
    roctxProfilerResume(thread: u64) -> c_int = roctx::resume(thread);
    roctracer_start() = roctx::switch_roctracer(c"roctracer_start", false);
    roctracer_stop() = roctx::switch_roctracer(c"roctracer_stop", true);
    rocprofiler_register_library_api_table(
        library: *const c_char, import: *const c_void, version: u32, tables: *const *mut usize, count: u64, id: *mut u64
    ) -> c_int = roctx_tables::register(library, import, version, tables, count, id);
}
