//! The live shadows. Every signal store and queue call looks here, so looking takes no lock.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use hsa_sys::hsa_queue_t;
use rocprof_recorder::guest::lock;

use super::Shadow;

/// Live queues of a process. A GPU has hardware for a few dozen.
const CAPACITY: usize = 1024;

pub struct Registry {
    doorbells: [AtomicU64; CAPACITY],
    shadows: [AtomicPtr<Shadow>; CAPACITY],
    /// Keeps the shadows alive, each at its index in the arrays.
    owners: Mutex<Vec<Option<Arc<Shadow>>>>,
    /// The length of `owners`.
    used: AtomicUsize,
    /// GPU queues created so far, traced or not.
    pub(super) created: AtomicU64,
}

impl Default for Registry {
    fn default() -> Self {
        let (owners, used, created) = Default::default();
        let shadows = [const { AtomicPtr::new(std::ptr::null_mut()) }; CAPACITY];
        Self { doorbells: [const { AtomicU64::new(0) }; CAPACITY], shadows, owners, used, created }
    }
}

impl Registry {
    /// Whether there was room.
    pub(super) fn insert(&self, shadow: &Arc<Shadow>) -> bool {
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

    /// The caller must hold a reference of its own to `shadow`.
    pub(super) fn remove(&self, shadow: &Shadow) {
        let mut owners = lock(&self.owners);
        if let Some(index) =
            owners.iter().position(|owner| owner.as_deref().is_some_and(|owner| std::ptr::eq(owner, shadow)))
        {
            self.doorbells[index].store(0, Release);
            owners[index] = None;
        }
    }

    pub fn all(&self) -> Vec<Arc<Shadow>> {
        lock(&self.owners).iter().flatten().cloned().collect()
    }

    pub(super) fn find(&self, is_wanted: impl Fn(&Shadow) -> bool) -> Option<Arc<Shadow>> {
        lock(&self.owners).iter().flatten().find(|shadow| is_wanted(shadow)).cloned()
    }

    /// The shadow with this doorbell.
    ///
    /// # Safety
    /// The result may be used only during the program's call on that doorbell, which keeps the queue alive.
    #[inline]
    pub(super) unsafe fn by_doorbell(&self, handle: u64) -> Option<&Shadow> {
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
    pub(super) unsafe fn by_queue(&self, queue: *const hsa_queue_t) -> Option<&Shadow> {
        // SAFETY: passed on from the caller.
        let shadow = unsafe { self.by_doorbell(queue.as_ref()?.doorbell_signal.handle) }?;
        std::ptr::eq(shadow.visible.pointer(), queue).then_some(shadow)
    }
}
