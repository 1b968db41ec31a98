//! ROCTx, through `libroctx64` or `librocprofiler-sdk-roctx`.
//!
//! Our library exports the functions, which catches every caller that the dynamic loader links, and passes each
//! call on. For a caller that asks a ROCTx library itself with `dlsym`, as Python's `ctypes` does, we also stand
//! in front of that library's own functions.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rocprof_recorder::guest::guard;
use rocprof_recorder::library::{Library, c_bytes, next_function};
use rocprof_recorder::redirect::Interface;

use crate::ranges;

const OLD_LIBRARY: &str = "libroctx64";
const NEW_LIBRARY: &str = "librocprofiler-sdk-roctx";

/// In the order of the entries of the new library's tables.
#[rustfmt::skip]
const FUNCTIONS: [&str; 7] = [
    "roctxMarkA", "roctxRangePushA", "roctxRangePop", "roctxRangeStartA", "roctxRangeStop", "roctxProfilerPause",
    "roctxProfilerResume",
];

/// What we stand in front of: the old library's functions, the new one's, and the entries of its tables.
pub(crate) static ORIGINALS: [[AtomicUsize; 7]; 3] = [const { [const { AtomicUsize::new(0) }; _] }; _];
static INTERFACES: [Interface; 2] = [
    Interface { files: &[OLD_LIBRARY], functions: entries::<0>, originals: &ORIGINALS[0] },
    Interface { files: &[NEW_LIBRARY], functions: entries::<1>, originals: &ORIGINALS[1] },
];

thread_local! {
    /// The call in progress has passed us already, and must not be recorded again.
    static PASSING_ON: Cell<bool> = const { Cell::new(false) };
    /// What push and pop return when the program has no ROCTx library.
    static DEPTH: Cell<c_int> = const { Cell::new(0) };
}

/// Calls the program's own definition of a function, if it has one.
macro_rules! pass_on {
    ($name:literal($($argument:ident: $type:ty)?) -> $result:ty) => {{
        static NEXT: OnceLock<Option<unsafe extern "C" fn($($type)?) -> $result>> = OnceLock::new();
        // SAFETY: the type is that of `roctx.h`.
        let next = NEXT.get_or_init(|| guard(|| unsafe { find($name) }).flatten());
        next.map(|next| {
            let was_passing_on = PASSING_ON.replace(true);
            // SAFETY: the argument is the program's own.
            let result = unsafe { next($($argument)?) };
            PASSING_ON.set(was_passing_on);
            result
        })
    }};
}

unsafe fn find<F: Copy>(name: &CStr) -> Option<F> {
    // One that came in with a Python module is outside the global scope, where `next_function` looks. It is
    // looked for once, so that a push and its pop go to the same place even if one is loaded between them.
    static LOCAL: OnceLock<Option<Library>> = OnceLock::new();
    let local = LOCAL.get_or_init(|| [NEW_LIBRARY, OLD_LIBRARY].into_iter().find_map(Library::find_loaded));
    // SAFETY: the caller vouches for the type.
    unsafe { next_function(name).or_else(|| local.as_ref()?.function(name)) }
}

/// # Safety
/// `message` must be null or a C string.
pub unsafe fn mark(message: *const c_char) {
    // SAFETY: the caller vouches for it.
    guard(|| ranges::mark(unsafe { c_bytes(message) }));
    pass_on!(c"roctxMarkA"(message: *const c_char) -> ());
}

/// # Safety
/// `message` must be null or a C string.
pub unsafe fn push(message: *const c_char) -> c_int {
    // SAFETY: the caller vouches for it.
    guard(|| ranges::push(unsafe { c_bytes(message) }));
    pass_on!(c"roctxRangePushA"(message: *const c_char) -> c_int)
        .unwrap_or_else(|| DEPTH.replace(DEPTH.get().saturating_add(1)))
}

pub fn pop() -> c_int {
    guard(ranges::pop);
    pass_on!(c"roctxRangePop"() -> c_int).unwrap_or_else(|| DEPTH.replace((DEPTH.get() - 1).max(0)) - 1)
}

