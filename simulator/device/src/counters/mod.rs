//! A GPU's performance counters, at the level of their registers.
//!
//! While counting is on, everything that the GPU does is tallied, whichever queue it came from. A counter's value is
//! worked out from the tally when its register is read.

pub mod blocks;
mod cache;
mod events;
mod waves;

use crate::clock;
use crate::model::Model;
use blocks::{ALL_INSTANCES, Block, CP_PERFMON_CNTL, ENGINE_SHIFT, EVERYWHERE, GRBM_GFX_INDEX, Registers, Unit};
use cache::Caches;
use events::Source;
use rocprof_sim_isa::{Counts, MemoryRequest};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use waves::Waves;

/// What has happened since the counters were reset. Lists go by shader engine.
struct Tally {
    counted_ns: u64,
    /// When any kernel was running; in order, and without overlap.
    busy: Vec<Range<u64>>,
    waves: Vec<Waves>,
    instructions: Vec<Counts>,
    caches: Caches,
}

impl Tally {
    fn new(model: &'static Model) -> Self {
        let engines = model.engines() as usize;
        let (waves, instructions) = (vec![Waves::default(); engines], vec![Counts::default(); engines]);
        Self { counted_ns: 0, busy: Vec::new(), waves, instructions, caches: Caches::new(model) }
    }
}

/// Every XCC runs the commands, on its own copy of the registers.
#[derive(Clone)]
struct XccRegisters {
    index: u32,
    /// The chosen events, by select register and instance.
    selected: FxHashMap<(u32, u32), u32>,
}

pub struct Counters {
    model: &'static Model,
    xccs: Vec<XccRegisters>,
    counting_since: Option<u64>,
    tally: Tally,
    /// Events that were selected but are not modelled, until counting starts.
    unmodelled: BTreeSet<(&'static str, u32)>,
}

impl Counters {
    pub fn new(model: &'static Model) -> Self {
        let xccs = vec![XccRegisters { index: EVERYWHERE, selected: FxHashMap::default() }; model.xccs as usize];
        Self { model, xccs, counting_since: None, tally: Tally::new(model), unmodelled: BTreeSet::new() }
    }

    pub fn is_counting(&self) -> bool {
        self.counting_since.is_some()
    }

    pub fn count_request(&mut self, request: &MemoryRequest) {
        self.tally.caches.serve(request);
    }

    /// Counts a dispatch that has just ended, given the size of each of its workgroups.
    pub fn count_dispatch(&mut self, time: Range<u64>, workgroups: impl Iterator<Item = u64>, by_engine: &[Counts]) {
        let Some(since) = self.counting_since else { return };
        let tally = &mut self.tally;
        let mut start = time.start.max(since);
        while let Some(overlapping) = tally.busy.pop_if(|earlier| earlier.end >= start) {
            start = start.min(overlapping.start);
        }
        tally.busy.push(start..time.end);
        for (work_items, engine) in workgroups.zip((0..tally.waves.len()).cycle()) {
            tally.waves[engine].add_workgroup(work_items);
        }
        tally.instructions.iter_mut().zip(by_engine).for_each(|(sum, counts)| *sum += counts);
    }

    /// Writes a register on the XCCs whose bits are set. Registers that do not bear on counting are ignored.
    pub fn write(&mut self, xcc_mask: u32, register: u32, value: u32) {
        let xccs = self.xccs.iter_mut().enumerate().filter(|(xcc, _)| xcc_mask >> xcc & 1 == 1).map(|(_, xcc)| xcc);
        if register == GRBM_GFX_INDEX {
            xccs.for_each(|xcc| xcc.index = value);
        } else if register == CP_PERFMON_CNTL {
            self.control(value & 0xf);
        } else if let Some((block, _)) = blocks::find(|registers| registers.select == register) {
            let event = value & block.event_mask();
            for xcc in xccs {
                let one = xcc.index & 0xff;
                let instances =
                    if xcc.index & ALL_INSTANCES == 0 { one..one + 1 } else { 0..block.instances(self.model) };
                xcc.selected.extend(instances.map(|instance| ((register, instance), event)));
            }
            if events::source(block.unit, event, self.model.arch).is_none() {
                self.unmodelled.insert((block.name, event));
            }
        }
    }

    fn control(&mut self, state: u32) {
        let now = clock::now();
        self.tally.counted_ns += self.counting_since.take().map_or(0, |since| now - since);
        match state {
            blocks::PERFMON_RESET => self.tally = Tally::new(self.model),
            blocks::PERFMON_START => {
                self.counting_since = Some(now);
                let unmodelled = std::mem::take(&mut self.unmodelled).into_iter();
                warn_unmodelled(unmodelled.map(|(block, event)| format!("{block} {event}")));
            }
            _ => {}
        }
    }

    /// Reads half of a counter on one XCC.
    pub fn read(&self, xcc: u32, register: u32) -> u32 {
        let Some((block, registers)) = blocks::find(|registers| [registers.low, registers.high].contains(&register))
        else {
            warn_unmodelled(["those of blocks that it lacks".to_owned()].into_iter());
            return 0;
        };
        let value = self.value(xcc, block, registers).unwrap_or(0);
        (if register == registers.low { value } else { value >> 32 }) as u32
    }

    fn value(&self, xcc: u32, block: &Block, registers: &Registers) -> Option<u64> {
        let (model, tally, state) = (self.model, &self.tally, self.xccs.get(xcc as usize)?);
        let instance = state.index & 0xff;
        let engine = ((state.index >> ENGINE_SHIFT & 0xff) * model.xccs + xcc) as usize;
        let source = events::source(block.unit, *state.selected.get(&(registers.select, instance))?, model.arch)?;
        // Work is placed on engines, not on their compute units, so an engine's first unit gets it all.
        if matches!(block.unit, Unit::Ta | Unit::Td | Unit::Tcp) && instance != 0 {
            return None;
        }
        let cycles = |ns: u64| ns * u64::from(model.clock_mhz) / 1000;
        let busy_ns = || tally.busy.iter().map(|time| time.end - time.start).sum();
        Some(match source {
            Source::Cycles => cycles(tally.counted_ns),
            Source::BusyCycles if block.per_engine && tally.waves.get(engine)?.workgroups == 0 => 0,
            Source::BusyCycles => cycles(busy_ns()),
            Source::IdleCycles => cycles(tally.counted_ns).saturating_sub(cycles(busy_ns())),
            Source::Launched(count) => count(tally.waves.get(engine)?),
            Source::Executed(count) => count(tally.instructions.get(engine)?),
            Source::OfClass(class) => tally.instructions.get(engine)?[class],
            Source::Requested(count) => count(tally.caches.engines.get(engine)?),
            Source::L2(count) => count(tally.caches.channels.get((xcc * model.l2_channels + instance) as usize)?),
            Source::Never => 0,
        })
    }
}

/// Names each event once in a process, whichever GPU meets it.
fn warn_unmodelled(events: impl Iterator<Item = String>) {
    static NAMED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut named = NAMED.lock().unwrap_or_else(PoisonError::into_inner);
    let new: Vec<_> = events.filter(|event| named.insert(event.clone())).collect();
    if !new.is_empty() {
        warn!("the simulated GPU does not model these counter events, which read 0: {}", new.join(", "));
    }
}
