//! Linux's KFD, the compute side of the amdgpu driver, played in user space.
#![allow(unsafe_code)]

mod abi;
pub mod events;
mod ioctl;
pub mod topology;

use crate::clock::GpuClock;
use crate::model::Gpu;
use crate::processor::{Processor, SILENT_DOORBELL};
use crate::settings::Settings;
use events::Events;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The driver's state for this process.
pub struct Driver {
    pub settings: &'static Settings,
    pub clock: GpuClock,
    pub events: Events,
    pub processor: Processor,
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
            let clock = GpuClock::new(settings.drift_ppm);
            let driver = Driver { settings, clock, events: Events::new(), processor: Processor::new(settings) };
            // SAFETY: the handler only stores to an atomic.
            unsafe { libc::pthread_atfork(None, None, Some(forget)) };
            let driver = Box::leak(Box::new(driver));
            // If another thread was first, its driver stands.
            let _ = CURRENT.compare_exchange(null_mut(), driver, Ordering::AcqRel, Ordering::Acquire);
        }
        Self::current()
    }

    pub fn mapped(&self, mapping: Mapping, words: &mut [u64]) {
        if let Mapping::Doorbells(gpu) = mapping {
            words.fill(SILENT_DOORBELL);
            self.processor.lock().attach_doorbells(gpu, words.as_ptr() as u64);
        }
    }
}

/// What an offset into the driver's descriptors stands for. No real file is large enough for these offsets.
#[derive(Clone, Copy)]
pub enum Mapping {
    Memory,
    Doorbells(Gpu),
}

impl Mapping {
    const TAG: u64 = 0x7351;

    fn offset(self) -> u64 {
        let node = match self {
            Self::Memory => 0,
            Self::Doorbells(gpu) => gpu.node() as u64,
        };
        Self::TAG << 48 | node << 40
    }

    pub fn at_offset(offset: u64) -> Option<Self> {
        let node = usize::from((offset >> 40) as u8);
        (offset >> 48 == Self::TAG).then(|| node.checked_sub(1).map_or(Self::Memory, |gpu| Self::Doorbells(Gpu(gpu))))
    }
}
