//! The program's copy of HIP.
#![allow(unsafe_code)]

use std::ffi::c_char;
use std::ops::Range;
use std::sync::Mutex;

use rocprof_recorder::guest::lock;
use rocprof_recorder::library::{Library, loaded_files};

use super::trace_data::{Arguments, text};

/// ROCm 7.2 has 449.
const MAX_FUNCTIONS: u32 = 4096;

pub struct Hip {
    pub library: Library,
    /// Releases are told apart by the functions that they have.
    pub is_5_2: bool,
    pub is_before_5_5: bool,
    pub is_7_or_later: bool,
    command_name: Option<extern "C" fn(u32) -> *const c_char>,
    error_name: Option<extern "C" fn(u32) -> *const c_char>,
    last_error: Option<extern "C" fn() -> u32>,
    get_device: Option<extern "C" fn(&mut u32) -> u32>,
    /// For each [`KernelHandle`]. The first also takes a stream.
    kernel_names: [Option<unsafe extern "C" fn(u64, u64) -> *const c_char>; 2],
    /// The address of the word in which HIP keeps our callback, and that callback.
    callback_slot: Mutex<Option<(usize, usize)>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KernelHandle {
    HostFunction,
    /// A `hipFunction_t`.
    Module,
}

/// Whose kernel a dispatch runs. HIP copies and fills with kernels of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KernelOwner {
    Program,
    Copy,
    Fill,
    /// Other work of HIP's, such as setting up the device's heap.
    Runtime,
}

impl KernelOwner {
    #[inline]
    pub fn of(symbol: &str) -> Self {
        match symbol.strip_prefix("__amd_rocclr_") {
            None => Self::Program,
            Some(name) if name.starts_with("copy") => Self::Copy,
            Some(name) if name.starts_with("fill") => Self::Fill,
            Some(_) => Self::Runtime,
        }
    }
}

impl Hip {
    pub fn find() -> Option<Self> {
        let library = Library::find_loaded("libamdhip64")?;
        // SAFETY: each field has its function's type, and the other functions are never called.
        unsafe {
            let exports = |name| library.function::<extern "C" fn()>(name).is_some();
            Some(Self {
                is_5_2: !exports(c"hipRegisterTracerCallback"),
                is_before_5_5: !exports(c"hipGraphAddMemAllocNode"),
                error_name: library.function(c"hipGetErrorName"),
                last_error: library.function(c"hipPeekAtLastError"),
                is_7_or_later: exports(c"hipLaunchKernelExC"),
                command_name: library.function(c"hipGetCmdName"),
                get_device: library.function(c"hipGetDevice"),
                kernel_names: [c"hipKernelNameRefByPtr", c"hipKernelNameRef"].map(|name| library.function(name)),
                callback_slot: Mutex::default(),
                library,
            })
        }
    }

    /// By the ids that HIP's callbacks get.
    pub fn function_names(&self) -> Option<Vec<&'static str>> {
        // SAFETY: that is its type.
        let name_of: extern "C" fn(u32) -> *const c_char = unsafe { self.library.function(c"hipApiName") }?;
        // SAFETY: it answers any id with a string constant, and the library stays loaded.
        let name = |id| unsafe { text(name_of(id)) }.unwrap_or("unknown");
        Some((0..=(0..MAX_FUNCTIONS).rfind(|&id| name(id) != "unknown")?).map(name).collect())
    }

    /// What HIP calls an OpenCL command type.
    pub fn command_name(&self, command: u32) -> &'static str {
        // SAFETY: it answers any command with a string constant.
        self.command_name.and_then(|name_of| unsafe { text(name_of(command)) }).unwrap_or_default()
    }

    /// HIP does not tell a tool whether a call succeeded, but as the call ends this does. Asking changes nothing.
    pub fn last_error(&self) -> u32 {
        self.last_error.map_or(0, |last_error| last_error())
    }

    /// Asking changes nothing.
    pub fn error_name(&self, error: u32) -> Option<&'static str> {
        // SAFETY: it answers any error with a string constant.
        self.error_name.and_then(|name_of| unsafe { text(name_of(error)) })
    }

    /// The error that will still be the thread's last if the call that is beginning succeeds.
    pub fn lasting_error(&self) -> u32 {
        if self.is_7_or_later { self.last_error() } else { 0 }
    }

    /// Only as a call of the program's begins, which is about to overwrite HIP's last error anyway.
    pub fn current_device(&self) -> u32 {
        let mut device = 0;
        self.get_device.map(|get_device| get_device(&mut device));
        device
    }

    /// The symbol, without `.kd`, of the kernel that a launch call takes first.
    pub fn launched_kernel(&self, arguments: Arguments, handle: KernelHandle) -> Option<&str> {
        // SAFETY: HIP is about to use the handle in the same way.
        unsafe { self.symbol(arguments.word(0), handle) }
    }

    /// # Safety
    /// Unless it is 0, a `function` that is said to be a module's must be one.
    pub(super) unsafe fn symbol(&self, function: u64, handle: KernelHandle) -> Option<&str> {
        let name_of = self.kernel_names[handle as usize].filter(|_| function != 0)?;
        // SAFETY: passed on from the caller. HIP keeps the name while the kernel's module is loaded.
        unsafe { text(name_of(function, 0)) }
    }

    /// Runs `register`, which gives HIP `callback`, and returns another tool's that this replaced.
    ///
    /// HIP keeps one callback, and tells neither tool when a second one registers. So that no trace is silently short,
    /// we find the word of HIP's data that holds ours, and look at it before and after.
    pub fn register_callback(&self, callback: usize, register: impl FnOnce()) -> Option<usize> {
        let files = loaded_files();
        let data = files.iter().filter(|file| file.path == self.library.path).flat_map(|file| &file.writable);
        let words = data.flat_map(|Range { start, end }| (start.next_multiple_of(8)..end - 7).step_by(8));
        let before: Vec<usize> = words.clone().map(read_data).collect();
        register();
        let slot = words.zip(before).find(|&(address, _)| read_data(address) == callback);
        *lock(&self.callback_slot) = slot.map(|(address, _)| (address, callback));
        slot.map(|(_, before)| before).filter(|before| ![0, callback].contains(before))
    }

    /// True once, if another tool has replaced our callback.
    pub fn has_lost_callback(&self) -> bool {
        lock(&self.callback_slot).take_if(|&mut (address, callback)| read_data(address) != callback).is_some()
    }
}

fn read_data(address: usize) -> usize {
    // SAFETY: it is an aligned word of HIP's data, which stays loaded.
    unsafe { (address as *const usize).read_volatile() }
}

/// Whether the thread that launches a kernel also writes its packet.
pub fn is_direct_dispatch() -> bool {
    let is_on = |value: String| value == "true" || value.trim().parse().is_ok_and(|number: i64| number != 0);
    std::env::var("AMD_DIRECT_DISPATCH").map_or(true, |value| value.is_empty() || is_on(value))
}
