//! The scalar ALU. A `bool` is SCC. An operand past the encoding's sources is the destination's old value.

use super::math::{bit_field, first_bit_high, first_bit_low, first_bit_unlike_sign};
use super::operations;

/// Most bit operations set SCC when the result is not zero.
fn tested<T: Default + PartialEq>(value: T) -> (T, bool) {
    let nonzero = value != T::default();
    (value, nonzero)
}

fn carried(sum: u64) -> (u32, bool) {
    (sum as u32, sum >> 32 != 0)
}

/// `field` has the offset in its low bits and the width from bit 16.
fn extract(value: i128, offset_mask: u32, field: u32, signed: bool) -> u64 {
    bit_field(value, field & offset_mask, (field >> 16 & 0x7f).min(64), signed)
}

operations! {
    pub fn sop2 -> ScalarKernel;
    0 => s_add_u32 Salu (a: u32, b: u32) -> (u32, bool) = a.overflowing_add(b);
    1 => s_sub_u32 Salu (a: u32, b: u32) -> (u32, bool) = a.overflowing_sub(b);
    2 => s_add_i32 Salu (a: i32, b: i32) -> (i32, bool) = a.overflowing_add(b);
    3 => s_sub_i32 Salu (a: i32, b: i32) -> (i32, bool) = a.overflowing_sub(b);
    4 => s_addc_u32 Salu (a: u32, b: u32, c: bool) -> (u32, bool) = carried(a as u64 + b as u64 + c as u64);
    5 => s_subb_u32 Salu (a: u32, b: u32, c: bool) -> (u32, bool) = carried((a as i64 - b as i64 - c as i64) as u64);
    6 => s_min_i32 Salu (a: i32, b: i32) -> (i32, bool) = (a.min(b), a < b);
    7 => s_min_u32 Salu (a: u32, b: u32) -> (u32, bool) = (a.min(b), a < b);
    8 => s_max_i32 Salu (a: i32, b: i32) -> (i32, bool) = (a.max(b), a > b);
    9 => s_max_u32 Salu (a: u32, b: u32) -> (u32, bool) = (a.max(b), a > b);
    10 => s_cselect_b32 Salu (a: u32, b: u32, c: bool) -> u32 = if c { a } else { b };
    11 => s_cselect_b64 Salu (a: u64, b: u64, c: bool) -> u64 = if c { a } else { b };
    12 => s_and_b32 Salu (a: u32, b: u32) -> (u32, bool) = tested(a & b);
    13 => s_and_b64 Salu (a: u64, b: u64) -> (u64, bool) = tested(a & b);
    14 => s_or_b32 Salu (a: u32, b: u32) -> (u32, bool) = tested(a | b);
    15 => s_or_b64 Salu (a: u64, b: u64) -> (u64, bool) = tested(a | b);
    16 => s_xor_b32 Salu (a: u32, b: u32) -> (u32, bool) = tested(a ^ b);
    17 => s_xor_b64 Salu (a: u64, b: u64) -> (u64, bool) = tested(a ^ b);
    18 => s_andn2_b32 Salu (a: u32, b: u32) -> (u32, bool) = tested(a & !b);
    19 => s_andn2_b64 Salu (a: u64, b: u64) -> (u64, bool) = tested(a & !b);
    20 => s_orn2_b32 Salu (a: u32, b: u32) -> (u32, bool) = tested(a | !b);
    21 => s_orn2_b64 Salu (a: u64, b: u64) -> (u64, bool) = tested(a | !b);
    22 => s_nand_b32 Salu (a: u32, b: u32) -> (u32, bool) = tested(!(a & b));
    23 => s_nand_b64 Salu (a: u64, b: u64) -> (u64, bool) = tested(!(a & b));
    24 => s_nor_b32 Salu (a: u32, b: u32) -> (u32, bool) = tested(!(a | b));
    25 => s_nor_b64 Salu (a: u64, b: u64) -> (u64, bool) = tested(!(a | b));
    26 => s_xnor_b32 Salu (a: u32, b: u32) -> (u32, bool) = tested(!(a ^ b));
    27 => s_xnor_b64 Salu (a: u64, b: u64) -> (u64, bool) = tested(!(a ^ b));
    28 => s_lshl_b32 Salu (a: u32, b: u32) -> (u32, bool) = tested(a.wrapping_shl(b));
    29 => s_lshl_b64 Salu (a: u64, b: u32) -> (u64, bool) = tested(a.wrapping_shl(b));
    30 => s_lshr_b32 Salu (a: u32, b: u32) -> (u32, bool) = tested(a.wrapping_shr(b));
    31 => s_lshr_b64 Salu (a: u64, b: u32) -> (u64, bool) = tested(a.wrapping_shr(b));
    32 => s_ashr_i32 Salu (a: i32, b: u32) -> (i32, bool) = tested(a.wrapping_shr(b));
    33 => s_ashr_i64 Salu (a: i64, b: u32) -> (i64, bool) = tested(a.wrapping_shr(b));
    34 => s_bfm_b32 Salu (a: u32, b: u32) -> u32 = (1u32.wrapping_shl(a) - 1).wrapping_shl(b);
    35 => s_bfm_b64 Salu (a: u32, b: u32) -> u64 = (1u64.wrapping_shl(a) - 1).wrapping_shl(b);
    36 => s_mul_i32 Salu (a: u32, b: u32) -> u32 = a.wrapping_mul(b);
    37 => s_bfe_u32 Salu (a: u32, b: u32) -> (u32, bool) = tested(extract(a.into(), 31, b, false) as u32);
    38 => s_bfe_i32 Salu (a: i32, b: u32) -> (u32, bool) = tested(extract(a.into(), 31, b, true) as u32);
    39 => s_bfe_u64 Salu (a: u64, b: u32) -> (u64, bool) = tested(extract(a.into(), 63, b, false));
    40 => s_bfe_i64 Salu (a: i64, b: u32) -> (u64, bool) = tested(extract(a.into(), 63, b, true));
    42 => s_absdiff_i32 Salu (a: i32, b: i32) -> (i32, bool) = tested(a.wrapping_sub(b).wrapping_abs());
    44 => s_mul_hi_u32 Salu (a: u32, b: u32) -> u32 = ((a as u64 * b as u64) >> 32) as u32;
    45 => s_mul_hi_i32 Salu (a: i32, b: i32) -> i32 = ((a as i64 * b as i64) >> 32) as i32;
    46 => s_lshl1_add_u32 Salu (a: u32, b: u32) -> (u32, bool) = carried(a as u64 * 2 + b as u64);
    47 => s_lshl2_add_u32 Salu (a: u32, b: u32) -> (u32, bool) = carried(a as u64 * 4 + b as u64);
    48 => s_lshl3_add_u32 Salu (a: u32, b: u32) -> (u32, bool) = carried(a as u64 * 8 + b as u64);
    49 => s_lshl4_add_u32 Salu (a: u32, b: u32) -> (u32, bool) = carried(a as u64 * 16 + b as u64);
    50 => s_pack_ll_b32_b16 Salu (a: u32, b: u32) -> u32 = a & 0xffff | b << 16;
    51 => s_pack_lh_b32_b16 Salu (a: u32, b: u32) -> u32 = a & 0xffff | b & 0xffff_0000;
    52 => s_pack_hh_b32_b16 Salu (a: u32, b: u32) -> u32 = a >> 16 | b & 0xffff_0000;
}

