//! Runs one wave until it stops or has had its share.

mod code_cache;
mod context;
mod cross_lane;
mod matrix;
mod memory;
mod scalar;
mod special;
mod vector;

pub use code_cache::CodeCache;
pub use context::{Context, GridBarrier, Pause, Workspace};

use crate::address_space::CodeWindow;
use crate::decode::{Action, describe};
use crate::encoding::Bits;
use crate::simd::vectorised;
use crate::table::special::Special;
use crate::wave::Wave;
use crate::{Class, Counts, Error, Fault};
use context::Failure;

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
            Action::Matrix(matrix) => {
                self.counts.add_matrix_work(instruction.class, matrix.product.operations(), matrix.product.cycles);
                matrix::execute(self.wave, &mut self.workspace.factors, matrix);
                Ok(None)
            }
            Action::Memory(memory) => self.access_memory(memory, memory.transfer).map(|()| None),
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
