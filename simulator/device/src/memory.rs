//! The GPUs' address space. A GPU reaches only what the driver has mapped to it; anything else is a [`Fault`].
//!
//! An allocation's host memory stays valid until the runtime frees it through the driver, which takes `&mut Memory`.
//! So whatever a [`View`] translates is valid for as long as the view. The program's own [`Pages`] are valid unless it
//! unmaps them while a GPU is using them.
#![allow(unsafe_code)]

use crate::model::Gpu;
use crate::pages::Pages;
use bytemuck::Pod;
use std::collections::BTreeMap;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU32, AtomicU64};

pub const PAGE_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub address: u64,
    /// The page is there, but may not be written.
    pub read_only: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Copy)]
pub struct Allocation {
    /// Where the GPUs see it.
    pub address: u64,
    /// Where the CPU sees it: elsewhere, for memory that the program registered.
    pub host: u64,
    pub bytes: u64,
    /// One bit for each GPU that may write to it.
    pub writable_by: u32,
    /// The GPU whose own memory this takes up.
    pub resident_on: Option<Gpu>,
    /// One bit for each GPU that it is mapped to.
    pub mapped_to: u32,
    /// The pages are the driver's own, and other allocations are windows on them.
    pub is_buffer: bool,
}

#[derive(Default)]
pub struct Memory {
    by_address: BTreeMap<u64, Allocation>,
    resident_bytes: rustc_hash::FxHashMap<Gpu, u64>,
    pub pages: Pages,
    /// The files behind the allocations that other processes can share, by address.
    pub files: BTreeMap<u64, OwnedFd>,
}

/// Whether these pages exist in the process.
pub fn host_has(address: u64, bytes: u64) -> bool {
    // SAFETY: this changes nothing.
    unsafe { rustix::mm::msync(address as _, bytes as usize, rustix::mm::MsyncFlags::ASYNC) }.is_ok()
}

impl Memory {
    /// Returns false if the addresses are taken.
    ///
    /// # Safety
    /// The allocation's host range must stay readable, and writable if it says so, until it is removed.
    pub unsafe fn insert(&mut self, allocation: Allocation) -> bool {
        let range = allocation.address..allocation.address + allocation.bytes;
        if self.has_allocation_in(range.clone()) {
            return false;
        }
        self.pages.forget(range);
        if let Some(gpu) = allocation.resident_on {
            *self.resident_bytes.entry(gpu).or_default() += allocation.bytes;
        }
        self.by_address.insert(allocation.address, allocation);
        true
    }

    pub fn has_allocation_in(&self, range: Range<u64>) -> bool {
        self.by_address.range(..range.end).next_back().is_some_and(|(_, last)| last.address + last.bytes > range.start)
    }

    pub fn remove(&mut self, address: u64) -> Option<Allocation> {
        let allocation = self.by_address.remove(&address)?;
        self.files.remove(&address);
        if let Some(gpu) = allocation.resident_on {
            *self.resident_bytes.entry(gpu).or_default() -= allocation.bytes;
        }
        if allocation.is_buffer {
            self.by_address.retain(|_, window| !(address..address + allocation.bytes).contains(&window.host));
            // SAFETY: the pages are ours, and nothing refers to them any more.
            let _ = unsafe { rustix::mm::munmap(address as _, allocation.bytes as usize) };
        }
        Some(allocation)
    }

    pub fn allocation(&self, handle: u64) -> Option<Allocation> {
        self.by_address.get(&handle).copied()
    }

    pub fn buffer(&self, handle: u64) -> Option<Allocation> {
        self.allocation(handle).filter(|allocation| allocation.is_buffer)
    }

    /// Opens the allocation at `address` to a GPU, or closes it. Returns the GPUs that it is then mapped to.
    pub fn set_mapped(&mut self, address: u64, gpu: Gpu, mapped: bool) -> Option<u32> {
        let allocation = self.by_address.get_mut(&address)?;
        allocation.mapped_to = allocation.mapped_to & !(1 << gpu.0) | u32::from(mapped) << gpu.0;
        Some(allocation.mapped_to)
    }

    pub fn resident_bytes(&self, gpu: Gpu) -> u64 {
        self.resident_bytes.get(&gpu).copied().unwrap_or(0)
    }

    pub fn seen_by(&self, gpu: Gpu) -> View<'_> {
        View { memory: self, gpu }
    }
}

/// Memory as one GPU sees it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    memory: &'a Memory,
    gpu: Gpu,
}

