//! The structures of `include/rocprof_rs_plugin.h`, and loading a library that implements it.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, mem, ptr};

const VERSION: u32 = 1;

pub const API_CALL: u32 = 1;
pub const ACTIVITY: u32 = 2;
pub const MARK: u32 = 3;
pub const RANGE: u32 = 4;

#[repr(C)]
pub struct Process {
    pub host: *const c_char,
    pub simulated: *const c_char,
    pub directory: *const c_char,
    pub stem: *const c_char,
    pub pid: u32,
    pub rank: i32,
}

#[repr(C)]
pub struct Dispatch {
    pub name: *const c_char,
    pub symbol: *const c_char,
    pub label: *const c_char,
    pub counter_names: *const *const c_char,
    pub counters: *const f64,
    pub id: u64,
    pub start: u64,
    pub end: u64,
    pub correlation: u64,
    pub grid: u64,
    pub gpu: u32,
    pub queue: u32,
    pub thread: u32,
    pub workgroup: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub arch_vgprs: u32,
    pub accum_vgprs: u32,
    pub sgprs: u32,
    pub wave_size: u32,
    pub caveats: u32,
    pub counter_count: u32,
    pub counter_rows: u32,
}

#[derive(Default)]
#[repr(C)]
pub struct Event {
    pub domain: *const c_char,
    pub name: *const c_char,
    pub label: *const c_char,
    pub start: u64,
    pub end: u64,
    pub correlation: u64,
    pub bytes: u64,
    pub kind: u32,
    pub thread: u32,
}

#[repr(C)]
pub struct Counts {
    pub submitted: u64,
    pub recorded: u64,
    pub filtered: u64,
    pub unfinished: u64,
    pub lost: u64,
    pub is_complete: u32,
}

pub type Callback<Argument> = Option<unsafe extern "C" fn(*mut c_void, *const Argument) -> c_int>;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    version: u32,
    size: u32,
    pub open: Option<unsafe extern "C" fn(*const Process, *mut *mut c_void) -> c_int>,
    pub dispatch: Callback<Dispatch>,
    pub event: Callback<Event>,
    pub flush: Option<unsafe extern "C" fn(*mut c_void) -> c_int>,
    pub close: Callback<Counts>,
}

impl Table {
    /// The library stays loaded, since other processes' plugins may use it.
    pub fn load(path: &Path) -> io::Result<Self> {
        let (refuse, needed) = (|reason: String| io::Error::new(io::ErrorKind::InvalidData, reason), size_of::<Self>());
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: the path ends in NUL, and the user asked for this library to be run.
        let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        if library.is_null() {
            // SAFETY: after a failure, `dlerror` returns this thread's message.
            return Err(refuse(unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy().into_owned()));
        }
        // SAFETY: the handle is open and the name ends in NUL.
        let symbol = |name: &CStr| unsafe { libc::dlsym(library, name.as_ptr()) };
        let entry = symbol(c"rocprof_rs_plugin");
        if entry.is_null() {
            let is_v2 = !symbol(c"rocprofiler_plugin_initialize").is_null();
            let reason = if is_v2 { "rocprofv2's plugin binaries are not supported" } else { "it is not a plugin" };
            return Err(refuse(format!("{reason}: it does not export rocprof_rs_plugin")));
        }
        // SAFETY: the header gives the function this type.
        let table = unsafe { mem::transmute::<*mut c_void, unsafe extern "C" fn() -> *const Self>(entry)() };
        if table.is_null() {
            return Err(refuse("its rocprof_rs_plugin returned NULL".into()));
        }
        // SAFETY: a table of any version starts with these two numbers.
        let [version, size] = unsafe { table.cast::<[u32; 2]>().read() };
        if version != VERSION || (size as usize) < needed {
            let found = format!("its table has version {version} and {size} bytes");
            return Err(refuse(format!("{found}; this release needs version {VERSION} and {needed}")));
        }
        // SAFETY: the table has this version and is at least this long.
        Ok(unsafe { ptr::read(table) })
    }
}
