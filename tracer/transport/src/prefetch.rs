//! A hint to the processor's cache, for the writers of any ring.
#![allow(unsafe_code)]

/// Starts fetching a cache line that we will soon write. Rings are far larger than the cache, so slots are cold.
#[inline]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: it is only a hint, which never faults, and which write-combined memory ignores.
    unsafe { std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) }
}
