//! VOP3P-MAI, the encoding of matrix instructions.

use super::decoded::Decoded;
use super::operand::{FIRST_VGPR, LITERAL, Place, places, vgpr};
use crate::Arch;
use crate::encoding::Bits;
use crate::table::matrix::{Format, Product};

/// Where C is.
#[derive(Clone, Copy)]
pub enum Addend {
    Registers(u16),
    /// Every element has this value.
    Uniform([Place; 2]),
}

pub struct Matrix {
    pub product: Product,
    /// The first registers of A and B.
    pub factors: [u16; 2],
    pub addend: Addend,
    pub destination: u16,
    /// Of each 2^`cbsz` blocks, all use the A of the one numbered `abid`.
    pub cbsz: u8,
    pub abid: u8,
    /// The pattern in which groups of lanes pass B to each other.
    pub blgp: u8,
    /// Whether A, B and C change sign.
    pub negated: [bool; 3],
}

pub(super) fn decode(arch: Arch, bits: Bits, (name, product): (&'static str, Product)) -> Option<Decoded<Matrix>> {
    let format = product.formats[0];
    let register = |low, accumulation| Some(vgpr(bits.field(low, 9).checked_sub(FIRST_VGPR)?, bits.flag(accumulation)));
    let addend = match register(50, 15) {
        Some(first) => Addend::Registers(first),
        None if bits.field(50, 9) == LITERAL => return None,
        None => Addend::Uniform(places(bits.field(50, 9), format.sum(), 0)?),
    };
    let [cbsz, abid, mut blgp] = [(8, 3), (11, 4), (61, 3)].map(|(low, width)| bits.field(low, width) as u8);
    let mut negated = [false; 3];
    if (arch, format) == (Arch::Gfx942, Format::F64) {
        (negated, blgp) = ([61, 62, 63].map(|bit| bits.flag(bit)), 0);
    }
    // AMD defines no result for the other uses of these fields.
    let is_double = format == Format::F64;
    let takes_blgp = !is_double && (arch == Arch::Gfx90a || product.blocks > 1 || format == Format::F32);
    let most_cbsz = if is_double { 0 } else { product.blocks.ilog2() as u8 };
    if blgp != 0 && !takes_blgp || cbsz > most_cbsz || cbsz > 0 && abid >> cbsz != 0 {
        return None;
    }
    let factors = [register(32, 59)?, register(41, 60)?];
    let destination = vgpr(bits.field(0, 8), bits.flag(15));
    let action = Matrix { product, factors, addend, destination, cbsz, abid, blgp, negated };
    Some(Decoded { name: [name, "", "", ""], bytes: 8, class: format.class(), action })
}
