//! The symbols that take the place of libc's and libdrm's. What is not meant for the GPU passes through.
#![allow(unsafe_code)]

/// The definition of a function that ours hides.
macro_rules! next {
    ($name:ident: $signature:ty) => {{
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
        // Not a `OnceLock`: these calls may come from a signal handler or a forked child.
        static ADDRESS: AtomicPtr<libc::c_void> = AtomicPtr::new(std::ptr::null_mut());
        if ADDRESS.load(Relaxed).is_null() {
            ADDRESS.store(libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast()), Relaxed);
        }
        std::mem::transmute::<*mut libc::c_void, $signature>(ADDRESS.load(Relaxed))
    }};
}

/// Defines a function under each of its names; inside, `$next` is the definition that it hides.
macro_rules! interpose {
    ([$($name:ident),+] $arguments:tt -> $result:ty, $next:ident: $signature:ty, $body:block) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $arguments -> $result {
            // SAFETY: the arguments are the caller's own, valid as libc demands, and the signature is libc's.
            unsafe {
                let $next = next!($name: $signature);
                $body
            }
        }
    )+};
}

mod device;
mod drm;
mod drm_buffers;
mod files;
mod loader;
mod metadata;

use rustix::io::Errno;

/// Fails as libc does: sets `errno` and gives back the call's failure value.
fn fail<T>(error: Errno, value: T) -> T {
    // SAFETY: the pointer is to this thread's `errno`.
    unsafe { *libc::__errno_location() = error.raw_os_error() };
    value
}
