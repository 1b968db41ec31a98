//! Finds where `hip_api_trace_data_t` keeps the functions that HIP calls on entry and exit.
//!
//! They follow a union of every function's arguments, whose size changes between releases and is stated nowhere
//! in the library. A wrong guess would have HIP call whatever is on its stack. So we ask, once: we call a
//! function that takes no arguments and changes nothing, and in its callback fill the stack from the structure up
//! to our own frame with numbered functions. HIP at once calls the one in the entry field, which notes its number
//! and puts the stack back.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::hint::black_box;

use super::library::Hip;

pub type Phase = unsafe extern "C" fn(u32, *mut u64);

/// The correlation id and the phase, which HIP reads.
const HEADER_WORDS: usize = 2;

macro_rules! numbered {
    ([$($high:literal)*] $lows:tt) => { [$(numbered!($high $lows)),*] };
    ($high:literal [$($low:literal)*]) => { [$(report::<{ $high * 16 + $low }> as Phase),*] };
}

/// Enough for 4 KiB. The structure takes 1.5 KiB in ROCm 6 and 7.
const NUMBERED: [[Phase; 16]; 32] = numbered!(
    [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31]
    [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15]
);

thread_local! {
    /// An address in the frame that makes the probing call, until HIP reports that call.
    static PROBER: Cell<Option<usize>> = const { Cell::new(None) };
    /// The stack as it was, and the number of the function that HIP called.
    static PROBE: RefCell<(Vec<u64>, Option<usize>)> = const { RefCell::new((Vec::new(), None)) };
}

/// How many words into the structure the entry function is; the exit function is next. HIP must have started.
#[inline(never)]
pub fn find_entry_word(hip: &Hip) -> Option<usize> {
    // SAFETY: that is its type.
    let peek = unsafe { hip.library.function::<extern "C" fn() -> u32>(c"hipPeekAtLastError") }?;
    let local = 0_u64;
    PROBER.set(Some(black_box(&raw const local) as usize));
    peek();
    black_box(&local);
    PROBER.set(None);
    PROBE.take().1
}

/// If this is the probing call, whether the callback must accept it.
///
/// # Safety
/// `data` must be the trace data that HIP has just passed to the callback.
#[inline]
pub unsafe fn answer_probe(data: *mut u64) -> Option<bool> {
    let words = PROBER.take()?.saturating_sub(data as usize) / 8;
    let numbered = NUMBERED.as_flattened();
    if !(HEADER_WORDS..=numbered.len()).contains(&words) {
        return Some(false);
    }
    // SAFETY: these words are this thread's stack, in frames that are waiting for the callback. Volatile, since
    // they are not all ours.
    unsafe {
        PROBE.set(((0..words).map(|word| data.add(word).read_volatile()).collect(), None));
        data.write(0);
        (HEADER_WORDS..words).for_each(|word| data.add(word).write_volatile(numbered[word] as usize as u64));
    }
    Some(true)
}

unsafe extern "C" fn report<const WORD: usize>(_id: u32, data: *mut u64) {
    // SAFETY: HIP passes the same trace data.
    unsafe { restore(data, WORD) }
}

#[inline(never)]
unsafe fn restore(data: *mut u64, entry_word: usize) {
    // SAFETY: the words that `answer_probe` saved, and among them the exit function, which is not wanted.
    unsafe {
        let saved = PROBE.take().0.into_iter().enumerate().skip(HEADER_WORDS);
        saved.for_each(|(word, value)| data.add(word).write_volatile(value));
        data.add(entry_word + 1).write_volatile(0);
    }
    PROBE.set((Vec::new(), Some(entry_word)));
}
