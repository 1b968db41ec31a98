//! A compute queue's `amd_queue_t`, through which firmware and the runtime talk.

use super::context::{Context, Ring};
use super::signal::Signal;
use super::turn::QueueError;
use crate::memory::Fault;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

const READ_INDEX: u64 = 128;
const SCRATCH_BYTES_PER_LANE: u64 = 176;
const PROPERTIES: u64 = 180;
const INACTIVE_SIGNAL: u64 = 192;

const PROFILING_ENABLED: u32 = 1 << 3;
const USE_SCRATCH_ONCE: u32 = 1 << 4;

/// Where the save area's header holds the address for an error's bit, and then the event to raise.
const ERROR_DESTINATION: u64 = 24;

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub address: u64,
    save_area: u64,
}

impl Descriptor {
    pub fn of(ring: &Ring) -> Self {
        Self { address: ring.read_pointer.wrapping_sub(READ_INDEX), save_area: ring.save_area }
    }

    fn field(self, offset: u64, context: &Context) -> Result<u32, Fault> {
        Ok(context.memory.shared::<AtomicU32>(self.address.wrapping_add(offset))?.load(Ordering::Acquire))
    }

    pub fn wants_timestamps(self, context: &Context) -> Result<bool, Fault> {
        Ok(self.field(PROPERTIES, context)? & PROFILING_ENABLED != 0)
    }

    pub fn scratch_bytes_per_lane(self, context: &Context) -> Result<u32, Fault> {
        self.field(SCRATCH_BYTES_PER_LANE, context)
    }

    /// Whether the scratch memory is so large that the runtime wants it back after one dispatch.
    pub fn scratch_is_lent(self, context: &Context) -> Result<bool, Fault> {
        Ok(self.field(PROPERTIES, context)? & USE_SCRATCH_ONCE != 0)
    }

    /// Runtimes that know the debugger's interface hear of errors from the driver, and older ones from firmware.
    pub fn report(self, error: QueueError, context: &Context) -> Result<(), Fault> {
        let (driver_code, firmware_code) = match error {
            QueueError::Trap => (2, 1 << 31),
            QueueError::BadPacket => (20, 32),
            QueueError::BadVendorPacket => (23, 256),
        };
        match context.memory.read::<[u64; 2]>(self.save_area.wrapping_add(ERROR_DESTINATION)) {
            Ok([destination, event]) if destination != 0 => {
                context.memory.shared::<AtomicU64>(destination)?.fetch_or(1 << (driver_code - 1), Ordering::AcqRel);
                context.platform.events.interrupt(event as u32);
            }
            _ => self.inactive_signal(context)?.store(firmware_code),
        }
        Ok(())
    }

    /// Firmware stores a request here, and the runtime clears it once it has done what was asked.
    pub fn inactive_signal<'a>(self, context: &'a Context<'a>) -> Result<Signal<'a>, Fault> {
        Signal::at(context.memory.read(self.address.wrapping_add(INACTIVE_SIGNAL))?, context)
    }
}
