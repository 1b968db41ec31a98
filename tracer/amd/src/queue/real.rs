//! Writing to the queue that the GPU reads.
//!
//! Its ring may be write-combined device memory, so it is fenced and never read back. Its descriptor and
//! its published slots are the runtime's, which edits them to grow scratch memory.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Release;

use hsa_sys::hsa_queue_t;

use crate::Backend;
use crate::packet::Packet;
use crate::runtime::Signal;

/// Packets per doorbell. If another tool made this an intercept queue, more would crash ROCm 7.2.
pub const MAX_BATCH: u64 = 256;

pub struct RealQueue {
    pointer: *mut hsa_queue_t,
    /// A copy of the fields that never change.
    fields: hsa_queue_t,
}

// SAFETY: HSA queues are made for use from many threads.
unsafe impl Send for RealQueue {}
// SAFETY: as above.
unsafe impl Sync for RealQueue {}

/// Our place in a real queue, which a kernel may be appending to as well.
pub struct Writer {
    /// Slots that we have reserved and not filled. Its end is where we expect the write index to be.
    reserved: Range<u64>,
    /// Slots below this are known to be free; it saves reading the GPU's index at each doorbell.
    free_below: u64,
}

/// Orders earlier stores, non-temporal and write-combined ones too, before later ones.
#[inline]
pub fn store_fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

impl RealQueue {
    /// # Safety
    /// `pointer` must be a GPU's kernel queue, and stay one while a [`Writer`] is used on it.
    pub unsafe fn new(pointer: *mut hsa_queue_t) -> Self {
        // SAFETY: passed on from the caller.
        Self { pointer, fields: unsafe { *pointer } }
    }

    #[inline]
    pub fn pointer(&self) -> *mut hsa_queue_t {
        self.pointer
    }

    #[inline]
    pub fn size(&self) -> u64 {
        self.fields.size.into()
    }

    pub fn id(&self) -> u64 {
        self.fields.id
    }

    #[inline]
    pub fn doorbell(&self) -> Signal {
        Signal(self.fields.doorbell_signal.handle)
    }

    #[inline]
    fn slot(&self, index: u64) -> *mut u32 {
        self.fields.base_address.cast::<Packet>().wrapping_add((index & (self.size() - 1)) as usize).cast()
    }
}

impl Writer {
    pub fn new(first_index: u64) -> Self {
        Self { reserved: first_index..first_index, free_below: 0 }
    }

    /// Moves packets to the GPU until none is left or the queue is full. It never waits.
    #[inline]
    pub fn write(&mut self, backend: &Backend, queue: &RealQueue, packets: &mut VecDeque<Packet>) {
        while !packets.is_empty() {
            let slots = self.next_slots(backend, queue, MAX_BATCH.min(packets.len() as u64));
            if slots.is_empty() {
                return;
            }
            for (index, packet) in slots.clone().zip(&*packets) {
                // SAFETY: the slot is ours, and the GPU ignores its body until the header is valid.
                unsafe {
                    queue.slot(index).add(1).copy_from_nonoverlapping(packet.0.as_ptr().cast::<u32>().add(1), 15)
                };
            }
            store_fence();
            for (index, packet) in slots.clone().zip(packets.drain(..(slots.end - slots.start) as usize)) {
                // SAFETY: the slot is ours until this store.
                unsafe { AtomicU32::from_ptr(queue.slot(index)) }.store(packet.0[0] as u32, Release);
            }
            store_fence();
            backend.runtime.store(queue.doorbell(), slots.end as i64 - 1);
        }
    }

    /// Up to `wanted` slots that are ours and free.
    #[inline]
    fn next_slots(&mut self, backend: &Backend, queue: &RealQueue, wanted: u64) -> Range<u64> {
        let api = &backend.runtime.api;
        if self.free_below < self.reserved.start + wanted {
            // SAFETY: the queue is alive. One slot stays empty, as HIP leaves it.
            self.free_below = unsafe { (api.hsa_queue_load_read_index_scacquire)(queue.pointer) } + queue.size() - 1;
        }
        let room = wanted.min(self.free_below.saturating_sub(self.reserved.end));
        if self.reserved.is_empty() && room > 0 {
            // SAFETY: the queue is alive.
            let first = unsafe { (api.hsa_queue_add_write_index_screlease)(queue.pointer, room) };
            if first > self.reserved.end {
                backend.recorder.count_untraced_packets(first - self.reserved.end);
            }
            self.reserved = first..first + room;
        }
        let slots = self.reserved.start..self.reserved.end.min(self.free_below).max(self.reserved.start);
        self.reserved.start = slots.end;
        slots
    }
}
