//! The state that instructions work on, and the ways in which one can stop its wave.

use super::matrix::Factors;
use crate::address_space::{AddressSpace, Addresses};
use crate::decode::memory::MAX_ELEMENTS;
use crate::simd::{MAX_INPUTS, Outputs};
use crate::wave::{LANES, Row, Wave};
use crate::{Access, Chip, Counts, Fault, MemoryRequest};

/// Room for an instruction's intermediate values.
pub struct Workspace {
    pub(super) staged: [Row; MAX_INPUTS],
    pub(super) outputs: Outputs,
    pub(super) addresses: [Addresses; MAX_ELEMENTS],
    pub(super) factors: Factors,
}

impl Default for Workspace {
    fn default() -> Self {
        Self {
            staged: Default::default(),
            outputs: Outputs::default(),
            addresses: [[0; LANES]; MAX_ELEMENTS],
            factors: Factors::default(),
        }
    }
}

/// The hardware barrier for a whole grid (GWS). One kernel sets it up and a later one uses it.
#[derive(Default)]
pub struct GridBarrier {
    /// How many more waves must wait before one opens it.
    pub(super) missing: u32,
    pub openings: u64,
}

/// Everything that an instruction can touch.
pub struct Context<'a, 'gpu> {
    pub chip: Chip,
    pub workgroup: u64,
    pub wave: &'a mut Wave,
    pub memory: AddressSpace<'a, 'gpu>,
    pub watches_memory: bool,
    pub counts: &'a mut Counts,
    pub workspace: &'a mut Workspace,
    pub grid_barrier: &'a mut GridBarrier,
}

/// Why a wave stopped running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    ShareUsed,
    /// It slept or read the clock, so it is probably waiting for something.
    Idle,
    /// Its status says for what.
    Blocked,
}

/// Why an instruction could not be executed.
pub(super) enum Failure {
    Unsupported(&'static str),
    Fault(Fault),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Failure::Fault(fault)
    }
}

impl Context<'_, '_> {
    pub(super) fn report(&mut self, access: Access, scalar: bool, bytes: u8, addresses: &[u64]) {
        let request = MemoryRequest { workgroup: self.workgroup, access, scalar, bytes: bytes.into(), addresses };
        self.memory.device.gpu.request(&request);
    }
}
