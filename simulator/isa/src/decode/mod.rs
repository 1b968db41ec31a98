//! From machine code to instructions whose operands are all resolved.

pub mod memory;
mod operand;
pub mod scalar;
pub mod special;
pub mod vector;

pub use operand::Place;

use crate::{Arch, Class, table};

/// The first eight bytes at an instruction's address, which is as long as one gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bits(pub u64);

impl Bits {
    pub fn field(self, low: u32, width: u32) -> u32 {
        (self.0 >> low & ((1 << width) - 1)) as u32
    }

    fn signed_field(self, low: u32, width: u32) -> i32 {
        ((self.0 << (64 - low - width)) as i64 >> (64 - width)) as i32
    }

    fn flag(self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }

    fn literal(self) -> u32 {
        self.field(32, 32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    /// VOP1, VOP2, VOPC, VOP3 and VOP3P.
    Valu,
    Ds,
    Flat,
    Mubuf,
}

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

/// A mnemonic in pieces, so that decoding builds no string.
type Name = [&'static str; 4];

struct Decoded {
    name: Name,
    bytes: u8,
    class: Class,
    action: Action,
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

fn decode_with_name(arch: Arch, bits: Bits) -> Option<Decoded> {
    let (family, opcode) = family_and_opcode(bits)?;
    if let Some(row) = table::special::table(arch, family, opcode) {
        return special::decode(bits, family, row);
    }
    match family {
        Family::Sop2 | Family::Sopk | Family::Sop1 | Family::Sopc => scalar::decode(arch, bits, family, opcode),
        Family::Valu => vector::decode(arch, bits, opcode),
        Family::Ds => memory::decode_lds(arch, bits, opcode),
        Family::Flat => memory::decode_flat(arch, bits, opcode),
        Family::Mubuf => memory::decode_buffer(arch, bits, opcode),
        Family::Sopp | Family::Smem => None,
    }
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
