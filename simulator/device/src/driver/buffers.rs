//! Memory without an address of its own, which the runtime maps where it likes: `hipMemCreate` and HIP's pools.
//!
//! A buffer is shared anonymous memory, so that it can appear at several addresses. Its handle is where it was made.

use super::Driver;
use crate::memory::Allocation;
use crate::model::Gpu;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{Errno, Result};
use rustix::mm::{MapFlags, MremapFlags, ProtFlags, mmap_anonymous, mremap_fixed};
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};

/// Makes the pages of a buffer.
pub fn create(bytes: u64) -> Result<u64> {
    let (protection, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::NORESERVE);
    // SAFETY: a new mapping, at an address of the kernel's choice.
    Ok(unsafe { mmap_anonymous(std::ptr::null_mut(), bytes as usize, protection, flags) }? as u64)
}

impl Driver {
    /// A descriptor that stands for the memory: for a buffer, in this process only.
    pub(super) fn export(&self, handle: u64) -> Result<OwnedFd> {
        if self.processor.lock().memory.buffer(handle).is_none() {
            return self.share_as_descriptor(handle);
        }
        let descriptor = memfd_create(c"rocprof-sim", MemfdFlags::CLOEXEC)?;
        rustix::io::write(&descriptor, bytemuck::bytes_of(&[std::process::id().into(), handle]))?;
        Ok(descriptor)
    }

    /// The handle and size of an exported buffer.
    pub fn import(&self, descriptor: BorrowedFd) -> Result<(u64, u64)> {
        let mut contents = [0u64; 2];
        rustix::io::pread(descriptor, bytemuck::bytes_of_mut(&mut contents), 0)?;
        let [process, handle] = contents;
        let buffer = self.processor.lock().memory.buffer(handle).filter(|_| process == std::process::id().into());
        Ok((handle, buffer.ok_or(Errno::NOTSUP)?.bytes))
    }

    /// Opens a buffer, from `offset` on, to one GPU at these addresses.
    pub fn map_buffer(&self, handle: u64, offset: u64, at: Range<u64>, gpu: Gpu, writable: bool) -> Result<()> {
        let memory = &mut self.processor.lock().memory;
        let bytes = at.end - at.start;
        memory.buffer(handle).filter(|buffer| offset.saturating_add(bytes) <= buffer.bytes).ok_or(Errno::INVAL)?;
        let (mapped_to, writable_by) = memory.remove(at.start).map_or((0, 0), |old| (old.mapped_to, old.writable_by));
        let mapped_to = mapped_to | 1 << gpu.0;
        let writable_by = writable_by & !(1 << gpu.0) | u32::from(writable) << gpu.0;
        let (address, host) = (at.start, handle + offset);
        let window = Allocation { address, host, bytes, writable_by, resident_on: None, mapped_to, is_buffer: false };
        // SAFETY: the range lies in the buffer, and freeing that removes its windows.
        unsafe { memory.insert(window) }.then_some(()).ok_or(Errno::ADDRINUSE)
    }

    pub fn unmap_buffer(&self, address: u64, gpu: Gpu) -> Result<()> {
        let mut device = self.processor.lock();
        match device.memory.set_mapped(address, gpu, false).ok_or(Errno::INVAL)? {
            0 => device.free(address).ok_or(Errno::INVAL),
            _ => Ok(()),
        }
    }

    pub fn free(&self, handle: u64) -> Result<()> {
        self.processor.lock().free(handle).ok_or(Errno::INVAL)
    }

    /// Shows a buffer to the CPU.
    ///
    /// # Safety
    /// Whatever is at `address` may be replaced.
    pub unsafe fn alias_buffer(&self, handle: u64, address: u64, bytes: u64) -> Result<()> {
        let device = self.processor.lock();
        device.memory.buffer(handle).filter(|buffer| bytes <= buffer.bytes).ok_or(Errno::INVAL)?;
        // SAFETY: an old size of 0 leaves the buffer in place; the target is the caller's promise.
        unsafe { mremap_fixed(handle as _, 0, bytes as usize, MremapFlags::MAYMOVE, address as _) }.map(drop)
    }
}
