//! The hardware blocks that have counters, and their registers. Numbers are as AMD's aqlprofile uses them on gfx9.

use crate::model::Model;

/// `SET_UCONFIG_REG` counts registers from here.
pub const UCONFIG_BASE: u32 = 0xc000;
/// Chooses the engine and instance that later register accesses reach.
pub const GRBM_GFX_INDEX: u32 = 0xc200;
pub const ENGINE_SHIFT: u32 = 16;
pub const ALL_ARRAYS: u32 = 1 << 29;
pub const ALL_INSTANCES: u32 = 1 << 30;
pub const ALL_ENGINES: u32 = 1 << 31;
pub const EVERYWHERE: u32 = ALL_ARRAYS | ALL_INSTANCES | ALL_ENGINES;

pub const CP_PERFMON_CNTL: u32 = 0xd808;
pub const PERFMON_RESET: u32 = 0;
pub const PERFMON_START: u32 = 1;
pub const PERFMON_STOP: u32 = 2;
pub const PERFMON_SAMPLE: u32 = 1 << 10;

/// The values are aqlprofile's block numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Cpc = 0,
    Cpf = 1,
    Grbm = 3,
    Spi = 5,
    Sq = 6,
    Ta = 10,
    Tca = 11,
    Tcc = 12,
    Tcp = 13,
    Td = 14,
}

/// One counter's registers.
#[derive(Clone, Copy)]
pub struct Registers {
    pub select: u32,
    pub low: u32,
    pub high: u32,
}

pub struct Block {
    pub unit: Unit,
    pub name: &'static str,
    /// Whether every shader engine has its own, rather than every XCC.
    pub per_engine: bool,
    pub counters: &'static [Registers],
}

impl Block {
    pub fn instances(&self, model: &Model) -> u32 {
        match self.unit {
            Unit::Ta | Unit::Td | Unit::Tcp => 16,
            Unit::Tca => 32,
            Unit::Tcc => model.l2_channels,
            _ => 1,
        }
    }

    /// The bits of a select register that hold the event.
    pub fn event_mask(&self) -> u32 {
        match self.unit {
            Unit::Sq => 0x1ff,
            _ => 0x3ff,
        }
    }
}

/// Counters whose halves follow each other from `first_low`, `high_offset` apart.
const fn bank<const N: usize>(selects: [u32; N], first_low: u32, high_offset: i32) -> [Registers; N] {
    let mut counters = [Registers { select: 0, low: 0, high: 0 }; N];
    let mut index = 0;
    while index < N {
        let low = first_low + 2 * index as u32;
        counters[index] = Registers { select: selects[index], low, high: low.wrapping_add_signed(high_offset) };
        index += 1;
    }
    counters
}

const fn at(select: u32, low: u32) -> Registers {
    Registers { select, low, high: low + 1 }
}

const fn block(unit: Unit, name: &'static str, per_engine: bool, counters: &'static [Registers]) -> Block {
    Block { unit, name, per_engine, counters }
}

pub static BLOCKS: [Block; 10] = [
    block(Unit::Cpc, "CPC", false, &[at(0xd809, 0xd006), at(0xd803, 0xd004)]),
    block(Unit::Cpf, "CPF", false, &[at(0xd807, 0xd00a), at(0xd805, 0xd008)]),
    block(Unit::Grbm, "GRBM", false, &[at(0xd840, 0xd040), at(0xd841, 0xd043)]),
    block(Unit::Spi, "SPI", true, &bank([0xd980, 0xd981, 0xd982, 0xd983, 0xd988, 0xd989], 0xd181, -1)),
    block(Unit::Sq, "SQ", true, &bank([0xd9c0, 0xd9c1, 0xd9c2, 0xd9c3, 0xd9c4, 0xd9c5, 0xd9c6, 0xd9c7], 0xd1c0, 1)),
    block(Unit::Ta, "TA", true, &bank([0xdac0, 0xdac2], 0xd2c0, 1)),
    block(Unit::Tca, "TCA", false, &bank([0xdb90, 0xdb92, 0xdb94, 0xdb95], 0xd390, 1)),
    block(Unit::Tcc, "TCC", false, &bank([0xdb80, 0xdb82, 0xdb84, 0xdb85], 0xd380, 1)),
    block(Unit::Tcp, "TCP", true, &bank([0xdb40, 0xdb42, 0xdb44, 0xdb45], 0xd340, 1)),
    block(Unit::Td, "TD", true, &bank([0xdb00, 0xdb02], 0xd300, 1)),
];

/// The first counter whose registers pass the test, with its block.
pub fn find(test: impl Fn(&Registers) -> bool) -> Option<(&'static Block, &'static Registers)> {
    BLOCKS.iter().find_map(|block| Some((block, block.counters.iter().find(|registers| test(registers))?)))
}
