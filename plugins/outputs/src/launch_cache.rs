//! Remembers what was formatted for a kernel's launch, since the same launches come again and again.

use rocprof_records::{Submitted, volume};
use rustc_hash::FxHashMap;

/// The cache starts afresh when it holds this much, so that ever-changing launches cannot fill memory.
const MAX_BYTES: usize = 4 << 20;
const ENTRY_OVERHEAD_BYTES: usize = 96;

/// Everything about a dispatch that repeats.
#[inline]
fn key(submitted: &Submitted) -> [u64; 5] {
    let &Submitted { grid, kernel, workgroup, lds_bytes, scratch_bytes, gpu, queue, thread, label, .. } = submitted;
    let (pair, workgroup) = (|high: u32, low: u32| u64::from(high) << 32 | u64::from(low), volume(workgroup) as u32);
    [volume(grid), pair(kernel, label.0), pair(workgroup, thread), pair(lds_bytes, scratch_bytes), pair(gpu, queue)]
}

#[derive(Default)]
pub struct LaunchCache<const KEY_WORDS: usize = 5> {
    entries: FxHashMap<[u64; KEY_WORDS], Vec<u8>>,
    bytes: usize,
}

impl LaunchCache {
    /// What `format` wrote for this kernel, label, size, memory, GPU, queue and thread.
    #[inline]
    pub fn get(&mut self, submitted: &Submitted, format: impl FnOnce(&mut Vec<u8>)) -> &[u8] {
        self.get_by(key(submitted), format)
    }
}

impl<const KEY_WORDS: usize> LaunchCache<KEY_WORDS> {
    /// What `format` wrote for this key.
    #[inline]
    pub fn get_by(&mut self, key: [u64; KEY_WORDS], format: impl FnOnce(&mut Vec<u8>)) -> &[u8] {
        if self.bytes > MAX_BYTES {
            *self = Self::default();
        }
        self.entries.entry(key).or_insert_with(|| {
            let mut formatted = Vec::with_capacity(256);
            format(&mut formatted);
            self.bytes += formatted.capacity() + ENTRY_OVERHEAD_BYTES;
            formatted
        })
    }
}
