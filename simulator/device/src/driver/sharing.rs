//! Memory that processes share, as `hipIpcGetMemHandle` and RCCL do.
//!
//! An allocation moves into a file in memory when it is first exported. The file plays the dma-buf, and a `Label`
//! follows its contents. The older kind of handle names the exporter's descriptor for it.

use super::Driver;
use crate::memory::{Allocation, PAGE_BYTES};
use crate::model::Gpu;
use bytemuck::{Pod, Zeroable};
use rustix::fs::{MemfdFlags, Mode, OFlags, fstat, ftruncate, memfd_create};
use rustix::io::{Errno, Result, fcntl_dupfd_cloexec, pread, pwrite};
use rustix::mm::{MapFlags, ProtFlags, mmap};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

/// What an importer learns of shared memory.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Label {
    /// Also the label's own offset, which tells it from other files' contents.
    pub bytes: u64,
    pub gpu_id: u32,
    pub in_vram: u32,
    /// An `amdgpu_bo_metadata`, which is the runtime's to fill.
    pub metadata: [u64; 35],
}

impl Label {
    pub fn read(file: BorrowedFd) -> Result<Self> {
        let offset = (fstat(file)?.st_size as u64).checked_sub(PAGE_BYTES).ok_or(Errno::INVAL)?;
        let mut label = Self::zeroed();
        pread(file, bytemuck::bytes_of_mut(&mut label), offset)?;
        (offset != 0 && label.bytes == offset).then_some(label).ok_or(Errno::INVAL)
    }

    pub fn write(&self, file: BorrowedFd) -> Result<()> {
        pwrite(file, bytemuck::bytes_of(self), self.bytes).map(drop)
    }
}

/// Maps a shared file's contents at `address`, or anywhere if that is 0.
///
/// # Safety
/// Whatever is at `address` may be replaced.
unsafe fn map(file: BorrowedFd, address: u64, bytes: u64) -> Result<u64> {
    let flags = if address == 0 { MapFlags::SHARED } else { MapFlags::SHARED | MapFlags::FIXED };
    // SAFETY: the caller's promise.
    Ok(unsafe { mmap(address as _, bytes as usize, ProtFlags::READ | ProtFlags::WRITE, flags, file, 0) }? as u64)
}

fn move_to_file(allocation: &Allocation) -> Result<OwnedFd> {
    static BLANK: [u8; PAGE_BYTES as usize] = [0; PAGE_BYTES as usize];
    let Allocation { host, bytes, resident_on, .. } = *allocation;
    let file = memfd_create(c"rocprof-sim", MemfdFlags::CLOEXEC)?;
    ftruncate(&file, bytes + PAGE_BYTES)?;
    let (gpu_id, in_vram) = (resident_on.unwrap_or(Gpu(0)).id(), resident_on.is_some().into());
    Label { bytes, gpu_id, in_vram, ..Label::zeroed() }.write(file.as_fd())?;
    // SAFETY: the allocation is live, and the device stands still meanwhile.
    let contents = unsafe { std::slice::from_raw_parts(host as *const u8, bytes as usize) };
    // Pages that were never written go on taking no memory.
    for (index, page) in (0..).zip(contents.chunks(BLANK.len())).filter(|(_, page)| **page != BLANK) {
        pwrite(&file, page, index * PAGE_BYTES)?;
    }
    // SAFETY: the same contents take the place of the allocation's.
    unsafe { map(file.as_fd(), host, bytes) }?;
    Ok(file)
}

impl Driver {
    /// Calls `then` with the file behind an allocation, which stays open until the allocation is freed.
    fn with_file<T>(&self, handle: u64, then: impl FnOnce(BorrowedFd) -> Result<T>) -> Result<T> {
        let memory = &mut self.processor.lock().memory;
        if !memory.files.contains_key(&handle) {
            let allocation = memory.allocation(handle).filter(|found| found.host == handle).ok_or(Errno::INVAL)?;
            memory.files.insert(handle, move_to_file(&allocation)?);
        }
        then(memory.files[&handle].as_fd())
    }

    pub(super) fn share_as_descriptor(&self, handle: u64) -> Result<OwnedFd> {
        self.with_file(handle, |file| fcntl_dupfd_cloexec(file, 0))
    }

    /// The process, its descriptor and the file's inode, which tells whether the descriptor has been reused.
    pub(super) fn share_as_handle(&self, handle: u64) -> Result<[u32; 4]> {
        self.with_file(handle, |file| Ok([std::process::id(), file.as_raw_fd() as u32, fstat(file)?.st_ino as u32, 0]))
    }

    pub(super) fn open_shared([process, descriptor, inode, _]: [u32; 4]) -> Result<OwnedFd> {
        let path = format!("/proc/{process}/fd/{descriptor}");
        if rustix::fs::stat(&path)?.st_ino as u32 != inode {
            return Err(Errno::INVAL);
        }
        rustix::fs::open(path, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())
    }

    /// Makes shared memory an allocation of this process, or a buffer if `address` is 0. Returns its handle.
    ///
    /// # Safety
    /// The runtime has reserved `address` for it.
    pub unsafe fn attach(&self, file: BorrowedFd, address: u64) -> Result<u64> {
        let (bytes, is_buffer) = (Label::read(file)?.bytes, address == 0);
        // SAFETY: the caller's promise.
        let address = unsafe { map(file, address, bytes) }?;
        let allocation =
            Allocation { address, host: address, bytes, writable_by: !0, resident_on: None, mapped_to: 0, is_buffer };
        // SAFETY: the pages have just been mapped, and stay until the allocation is freed.
        unsafe { self.processor.lock().memory.insert(allocation) }.then_some(address).ok_or(Errno::ADDRINUSE)
    }
}
