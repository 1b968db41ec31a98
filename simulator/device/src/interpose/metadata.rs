//! `stat` and its relatives, on the driver's files. A real file of the same kind stands in for each.

use super::fail;
use super::files::simulated;
use crate::driver::topology;
use crate::driver::tree::Node;
use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW, c_char, c_int, c_long, c_uint, c_void, size_t, ssize_t};
use rustix::io::Errno;
use std::ffi::CString;
use std::ptr::null_mut;

/// # Safety
/// `path` is null or a C string.
unsafe fn stand_in(path: *const c_char, flags: c_int) -> *const c_char {
    // SAFETY: the caller's promise.
    let Some(name) = (unsafe { simulated(path) }) else { return path };
    let real = match topology::tree().and_then(|tree| tree.node(name, flags & AT_SYMLINK_NOFOLLOW == 0)) {
        Some(Node::File(_)) if name.starts_with("/dev/") => c"/dev/null",
        // Like every file in sysfs, it claims to be a page long. JAX ignores empty ones.
        Some(Node::File(_)) => c"/sys/devices/system/cpu/online",
        Some(Node::Link(_)) => c"/proc/self",
        Some(Node::Folder) => c"/proc",
        None => c"/proc/0",
    };
    real.as_ptr()
}

/// These make the system call themselves, since libc has had only some of the names in each release.
macro_rules! stat {
    ($($names:tt $arguments:tt = $call:tt;)+) => {$(stat!($names $arguments $call);)+};
    ([$($name:ident),+] $arguments:tt $call:tt) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $arguments -> c_int {
            // SAFETY: the caller's own arguments.
            unsafe { stat_at $call }
        }
    )+};
}

stat! {
    [stat, stat64](path: *const c_char, into: *mut c_void) = (AT_FDCWD, path, into, 0);
    [lstat, lstat64](path: *const c_char, into: *mut c_void) = (AT_FDCWD, path, into, AT_SYMLINK_NOFOLLOW);
    [fstatat, fstatat64](folder: c_int, path: *const c_char, into: *mut c_void, flags: c_int) = (folder, path, into, flags);
    [__xstat, __xstat64](_version: c_int, path: *const c_char, into: *mut c_void) = (AT_FDCWD, path, into, 0);
    [__lxstat, __lxstat64](_version: c_int, path: *const c_char, into: *mut c_void) = (AT_FDCWD, path, into, AT_SYMLINK_NOFOLLOW);
}

unsafe fn stat_at(folder: c_int, path: *const c_char, into: *mut c_void, flags: c_int) -> c_int {
    // SAFETY: the caller's own call; on x86-64, libc's structure is the kernel's.
    unsafe {
        libc::syscall(libc::SYS_newfstatat, c_long::from(folder), stand_in(path, flags), into, c_long::from(flags)) as _
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn statx(folder: c_int, path: *const c_char, flags: c_int, mask: c_uint, into: *mut c_void) -> c_int {
    let [folder, wide_flags, mask]: [c_long; 3] = [folder.into(), flags.into(), mask.into()];
    // SAFETY: the caller's own call.
    unsafe { libc::syscall(libc::SYS_statx, folder, stand_in(path, flags), wide_flags, mask, into) as _ }
}

interpose!([access, euidaccess, eaccess](path: *const c_char, mode: c_int) -> c_int,
    next: unsafe extern "C" fn(*const c_char, c_int) -> c_int, { next(stand_in(path, 0), mode) });

interpose!([faccessat](folder: c_int, path: *const c_char, mode: c_int, flags: c_int) -> c_int,
    next: unsafe extern "C" fn(c_int, *const c_char, c_int, c_int) -> c_int, {
    next(folder, stand_in(path, flags), mode, flags)
});

// The fortified form adds the room in the result, which the plain one ignores.
interpose!([readlink, __readlink_chk](path: *const c_char, into: *mut c_char, bytes: size_t, room: size_t) -> ssize_t,
    next: unsafe extern "C" fn(*const c_char, *mut c_char, size_t, size_t) -> ssize_t, {
    match simulated(path).map(|path| topology::tree()?.node(path, false)) {
        Some(Some(Node::Link(target))) => {
            into.copy_from(target.as_ptr().cast(), target.len().min(bytes));
            target.len().min(bytes) as ssize_t
        }
        Some(Some(_)) => fail(Errno::INVAL, -1),
        Some(None) => fail(Errno::NOENT, -1),
        None => next(path, into, bytes, room),
    }
});

interpose!([__realpath_chk](path: *const c_char, into: *mut c_char, room: size_t) -> *mut c_char,
    next: unsafe extern "C" fn(*const c_char, *mut c_char, size_t) -> *mut c_char, {
    let Some(name) = simulated(path) else { return next(path, into, room) };
    let resolved = topology::tree().filter(|tree| tree.node(name, true).is_some()).map(|tree| tree.resolve(name, true));
    match resolved.and_then(|resolved| CString::new(resolved).ok()) {
        Some(resolved) if into.is_null() => libc::strdup(resolved.as_ptr()),
        Some(resolved) => libc::strcpy(into, resolved.as_ptr()),
        None => fail(Errno::NOENT, null_mut()),
    }
});

/// libc has two versions of it, and `dlsym` may find the one that cannot allocate its result.
#[unsafe(no_mangle)]
unsafe extern "C" fn realpath(path: *const c_char, into: *mut c_char) -> *mut c_char {
    // SAFETY: the caller's own call.
    unsafe { __realpath_chk(path, into, size_t::MAX) }
}
