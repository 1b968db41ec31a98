//! Catches callers that ask `librocprofiler-sdk-roctx` itself with `dlsym`, as Python's `ctypes` does, even in a run
//! that traces no markers: there they can still pause it.
//!
//! That library makes each call through a table, which it first offers to rocprofiler-register. Our library stands in
//! front of the function that takes the offer, and puts its own entries into ROCTx's tables. Those of other runtimes
//! pass untouched.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Release};

use rocprof_recorder::guest::guard;
use rocprof_recorder::library::{Library, c_bytes, next_function};

use crate::roctx::{ORIGINALS, entries};

/// `ROCP_REG_NO_TOOLS`, which callers take for a normal answer.
const NO_TOOLS: c_int = 1;

/// A table's size in bytes, and then its functions.
type Table = *mut usize;
type Register = unsafe extern "C" fn(*const c_char, *const c_void, u32, *const Table, u64, *mut u64) -> c_int;

/// `rocprofiler_register_library_api_table`.
///
/// # Safety
/// The arguments must be those of that function.
pub unsafe fn register(
    library: *const c_char,
    import: *const c_void,
    version: u32,
    tables: *const Table,
    count: u64,
    id: *mut u64,
) -> c_int {
    const NAME: &CStr = c"rocprofiler_register_library_api_table";
    // SAFETY: that is the function's type, and the arguments are the caller's. ROCTx's first two tables are those of
    // its markers and of its controls.
    unsafe {
        let find = || {
            next_function::<Register>(NAME).or_else(|| Library::find_loaded("librocprofiler-register")?.function(NAME))
        };
        let status = guard(find).flatten().map_or(NO_TOOLS, |next| next(library, import, version, tables, count, id));
        if c_bytes(library) == b"roctx" && count >= 2 {
            guard(|| replace_entries(*tables, *tables.add(1)));
        }
        status
    }
}

/// # Safety
/// They must be a `roctxCoreApiTable_t` and a `roctxControlApiTable_t`.
unsafe fn replace_entries(markers: Table, controls: Table) {
    let places = (1..=5).map(|index| (markers, index)).chain([(controls, 1), (controls, 2)]);
    for (((table, index), (_, ours)), original) in places.zip(entries::<2>()).zip(&ORIGINALS[2]) {
        // SAFETY: the table says how long it is. One that we have filled already is left alone.
        unsafe {
            if *table > 8 * index && original.load(Acquire) == 0 {
                original.store(*table.add(index), Release);
                *table.add(index) = ours;
            }
        }
    }
}
