//! The matrix unit. It uses all 64 lanes, whatever EXEC holds.
//!
//! The lanes of A hold its rows, block after block, and those of B its columns. Each lane has a run of elements along
//! k, and if that leaves lanes over, the next run starts in them. D has a column in each lane; see `block_and_row`.

use crate::decode::matrix::{Addend, Matrix};
use crate::simd::vectorised;
use crate::table::Type;
use crate::table::matrix::Format;
use crate::wave::{LANES, Row, Wave, halves, join};

/// The most elements of A or B that a lane holds.
const LONGEST_RUN: usize = 8;

/// A or B, widened to the type of the sum: for each place in a run, every lane's element.
type Factor<T> = [[T; LANES]; LONGEST_RUN];

/// Vector loads and stores that cross a cache line take twice as long.
#[repr(align(64))]
struct Aligned<T>(T);

/// A type in which products are added up.
trait Sum: Copy + Default {
    const WORDS: u16;

    fn from_words(low: u32, high: u32) -> Self;
    fn words(self) -> [u32; 2];
    fn plus_product(self, a: Self, b: Self) -> Self;
}

macro_rules! sums {
    ($($type:ty, $words:literal, |$low:ident, $high:pat_param| $from:expr, |$value:ident| $bits:expr, $fused:expr;)*) => {$(
        impl Sum for $type {
            const WORDS: u16 = $words;

            #[inline(always)]
            fn from_words($low: u32, $high: u32) -> Self {
                $from
            }

            #[inline(always)]
            fn words(self) -> [u32; 2] {
                let $value = self;
                $bits
            }

            #[inline(always)]
            fn plus_product(self, a: Self, b: Self) -> Self {
                $fused(a, b, self)
            }
        }
    )*};
}

sums! {
    f32, 1, |low, _| f32::from_bits(low), |value| [value.to_bits(), 0], f32::mul_add;
    f64, 2, |low, high| f64::from_bits(join(low, high)), |value| halves(value.to_bits()), f64::mul_add;
    i32, 1, |low, _| low as i32, |value| [value as u32, 0], |a: i32, b: i32, c: i32| c.wrapping_add(a * b);
}

/// Room for A and B. Kept between instructions, since clearing it would cost as much as the product.
#[repr(align(64))]
pub struct Factors {
    singles: [Factor<f32>; 2],
    doubles: [Factor<f64>; 2],
    integers: [Factor<i32>; 2],
}

impl Default for Factors {
    fn default() -> Self {
        Self {
            singles: bytemuck::Zeroable::zeroed(),
            doubles: bytemuck::Zeroable::zeroed(),
            integers: bytemuck::Zeroable::zeroed(),
        }
    }
}

#[inline(never)]
pub(super) fn execute(wave: &mut Wave, room: &mut Factors, instruction: &Matrix) {
    match instruction.product.formats[0].sum() {
        Type::F64 => execute_as(wave, &mut room.doubles, instruction),
        Type::Int32 => execute_as(wave, &mut room.integers, instruction),
        _ => execute_as(wave, &mut room.singles, instruction),
    }
}

#[inline(always)]
fn execute_as<T: Sum>(wave: &mut Wave, factors: &mut [Factor<T>; 2], instruction: &Matrix) {
    let Matrix { product, cbsz, abid, blgp, negated, .. } = *instruction;
    let [size, depth, blocks] = [product.size, product.depth, product.blocks].map(usize::from);
    let run = size * depth * blocks / LANES;
    let mut words = [Row::ZERO; 2];
    for (side, factor) in factors.iter_mut().enumerate() {
        for (place, elements) in factor[..run].iter_mut().enumerate() {
            widen(wave, instruction.factors[side], product.formats[side], place as u16, &mut words);
            read(elements, [&words[0], &words[1]], negated[side]);
            if side == 0 && cbsz != 0 {
                permute(elements, &|lane| ((lane / size) >> cbsz << cbsz | usize::from(abid)) * size + lane % size);
            } else if side == 1 && blgp != 0 {
                permute(elements, &|lane| source_of_b(blgp, lane));
            }
        }
    }
    vectorised(
        #[inline(always)]
        || match size {
            4 => accumulate::<T, 4>(wave, factors, run, instruction),
            32 if T::WORDS == 1 => accumulate::<T, 32>(wave, factors, run, instruction),
            _ => accumulate::<T, 16>(wave, factors, run, instruction),
        },
    );
}

/// Gives the bits of each lane's element at `place` in its run, as the type of the sum.
#[inline(never)]
fn widen(wave: &Wave, first: u16, format: Format, place: u16, [low, high]: &mut [Row; 2]) {
    let bits = match format {
        Format::F64 | Format::F32 | Format::Xf32 => 32,
        Format::F16 | Format::Bf16 => 16,
        Format::I8 | Format::Fp8 | Format::Bf8 => 8,
    };
    let packed = wave.vgpr(first + place * bits / 32);
    low.iter_mut().zip(packed.iter()).for_each(|(word, packed)| *word = packed >> (place * bits % 32));
    match format {
        Format::F64 => *high = *wave.vgpr(first + 1),
        Format::F32 => {}
        Format::Xf32 => low.iter_mut().for_each(|word| *word &= !0x1fff),
        Format::F16 => low.iter_mut().for_each(|word| *word = half_as_single(*word)),
        Format::Bf16 => low.iter_mut().for_each(|word| *word <<= 16),
        Format::I8 => low.iter_mut().for_each(|word| *word = *word as i8 as u32),
        Format::Fp8 => low.iter_mut().for_each(|word| *word = byte_as_single(*word, 4)),
        Format::Bf8 => low.iter_mut().for_each(|word| *word = byte_as_single(*word, 5)),
    }
}

