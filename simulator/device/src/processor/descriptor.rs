//! A compute queue's `amd_queue_t`, through which firmware and the runtime talk.

use super::device::{Context, Ring};
use super::signal::Signal;
use crate::memory::Fault;
use std::sync::atomic::{AtomicU32, Ordering};

const READ_INDEX: u64 = 128;
const SCRATCH_BYTES_PER_LANE: u64 = 176;
const PROPERTIES: u64 = 180;
const INACTIVE_SIGNAL: u64 = 192;

const PROFILING_ENABLED: u32 = 1 << 3;
const USE_SCRATCH_ONCE: u32 = 1 << 4;

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub address: u64,
}

impl Descriptor {
    pub fn of(ring: &Ring) -> Self {
        Self { address: ring.read_pointer.wrapping_sub(READ_INDEX) }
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

    /// Firmware stores an error or a request here, and the runtime clears it once it has done what was asked.
    pub fn inactive_signal<'a>(self, context: &'a Context<'a>) -> Result<Signal<'a>, Fault> {
        Signal::at(context.memory.read(self.address.wrapping_add(INACTIVE_SIGNAL))?, context)
    }
}
