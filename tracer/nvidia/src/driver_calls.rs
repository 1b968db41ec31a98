//! The driver's functions that get a row, and where their parameters hold a stream or a size.
//!
//! Places are those of 8-byte words in the `*_params` structures of `generated_cuda_meta.h`, from CUDA 11.8 to 13.0.

use rocprof_recorder::gets_stack;

use crate::parameters::{Places, Stream};

/// Those that give the GPU work or wait for it. Libraries make the others, such as `cuCtxGetCurrent`, all the time.
pub fn is_traced(callback_name: &str) -> bool {
    let others = ["cuEventRecord", "cuEventQuery", "cuStreamQuery", "cuStreamAddCallback", "cuStreamWriteValue"];
    gets_stack(callback_name) || others.iter().any(|start| callback_name.starts_with(start))
}

/// `stem` is the name between `cu` and any underscore.
pub fn places(stem: &str, is_version_2: bool) -> Places {
    use Stream::{At, InConfig, Null};
    let (stream, size): (_, &[usize]) = match stem {
        "StreamSynchronize" | "StreamQuery" | "StreamWaitEvent" | "StreamAddCallback" | "LaunchHostFunc" => {
            (At(0), &[])
        }
        "StreamWaitValue32" | "StreamWaitValue64" | "StreamWriteValue32" | "StreamWriteValue64" => (At(0), &[]),
        "EventRecord" | "EventRecordWithFlags" | "GraphLaunch" | "MemFreeAsync" => (At(1), &[]),
        "LaunchKernel" | "LaunchCooperativeKernel" => (At(5), &[]),
        "LaunchKernelEx" => (InConfig(4), &[]),
        "LaunchGridAsync" => (At(2), &[]),
        "MemAlloc" | "MemAllocHost" if is_version_2 => (Stream::None, &[1]),
        "MemAllocPitch" if is_version_2 => (Stream::None, &[2, 3]),
        "MemAllocManaged" | "MemHostAlloc" | "MemCreate" => (Stream::None, &[1]),
        "MemAllocAsync" => (At(2), &[1]),
        "MemAllocFromPoolAsync" => (At(3), &[1]),
        "MemPrefetchAsync" => (At(if is_version_2 { 4 } else { 3 }), &[1]),
        "MemcpyBatchAsync" => (At(if is_version_2 { 7 } else { 8 }), &[]),
        "Memcpy3DBatchAsync" => (At(if is_version_2 { 3 } else { 4 }), &[]),
        _ => match transfer(stem.trim_end_matches("Async"), stem.ends_with("Async"), is_version_2) {
            Some((stream, size)) => (if stem.ends_with("Async") { At(stream) } else { Null }, size),
            None => (Stream::None, &[]),
        },
    };
    let unit = [("D16", 2), ("D32", 4)].iter().find(|(width, _)| stem.contains(width)).map_or(1, |&(_, unit)| unit);
    Places { stream, size, unit }
}

/// For a copy or fill, where its asynchronous form has the stream, and where both forms have the size.
fn transfer(stem: &str, is_async: bool, is_version_2: bool) -> Option<(usize, &'static [usize])> {
    // Where there is a second version, the first has 32-bit sizes, and no program since CUDA 3.2 calls it.
    Some(match stem {
        "Memcpy" => (3, &[2]),
        "MemcpyPeer" => (5, &[4]),
        "Memcpy2D" | "Memcpy2DUnaligned" | "Memcpy3D" | "Memcpy3DPeer" => (1, &[]),
        "MemcpyHtoD" | "MemcpyDtoH" | "MemcpyDtoD" if is_version_2 => (3, &[2]),
        "MemcpyHtoA" | "MemcpyAtoH" | "MemcpyDtoA" | "MemcpyAtoD" if is_version_2 => (4, &[3]),
        "MemcpyAtoA" if is_version_2 => (5, &[4]),
        "MemsetD8" | "MemsetD16" | "MemsetD32" if is_async || is_version_2 => (3, &[2]),
        "MemsetD2D8" | "MemsetD2D16" | "MemsetD2D32" if is_async || is_version_2 => (5, &[3, 4]),
        _ => return None,
    })
}
