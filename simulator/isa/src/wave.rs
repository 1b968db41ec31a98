//! The state of one wavefront.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

pub const LANES: usize = 64;

/// Scalar registers by their operand numbers. SCC is kept as one, holding 0 or 1.
pub const VCC: u8 = 106;
pub const M0: u8 = 124;
pub const EXEC: u8 = 126;
pub const SCC: u8 = 253;

/// Added to the number of a vector register to name an accumulation register.
pub const ACCUMULATION: u16 = 1024;

/// One 32-bit register of every lane.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row(pub [u32; LANES]);

/// Each lane's bit in its half of a mask.
const LANE_BITS: [u32; 32] = {
    let mut bits = [1; 32];
    let mut lane = 0;
    while lane < 32 {
        bits[lane] <<= lane;
        lane += 1;
    }
    bits
};

/// Hidden from the optimiser, which would otherwise turn each lane's test into different scalar code.
#[inline(always)]
fn lane_bits() -> &'static [u32; 32] {
    std::hint::black_box(&LANE_BITS)
}

impl Row {
    pub const ZERO: Row = Row([0; LANES]);

    /// Sets the lanes in `mask` to all ones, and the rest to zero.
    #[inline(always)]
    pub fn expand(&mut self, mask: u64) {
        for (half, mask) in self.chunks_exact_mut(32).zip(halves(mask)) {
            expand_half(half, mask);
        }
    }

    /// The reverse of `expand`.
    #[inline(always)]
    pub fn mask(&self) -> u64 {
        let (mut halves, bits) = ([0; 2], lane_bits());
        for (mask, half) in halves.iter_mut().zip(self.chunks_exact(32)) {
            for (lane, bit) in half.iter().zip(bits) {
                *mask |= lane & bit;
            }
        }
        join(halves[0], halves[1])
    }

    /// Copies the lanes in `mask`.
    #[inline(always)]
    pub fn merge(&mut self, from: &Row, mask: u64) {
        if mask == !0 {
            *self = *from;
            return;
        }
        for ((to, from), mask) in self.chunks_exact_mut(32).zip(from.chunks_exact(32)).zip(halves(mask)) {
            match mask {
                0 => {}
                u32::MAX => to.copy_from_slice(from),
                _ => {
                    let mut chosen = [0; 32];
                    expand_half(&mut chosen, mask);
                    // If the optimiser saw a choice here it would use masked stores, which are very slow on AMD CPUs.
                    for ((to, from), chosen) in to.iter_mut().zip(from).zip(std::hint::black_box(&chosen)) {
                        *to = from & chosen | *to & !chosen;
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn expand_half(half: &mut [u32], mask: u32) {
    let bits = *lane_bits();
    for (lane, bit) in half.iter_mut().zip(&bits) {
        *lane = if mask & bit != 0 { !0 } else { 0 };
    }
}

impl Default for Row {
    fn default() -> Self {
        Row::ZERO
    }
}

impl Deref for Row {
    type Target = [u32; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// The reverse of `join`.
#[inline(always)]
pub fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// The numbers of the lanes in `mask`, in order.
#[inline(always)]
pub fn lanes_in(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ready,
    AtBarrier,
    /// Waiting until the grid-wide barrier has opened more often than this.
    AtGridBarrier(u64),
    Ended,
}

pub struct Wave {
    pub pc: u64,
    pub status: Status,
    /// The MODE register.
    pub mode: u32,
    sgprs: [u32; 256],
    vgprs: Vec<Row>,
    accumulation_offset: usize,
    /// Set when an instruction names a vector register that the kernel's descriptor did not ask for.
    pub overran_registers: Cell<bool>,
}

impl Default for Wave {
    fn default() -> Self {
        Self {
            pc: 0,
            status: Status::Ended,
            mode: 0,
            sgprs: [0; 256],
            vgprs: Vec::new(),
            accumulation_offset: 0,
            overran_registers: Cell::new(false),
        }
    }
}

impl Wave {
    /// As on a GPU, registers keep whatever the last wave left in them.
    pub fn restart(&mut self, pc: u64, mode: u32, vgprs: usize, accumulation_offset: usize) {
        (self.pc, self.mode, self.status, self.accumulation_offset) = (pc, mode, Status::Ready, accumulation_offset);
        self.vgprs.resize(vgprs, Row::ZERO);
        self.overran_registers.set(false);
    }

    #[inline(always)]
    pub fn sgpr(&self, number: u8) -> u32 {
        self.sgprs[usize::from(number)]
    }

    #[inline(always)]
    pub fn set_sgpr(&mut self, number: u8, value: u32) {
        self.sgprs[usize::from(number)] = value;
    }

    #[inline(always)]
    pub fn sgpr_pair(&self, number: u8) -> u64 {
        join(self.sgpr(number), self.sgpr(number.wrapping_add(1)))
    }

    #[inline(always)]
    pub fn set_sgpr_pair(&mut self, number: u8, value: u64) {
        self.set_sgpr(number, value as u32);
        self.set_sgpr(number.wrapping_add(1), (value >> 32) as u32);
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.sgpr_pair(EXEC)
    }

    pub fn vgprs(&self) -> u16 {
        self.vgprs.len() as u16
    }

    #[inline(always)]
    pub fn vgpr(&self, number: u16) -> &Row {
        &self.vgprs[self.row_of(number)]
    }

    #[inline(always)]
    pub fn vgpr_mut(&mut self, number: u16) -> &mut Row {
        let row = self.row_of(number);
        &mut self.vgprs[row]
    }

    #[inline(always)]
    fn row_of(&self, number: u16) -> usize {
        if usize::from(number) < self.vgprs.len() { number.into() } else { self.row_of_accumulation(number) }
    }

    #[inline(never)]
    fn row_of_accumulation(&self, number: u16) -> usize {
        let row = number.checked_sub(ACCUMULATION).map(|index| usize::from(index) + self.accumulation_offset);
        row.filter(|&row| row < self.vgprs.len()).unwrap_or_else(|| {
            self.overran_registers.set(true);
            0
        })
    }
}
