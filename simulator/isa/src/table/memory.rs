//! Loads, stores and atomics. Flat, global, scratch and buffer instructions share their opcodes.

use half::{bf16, f16};

use super::math::{Float, bit_field, in_single2, pairwise};
use super::{Operand, Outcome};
use crate::{Access, Arch};

/// Which part of a register a short value goes to or comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Whole,
    Low,
    High,
}

#[derive(Clone, Copy)]
pub enum Transfer {
    Load { bytes: u8, signed: bool, part: Part },
    Store { bytes: u8, part: Part },
    Atomic { bytes: u8, update: Update },
}

impl Transfer {
    pub fn bytes(self) -> u8 {
        let (Self::Load { bytes, .. } | Self::Store { bytes, .. } | Self::Atomic { bytes, .. }) = self;
        bytes
    }

    pub fn access(self) -> Access {
        match self {
            Self::Load { .. } => Access::Read,
            Self::Store { .. } => Access::Write,
            Self::Atomic { .. } => Access::Atomic,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Swap,
    /// The new value is the first operand and the expected one the second.
    CompareSwap,
    /// The expected value is the first operand and the new one the second.
    CompareStore,
    Add,
    Subtract,
    SubtractFrom,
    SignedMin,
    UnsignedMin,
    SignedMax,
    UnsignedMax,
    And,
    Or,
    Xor,
    MaskOr,
    Increment,
    Decrement,
    FloatAdd,
    FloatMin,
    FloatMax,
    HalvesAdd,
    BfloatsAdd,
}

impl Update {
    pub fn has_second_operand(self) -> bool {
        matches!(self, Self::CompareSwap | Self::CompareStore | Self::MaskOr)
    }

    /// The new value of memory. Values of four bytes are zero-extended, and the result is cut to size later.
    pub fn apply(self, bytes: u8, old: u64, data: u64, second: u64) -> u64 {
        let signed = |value: u64| bit_field(value.into(), 0, u32::from(bytes) * 8, true) as i64;
        let float = |single: fn(f32, f32) -> f32, double: fn(f64, f64) -> f64| match bytes {
            4 => single(f32::from_bits(old as u32), f32::from_bits(data as u32)).to_bits().into(),
            _ => double(f64::from_bits(old), f64::from_bits(data)).to_bits(),
        };
        let pairs = |add: fn(u16, u16) -> u16| {
            let [old, data] = [old, data].map(|pair| <[u16; 2]>::load(&mut || pair as u32));
            u64::from(pairwise(old, data, add).split()[0])
        };
        match self {
            Self::Swap => data,
            Self::CompareSwap if old == second => data,
            Self::CompareStore if old == data => second,
            Self::CompareSwap | Self::CompareStore => old,
            Self::Add => old.wrapping_add(data),
            Self::Subtract => old.wrapping_sub(data),
            Self::SubtractFrom => data.wrapping_sub(old),
            Self::SignedMin => signed(old).min(signed(data)) as u64,
            Self::UnsignedMin => old.min(data),
            Self::SignedMax => signed(old).max(signed(data)) as u64,
            Self::UnsignedMax => old.max(data),
            Self::And => old & data,
            Self::Or => old | data,
            Self::Xor => old ^ data,
            Self::MaskOr => old & !data | second,
            Self::Increment if old >= data => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > data => data,
            Self::Decrement => old - 1,
            Self::FloatAdd => float(|a, b| a + b, |a, b| a + b),
            Self::FloatMin => float(f32::lesser, f64::lesser),
            Self::FloatMax => float(f32::greater, f64::greater),
            Self::HalvesAdd => pairs(|a, b| in_single2(f16::from_bits(a), f16::from_bits(b), |a, b| a + b).to_bits()),
            Self::BfloatsAdd => pairs(|a, b| (bf16::from_bits(a) + bf16::from_bits(b)).to_bits()),
        }
    }
}

fn load(bytes: u8, part: Part) -> Transfer {
    Transfer::Load { bytes, signed: false, part }
}

fn load_signed(bytes: u8, part: Part) -> Transfer {
    Transfer::Load { bytes, signed: true, part }
}

fn store(bytes: u8, part: Part) -> Transfer {
    Transfer::Store { bytes, part }
}

/// The name, in two pieces that follow the encoding's prefix, and the transfer.
pub fn vector_memory(arch: Arch, opcode: u32) -> Option<([&'static str; 2], Transfer)> {
    use {Part::*, Update::*};
    let atomic = |update| Transfer::Atomic { bytes: if opcode < 96 { 4 } else { 8 }, update };
    let double = |update| Transfer::Atomic { bytes: 8, update };
    let (name, transfer) = match opcode {
        16 => ("load_ubyte", load(1, Whole)),
        17 => ("load_sbyte", load_signed(1, Whole)),
        18 => ("load_ushort", load(2, Whole)),
        19 => ("load_sshort", load_signed(2, Whole)),
        20 => ("load_dword", load(4, Whole)),
        21 => ("load_dwordx2", load(8, Whole)),
        22 => ("load_dwordx3", load(12, Whole)),
        23 => ("load_dwordx4", load(16, Whole)),
        24 => ("store_byte", store(1, Whole)),
        25 => ("store_byte_d16_hi", store(1, High)),
        26 => ("store_short", store(2, Whole)),
        27 => ("store_short_d16_hi", store(2, High)),
        28 => ("store_dword", store(4, Whole)),
        29 => ("store_dwordx2", store(8, Whole)),
        30 => ("store_dwordx3", store(12, Whole)),
        31 => ("store_dwordx4", store(16, Whole)),
        32 => ("load_ubyte_d16", load(1, Low)),
        33 => ("load_ubyte_d16_hi", load(1, High)),
        34 => ("load_sbyte_d16", load_signed(1, Low)),
        35 => ("load_sbyte_d16_hi", load_signed(1, High)),
        36 => ("load_short_d16", load(2, Low)),
        37 => ("load_short_d16_hi", load(2, High)),
        64 | 96 => ("atomic_swap", atomic(Swap)),
        65 | 97 => ("atomic_cmpswap", atomic(CompareSwap)),
        66 | 98 => ("atomic_add", atomic(Add)),
        67 | 99 => ("atomic_sub", atomic(Subtract)),
        68 | 100 => ("atomic_smin", atomic(SignedMin)),
        69 | 101 => ("atomic_umin", atomic(UnsignedMin)),
        70 | 102 => ("atomic_smax", atomic(SignedMax)),
        71 | 103 => ("atomic_umax", atomic(UnsignedMax)),
        72 | 104 => ("atomic_and", atomic(And)),
        73 | 105 => ("atomic_or", atomic(Or)),
        74 | 106 => ("atomic_xor", atomic(Xor)),
        75 | 107 => ("atomic_inc", atomic(Increment)),
        76 | 108 => ("atomic_dec", atomic(Decrement)),
        77 => ("atomic_add_f32", atomic(FloatAdd)),
        78 => ("atomic_pk_add_f16", atomic(HalvesAdd)),
        79 => ("atomic_add_f64", double(FloatAdd)),
        80 => ("atomic_min_f64", double(FloatMin)),
        81 => ("atomic_max_f64", double(FloatMax)),
        82 if arch == Arch::Gfx942 => ("atomic_pk_add_bf16", atomic(BfloatsAdd)),
        _ => return None,
    };
    Some(([name, if opcode < 96 { "" } else { "_x2" }], transfer))
}

pub struct LdsOperation {
    pub name: [&'static str; 4],
    pub transfer: Transfer,
    pub returns: bool,
    /// For an access to two addresses, the unit of their offsets, in elements.
    pub pair_stride: Option<u32>,
}

pub fn lds(arch: Arch, opcode: u32) -> Option<LdsOperation> {
    use Part::*;
    let (name, transfer, pair_stride) = match opcode {
        13 => ("write_b32", store(4, Whole), None),
        14 => ("write2_b32", store(4, Whole), Some(1)),
        15 => ("write2st64_b32", store(4, Whole), Some(64)),
        30 => ("write_b8", store(1, Whole), None),
        31 => ("write_b16", store(2, Whole), None),
        54 => ("read_b32", load(4, Whole), None),
        55 => ("read2_b32", load(4, Whole), Some(1)),
        56 => ("read2st64_b32", load(4, Whole), Some(64)),
        57 => ("read_i8", load_signed(1, Whole), None),
        58 => ("read_u8", load(1, Whole), None),
        59 => ("read_i16", load_signed(2, Whole), None),
        60 => ("read_u16", load(2, Whole), None),
        77 => ("write_b64", store(8, Whole), None),
        78 => ("write2_b64", store(8, Whole), Some(1)),
        79 => ("write2st64_b64", store(8, Whole), Some(64)),
        84 => ("write_b8_d16_hi", store(1, High), None),
        85 => ("write_b16_d16_hi", store(2, High), None),
        86 => ("read_u8_d16", load(1, Low), None),
        87 => ("read_u8_d16_hi", load(1, High), None),
        88 => ("read_i8_d16", load_signed(1, Low), None),
        89 => ("read_i8_d16_hi", load_signed(1, High), None),
        90 => ("read_u16_d16", load(2, Low), None),
        91 => ("read_u16_d16_hi", load(2, High), None),
        118 => ("read_b64", load(8, Whole), None),
        119 => ("read2_b64", load(8, Whole), Some(1)),
        120 => ("read2st64_b64", load(8, Whole), Some(64)),
        222 => ("write_b96", store(12, Whole), None),
        223 => ("write_b128", store(16, Whole), None),
        254 => ("read_b96", load(12, Whole), None),
        255 => ("read_b128", load(16, Whole), None),
        _ => return lds_atomic(arch, opcode),
    };
    Some(LdsOperation {
        name: ["ds_", name, "", ""],
        transfer,
        returns: transfer.access() == Access::Read,
        pair_stride,
    })
}

/// Bit 5 of the opcode asks for the old value, and bit 6 for 64 bits.
fn lds_atomic(arch: Arch, opcode: u32) -> Option<LdsOperation> {
    use Update::*;
    let (returns, wide) = (opcode & 32 != 0, opcode & 64 != 0);
    let [unsigned, signed, bits, float] =
        if wide { ["_u64", "_i64", "_b64", "_f64"] } else { ["_u32", "_i32", "_b32", "_f32"] };
    let (name, suffix, update) = match (opcode, opcode & !(32 | 64)) {
        (_, 0) => ("add", unsigned, Add),
        (_, 1) => ("sub", unsigned, Subtract),
        (_, 2) => ("rsub", unsigned, SubtractFrom),
        (_, 3) => ("inc", unsigned, Increment),
        (_, 4) => ("dec", unsigned, Decrement),
        (_, 5) => ("min", signed, SignedMin),
        (_, 6) => ("max", signed, SignedMax),
        (_, 7) => ("min", unsigned, UnsignedMin),
        (_, 8) => ("max", unsigned, UnsignedMax),
        (_, 9) => ("and", bits, And),
        (_, 10) => ("or", bits, Or),
        (_, 11) => ("xor", bits, Xor),
        (_, 12) => ("mskor", bits, MaskOr),
        (45 | 109, _) => ("wrxchg", bits, Swap),
        (_, 16) => ("cmpst", bits, CompareStore),
        (_, 18) => ("min", float, FloatMin),
        (_, 19) => ("max", float, FloatMax),
        (21 | 53 | 92 | 124, _) => ("add", float, FloatAdd),
        (23 | 183, _) if arch == Arch::Gfx942 => ("pk_add", "_f16", HalvesAdd),
        (24 | 184, _) if arch == Arch::Gfx942 => ("pk_add", "_bf16", BfloatsAdd),
        _ => return None,
    };
    let transfer = Transfer::Atomic { bytes: if wide { 8 } else { 4 }, update };
    let name = ["ds_", name, if returns { "_rtn" } else { "" }, suffix];
    Some(LdsOperation { name, transfer, returns, pair_stride: None })
}
