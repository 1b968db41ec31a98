//! Vector floating point and conversions. The third operand of a two-source encoding is the destination's old value.

use half::f16;

use super::math::{
    Float, cos_turns, dot_halves, flush, fma_half, from_half, in_single, in_single2, mad, mad_half, sin_turns, to_half,
    to_half_towards_zero, two_over_pi_segment,
};
use super::operations;

fn fix_up_half(quotient: f16, denominator: f16, numerator: f16) -> f16 {
    to_half(from_half(quotient).fix_up_division(from_half(denominator), from_half(numerator)))
}

fn of_three_halves(a: f16, b: f16, c: f16, choose: fn(f32, f32, f32) -> f32) -> f16 {
    to_half(choose(from_half(a), from_half(b), from_half(c)))
}

operations! {
    pub fn table -> VectorKernel;
    0x101 => v_add_f32 AddF32 (a: f32, b: f32) -> f32 = a + b;
    0x102 => v_sub_f32 AddF32 (a: f32, b: f32) -> f32 = a - b;
    0x103 => v_subrev_f32 AddF32 (a: f32, b: f32) -> f32 = b - a;
    0x104 => v_fmac_f64 FmaF64 (a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c);
    0x105 => v_mul_f32 MulF32 (a: f32, b: f32) -> f32 = a * b;
    0x10a => v_min_f32 OtherValu (a: f32, b: f32) -> f32 = a.lesser(b);
    0x10b => v_max_f32 OtherValu (a: f32, b: f32) -> f32 = a.greater(b);
    0x116 if Gfx90a => v_mac_f32 FmaF32 (a: f32, b: f32, c: f32) -> f32 = mad(a, b, c);
    0x117 if Gfx90a => v_madmk_f32 FmaF32 LiteralFactor (a: f32, b: f32, c: f32) -> f32 = mad(a, b, c);
    0x118 if Gfx90a => v_madak_f32 FmaF32 LiteralAddend (a: f32, b: f32, c: f32) -> f32 = mad(a, b, c);
    0x117 if Gfx942 => v_fmamk_f32 FmaF32 LiteralFactor (a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
    0x118 if Gfx942 => v_fmaak_f32 FmaF32 LiteralAddend (a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
    0x11f => v_add_f16 AddF16 (a: f16, b: f16) -> f16 = in_single2(a, b, |a, b| a + b);
    0x120 => v_sub_f16 AddF16 (a: f16, b: f16) -> f16 = in_single2(a, b, |a, b| a - b);
    0x121 => v_subrev_f16 AddF16 (a: f16, b: f16) -> f16 = in_single2(a, b, |a, b| b - a);
    0x122 => v_mul_f16 MulF16 (a: f16, b: f16) -> f16 = in_single2(a, b, |a, b| a * b);
    0x123 => v_mac_f16 FmaF16 (a: f16, b: f16, c: f16) -> f16 = mad_half(a, b, c);
    0x124 => v_madmk_f16 FmaF16 LiteralFactor (a: f16, b: f16, c: f16) -> f16 = mad_half(a, b, c);
    0x125 => v_madak_f16 FmaF16 LiteralAddend (a: f16, b: f16, c: f16) -> f16 = mad_half(a, b, c);
    0x12d => v_max_f16 OtherValu (a: f16, b: f16) -> f16 = in_single2(a, b, f32::greater);
    0x12e => v_min_f16 OtherValu (a: f16, b: f16) -> f16 = in_single2(a, b, f32::lesser);
    0x133 => v_ldexp_f16 OtherValu (a: f16, b: i16) -> f16 = to_half(from_half(a).scaled(b.into()));
    0x137 => v_dot2c_f32_f16 FmaF16 (a: [f16; 2], b: [f16; 2], c: f32) -> f32 = dot_halves(a, b, c);
    0x13b => v_fmac_f32 FmaF32 (a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);

    0x143 => v_cvt_i32_f64 Convert (a: f64) -> i32 = a as i32;
    0x144 => v_cvt_f64_i32 Convert (a: i32) -> f64 = a.into();
    0x145 => v_cvt_f32_i32 Convert (a: i32) -> f32 = a as f32;
    0x146 => v_cvt_f32_u32 Convert (a: u32) -> f32 = a as f32;
    0x147 => v_cvt_u32_f32 Convert (a: f32) -> u32 = a as u32;
    0x148 => v_cvt_i32_f32 Convert (a: f32) -> i32 = a as i32;
    0x14a => v_cvt_f16_f32 Convert (a: f32) -> f16 = to_half(a);
    0x14b => v_cvt_f32_f16 Convert (a: f16) -> f32 = from_half(a);
    0x14c => v_cvt_rpi_i32_f32 Convert (a: f32) -> i32 = (f64::from(a) + 0.5).floor() as i32;
    0x14d => v_cvt_flr_i32_f32 Convert (a: f32) -> i32 = a.floor() as i32;
    0x14f => v_cvt_f32_f64 Convert (a: f64) -> f32 = a as f32;
    0x150 => v_cvt_f64_f32 Convert (a: f32) -> f64 = a.into();
    0x151 => v_cvt_f32_ubyte0 Convert (a: u32) -> f32 = (a as u8).into();
    0x152 => v_cvt_f32_ubyte1 Convert (a: u32) -> f32 = ((a >> 8) as u8).into();
    0x153 => v_cvt_f32_ubyte2 Convert (a: u32) -> f32 = ((a >> 16) as u8).into();
    0x154 => v_cvt_f32_ubyte3 Convert (a: u32) -> f32 = ((a >> 24) as u8).into();
    0x155 => v_cvt_u32_f64 Convert (a: f64) -> u32 = a as u32;
    0x156 => v_cvt_f64_u32 Convert (a: u32) -> f64 = a.into();
    0x157 => v_trunc_f64 OtherValu (a: f64) -> f64 = a.trunc();
    0x158 => v_ceil_f64 OtherValu (a: f64) -> f64 = a.ceil();
    0x159 => v_rndne_f64 OtherValu (a: f64) -> f64 = a.round_ties_even();
    0x15a => v_floor_f64 OtherValu (a: f64) -> f64 = a.floor();
    0x15b => v_fract_f32 OtherValu (a: f32) -> f32 = a.fraction();
    0x15c => v_trunc_f32 OtherValu (a: f32) -> f32 = a.trunc();
    0x15d => v_ceil_f32 OtherValu (a: f32) -> f32 = a.ceil();
    0x15e => v_rndne_f32 OtherValu (a: f32) -> f32 = a.round_ties_even();
    0x15f => v_floor_f32 OtherValu (a: f32) -> f32 = a.floor();
    0x160 => v_exp_f32 TransF32 (a: f32) -> f32 = flush(a.exp2());
    0x161 => v_log_f32 TransF32 (a: f32) -> f32 = flush(a).log2();
    0x162 => v_rcp_f32 TransF32 (a: f32) -> f32 = flush(flush(a).recip());
    0x163 => v_rcp_iflag_f32 TransF32 (a: f32) -> f32 = flush(flush(a).recip());
    0x164 => v_rsq_f32 TransF32 (a: f32) -> f32 = f64::from(flush(a)).sqrt().recip() as f32;
    0x165 => v_rcp_f64 TransF64 (a: f64) -> f64 = a.recip();
    0x166 => v_rsq_f64 TransF64 (a: f64) -> f64 = a.sqrt().recip();
    0x167 => v_sqrt_f32 TransF32 (a: f32) -> f32 = flush(a).sqrt();
    0x168 => v_sqrt_f64 TransF64 (a: f64) -> f64 = a.sqrt();
    0x169 => v_sin_f32 TransF32 (a: f32) -> f32 = sin_turns(a);
    0x16a => v_cos_f32 TransF32 (a: f32) -> f32 = cos_turns(a);
    0x170 => v_frexp_exp_i32_f64 OtherValu (a: f64) -> i32 = a.mantissa_and_exponent().1;
    0x171 => v_frexp_mant_f64 OtherValu (a: f64) -> f64 = a.mantissa_and_exponent().0;
    0x172 => v_fract_f64 OtherValu (a: f64) -> f64 = a.fraction();
    0x173 => v_frexp_exp_i32_f32 OtherValu (a: f32) -> i32 = a.mantissa_and_exponent().1;
    0x174 => v_frexp_mant_f32 OtherValu (a: f32) -> f32 = a.mantissa_and_exponent().0;
    0x179 => v_cvt_f16_u16 Convert (a: u16) -> f16 = to_half(a.into());
    0x17a => v_cvt_f16_i16 Convert (a: i16) -> f16 = to_half(a.into());
    0x17b => v_cvt_u16_f16 Convert (a: f16) -> u16 = from_half(a) as u16;
    0x17c => v_cvt_i16_f16 Convert (a: f16) -> i16 = from_half(a) as i16;
    0x17d => v_rcp_f16 TransF16 (a: f16) -> f16 = in_single(a, f32::recip);
    0x17e => v_sqrt_f16 TransF16 (a: f16) -> f16 = in_single(a, f32::sqrt);
    0x17f => v_rsq_f16 TransF16 (a: f16) -> f16 = in_single(a, |a| a.sqrt().recip());
    0x180 => v_log_f16 TransF16 (a: f16) -> f16 = in_single(a, f32::log2);
    0x181 => v_exp_f16 TransF16 (a: f16) -> f16 = in_single(a, f32::exp2);
    0x182 => v_frexp_mant_f16 OtherValu (a: f16) -> f16 = in_single(a, |a| a.mantissa_and_exponent().0);
    0x183 => v_frexp_exp_i16_f16 OtherValu (a: f16) -> i16 = from_half(a).mantissa_and_exponent().1 as i16;
    0x184 => v_floor_f16 OtherValu (a: f16) -> f16 = in_single(a, f32::floor);
    0x185 => v_ceil_f16 OtherValu (a: f16) -> f16 = in_single(a, f32::ceil);
    0x186 => v_trunc_f16 OtherValu (a: f16) -> f16 = in_single(a, f32::trunc);
    0x187 => v_rndne_f16 OtherValu (a: f16) -> f16 = in_single(a, f32::round_ties_even);
    0x188 => v_fract_f16 OtherValu (a: f16) -> f16 = in_single(a, |a| a.fraction().clamp(0.0, 2047.0 / 2048.0));
    0x189 => v_sin_f16 TransF16 (a: f16) -> f16 = in_single(a, sin_turns);
    0x18a => v_cos_f16 TransF16 (a: f16) -> f16 = in_single(a, cos_turns);

    0x1c1 if Gfx90a => v_mad_f32 FmaF32 (a: f32, b: f32, c: f32) -> f32 = mad(a, b, c);
    0x1cb => v_fma_f32 FmaF32 (a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
    0x1cc => v_fma_f64 FmaF64 (a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c);
    0x1d0 => v_min3_f32 OtherValu (a: f32, b: f32, c: f32) -> f32 = a.lesser(b).lesser(c);
    0x1d3 => v_max3_f32 OtherValu (a: f32, b: f32, c: f32) -> f32 = a.greater(b).greater(c);
    0x1d6 => v_med3_f32 OtherValu (a: f32, b: f32, c: f32) -> f32 = a.middle(b, c);
    0x1de => v_div_fixup_f32 OtherValu (a: f32, b: f32, c: f32) -> f32 = a.fix_up_division(b, c);
    0x1df => v_div_fixup_f64 OtherValu (a: f64, b: f64, c: f64) -> f64 = a.fix_up_division(b, c);
    0x1e0 => v_div_scale_f32 OtherValu (a: f32, b: f32, c: f32) -> (f32, bool) = a.scale_for_division(b, c);
    0x1e1 => v_div_scale_f64 OtherValu (a: f64, b: f64, c: f64) -> (f64, bool) = a.scale_for_division(b, c);
    0x1e2 => v_div_fmas_f32 FmaF32 (a: f32, b: f32, c: f32, scaled: bool) -> f32 = a.finish_division(b, c, scaled);
    0x1e3 => v_div_fmas_f64 FmaF64 (a: f64, b: f64, c: f64, scaled: bool) -> f64 = a.finish_division(b, c, scaled);
    0x1f4 => v_min3_f16 OtherValu (a: f16, b: f16, c: f16) -> f16 = of_three_halves(a, b, c, |a, b, c| a.lesser(b).lesser(c));
    0x1f7 => v_max3_f16 OtherValu (a: f16, b: f16, c: f16) -> f16 = of_three_halves(a, b, c, |a, b, c| a.greater(b).greater(c));
    0x1fa => v_med3_f16 OtherValu (a: f16, b: f16, c: f16) -> f16 = of_three_halves(a, b, c, f32::middle);
    0x203 => v_mad_f16 FmaF16 (a: f16, b: f16, c: f16) -> f16 = mad_half(a, b, c);
    0x206 => v_fma_f16 FmaF16 (a: f16, b: f16, c: f16) -> f16 = fma_half(a, b, c);
    0x207 => v_div_fixup_f16 OtherValu (a: f16, b: f16, c: f16) -> f16 = fix_up_half(a, b, c);
    0x280 => v_add_f64 AddF64 (a: f64, b: f64) -> f64 = a + b;
    0x281 => v_mul_f64 MulF64 (a: f64, b: f64) -> f64 = a * b;
    0x282 => v_min_f64 OtherValu (a: f64, b: f64) -> f64 = a.lesser(b);
    0x283 => v_max_f64 OtherValu (a: f64, b: f64) -> f64 = a.greater(b);
    0x284 => v_ldexp_f64 OtherValu (a: f64, b: i32) -> f64 = a.scaled(b);
    0x288 => v_ldexp_f32 OtherValu (a: f32, b: i32) -> f32 = a.scaled(b);
    0x292 => v_trig_preop_f64 OtherValu (a: f64, b: u32) -> f64 = two_over_pi_segment(a, b);
    0x296 => v_cvt_pkrtz_f16_f32 Convert (a: f32, b: f32) -> [f16; 2] = [a, b].map(to_half_towards_zero);
    0x2a0 => v_pack_b32_f16 OtherValu (a: f16, b: f16) -> [f16; 2] = [a, b];
    0x2a1 => v_mul_legacy_f32 MulF32 (a: f32, b: f32) -> f32 = if a == 0.0 || b == 0.0 { 0.0 } else { a * b };
}
