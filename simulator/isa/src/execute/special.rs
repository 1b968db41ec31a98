//! Control flow, hardware registers, clocks and scalar loads.

use super::context::{Context, Failure, Pause};
use super::cross_lane::{self, read_first_lane, read_lane};
use super::vector::INDEXING;
use crate::decode::Place;
use crate::decode::special::Operands;
use crate::table::special::Special;
use crate::wave::{LANES, M0, Status, Wave, join};
use crate::{Access, Arch, Fault, LDS_APERTURE, SCRATCH_APERTURE};

/// Hardware registers.
const MODE: u32 = 1;
const HW_ID: u32 = 4;
const SH_MEM_BASES: u32 = 15;
const XCC_ID: u32 = 20;

/// `llvm.debugtrap`, which does nothing unless a debugger is attached.
const DEBUG_TRAP: i32 = 3;

/// The register, the first bit and the mask that the immediate of `s_getreg` or `s_setreg` names.
fn register_field(immediate: i32) -> (u32, u32, u32) {
    let immediate = immediate as u32;
    (immediate & 63, immediate >> 6 & 31, u32::MAX >> (31 - (immediate >> 11 & 31)))
}

/// How far a branch or call moves from the next instruction, in bytes.
#[inline(always)]
pub fn jump(wave: &Wave, operands: &Operands) -> i64 {
    match operands.special {
        Special::BranchIf { register, zero } if (wave.sgpr_pair(register) == 0) != zero => 0,
        _ => i64::from(operands.immediate) * 4,
    }
}

impl Context<'_, '_> {
    #[inline(never)]
    pub(super) fn execute_special(&mut self, operands: &Operands) -> Result<Option<Pause>, Failure> {
        let wave = &mut *self.wave;
        let Operands { sources: [first, second], immediate, .. } = *operands;
        let destination = operands.destination as u8;
        let (value, m0) = (first.uniform(wave), wave.sgpr(M0));
        let wide_value = join(value, second.uniform(wave));
        match operands.special {
            Special::Nothing => {}
            Special::Branch | Special::BranchIf { .. } => wave.pc = wave.pc.wrapping_add_signed(jump(wave, operands)),
            Special::Call => {
                wave.set_sgpr_pair(destination, wave.pc);
                wave.pc = wave.pc.wrapping_add_signed(jump(wave, operands));
            }
            Special::End => return Ok(self.block(Status::Ended)),
            Special::Barrier => return Ok(self.block(Status::AtBarrier)),
            Special::GridBarrierInit => self.grid_barrier.missing = read_first_lane(wave, first),
            Special::GridBarrier if self.grid_barrier.missing > 0 => {
                self.grid_barrier.missing -= 1;
                return Ok(self.block(Status::AtGridBarrier(self.grid_barrier.openings)));
            }
            Special::GridBarrier => {
                self.grid_barrier.missing = read_first_lane(wave, first);
                self.grid_barrier.openings += 1;
            }
            Special::Sleep => return Ok(Some(Pause::Idle)),
            Special::Clock { multiplier } => {
                wave.set_sgpr_pair(destination, self.memory.device.gpu.clock().wrapping_mul(multiplier.into()));
                return Ok(Some(Pause::Idle));
            }
            Special::SendMessage => self.memory.device.gpu.interrupt(m0),
            Special::Trap if immediate == DEBUG_TRAP => {}
            Special::Trap => return Err(Fault::Trap(immediate as u16).into()),
            Special::GetPc => wave.set_sgpr_pair(destination, wave.pc),
            Special::SetPc => wave.pc = wide_value,
            Special::SwapPc => {
                wave.set_sgpr_pair(destination, wave.pc);
                wave.pc = wide_value;
            }
            Special::GetRegister => {
                let (register, shift, mask) = register_field(immediate);
                let value = self.hardware_register(register).ok_or(Failure::Unsupported("on this register"))?;
                self.wave.set_sgpr(destination, value >> shift & mask);
            }
            Special::SetRegister | Special::SetRegisterToLiteral => match register_field(immediate) {
                (MODE, shift, mask) => wave.mode = wave.mode & !(mask << shift) | (value & mask) << shift,
                _ => return Err(Failure::Unsupported("on this register")),
            },
            Special::IndexOn => {
                wave.mode |= INDEXING;
                wave.set_sgpr(M0, m0 & !0xf0ff | value & 0xff | (immediate as u32) << 12);
            }
            Special::IndexOff => wave.mode &= !INDEXING,
            Special::SetIndex => wave.set_sgpr(M0, m0 & !0xff | value & 0xff),
            Special::SetIndexMode => wave.set_sgpr(M0, m0 & !0xf000 | (immediate as u32 & 15) << 12),
            Special::MoveFromRelative { words } => {
                let Place::Sgpr(base) = first else { return Err(Failure::Unsupported("from a constant")) };
                let values = [0, 1].map(|word| wave.sgpr((base + word).wrapping_add(m0 as u8) % 128));
                (0..words).zip(values).for_each(|(word, value)| wave.set_sgpr(destination + word, value));
            }
            Special::MoveToRelative { words } => {
                for (word, value) in (0..words).zip([value, (wide_value >> 32) as u32]) {
                    wave.set_sgpr((destination + word).wrapping_add(m0 as u8) % 128, value);
                }
            }
            Special::ScalarLoad { words } => self.scalar_load(operands, words)?,
            Special::ReadFirstLane => wave.set_sgpr(destination, read_first_lane(wave, first)),
            Special::Swap => cross_lane::swap(wave, operands),
            Special::Swizzle => cross_lane::swizzle(wave, operands),
            Special::Permute => cross_lane::permute(wave, operands),
            Special::BackwardPermute => cross_lane::backward_permute(wave, operands),
            Special::ReadLane => wave.set_sgpr(destination, read_lane(wave, first, second.uniform(wave) as usize)),
            Special::WriteLane => {
                let lane = second.uniform(wave) as usize % LANES;
                wave.vgpr_mut(operands.destination)[lane] = value;
            }
        }
        Ok(None)
    }

    fn block(&mut self, status: Status) -> Option<Pause> {
        self.wave.status = status;
        Some(Pause::Blocked)
    }

    fn hardware_register(&self, register: u32) -> Option<u32> {
        let chip = self.chip;
        let engine = chip.engine_of(self.workgroup) as u32;
        let units_per_engine = (chip.compute_units / chip.shader_engines).max(1);
        let unit = (self.workgroup / u64::from(chip.shader_engines) % u64::from(units_per_engine)) as u32;
        match register {
            MODE => Some(self.wave.mode),
            HW_ID => Some((engine / chip.xccs) << 13 | unit << 8),
            SH_MEM_BASES => Some((LDS_APERTURE >> 48 << 16 | SCRATCH_APERTURE >> 48) as u32),
            XCC_ID if chip.arch == Arch::Gfx942 => Some(engine % chip.xccs),
            _ => None,
        }
    }

    fn scalar_load(&mut self, operands: &Operands, words: u8) -> Result<(), Fault> {
        let [base, offset] = operands.sources;
        let base = if let Place::Sgpr(number) = base { self.wave.sgpr_pair(number) } else { 0 };
        let offset = i64::from(offset.uniform(self.wave)) + i64::from(operands.immediate);
        let address = base.wrapping_add_signed(offset) & !3;
        let values = &mut [0; 16][..words.into()];
        self.memory.device.read_words(address, values)?;
        for (number, &value) in (operands.destination as u8..).zip(&*values) {
            self.wave.set_sgpr(number, value);
        }
        if self.watches_memory {
            self.report(Access::Read, true, words * 4, &[address]);
        }
        Ok(())
    }
}