/// Unlike the `half` crate's conversion, this vectorises.
#[inline(always)]
fn half_as_single(word: u32) -> u32 {
    let magnitude = word & 0x7fff;
    let unsigned = match magnitude {
        ..0x400 => (magnitude as i32 as f32 / (1 << 24) as f32).to_bits(),
        0x7c00.. => magnitude << 13 | 0x7f80_0000,
        _ => (magnitude << 13) + ((127 - 15) << 23),
    };
    (word & 0x8000) << 16 | unsigned
}

/// The 8-bit floats of gfx942 have no infinity, and their one NaN is where negative zero would be.
#[inline(always)]
fn byte_as_single(word: u32, exponent_bits: u32) -> u32 {
    let (fraction_bits, bias) = (7 - exponent_bits, 1 << (exponent_bits - 1));
    let magnitude = word & 0x7f;
    let unsigned = match magnitude >> fraction_bits {
        _ if word & 0xff == 0x80 => f32::NAN.to_bits(),
        0 => (magnitude as i32 as f32 / (1 << (bias - 1 + fraction_bits)) as f32).to_bits(),
        _ => (magnitude << (23 - fraction_bits)) + ((127 - bias) << 23),
    };
    (word & 0x80) << 24 | unsigned
}

/// Only doubles can be negated, so the sign is in the high word.
#[inline(always)]
fn read<T: Sum>(elements: &mut [T; LANES], [low, high]: [&Row; 2], negated: bool) {
    for (lane, element) in elements.iter_mut().enumerate() {
        *element = T::from_words(low[lane], high[lane] ^ u32::from(negated) << 31);
    }
}

#[inline(never)]
fn permute<T: Copy>(elements: &mut [T; LANES], source_of: &dyn Fn(usize) -> usize) {
    let original = *elements;
    for (lane, element) in elements.iter_mut().enumerate() {
        *element = original[source_of(lane)];
    }
}

fn source_of_b(blgp: u8, lane: usize) -> usize {
    match blgp {
        1 | 2 => usize::from(blgp - 1) * 32 + lane % 32,
        3 => (lane + 16) % LANES,
        _ => usize::from(blgp - 4) * 16 + lane % 16,
    }
}

/// The block and row of the element that C and D have in a lane of their `index`th register, or pair of registers.
#[inline(always)]
fn block_and_row<T: Sum>(size: usize, index: usize, lane: usize) -> (usize, usize) {
    match (size, T::WORDS) {
        (32, _) => (index / 16, index % 16 / 4 * 8 + lane / 32 * 4 + index % 4),
        (16, 1) => (index / 4, lane / 16 * 4 + index % 4),
        (16, _) => (0, index * 4 + lane / 16),
        (_, 1) => (lane / 4, index),
        (_, _) => (lane / 4 % 4, lane / 16),
    }
}

/// Each `SIZE` lanes of a register hold one row of D.
#[inline(always)]
fn accumulate<T: Sum, const SIZE: usize>(wave: &mut Wave, [a, b]: &[Factor<T>; 2], run: usize, instruction: &Matrix) {
    let blocks = usize::from(instruction.product.blocks);
    for index in 0..SIZE * SIZE * blocks / LANES {
        let offset = index as u16 * T::WORDS;
        let uniform;
        let addend = match instruction.addend {
            Addend::Registers(first) => [wave.vgpr(first + offset), wave.vgpr(first + offset + T::WORDS - 1)],
            Addend::Uniform(words) => {
                uniform = words.map(|word| Row([word.uniform(wave); LANES]));
                [&uniform[0], &uniform[1]]
            }
        };
        let Aligned(sums) = &mut Aligned([T::default(); LANES]);
        read(sums, addend, instruction.negated[2]);
        for (part, sums) in sums.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
            let (mut block, row) = block_and_row::<T>(SIZE, index, part * SIZE);
            // Hidden from the optimiser, which would otherwise unroll the parts into more than it can vectorise.
            let sums = std::hint::black_box(sums);
            let mut totals = *sums;
            while block < LANES / SIZE {
                for (a, b) in a[..run].iter().zip(b) {
                    let (a, b) = (a[block * SIZE + row % SIZE], &b.as_chunks::<SIZE>().0[block]);
                    for column in 0..SIZE {
                        totals[column] = totals[column].plus_product(a, b[column]);
                    }
                }
                block += blocks;
            }
            *sums = totals;
        }
        for word in 0..T::WORDS {
            let mut row = Row::ZERO;
            for lane in 0..LANES {
                row[lane] = sums[lane].words()[usize::from(word)];
            }
            *wave.vgpr_mut(instruction.destination + offset + word) = row;
        }
    }
}
