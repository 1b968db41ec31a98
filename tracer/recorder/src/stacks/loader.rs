//! Asks the dynamic loader what has changed, without getting in the way of `fork`.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::library::{LoadedFile, loaded_files};

/// How many files have been loaded and unloaded so far.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Changes {
    pub loads: u64,
    pub unloads: u64,
}

pub fn changes() -> Changes {
    unsafe extern "C" fn read(info: *mut libc::dl_phdr_info, _: usize, changes: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, and `changes` is the variable below.
        unsafe { *changes.cast() = Changes { loads: (*info).dlpi_adds, unloads: (*info).dlpi_subs } };
        1
    }
    let mut changes = Changes::default();
    // SAFETY: the callback runs before this returns.
    without_fork(|| unsafe { libc::dl_iterate_phdr(Some(read), (&raw mut changes).cast()) });
    changes
}

pub fn files() -> Vec<LoadedFile> {
    without_fork(loaded_files)
}

/// A child that is forked while we hold the loader's lock would wait for it for ever.
fn without_fork<T>(work: impl FnOnce() -> T) -> T {
    static IS_BUSY: AtomicBool = AtomicBool::new(false);
    static HANDLERS: Once = Once::new();
    extern "C" fn enter() {
        while IS_BUSY.swap(true, Acquire) {
            std::thread::yield_now();
        }
    }
    extern "C" fn leave() {
        IS_BUSY.store(false, Release);
    }
    // SAFETY: they are functions of a library that is never unloaded.
    HANDLERS.call_once(|| _ = unsafe { libc::pthread_atfork(Some(enter), Some(leave), Some(leave)) });
    enter();
    let outcome = work();
    leave();
    outcome
}
