//! The PM4 commands that start, read and stop a set of counters.

use super::abi::Event;
use crate::counters::blocks::{self, BLOCKS, Block, CP_PERFMON_CNTL, EVERYWHERE, GRBM_GFX_INDEX, Registers};
use crate::model::Model;
use crate::processor::pm4::{self, header};
use rustc_hash::FxHashMap;

/// The event's block, if the GPU has that instance of it.
pub fn block_of(event: &Event, model: &Model) -> Option<&'static Block> {
    BLOCKS.iter().find(|block| block.unit as u32 == event.block && event.instance < block.instances(model))
}

/// Events, each with the registers that will count it.
pub struct Plan {
    model: &'static Model,
    counters: Vec<(Event, &'static Block, Registers)>,
}

/// One 64-bit value in the output buffer.
pub struct Sample {
    pub event: Event,
    pub engine: u32,
    registers: Registers,
}

impl Plan {
    /// Fails if an event's block is missing or has run out of counters.
    pub fn new(events: &[Event], model: &'static Model) -> Option<Self> {
        let mut free = FxHashMap::default();
        let assign = |event: &Event| {
            let block = block_of(event, model)?;
            let registers = free.entry((event.block, event.instance)).or_insert(block.counters.iter()).next()?;
            Some((*event, block, *registers))
        };
        Some(Self { model, counters: events.iter().map(assign).collect::<Option<_>>()? })
    }

    fn samples_of_one_xcc(&self) -> impl Iterator<Item = Sample> {
        self.counters.iter().flat_map(|&(event, block, registers)| {
            let engines = if block.per_engine { self.model.engines_per_xcc } else { 1 };
            (0..engines).map(move |engine| Sample { event, engine, registers })
        })
    }

    /// In the order of the output buffer, which is that of AMD's library.
    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        (0..self.model.xccs).flat_map(|_| self.samples_of_one_xcc())
    }

    /// The start, read and stop commands, for results that go to `output`.
    pub fn commands(&self, output: u64) -> [Vec<u32>; 3] {
        [self.start(), self.read(output), set(CP_PERFMON_CNTL, blocks::PERFMON_STOP).to_vec()]
    }

    fn start(&self) -> Vec<u32> {
        let mut words = Vec::new();
        for (event, _, registers) in &self.counters {
            words.extend(set(GRBM_GFX_INDEX, blocks::ALL_ENGINES | blocks::ALL_ARRAYS | event.instance));
            words.extend(set(registers.select, event.number));
        }
        words.extend(set(GRBM_GFX_INDEX, EVERYWHERE));
        words.extend(set(CP_PERFMON_CNTL, blocks::PERFMON_RESET));
        words.extend(set(CP_PERFMON_CNTL, blocks::PERFMON_START));
        words
    }

    fn read(&self, mut output: u64) -> Vec<u32> {
        let mut words = set(CP_PERFMON_CNTL, blocks::PERFMON_START | blocks::PERFMON_SAMPLE).to_vec();
        for xcc in 0..self.model.xccs {
            for Sample { event, engine, registers } in self.samples_of_one_xcc() {
                words.extend(set(GRBM_GFX_INDEX, blocks::ALL_ARRAYS | engine << blocks::ENGINE_SHIFT | event.instance));
                words.extend([header(pm4::PRED_EXEC, 1), 1 << xcc << 24 | 12]);
                for register in [registers.low, registers.high] {
                    let route = pm4::REGISTER | pm4::MEMORY << 8;
                    words.extend([header(pm4::COPY_DATA, 5), route, register, 0, output as u32, (output >> 32) as u32]);
                    output += 4;
                }
            }
        }
        words.extend(set(GRBM_GFX_INDEX, EVERYWHERE));
        words
    }
}

fn set(register: u32, value: u32) -> [u32; 3] {
    [header(pm4::SET_UCONFIG_REG, 2), register - blocks::UCONFIG_BASE, value]
}