/// # Safety
/// `message` must be null or a C string.
pub unsafe fn start(message: *const c_char) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let range =
        pass_on!(c"roctxRangeStartA"(message: *const c_char) -> u64).unwrap_or_else(|| NEXT_ID.fetch_add(1, Relaxed));
    // SAFETY: the caller vouches for it.
    guard(|| ranges::start(range, unsafe { c_bytes(message) }));
    range
}

pub fn stop(range: u64) {
    guard(|| ranges::stop(range));
    pass_on!(c"roctxRangeStop"(range: u64) -> ());
}

/// Pauses the whole process whatever `thread` is, as rocprofv3 does.
pub fn pause(thread: u64) -> c_int {
    guard(|| ranges::set_paused(true));
    pass_on!(c"roctxProfilerPause"(thread: u64) -> c_int).unwrap_or(0)
}

pub fn resume(thread: u64) -> c_int {
    guard(|| ranges::set_paused(false));
    pass_on!(c"roctxProfilerResume"(thread: u64) -> c_int).unwrap_or(0)
}

/// `roctracer_start` and `roctracer_stop`. They steer us only under `--start-paused`, since `torch.profiler` calls them
/// for its own trace.
pub fn switch_roctracer(name: &CStr, is_paused: bool) {
    let next = guard(|| {
        if rocprof_settings::Settings::from_env().is_ok_and(|settings| settings.start_paused) {
            ranges::set_paused(is_paused);
        }
        // SAFETY: that is the type of both.
        unsafe {
            next_function::<extern "C" fn()>(name).or_else(|| Library::find_loaded("libroctracer64")?.function(name))
        }
    });
    next.flatten().inspect(|next| next());
}

/// Called by our constructor.
pub fn watch() {
    if ranges::is_wanted() {
        INTERFACES.iter().for_each(Interface::watch);
    }
}

/// At the exit, says so if markers may have passed us by.
pub fn explain_absence() {
    let Some(recorder) = rocprof_recorder::get().filter(|_| ranges::is_wanted()) else { return };
    for path in INTERFACES.iter().flat_map(Interface::missed) {
        let why = "only one copy of a ROCTx library can be followed, and its symbols must be writable";
        recorder.warn(&format!("markers that reached {} through dlsym are missing: {why}", path.display()));
    }
}

/// What stands in front of each of one row of [`ORIGINALS`].
pub(crate) fn entries<const ROW: usize>() -> Vec<(&'static str, usize)> {
    let entries: [unsafe extern "C" fn(u64) -> u64; 7] = [
        entry::<ROW, 0>,
        entry::<ROW, 1>,
        entry::<ROW, 2>,
        entry::<ROW, 3>,
        entry::<ROW, 4>,
        entry::<ROW, 5>,
        entry::<ROW, 6>,
    ];
    FUNCTIONS.into_iter().zip(entries.map(|entry| entry as usize)).collect()
}

/// Each function takes and returns at most one word, which in the C calling convention the other side may ignore.
unsafe extern "C" fn entry<const ROW: usize, const INDEX: usize>(word: u64) -> u64 {
    let was_passing_on = PASSING_ON.replace(true);
    // SAFETY: we stand in front of a function only once its address is stored, and the argument is the program's.
    let result = unsafe {
        std::mem::transmute::<usize, unsafe extern "C" fn(u64) -> u64>(ORIGINALS[ROW][INDEX].load(Acquire))(word)
    };
    PASSING_ON.set(was_passing_on);
    // SAFETY: it is read only for the functions that take a message.
    let message = || unsafe { c_bytes(word as *const c_char) };
    guard(|| match INDEX {
        _ if was_passing_on => {}
        0 => ranges::mark(message()),
        1 => ranges::push(message()),
        2 => ranges::pop(),
        3 => ranges::start(result, message()),
        4 => ranges::stop(word),
        _ => ranges::set_paused(INDEX == 5),
    });
    result
}
