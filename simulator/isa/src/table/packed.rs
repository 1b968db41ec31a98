//! Operations on pairs, dot products and moves to and from the accumulation registers.

use half::f16;

use super::math::{Float, dot, dot_halves, fma_half, in_single2, pairwise, to_half};
use super::operations;

#[inline(always)]
fn multiply_add(a: [u16; 2], b: [u16; 2], c: [u16; 2]) -> [u16; 2] {
    pairwise(pairwise(a, b, u16::wrapping_mul), c, u16::wrapping_add)
}

fn halves(a: [f16; 2], b: [f16; 2], operation: fn(f32, f32) -> f32) -> [f16; 2] {
    pairwise(a, b, |a, b| in_single2(a, b, operation))
}

fn fma_halves(a: [f16; 2], b: [f16; 2], c: [f16; 2]) -> [f16; 2] {
    [fma_half(a[0], b[0], c[0]), fma_half(a[1], b[1], c[1])]
}

operations! {
    pub fn table -> VectorKernel;
    0x13c => v_pk_fmac_f16 FmaF16 (a: [f16; 2], b: [f16; 2], c: [f16; 2]) -> [f16; 2] = fma_halves(a, b, c);
    0x380 => v_pk_mad_i16 Int32 (a: [u16; 2], b: [u16; 2], c: [u16; 2]) -> [u16; 2] = multiply_add(a, b, c);
    0x381 => v_pk_mul_lo_u16 Int32 (a: [u16; 2], b: [u16; 2]) -> [u16; 2] = pairwise(a, b, u16::wrapping_mul);
    0x382 => v_pk_add_i16 Int32 (a: [i16; 2], b: [i16; 2]) -> [i16; 2] = pairwise(a, b, i16::wrapping_add);
    0x383 => v_pk_sub_i16 Int32 (a: [i16; 2], b: [i16; 2]) -> [i16; 2] = pairwise(a, b, i16::wrapping_sub);
    0x384 => v_pk_lshlrev_b16 Int32 (a: [u16; 2], b: [u16; 2]) -> [u16; 2] = pairwise(a, b, |a, b| b << (a & 15));
    0x385 => v_pk_lshrrev_b16 Int32 (a: [u16; 2], b: [u16; 2]) -> [u16; 2] = pairwise(a, b, |a, b| b >> (a & 15));
    0x386 => v_pk_ashrrev_i16 Int32 (a: [i16; 2], b: [i16; 2]) -> [i16; 2] = pairwise(a, b, |a, b| b >> (a & 15));
    0x387 => v_pk_max_i16 Int32 (a: [i16; 2], b: [i16; 2]) -> [i16; 2] = pairwise(a, b, i16::max);
    0x388 => v_pk_min_i16 Int32 (a: [i16; 2], b: [i16; 2]) -> [i16; 2] = pairwise(a, b, i16::min);
    0x389 => v_pk_mad_u16 Int32 (a: [u16; 2], b: [u16; 2], c: [u16; 2]) -> [u16; 2] = multiply_add(a, b, c);
    0x38a => v_pk_add_u16 Int32 (a: [u16; 2], b: [u16; 2]) -> [u16; 2] = pairwise(a, b, u16::wrapping_add);
    0x38b => v_pk_sub_u16 Int32 (a: [u16; 2], b: [u16; 2]) -> [u16; 2] = pairwise(a, b, u16::wrapping_sub);
    0x38c => v_pk_max_u16 Int32 (a: [u16; 2], b: [u16; 2]) -> [u16; 2] = pairwise(a, b, u16::max);
    0x38d => v_pk_min_u16 Int32 (a: [u16; 2], b: [u16; 2]) -> [u16; 2] = pairwise(a, b, u16::min);
    0x38e => v_pk_fma_f16 FmaF16 (a: [f16; 2], b: [f16; 2], c: [f16; 2]) -> [f16; 2] = fma_halves(a, b, c);
    0x38f => v_pk_add_f16 AddF16 (a: [f16; 2], b: [f16; 2]) -> [f16; 2] = halves(a, b, |a, b| a + b);
    0x390 => v_pk_mul_f16 MulF16 (a: [f16; 2], b: [f16; 2]) -> [f16; 2] = halves(a, b, |a, b| a * b);
    0x391 => v_pk_min_f16 OtherValu (a: [f16; 2], b: [f16; 2]) -> [f16; 2] = halves(a, b, f32::lesser);
    0x392 => v_pk_max_f16 OtherValu (a: [f16; 2], b: [f16; 2]) -> [f16; 2] = halves(a, b, f32::greater);
    0x3a0 => v_fma_mix_f32 FmaF32 Mixed (a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
    0x3a1 => v_fma_mixlo_f16 FmaF32 Mixed (a: f32, b: f32, c: f32) -> f16 = to_half(a.mul_add(b, c));
    0x3a2 => v_fma_mixhi_f16 FmaF32 MixedHigh (a: f32, b: f32, c: f32) -> f16 = to_half(a.mul_add(b, c));
    0x3a3 => v_dot2_f32_f16 FmaF16 (a: [f16; 2], b: [f16; 2], c: f32) -> f32 = dot_halves(a, b, c);
    0x3a6 => v_dot2_i32_i16 Int32 (a: [u16; 2], b: [u16; 2], c: i32) -> i32 =
        dot(bytemuck::cast(a), bytemuck::cast(b), c.into(), 16, true) as i32;
    0x3a7 => v_dot2_u32_u16 Int32 (a: [u16; 2], b: [u16; 2], c: u32) -> u32 =
        dot(bytemuck::cast(a), bytemuck::cast(b), c.into(), 16, false) as u32;
    0x3a8 => v_dot4_i32_i8 Int32 (a: u32, b: u32, c: i32) -> i32 = dot(a, b, c.into(), 8, true) as i32;
    0x3a9 => v_dot4_u32_u8 Int32 (a: u32, b: u32, c: u32) -> u32 = dot(a, b, c.into(), 8, false) as u32;
    0x3aa => v_dot8_i32_i4 Int32 (a: u32, b: u32, c: i32) -> i32 = dot(a, b, c.into(), 4, true) as i32;
    0x3ab => v_dot8_u32_u4 Int32 (a: u32, b: u32, c: u32) -> u32 = dot(a, b, c.into(), 4, false) as u32;
    0x3b0 => v_pk_fma_f32 FmaF32 (a: [f32; 2], b: [f32; 2], c: [f32; 2]) -> [f32; 2] =
        [a[0].mul_add(b[0], c[0]), a[1].mul_add(b[1], c[1])];
    0x3b1 => v_pk_mul_f32 MulF32 (a: [f32; 2], b: [f32; 2]) -> [f32; 2] = pairwise(a, b, |a, b| a * b);
    0x3b2 => v_pk_add_f32 AddF32 (a: [f32; 2], b: [f32; 2]) -> [f32; 2] = pairwise(a, b, |a, b| a + b);
    0x3b3 => v_pk_mov_b32 OtherValu (a: [u32; 2], b: [u32; 2]) -> [u32; 2] = [a[0], b[0]];
    0x3d8 => v_accvgpr_read_b32 OtherValu AccumulationRead (a: u32) -> u32 = a;
    0x3d9 => v_accvgpr_write_b32 OtherValu AccumulationWrite (a: u32) -> u32 = a;
}
