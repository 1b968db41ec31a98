//! Vector memory and LDS instructions. LDS and scratch offsets become flat addresses, so one path serves all.

use super::context::{Context, Failure};
use crate::address_space::{AddressSpace, Addresses, Lanes, is_in_aperture};
use crate::decode::memory::{Address, Element, MAX_ELEMENTS, Memory};
use crate::simd::vectorised;
use crate::table::memory::{Part, Transfer, Update};
use crate::wave::{LANES, M0, Row, Wave, halves, join, lanes_in};
use crate::{Access, Fault, LDS_APERTURE, SCRATCH_APERTURE};

impl Context<'_, '_> {
    /// The caches see the access as `counted_as`, even if it has been split into words.
    #[inline(never)]
    pub(super) fn access_memory(&mut self, instruction: &Memory, counted_as: Transfer) -> Result<(), Failure> {
        vectorised(
            #[inline(always)]
            || {
                let elements = &instruction.elements[..instruction.element_count.into()];
                // All addresses come first, since a load may overwrite the registers that they are made of.
                let mut reach = [(0, false); MAX_ELEMENTS];
                for ((element, addresses), reach) in elements.iter().zip(&mut self.workspace.addresses).zip(&mut reach)
                {
                    match locate(self.wave, instruction, element.offset, addresses)? {
                        Some(found) => *reach = found,
                        None => return self.access_memory(&instruction.word_by_word(), counted_as),
                    }
                }
                for (index, (element, (mask, apertures))) in elements.iter().zip(reach).enumerate() {
                    let lanes = Lanes { addresses: &self.workspace.addresses[index], mask, apertures };
                    transfer(&mut self.memory, self.wave, &mut self.workspace.staged, instruction, element, lanes)?;
                }
                if self.watches_memory {
                    self.report_lanes(counted_as, reach[0].0);
                }
                Ok(())
            },
        )
    }

    #[inline(never)]
    fn report_lanes(&mut self, transfer: Transfer, mask: u64) {
        let (mut global, mut count) = ([0; LANES], 0);
        for address in lanes_in(mask).map(|lane| self.workspace.addresses[0][lane]) {
            global[count] = address;
            count += usize::from(!is_in_aperture(address));
        }
        if count > 0 {
            self.report(transfer.access(), false, transfer.bytes(), &global[..count]);
        }
    }
}

#[inline(always)]
fn fill(addresses: &mut Addresses, address_of: impl Fn(usize) -> u64) {
    for (lane, address) in addresses.iter_mut().enumerate() {
        *address = address_of(lane);
    }
}

#[inline(always)]
fn fill_aperture(addresses: &mut Addresses, aperture: u64, lanes: &Row, uniform: u32) {
    fill(addresses, |lane| aperture + u64::from(lanes[lane].wrapping_add(uniform)));
}

