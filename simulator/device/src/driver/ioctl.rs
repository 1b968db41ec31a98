//! The driver's requests.

use super::sharing::Label;
use super::{Driver, Mapping, abi, buffers};
use crate::clock;
use crate::memory::{Allocation, PAGE_BYTES, host_has};
use crate::model::{APERTURE_BYTES, Gpu};
use crate::processor::{Engine, Ring};
use bytemuck::Pod;
use rocprof_sim_isa::{LDS_APERTURE, SCRATCH_APERTURE};
use rustix::io::{Errno, Result};
use rustix::mm::{MprotectFlags, mprotect};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::time::Duration;

/// The first with which the runtime maps buffers itself, as HIP's memory pools need.
const VERSION: abi::Version = abi::Version { major: 1, minor: 15 };
const GPU_ADDRESSES: [u64; 2] = [16 << 20, (1 << 47) - 1];

/// Runs a handler on the leading fields of a request's argument.
fn with<T: Pod>(argument: &mut [u8], handler: impl FnOnce(&mut T) -> Result<()>) -> Result<()> {
    let bytes = argument.get_mut(..size_of::<T>()).ok_or(Errno::INVAL)?;
    handler(bytemuck::try_from_bytes_mut(bytes).map_err(|_| Errno::FAULT)?)
}

/// # Safety
/// Unless it is null, `address` holds `count` values that nothing else uses meanwhile.
unsafe fn array<'a, T: Pod>(address: u64, count: u32) -> &'a mut [T] {
    if address == 0 {
        return &mut [];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(address as *mut T, count as usize) }
}

/// # Safety
/// Unless it is negative, `descriptor` stays open meanwhile.
unsafe fn borrow<'a>(descriptor: i32) -> Result<BorrowedFd<'a>> {
    // SAFETY: the caller's promise.
    (descriptor >= 0).then(|| unsafe { BorrowedFd::borrow_raw(descriptor) }).ok_or(Errno::BADF)
}

