//! Vector comparisons. The low bits of an opcode say which orderings give true, so one row serves a type.

use half::f16;

use super::math::{Float, from_half};
use super::operations;

#[inline(always)]
fn ordered<T: PartialOrd>(a: T, b: T, wanted: u32) -> bool {
    (a < b) & (wanted & 1 != 0) | (a == b) & (wanted & 2 != 0) | (a > b) & (wanted & 4 != 0)
}

#[inline(always)]
fn maybe_unordered<T: PartialOrd>(a: T, b: T, wanted: u32) -> bool {
    // Each predicate that holds for NaN is the opposite of one that does not.
    let inverted = wanted & 8 != 0;
    ordered(a, b, if inverted { !wanted } else { wanted }) != inverted
}

/// `classes` has a bit for signalling and for quiet NaN, then one for each class from -inf to +inf.
#[inline(always)]
fn in_classes(bits: u64, exponent_bits: u32, mantissa_bits: u32, classes: u32) -> bool {
    let sign = 1 << (exponent_bits + mantissa_bits);
    let (magnitude, smallest_normal) = (bits & (sign - 1), 1 << mantissa_bits);
    let infinity = sign - smallest_normal;
    let rank = (magnitude > 0) as u32 + (magnitude >= smallest_normal) as u32 + (magnitude >= infinity) as u32;
    let signed_class = if bits & sign != 0 { 5 - rank } else { 6 + rank };
    let class = if magnitude > infinity { (magnitude >= infinity + smallest_normal / 2) as u32 } else { signed_class };
    classes >> class & 1 != 0
}

operations! {
    pub fn table -> VectorKernel;
    // The class of a single is found from its bits, since denormals are not flushed first.
    0x10 | 0x11 => f32 OtherValu (a: u32, b: u32) -> bool = in_classes(a.into(), 8, f32::MANTISSA_BITS, b);
    0x12 | 0x13 => f64 OtherValu (a: f64, b: u32) -> bool = in_classes(a.to_bits(), 11, f64::MANTISSA_BITS, b);
    0x14 | 0x15 => f16 OtherValu (a: f16, b: u32) -> bool = in_classes(a.to_bits().into(), 5, 10, b);
    0x20..0x40 => f16 OtherValu Compare (a: f16, b: f16, p: u32) -> bool = maybe_unordered(from_half(a), from_half(b), p);
    0x40..0x60 => f32 OtherValu Compare (a: f32, b: f32, p: u32) -> bool = maybe_unordered(a, b, p);
    0x60..0x80 => f64 OtherValu Compare (a: f64, b: f64, p: u32) -> bool = maybe_unordered(a, b, p);
    0xa0..0xa8 | 0xb0..0xb8 => i16 Int32 Compare (a: i16, b: i16, p: u32) -> bool = ordered(a, b, p);
    0xa8..0xb0 | 0xb8..0xc0 => u16 Int32 Compare (a: u16, b: u16, p: u32) -> bool = ordered(a, b, p);
    0xc0..0xc8 | 0xd0..0xd8 => i32 Int32 Compare (a: i32, b: i32, p: u32) -> bool = ordered(a, b, p);
    0xc8..0xd0 | 0xd8..0xe0 => u32 Int32 Compare (a: u32, b: u32, p: u32) -> bool = ordered(a, b, p);
    0xe0..0xe8 | 0xf0..0xf8 => i64 Int64 Compare (a: i64, b: i64, p: u32) -> bool = ordered(a, b, p);
    0xe8..0xf0 | 0xf8..0x100 => u64 Int64 Compare (a: u64, b: u64, p: u32) -> bool = ordered(a, b, p);
}

/// The start of a comparison's name, whose end is in the table, and whether it also writes EXEC.
pub fn comparison_name(opcode: u32) -> ([&'static str; 2], bool) {
    const FLOAT: [&str; 16] = [
        "f_", "lt_", "eq_", "le_", "gt_", "lg_", "ge_", "o_", "u_", "nge_", "nlg_", "ngt_", "nle_", "neq_", "nlt_",
        "tru_",
    ];
    const INTEGER: [&str; 8] = ["f_", "lt_", "eq_", "le_", "gt_", "ne_", "ge_", "t_"];
    let (predicate, exec_bit) = match opcode {
        ..0x20 => ("class_", 1),
        0x20..0x80 => (FLOAT[opcode as usize % 16], 0x10),
        _ => (INTEGER[opcode as usize % 8], 0x10),
    };
    let writes_exec = opcode & exec_bit != 0;
    ([if writes_exec { "v_cmpx_" } else { "v_cmp_" }, predicate], writes_exec)
}