/// Fills in each lane's address. Returns the lanes that make the access, and whether they can reach the apertures.
/// `None` if a buffer ends within a lane's words, each of which is then checked by itself.
#[inline(always)]
fn locate(
    wave: &Wave,
    instruction: &Memory,
    offset: i32,
    addresses: &mut Addresses,
) -> Result<Option<(u64, bool)>, Failure> {
    let optional = |number: Option<u16>| number.map_or(&Row::ZERO, |number| wave.vgpr(number));
    let exec = wave.exec();
    match instruction.address {
        Address::Lds { vgpr } => fill_aperture(addresses, LDS_APERTURE, wave.vgpr(vgpr), offset as u32),
        Address::Scratch { vgpr, uniform } => {
            fill_aperture(
                addresses,
                SCRATCH_APERTURE,
                optional(vgpr),
                uniform.uniform(wave).wrapping_add_signed(offset),
            );
        }
        Address::Pointer { vgpr, flat } => {
            let (low, high) = (wave.vgpr(vgpr), wave.vgpr(vgpr + 1));
            fill(addresses, |lane| join(low[lane], high[lane]).wrapping_add_signed(offset.into()));
            return Ok(Some((exec, flat)));
        }
        Address::Based { base, vgpr } => {
            let (base, lanes) = (wave.sgpr_pair(base).wrapping_add_signed(offset.into()), wave.vgpr(vgpr));
            fill(addresses, |lane| base.wrapping_add(lanes[lane].into()));
            return Ok(Some((exec, false)));
        }
        Address::Buffer { resource, index, vgpr, uniform } => {
            let buffer = Buffer::read(wave, resource);
            let base = buffer.base + u64::from(uniform.uniform(wave));
            let (indices, offsets) = (optional(index), optional(vgpr));
            if buffer.is_scratch {
                // The base and the stack pointer count the bytes of a whole wave.
                let uniform = (base / LANES as u64) as u32;
                fill_aperture(addresses, SCRATCH_APERTURE, offsets, uniform.wrapping_add_signed(offset));
                return Ok(Some((exec, true)));
            } else if buffer.is_swizzled {
                return Err(Failure::Unsupported("on a swizzled buffer"));
            }
            let offset_of = |lane: usize| u64::from(offsets[lane].wrapping_add_signed(offset));
            fill(addresses, |lane| base + u64::from(indices[lane]) * buffer.stride + offset_of(lane));
            if index.is_some() && buffer.stride > 0 {
                return Ok(Some((exec & lanes_where(|lane| u64::from(indices[lane]) < buffer.records), false)));
            }
            // The scalar offset counts towards the limit: rocBLAS relies on that at the edges of a matrix.
            let limit = (buffer.records * buffer.stride.max(1)).saturating_sub(base - buffer.base);
            let fitting = |bytes: u8| exec & lanes_where(|lane| offset_of(lane) + u64::from(bytes) <= limit);
            let (bytes, is_atomic) = (instruction.transfer.bytes(), instruction.transfer.access() == Access::Atomic);
            let whole = fitting(bytes);
            let is_cut = whole != exec && bytes > 4 && !is_atomic && fitting(4) != whole;
            return Ok((!is_cut).then_some((whole, false)));
        }
    }
    Ok(Some((exec, true)))
}

#[inline(always)]
fn lanes_where(holds: impl Fn(usize) -> bool) -> u64 {
    Row(std::array::from_fn(|lane| u32::from(holds(lane)).wrapping_neg())).mask()
}

/// A buffer resource descriptor.
struct Buffer {
    base: u64,
    stride: u64,
    records: u64,
    is_swizzled: bool,
    is_scratch: bool,
}

impl Buffer {
    fn read(wave: &Wave, first: u8) -> Self {
        let (low, high) = (wave.sgpr_pair(first), wave.sgpr_pair(first + 2));
        let (swizzles, adds_lane) = (low >> 63 != 0, high >> 55 & 1 != 0);
        Self {
            base: low & ((1 << 48) - 1),
            stride: low >> 48 & 0x3fff,
            records: high & u64::from(u32::MAX),
            is_swizzled: swizzles || adds_lane,
            is_scratch: swizzles && adds_lane,
        }
    }
}

#[inline(always)]
fn transfer(
    memory: &mut AddressSpace,
    wave: &mut Wave,
    results: &mut [Row],
    instruction: &Memory,
    element: &Element,
    lanes: Lanes,
) -> Result<(), Fault> {
    let results = &mut results[..usize::from(instruction.transfer.bytes().div_ceil(4))];
    // Lanes that are out of a buffer's range, or past the end of LDS, read zero.
    if instruction.returns {
        results.fill(Row::ZERO);
    }
    match instruction.transfer {
        Transfer::Load { bytes, signed, part } => {
            load(memory, lanes, bytes, results)?;
            if bytes < 4 {
                place_short(&mut results[0], bytes, signed, part);
            }
        }
        Transfer::Store { bytes, part } => store(memory, lanes, bytes, part, wave, element.data)?,
        Transfer::Atomic { bytes, update } => {
            atomic(memory, lanes, bytes, update, wave, [element.data, instruction.second], results)?;
        }
    }
    if instruction.to_lds {
        return store_in_lds(memory, wave, element.offset, &results[0]);
    }
    if instruction.returns {
        let exec = wave.exec();
        for (number, result) in (element.destination..).zip(results) {
            wave.vgpr_mut(number).merge(result, exec);
        }
    }
    Ok(())
}

