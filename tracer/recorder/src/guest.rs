//! Manners for code that runs in someone else's process.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::thread::{self, JoinHandle};
use std::{io, mem, ptr};

/// Runs a hook's own work. A panic stops here and gives `None`, and the program's `errno` is kept.
#[inline]
pub fn guard<T>(work: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: this thread's `errno` is always there to read and write.
    let (errno, saved) = unsafe {
        let errno = libc::__errno_location();
        (errno, *errno)
    };
    let outcome = catch_unwind(AssertUnwindSafe(work)).ok();
    // SAFETY: as above.
    unsafe { *errno = saved };
    outcome
}

/// Starts a thread that takes none of the program's signals, and raises none when a write fails.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    with_signals_blocked(|| thread::Builder::new().name(name.to_owned()).spawn(work))
}

/// `setenv` frees the list of variables while other threads may be reading it. This swaps in a copy, and frees nothing.
pub fn set_variable(name: &str, value: &OsStr) {
    /// Keeps our lists reachable once they are replaced, or LeakSanitizer would fail the program for them.
    static LISTS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let start = format!("{name}=");
    let entry: *mut c_char = [start.as_bytes(), value.as_bytes(), b"\0"].concat().leak().as_mut_ptr().cast();
    // SAFETY: `environ` is null, or a list of C strings that ends in a null pointer.
    unsafe {
        let environ = AtomicPtr::from_ptr(&raw mut libc::environ);
        let old = environ.load(Acquire);
        let entries = (0..).map_while(|index| old.wrapping_add(index).as_ref().copied().filter(|it| !it.is_null()));
        let others = entries.filter(|&it| !CStr::from_ptr(it).to_bytes().starts_with(start.as_bytes()));
        let new = others.chain([entry, ptr::null_mut()]).collect::<Vec<_>>().leak().as_mut_ptr();
        lock(&LISTS).push(new as usize);
        environ.store(new, Release);
    }
}

/// Standard error may be a closed pipe, which must not end the program.
pub fn warn(message: &str) {
    // SAFETY: the sets are plain data, for which zeros are the empty set, and the signal is blocked while it is taken.
    with_signals_blocked(|| unsafe {
        let (mut pending, mut pipe, now) = mem::zeroed();
        libc::sigpending(&mut pending);
        rocprof_text::terminal::print_message(&format!("warning: {message}"));
        if libc::sigismember(&pending, libc::SIGPIPE) == 0 {
            libc::sigaddset(&mut pipe, libc::SIGPIPE);
            libc::sigtimedwait(&pipe, ptr::null_mut(), &now);
        }
    });
}

/// Locks even after a panic, which must not stop the program's queues.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
pub fn read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
pub fn write<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}

fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are plain data, filled before they are read.
    unsafe {
        let (mut all, mut before) = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let outcome = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        outcome
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_reader_of_the_old_environment_keeps_what_it_had() {
        super::set_variable("ROCPROF_TEST_SWAPPED", "old".as_ref());
        // SAFETY: only the list's address and last entry are read.
        let last = |list: *mut *mut libc::c_char| unsafe {
            let entry = (0..).map(|index| *list.add(index)).take_while(|it| !it.is_null()).last().unwrap();
            std::ffi::CStr::from_ptr(entry).to_owned()
        };
        // SAFETY: as above.
        let before = unsafe { libc::environ };
        super::set_variable("ROCPROF_TEST_SWAPPED", "new".as_ref());
        assert_eq!(
            (&*last(before), std::env::var("ROCPROF_TEST_SWAPPED").unwrap()),
            (c"ROCPROF_TEST_SWAPPED=old", "new".into())
        );
    }
}
