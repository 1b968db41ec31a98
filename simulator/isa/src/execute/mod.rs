//! Runs one wave until it stops or has had its share.

mod code_cache;
mod cross_lane;
mod memory;
mod scalar;
mod special;
mod vector;

pub use code_cache::CodeCache;

use crate::address_space::{AddressSpace, Addresses, CodeWindow};
use crate::decode::memory::MAX_ELEMENTS;
use crate::decode::{Action, Bits, describe};
use crate::simd::{MAX_INPUTS, Outputs, vectorised};
use crate::table::special::Special;
use crate::wave::{LANES, Row, Wave};
use crate::{Access, Chip, Class, Counts, Error, Fault, MemoryRequest};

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
        let mut left = share;
        while left > 0 {
            left = vectorised(
                #[inline(always)]
                || run_simple(self.wave, self.memory.device.code(), code, self.workspace, self.counts, left),
            );
            if left == 0 {
                break;
            }
            left -= 1;
            let pc = self.wave.pc;
            if let Some(pause) = self.step(code).map_err(|fault| Error { pc, fault })? {
                return Ok((pause, share - left));
            }
        }
        Ok((Pause::ShareUsed, share))
    }

    /// Runs one instruction of any kind.
    #[inline(always)]
    fn step(&mut self, code: &mut CodeCache) -> Result<Option<Pause>, Fault> {
        let arch = self.chip.arch;
        let bits = Bits(self.memory.device.fetch(self.wave.pc)?);
        let Some(instruction) = code.get_or_decode(arch, self.wave.pc, bits) else {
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

/// The hot loop. It runs instructions that are already decoded and cannot fail, and returns what is left of `share`.
#[inline(always)]
fn run_simple(
    wave: &mut Wave,
    memory: CodeWindow,
    code: &CodeCache,
    workspace: &mut Workspace,
    counts: &mut Counts,
    mut share: u64,
) -> u64 {
    let (mut pc, vgprs) = (wave.pc, if vector::is_usual(wave.mode) { wave.vgprs() } else { 0 });
    while share > 0 {
        let Some(instruction) = memory.fetch(pc).and_then(|bits| code.get(pc, Bits(bits))) else { break };
        match &instruction.action {
            Action::Vector(vector) if vector.simple_with_vgprs <= vgprs => {
                counts.valu_lanes += u64::from(wave.exec().count_ones());
                vector::compute::<true>(wave, workspace, vector, false);
            }
            Action::Scalar(scalar) => scalar::execute(wave, scalar),
            Action::Special(operands) => match operands.special {
                Special::Nothing if instruction.class == Class::Internal => {}
                Special::Branch | Special::BranchIf { .. } => {
                    pc = pc.wrapping_add_signed(special::jump(wave, operands))
                }
                _ => break,
            },
            _ => break,
        }
        pc = pc.wrapping_add(instruction.bytes.into());
        counts.by_class[instruction.class as usize] += 1;
        share -= 1;
    }
    wave.pc = pc;
    share
}