// `k` is the sign-extended immediate.
operations! {
    pub fn sopk -> ScalarKernel;
    0 => s_movk_i32 Salu (k: i32) -> i32 = k;
    1 => s_cmovk_i32 Salu (k: i32, d: i32, c: bool) -> i32 = if c { k } else { d };
    2 => s_cmpk_eq_i32 Salu (k: i32, d: i32) -> bool = d == k;
    3 => s_cmpk_lg_i32 Salu (k: i32, d: i32) -> bool = d != k;
    4 => s_cmpk_gt_i32 Salu (k: i32, d: i32) -> bool = d > k;
    5 => s_cmpk_ge_i32 Salu (k: i32, d: i32) -> bool = d >= k;
    6 => s_cmpk_lt_i32 Salu (k: i32, d: i32) -> bool = d < k;
    7 => s_cmpk_le_i32 Salu (k: i32, d: i32) -> bool = d <= k;
    8 => s_cmpk_eq_u32 Salu (k: u16, d: u32) -> bool = d == k.into();
    9 => s_cmpk_lg_u32 Salu (k: u16, d: u32) -> bool = d != k.into();
    10 => s_cmpk_gt_u32 Salu (k: u16, d: u32) -> bool = d > k.into();
    11 => s_cmpk_ge_u32 Salu (k: u16, d: u32) -> bool = d >= k.into();
    12 => s_cmpk_lt_u32 Salu (k: u16, d: u32) -> bool = d < k.into();
    13 => s_cmpk_le_u32 Salu (k: u16, d: u32) -> bool = d <= k.into();
    14 => s_addk_i32 Salu (k: i32, d: i32) -> (i32, bool) = d.overflowing_add(k);
    15 => s_mulk_i32 Salu (k: i32, d: i32) -> i32 = d.wrapping_mul(k);
}

