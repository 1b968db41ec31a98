//! Driver events: how the device's interrupts wake the runtime's sleeping threads.

use super::abi::{self, EventData, MemoryException};
use crate::memory::Fault;
use crate::model::Gpu;
use rustc_hash::FxHashMap;
use rustix::io::Errno;
use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Signal events have a slot in the event page, which is their id. Other events have ids past the slots.
const SLOTS: u32 = 4096;

#[derive(Default)]
struct Event {
    kind: u32,
    auto_reset: bool,
    signalled: bool,
    /// One more than how often it has been set. A waiter is woken by a change, even if the event has reset itself.
    age: u64,
    waiters: Vec<Arc<Condvar>>,
    exception: Option<MemoryException>,
}

impl Event {
    /// The age that a waiter last saw, if it keeps track.
    fn age_known_to(&self, waiter: &EventData) -> Option<u64> {
        Some(waiter.payload[0]).filter(|&age| self.kind == abi::EVENT_SIGNAL && age != 0)
    }

    fn set(&mut self) {
        self.signalled = !self.auto_reset || self.waiters.is_empty();
        self.age += 1;
        self.waiters.iter().for_each(|waiter| waiter.notify_one());
    }
}

struct Table {
    events: FxHashMap<u32, Event>,
    free_slots: BTreeSet<u32>,
    last_slotless_id: u32,
}

pub struct Events(Mutex<Table>);

impl Events {
    pub fn new() -> Self {
        // Linux keeps slot 0 for itself.
        let free_slots = (1..SLOTS).collect();
        Self(Mutex::new(Table { events: FxHashMap::default(), free_slots, last_slotless_id: SLOTS }))
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn create(&self, kind: u32, auto_reset: bool) -> Result<u32, Errno> {
        let mut table = self.table();
        let id = if matches!(kind, abi::EVENT_SIGNAL | abi::EVENT_DEBUG) {
            table.free_slots.pop_first().ok_or(Errno::NOSPC)?
        } else {
            table.last_slotless_id += 1;
            table.last_slotless_id
        };
        table.events.insert(id, Event { kind, auto_reset, age: 1, ..Event::default() });
        Ok(id)
    }

    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        let mut table = self.table();
        table.events.remove(&id).ok_or(Errno::INVAL)?.set();
        if id < SLOTS {
            table.free_slots.insert(id);
        }
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result<(), Errno> {
        self.table().events.get_mut(&id).map(Event::set).ok_or(Errno::INVAL)
    }

    pub fn reset(&self, id: u32) -> Result<(), Errno> {
        self.table().events.get_mut(&id).map(|event| event.signalled = false).ok_or(Errno::INVAL)
    }

    /// An interrupt from the device. It may name an event that its owner has destroyed since.
    pub fn interrupt(&self, id: u32) {
        let _ = self.set(id);
    }

    /// A kernel's interrupt may hold only the low byte of the id. Waking too many waiters is harmless.
    pub fn interrupt_from_kernel(&self, data: u32) {
        (data & 0xff..SLOTS).step_by(0x100).for_each(|id| self.interrupt(id));
    }

    pub fn report_fault(&self, gpu: Gpu, fault: Fault) {
        for event in self.table().events.values_mut().filter(|event| event.kind == abi::EVENT_MEMORY) {
            event.exception = Some(MemoryException {
                not_present: (!fault.read_only).into(),
                read_only: fault.read_only.into(),
                address: fault.address & !(crate::memory::PAGE_BYTES - 1),
                gpu_id: gpu.id(),
                ..bytemuck::Zeroable::zeroed()
            });
            event.set();
        }
    }

    /// Waits for any or all of the events, and returns whether they came in time.
    pub fn wait(&self, wanted: &mut [EventData], all: bool, timeout: Duration) -> Result<bool, Errno> {
        let mut table = self.table();
        if !wanted.iter().all(|data| table.events.contains_key(&data.event_id)) {
            return Err(Errno::INVAL);
        }
        let waiter = Arc::new(Condvar::new());
        let mut stale_ages = Vec::with_capacity(wanted.len());
        for data in wanted.iter() {
            let event = table.events.get_mut(&data.event_id).ok_or(Errno::INVAL)?;
            let missed = event.age_known_to(data).is_some_and(|age| age != event.age);
            stale_ages.push((data.event_id, event.age - u64::from(event.signalled || missed)));
            event.signalled &= !event.auto_reset;
            event.waiters.push(waiter.clone());
        }
        let pending = |table: &mut Table| {
            let mut fired = stale_ages.iter().map(|(id, age)| table.events.get(id).is_none_or(|now| now.age != *age));
            !if all { fired.all(|fired| fired) } else { fired.any(|fired| fired) }
        };
        let (mut table, outcome) =
            waiter.wait_timeout_while(table, timeout, pending).unwrap_or_else(PoisonError::into_inner);
        let mut result = Ok(!outcome.timed_out());
        for data in wanted {
            match table.events.get_mut(&data.event_id) {
                Some(event) => {
                    event.waiters.retain(|other| !Arc::ptr_eq(other, &waiter));
                    if let Some(exception) = event.exception {
                        data.payload = bytemuck::cast(exception);
                    } else if event.age_known_to(data).is_some() && !outcome.timed_out() {
                        data.payload[0] = event.age;
                    }
                }
                None => result = Err(Errno::IO),
            }
        }
        result
    }
}
