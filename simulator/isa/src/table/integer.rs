//! Vector moves and integer arithmetic. A `bool` is the lane's bit of VCC or of another mask.
//! The third operand of a two-source encoding is the destination's old value.

use super::math::{dot, first_bit_high, first_bit_low, first_bit_unlike_sign, median, pairwise, sum_of_differences};
use super::operations;

#[inline(always)]
fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let partial = a.wrapping_add(b);
    let sum = partial.wrapping_add(carry.into());
    (sum, (partial < a) | (sum < partial))
}

#[inline(always)]
fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (a.wrapping_sub(b).wrapping_sub(borrow.into()), (a < b) | (a == b) & borrow)
}

#[inline(always)]
fn multiply_add_wide(a: u32, b: u32, c: u64) -> (u64, bool) {
    let sum = (a as u64 * b as u64).wrapping_add(c);
    (sum, sum < c)
}

#[inline(always)]
fn product_i24(a: i32, b: i32) -> i64 {
    (a << 8 >> 8) as i64 * (b << 8 >> 8) as i64
}

#[inline(always)]
fn product_u24(a: u32, b: u32) -> u64 {
    (a & 0xff_ffff) as u64 * (b & 0xff_ffff) as u64
}

#[inline(always)]
fn low_bits(count: u32) -> u32 {
    1u32.wrapping_shl(count) - 1
}

#[inline(always)]
fn signed_field(value: i32, offset: u32, width: u32) -> i32 {
    let unused = width.wrapping_neg();
    if width & 31 == 0 { 0 } else { value.wrapping_shr(offset).wrapping_shl(unused).wrapping_shr(unused) }
}

#[inline(always)]
fn funnel_shift(high: u32, low: u32, shift: u32) -> u32 {
    low.wrapping_shr(shift) | (high << 1).wrapping_shl(!shift)
}

#[inline(always)]
fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let byte = |selector: u32| match selector & 0xff {
        index @ 0..8 => (if index < 4 { low } else { high }).wrapping_shr(index * 8) & 0xff,
        index @ 8..12 => ((if index < 10 { low } else { high }).wrapping_shr(index * 16 + 15) & 1) * 0xff,
        12 => 0,
        _ => 0xff,
    };
    byte(selectors) | byte(selectors >> 8) << 8 | byte(selectors >> 16) << 16 | byte(selectors >> 24) << 24
}

