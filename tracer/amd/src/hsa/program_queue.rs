//! The queue that the program sees: a whole `amd_queue_t` and a ring, in memory that GPUs can reach.
//! HIP reads apertures from the former and hands its address to kernels, which may write packets themselves.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use hsa_sys::*;
use rocprof_recorder::prefetch;

use super::hardware_queue::{HardwareQueue, SLOTS_AHEAD};
use super::packet::Packet;
use super::runtime::Runtime;
use super::signal::Signal;

/// The descriptor has a zeroed page to itself, so a runtime call that we missed finds no queue behind it.
const PAGE: usize = 4096;

#[derive(Clone, Copy)]
pub struct ProgramQueue {
    descriptor: NonNull<amd_queue_t>,
    pub size: u64,
}

// SAFETY: the memory is shared with other threads and the GPU by design, and HSA's protocol orders its use.
unsafe impl Send for ProgramQueue {}
// SAFETY: as above.
unsafe impl Sync for ProgramQueue {}

impl ProgramQueue {
    /// A copy of `real`'s descriptor, with an empty ring of our own that starts at `first_index`.
    pub fn new(runtime: &Runtime, real: &HardwareQueue, doorbell: Signal, first_index: u64) -> Option<Self> {
        let (size, pool) = (real.size(), HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
        let memory = runtime.allocate(pool, PAGE + size as usize * size_of::<Packet>(), 0, &runtime.gpus)?;
        let queue = Self { descriptor: memory.cast(), size };
        // SAFETY: every GPU queue is an `amd_queue_t`, and the new memory starts with a page for our copy.
        unsafe {
            let mut descriptor = real.pointer.cast::<amd_queue_t>().read_volatile();
            descriptor.hsa_queue.base_address = queue.slot(0).cast();
            descriptor.hsa_queue.doorbell_signal = doorbell.into();
            (descriptor.write_dispatch_id, descriptor.read_dispatch_id) = (first_index, first_index);
            queue.descriptor.write(descriptor);
        }
        (0..size).for_each(|index| queue.invalidate(index));
        Some(queue)
    }

    pub fn pointer(&self) -> *mut hsa_queue_t {
        self.descriptor.as_ptr().cast()
    }

    pub fn write_index(&self) -> &AtomicU64 {
        // SAFETY: the descriptor lives until the program destroys the queue, and the field is aligned.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.descriptor.as_ptr()).write_dispatch_id) }
    }

    pub fn read_index(&self) -> &AtomicU64 {
        // SAFETY: as for the write index.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.descriptor.as_ptr()).read_dispatch_id) }
    }

    #[inline]
    pub fn is_half_full(&self) -> bool {
        self.write_index().load(Acquire).saturating_sub(self.read_index().load(Acquire)) >= self.size / 2
    }

    /// The packet at `index`, if the program has finished writing it.
    #[inline]
    pub fn peek(&self, index: u64) -> Option<Packet> {
        prefetch(self.slot(index + SLOTS_AHEAD));
        let is_written = self.header(index).load(Acquire) & 0xff != HSA_PACKET_TYPE_INVALID;
        // SAFETY: a valid header hands the slot to the queue's consumer, which we are.
        is_written.then(|| unsafe { self.slot(index).read() })
    }

    pub fn invalidate(&self, index: u64) {
        self.header(index).store(HSA_PACKET_TYPE_INVALID, Release);
    }

    /// # Safety
    /// Nothing may use the queue afterwards.
    pub unsafe fn free(&self, runtime: &Runtime) {
        // SAFETY: passed on from the caller.
        unsafe { runtime.free(self.descriptor.cast()) };
    }

    #[inline]
    fn slot(&self, index: u64) -> *mut Packet {
        let ring = self.descriptor.as_ptr().wrapping_byte_add(PAGE).cast::<Packet>();
        ring.wrapping_add((index & (self.size - 1)) as usize)
    }

    fn header(&self, index: u64) -> &AtomicU32 {
        // SAFETY: the slot is inside the ring, and its first 32 bits are written atomically.
        unsafe { AtomicU32::from_ptr(self.slot(index).cast()) }
    }
}
