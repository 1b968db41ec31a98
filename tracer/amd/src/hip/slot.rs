//! HIP keeps one tool's callback, and the last tool to register takes it without a word to either. So that no
//! trace is silently short, we find the word where HIP keeps ours, and look at it before and after.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Once, OnceLock};

use rocprof_recorder::library::loaded_files;

use super::Hip;

/// The word's address, and our callback.
static SLOT: OnceLock<(usize, usize)> = OnceLock::new();

/// Runs `register`, which gives HIP `callback`.
pub fn take(hip: &Hip, callback: usize, register: impl FnOnce()) {
    let files = loaded_files();
    let data = files.iter().filter(|file| file.path == hip.library.path).flat_map(|file| &file.writable);
    let words = data.flat_map(|Range { start, end }| (start.next_multiple_of(8)..end - 7).step_by(8));
    let before: Vec<usize> = words.clone().map(read).collect();
    register();
    if let Some((address, before)) = words.zip(before).find(|&(address, _)| read(address) == callback) {
        SLOT.get_or_init(|| (address, callback));
        if before != 0 {
            hip.recorder.warn("HIP has room for one tracer, so the tool that registered before us gets no HIP events");
        }
    }
}

pub fn check(hip: &Hip) {
    static REPORTED: Once = Once::new();
    if SLOT.get().is_some_and(|&(address, callback)| read(address) != callback) {
        REPORTED.call_once(|| {
            hip.recorder.warn("another tool took HIP's one tracer callback, so HIP events from then on are missing");
            hip.recorder.count_lost_events(1);
        });
    }
}

fn read(address: usize) -> usize {
    // SAFETY: it is an aligned word of HIP's data, which stays loaded.
    unsafe { (address as *const usize).read_volatile() }
}