impl<'a> View<'a> {
    pub fn allocation_at(self, address: u64) -> Result<Allocation, Fault> {
        let nearest = self.memory.by_address.range(..=address).next_back().map(|(_, allocation)| *allocation);
        nearest
            .filter(|found| address - found.address < found.bytes)
            .or_else(|| self.pages_at(address))
            .filter(|found| found.mapped_to >> self.gpu.0 & 1 == 1)
            .ok_or(Fault { address, read_only: false })
    }

    /// Linux tells its driver when pages are unmapped, whereas we have to ask.
    #[cold]
    fn pages_at(self, address: u64) -> Option<Allocation> {
        let (attributes, Range { start, end }) = self.memory.pages.at(address);
        (attributes.open_to != 0 && host_has(address & !(PAGE_BYTES - 1), PAGE_BYTES)).then_some(Allocation {
            address: start,
            host: start,
            bytes: end - start,
            writable_by: attributes.writable_by(),
            resident_on: None,
            mapped_to: attributes.open_to,
            is_buffer: false,
        })
    }

    pub fn may_write(self, allocation: &Allocation) -> bool {
        allocation.writable_by >> self.gpu.0 & 1 == 1
    }

    /// The host's pointer for `address`, and how many bytes from there on belong to the same allocation.
    fn translate(self, address: u64, access: Access) -> Result<(*mut u8, usize), Fault> {
        let allocation = self.allocation_at(address)?;
        if access == Access::Write && !self.may_write(&allocation) {
            return Err(Fault { address, read_only: true });
        }
        let offset = address - allocation.address;
        Ok(((allocation.host + offset) as *mut u8, (allocation.bytes - offset) as usize))
    }

    /// Calls `visit` with the pointer, offset and length of each piece of a range that may span allocations.
    fn for_each_piece(
        self,
        address: u64,
        bytes: usize,
        access: Access,
        mut visit: impl FnMut(*mut u8, usize, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut done = 0;
        while done < bytes {
            let (host, available) = self.translate(address + done as u64, access)?;
            let length = available.min(bytes - done);
            visit(host, done, length)?;
            done += length;
        }
        Ok(())
    }

    pub fn read_bytes(self, address: u64, into: &mut [u8]) -> Result<(), Fault> {
        self.for_each_piece(address, into.len(), Access::Read, |host, offset, length| {
            // SAFETY: the piece lies in a live allocation, and `into` has room for it.
            unsafe { host.copy_to(into[offset..].as_mut_ptr(), length) };
            Ok(())
        })
    }

    pub fn write_bytes(self, address: u64, from: &[u8]) -> Result<(), Fault> {
        self.for_each_piece(address, from.len(), Access::Write, |host, offset, length| {
            // SAFETY: the piece lies in a live, writable allocation, and `from` covers it.
            unsafe { host.copy_from(from[offset..].as_ptr(), length) };
            Ok(())
        })
    }

    pub fn copy(self, to: u64, from: u64, bytes: usize) -> Result<(), Fault> {
        self.for_each_piece(from, bytes, Access::Read, |source, done, length| {
            self.for_each_piece(to + done as u64, length, Access::Write, |target, offset, length| {
                // SAFETY: both pieces lie in live allocations, and the target's is writable.
                unsafe { target.copy_from(source.add(offset), length) };
                Ok(())
            })
        })
    }

    pub fn read<T: Pod>(self, address: u64) -> Result<T, Fault> {
        let mut value = T::zeroed();
        self.read_bytes(address, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    pub fn write<T: Pod>(self, address: u64, value: T) -> Result<(), Fault> {
        self.write_bytes(address, bytemuck::bytes_of(&value))
    }

    /// Words that the host uses at the same time.
    pub fn shared<T: Shared>(self, address: u64) -> Result<&'a T, Fault> {
        let (host, available) = self.translate(address, Access::Write)?;
        if available < size_of::<T>() || !host.cast::<T>().is_aligned() {
            return Err(Fault { address, read_only: false });
        }
        // SAFETY: aligned and inside a live, writable allocation; `T` is all atomics.
        Ok(unsafe { &*host.cast::<T>() })
    }
}

/// # Safety
/// The type must consist of atomic integers only.
pub unsafe trait Shared {}
// SAFETY: an atomic integer.
unsafe impl Shared for AtomicU32 {}
// SAFETY: an atomic integer.
unsafe impl Shared for AtomicU64 {}
// SAFETY: its elements are.
unsafe impl<T: Shared, const N: usize> Shared for [T; N] {}
