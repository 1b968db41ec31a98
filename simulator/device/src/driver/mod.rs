//! Linux's KFD, the compute side of the amdgpu driver, played in user space.
#![allow(unsafe_code)]

mod abi;
pub mod buffers;
pub mod events;
mod ioctl;
pub mod sharing;
mod svm;
pub mod topology;
pub mod tree;

use crate::model::Gpu;
use crate::platform::Platform;
use crate::processor::{Processor, SILENT_DOORBELL};
use crate::settings::Settings;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The driver's state for this process.
pub struct Driver {
    platform: Platform,
    processor: Processor,
}

/// Never freed: the runtime still calls in while the process exits.
static CURRENT: AtomicPtr<Driver> = AtomicPtr::new(null_mut());

impl Driver {
    /// The driver, if this process has opened it.
    pub fn current() -> Option<&'static Driver> {
        // SAFETY: null, or leaked by `open`.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
    }

    pub fn open() -> Option<&'static Driver> {
        /// A child has neither the device's thread nor the GPU's memory, and starts afresh if it opens the driver.
        extern "C" fn forget() {
            CURRENT.store(null_mut(), Ordering::Release);
        }
        if Self::current().is_none() {
            let settings = Settings::get()?;
            let driver = Driver { platform: Platform::new(settings), processor: Processor::new(settings) };
            // SAFETY: the handler only stores to an atomic.
            unsafe { libc::pthread_atfork(None, None, Some(forget)) };
            let driver = Box::leak(Box::new(driver));
            // If another thread was first, its driver stands.
            let _ = CURRENT.compare_exchange(null_mut(), driver, Ordering::AcqRel, Ordering::Acquire);
        }
        Self::current()
    }

    /// Gives fresh pages the contents that the runtime mapped them for.
    ///
    /// # Safety
    /// The range is writable pages that nothing else uses.
    pub unsafe fn mapped(&self, mapping: Mapping, pages: *mut u64, bytes: usize) -> rustix::io::Result<()> {
        match mapping {
            Mapping::Memory => {}
            // SAFETY: the caller's promise.
            Mapping::Buffer(handle) => unsafe { self.alias_buffer(handle, pages as u64, bytes as u64) }?,
            Mapping::Doorbells(gpu) => {
                // SAFETY: the caller's promise.
                unsafe { std::slice::from_raw_parts_mut(pages, bytes / 8) }.fill(SILENT_DOORBELL);
                self.processor.lock().attach_doorbells(gpu, pages as u64);
            }
        }
        Ok(())
    }
}

/// What an offset into the driver's descriptors stands for. No real file is large enough for these offsets.
#[derive(Clone, Copy)]
pub enum Mapping {
    Memory,
    Buffer(u64),
    Doorbells(Gpu),
}

impl Mapping {
    const MEMORY: u64 = 0x7351;
    const BUFFER: u64 = 0x7352;
    const DOORBELLS: u64 = 0x7353;

    pub fn offset(self) -> u64 {
        match self {
            Self::Memory => Self::MEMORY << 48,
            Self::Buffer(handle) => Self::BUFFER << 48 | handle,
            Self::Doorbells(gpu) => Self::DOORBELLS << 48 | (gpu.0 as u64) << 32,
        }
    }

    pub fn at_offset(offset: u64) -> Option<Self> {
        let detail = offset & ((1 << 48) - 1);
        match offset >> 48 {
            Self::MEMORY => Some(Self::Memory),
            Self::BUFFER => Some(Self::Buffer(detail)),
            Self::DOORBELLS => Some(Self::Doorbells(Gpu((detail >> 32) as usize))),
            _ => None,
        }
    }
}