fn narrow_i32(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

fn narrow_u32(value: i64) -> u32 {
    value.clamp(0, u32::MAX.into()) as u32
}

operations! {
    pub fn table -> VectorKernel;
    0x100 => v_cndmask_b32 OtherValu (a: u32, b: u32, c: bool) -> u32 = if c { b } else { a };
    0x106 => v_mul_i32_i24 Int32 (a: i32, b: i32) -> i32 = product_i24(a, b) as i32;
    0x107 => v_mul_hi_i32_i24 Int32 (a: i32, b: i32) -> i32 = (product_i24(a, b) >> 32) as i32;
    0x108 => v_mul_u32_u24 Int32 (a: u32, b: u32) -> u32 = product_u24(a, b) as u32;
    0x109 => v_mul_hi_u32_u24 Int32 (a: u32, b: u32) -> u32 = (product_u24(a, b) >> 32) as u32;
    0x10c => v_min_i32 Int32 (a: i32, b: i32) -> i32 = a.min(b);
    0x10d => v_max_i32 Int32 (a: i32, b: i32) -> i32 = a.max(b);
    0x10e => v_min_u32 Int32 (a: u32, b: u32) -> u32 = a.min(b);
    0x10f => v_max_u32 Int32 (a: u32, b: u32) -> u32 = a.max(b);
    0x110 => v_lshrrev_b32 Int32 (a: u32, b: u32) -> u32 = b.wrapping_shr(a);
    0x111 => v_ashrrev_i32 Int32 (a: u32, b: i32) -> i32 = b.wrapping_shr(a);
    0x112 => v_lshlrev_b32 Int32 (a: u32, b: u32) -> u32 = b.wrapping_shl(a);
    0x113 => v_and_b32 Int32 (a: u32, b: u32) -> u32 = a & b;
    0x114 => v_or_b32 Int32 (a: u32, b: u32) -> u32 = a | b;
    0x115 => v_xor_b32 Int32 (a: u32, b: u32) -> u32 = a ^ b;
    0x119 => v_add_co_u32 Int32 (a: u32, b: u32) -> (u32, bool) = add_with_carry(a, b, false);
    0x11a => v_sub_co_u32 Int32 (a: u32, b: u32) -> (u32, bool) = subtract_with_borrow(a, b, false);
    0x11b => v_subrev_co_u32 Int32 (a: u32, b: u32) -> (u32, bool) = subtract_with_borrow(b, a, false);
    0x11c => v_addc_co_u32 Int32 (a: u32, b: u32, c: bool) -> (u32, bool) = add_with_carry(a, b, c);
    0x11d => v_subb_co_u32 Int32 (a: u32, b: u32, c: bool) -> (u32, bool) = subtract_with_borrow(a, b, c);
    0x11e => v_subbrev_co_u32 Int32 (a: u32, b: u32, c: bool) -> (u32, bool) = subtract_with_borrow(b, a, c);
    0x126 => v_add_u16 Int32 (a: u16, b: u16) -> u16 = a.wrapping_add(b);
    0x127 => v_sub_u16 Int32 (a: u16, b: u16) -> u16 = a.wrapping_sub(b);
    0x128 => v_subrev_u16 Int32 (a: u16, b: u16) -> u16 = b.wrapping_sub(a);
    0x129 => v_mul_lo_u16 Int32 (a: u16, b: u16) -> u16 = a.wrapping_mul(b);
    0x12a => v_lshlrev_b16 Int32 (a: u16, b: u16) -> u16 = b << (a & 15);
    0x12b => v_lshrrev_b16 Int32 (a: u16, b: u16) -> u16 = b >> (a & 15);
    0x12c => v_ashrrev_i16 Int32 (a: u16, b: i16) -> i16 = b >> (a & 15);
    0x12f => v_max_u16 Int32 (a: u16, b: u16) -> u16 = a.max(b);
    0x130 => v_max_i16 Int32 (a: i16, b: i16) -> i16 = a.max(b);
    0x131 => v_min_u16 Int32 (a: u16, b: u16) -> u16 = a.min(b);
    0x132 => v_min_i16 Int32 (a: i16, b: i16) -> i16 = a.min(b);
    0x134 => v_add_u32 Int32 (a: u32, b: u32) -> u32 = a.wrapping_add(b);
    0x135 => v_sub_u32 Int32 (a: u32, b: u32) -> u32 = a.wrapping_sub(b);
    0x136 => v_subrev_u32 Int32 (a: u32, b: u32) -> u32 = b.wrapping_sub(a);
    0x138 => v_dot2c_i32_i16 Int32 (a: u32, b: u32, c: i32) -> i32 = dot(a, b, c.into(), 16, true) as i32;
    0x139 => v_dot4c_i32_i8 Int32 (a: u32, b: u32, c: i32) -> i32 = dot(a, b, c.into(), 8, true) as i32;
    0x13a => v_dot8c_i32_i4 Int32 (a: u32, b: u32, c: i32) -> i32 = dot(a, b, c.into(), 4, true) as i32;
    0x13d => v_xnor_b32 Int32 (a: u32, b: u32) -> u32 = !(a ^ b);

    0x141 => v_mov_b32 OtherValu (a: u32) -> u32 = a;
    0x16b => v_not_b32 Int32 (a: u32) -> u32 = !a;
    0x16c => v_bfrev_b32 Int32 (a: u32) -> u32 = a.reverse_bits();
    0x16d => v_ffbh_u32 Int32 (a: u32) -> u32 = first_bit_high(u64::from(a) << 32);
    0x16e => v_ffbl_b32 Int32 (a: u32) -> u32 = first_bit_low(a.into());
    0x16f => v_ffbh_i32 Int32 (a: i32) -> u32 = first_bit_unlike_sign(a);
    0x178 if Gfx942 => v_mov_b64 OtherValu (a: u64) -> u64 = a;
    0x192 => v_accvgpr_mov_b32 OtherValu AccumulationMove (a: u32) -> u32 = a;

    0x1c2 => v_mad_i32_i24 Int32 (a: i32, b: i32, c: i32) -> i32 = (product_i24(a, b) as i32).wrapping_add(c);
    0x1c3 => v_mad_u32_u24 Int32 (a: u32, b: u32, c: u32) -> u32 = (product_u24(a, b) as u32).wrapping_add(c);
    0x1c8 => v_bfe_u32 Int32 (a: u32, b: u32, c: u32) -> u32 = a.wrapping_shr(b) & low_bits(c);
    0x1c9 => v_bfe_i32 Int32 (a: i32, b: u32, c: u32) -> i32 = signed_field(a, b, c);
    0x1ca => v_bfi_b32 Int32 (a: u32, b: u32, c: u32) -> u32 = a & b | !a & c;
    0x1ce => v_alignbit_b32 Int32 (a: u32, b: u32, c: u32) -> u32 = funnel_shift(a, b, c);
    0x1cf => v_alignbyte_b32 Int32 (a: u32, b: u32, c: u32) -> u32 = funnel_shift(a, b, c << 3);
    0x1d1 => v_min3_i32 Int32 (a: i32, b: i32, c: i32) -> i32 = a.min(b).min(c);
    0x1d2 => v_min3_u32 Int32 (a: u32, b: u32, c: u32) -> u32 = a.min(b).min(c);
    0x1d4 => v_max3_i32 Int32 (a: i32, b: i32, c: i32) -> i32 = a.max(b).max(c);
    0x1d5 => v_max3_u32 Int32 (a: u32, b: u32, c: u32) -> u32 = a.max(b).max(c);
    0x1d7 => v_med3_i32 Int32 (a: i32, b: i32, c: i32) -> i32 = median(a, b, c);
    0x1d8 => v_med3_u32 Int32 (a: u32, b: u32, c: u32) -> u32 = median(a, b, c);
    0x1d9 => v_sad_u8 Int32 (a: u32, b: u32, c: u32) -> u32 = sum_of_differences(a, b, 8).wrapping_add(c);
    0x1db => v_sad_u16 Int32 (a: u32, b: u32, c: u32) -> u32 = sum_of_differences(a, b, 16).wrapping_add(c);
    0x1dc => v_sad_u32 Int32 (a: u32, b: u32, c: u32) -> u32 = a.abs_diff(b).wrapping_add(c);
    0x1e8 => v_mad_u64_u32 Int64 (a: u32, b: u32, c: u64) -> (u64, bool) = multiply_add_wide(a, b, c);
    0x1e9 => v_mad_i64_i32 Int64 (a: i32, b: i32, c: i64) -> (i64, bool) = (a as i64 * b as i64).overflowing_add(c);
    0x1eb => v_mad_legacy_u16 Int32 (a: u16, b: u16, c: u16) -> u32 = a.wrapping_mul(b).wrapping_add(c).into();
    0x1ec => v_mad_legacy_i16 Int32 (a: u16, b: u16, c: u16) -> u32 = a.wrapping_mul(b).wrapping_add(c).into();
    0x1ed => v_perm_b32 Int32 (a: u32, b: u32, c: u32) -> u32 = permute_bytes(a, b, c);
    0x1f1 => v_mad_u32_u16 Int32 (a: u16, b: u16, c: u32) -> u32 = (a as u32 * b as u32).wrapping_add(c);
    0x1f2 => v_mad_i32_i16 Int32 (a: i16, b: i16, c: i32) -> i32 = (a as i32 * b as i32).wrapping_add(c);
    0x1f3 => v_xad_u32 Int32 (a: u32, b: u32, c: u32) -> u32 = (a ^ b).wrapping_add(c);
    0x1f5 => v_min3_i16 Int32 (a: i16, b: i16, c: i16) -> i16 = a.min(b).min(c);
    0x1f6 => v_min3_u16 Int32 (a: u16, b: u16, c: u16) -> u16 = a.min(b).min(c);
    0x1f8 => v_max3_i16 Int32 (a: i16, b: i16, c: i16) -> i16 = a.max(b).max(c);
    0x1f9 => v_max3_u16 Int32 (a: u16, b: u16, c: u16) -> u16 = a.max(b).max(c);
    0x1fb => v_med3_i16 Int32 (a: i16, b: i16, c: i16) -> i16 = median(a, b, c);
    0x1fc => v_med3_u16 Int32 (a: u16, b: u16, c: u16) -> u16 = median(a, b, c);
    0x1fd => v_lshl_add_u32 Int32 (a: u32, b: u32, c: u32) -> u32 = a.wrapping_shl(b).wrapping_add(c);
    0x1fe => v_add_lshl_u32 Int32 (a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b).wrapping_shl(c);
    0x1ff => v_add3_u32 Int32 (a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b).wrapping_add(c);
    0x200 => v_lshl_or_b32 Int32 (a: u32, b: u32, c: u32) -> u32 = a.wrapping_shl(b) | c;
    0x201 => v_and_or_b32 Int32 (a: u32, b: u32, c: u32) -> u32 = a & b | c;
    0x202 => v_or3_b32 Int32 (a: u32, b: u32, c: u32) -> u32 = a | b | c;
    0x204 => v_mad_u16 Int32 (a: u16, b: u16, c: u16) -> u16 = a.wrapping_mul(b).wrapping_add(c);
    0x205 => v_mad_i16 Int32 (a: i16, b: i16, c: i16) -> i16 = a.wrapping_mul(b).wrapping_add(c);
    0x208 if Gfx942 => v_lshl_add_u64 Int64 (a: u64, b: u32, c: u64) -> u64 = (a << (b & 7)).wrapping_add(c);
    0x285 => v_mul_lo_u32 Int32 (a: u32, b: u32) -> u32 = a.wrapping_mul(b);
    0x286 => v_mul_hi_u32 Int32 (a: u32, b: u32) -> u32 = ((a as u64 * b as u64) >> 32) as u32;
    0x287 => v_mul_hi_i32 Int32 (a: i32, b: i32) -> i32 = ((a as i64 * b as i64) >> 32) as i32;
    0x28b => v_bcnt_u32_b32 Int32 (a: u32, b: u32) -> u32 = a.count_ones().wrapping_add(b);
    0x28c => v_mbcnt_lo_u32_b32 Int32 LaneNumber (a: u32, b: u32, lane: u32) -> u32 =
        (a & if lane < 32 { low_bits(lane) } else { !0 }).count_ones().wrapping_add(b);
    0x28d => v_mbcnt_hi_u32_b32 Int32 LaneNumber (a: u32, b: u32, lane: u32) -> u32 =
        (a & if lane < 32 { 0 } else { low_bits(lane) }).count_ones().wrapping_add(b);
    0x28f => v_lshlrev_b64 Int64 (a: u32, b: u64) -> u64 = b.wrapping_shl(a);
    0x290 => v_lshrrev_b64 Int64 (a: u32, b: u64) -> u64 = b.wrapping_shr(a);
    0x291 => v_ashrrev_i64 Int64 (a: u32, b: i64) -> i64 = b.wrapping_shr(a);
    0x293 => v_bfm_b32 Int32 (a: u32, b: u32) -> u32 = low_bits(a).wrapping_shl(b);
    0x297 => v_cvt_pk_u16_u32 Convert (a: u32, b: u32) -> [u16; 2] = [a, b].map(|x| x.min(0xffff) as u16);
    0x298 => v_cvt_pk_i16_i32 Convert (a: i32, b: i32) -> [i16; 2] = [a, b].map(|x| x.clamp(-0x8000, 0x7fff) as i16);
    0x29c => v_add_i32 Int32 (a: i32, b: i32) -> i32 = a.wrapping_add(b);
    0x29d => v_sub_i32 Int32 (a: i32, b: i32) -> i32 = a.wrapping_sub(b);
    0x29e => v_add_i16 Int32 (a: i16, b: i16) -> i16 = a.wrapping_add(b);
    0x29f => v_sub_i16 Int32 (a: i16, b: i16) -> i16 = a.wrapping_sub(b);
}

// What the clamp bit makes of an integer operation.
operations! {
    pub fn saturating -> VectorKernel;
    0x119 => v_add_co_u32 Int32 (a: u32, b: u32) -> (u32, bool) = (a.saturating_add(b), a > !b);
    0x11a => v_sub_co_u32 Int32 (a: u32, b: u32) -> (u32, bool) = (a.saturating_sub(b), a < b);
    0x126 => v_add_u16 Int32 (a: u16, b: u16) -> u16 = a.saturating_add(b);
    0x127 => v_sub_u16 Int32 (a: u16, b: u16) -> u16 = a.saturating_sub(b);
    0x128 => v_subrev_u16 Int32 (a: u16, b: u16) -> u16 = b.saturating_sub(a);
    0x134 => v_add_u32 Int32 (a: u32, b: u32) -> u32 = a.saturating_add(b);
    0x135 => v_sub_u32 Int32 (a: u32, b: u32) -> u32 = a.saturating_sub(b);
    0x136 => v_subrev_u32 Int32 (a: u32, b: u32) -> u32 = b.saturating_sub(a);
    0x29c => v_add_i32 Int32 (a: i32, b: i32) -> i32 = a.saturating_add(b);
    0x29d => v_sub_i32 Int32 (a: i32, b: i32) -> i32 = a.saturating_sub(b);
    0x29e => v_add_i16 Int32 (a: i16, b: i16) -> i16 = a.saturating_add(b);
    0x29f => v_sub_i16 Int32 (a: i16, b: i16) -> i16 = a.saturating_sub(b);
    0x382 => v_pk_add_i16 Int32 (a: [i16; 2], b: [i16; 2]) -> [i16; 2] = pairwise(a, b, i16::saturating_add);
    0x383 => v_pk_sub_i16 Int32 (a: [i16; 2], b: [i16; 2]) -> [i16; 2] = pairwise(a, b, i16::saturating_sub);
    0x38a => v_pk_add_u16 Int32 (a: [u16; 2], b: [u16; 2]) -> [u16; 2] = pairwise(a, b, u16::saturating_add);
    0x38b => v_pk_sub_u16 Int32 (a: [u16; 2], b: [u16; 2]) -> [u16; 2] = pairwise(a, b, u16::saturating_sub);
    0x3a6 => v_dot2_i32_i16 Int32 (a: [u16; 2], b: [u16; 2], c: i32) -> i32 =
        narrow_i32(dot(bytemuck::cast(a), bytemuck::cast(b), c.into(), 16, true));
    0x3a7 => v_dot2_u32_u16 Int32 (a: [u16; 2], b: [u16; 2], c: u32) -> u32 =
        narrow_u32(dot(bytemuck::cast(a), bytemuck::cast(b), c.into(), 16, false));
    0x3a8 => v_dot4_i32_i8 Int32 (a: u32, b: u32, c: i32) -> i32 = narrow_i32(dot(a, b, c.into(), 8, true));
    0x3a9 => v_dot4_u32_u8 Int32 (a: u32, b: u32, c: u32) -> u32 = narrow_u32(dot(a, b, c.into(), 8, false));
    0x3aa => v_dot8_i32_i4 Int32 (a: u32, b: u32, c: i32) -> i32 = narrow_i32(dot(a, b, c.into(), 4, true));
    0x3ab => v_dot8_u32_u4 Int32 (a: u32, b: u32, c: u32) -> u32 = narrow_u32(dot(a, b, c.into(), 4, false));
}
