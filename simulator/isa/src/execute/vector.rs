//! The vector ALU: gather the input words, compute all lanes, write the active ones.

use half::f16;

use super::context::{Failure, Workspace};
use crate::decode::Place;
use crate::decode::vector::{Dpp, Field, Input, Rest, Select, Vector};
use crate::simd::{Inputs, MAX_INPUTS, vectorised};
use crate::table::{Type, flush, from_half, to_half};
use crate::wave::{EXEC, LANES, M0, Row, Wave, join};

/// Fields of the MODE register.
const ROUNDING: u32 = 0xf;
const KEEP_SINGLE_DENORMALS: u32 = 0x30;
const KEEP_OTHER_DENORMALS: u32 = 0xc0;
pub const INDEXING: u32 = 1 << 27;

pub fn is_usual(mode: u32) -> bool {
    const KEEP_DENORMALS: u32 = KEEP_SINGLE_DENORMALS | KEEP_OTHER_DENORMALS;
    mode & (ROUNDING | KEEP_DENORMALS | INDEXING) == KEEP_DENORMALS
}

#[inline(never)]
pub(super) fn execute(wave: &mut Wave, workspace: &mut Workspace, instruction: &Vector) -> Result<(), Failure> {
    let instruction = if is_usual(wave.mode) { instruction } else { &adapt_to_mode(wave, instruction)? };
    let flushes = wave.mode & KEEP_SINGLE_DENORMALS != KEEP_SINGLE_DENORMALS;
    vectorised(
        #[inline(always)]
        || compute::<false>(wave, workspace, instruction, flushes),
    );
    Ok(())
}

/// `SIMPLE` leaves out every modifier but `abs` and `neg`.
#[inline(always)]
pub(super) fn compute<const SIMPLE: bool>(
    wave: &mut Wave,
    workspace: &mut Workspace,
    instruction: &Vector,
    flushes: bool,
) {
    let mut written = wave.exec();
    let mut rows: Inputs = [&Row::ZERO; MAX_INPUTS];
    let inputs = instruction.inputs.iter().take(instruction.input_count.into());
    for ((input, staged), row) in inputs.zip(&mut workspace.staged).zip(&mut rows) {
        if let (Place::Vgpr(number), true) = (input.place, input.plain) {
            *row = wave.vgpr(number);
            continue;
        }
        stage(wave, input.place, staged);
        if !input.plain && SIMPLE {
            change_sign(input, staged);
        } else if !input.plain {
            if let (Some(dpp), 0) = (instruction.dpp, input.operand) {
                written &= move_between_lanes(dpp, wave.exec(), staged);
            }
            modify(input, flushes, staged);
        }
        *row = staged;
    }

    let outputs = &mut workspace.outputs;
    outputs.wanted = written;
    (instruction.kernel)(&rows, outputs);

    if !SIMPLE && !instruction.plain_result {
        adjust_result(instruction, flushes, wave.vgpr(instruction.destination), &mut outputs.words);
    }
    if instruction.result_words > 0 {
        wave.vgpr_mut(instruction.destination).merge(&outputs.words[0], written);
    }
    if instruction.result_words > 1 {
        wave.vgpr_mut(instruction.destination + 1).merge(&outputs.words[1], written);
    }
    if let Some(destination) = instruction.mask_destination {
        let mask = outputs.flags.mask() & written;
        wave.set_sgpr_pair(destination, mask);
        if instruction.writes_exec {
            wave.set_sgpr_pair(EXEC, mask);
        }
    }
}

/// The instruction as it acts when registers are indexed by M0 or denormals are flushed.
#[cold]
fn adapt_to_mode(wave: &Wave, instruction: &Vector) -> Result<Vector, Failure> {
    let mut types = instruction.operands.iter().chain([&instruction.result]);
    if wave.mode & ROUNDING != 0 && instruction.result.is_float() {
        return Err(Failure::Unsupported("in a rounding mode other than to nearest"));
    }
    if wave.mode & KEEP_OTHER_DENORMALS != KEEP_OTHER_DENORMALS
        && types.any(|kind| kind.is_float() && !kind.is_single())
    {
        return Err(Failure::Unsupported("with half and double denormals flushed"));
    }
    let flushes = wave.mode & KEEP_SINGLE_DENORMALS != KEEP_SINGLE_DENORMALS;
    let m0 = if wave.mode & INDEXING != 0 { wave.sgpr(M0) } else { 0 };
    let index_of = |operand: u8| if m0 >> (12 + operand) & 1 != 0 { m0 as u16 & 0xff } else { 0 };
    let mut adapted = *instruction;
    for input in &mut adapted.inputs {
        input.plain &= !(flushes && input.is_single);
        if let Place::Vgpr(number) = &mut input.place {
            *number += index_of(input.operand);
        }
    }
    adapted.destination += index_of(3);
    adapted.plain_result &= !(flushes && instruction.result.is_single());
    Ok(adapted)
}

