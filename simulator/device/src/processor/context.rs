//! What a queue of either kind is given: its ring for life, and the GPU's state for a turn.

use super::kernels::Kernels;
use crate::counters::Counters;
use crate::log::Log;
use crate::memory::View;
use crate::model::Gpu;
use crate::platform::Platform;
use rocprof_sim_isa::Interpreter;
use std::sync::atomic::{AtomicU64, Ordering};

/// What a doorbell holds until it is rung. Any index may be rung, even twice.
pub const SILENT_DOORBELL: u64 = u64::MAX - 1;

/// A queue's memory, in GPU addresses.
#[derive(Clone, Copy)]
pub struct Ring {
    pub base: u64,
    pub bytes: u64,
    pub read_pointer: u64,
    pub write_pointer: u64,
    /// Where waves would be saved. Its header says how the runtime wants to hear of errors.
    pub save_area: u64,
}

/// What a queue works with during its turn.
pub(super) struct Context<'a> {
    pub platform: &'a Platform,
    pub gpu: Gpu,
    pub queue_id: u32,
    pub memory: View<'a>,
    pub kernels: &'a mut Kernels,
    pub counters: &'a mut Counters,
    pub interpreter: &'a mut Interpreter,
    pub log: &'a mut Option<Log>,
    pub doorbell: &'a AtomicU64,
}

impl Context<'_> {
    /// Whether the doorbell has been rung since the last call.
    pub fn answer_doorbell(&self) -> bool {
        self.doorbell.load(Ordering::Relaxed) != SILENT_DOORBELL
            && self.doorbell.swap(SILENT_DOORBELL, Ordering::AcqRel) != SILENT_DOORBELL
    }
}
