//! From machine code to instructions whose operands are all resolved.

mod decoded;
pub mod matrix;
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
    Matrix(matrix::Matrix),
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
        0x1d0..0x1d8 => (Family::Mtbuf, bits.field(15, 4)),
        0x1e0..0x1e8 => (Family::Mimg, bits.field(18, 7)),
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
        Family::Valu => match table::matrix::table(arch, opcode) {
            Some(row) => matrix::decode(arch, bits, row)?.map(Action::Matrix),
            None => vector::decode(arch, bits, opcode)?.map(Action::Vector),
        },
        Family::Ds => memory::decode_lds(arch, bits, opcode)?.map(Action::Memory),
        Family::Flat => memory::decode_flat(arch, bits, opcode)?.map(Action::Memory),
        Family::Mubuf => memory::decode_buffer(arch, bits, opcode)?.map(Action::Memory),
        Family::Sopp | Family::Smem | Family::Mtbuf | Family::Mimg => return None,
    })
}

/// `None` if the opcode, or the way it is used, is not supported.
#[cold]
pub fn decode(arch: Arch, bits: Bits) -> Option<Instruction> {
    decode_with_name(arch, bits).map(|Decoded { bytes, class, action, .. }| Instruction { bits, bytes, class, action })
}

/// The mnemonic of the instruction that starts with `words`, whether or not the interpreter can run it.
pub fn mnemonic(arch: Arch, words: [u32; 2]) -> Option<String> {
    identify(arch, words).map(|(name, _)| name).or_else(|| name_of_opcode(arch, Bits(words[0].into())))
}

fn name_of_opcode(arch: Arch, bits: Bits) -> Option<String> {
    let (family, opcode) = family_and_opcode(bits)?;
    let memory = |prefix, opcode| table::memory::vector_memory(arch, opcode).map(|([a, b], _)| [prefix, a, b].concat());
    let known = table::special::table(arch, family, opcode).map(|row| row.0.to_owned()).or_else(|| match family {
        Family::Sop2 => table::scalar::sop2(arch, opcode).map(|row| row.name.to_owned()),
        Family::Sop1 => table::scalar::sop1(arch, opcode).map(|row| row.name.to_owned()),
        Family::Sopc => table::scalar::sopc(arch, opcode).map(|row| row.name.to_owned()),
        Family::Sopk => table::scalar::sopk(arch, opcode).map(|row| row.name.to_owned()),
        Family::Smem if opcode >= 128 => memory("s_", opcode - 64),
        Family::Smem if opcode >= 64 => memory("s_buffer_", opcode),
        Family::Valu if opcode < table::VOP2_BASE => {
            table::vector(arch, opcode).map(|row| table::comparison_name(opcode).0.concat() + row.name)
        }
        Family::Valu => {
            let name = table::matrix::table(arch, opcode).map(|row| row.0);
            name.or_else(|| Some(table::vector(arch, opcode)?.name)).map(str::to_owned)
        }
        Family::Ds => table::memory::lds(arch, opcode).map(|row| row.name.concat()),
        Family::Flat => memory(["flat_", "scratch_", "global_", "flat_"][bits.field(14, 2) as usize], opcode),
        Family::Mubuf => memory("buffer_", opcode),
        Family::Smem | Family::Sopp | Family::Mtbuf | Family::Mimg => None,
    });
    known.or_else(|| table::missing::name(family, opcode).map(str::to_owned))
}

/// What is known of an instruction, for an error message.
pub fn describe(arch: Arch, bits: Bits) -> String {
    let name = mnemonic(arch, crate::wave::halves(bits.0)).unwrap_or_else(|| "with no valid opcode".into());
    format!("{name} [{:08X} {:08X}]", bits.field(0, 32), bits.literal())
}

/// The mnemonic and length in bytes of the instruction that starts with `words`, if the interpreter can run it.
/// Mnemonics are LLVM's, without `_e32` and `_e64`.
pub fn identify(arch: Arch, words: [u32; 2]) -> Option<(String, usize)> {
    let decoded = decode_with_name(arch, Bits(crate::wave::join(words[0], words[1])))?;
    Some((decoded.name.concat(), decoded.bytes.into()))
}
