//! `--memory-trace`: what the program gets from HIP, HSA or OpenMP and gives back.
//!
//! Only the program's own calls count, so what the runtime allocates for itself is never a leak. They are followed
//! during a pause too, since a missed `hipFree` would look like one.

mod effects;

pub use effects::Effect;
use rocprof_recorder::Recorder;
use rocprof_records::{Acquired, Resource, TextId};

use crate::hip::{Arguments, Hip};
use crate::hsa::Runtime;

pub struct MemoryTracer {
    recorder: &'static Recorder,
}

/// A call in progress that may give the program something.
#[derive(Clone, Copy)]
pub struct Acquiring {
    /// The argument that points to the new handle, and HIP's last error if the call succeeds.
    result: usize,
    expected_error: u32,
    resource: Resource,
    device: u32,
}

impl MemoryTracer {
    pub fn new(recorder: &'static Recorder) -> Self {
        Self { recorder }
    }

    /// A release is recorded here, before another thread can be given the same address. [`Self::exit`] must get the
    /// result.
    pub fn enter(&self, hip: &Hip, effect: Effect, arguments: Arguments) -> Option<Acquiring> {
        match effect {
            Effect::Acquire { resource, result, .. } => {
                return Some(Acquiring {
                    result,
                    expected_error: hip.lasting_error(),
                    resource,
                    device: hip.current_device(),
                });
            }
            Effect::Release(family) => self.release(family, arguments.word(0)),
            Effect::Reset => self.recorder.release_device(hip.current_device()),
        }
        None
    }

    pub fn exit(&self, hip: &Hip, call: Acquiring, arguments: Arguments, function: TextId, bytes: u64) {
        let handle = (hip.last_error() == call.expected_error).then(|| arguments.pointee(call.result)).flatten();
        let Acquiring { resource, device, .. } = call;
        self.recorder.acquire(Acquired {
            handle: handle.unwrap_or(0),
            bytes,
            resource,
            function,
            device,
            ..Acquired::default()
        });
    }

    /// Memory that the program got without HIP, from the function of this name.
    pub fn acquire_address(&self, runtime: &Runtime, function: &str, handle: u64, bytes: u64) {
        let gpu = runtime.pointer_info(handle).and_then(|info| runtime.gpu(info.agentOwner));
        let (resource, device) = gpu.map_or((Resource::HOST_MEMORY, 0), |gpu| (Resource::DEVICE_MEMORY, gpu.ordinal));
        let function = self.recorder.text(function);
        self.recorder.acquire(Acquired { handle, bytes, resource, function, device, ..Acquired::default() });
    }

    pub fn release(&self, resource: Resource, handle: u64) {
        self.recorder.release(resource, handle);
    }
}
