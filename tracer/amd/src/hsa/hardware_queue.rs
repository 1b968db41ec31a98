//! Writing to the queue that the GPU reads.
//!
//! Its ring may be write-combined device memory, so it is fenced and never read back. Its descriptor and
//! its published slots are the runtime's, which edits them to grow scratch memory.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Release;

use hsa_sys::{HSA_STATUS_SUCCESS, amd_queue_t, hsa_queue_t};
use rocprof_recorder::prefetch;

use super::packet::Packet;
use super::runtime::Runtime;
use super::signal::Signal;

/// Packets per doorbell, and unread packets in the intercept queue of another tool. More would crash ROCm 7.2.
pub const MAX_BATCH: u64 = 256;
/// How far ahead a slot is prefetched. The very next one is left alone, since the ring's reader may be polling it.
pub const SLOTS_AHEAD: u64 = 3;

#[derive(Clone, Copy)]
pub struct HardwareQueue {
    pub pointer: *mut hsa_queue_t,
    /// A copy of the fields that never change.
    pub fields: hsa_queue_t,
}

// SAFETY: HSA queues are made for use from many threads.
unsafe impl Send for HardwareQueue {}
// SAFETY: as above.
unsafe impl Sync for HardwareQueue {}

/// Our place in a real queue, which a kernel may be appending to as well.
pub struct Writer {
    runtime: &'static Runtime,
    queue: HardwareQueue,
    /// Slots that we have reserved and not filled. Its end is where we expect the write index to be.
    reserved: Range<u64>,
    /// The GPU's read index when we last looked.
    read: u64,
    /// How many packets may be unread.
    capacity: u64,
}

/// Orders earlier stores, non-temporal and write-combined ones too, before later ones.
#[inline]
pub fn store_fence() {
    // SAFETY: every x86-64 processor has SSE.
    unsafe { std::arch::x86_64::_mm_sfence() }
}

impl HardwareQueue {
    /// # Safety
    /// `pointer` must be a GPU's kernel queue, and stay one while a [`Writer`] is used on it.
    pub unsafe fn new(pointer: *mut hsa_queue_t) -> Self {
        // SAFETY: passed on from the caller.
        Self { pointer, fields: unsafe { *pointer } }
    }

    pub fn size(&self) -> u64 {
        self.fields.size.into()
    }

    /// Whether it is the proxy of a tool below us.
    pub fn is_intercepted(&self) -> bool {
        !self.doorbell().is_hardware_doorbell()
    }

    pub fn doorbell(&self) -> Signal {
        Signal(self.fields.doorbell_signal.handle)
    }

    /// The GPU reads this index, so its cache line has to be fetched again for each packet.
    pub fn prefetch_write_index(&self) {
        prefetch(self.pointer.wrapping_byte_add(offset_of!(amd_queue_t, write_dispatch_id)));
    }

    fn slot(&self, index: u64) -> *mut u32 {
        self.fields.base_address.cast::<Packet>().wrapping_add((index & (self.size() - 1)) as usize).cast()
    }
}

impl Writer {
    /// Turns profiling on first, since firmware may read that flag only once. `None` if the runtime refuses.
    pub fn new(runtime: &'static Runtime, queue: HardwareQueue) -> Option<Self> {
        // SAFETY: the queue is alive.
        let (status, first) = unsafe {
            let status = (runtime.api.hsa_amd_profiling_set_profiler_enabled)(queue.pointer, 1);
            (status, (runtime.api.hsa_queue_load_write_index_relaxed)(queue.pointer))
        };
        // One slot stays empty, as HIP leaves it.
        let capacity = if queue.is_intercepted() { MAX_BATCH } else { u64::MAX }.min(queue.size() - 1);
        (status == HSA_STATUS_SUCCESS).then_some(Self { runtime, queue, reserved: first..first, read: first, capacity })
    }

    pub fn next_index(&self) -> u64 {
        self.reserved.start
    }

    /// Moves packets to the GPU until none is left or the queue is full. It never waits.
    #[inline]
    pub fn write(&mut self, packets: &mut VecDeque<Packet>) {
        while !packets.is_empty() {
            let slots = self.next_slots(MAX_BATCH.min(packets.len() as u64));
            if slots.is_empty() {
                return;
            }
            for (index, packet) in slots.clone().zip(&*packets) {
                // SAFETY: the slot is ours, and the GPU ignores its body until the header is valid.
                unsafe {
                    self.queue.slot(index).add(1).copy_from_nonoverlapping(packet.0.as_ptr().cast::<u32>().add(1), 15)
                };
            }
            store_fence();
            for (index, packet) in slots.clone().zip(packets.drain(..(slots.end - slots.start) as usize)) {
                // SAFETY: the slot is ours until this store.
                unsafe { AtomicU32::from_ptr(self.queue.slot(index)) }.store(packet.0[0] as u32, Release);
            }
            store_fence();
            self.runtime.store(self.queue.doorbell(), slots.end as i64 - 1);
            prefetch(self.queue.slot(slots.end + SLOTS_AHEAD));
        }
    }

    /// Rings the doorbell of another tool's intercept queue again.
    ///
    /// When the queue behind that one is full, ROCr sets packets aside, and retries when a barrier of its own completes.
    /// If the GPU's read index has not reached that barrier by then, ROCr may never retry again. Any ring does.
    pub fn remind(&self) {
        if self.queue.is_intercepted() && self.reserved.start > 0 {
            self.runtime.store(self.queue.doorbell(), self.reserved.start as i64 - 1);
        }
    }

    /// How many packets the GPU has yet to read.
    #[inline]
    pub fn unread(&mut self) -> u64 {
        self.reserved.start.saturating_sub(self.read_index(self.reserved.start))
    }

    /// The GPU's read index. An earlier look serves if it had reached `wanted`.
    #[inline]
    fn read_index(&mut self, wanted: u64) -> u64 {
        if self.read < wanted {
            // SAFETY: the queue is alive.
            self.read = unsafe { (self.runtime.api.hsa_queue_load_read_index_scacquire)(self.queue.pointer) };
        }
        self.read
    }

    /// Up to `wanted` slots that are ours and free.
    #[inline]
    fn next_slots(&mut self, wanted: u64) -> Range<u64> {
        let capacity = self.capacity;
        let free_below = self.read_index((self.reserved.start + wanted).saturating_sub(capacity)) + capacity;
        let room = wanted.min(free_below.saturating_sub(self.reserved.end));
        if self.reserved.is_empty() && room > 0 {
            // SAFETY: the queue is alive.
            let first = unsafe { (self.runtime.api.hsa_queue_add_write_index_screlease)(self.queue.pointer, room) };
            if first > self.reserved.end {
                self.runtime.recorder.count_untraced_packets(first - self.reserved.end);
            }
            self.reserved = first..first + room;
        }
        let slots = self.reserved.start..self.reserved.end.min(free_below).max(self.reserved.start);
        self.reserved.start = slots.end;
        slots
    }
}
