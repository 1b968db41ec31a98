//! Runs one wave until it stops or has had its share.

mod cross_lane;
mod memory;
mod scalar;
mod special;
mod vector;

use crate::address_space::{AddressSpace, Addresses};
use crate::decode::memory::MAX_ELEMENTS;
use crate::decode::{Action, Bits, Instruction, decode, describe};
use crate::simd::{MAX_INPUTS, Outputs, vectorised};
use crate::wave::{LANES, Row, Wave};
use crate::{Access, Arch, Chip, Class, Counts, Error, Fault, MemoryRequest};

/// Enough for 128 KiB of code without a collision.
const CACHE_SLOTS: usize = 1 << 15;

/// Decoded instructions, by address. Each is checked against memory when it is used, so code may be unloaded or
/// replaced without notice.
pub struct CodeCache {
    slots: Vec<Option<Box<Instruction>>>,
}

impl Default for CodeCache {
    fn default() -> Self {
        Self { slots: std::iter::repeat_with(|| None).take(CACHE_SLOTS).collect() }
    }
}

impl CodeCache {
    #[inline(always)]
    fn get(&mut self, arch: Arch, pc: u64, bits: Bits) -> Option<&Instruction> {
        #[cold]
        fn refill(slot: &mut Option<Box<Instruction>>, arch: Arch, bits: Bits) {
            *slot = decode(arch, bits).map(Box::new);
        }
        let slot = &mut self.slots[(pc / 4) as usize % CACHE_SLOTS];
        if slot.as_ref().is_none_or(|instruction| instruction.bits != bits) {
            refill(slot, arch, bits);
        }
        slot.as_deref()
    }
}

/// Room for an instruction's intermediate values.
pub struct Workspace {
    staged: [Row; MAX_INPUTS],
    outputs: Outputs,
    addresses: [Addresses; MAX_ELEMENTS],
}

impl Default for Workspace {
    fn default() -> Self {
        Self { staged: Default::default(), outputs: Outputs::default(), addresses: [[0; LANES]; MAX_ELEMENTS] }
    }
}

/// The hardware barrier for a whole grid (GWS). One kernel sets it up and a later one uses it.
#[derive(Default)]
pub struct GridBarrier {
    /// How many more waves must wait before one opens it.
    missing: u32,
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
enum Failure {
    Unsupported(&'static str),
    Fault(Fault),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Failure::Fault(fault)
    }
}

impl Context<'_, '_> {
    /// Runs at most `share` instructions, and says how many it ran.
    pub fn run(&mut self, code: &mut CodeCache, share: u64) -> Result<(Pause, u64), Error> {
        vectorised(
            #[inline(always)]
            || {
                for executed in 1..share + 1 {
                    let pc = self.wave.pc;
                    if let Some(pause) = self.step(code).map_err(|fault| Error { pc, fault })? {
                        return Ok((pause, executed));
                    }
                }
                Ok((Pause::ShareUsed, share))
            },
        )
    }

    #[inline(always)]
    fn step(&mut self, code: &mut CodeCache) -> Result<Option<Pause>, Fault> {
        let arch = self.chip.arch;
        let bits = Bits(self.memory.device.fetch(self.wave.pc)?);
        let Some(instruction) = code.get(arch, self.wave.pc, bits) else {
            return Err(Fault::UnknownInstruction(describe(arch, bits)));
        };
        self.wave.pc += u64::from(instruction.bytes);
        self.counts.by_class[instruction.class as usize] += 1;
        if instruction.class as u8 >= Class::OtherValu as u8 {
            self.counts.valu_lanes += u64::from(self.wave.exec().count_ones());
        }
        let outcome = match &instruction.action {
            Action::Vector(vector) => vector::execute(self.wave, self.workspace, vector).map(|()| None),
            Action::Scalar(scalar) => {
                scalar::execute(self.wave, scalar);
                Ok(None)
            }
            Action::Memory(memory) => self.access_memory(memory).map(|()| None),
            Action::Special(operands) => self.execute_special(operands),
        };
        let unsupported = |reason| Fault::UnknownInstruction(format!("{} {reason}", describe(arch, bits)));
        match outcome {
            Ok(_) if self.wave.overran_registers.get() => {
                Err(unsupported("with a register that the kernel does not have"))
            }
            Ok(pause) => Ok(pause),
            Err(Failure::Unsupported(reason)) => Err(unsupported(reason)),
            Err(Failure::Fault(fault)) => Err(fault),
        }
    }

    fn report(&mut self, access: Access, scalar: bool, bytes: u8, addresses: &[u64]) {
        let request = MemoryRequest { workgroup: self.workgroup, access, scalar, bytes: bytes.into(), addresses };
        self.memory.device.gpu.request(&request);
    }
}