impl Driver {
    /// # Safety
    /// The addresses in `argument` are valid as the request's definition demands.
    pub unsafe fn ioctl(&'static self, number: u8, argument: &mut [u8]) -> Result<()> {
        match number {
            abi::GET_VERSION => with(argument, |version| {
                *version = VERSION;
                Ok(())
            }),
            abi::GET_CLOCK_COUNTERS => with(argument, |counters| {
                let now = clock::now();
                let gpu = self.platform.clock.ticks_at(now);
                *counters = abi::ClockCounters { gpu, cpu: now, system: now, system_hz: 1_000_000_000 };
                Ok(())
            }),
            abi::GET_APERTURES => with(argument, |request: &mut abi::GetApertures| {
                // SAFETY: the request's array.
                self.describe_apertures(unsafe { array(request.array, request.count) });
                request.count = self.platform.settings.gpus as u32;
                Ok(())
            }),
            abi::SET_XNACK_MODE => with(argument, |enabled: &mut i32| {
                // A negative value only asks. Faults cannot be retried here.
                if std::mem::take(enabled) > 0 { Err(Errno::PERM) } else { Ok(()) }
            }),

            // SAFETY: the runtime keeps the memory that it names until it frees the allocation.
            abi::ALLOCATE => with(argument, |request| unsafe { self.allocate(request) }),
            abi::FREE => with(argument, |handle| self.free(*handle)),
            abi::MAP | abi::UNMAP => with(argument, |request: &mut abi::Map| {
                // SAFETY: the request's array.
                self.map(request.handle, unsafe { array(request.gpu_ids, request.count) }, number == abi::MAP)?;
                request.done = request.count;
                Ok(())
            }),
            abi::EXPORT_BUFFER => with(argument, |request: &mut abi::Export| {
                request.descriptor = self.export(request.handle)?.into_raw_fd();
                Ok(())
            }),
            abi::DESCRIBE_SHARED => with(argument, |request: &mut abi::DescribeShared| {
                // SAFETY: the request's descriptor.
                let label = Label::read(unsafe { borrow(request.descriptor) }?)?;
                (request.bytes, request.gpu_id, request.metadata_bytes) = (label.bytes, label.gpu_id, 0);
                request.flags = if label.in_vram != 0 { abi::MEMORY_VRAM } else { abi::MEMORY_GTT };
                Ok(())
            }),
            abi::IMPORT_SHARED => with(argument, |request: &mut abi::ImportShared| {
                // SAFETY: the request's descriptor, and the address that the runtime has reserved.
                request.handle = unsafe { self.attach(borrow(request.descriptor)?, request.address) }?;
                Ok(())
            }),
            abi::EXPORT_HANDLE => with(argument, |request: &mut abi::ExportHandle| {
                request.shared = self.share_as_handle(request.handle)?;
                Ok(())
            }),
            abi::IMPORT_HANDLE => with(argument, |request: &mut abi::ImportHandle| {
                // SAFETY: the runtime has reserved the address.
                request.handle = unsafe { self.attach(Self::open_shared(request.shared)?.as_fd(), request.address) }?;
                // The pages are in place, so the runtime need not map them.
                request.mmap_offset = 0;
                Ok(())
            }),
            abi::SVM => self.svm(argument),
            abi::AVAILABLE_MEMORY => with(argument, |request: &mut abi::AvailableMemory| {
                let used = self.processor.lock().memory.resident_bytes(self.gpu(request.gpu_id)?);
                request.bytes = self.platform.settings.model.memory_bytes - used;
                Ok(())
            }),

            abi::CREATE_QUEUE => with(argument, |request| self.create_queue(request)),
            abi::DESTROY_QUEUE => with(argument, |id| self.processor.lock().destroy_queue(*id).ok_or(Errno::INVAL)),
            abi::UPDATE_QUEUE => with(argument, |request: &mut abi::UpdateQueue| {
                let active = request.percentage & 0xff != 0 && request.ring != 0;
                self.processor.lock().set_active(request.queue_id, active).ok_or(Errno::INVAL)
            }),

            abi::CREATE_EVENT => with(argument, |request: &mut abi::CreateEvent| {
                let id = self.platform.events.create(request.kind, request.auto_reset != 0)?;
                (request.event_id, request.trigger_data, request.slot) = (id, id, id);
                request.page_offset = Mapping::Memory.offset();
                Ok(())
            }),
            abi::DESTROY_EVENT => with(argument, |id| self.platform.events.destroy(*id)),
            abi::RESET_EVENT => with(argument, |id| self.platform.events.reset(*id)),
            abi::SET_EVENT => with(argument, |id| {
                // The host has changed a signal, for which a barrier may be waiting.
                self.processor.wake();
                self.platform.events.set(*id)
            }),
            abi::WAIT_EVENTS => with(argument, |request: &mut abi::WaitEvents| {
                // The host has probably rung a doorbell.
                self.processor.wake();
                // SAFETY: the request's array.
                let wanted = unsafe { array(request.array, request.count) };
                let timeout = Duration::from_millis(request.timeout_ms.into());
                let in_time = self.platform.events.wait(wanted, request.wait_for_all != 0, timeout)?;
                request.result = if in_time { abi::WAIT_COMPLETE } else { abi::WAIT_TIMEOUT };
                Ok(())
            }),

            // These tune hardware that is not modelled.
            abi::ACQUIRE_VM
            | abi::ALLOCATE_GWS
            | abi::GET_TILE_CONFIG
            | abi::RUNTIME_ENABLE
            | abi::SET_CU_MASK
            | abi::SET_MEMORY_POLICY
            | abi::SET_SCRATCH_BACKING
            | abi::SET_TRAP_HANDLER => Ok(()),
            _ => Err(Errno::INVAL),
        }
    }

    pub(super) fn gpu(&self, id: u32) -> Result<Gpu> {
        Gpu::from_id(id, self.platform.settings.gpus).ok_or(Errno::INVAL)
    }

