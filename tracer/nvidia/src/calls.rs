//! CUDA's functions: their names, and where their parameters hold a stream, an event or a size.

use std::sync::OnceLock;

use rocprof_recorder::{Recorder, gets_stack};
use rocprof_records::{TextId, Traced};

use crate::cuda::abi::domain;
use crate::driver_calls;
use crate::parameters::{Places, Stream};

/// Callback ids lie below this. CUDA 13.0 has about 500 for the runtime, and 800 for the driver.
pub const CALLBACK_IDS: u32 = 1024;

/// The runtime's and the driver's, by callback id. A function that gets no row is `None`.
pub struct Calls([Vec<OnceLock<Option<Function>>>; 2]);

#[derive(Clone, Copy)]
pub struct Function {
    /// None if the filter leaves its calls out.
    pub name: TextId,
    /// The null stream means the calling thread's own.
    pub is_per_thread: bool,
    pub has_stack: bool,
    pub event: Option<usize>,
    pub places: Places,
}

impl Default for Calls {
    fn default() -> Self {
        Self([(); 2].map(|()| vec![OnceLock::new(); CALLBACK_IDS as usize]))
    }
}

impl Calls {
    /// `callback_name` gives a name such as `cudaMemcpyAsync_ptsz_v7000` or `cuMemcpyHtoDAsync_v2_ptsz`.
    pub fn function(
        &self,
        recorder: &Recorder,
        domain: u32,
        id: u32,
        callback_name: impl Fn() -> Option<String>,
    ) -> Option<Function> {
        let describe = || match domain {
            domain::DRIVER => callback_name().filter(|name| driver_calls::is_traced(name)).map(|name| {
                let places = |stem: &str| driver_calls::places(stem, name.contains("_v2"));
                describe(recorder, &name.replace("_v2", ""), "cu", places)
            }),
            _ => {
                let name = callback_name().unwrap_or(format!("CUDA runtime function {id}"));
                let versioned = name.rsplit_once("_v").and_then(|(name, version)| Some((name, version.parse().ok()?)));
                let (name, version) = versioned.unwrap_or((&name, 0));
                Some(describe(recorder, name, "cuda", |stem| runtime_places(stem, version)))
            }
        };
        let known = self.0[usize::from(domain == domain::DRIVER)].get(id as usize);
        known.map_or_else(describe, |known| *known.get_or_init(describe))
    }
}

fn describe(recorder: &Recorder, name: &str, prefix: &str, places: impl Fn(&str) -> Places) -> Function {
    let stem = name.split('_').next().unwrap_or(name).trim_start_matches(prefix);
    let event = match stem {
        "EventRecord" | "EventRecordWithFlags" | "EventSynchronize" | "EventQuery" => Some(0),
        "StreamWaitEvent" => Some(1),
        _ => None,
    };
    let has_stack = recorder.settings.trace.has(Traced::STACKS) && gets_stack(name);
    Function {
        name: recorder.function_name(name),
        is_per_thread: name.contains("_pt"),
        has_stack,
        event,
        places: places(stem),
    }
}

/// Places are those in the `*_params` structures of `generated_cuda_runtime_api_meta.h`.
fn runtime_places(stem: &str, version: u32) -> Places {
    use Stream::{At, InConfig, Null};
    let (stream, size): (_, &[usize]) = match stem {
        "StreamSynchronize" | "StreamQuery" | "StreamWaitEvent" | "StreamAddCallback" | "LaunchHostFunc" => {
            (At(0), &[])
        }
        "EventRecord" | "EventRecordWithFlags" | "GraphLaunch" | "FreeAsync" => (At(1), &[]),
        "LaunchKernel" | "LaunchCooperativeKernel" => (At(6), &[]),
        "LaunchKernelExC" => (InConfig(4), &[]),
        "Malloc" | "MallocHost" | "MallocManaged" | "HostAlloc" => (Stream::None, &[1]),
        "MallocPitch" => (Stream::None, &[2, 3]),
        "Malloc3D" => (Stream::None, &[1, 2, 3]),
        "MallocAsync" => (At(2), &[1]),
        "MallocFromPoolAsync" => (At(3), &[1]),
        "MemPrefetchAsync" => (At(if version < 12020 { 3 } else { 4 }), &[1]),
        "MemcpyBatchAsync" => (At(if version < 13000 { 8 } else { 7 }), &[]),
        "Memcpy3DBatchAsync" => (At(if version < 13000 { 4 } else { 3 }), &[]),
        _ => match transfer(stem.trim_end_matches("Async")) {
            Some((stream, size)) => (if stem.ends_with("Async") { At(stream) } else { Null }, size),
            None => (Stream::None, &[]),
        },
    };
    Places { stream, size, unit: 1 }
}

/// For a copy or fill, where its asynchronous form has the stream, and where both forms have the size.
fn transfer(stem: &str) -> Option<(usize, &'static [usize])> {
    Some(match stem {
        "Memcpy" => (4, &[2]),
        "MemcpyToSymbol" | "MemcpyFromSymbol" => (5, &[2]),
        "MemcpyPeer" => (5, &[4]),
        "MemcpyToArray" | "MemcpyFromArray" => (6, &[4]),
        "MemcpyArrayToArray" => (8, &[6]),
        "Memcpy2D" => (7, &[4, 5]),
        "Memcpy2DToArray" | "Memcpy2DFromArray" => (8, &[5, 6]),
        "Memcpy2DArrayToArray" => (9, &[6, 7]),
        // Their extent may count an array's elements, so only the copy's own record has the bytes.
        "Memcpy3D" | "Memcpy3DPeer" => (1, &[]),
        "Memset" => (3, &[2]),
        "Memset2D" => (5, &[3, 4]),
        "Memset3D" => (8, &[5, 6, 7]),
        _ => return None,
    })
}

/// The correlation column, which is 0 unless calls are traced.
pub fn call_id(recorder: &Recorder, correlation: u32) -> u64 {
    if recorder.settings.trace.has(Traced::CUDA_API) { correlation.into() } else { 0 }
}
