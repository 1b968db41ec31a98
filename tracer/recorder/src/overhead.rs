//! The time that we take from each of the program's threads, where that can be long enough to matter.

use std::cell::Cell;

use rocprof_records::now;

thread_local! {
    static NANOSECONDS: Cell<u32> = const { Cell::new(0) };
}

#[inline]
pub(crate) fn count<T>(work: impl FnOnce() -> T) -> T {
    let (start, outcome) = (now(), work());
    NANOSECONDS.set(NANOSECONDS.get().saturating_add((now() - start).try_into().unwrap_or(u32::MAX)));
    outcome
}

/// What was counted on this thread since the last time, for [`ApiCall::overhead`](rocprof_records::ApiCall). A call's
/// own stack is taken once the call has ended, so this must come before that.
#[inline]
pub fn take() -> u32 {
    NANOSECONDS.take()
}
