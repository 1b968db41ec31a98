//! An instruction's bits, and the encodings that they can be in.

/// The first eight bytes at an instruction's address, which is as long as one gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bits(pub u64);

impl Bits {
    pub fn field(self, low: u32, width: u32) -> u32 {
        (self.0 >> low & ((1 << width) - 1)) as u32
    }

    pub fn signed_field(self, low: u32, width: u32) -> i32 {
        ((self.0 << (64 - low - width)) as i64 >> (64 - width)) as i32
    }

    pub fn flag(self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }

    pub fn literal(self) -> u32 {
        self.field(32, 32)
    }
}

/// An encoding, by its name in AMD's instruction set manuals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    /// VOP1, VOP2, VOPC, VOP3 and VOP3P.
    Valu,
    Ds,
    Flat,
    Mubuf,
    Mtbuf,
    Mimg,
}
