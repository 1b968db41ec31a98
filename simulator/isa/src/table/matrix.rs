//! The dense matrix instructions (MFMA). Each computes D = A × B + C for one or more blocks, over the whole wave.
//!
//! Shapes and cycles are those of AMD's matrix instruction calculator.

use super::Type;
use crate::{Arch, Class};
use Format::*;

/// How the elements of A or B are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    F64,
    F32,
    /// A single, of which only ten bits of the fraction are used.
    Xf32,
    F16,
    Bf16,
    I8,
    /// Four bits of exponent and three of fraction.
    Fp8,
    /// Five bits of exponent and two of fraction.
    Bf8,
}

impl Format {
    /// The type of C and D.
    pub fn sum(self) -> Type {
        match self {
            Self::F64 => Type::F64,
            Self::I8 => Type::Int32,
            _ => Type::F32,
        }
    }

    pub fn class(self) -> Class {
        match self {
            Self::F64 => Class::MatrixF64,
            Self::F32 => Class::MatrixF32,
            Self::Xf32 => Class::MatrixXf32,
            Self::F16 => Class::MatrixF16,
            Self::Bf16 => Class::MatrixBf16,
            Self::I8 => Class::MatrixI8,
            Self::Fp8 | Self::Bf8 => Class::MatrixF8,
        }
    }
}

/// In each block, A is `size` by `depth`, B is `depth` by `size`, and C and D are square.
#[derive(Clone, Copy)]
pub struct Product {
    pub formats: [Format; 2],
    pub size: u8,
    pub depth: u8,
    pub blocks: u8,
    /// How long it occupies a real matrix unit.
    pub cycles: u8,
}

impl Product {
    /// Multiplications and additions.
    pub fn operations(self) -> u64 {
        2 * [self.size, self.size, self.depth, self.blocks].map(u64::from).iter().product::<u64>()
    }
}

