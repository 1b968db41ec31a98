//! The operands of control flow, scalar loads and moves between lanes.

use super::decoded::Decoded;
use super::operand::{FIRST_VGPR, LITERAL, Place, places, vgpr};
use crate::Class;
use crate::encoding::{Bits, Family};
use crate::table::Type;
use crate::table::special::Special;

pub struct Operands {
    pub special: Special,
    /// Two 32-bit sources, or the halves of a 64-bit one.
    pub sources: [Place; 2],
    /// A scalar or vector register, as the instruction implies.
    pub destination: u16,
    pub immediate: i32,
}

pub(super) fn decode(
    bits: Bits,
    family: Family,
    (name, class, special): (&'static str, Class, Special),
) -> Option<Decoded<Operands>> {
    let word = |number| Some(places(number, Type::Int32, bits.literal())?[0]);
    let none = Place::Constant(0);
    let scalar_destination = bits.field(16, 7) as u16;
    let scalar_bytes = if bits.field(0, 8) == LITERAL { 8 } else { 4 };
    let (bytes, sources, destination, immediate) = match family {
        Family::Sopp => (4, [none; 2], 0, bits.signed_field(0, 16)),
        Family::Sopk if special == Special::SetRegisterToLiteral => {
            (8, [word(LITERAL)?, none], 0, bits.signed_field(0, 16))
        }
        Family::Sopk => (4, [word(scalar_destination.into())?, none], scalar_destination, bits.signed_field(0, 16)),
        Family::Sop1 => {
            (scalar_bytes, places(bits.field(0, 8), Type::Unsigned64, bits.literal())?, scalar_destination, 0)
        }
        Family::Sopc => (scalar_bytes, [word(bits.field(0, 8))?, none], 0, bits.field(8, 4) as i32),
        Family::Smem => {
            let (has_immediate, has_register) = (bits.flag(17), bits.flag(14));
            let offset = match (has_register, has_immediate) {
                (true, _) => word(bits.field(57, 7))?,
                (false, false) => word(bits.field(32, 7))?,
                (false, true) => none,
            };
            let immediate = if has_immediate { bits.signed_field(32, 21) } else { 0 };
            (8, [word(bits.field(0, 6) * 2)?, offset], bits.field(6, 7) as u16, immediate)
        }
        Family::Valu if bits.flag(31) => {
            (8, [word(bits.field(32, 9))?, word(bits.field(41, 9))?], bits.field(0, 8) as u16, 0)
        }
        Family::Valu => {
            let source = bits.field(0, 9);
            (if source == LITERAL { 8 } else { 4 }, [word(source)?, none], bits.field(17, 8) as u16, 0)
        }
        Family::Ds => {
            let data = Place::Vgpr(vgpr(bits.field(40, 8), bits.flag(25)));
            let destination = vgpr(bits.field(56, 8), bits.flag(25));
            (8, [word(FIRST_VGPR + bits.field(32, 8))?, data], destination, bits.field(0, 16) as i32)
        }
        Family::Mubuf | Family::Mtbuf | Family::Mimg | Family::Flat | Family::Sop2 => (8, [none; 2], 0, 0),
    };
    let supported = match special {
        // Only MSG_INTERRUPT; the rest are for graphics.
        Special::SendMessage => immediate == 1,
        // Not the rotation and FFT modes.
        Special::Swizzle => immediate < 0xc000,
        _ => true,
    };
    let action = Operands { special, sources, destination, immediate };
    supported.then_some(Decoded { name: [name, "", "", ""], bytes, class, action })
}
