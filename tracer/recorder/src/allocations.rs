//! `--memory-trace`: what the program holds, whichever runtime gave it.

use std::sync::Mutex;

use rocprof_records::{Acquired, Released, Resource, now};
use rustc_hash::FxHashMap;

use crate::context;
use crate::guest::lock;
use crate::publisher::Publisher;

/// Locked while a record is published, so that records come in the order of their totals.
#[derive(Default)]
pub struct Allocations(Mutex<Held>);

#[derive(Default)]
struct Held {
    held: FxHashMap<(Resource, u64), Acquired>,
    device_bytes: FxHashMap<u32, u64>,
    acquired: u64,
}

/// Handles that one function can free. An address is only unique within its family, and all pointers are one.
fn family(resource: Resource) -> Resource {
    let is_pointer = [Resource::MANAGED_MEMORY, Resource::HOST_MEMORY].contains(&resource);
    if is_pointer { Resource::DEVICE_MEMORY } else { resource }
}

impl Allocations {
    pub fn acquire(&self, publisher: &Publisher, new: Acquired) {
        let (key, thread, mut all) = ((family(new.resource), new.handle), context::current().thread, lock(&self.0));
        // A capture into an existing graph returns that graph.
        if new.resource == Resource::GRAPH && all.held.contains_key(&key) {
            return;
        }
        // Otherwise something that we do not follow, such as a graph's free node, gave the old one back.
        all.release(publisher, key);
        all.acquired += 1;
        let device_bytes = all.count(&new, u64::wrapping_add);
        let new = Acquired { id: all.acquired, time: now(), device_bytes, thread, ..new };
        all.held.insert(key, new);
        publisher.publish(&new, &[]);
    }

    pub fn release(&self, publisher: &Publisher, resource: Resource, handle: u64) {
        lock(&self.0).release(publisher, (family(resource), handle));
    }

    pub fn release_device(&self, publisher: &Publisher, device: u32) {
        let mut all = lock(&self.0);
        let keys: Vec<_> = all.held.iter().filter(|(_, held)| held.device == device).map(|(&key, _)| key).collect();
        keys.into_iter().for_each(|key| all.release(publisher, key));
    }
}

impl Held {
    fn release(&mut self, publisher: &Publisher, key: (Resource, u64)) {
        if let Some(old @ Acquired { id, resource, device, .. }) = self.held.remove(&key) {
            let device_bytes = self.count(&old, u64::wrapping_sub);
            publisher.publish(&Released { id, time: now(), device_bytes, resource, device }, &[]);
        }
    }

    fn count(&mut self, what: &Acquired, apply: fn(u64, u64) -> u64) -> u64 {
        let total = self.device_bytes.entry(what.device).or_default();
        *total = apply(*total, if what.resource.is_on_device() { what.bytes } else { 0 });
        *total
    }
}
