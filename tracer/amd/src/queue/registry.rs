//! The live shadows. Every signal store and queue call looks here, so looking takes no lock.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use hsa_sys::hsa_queue_t;
use rocprof_recorder::guest::{guard, lock};
use rocprof_records::Queue;

use super::dispatch::Services;
use super::shadow::Shadow;
use crate::hsa::{Gpu, HardwareQueue};

/// Live queues of a process. A GPU has hardware for a few dozen.
const CAPACITY: usize = 1024;

pub struct Queues {
    services: &'static Services,
    doorbells: [AtomicU64; CAPACITY],
    shadows: [AtomicPtr<Shadow>; CAPACITY],
    /// Keeps the shadows alive, each at its index in the arrays.
    owners: Mutex<Vec<Option<Arc<Shadow>>>>,
    /// The length of `owners`.
    used: AtomicUsize,
    /// How many GPU queues there have been, traced or not. It is locked while a shadow gains or loses a reference.
    created: Mutex<u64>,
}

impl Queues {
    pub fn new(services: &'static Services) -> Self {
        let (owners, used, created) = Default::default();
        let shadows = [const { AtomicPtr::new(std::ptr::null_mut()) }; CAPACITY];
        Self { services, doorbells: [const { AtomicU64::new(0) }; CAPACITY], shadows, owners, used, created }
    }

    /// The shadow for a queue that the runtime has just made, or the reason why that queue is not traced.
    pub fn adopt(&self, gpu: Gpu, real: HardwareQueue) -> Result<Arc<Shadow>, &'static str> {
        let (recorder, mut created) = (self.services.runtime.recorder, lock(&self.created));
        if let Some(cooperative) = self.by_hardware_queue(real.pointer) {
            cooperative.references.fetch_add(1, Relaxed);
            return Ok(cooperative);
        }
        recorder.publish(&Queue { gpu: gpu.node, id: real.fields.id as u32 }, &[]);
        *created += 1;
        if recorder.settings.untraced_queues.contains(&(*created - 1)) {
            return Err("--untraced-queues names it");
        }
        let shadow = Arc::new(Shadow::new(self.services, gpu, real)?);
        if !self.insert(&shadow) || !shadow.clone().watch_doorbell() {
            self.close(&shadow);
            return Err("the process has too many");
        }
        Ok(shadow)
    }

    /// Gives up one of the program's references to `queue`. `destroy` does the same for the real queue.
    ///
    /// # Safety
    /// `queue` must be null or alive, and the program may not use that reference afterwards.
    pub unsafe fn destroy<T>(&self, queue: *mut hsa_queue_t, destroy: impl Fn(*mut hsa_queue_t) -> T) -> T {
        if !self.services.runtime.is_recording() {
            // SAFETY: passed on from the caller.
            return destroy(unsafe { self.by_queue(queue) }.map_or(queue, |shadow| shadow.hardware_queue.pointer));
        }
        let Some(shadow) = self.find(|shadow| shadow.program_queue.pointer() == queue) else { return destroy(queue) };
        let timer = guard(|| {
            let _counting = lock(&self.created);
            (shadow.references.fetch_sub(1, AcqRel) == 1).then(|| self.remove(&shadow))?;
            shadow.detach()
        });
        let status = destroy(shadow.hardware_queue.pointer);
        if let Some(timer) = timer.flatten() {
            guard(|| shadow.release(timer, true));
            // SAFETY: the program is done with the queue, and we use it only through the forwarder, which is gone.
            unsafe { shadow.program_queue.free(self.services.runtime) };
        }
        status
    }

    /// Ends a shadow whose real queue lives on, as one does that the program leaves to the runtime's shutdown.
    pub fn close(&self, shadow: &Arc<Shadow>) {
        self.remove(shadow);
        shadow.detach().into_iter().for_each(|timer| shadow.release(timer, false));
    }

    pub fn all(&self) -> Vec<Arc<Shadow>> {
        lock(&self.owners).iter().flatten().cloned().collect()
    }

    pub fn by_hardware_queue(&self, queue: *mut hsa_queue_t) -> Option<Arc<Shadow>> {
        self.find(|shadow| shadow.hardware_queue.pointer == queue)
    }

    /// The shadow with this doorbell.
    ///
    /// # Safety
    /// The result may be used only during the program's call on that doorbell, which keeps the queue alive.
    #[inline]
    pub unsafe fn by_doorbell(&self, handle: u64) -> Option<&Shadow> {
        let doorbells = &self.doorbells[..self.used.load(Acquire)];
        let index = doorbells.iter().position(|doorbell| doorbell.load(Acquire) == handle).filter(|_| handle != 0)?;
        // SAFETY: `owners` holds the shadow for as long as its doorbell is listed.
        unsafe { self.shadows[index].load(Relaxed).as_ref() }
    }

    /// The shadow that `queue` is, if it is one.
    ///
    /// # Safety
    /// `queue` must be null or alive while the result is used.
    #[inline]
    pub unsafe fn by_queue(&self, queue: *const hsa_queue_t) -> Option<&Shadow> {
        // SAFETY: passed on from the caller.
        let shadow = unsafe { self.by_doorbell(queue.as_ref()?.doorbell_signal.handle) }?;
        std::ptr::eq(shadow.program_queue.pointer(), queue).then_some(shadow)
    }

    /// Whether there was room.
    fn insert(&self, shadow: &Arc<Shadow>) -> bool {
        let mut owners = lock(&self.owners);
        let index = owners.iter().position(Option::is_none).unwrap_or(owners.len());
        if index == CAPACITY {
            return false;
        }
        let used = owners.len().max(index + 1);
        owners.resize(used, None);
        owners[index] = Some(shadow.clone());
        self.shadows[index].store(Arc::as_ptr(shadow).cast_mut(), Relaxed);
        self.doorbells[index].store(shadow.doorbell.0, Release);
        self.used.store(used, Release);
        true
    }

    fn remove(&self, shadow: &Arc<Shadow>) {
        let mut owners = lock(&self.owners);
        if let Some(index) = owners.iter().position(|owner| owner.as_ref().is_some_and(|it| Arc::ptr_eq(it, shadow))) {
            self.doorbells[index].store(0, Release);
            owners[index] = None;
        }
    }

    fn find(&self, is_wanted: impl Fn(&Shadow) -> bool) -> Option<Arc<Shadow>> {
        lock(&self.owners).iter().flatten().find(|shadow| is_wanted(shadow)).cloned()
    }
}
