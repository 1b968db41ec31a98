//! From machine code to instructions whose operands are all resolved.

mod decoded;
pub mod memory;
mod operand;
pub mod scalar;
pub mod special;
pub mod vector;

pub use operand::Place;

use crate::encoding::{Bits, Family};
use crate::{Arch, Class, table};
use decoded::Decoded;

#[repr(u8)]
pub enum Action {
    Scalar(scalar::Scalar),
    Vector(vector::Vector),
    Memory(memory::Memory),
    Special(special::Operands),
}

#[repr(C)]
pub struct Instruction {
    pub bits: Bits,
    pub bytes: u8,
    pub class: Class,
    pub action: Action,
}

fn family_and_opcode(bits: Bits) -> Option<(Family, u32)> {
    Some(match bits.field(23, 9) {
        0x000..0x0f8 => (Family::Valu, table::VOP2_BASE + bits.field(25, 6)),
        0x0f8..0x0fc => (Family::Valu, bits.field(17, 8)),
        0x0fc..0x100 if !bits.flag(16) => (Family::Valu, table::VOP1_BASE + bits.field(9, 7)),
        0x100..0x160 => (Family::Sop2, bits.field(23, 7)),
        0x160..0x17d => (Family::Sopk, bits.field(23, 5)),
        0x17d => (Family::Sop1, bits.field(8, 8)),
        0x17e => (Family::Sopc, bits.field(16, 7)),
        0x17f => (Family::Sopp, bits.field(16, 7)),
        0x180..0x188 => (Family::Smem, bits.field(18, 8)),
        0x1a0..0x1a8 => (Family::Valu, bits.field(16, 10)),
        0x1b0..0x1b8 => (Family::Ds, bits.field(17, 8)),
        0x1b8..0x1c0 => (Family::Flat, bits.field(18, 7)),
        0x1c0..0x1c8 => (Family::Mubuf, bits.field(18, 7)),
        _ => return None,
    })
}

fn decode_with_name(arch: Arch, bits: Bits) -> Option<Decoded<Action>> {
    let (family, opcode) = family_and_opcode(bits)?;
    if let Some(row) = table::special::table(arch, family, opcode) {
        return Some(special::decode(bits, family, row)?.map(Action::Special));
    }
    Some(match family {
        Family::Sop2 | Family::Sopk | Family::Sop1 | Family::Sopc => {
            scalar::decode(arch, bits, family, opcode)?.map(Action::Scalar)
        }
        Family::Valu => vector::decode(arch, bits, opcode)?.map(Action::Vector),
        Family::Ds => memory::decode_lds(arch, bits, opcode)?.map(Action::Memory),
        Family::Flat => memory::decode_flat(arch, bits, opcode)?.map(Action::Memory),
        Family::Mubuf => memory::decode_buffer(arch, bits, opcode)?.map(Action::Memory),
        Family::Sopp | Family::Smem => return None,
    })
}

/// `None` if the opcode, or the way it is used, is not supported.
#[cold]
pub fn decode(arch: Arch, bits: Bits) -> Option<Instruction> {
    decode_with_name(arch, bits).map(|Decoded { bytes, class, action, .. }| Instruction { bits, bytes, class, action })
}

/// What is known of an instruction, for an error message.
pub fn describe(arch: Arch, bits: Bits) -> String {
    let words = format!("{:08X} {:08X}", bits.field(0, 32), bits.literal());
    match (decode_with_name(arch, bits), family_and_opcode(bits)) {
        (Some(decoded), _) => format!("{} [{words}]", decoded.name.concat()),
        (None, Some((family, opcode))) => {
            format!("{} opcode {opcode:#x} [{words}]", format!("{family:?}").to_uppercase())
        }
        (None, None) => format!("[{words}]"),
    }
}

/// The mnemonic and length in bytes of the instruction that starts with `words`, if the interpreter can run it.
/// Mnemonics are LLVM's, without `_e32` and `_e64`.
pub fn identify(arch: Arch, words: [u32; 2]) -> Option<(String, usize)> {
    let decoded = decode_with_name(arch, Bits(crate::wave::join(words[0], words[1])))?;
    Some((decoded.name.concat(), decoded.bytes.into()))
}