/// The opcode, name, formats of A and B, size, depth, blocks and cycles.
type Row = (u32, &'static str, [Format; 2], u8, u8, u8, u8);

static GFX90A: &[Row] = &[
    (0x3c0, "v_mfma_f32_32x32x1f32", [F32, F32], 32, 1, 2, 64),
    (0x3c1, "v_mfma_f32_16x16x1f32", [F32, F32], 16, 1, 4, 32),
    (0x3c2, "v_mfma_f32_4x4x1f32", [F32, F32], 4, 1, 16, 8),
    (0x3c4, "v_mfma_f32_32x32x2f32", [F32, F32], 32, 2, 1, 64),
    (0x3c5, "v_mfma_f32_16x16x4f32", [F32, F32], 16, 4, 1, 32),
    (0x3c8, "v_mfma_f32_32x32x4f16", [F16, F16], 32, 4, 2, 64),
    (0x3c9, "v_mfma_f32_16x16x4f16", [F16, F16], 16, 4, 4, 32),
    (0x3ca, "v_mfma_f32_4x4x4f16", [F16, F16], 4, 4, 16, 8),
    (0x3cc, "v_mfma_f32_32x32x8f16", [F16, F16], 32, 8, 1, 64),
    (0x3cd, "v_mfma_f32_16x16x16f16", [F16, F16], 16, 16, 1, 32),
    (0x3d0, "v_mfma_i32_32x32x4i8", [I8, I8], 32, 4, 2, 64),
    (0x3d1, "v_mfma_i32_16x16x4i8", [I8, I8], 16, 4, 4, 32),
    (0x3d2, "v_mfma_i32_4x4x4i8", [I8, I8], 4, 4, 16, 8),
    (0x3d4, "v_mfma_i32_32x32x8i8", [I8, I8], 32, 8, 1, 64),
    (0x3d5, "v_mfma_i32_16x16x16i8", [I8, I8], 16, 16, 1, 32),
    (0x3e3, "v_mfma_f32_32x32x4bf16_1k", [Bf16, Bf16], 32, 4, 2, 64),
    (0x3e4, "v_mfma_f32_16x16x4bf16_1k", [Bf16, Bf16], 16, 4, 4, 32),
    (0x3e5, "v_mfma_f32_4x4x4bf16_1k", [Bf16, Bf16], 4, 4, 16, 8),
    (0x3e6, "v_mfma_f32_32x32x8bf16_1k", [Bf16, Bf16], 32, 8, 1, 64),
    (0x3e7, "v_mfma_f32_16x16x16bf16_1k", [Bf16, Bf16], 16, 16, 1, 32),
    (0x3e8, "v_mfma_f32_32x32x2bf16", [Bf16, Bf16], 32, 2, 2, 64),
    (0x3e9, "v_mfma_f32_16x16x2bf16", [Bf16, Bf16], 16, 2, 4, 32),
    (0x3eb, "v_mfma_f32_4x4x2bf16", [Bf16, Bf16], 4, 2, 16, 8),
    (0x3ec, "v_mfma_f32_32x32x4bf16", [Bf16, Bf16], 32, 4, 1, 64),
    (0x3ed, "v_mfma_f32_16x16x8bf16", [Bf16, Bf16], 16, 8, 1, 32),
    (0x3ee, "v_mfma_f64_16x16x4f64", [F64, F64], 16, 4, 1, 32),
    (0x3ef, "v_mfma_f64_4x4x4f64", [F64, F64], 4, 4, 4, 16),
];

static GFX942: &[Row] = &[
    (0x3be, "v_mfma_f32_16x16x8_xf32", [Xf32, Xf32], 16, 8, 1, 16),
    (0x3bf, "v_mfma_f32_32x32x4_xf32", [Xf32, Xf32], 32, 4, 1, 32),
    (0x3c0, "v_mfma_f32_32x32x1_2b_f32", [F32, F32], 32, 1, 2, 64),
    (0x3c1, "v_mfma_f32_16x16x1_4b_f32", [F32, F32], 16, 1, 4, 32),
    (0x3c2, "v_mfma_f32_4x4x1_16b_f32", [F32, F32], 4, 1, 16, 8),
    (0x3c4, "v_mfma_f32_32x32x2_f32", [F32, F32], 32, 2, 1, 64),
    (0x3c5, "v_mfma_f32_16x16x4_f32", [F32, F32], 16, 4, 1, 32),
    (0x3c8, "v_mfma_f32_32x32x4_2b_f16", [F16, F16], 32, 4, 2, 64),
    (0x3c9, "v_mfma_f32_16x16x4_4b_f16", [F16, F16], 16, 4, 4, 32),
    (0x3ca, "v_mfma_f32_4x4x4_16b_f16", [F16, F16], 4, 4, 16, 8),
    (0x3cc, "v_mfma_f32_32x32x8_f16", [F16, F16], 32, 8, 1, 32),
    (0x3cd, "v_mfma_f32_16x16x16_f16", [F16, F16], 16, 16, 1, 16),
    (0x3d0, "v_mfma_i32_32x32x4_2b_i8", [I8, I8], 32, 4, 2, 64),
    (0x3d1, "v_mfma_i32_16x16x4_4b_i8", [I8, I8], 16, 4, 4, 32),
    (0x3d2, "v_mfma_i32_4x4x4_16b_i8", [I8, I8], 4, 4, 16, 8),
    (0x3d6, "v_mfma_i32_32x32x16_i8", [I8, I8], 32, 16, 1, 32),
    (0x3d7, "v_mfma_i32_16x16x32_i8", [I8, I8], 16, 32, 1, 16),
    (0x3dd, "v_mfma_f32_32x32x4_2b_bf16", [Bf16, Bf16], 32, 4, 2, 64),
    (0x3de, "v_mfma_f32_16x16x4_4b_bf16", [Bf16, Bf16], 16, 4, 4, 32),
    (0x3df, "v_mfma_f32_4x4x4_16b_bf16", [Bf16, Bf16], 4, 4, 16, 8),
    (0x3e0, "v_mfma_f32_32x32x8_bf16", [Bf16, Bf16], 32, 8, 1, 32),
    (0x3e1, "v_mfma_f32_16x16x16_bf16", [Bf16, Bf16], 16, 16, 1, 16),
    (0x3ee, "v_mfma_f64_16x16x4_f64", [F64, F64], 16, 4, 1, 32),
    (0x3ef, "v_mfma_f64_4x4x4_4b_f64", [F64, F64], 4, 4, 4, 16),
    (0x3f0, "v_mfma_f32_16x16x32_bf8_bf8", [Bf8, Bf8], 16, 32, 1, 16),
    (0x3f1, "v_mfma_f32_16x16x32_bf8_fp8", [Bf8, Fp8], 16, 32, 1, 16),
    (0x3f2, "v_mfma_f32_16x16x32_fp8_bf8", [Fp8, Bf8], 16, 32, 1, 16),
    (0x3f3, "v_mfma_f32_16x16x32_fp8_fp8", [Fp8, Fp8], 16, 32, 1, 16),
    (0x3f4, "v_mfma_f32_32x32x16_bf8_bf8", [Bf8, Bf8], 32, 16, 1, 32),
    (0x3f5, "v_mfma_f32_32x32x16_bf8_fp8", [Bf8, Fp8], 32, 16, 1, 32),
    (0x3f6, "v_mfma_f32_32x32x16_fp8_bf8", [Fp8, Bf8], 32, 16, 1, 32),
    (0x3f7, "v_mfma_f32_32x32x16_fp8_fp8", [Fp8, Fp8], 32, 16, 1, 32),
];

pub fn table(arch: Arch, opcode: u32) -> Option<(&'static str, Product)> {
    let rows = if arch == Arch::Gfx90a { GFX90A } else { GFX942 };
    let &(_, name, formats, size, depth, blocks, cycles) = rows.iter().find(|row| row.0 == opcode)?;
    Some((name, Product { formats, size, depth, blocks, cycles }))
}
