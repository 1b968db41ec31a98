//! ROCTx, through `libroctx64` or `librocprofiler-sdk-roctx`.
//!
//! Our library exports the functions, which catches every caller that the dynamic loader links, and passes each
//! call on. A caller that asks `libroctx64` itself with `dlsym`, as Python's `ctypes` does, is caught by that
//! library's callback instead. See `roctx_tables` for the other library.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rocprof_recorder::ExitStage;
use rocprof_recorder::guest::guard;
use rocprof_recorder::library::{Library, c_bytes, next_function};

use crate::ranges;

const OLD_LIBRARY: &str = "libroctx64";
const NEW_LIBRARY: &str = "librocprofiler-sdk-roctx";

static SAW_A_CALL: AtomicBool = AtomicBool::new(false);
static ATTACHED_TO: OnceLock<Library> = OnceLock::new();

thread_local! {
    /// The call in progress came through our exports, so the callback must not record it again.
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
    // looked for once, so that a push and its pop go to the same place even if `attach` loads one between them.
    static LOCAL: OnceLock<Option<Library>> = OnceLock::new();
    let local = LOCAL.get_or_init(|| [NEW_LIBRARY, OLD_LIBRARY].into_iter().find_map(Library::find_loaded));
    SAW_A_CALL.store(true, Relaxed);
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

/// Takes `libroctx64`'s callback, if markers are wanted. If the program has not loaded that library yet, this
/// loads the one in the folder of its HSA runtime: a later `dlopen` gives no notice, but finds the same copy.
pub fn attach(runtime_folder: Option<&Path>) {
    let Some(recorder) = rocprof_recorder::get().filter(|_| ranges::is_wanted()) else { return };
    let beside_runtime = || {
        let folder = runtime_folder?;
        ["libroctx64.so.4", "libroctx64.so"].iter().find_map(|name| Library::open(&folder.join(name)))
    };
    if let Some(library) = Library::find_loaded(OLD_LIBRARY).or_else(beside_runtime)
        // SAFETY: this is the function's type from ROCm 5.3 on; earlier releases lack it.
        && let Some(register) = unsafe { library.function::<extern "C" fn(Callback)>(c"roctxRegisterTracerCallback") }
    {
        register(on_call);
        ATTACHED_TO.get_or_init(|| library);
    }
    recorder.on_exit(|stage| {
        if stage == ExitStage::End {
            explain_silence()
        }
    });
}

/// Records a call that a ROCTx library tells us of, unless it came through our exports.
pub(crate) fn record_once(record: impl FnOnce()) {
    if !PASSING_ON.get() {
        SAW_A_CALL.store(true, Relaxed);
        guard(record);
    }
}

type Callback = unsafe extern "C" fn(u32, u32, *const Arguments) -> c_int;

/// `roctx_api_data_t`.
#[repr(C)]
struct Arguments {
    message: *const c_char,
    range: u64,
}

unsafe extern "C" fn on_call(_domain: u32, operation: u32, arguments: *const Arguments) -> c_int {
    // SAFETY: the library passes null or the arguments of the operation, in the order of `roctx_api_id_t`.
    record_once(|| unsafe {
        let Some(&Arguments { message, range }) = arguments.as_ref() else { return };
        match operation {
            0 => ranges::mark(c_bytes(message)),
            1 => ranges::push(c_bytes(message)),
            2 => ranges::pop(),
            3 => ranges::start(range, c_bytes(message)),
            4 => ranges::stop(range),
            _ => {}
        }
    });
    0
}

fn explain_silence() {
    let unwatched = [NEW_LIBRARY, OLD_LIBRARY].into_iter().filter_map(Library::find_loaded);
    let mut unwatched = unwatched.filter(|found| ATTACHED_TO.get().is_none_or(|ours| ours.path != found.path));
    if let Some(recorder) = rocprof_recorder::get()
        && recorder.settings.trace.has(rocprof_records::Traced::MARKERS)
        && !SAW_A_CALL.load(Relaxed)
        && let Some(library) = unwatched.next()
    {
        let path = library.path.display();
        recorder.warn(&format!("no marker was seen; calls that reach {path} through dlsym cannot be traced"));
    }
}