operations! {
    pub fn sop1 -> ScalarKernel;
    0 => s_mov_b32 Salu (a: u32) -> u32 = a;
    1 => s_mov_b64 Salu (a: u64) -> u64 = a;
    2 => s_cmov_b32 Salu (a: u32, d: u32, c: bool) -> u32 = if c { a } else { d };
    3 => s_cmov_b64 Salu (a: u64, d: u64, c: bool) -> u64 = if c { a } else { d };
    4 => s_not_b32 Salu (a: u32) -> (u32, bool) = tested(!a);
    5 => s_not_b64 Salu (a: u64) -> (u64, bool) = tested(!a);
    8 => s_brev_b32 Salu (a: u32) -> u32 = a.reverse_bits();
    9 => s_brev_b64 Salu (a: u64) -> u64 = a.reverse_bits();
    10 => s_bcnt0_i32_b32 Salu (a: u32) -> (u32, bool) = tested(a.count_zeros());
    11 => s_bcnt0_i32_b64 Salu (a: u64) -> (u32, bool) = tested(a.count_zeros());
    12 => s_bcnt1_i32_b32 Salu (a: u32) -> (u32, bool) = tested(a.count_ones());
    13 => s_bcnt1_i32_b64 Salu (a: u64) -> (u32, bool) = tested(a.count_ones());
    14 => s_ff0_i32_b32 Salu (a: u32) -> u32 = first_bit_low((!a).into());
    15 => s_ff0_i32_b64 Salu (a: u64) -> u32 = first_bit_low(!a);
    16 => s_ff1_i32_b32 Salu (a: u32) -> u32 = first_bit_low(a.into());
    17 => s_ff1_i32_b64 Salu (a: u64) -> u32 = first_bit_low(a);
    18 => s_flbit_i32_b32 Salu (a: u32) -> u32 = first_bit_high(u64::from(a) << 32);
    19 => s_flbit_i32_b64 Salu (a: u64) -> u32 = first_bit_high(a);
    20 => s_flbit_i32 Salu (a: i32) -> u32 = first_bit_unlike_sign(a);
    21 => s_flbit_i32_i64 Salu (a: i64) -> u32 = first_bit_high((a ^ a >> 63) as u64);
    22 => s_sext_i32_i8 Salu (a: u32) -> i32 = (a as i8).into();
    23 => s_sext_i32_i16 Salu (a: u32) -> i32 = (a as i16).into();
    24 => s_bitset0_b32 Salu (a: u32, d: u32) -> u32 = d & !1u32.wrapping_shl(a);
    25 => s_bitset0_b64 Salu (a: u32, d: u64) -> u64 = d & !1u64.wrapping_shl(a);
    26 => s_bitset1_b32 Salu (a: u32, d: u32) -> u32 = d | 1u32.wrapping_shl(a);
    27 => s_bitset1_b64 Salu (a: u32, d: u64) -> u64 = d | 1u64.wrapping_shl(a);
    32 => s_and_saveexec_b64 Salu SaveExec (a: u64, exec: u64) -> (u64, bool) = tested(a & exec);
    33 => s_or_saveexec_b64 Salu SaveExec (a: u64, exec: u64) -> (u64, bool) = tested(a | exec);
    34 => s_xor_saveexec_b64 Salu SaveExec (a: u64, exec: u64) -> (u64, bool) = tested(a ^ exec);
    35 => s_andn2_saveexec_b64 Salu SaveExec (a: u64, exec: u64) -> (u64, bool) = tested(a & !exec);
    36 => s_orn2_saveexec_b64 Salu SaveExec (a: u64, exec: u64) -> (u64, bool) = tested(a | !exec);
    37 => s_nand_saveexec_b64 Salu SaveExec (a: u64, exec: u64) -> (u64, bool) = tested(!(a & exec));
    38 => s_nor_saveexec_b64 Salu SaveExec (a: u64, exec: u64) -> (u64, bool) = tested(!(a | exec));
    39 => s_xnor_saveexec_b64 Salu SaveExec (a: u64, exec: u64) -> (u64, bool) = tested(!(a ^ exec));
    48 => s_abs_i32 Salu (a: i32) -> (i32, bool) = tested(a.wrapping_abs());
    51 => s_andn1_saveexec_b64 Salu SaveExec (a: u64, exec: u64) -> (u64, bool) = tested(!a & exec);
    52 => s_orn1_saveexec_b64 Salu SaveExec (a: u64, exec: u64) -> (u64, bool) = tested(!a | exec);
    53 => s_andn1_wrexec_b64 Salu WriteExec (a: u64, exec: u64) -> (u64, bool) = tested(!a & exec);
    54 => s_andn2_wrexec_b64 Salu WriteExec (a: u64, exec: u64) -> (u64, bool) = tested(a & !exec);
}

