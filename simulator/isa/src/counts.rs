//! Exact counts of what a dispatch executed.

use std::ops::{AddAssign, Index};

/// Each instruction is in exactly one class. A wave's instruction counts once, whatever lanes are active.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `s_nop`, `s_waitcnt`, `s_barrier`, `s_endpgm`, cache control and the like.
    Internal,
    Salu,
    Smem,
    Branch,
    Message,
    Lds,
    BufferRead,
    BufferWrite,
    BufferAtomic,
    /// The flat classes hold `flat_*`, `global_*` and `scratch_*`, which share an encoding.
    FlatRead,
    FlatWrite,
    FlatAtomic,
    /// A vector ALU instruction in none of the classes below, such as a move or a floating-point comparison.
    OtherValu,
    AddF16,
    MulF16,
    FmaF16,
    TransF16,
    AddF32,
    MulF32,
    FmaF32,
    TransF32,
    AddF64,
    MulF64,
    FmaF64,
    TransF64,
    Int32,
    Int64,
    Convert,
    MatrixI8,
    MatrixF8,
    MatrixF16,
    MatrixBf16,
    MatrixXf32,
    MatrixF32,
    MatrixF64,
}

const CLASSES: usize = Class::MatrixF64 as usize + 1;
const FIRST_MATRIX_CLASS: usize = Class::MatrixI8 as usize;

/// Index it by [`Class`] for that class's instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counts {
    pub waves: u64,
    /// The active lanes of every vector ALU instruction, added up.
    pub valu_lanes: u64,
    /// How long the matrix instructions would occupy a real GPU's matrix units.
    pub matrix_cycles: u64,
    matrix_operations: [u64; CLASSES - FIRST_MATRIX_CLASS],
    pub(crate) by_class: [u64; CLASSES],
}

impl Default for Counts {
    fn default() -> Self {
        Self {
            waves: 0,
            valu_lanes: 0,
            matrix_cycles: 0,
            matrix_operations: Default::default(),
            by_class: [0; CLASSES],
        }
    }
}

impl Counts {
    pub fn instructions(&self) -> u64 {
        self.by_class.iter().sum()
    }

    pub fn valu(&self) -> u64 {
        self.by_class[Class::OtherValu as usize..].iter().sum()
    }

    pub fn matrix(&self) -> u64 {
        self.by_class[FIRST_MATRIX_CLASS..].iter().sum()
    }

    /// The multiplications and additions that the instructions of a matrix class made.
    pub fn matrix_operations(&self, class: Class) -> u64 {
        (class as usize).checked_sub(FIRST_MATRIX_CLASS).map_or(0, |index| self.matrix_operations[index])
    }

    pub(crate) fn add_matrix_work(&mut self, class: Class, operations: u64, cycles: u8) {
        self.matrix_operations[class as usize - FIRST_MATRIX_CLASS] += operations;
        self.matrix_cycles += u64::from(cycles);
    }

    pub fn flat(&self) -> u64 {
        self[Class::FlatRead] + self[Class::FlatWrite] + self[Class::FlatAtomic]
    }

    pub fn vmem(&self) -> u64 {
        self.vmem_reads() + self.vmem_writes()
    }

    pub fn vmem_reads(&self) -> u64 {
        self[Class::BufferRead] + self[Class::FlatRead]
    }

    /// Stores and atomics.
    pub fn vmem_writes(&self) -> u64 {
        self[Class::BufferWrite] + self[Class::BufferAtomic] + self[Class::FlatWrite] + self[Class::FlatAtomic]
    }
}

impl Index<Class> for Counts {
    type Output = u64;

    fn index(&self, class: Class) -> &u64 {
        &self.by_class[class as usize]
    }
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        self.waves += other.waves;
        self.valu_lanes += other.valu_lanes;
        self.matrix_cycles += other.matrix_cycles;
        let sums = self.by_class.iter_mut().chain(&mut self.matrix_operations);
        for (sum, count) in sums.zip(other.by_class.iter().chain(&other.matrix_operations)) {
            *sum += count;
        }
    }
}