    fn describe_apertures(&self, into: &mut [abi::Apertures]) {
        for (index, apertures) in into.iter_mut().take(self.platform.settings.gpus).enumerate() {
            let [lds, scratch] = [LDS_APERTURE, SCRATCH_APERTURE].map(|base| [base, base + APERTURE_BYTES - 1]);
            let gpu_id = Gpu(index).id();
            *apertures = abi::Apertures { lds, scratch, gpu_addresses: GPU_ADDRESSES, gpu_id, padding: 0 };
        }
    }

    /// An allocation's handle is its address, which the runtime has already reserved unless it wants a buffer.
    ///
    /// # Safety
    /// The memory that the request names stays in place until it is freed.
    unsafe fn allocate(&self, request: &mut abi::Allocate) -> Result<()> {
        let abi::Allocate { mut address, flags, .. } = *request;
        let bytes = request.bytes.checked_next_multiple_of(PAGE_BYTES).ok_or(Errno::INVAL)?;
        if bytes == 0 || address.saturating_add(bytes - 1) > GPU_ADDRESSES[1] {
            return Err(Errno::INVAL);
        }
        let gpu = self.gpu(request.gpu_id)?;
        let resident_on = (flags & abi::MEMORY_VRAM != 0).then_some(gpu);
        let mut device = self.processor.lock();
        if resident_on.is_some()
            && device.memory.resident_bytes(gpu) + bytes > self.platform.settings.model.memory_bytes
        {
            return Err(Errno::NOMEM);
        }
        let is_buffer = address == 0;
        let host = if is_buffer {
            address = buffers::create(bytes)?;
            address
        } else if flags & abi::MEMORY_USERPTR != 0 {
            host_has(request.mmap_offset, bytes).then_some(request.mmap_offset).ok_or(Errno::FAULT)?
        } else {
            // SAFETY: the range is the runtime's reservation for this allocation.
            unsafe { mprotect(address as _, bytes as usize, MprotectFlags::READ | MprotectFlags::WRITE) }?;
            address
        };
        let writable_by = if flags & abi::MEMORY_WRITABLE != 0 { !0 } else { 0 };
        // SAFETY: the pages exist, and the caller keeps them.
        if !unsafe {
            device.memory.insert(Allocation { address, host, bytes, writable_by, resident_on, mapped_to: 0, is_buffer })
        } {
            return Err(Errno::ADDRINUSE);
        }
        (request.handle, request.mmap_offset) = (address, Mapping::Memory.offset());
        Ok(())
    }

    fn map(&self, handle: u64, gpu_ids: &[u32], mapped: bool) -> Result<()> {
        let mut device = self.processor.lock();
        for &id in gpu_ids {
            device.memory.set_mapped(handle, self.gpu(id)?, mapped).ok_or(Errno::NOMEM)?;
        }
        Ok(())
    }

    fn create_queue(&'static self, request: &mut abi::CreateQueue) -> Result<()> {
        let engine = match request.kind {
            abi::QUEUE_AQL => Engine::Compute,
            abi::QUEUE_SDMA | abi::QUEUE_SDMA_XGMI | abi::QUEUE_SDMA_ON_ENGINE => Engine::Copy,
            _ => return Err(Errno::NOTSUP),
        };
        if !request.ring_bytes.is_power_of_two() || request.ring_bytes < 64 {
            return Err(Errno::INVAL);
        }
        let gpu = self.gpu(request.gpu_id)?;
        let abi::CreateQueue { ring: base, read_pointer, write_pointer, save_area, .. } = *request;
        let ring = Ring { base, bytes: request.ring_bytes.into(), read_pointer, write_pointer, save_area };
        self.processor.start(&self.platform).map_err(|_| Errno::AGAIN)?;
        let (id, doorbell_offset) = self.processor.lock().create_queue(gpu, engine, ring).ok_or(Errno::NOMEM)?;
        request.queue_id = id;
        request.doorbell_offset = Mapping::Doorbells(gpu).offset() + doorbell_offset;
        Ok(())
    }
}
