//! DS, FLAT (with its global and scratch segments) and MUBUF.

use super::decoded::Decoded;
use super::operand::{Place, places, vgpr};
use crate::encoding::Bits;
use crate::table::Type;
use crate::table::memory::{self as table, Part, Transfer};
use crate::{Access, Arch, Class};

/// The registers that make each lane's address.
#[derive(Clone, Copy)]
pub enum Address {
    Lds {
        vgpr: u16,
    },
    /// A 64-bit address in a pair of vector registers. A flat one may be in the LDS or scratch aperture.
    Pointer {
        vgpr: u16,
        flat: bool,
    },
    Based {
        base: u8,
        vgpr: u16,
    },
    Scratch {
        vgpr: Option<u16>,
        uniform: Place,
    },
    Buffer {
        resource: u8,
        index: Option<u16>,
        vgpr: Option<u16>,
        uniform: Place,
    },
}

/// One access of each lane. Most instructions make one.
#[derive(Clone, Copy, Default)]
pub struct Element {
    pub offset: i32,
    pub data: u16,
    pub destination: u16,
}

pub const MAX_ELEMENTS: usize = 4;

#[derive(Clone, Copy)]
pub struct Memory {
    pub address: Address,
    pub transfer: Transfer,
    pub elements: [Element; MAX_ELEMENTS],
    pub element_count: u8,
    /// The second operand of an atomic.
    pub second: u16,
    pub returns: bool,
    /// What is loaded goes to LDS, a word for each lane from M0 on, instead of to a register.
    pub to_lds: bool,
}

impl Memory {
    fn single(address: Address, transfer: Transfer, element: Element, glc: bool) -> Self {
        let returns = transfer.access() == Access::Read || transfer.access() == Access::Atomic && glc;
        let second = element.data + u16::from(transfer.bytes() / 4);
        Self { address, transfer, elements: [element; MAX_ELEMENTS], element_count: 1, second, returns, to_lds: false }
    }

    /// The same load or store of several words, as an access for each.
    pub fn word_by_word(mut self) -> Self {
        if let Transfer::Load { bytes, .. } | Transfer::Store { bytes, .. } = &mut self.transfer {
            self.element_count = std::mem::replace(bytes, 4) / 4;
        }
        let Element { offset, data, destination } = self.elements[0];
        self.elements = [0, 1, 2, 3].map(|word| Element {
            offset: offset + 4 * i32::from(word),
            data: data + word,
            destination: destination + word,
        });
        self
    }

    /// Only a load of at most a word can go to LDS.
    fn sent_to_lds(self, to_lds: bool) -> Option<Self> {
        let can = matches!(self.transfer, Transfer::Load { bytes: ..=4, part: Part::Whole, .. });
        (can || !to_lds).then_some(Self { to_lds, ..self })
    }
}

fn class_of(transfer: Transfer, [read, write, atomic]: [Class; 3]) -> Class {
    match transfer {
        Transfer::Load { .. } => read,
        Transfer::Store { .. } => write,
        Transfer::Atomic { .. } => atomic,
    }
}

pub(super) fn decode_lds(arch: Arch, bits: Bits, opcode: u32) -> Option<Decoded<Memory>> {
    let is_gds = bits.flag(16);
    let operation = table::lds(arch, opcode).filter(|_| !is_gds)?;
    let [data, second, destination] = [40, 48, 56].map(|low| vgpr(bits.field(low, 8), bits.flag(25)));
    let address = Address::Lds { vgpr: bits.field(32, 8) as u16 };
    let element = Element { offset: bits.field(0, 16) as i32, data, destination };
    let mut memory = Memory { second, ..Memory::single(address, operation.transfer, element, operation.returns) };
    if let Some(stride) = operation.pair_stride {
        let bytes = operation.transfer.bytes();
        let [first_offset, second_offset] = [0, 8].map(|low| (bits.field(low, 8) * stride * u32::from(bytes)) as i32);
        memory.elements[0].offset = first_offset;
        memory.elements[1] =
            Element { offset: second_offset, data: second, destination: destination + u16::from(bytes / 4) };
        memory.element_count = 2;
    }
    Some(Decoded { name: operation.name, bytes: 8, class: Class::Lds, action: memory })
}

pub(super) fn decode_flat(arch: Arch, bits: Bits, opcode: u32) -> Option<Decoded<Memory>> {
    const NO_REGISTER: u32 = 0x7f;
    let has_own_opcode = arch == Arch::Gfx942 && (38..=42).contains(&opcode);
    let to_lds = has_own_opcode || arch == Arch::Gfx90a && bits.flag(13);
    let ([name, suffix], transfer) = table::vector_memory(arch, if has_own_opcode { opcode - 22 } else { opcode })?;
    let name = if has_own_opcode { ["load_lds_", &name["load_".len()..]] } else { ["", name] };
    let lanes = bits.field(32, 8) as u16;
    let scalar = Some(bits.field(48, 7)).filter(|&number| number != NO_REGISTER).map(|number| number as u8);
    let offset = bits.signed_field(0, 13);
    let (prefix, address, offset) = match (bits.field(14, 2), scalar) {
        (0, _) if !to_lds => ("flat_", Address::Pointer { vgpr: lanes, flat: true }, offset & 0xfff),
        (1, _) => {
            let has_lanes = if arch == Arch::Gfx942 { bits.flag(13) } else { scalar.is_none() };
            let uniform = scalar.map_or(Place::Constant(0), Place::Sgpr);
            ("scratch_", Address::Scratch { vgpr: has_lanes.then_some(lanes), uniform }, offset)
        }
        (2, None) => ("global_", Address::Pointer { vgpr: lanes, flat: false }, offset),
        (2, Some(base)) => ("global_", Address::Based { base, vgpr: lanes }, offset),
        _ => return None,
    };
    let [data, destination] = [40, 56].map(|low| vgpr(bits.field(low, 8), bits.flag(55)));
    let action = Memory::single(address, transfer, Element { offset, data, destination }, bits.flag(16));
    let action = action.sent_to_lds(to_lds)?;
    let class = class_of(transfer, [Class::FlatRead, Class::FlatWrite, Class::FlatAtomic]);
    Some(Decoded { name: [prefix, name[0], name[1], suffix], bytes: 8, class, action })
}

pub(super) fn decode_buffer(arch: Arch, bits: Bits, opcode: u32) -> Option<Decoded<Memory>> {
    let ([name, suffix], transfer) = table::vector_memory(arch, opcode)?;
    let (has_offset, has_index, first) = (bits.flag(12), bits.flag(13), bits.field(32, 8) as u16);
    let address = Address::Buffer {
        resource: bits.field(48, 5) as u8 * 4,
        index: has_index.then_some(first),
        vgpr: has_offset.then_some(first + u16::from(has_index)),
        uniform: places(bits.field(56, 8), Type::Int32, 0)?[0],
    };
    let data = vgpr(bits.field(40, 8), bits.flag(55));
    let element = Element { offset: bits.field(0, 12) as i32, data, destination: data };
    let memory = Memory::single(address, transfer, element, bits.flag(14)).sent_to_lds(bits.flag(16))?;
    let class = class_of(transfer, [Class::BufferRead, Class::BufferWrite, Class::BufferAtomic]);
    Some(Decoded { name: ["buffer_", name, suffix, ""], bytes: 8, class, action: memory })
}
