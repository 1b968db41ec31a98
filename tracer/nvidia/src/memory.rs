//! `--memory-trace`: what the program gets from CUDA's runtime or driver, and gives back.
//!
//! Only outermost calls count, so what the runtime allocates for itself is never a leak. Places are those of 8-byte
//! words in the `*_params` structures of `generated_cuda_runtime_api_meta.h` and `generated_cuda_meta.h`.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::OnceLock;

use rocprof_recorder::Recorder;
use rocprof_records::{Acquired, Resource, TextId};

use crate::calls::CALLBACK_IDS;
use crate::cuda::abi::{Call, domain};
use crate::cuda::{Cupti, Driver};

#[derive(Clone, Copy)]
enum Effect {
    /// The parameter at `result` points to where the new handle goes.
    Acquire { resource: Resource, result: usize, size: Size },
    /// The first parameter is the handle.
    Release(Resource),
    /// Everything goes on the current device, or on that of the first parameter.
    Reset { names_device: bool },
}

#[derive(Clone, Copy)]
enum Size {
    /// That of the parameters at these places, or 0 without any.
    Product(&'static [usize]),
    /// The places of an array's extents. The second parameter points to the bits of its four channels.
    Elements(&'static [usize]),
    /// The second parameter points to this many extents, then a `CUarray_format` and a number of channels.
    Descriptor(usize),
}

impl Size {
    /// # Safety
    /// `word` must give the parameters of a call that has this form and succeeded.
    unsafe fn bytes(self, word: impl Fn(usize) -> u64) -> u64 {
        // An array of fewer dimensions has extents of 0.
        let times = |bytes: u64, extent: u64| bytes.saturating_mul(extent.max(1));
        // SAFETY: the caller vouches for it.
        unsafe {
            match self {
                Self::Product(places) => places.iter().map(|&at| word(at)).reduce(u64::saturating_mul).unwrap_or(0),
                Self::Elements(places) => {
                    let bits: u64 = (*(word(1) as *const [u32; 4])).into_iter().map(u64::from).sum();
                    places.iter().map(|&at| word(at)).fold(bits / 8, times)
                }
                Self::Descriptor(count) => {
                    let extents = word(1) as *const u64;
                    let [format, channels] = *extents.add(count).cast::<[u32; 2]>();
                    let channel_bytes = match format {
                        0x02 | 0x09 | 0x10 => 2,
                        0x03 | 0x0a | 0x20 => 4,
                        _ => 1,
                    };
                    (0..count).map(|axis| *extents.add(axis)).fold(channel_bytes * u64::from(channels), times)
                }
            }
        }
    }
}

/// The effect and name of each of the runtime's and the driver's functions, by callback id.
pub struct Memory([Vec<OnceLock<Function>>; 2]);

type Function = Option<(Effect, TextId)>;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// `name` is that of a callback, such as `cudaMallocAsync_ptsz_v11020` or `cuMemAlloc_v2`.
fn effect(name: &str) -> Option<Effect> {
    use Size::{Descriptor, Elements, Product};
    let memory = |resource, size| Effect::Acquire { resource, result: 0, size };
    let stem = name.split('_').next()?;
    Some(match stem.strip_prefix("cuda").or(stem.strip_prefix("cu"))? {
        // Their first versions have 32-bit parameters, and no program since CUDA 3.2 calls them.
        "MemAlloc" | "MemAllocPitch" | "MemAllocHost" | "MemFree" | "ArrayCreate" | "Array3DCreate"
            if !name.ends_with("_v2") =>
        {
            return None;
        }
        "Malloc"
        | "MallocAsync"
        | "MallocFromPoolAsync"
        | "MemAlloc"
        | "MemAllocAsync"
        | "MemAllocFromPoolAsync"
        | "MemCreate" => memory(Resource::DEVICE_MEMORY, Product(&[1])),
        "MallocPitch" | "MemAllocPitch" => memory(Resource::DEVICE_MEMORY, Product(&[2, 3])),
        "Malloc3D" => memory(Resource::DEVICE_MEMORY, Product(&[1, 2, 3])),
        "MallocManaged" | "MemAllocManaged" => memory(Resource::MANAGED_MEMORY, Product(&[1])),
        "MallocHost" | "HostAlloc" | "MemAllocHost" | "MemHostAlloc" => memory(Resource::HOST_MEMORY, Product(&[1])),
        "Free" | "FreeAsync" | "FreeHost" | "MemFree" | "MemFreeAsync" | "MemFreeHost" | "MemRelease" => {
            Effect::Release(Resource::DEVICE_MEMORY)
        }
        "MallocArray" => memory(Resource::ARRAY, Elements(&[2, 3])),
        "Malloc3DArray" | "MallocMipmappedArray" => memory(Resource::ARRAY, Elements(&[2, 3, 4])),
        "ArrayCreate" => memory(Resource::ARRAY, Descriptor(2)),
        "Array3DCreate" | "MipmappedArrayCreate" => memory(Resource::ARRAY, Descriptor(3)),
        "FreeArray" | "FreeMipmappedArray" | "ArrayDestroy" | "MipmappedArrayDestroy" => {
            Effect::Release(Resource::ARRAY)
        }
        "StreamCreate" | "StreamCreateWithFlags" | "StreamCreateWithPriority" => memory(Resource::STREAM, Product(&[])),
        "StreamDestroy" => Effect::Release(Resource::STREAM),
        "EventCreate" | "EventCreateWithFlags" | "IpcOpenEventHandle" => memory(Resource::EVENT, Product(&[])),
        "EventDestroy" => Effect::Release(Resource::EVENT),
        "GraphCreate" | "GraphClone" => memory(Resource::GRAPH, Product(&[])),
        "StreamEndCapture" => Effect::Acquire { resource: Resource::GRAPH, result: 1, size: Product(&[]) },
        "GraphDestroy" => Effect::Release(Resource::GRAPH),
        "GraphInstantiate" | "GraphInstantiateWithFlags" | "GraphInstantiateWithParams" => {
            memory(Resource::GRAPH_EXEC, Product(&[]))
        }
        "GraphExecDestroy" => Effect::Release(Resource::GRAPH_EXEC),
        "DeviceReset" | "ThreadExit" => Effect::Reset { names_device: false },
        "DevicePrimaryCtxReset" => Effect::Reset { names_device: true },
        _ => return None,
    })
}

impl Memory {
    /// Asks for all of the runtime's calls, since any of them may allocate through the driver.
    pub fn watch(cupti: &Cupti) -> Result<(), String> {
        let has_effect = |&id: &u32| cupti.callback_name(domain::DRIVER, id).is_some_and(|it| effect(&it).is_some());
        cupti.watch(domain::DRIVER, &(1..CALLBACK_IDS).filter(has_effect).collect::<Vec<_>>());
        cupti.watch_all(domain::RUNTIME)
    }

    pub fn new() -> Self {
        Self([(); 2].map(|()| vec![OnceLock::new(); CALLBACK_IDS as usize]))
    }

    /// # Safety
    /// `call` must be what CUPTI passed with this domain and id.
    pub unsafe fn follow(
        &self,
        recorder: &Recorder,
        cupti: &Cupti,
        driver: &Driver,
        (domain, id): (u32, u32),
        call: &Call,
    ) {
        // The call during which the driver loads us has no entry.
        let outer_calls = if call.is_exit == 0 { DEPTH.get() } else { DEPTH.get().saturating_sub(1) };
        DEPTH.set(outer_calls + u32::from(call.is_exit == 0));
        let describe = || {
            let name = cupti.callback_name(domain, id)?;
            Some((effect(&name)?, recorder.text(name.split('_').next()?)))
        };
        let known = self.0[usize::from(domain == domain::DRIVER)].get(id as usize).filter(|_| outer_calls == 0);
        let Some((effect, function)) = known.and_then(|known| *known.get_or_init(describe)) else { return };
        // SAFETY: the effect gives places that this call's parameters have, and a call that succeeded wrote its result.
        unsafe {
            let word = |place| *call.parameters.cast::<u64>().add(place);
            match (effect, call.is_exit != 0) {
                (Effect::Acquire { resource, result, size }, true) if *call.result == 0 => recorder.acquire(Acquired {
                    handle: (word(result) as *const u64).as_ref().copied().unwrap_or(0),
                    bytes: size.bytes(word),
                    device: driver.current_device().unwrap_or(0),
                    resource,
                    function,
                    ..Acquired::default()
                }),
                (Effect::Release(resource), false) => recorder.release(resource, word(0)),
                (Effect::Reset { names_device: true }, false) => recorder.release_device(*call.parameters.cast()),
                (Effect::Reset { .. }, false) => recorder.release_device(driver.current_device().unwrap_or(0)),
                _ => {}
            }
        }
    }
}
