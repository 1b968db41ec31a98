//! DS, FLAT (with its global and scratch segments) and MUBUF.

use super::decoded::Decoded;
use super::operand::{Place, places, vgpr};
use crate::encoding::Bits;
use crate::table::Type;
use crate::table::memory::{self as table, Transfer};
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

pub struct Memory {
    pub address: Address,
    pub transfer: Transfer,
    pub elements: [Element; MAX_ELEMENTS],
    pub element_count: u8,
    /// The second operand of an atomic.
    pub second: u16,
    pub returns: bool,
}

impl Memory {
    fn single(address: Address, transfer: Transfer, element: Element, glc: bool) -> Self {
        let returns = transfer.access() == Access::Read || transfer.access() == Access::Atomic && glc;
        let second = element.data + u16::from(transfer.bytes() / 4);
        Self { address, transfer, elements: [element; MAX_ELEMENTS], element_count: 1, second, returns }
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
    let ([name, suffix], transfer) = table::vector_memory(arch, opcode)?;
    let lanes = bits.field(32, 8) as u16;
    let scalar = Some(bits.field(48, 7)).filter(|&number| number != NO_REGISTER).map(|number| number as u8);
    let offset = bits.signed_field(0, 13);
    // Bit 13 sends a load to LDS, except that on gfx942 it gives a scratch access a vector address.
    let (prefix, address, offset) = match (bits.field(14, 2), bits.flag(13), scalar) {
        (0, false, _) => ("flat_", Address::Pointer { vgpr: lanes, flat: true }, offset & 0xfff),
        (1, bit, _) if arch == Arch::Gfx942 || !bit => {
            let has_lanes = if arch == Arch::Gfx942 { bit } else { scalar.is_none() };
            let uniform = scalar.map_or(Place::Constant(0), Place::Sgpr);
            ("scratch_", Address::Scratch { vgpr: has_lanes.then_some(lanes), uniform }, offset)
        }
        (2, false, None) => ("global_", Address::Pointer { vgpr: lanes, flat: false }, offset),
        (2, false, Some(base)) => ("global_", Address::Based { base, vgpr: lanes }, offset),
        _ => return None,
    };
    let [data, destination] = [40, 56].map(|low| vgpr(bits.field(low, 8), bits.flag(55)));
    let action = Memory::single(address, transfer, Element { offset, data, destination }, bits.flag(16));
    let class = class_of(transfer, [Class::FlatRead, Class::FlatWrite, Class::FlatAtomic]);
    Some(Decoded { name: [prefix, name, suffix, ""], bytes: 8, class, action })
}

pub(super) fn decode_buffer(arch: Arch, bits: Bits, opcode: u32) -> Option<Decoded<Memory>> {
    let to_lds = bits.flag(16);
    let ([name, suffix], transfer) = table::vector_memory(arch, opcode).filter(|_| !to_lds)?;
    let (has_offset, has_index, first) = (bits.flag(12), bits.flag(13), bits.field(32, 8) as u16);
    let address = Address::Buffer {
        resource: bits.field(48, 5) as u8 * 4,
        index: has_index.then_some(first),
        vgpr: has_offset.then_some(first + u16::from(has_index)),
        uniform: places(bits.field(56, 8), Type::Int32, 0)?[0],
    };
    let data = vgpr(bits.field(40, 8), bits.flag(55));
    let element = Element { offset: bits.field(0, 12) as i32, data, destination: data };
    let mut memory = Memory::single(address, transfer, element, bits.flag(14));
    // Each word is checked against the buffer's size by itself.
    if let Transfer::Load { bytes: bytes @ 8.., .. } | Transfer::Store { bytes: bytes @ 8.., .. } = &mut memory.transfer
    {
        memory.element_count = std::mem::replace(bytes, 4) / 4;
        memory.elements = [0, 1, 2, 3].map(|word| Element {
            offset: element.offset + 4 * i32::from(word),
            data: data + word,
            destination: data + word,
        });
    }
    let class = class_of(transfer, [Class::BufferRead, Class::BufferWrite, Class::BufferAtomic]);
    Some(Decoded { name: ["buffer_", name, suffix, ""], bytes: 8, class, action: memory })
}
