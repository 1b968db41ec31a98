//! ROCTx's functions, which stand in front of those of the program's ROCTx library.
#![allow(clippy::missing_safety_doc, reason = "each message must be null or a C string, as in ROCTx")]

use std::ffi::{c_char, c_int};

use rocprof_markers::roctx;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxMarkA(message: *const c_char) {
    // SAFETY: passed on from the caller.
    unsafe { roctx::mark(message) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangePushA(message: *const c_char) -> c_int {
    // SAFETY: passed on from the caller.
    unsafe { roctx::push(message) }
}

#[unsafe(no_mangle)]
pub extern "C" fn roctxRangePop() -> c_int {
    roctx::pop()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangeStartA(message: *const c_char) -> u64 {
    // SAFETY: passed on from the caller.
    unsafe { roctx::start(message) }
}

#[unsafe(no_mangle)]
pub extern "C" fn roctxRangeStop(range: u64) {
    roctx::stop(range);
}

#[unsafe(no_mangle)]
pub extern "C" fn roctxProfilerPause(thread: u64) -> c_int {
    roctx::pause(thread)
}

#[unsafe(no_mangle)]
pub extern "C" fn roctxProfilerResume(thread: u64) -> c_int {
    roctx::resume(thread)
}

#[unsafe(no_mangle)]
pub extern "C" fn roctracer_start() {
    roctx::switch_roctracer(c"roctracer_start", false);
}

#[unsafe(no_mangle)]
pub extern "C" fn roctracer_stop() {
    roctx::switch_roctracer(c"roctracer_stop", true);
}
