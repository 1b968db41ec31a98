//! What each library calls as it starts, and what an OpenMP runtime looks for in a tool.

use std::ffi::{c_char, c_uint};

use rocprof_libraries::openmp::{self, Tool};

export! {
    __gmon_start__() = rocprof_recorder::redirect::notice_loads();
    ompt_start_tool(version: c_uint, runtime: *const c_char) -> *mut Tool = openmp::start_tool(version, runtime);
}