operations! {
    pub fn sopc -> ScalarKernel;
    0 => s_cmp_eq_i32 Salu (a: i32, b: i32) -> bool = a == b;
    1 => s_cmp_lg_i32 Salu (a: i32, b: i32) -> bool = a != b;
    2 => s_cmp_gt_i32 Salu (a: i32, b: i32) -> bool = a > b;
    3 => s_cmp_ge_i32 Salu (a: i32, b: i32) -> bool = a >= b;
    4 => s_cmp_lt_i32 Salu (a: i32, b: i32) -> bool = a < b;
    5 => s_cmp_le_i32 Salu (a: i32, b: i32) -> bool = a <= b;
    6 => s_cmp_eq_u32 Salu (a: u32, b: u32) -> bool = a == b;
    7 => s_cmp_lg_u32 Salu (a: u32, b: u32) -> bool = a != b;
    8 => s_cmp_gt_u32 Salu (a: u32, b: u32) -> bool = a > b;
    9 => s_cmp_ge_u32 Salu (a: u32, b: u32) -> bool = a >= b;
    10 => s_cmp_lt_u32 Salu (a: u32, b: u32) -> bool = a < b;
    11 => s_cmp_le_u32 Salu (a: u32, b: u32) -> bool = a <= b;
    12 => s_bitcmp0_b32 Salu (a: u32, b: u32) -> bool = a.wrapping_shr(b) & 1 == 0;
    13 => s_bitcmp1_b32 Salu (a: u32, b: u32) -> bool = a.wrapping_shr(b) & 1 == 1;
    14 => s_bitcmp0_b64 Salu (a: u64, b: u32) -> bool = a.wrapping_shr(b) & 1 == 0;
    15 => s_bitcmp1_b64 Salu (a: u64, b: u32) -> bool = a.wrapping_shr(b) & 1 == 1;
    18 => s_cmp_eq_u64 Salu (a: u64, b: u64) -> bool = a == b;
    19 => s_cmp_lg_u64 Salu (a: u64, b: u64) -> bool = a != b;
}
