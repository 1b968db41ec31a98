//! Numbers for the program's streams.

use std::sync::RwLock;

use rocprof_recorder::context;
use rocprof_recorder::guest::{read, write};
use rustc_hash::FxHashMap;

/// `hipStreamLegacy`, another name for the null stream.
pub const LEGACY: u64 = 1;
/// `hipStreamPerThread`, which is a different stream on each thread.
const PER_THREAD: u64 = 2;

/// The null stream is 0, and the others count up in order of first use.
#[derive(Default)]
pub struct Streams(RwLock<(FxHashMap<(u64, u32), u32>, u32)>);

impl Streams {
    #[inline]
    pub fn number(&self, handle: u64) -> u32 {
        if handle <= LEGACY {
            return 0;
        }
        let key = (handle, if handle == PER_THREAD { context::current().thread } else { 0 });
        if let Some(&number) = read(&self.0).0.get(&key) {
            return number;
        }
        let (numbers, count) = &mut *write(&self.0);
        *numbers.entry(key).or_insert_with(|| {
            *count += 1;
            *count
        })
    }

    /// HIP may give a later stream the same handle.
    pub fn forget(&self, handle: u64) {
        write(&self.0).0.remove(&(handle, 0));
    }
}

/// The word of a function's arguments that holds its stream.
pub fn stream_word(function: &str) -> Option<usize> {
    Some(match function.strip_prefix("hip")? {
        "StreamSynchronize" | "StreamQuery" | "StreamWaitEvent" | "StreamDestroy" | "StreamAddCallback" => 0,
        "StreamBeginCapture" | "StreamEndCapture" | "LaunchHostFunc" => 0,
        "GraphLaunch" | "FreeAsync" | "EventRecord" | "EventRecordWithFlags" => 1,
        "MemcpyDtoDAsync" | "MemcpyDtoHAsync" | "MemcpyHtoDAsync" | "MallocAsync" | "MemPrefetchAsync" => 3,
        "MemsetAsync" | "MemsetD8Async" | "MemsetD16Async" | "MemsetD32Async" => 3,
        "MemcpyAsync" | "MemcpyWithStream" | "MallocFromPoolAsync" => 4,
        "ModuleLaunchKernel" | "ExtModuleLaunchKernel" | "HccModuleLaunchKernel" | "ModuleLaunchCooperativeKernel" => 5,
        "Memset2DAsync" | "MemcpyPeerAsync" | "MemcpyToSymbolAsync" | "MemcpyFromSymbolAsync" => 5,
        "LaunchKernel" | "ExtLaunchKernel" | "LaunchCooperativeKernel" | "Memcpy2DAsync" => 7,
        "Memset3DAsync" => 8,
        "Memcpy3DAsync" => 21,
        _ => return None,
    })
}

pub fn event_word(function: &str) -> Option<usize> {
    match function.strip_prefix("hip")? {
        "EventRecord" | "EventRecordWithFlags" | "EventSynchronize" | "EventQuery" | "EventDestroy" => Some(0),
        "StreamWaitEvent" => Some(1),
        _ => None,
    }
}