#[inline(never)]
fn store_in_lds(memory: &mut AddressSpace, wave: &Wave, offset: i32, words: &Row) -> Result<(), Fault> {
    let first = (wave.sgpr(M0) & 0xffff).wrapping_add_signed(offset);
    let addresses = &std::array::from_fn(|lane| LDS_APERTURE + u64::from(first.wrapping_add(4 * lane as u32)));
    memory.store(Lanes { addresses, mask: wave.exec(), apertures: true }, |lane| words[lane])
}

#[inline(always)]
fn load(memory: &mut AddressSpace, lanes: Lanes, bytes: u8, results: &mut [Row]) -> Result<(), Fault> {
    match (bytes, results) {
        (1, [a]) => memory.load(lanes, |lane, value: u8| a[lane] = value.into()),
        (2, [a]) => memory.load(lanes, |lane, value: u16| a[lane] = value.into()),
        (_, [a]) => memory.load(lanes, |lane, value: u32| a[lane] = value),
        (_, [a, b]) => memory.load(lanes, |lane, value: u64| [a[lane], b[lane]] = bytemuck::cast(value)),
        (_, [a, b, c]) => memory.load(lanes, |lane, value: [u32; 3]| [a[lane], b[lane], c[lane]] = value),
        (_, [a, b, c, d]) => {
            memory.load(lanes, |lane, value: u128| [a[lane], b[lane], c[lane], d[lane]] = bytemuck::cast(value))
        }
        _ => Ok(()),
    }
}

/// With error-correcting registers, which both GPUs have, a load into one half clears the other. rocBLAS relies on it.
fn place_short(loaded: &mut Row, bytes: u8, signed: bool, part: Part) {
    let sign = u32::from(signed) << (bytes * 8 - 1);
    for value in loaded.iter_mut() {
        let extended = (*value ^ sign).wrapping_sub(sign);
        *value = match part {
            Part::Whole => extended,
            Part::Low => extended & 0xffff,
            Part::High => extended << 16,
        };
    }
}

#[inline(always)]
fn store(memory: &mut AddressSpace, lanes: Lanes, bytes: u8, part: Part, wave: &Wave, data: u16) -> Result<(), Fault> {
    let shift = if part == Part::High { 16 } else { 0 };
    let word = |index: u8| if index * 4 < bytes { wave.vgpr(data + u16::from(index)) } else { &Row::ZERO };
    let (a, b, c, d) = (word(0), word(1), word(2), word(3));
    match bytes {
        1 => memory.store(lanes, |lane| (a[lane] >> shift) as u8),
        2 => memory.store(lanes, |lane| (a[lane] >> shift) as u16),
        4 => memory.store(lanes, |lane| a[lane]),
        8 => memory.store(lanes, |lane| join(a[lane], b[lane])),
        12 => memory.store(lanes, |lane| [a[lane], b[lane], c[lane]]),
        _ => memory.store(lanes, |lane| bytemuck::cast::<_, u128>([a[lane], b[lane], c[lane], d[lane]])),
    }
}

#[inline(never)]
fn atomic(
    memory: &mut AddressSpace,
    lanes: Lanes,
    bytes: u8,
    update: Update,
    wave: &Wave,
    [data, second]: [u16; 2],
    results: &mut [Row],
) -> Result<(), Fault> {
    let operand = |number: u16, lane: usize| {
        join(wave.vgpr(number)[lane], if bytes == 8 { wave.vgpr(number + 1)[lane] } else { 0 })
    };
    let new_value = |lane, old| {
        let second = if update.has_second_operand() { operand(second, lane) } else { 0 };
        update.apply(bytes, old, operand(data, lane), second)
    };
    memory.update(lanes, bytes.into(), new_value, |lane, old| {
        results.iter_mut().zip(halves(old)).for_each(|(row, word)| row[lane] = word);
    })
}
