//! What the runtime and aqlprofile say about a GPU.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The blocks that aqlprofile knows on some GPU.
pub const BLOCK_NAMES: &[&str] = &[
    "ATC", "ATCL2", "CHA", "CHC", "CPC", "CPF", "CPG", "GCEA", "GCEA_SE", "GCR", "GC_UTCL1", "GC_UTCL2", "GC_VML2",
    "GDS", "GL1A", "GL1C", "GL2A", "GL2C", "GRBM", "GRBMH", "GRBM_SE", "GUS", "MCVML2", "RLC", "RPB", "SDMA", "SPI",
    "SQ", "SQG", "SQ_CS", "SX", "TA", "TCA", "TCC", "TCP", "TD", "UMC",
];

/// Each shader engine has its own instances of these.
const BLOCKS_OF_AN_ENGINE: &[&str] =
    &["GCEA_SE", "GC_UTCL1", "GL1A", "GL1C", "GRBMH", "SPI", "SQ", "SQG", "SQ_CS", "SX", "TA", "TCP", "TD"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    /// Such as `gfx90a`.
    pub architecture: String,
    /// The number by which `gpu:` selects it.
    pub ordinal: u32,
    pub shape: Shape,
    pub blocks: BTreeMap<String, Block>,
}

impl Gpu {
    /// How many sets of a block's instances an XCC has.
    pub fn engines_of(&self, block: &str) -> u32 {
        if BLOCKS_OF_AN_ENGINE.contains(&block) { self.shape.engines_per_xcc() } else { 1 }
    }
}

/// The sizes that formulas use as constants, over all XCCs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub xccs: u32,
    pub shader_engines: u32,
    pub compute_units: u32,
    pub simds: u32,
    pub wave_size: u32,
}

impl Shape {
    pub(crate) fn engines_per_xcc(self) -> u32 {
        (self.shader_engines / self.xccs.max(1)).max(1)
    }
}

/// A kind of hardware unit with counter registers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// aqlprofile's number for it.
    pub id: u32,
    pub instances: u32,
    /// How many events each instance counts at once.
    pub registers: u32,
}

/// Laid out as aqlprofile's event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Event {
    /// [`Block::id`].
    pub block: u32,
    pub instance: u32,
    pub id: u32,
}

/// Radeon cards gate the clocks of most counters unless they are in a profiling power state.
pub fn is_radeon(architecture: &str) -> bool {
    matches!(family(architecture), "gfx10" | "gfx11" | "gfx12")
}

/// `gfx1100` gives `gfx11`, and `gfx90a` gives `gfx9`.
pub(crate) fn family(architecture: &str) -> &str {
    architecture.get(..architecture.len().saturating_sub(2)).unwrap_or(architecture)
}
