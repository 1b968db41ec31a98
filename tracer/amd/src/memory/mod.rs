//! `--memory-trace`: what the program gets from HIP and gives back.
//!
//! Only the program's own calls count, so what the runtime allocates for itself is never a leak. A pause does not
//! stop the ledger, since a missed `hipFree` would look like one.
#![allow(unsafe_code)]

mod effects;
mod stacks;

use std::sync::Mutex;

pub use effects::Effect;
use effects::Family;
use rocprof_recorder::guest::lock;
use rocprof_recorder::library::Library;
use rocprof_recorder::{Recorder, context, now};
use rocprof_records::{Acquired, Released, Resource, TextId};
use rustc_hash::FxHashMap;
use stacks::Stacks;

use crate::hip::Arguments;

/// HIP does not tell a tool whether a call succeeded, and a program's variable may already hold the address that
/// it is about to get again. So the variable holds this for the length of the call.
const UNWRITTEN: u64 = u64::MAX;

pub struct Ledger {
    /// Held while a record is published, so that records come in the order of their totals.
    books: Mutex<Books>,
    stacks: Stacks,
    get_device: Option<extern "C" fn(&mut u32) -> u32>,
}

#[derive(Default)]
struct Books {
    held: FxHashMap<(Family, u64), Acquired>,
    device_bytes: FxHashMap<u32, u64>,
    acquired: u64,
}

/// A call in progress that may give the program something.
#[derive(Clone, Copy)]
pub struct Acquiring {
    result: *mut u64,
    previous: u64,
    resource: Resource,
    bytes: u64,
    device: u32,
}

impl Ledger {
    pub fn new(hip: &Library) -> Self {
        // SAFETY: that is its type.
        Self { books: Mutex::default(), stacks: Stacks::new(hip), get_device: unsafe { hip.function(c"hipGetDevice") } }
    }

    /// A release is recorded here, before another thread can be given the same address.
    ///
    /// # Safety
    /// `arguments` must be those of a call with this `effect`. [`Self::exit`] must get the result.
    pub unsafe fn enter(&self, recorder: &Recorder, effect: Effect, arguments: Arguments) -> Option<Acquiring> {
        match effect {
            // SAFETY: passed on from the caller. The pointer is null or valid, as HIP demands.
            Effect::Acquire { resource, result, size } => unsafe {
                let (bytes, device) = (size.bytes(arguments), self.current_device());
                let result = std::ptr::NonNull::new(arguments.word(result) as *mut u64)?.as_ptr();
                let previous = result.read_unaligned();
                result.write_unaligned(UNWRITTEN);
                return Some(Acquiring { result, previous, resource, bytes, device });
            },
            // SAFETY: passed on from the caller.
            Effect::Release(family) => lock(&self.books).release(recorder, (family, unsafe { arguments.word(0) })),
            Effect::Reset => {
                let (device, mut books) = (self.current_device(), lock(&self.books));
                let on_device = books.held.iter().filter(|(_, held)| held.device == device);
                let keys: Vec<_> = on_device.map(|(&key, _)| key).collect();
                keys.into_iter().for_each(|key| books.release(recorder, key));
            }
        }
        None
    }

    /// # Safety
    /// The call must not have returned.
    pub unsafe fn exit(&self, recorder: &Recorder, function: TextId, call: Acquiring) {
        let Acquiring { result, previous, resource, bytes, device } = call;
        // SAFETY: `enter` wrote there.
        match unsafe { result.read_unaligned() } {
            // SAFETY: as above.
            UNWRITTEN => unsafe { result.write_unaligned(previous) },
            0 => {}
            handle => {
                let (stack, thread) = (self.stacks.current(recorder), context::current().thread);
                let new = Acquired { handle, bytes, stack, resource, function, device, thread, ..Acquired::default() };
                lock(&self.books).acquire(recorder, new);
            }
        }
    }

    /// Only on entry, where the program's call is about to overwrite HIP's last error anyway.
    fn current_device(&self) -> u32 {
        let mut device = 0;
        self.get_device.map(|get_device| get_device(&mut device));
        device
    }
}

impl Books {
    fn acquire(&mut self, recorder: &Recorder, new: Acquired) {
        let key = (Family::of(new.resource), new.handle);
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

    fn release(&mut self, recorder: &Recorder, key: (Family, u64)) {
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
