//! `--memory-trace`: what the program gets from HIP, HSA or OpenMP and gives back.
//!
//! Only the program's own calls count, so what the runtime allocates for itself is never a leak. They are followed
//! during a pause too, since a missed `hipFree` would look like one.

mod effects;

use std::sync::Mutex;

pub use effects::Effect;
use effects::family;
use rocprof_recorder::guest::lock;
use rocprof_recorder::{Recorder, context, now};
use rocprof_records::{Acquired, Released, Resource, TextId};
use rustc_hash::FxHashMap;

use crate::hip::{Arguments, Hip};
use crate::hsa::Runtime;

pub struct MemoryTracer {
    recorder: &'static Recorder,
    /// Locked while a record is published, so that records come in the order of their totals.
    allocations: Mutex<Allocations>,
}

#[derive(Default)]
struct Allocations {
    held: FxHashMap<(Resource, u64), Acquired>,
    device_bytes: FxHashMap<u32, u64>,
    acquired: u64,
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
        Self { recorder, allocations: Mutex::default() }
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
            Effect::Reset => {
                let (device, mut allocations) = (hip.current_device(), lock(&self.allocations));
                let on_device = allocations.held.iter().filter(|(_, held)| held.device == device);
                let keys: Vec<_> = on_device.map(|(&key, _)| key).collect();
                keys.into_iter().for_each(|key| allocations.release(self.recorder, key));
            }
        }
        None
    }

    pub fn exit(&self, hip: &Hip, call: Acquiring, arguments: Arguments, function: TextId, bytes: u64) {
        let handle = (hip.last_error() == call.expected_error).then(|| arguments.pointee(call.result)).flatten();
        let Acquiring { resource, device, .. } = call;
        self.acquire(Acquired {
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
        self.acquire(Acquired { handle, bytes, resource, function, device, ..Acquired::default() });
    }

    pub fn release(&self, resource: Resource, handle: u64) {
        lock(&self.allocations).release(self.recorder, (family(resource), handle));
    }

    fn acquire(&self, new: Acquired) {
        if new.handle != 0 {
            let (stack, thread) = (self.recorder.stack().into(), context::current().thread);
            lock(&self.allocations).acquire(self.recorder, Acquired { stack, thread, ..new });
        }
    }
}

impl Allocations {
    fn acquire(&mut self, recorder: &Recorder, new: Acquired) {
        let key = (family(new.resource), new.handle);
        // A capture into an existing graph returns that graph.
        if new.resource == Resource::GRAPH && self.held.contains_key(&key) {
            return;
        }
        // Otherwise something that we do not follow, such as a graph's free node, gave the old one back.
        self.release(recorder, key);
        self.acquired += 1;
        let new = Acquired { id: self.acquired, time: now(), device_bytes: self.count(&new, u64::wrapping_add), ..new };
        self.held.insert(key, new);
        recorder.publish(&new, &[]);
    }

    fn release(&mut self, recorder: &Recorder, key: (Resource, u64)) {
        if let Some(old @ Acquired { id, resource, device, .. }) = self.held.remove(&key) {
            let device_bytes = self.count(&old, u64::wrapping_sub);
            recorder.publish(&Released { id, time: now(), device_bytes, resource, device }, &[]);
        }
    }

    fn count(&mut self, what: &Acquired, apply: fn(u64, u64) -> u64) -> u64 {
        let total = self.device_bytes.entry(what.device).or_default();
        *total = apply(*total, if what.resource.is_on_device() { what.bytes } else { 0 });
        *total
    }
}
