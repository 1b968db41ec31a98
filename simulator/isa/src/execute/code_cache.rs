//! Decoded instructions, by address.
//!
//! Each is checked against memory when it is used, so code may be unloaded or replaced without notice.

use crate::Arch;
use crate::decode::{Instruction, decode};
use crate::encoding::Bits;

/// Enough for 128 KiB of code without a collision.
const SLOTS: usize = 1 << 15;

pub struct CodeCache {
    slots: Box<[Option<Box<Instruction>>; SLOTS]>,
}

impl Default for CodeCache {
    fn default() -> Self {
        Self { slots: Box::new([const { None }; SLOTS]) }
    }
}

fn slot_of(pc: u64) -> usize {
    (pc / 4) as usize % SLOTS
}

impl CodeCache {
    #[inline(always)]
    pub(super) fn get(&self, pc: u64, bits: Bits) -> Option<&Instruction> {
        self.slots[slot_of(pc)].as_deref().filter(|instruction| instruction.bits == bits)
    }

    #[inline(always)]
    pub(super) fn get_or_decode(&mut self, arch: Arch, pc: u64, bits: Bits) -> Option<&Instruction> {
        if self.get(pc, bits).is_none() {
            self.slots[slot_of(pc)] = decode(arch, bits).map(Box::new);
        }
        self.get(pc, bits)
    }
}
