//! Answers a `dlopen` of aqlprofile with this library, where AMD's is not installed.

use crate::settings::{Aqlprofile, Settings};
use libc::{c_char, c_int, c_void};
use std::ffi::CStr;

type Dlopen = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;

const AQLPROFILE_NAMES: [&[u8]; 2] = [b"libhsa-amd-aqlprofile64.so", b"libhsa-amd-aqlprofile64.so.1"];

/// Returned in `rax` and `rdx`.
#[repr(C)]
struct Redirection {
    dlopen: Dlopen,
    name: *const c_char,
}

/// The real `dlopen` takes its search path from its return address, so it must be jumped to rather than called.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void {
    std::arch::naked_asm!("push rsi", "call {redirect}", "pop rsi", "mov rdi, rdx", "jmp rax", redirect = sym redirect)
}

unsafe extern "C" fn redirect(name: *const c_char, flags: c_int) -> Redirection {
    // SAFETY: the signature is libc's, the arguments are the caller's, and `dladdr` fills the structure.
    unsafe {
        let dlopen = next!(dlopen: Dlopen);
        let is_installed = || {
            let handle = dlopen(name, flags);
            !handle.is_null() && libc::dlclose(handle) == 0
        };
        let use_ours = !name.is_null()
            && AQLPROFILE_NAMES.contains(&CStr::from_ptr(name).to_bytes())
            && Settings::get().is_some_and(|settings| match settings.aqlprofile {
                Aqlprofile::Auto => !is_installed(),
                Aqlprofile::Builtin => true,
                Aqlprofile::Installed => false,
            });
        let mut ours: libc::Dl_info = std::mem::zeroed();
        let found = use_ours && libc::dladdr(redirect as *const c_void, &mut ours) != 0;
        Redirection { dlopen, name: if found { ours.dli_fname } else { name } }
    }
}
