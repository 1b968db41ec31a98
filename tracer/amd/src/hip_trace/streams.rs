//! Numbers for the program's streams.

use std::sync::RwLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_recorder::context;
use rocprof_recorder::guest::{read, write};
use rustc_hash::FxHashMap;

/// `hipStreamLegacy`, another name for the null stream.
const LEGACY: u64 = 1;
/// `hipStreamPerThread`, which is a different stream on each thread.
const PER_THREAD: u64 = 2;

/// The null stream is 0, and the others count up in order of first use.
#[derive(Default)]
pub struct Streams {
    /// By handle and, for `hipStreamPerThread`, by thread.
    numbers: RwLock<FxHashMap<(u64, u32), u32>>,
    count: AtomicU32,
}

impl Streams {
    #[inline]
    pub fn number(&self, handle: u64) -> u32 {
        if handle <= LEGACY {
            return 0;
        }
        let key = (handle, if handle == PER_THREAD { context::current().thread } else { 0 });
        let (known, next) = (read(&self.numbers).get(&key).copied(), || self.count.fetch_add(1, Relaxed) + 1);
        known.unwrap_or_else(|| *write(&self.numbers).entry(key).or_insert_with(next))
    }

    /// HIP may give a later stream the same handle.
    pub fn forget(&self, handle: u64) {
        write(&self.numbers).remove(&(handle, 0));
    }
}
