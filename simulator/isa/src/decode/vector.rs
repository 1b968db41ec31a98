//! VOP1, VOP2, VOPC (each plain, SDWA or DPP), VOP3 and VOP3P.
//!
//! Every encoding is first read into the same `Fields`, which the operation's types then turn into input words.

use super::decoded::Decoded;
use super::operand::{FIRST_VGPR, LITERAL, Place, places, vgpr};
use crate::Arch;
use crate::encoding::Bits;
use crate::simd::MAX_INPUTS;
use crate::table::{self, Form, Operation, Type, VOP1_BASE, VOP2_BASE, VOP3_BASE, VOP3P_BASE, VectorKernel};
use crate::wave::{ACCUMULATION, LANES, VCC};

const SDWA: u32 = 249;
const DPP: u32 = 250;

/// A byte or a half of a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub shift: u8,
    pub bits: u8,
}

impl Field {
    fn half(high: bool) -> Self {
        Self { shift: if high { 16 } else { 0 }, bits: 16 }
    }

    fn of_sdwa(selector: u32) -> Option<Self> {
        match selector {
            0..4 => Some(Self { shift: selector as u8 * 8, bits: 8 }),
            4 | 5 => Some(Self::half(selector == 5)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Select {
    #[default]
    Whole,
    Field {
        field: Field,
        signed: bool,
    },
    /// For each half of a pair, whether it comes from the high half.
    Halves([bool; 2]),
    /// A half, converted to a single.
    Widen {
        high: bool,
    },
}

/// One word of an operand.
#[derive(Clone, Copy)]
pub struct Input {
    pub place: Place,
    /// Whether the word is used as it is, with no selection, sign change or DPP.
    pub plain: bool,
    /// Which operand it is part of.
    pub operand: u8,
    pub is_single: bool,
    pub select: Select,
    /// Sign bits to clear, and then to flip.
    pub clear: u32,
    pub flip: u32,
}

/// What becomes of the rest of a register when a field of it is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Zero,
    SignExtend,
    Preserve,
}

/// A data-parallel primitive: the first operand comes from another lane.
#[derive(Clone, Copy)]
pub struct Dpp {
    control: u16,
    /// Whether a lane with no source reads zero. If not, it is not written.
    pub zero_if_missing: bool,
    pub enabled: u64,
}

impl Dpp {
    fn new(bits: Bits) -> Option<Self> {
        let control = bits.field(40, 9) as u16;
        let known = match control {
            // A shift or rotation of a row by nothing.
            0x100 | 0x110 | 0x120 => false,
            _ => matches!(control, 0..=0x130 | 0x134 | 0x138 | 0x13c | 0x140..0x144 | 0x150..0x160),
        };
        let is_enabled = |lane: &u32| bits.flag(60 + lane / 16) && bits.flag(56 + lane / 4 % 4);
        let enabled = (0..LANES as u32).filter(is_enabled).map(|lane| 1 << lane).sum();
        known.then_some(Self { control, zero_if_missing: bits.flag(51), enabled })
    }

    #[inline(always)]
    pub fn source_of(self, lane: usize) -> Option<usize> {
        let (row, column, amount) = (lane & !15, lane & 15, usize::from(self.control & 15));
        match self.control {
            ..0x100 => Some(lane & !3 | usize::from(self.control) >> (lane % 4 * 2) & 3),
            0x100..0x110 => (column + amount < 16).then_some(lane + amount),
            0x110..0x120 => column.checked_sub(amount).map(|column| row + column),
            0x120..0x130 => Some(row + (column + 16 - amount) % 16),
            0x130 => (lane + 1 < LANES).then_some(lane + 1),
            0x134 => Some((lane + 1) % LANES),
            0x138 => lane.checked_sub(1),
            0x13c => Some((lane + LANES - 1) % LANES),
            0x140 => Some(lane ^ 15),
            0x141 => Some(lane ^ 7),
            0x142 => row.checked_sub(1),
            0x143 => (lane >= 32).then_some(31),
            _ => Some(row + amount),
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Vector {
    pub kernel: VectorKernel,
    /// How many vector registers a wave needs to run it in the hot loop. No wave has enough if it needs DPP, a field
    /// or accumulation registers.
    pub simple_with_vgprs: u16,
    pub input_count: u8,
    pub result: Type,
    pub result_words: u8,
    /// Whether the result is written as it is, with no scaling, clamping or field.
    pub plain_result: bool,
    pub destination: u16,
    pub mask_destination: Option<u8>,
    pub writes_exec: bool,
    pub inputs: [Input; MAX_INPUTS],
    pub operands: &'static [Type],
    pub dpp: Option<Dpp>,
    pub scale: f32,
    pub clamp: bool,
    pub field: Option<(Field, Rest)>,
}

#[derive(Clone, Copy, Default)]
struct Source {
    number: u32,
    abs: bool,
    neg: bool,
    /// The rest are for VOP3P, except that `op_sel[0]` picks the half of any 16-bit VOP3 operand.
    neg_hi: bool,
    op_sel: [bool; 2],
    select: Select,
}

impl Source {
    fn plain(number: u32) -> Self {
        Self { number, op_sel: [false, true], ..Self::default() }
    }
}

struct Fields {
    sources: [Source; 3],
    destination: u32,
    mask_source: u32,
    mask_destination: u32,
    clamp: bool,
    output_modifier: u32,
    high_result: bool,
    field: Option<(Field, Rest)>,
    dpp: Option<Dpp>,
    bytes: u8,
    suffix: &'static str,
}

impl Fields {
    fn plain(numbers: [u32; 3], destination: u32, bytes: u8) -> Self {
        Self {
            sources: numbers.map(Source::plain),
            destination,
            mask_source: VCC.into(),
            mask_destination: VCC.into(),
            clamp: false,
            output_modifier: 0,
            high_result: false,
            field: None,
            dpp: None,
            bytes,
            suffix: "",
        }
    }

    fn of_short(bits: Bits, opcode: u32, form: Form) -> Option<Self> {
        let (first, second, destination) = (bits.field(0, 9), FIRST_VGPR + bits.field(9, 8), bits.field(17, 8));
        let numbers = match form {
            Form::LiteralFactor => [first, LITERAL, second],
            Form::LiteralAddend => [first, second, LITERAL],
            _ => [first, second, FIRST_VGPR + destination],
        };
        let has_second_word = numbers.contains(&LITERAL) || first == SDWA || first == DPP;
        let mut fields = Self::plain(numbers, destination, if has_second_word { 8 } else { 4 });
        match first {
            SDWA => fields.read_sdwa(bits, opcode < VOP2_BASE),
            DPP => {
                (fields.dpp, fields.suffix) = (Some(Dpp::new(bits)?), "_dpp");
                fields.sources[0].number = FIRST_VGPR + bits.field(32, 8);
                for (source, low) in fields.sources.iter_mut().zip([52, 54]) {
                    (source.neg, source.abs) = (bits.flag(low), bits.flag(low + 1));
                }
            }
            _ => {}
        }
        Some(fields)
    }

    fn read_sdwa(&mut self, bits: Bits, is_comparison: bool) {
        self.suffix = "_sdwa";
        for (source, (number, low)) in self.sources.iter_mut().zip([(bits.field(32, 8), 48), (bits.field(9, 8), 56)]) {
            source.number = if bits.flag(low + 7) { number } else { FIRST_VGPR + number };
            (source.neg, source.abs) = (bits.flag(low + 4), bits.flag(low + 5));
            if let Some(field) = Field::of_sdwa(bits.field(low, 3)) {
                source.select = Select::Field { field, signed: bits.flag(low + 3) };
            }
        }
        if !is_comparison {
            let rest = [Rest::Zero, Rest::SignExtend, Rest::Preserve, Rest::Preserve][bits.field(43, 2) as usize];
            self.field = Field::of_sdwa(bits.field(40, 3)).map(|field| (field, rest));
            (self.clamp, self.output_modifier) = (bits.flag(45), bits.field(46, 2));
        } else if bits.flag(47) {
            self.mask_destination = bits.field(40, 7);
        }
    }

    fn of_long(bits: Bits, opcode: u32, operation: &Operation<VectorKernel>) -> Self {
        let mut fields = Self::plain([32, 41, 50].map(|low| bits.field(low, 9)), bits.field(0, 8), 8);
        let has_carry_out = operation.sets_flag && operation.result != Type::Nothing;
        fields.clamp = bits.flag(15);
        fields.mask_destination = if has_carry_out { bits.field(8, 7) } else { bits.field(0, 7) };
        if operation.operands.get(2) == Some(&Type::Flag) {
            fields.mask_source = fields.sources[2].number;
        } else if (VOP2_BASE..VOP1_BASE).contains(&opcode) {
            fields.sources[2].number = FIRST_VGPR + fields.destination;
        }
        for (index, source) in (0..).zip(&mut fields.sources) {
            source.neg = bits.flag(61 + index);
            if opcode >= VOP3P_BASE {
                source.neg_hi = bits.flag(8 + index);
                source.op_sel = [bits.flag(11 + index), bits.flag([59, 60, 14][index as usize])];
            } else if !has_carry_out {
                (source.abs, source.op_sel[0]) = (bits.flag(8 + index), bits.flag(11 + index));
            }
        }
        if opcode < VOP3P_BASE {
            (fields.output_modifier, fields.high_result) = (bits.field(59, 2), !has_carry_out && bits.flag(14));
        }
        fields
    }
}

/// The words of one operand. Only as many as its type has are used.
fn inputs_of(mut source: Source, kind: Type, form: Form, literal: u32) -> Option<[Input; 2]> {
    let mut stored_as = kind;
    match kind {
        _ if matches!(form, Form::Mixed | Form::MixedHigh) => {
            source.abs = source.neg_hi;
            if source.op_sel[1] {
                (stored_as, source.select) = (Type::F16, Select::Widen { high: source.op_sel[0] });
            }
        }
        Type::PairF16 | Type::PairInt16 if source.op_sel != [false, true] => {
            source.select = Select::Halves(source.op_sel)
        }
        Type::F16 | Type::Int16 if source.op_sel[0] => {
            source.select = Select::Field { field: Field::half(true), signed: false };
        }
        _ => {}
    }
    let mut words = places(source.number, stored_as, literal)?;
    if let (Form::AccumulationRead | Form::AccumulationMove, Place::Vgpr(number)) = (form, &mut words[0]) {
        *number += ACCUMULATION;
    }
    let sign = |wanted: bool, bit: u32| u32::from(wanted) << bit;
    let (clear, flip) = match kind {
        Type::PairF32 | Type::PairInt32 => {
            words = source.op_sel.map(|high| words[usize::from(high)]);
            ([0; 2], [sign(source.neg, 31), sign(source.neg_hi, 31)])
        }
        Type::PairF16 | Type::PairInt16 => ([0; 2], [sign(source.neg, 15) | sign(source.neg_hi, 31), 0]),
        Type::F16 | Type::Int16 => ([sign(source.abs, 15), 0], [sign(source.neg, 15), 0]),
        _ if kind.words() == 2 => ([0, sign(source.abs, 31)], [0, sign(source.neg, 31)]),
        _ => ([sign(source.abs, 31), 0], [sign(source.neg, 31), 0]),
    };
    Some([0, 1].map(|word| Input {
        plain: source.select == Select::Whole && clear[word] | flip[word] == 0,
        is_single: kind.is_single(),
        select: source.select,
        clear: clear[word],
        flip: flip[word],
        ..Input::plain(words[word])
    }))
}

impl Input {
    fn plain(place: Place) -> Self {
        Self { place, plain: true, operand: 0, is_single: false, select: Select::Whole, clear: 0, flip: 0 }
    }
}

pub(super) fn decode(arch: Arch, bits: Bits, opcode: u32) -> Option<Decoded<Vector>> {
    let mut operation = table::vector(arch, opcode)?;
    let form = operation.form;
    let fields =
        if bits.flag(31) { Fields::of_long(bits, opcode, &operation) } else { Fields::of_short(bits, opcode, form)? };
    let is_float = operation.result.is_float();
    if fields.clamp && !is_float {
        operation = table::saturating(arch, opcode)?;
    }

    let (mut inputs, mut count) = ([Input::plain(Place::Constant(0)); MAX_INPUTS], 0);
    for (index, &kind) in operation.operands.iter().enumerate() {
        let words = match (kind, form, index) {
            (Type::Flag, ..) if fields.mask_source < 128 => [Input::plain(Place::Mask(fields.mask_source as u8)); 2],
            (Type::Flag, ..) => return None,
            (_, Form::Compare, 2) => [Input::plain(Place::Constant(opcode % 16)); 2],
            (_, Form::LaneNumber, 2) => [Input::plain(Place::LaneNumber); 2],
            _ => inputs_of(fields.sources[index], kind, form, bits.literal())?,
        };
        for word in &words[..kind.words()] {
            let plain = word.plain && (index > 0 || fields.dpp.is_none());
            inputs[count] = Input { operand: index as u8, plain, ..*word };
            count += 1;
        }
    }

    // The 16-bit operations that gfx9 added or redefined keep the other half of their destination.
    let keeps_other_half = operation.result.is_16_bit() && (opcode >= VOP3_BASE || operation.operands.len() == 3);
    let half = Field::half(fields.high_result || form == Form::MixedHigh);
    let field = fields.field.or(keeps_other_half.then_some((half, Rest::Preserve)));
    let scale = if is_float { [1.0, 2.0, 4.0, 0.5][fields.output_modifier as usize] } else { 1.0 };
    let clamp = fields.clamp && is_float;
    let ([prefix, predicate], writes_exec) =
        if opcode < VOP2_BASE { table::comparison_name(opcode) } else { ([""; 2], false) };
    let mut vector = Vector {
        simple_with_vgprs: u16::MAX,
        kernel: operation.kernel,
        inputs,
        input_count: count as u8,
        operands: operation.operands,
        result: operation.result,
        result_words: operation.result.words() as u8,
        destination: vgpr(fields.destination, matches!(form, Form::AccumulationWrite | Form::AccumulationMove)),
        mask_destination: operation.sets_flag.then_some(fields.mask_destination as u8),
        writes_exec,
        dpp: fields.dpp,
        plain_result: field.is_none() && scale == 1.0 && !clamp,
        scale,
        clamp,
        field,
    };
    if vector.plain_result && vector.dpp.is_none() && inputs.iter().all(|input| input.select == Select::Whole) {
        let read = inputs.iter().map(|input| if let Place::Vgpr(number) = input.place { number + 1 } else { 1 });
        let written = if vector.result_words > 0 { vector.destination + u16::from(vector.result_words) } else { 0 };
        vector.simple_with_vgprs = read.fold(written, u16::max);
    }
    let name = [prefix, predicate, operation.name, fields.suffix];
    Some(Decoded { name, bytes: fields.bytes, class: operation.class, action: vector })
}
