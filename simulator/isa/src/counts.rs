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
}

const CLASSES: usize = Class::Convert as usize + 1;

/// Index it by [`Class`] for that class's instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub waves: u64,
    /// The active lanes of every vector ALU instruction, added up.
    pub valu_lanes: u64,
    pub(crate) by_class: [u64; CLASSES],
}

impl Counts {
    pub fn instructions(&self) -> u64 {
        self.by_class.iter().sum()
    }

    pub fn valu(&self) -> u64 {
        self.by_class[Class::OtherValu as usize..].iter().sum()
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
        for (sum, count) in self.by_class.iter_mut().zip(other.by_class) {
            *sum += count;
        }
    }
}