#[inline(always)]
fn stage(wave: &Wave, place: Place, row: &mut Row) {
    match place {
        Place::Constant(_) | Place::Sgpr(_) => row.0 = [place.uniform(wave); LANES],
        Place::Vgpr(number) => *row = *wave.vgpr(number),
        Place::Mask(number) => row.expand(wave.sgpr_pair(number)),
        Place::LaneNumber => row.0 = std::array::from_fn(|lane| lane as u32),
    }
}

/// Returns the lanes that may be written.
#[inline(never)]
fn move_between_lanes(dpp: Dpp, exec: u64, row: &mut Row) -> u64 {
    let (original, mut missing) = (*row, 0);
    for (lane, value) in row.iter_mut().enumerate() {
        let source = dpp.source_of(lane).filter(|source| exec >> source & 1 != 0);
        *value = source.map_or(0, |source| original[source]);
        missing |= u64::from(source.is_none()) << lane;
    }
    dpp.enabled & if dpp.zero_if_missing { !0 } else { !missing }
}

#[inline(always)]
fn map(row: &mut Row, change: impl Fn(u32) -> u32) {
    for word in row.iter_mut() {
        *word = change(*word);
    }
}

fn flush_bits(word: u32) -> u32 {
    flush(f32::from_bits(word)).to_bits()
}

#[inline(always)]
fn change_sign(input: &Input, row: &mut Row) {
    let Input { clear, flip, .. } = *input;
    map(row, |word| word & !clear ^ flip);
}

#[inline(always)]
fn modify(input: &Input, flushes: bool, row: &mut Row) {
    let half = |word: u32, high: bool| word >> (u32::from(high) * 16) & 0xffff;
    match input.select {
        Select::Whole => {}
        Select::Field { field: Field { shift, bits }, signed } => {
            let (mask, sign) = ((1 << bits) - 1, u32::from(signed) << (bits - 1));
            map(row, |word| ((word >> shift & mask) ^ sign).wrapping_sub(sign));
        }
        Select::Halves([low, high]) => map(row, |word| half(word, low) | half(word, high) << 16),
        Select::Widen { high } => map(row, |word| from_half(f16::from_bits(half(word, high) as u16)).to_bits()),
    }
    change_sign(input, row);
    if flushes && input.is_single {
        map(row, flush_bits);
    }
}

#[inline(never)]
fn adjust_result(instruction: &Vector, flushes: bool, old: &Row, [low, high]: &mut [Row; 2]) {
    if instruction.clamp || instruction.scale != 1.0 {
        let adjust = |value: f64| match value * f64::from(instruction.scale) {
            scaled if !instruction.clamp => scaled,
            scaled if scaled > 0.0 => scaled.min(1.0),
            _ => 0.0,
        };
        let single = |word| (adjust(f32::from_bits(word).into()) as f32).to_bits();
        let half =
            |word: u32| u32::from(to_half(adjust(from_half(f16::from_bits(word as u16)).into()) as f32).to_bits());
        for (low, high) in low.iter_mut().zip(high.iter_mut()) {
            [*low, *high] = match instruction.result {
                Type::F64 => bytemuck::cast(adjust(f64::from_bits(join(*low, *high)))),
                Type::F16 => [half(*low), 0],
                Type::PairF16 => [half(*low) | half(*low >> 16) << 16, 0],
                _ => [single(*low), single(*high)],
            };
        }
    }
    if flushes && instruction.result.is_single() {
        map(low, flush_bits);
        map(high, flush_bits);
    }
    if let Some((Field { shift, bits }, rest)) = instruction.field {
        let mask: u32 = (1 << bits) - 1;
        let sign = u32::from(rest == Rest::SignExtend) << (bits - 1);
        let kept = if rest == Rest::Preserve { !(mask << shift) } else { 0 };
        for (word, old) in low.iter_mut().zip(old.iter()) {
            *word = ((*word & mask) ^ sign).wrapping_sub(sign) << shift | old & kept;
        }
    }
}
