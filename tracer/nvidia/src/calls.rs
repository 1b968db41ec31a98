//! The CUDA runtime's functions: their names, and where their parameters hold a stream, an event or a size.

use std::sync::OnceLock;

use rocprof_recorder::Recorder;
use rocprof_records::{TextId, Traced};

/// By callback id. CUDA 13.0 has about 500.
pub struct Calls(Vec<OnceLock<Function>>);

/// Places are those of 8-byte words in the `*_params` structures of `generated_cuda_runtime_api_meta.h`.
#[derive(Clone, Copy)]
pub struct Function {
    pub name: TextId,
    /// The null stream means the calling thread's own.
    pub is_per_thread: bool,
    pub stream: Stream,
    pub event: Option<usize>,
    /// The words whose product is the size in bytes.
    pub size: &'static [usize],
}

#[derive(Clone, Copy)]
pub enum Stream {
    None,
    /// The function implies the null stream.
    Null,
    At(usize),
    /// At this place in the `cudaLaunchConfig_t` that the first parameter points to.
    InConfig(usize),
}

impl Default for Calls {
    fn default() -> Self {
        Self(vec![OnceLock::new(); 1024])
    }
}

impl Calls {
    /// `callback_name` gives a name such as `cudaMemcpyAsync_ptsz_v7000`.
    pub fn function(&self, recorder: &Recorder, id: u32, callback_name: impl Fn() -> Option<String>) -> Function {
        let describe = || describe(recorder, &callback_name().unwrap_or(format!("CUDA runtime function {id}")));
        self.0.get(id as usize).map_or_else(describe, |known| *known.get_or_init(describe))
    }
}

fn describe(recorder: &Recorder, callback_name: &str) -> Function {
    use Stream::{At, InConfig, Null};
    let versioned = callback_name.rsplit_once("_v").and_then(|(name, version)| Some((name, version.parse().ok()?)));
    let (name, version): (_, u32) = versioned.unwrap_or((callback_name, 0));
    let stem = name.split('_').next().unwrap_or(name).trim_start_matches("cuda");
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
    let event = match stem {
        "EventRecord" | "EventRecordWithFlags" | "EventSynchronize" | "EventQuery" => Some(0),
        "StreamWaitEvent" => Some(1),
        _ => None,
    };
    Function { name: recorder.text(name), is_per_thread: name.contains("_pt"), stream, event, size }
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
