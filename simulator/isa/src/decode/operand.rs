//! Operand numbers: registers, inline constants and the literal.

use half::f16;

use crate::table::Type;
use crate::wave::{ACCUMULATION, SCC, Wave, halves};
use crate::{LDS_APERTURE, SCRATCH_APERTURE};

pub const LITERAL: u32 = 255;
pub const FIRST_VGPR: u32 = 256;

/// Where a 32-bit word comes from.
#[derive(Clone, Copy)]
pub enum Place {
    Constant(u32),
    Sgpr(u8),
    Vgpr(u16),
    /// The lane's bit in this pair of scalar registers.
    Mask(u8),
    LaneNumber,
}

impl Place {
    /// The value of a constant or a scalar register.
    #[inline(always)]
    pub fn uniform(self, wave: &Wave) -> u32 {
        match self {
            Place::Constant(value) => value,
            Place::Sgpr(number) => wave.sgpr(number),
            Place::Vgpr(_) | Place::Mask(_) | Place::LaneNumber => 0,
        }
    }
}

pub fn vgpr(number: u32, accumulation: bool) -> u16 {
    number as u16 + if accumulation { ACCUMULATION } else { 0 }
}

/// The low and high words of the operand with this number, read as `kind`.
pub fn places(number: u32, kind: Type, literal: u32) -> Option<[Place; 2]> {
    const FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];
    let constant = match number {
        0..128 => return Some([Place::Sgpr(number as u8), Place::Sgpr(number as u8 + 1)]),
        128..=192 => u64::from(number - 128),
        193..=208 => (192 - i64::from(number)) as u64,
        235 => LDS_APERTURE,
        236 => LDS_APERTURE + u64::from(u32::MAX),
        237 => SCRATCH_APERTURE,
        238 => SCRATCH_APERTURE + u64::from(u32::MAX),
        240..=248 => {
            let value = FLOATS[number as usize - 240];
            match kind {
                Type::F16 | Type::PairF16 => f16::from_f64(value).to_bits().into(),
                Type::F64 | Type::Signed64 | Type::Unsigned64 => value.to_bits(),
                _ => (value as f32).to_bits().into(),
            }
        }
        253 => return Some([Place::Sgpr(SCC), Place::Constant(0)]),
        LITERAL if kind == Type::F64 => u64::from(literal) << 32,
        LITERAL if kind == Type::Signed64 => literal as i32 as u64,
        LITERAL => literal.into(),
        FIRST_VGPR.. => return Some([0, 1].map(|word| Place::Vgpr((number - FIRST_VGPR) as u16 + word))),
        _ => return None,
    };
    Some(halves(constant).map(Place::Constant))
}
