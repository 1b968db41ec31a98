//! The driver's device nodes and its folders in sysfs. They exist only in memory, so nothing is left behind.

use super::fail;
use crate::driver::tree::Node;
use crate::driver::{Driver, topology};
use libc::{DIR, FILE, c_char, c_int, c_uint, dirent64};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;
use std::ffi::CStr;
use std::os::fd::{IntoRawFd, OwnedFd};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The path, if it is the driver's.
///
/// # Safety
/// `path` is null or a C string.
pub unsafe fn simulated<'a>(path: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    path.to_str().ok().filter(|path| topology::owns(path))
}

pub fn open_simulated(path: &str) -> Result<OwnedFd, Errno> {
    let contents = match topology::tree().and_then(|tree| tree.node(path, true)) {
        Some(Node::File(contents)) => contents,
        Some(_) => return Err(Errno::ISDIR),
        None => return Err(Errno::NOENT),
    };
    if path == topology::KFD_DEVICE {
        Driver::open().ok_or(Errno::NODEV)?;
    }
    let descriptor = memfd_create(c"rocprof-sim", MemfdFlags::CLOEXEC)?;
    rustix::io::pwrite(&descriptor, contents.as_bytes(), 0)?;
    Ok(descriptor)
}

interpose!([open, open64, __open_2, __open64_2](path: *const c_char, flags: c_int, mode: c_uint) -> c_int,
    next: unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int, {
    match simulated(path) {
        Some(path) => open_simulated(path).map_or_else(|error| fail(error, -1), OwnedFd::into_raw_fd),
        None => next(path, flags, mode),
    }
});

interpose!([fopen, fopen64](path: *const c_char, mode: *const c_char) -> *mut FILE,
    next: unsafe extern "C" fn(*const c_char, *const c_char) -> *mut FILE, {
    match simulated(path).map(open_simulated) {
        Some(Ok(descriptor)) => libc::fdopen(descriptor.into_raw_fd(), mode),
        Some(Err(error)) => fail(error, null_mut()),
        None => next(path, mode),
    }
});

interpose!([openat, openat64](folder: c_int, path: *const c_char, flags: c_int, mode: c_uint) -> c_int,
    next: unsafe extern "C" fn(c_int, *const c_char, c_int, ...) -> c_int, {
    match simulated(path) {
        Some(path) => open_simulated(path).map_or_else(|error| fail(error, -1), OwnedFd::into_raw_fd),
        None => next(folder, path, flags, mode),
    }
});

/// A simulated folder being read. Its stream is a real one, so that calls we do not hide are harmless.
struct Listing {
    stream: usize,
    entries: Vec<dirent64>,
    position: usize,
}

/// Spares the lock, which a forked child could find taken, while no simulated folder is open.
static OPEN_LISTINGS: AtomicUsize = AtomicUsize::new(0);
static LISTINGS: Mutex<Vec<Listing>> = Mutex::new(Vec::new());

fn listings() -> Option<MutexGuard<'static, Vec<Listing>>> {
    (OPEN_LISTINGS.load(Relaxed) != 0).then(|| LISTINGS.lock().unwrap_or_else(PoisonError::into_inner))
}

fn entry((name, node): (&str, Node)) -> dirent64 {
    let d_type = match node {
        Node::File(_) => libc::DT_REG,
        Node::Link(_) => libc::DT_LNK,
        Node::Folder => libc::DT_DIR,
    };
    let d_name = std::array::from_fn(|index| name.as_bytes().get(index).map_or(0, |&byte| byte as c_char));
    dirent64 { d_ino: 1, d_off: 0, d_reclen: size_of::<dirent64>() as u16, d_type, d_name }
}

interpose!([opendir](path: *const c_char) -> *mut DIR, next: unsafe extern "C" fn(*const c_char) -> *mut DIR, {
    let Some(path) = simulated(path) else { return next(path) };
    let Some(names) = topology::tree().and_then(|tree| tree.list(path)) else { return fail(Errno::NOENT, null_mut()) };
    let stream = next(c"/".as_ptr());
    if !stream.is_null() {
        OPEN_LISTINGS.fetch_add(1, Relaxed);
        let listing = Listing { stream: stream as usize, entries: names.into_iter().map(entry).collect(), position: 0 };
        LISTINGS.lock().unwrap_or_else(PoisonError::into_inner).push(listing);
    }
    stream
});

interpose!([readdir, readdir64](stream: *mut DIR) -> *mut dirent64,
    next: unsafe extern "C" fn(*mut DIR) -> *mut dirent64, {
    if let Some(mut listings) = listings()
        && let Some(listing) = listings.iter_mut().find(|listing| listing.stream == stream as usize)
    {
        listing.position += 1;
        return listing.entries.get_mut(listing.position - 1).map_or(null_mut(), std::ptr::from_mut);
    }
    next(stream)
});

interpose!([closedir](stream: *mut DIR) -> c_int, next: unsafe extern "C" fn(*mut DIR) -> c_int, {
    if let Some(mut listings) = listings()
        && let Some(index) = listings.iter().position(|listing| listing.stream == stream as usize)
    {
        listings.swap_remove(index);
        OPEN_LISTINGS.fetch_sub(1, Relaxed);
    }
    next(stream)
});
