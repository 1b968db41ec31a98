//! Moves between lanes, and between a lane and a scalar register.

use crate::decode::Place;
use crate::decode::special::Operands;
use crate::wave::{LANES, Row, Wave, lanes_in};

#[inline(always)]
pub fn read_lane(wave: &Wave, place: Place, lane: usize) -> u32 {
    match place {
        Place::Vgpr(number) => wave.vgpr(number)[lane % LANES],
        _ => place.uniform(wave),
    }
}

/// Reads the first active lane, or lane 0 if there is none.
pub fn read_first_lane(wave: &Wave, place: Place) -> u32 {
    read_lane(wave, place, wave.exec().trailing_zeros() as usize)
}

fn row(wave: &Wave, place: Place) -> Row {
    match place {
        Place::Vgpr(number) => *wave.vgpr(number),
        _ => Row([place.uniform(wave); LANES]),
    }
}

fn write(wave: &mut Wave, destination: u16, values: &Row) {
    let exec = wave.exec();
    wave.vgpr_mut(destination).merge(values, exec);
}

/// Each lane reads `data` from the lane that `source_of` names. An inactive source gives zero.
fn gather(wave: &mut Wave, data: Place, destination: u16, source_of: impl Fn(usize) -> usize) {
    let mut offered = Row::ZERO;
    offered.merge(&row(wave, data), wave.exec());
    write(wave, destination, &Row(std::array::from_fn(|lane| offered[source_of(lane) % LANES])));
}

fn addressed_lane(address: u32, offset: i32) -> usize {
    address.wrapping_add_signed(offset) as usize / 4 % LANES
}

pub fn swap(wave: &mut Wave, operands: &Operands) {
    if let Place::Vgpr(source) = operands.sources[0] {
        let (first, second) = (*wave.vgpr(source), *wave.vgpr(operands.destination));
        write(wave, operands.destination, &first);
        write(wave, source, &second);
    }
}

pub fn swizzle(wave: &mut Wave, operands: &Operands) {
    let pattern = operands.immediate as usize;
    let (and, or, xor) = (pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31);
    let within_quads = pattern & 0x8000 != 0;
    gather(wave, operands.sources[0], operands.destination, |lane| {
        if within_quads { lane & !3 | pattern >> (lane % 4 * 2) & 3 } else { lane & 32 | (lane & and | or) ^ xor }
    });
}

pub fn backward_permute(wave: &mut Wave, operands: &Operands) {
    let addresses = row(wave, operands.sources[0]);
    gather(wave, operands.sources[1], operands.destination, |lane| addressed_lane(addresses[lane], operands.immediate));
}

pub fn permute(wave: &mut Wave, operands: &Operands) {
    let [addresses, data] = operands.sources.map(|place| row(wave, place));
    let mut received = Row::ZERO;
    for lane in lanes_in(wave.exec()) {
        received[addressed_lane(addresses[lane], operands.immediate)] = data[lane];
    }
    write(wave, operands.destination, &received);
}
