//! The cache model behind the memory events.
//!
//! The vector L1 merges a wave's lanes into one request for each line, and keeps nothing. The scalar cache keeps
//! everything. Each XCC's L2 is 16-way, least recently used and write-back, and a write fetches nothing. All are empty
//! when the counters are reset.

use crate::model::Model;
use rocprof_sim_isa::{Access, MemoryRequest};
use rustc_hash::{FxHashMap, FxHashSet};

const WAYS: usize = 16;
/// The unit in which lines go back to memory.
const SECTOR_BYTES: u64 = 64;

/// What one shader engine asked for.
#[derive(Clone, Default)]
pub struct Requests {
    pub lanes_read: u64,
    pub lanes_written: u64,
    pub lanes_atomic: u64,
    pub lines_read: u64,
    pub lines_written: u64,
    pub lines_atomic: u64,
    pub scalar_hits: u64,
    pub scalar_misses: u64,
}

/// What one channel of an L2 saw.
#[derive(Clone, Default)]
pub struct Channel {
    pub reads: u64,
    pub writes: u64,
    pub atomics: u64,
    pub hits: u64,
    pub misses: u64,
    pub evictions: u64,
    pub lines_fetched: u64,
    /// Counted as a sector becomes dirty: it goes back at the end of the kernel, if not before.
    pub sectors_written: u64,
}

struct Line {
    number: u64,
    /// One bit for each sector.
    dirty: u8,
}

pub struct Caches {
    model: &'static Model,
    pub engines: Vec<Requests>,
    /// By XCC, then channel.
    pub channels: Vec<Channel>,
    /// By XCC and set, with the least recently used line first.
    sets: FxHashMap<(u32, u64), Vec<Line>>,
    scalar_lines: FxHashSet<(usize, u64)>,
}

impl Caches {
    pub fn new(model: &'static Model) -> Self {
        Self {
            model,
            engines: vec![Requests::default(); model.engines() as usize],
            channels: vec![Channel::default(); (model.xccs * model.l2_channels) as usize],
            sets: FxHashMap::default(),
            scalar_lines: FxHashSet::default(),
        }
    }

    pub fn serve(&mut self, request: &MemoryRequest) {
        let engine = (request.workgroup % u64::from(self.model.engines())) as usize;
        let sectors_per_line = u64::from(self.model.l2_line_bytes) / SECTOR_BYTES;
        let last_byte = u64::from(request.bytes.max(1) - 1);
        let mut sectors: Vec<u64> = (request.addresses.iter())
            .flat_map(|address| address / SECTOR_BYTES..=address.saturating_add(last_byte) / SECTOR_BYTES)
            .collect();
        sectors.sort_unstable();
        let mut lines = 0;
        for sectors in sectors.chunk_by(|a, b| a / sectors_per_line == b / sectors_per_line) {
            let line = sectors[0] / sectors_per_line;
            lines += 1;
            if request.scalar && request.access == Access::Read {
                if !self.scalar_lines.insert((engine, line)) {
                    self.engines[engine].scalar_hits += 1;
                    continue;
                }
                self.engines[engine].scalar_misses += 1;
            }
            let touched = sectors.iter().fold(0, |mask, sector| mask | 1 << (sector % sectors_per_line));
            self.access_l2(engine as u32 % self.model.xccs, line, touched, request.access);
        }
        if !request.scalar {
            let seen = &mut self.engines[engine];
            let (lane_count, line_count) = match request.access {
                Access::Read | Access::Fetch => (&mut seen.lanes_read, &mut seen.lines_read),
                Access::Write => (&mut seen.lanes_written, &mut seen.lines_written),
                Access::Atomic => (&mut seen.lanes_atomic, &mut seen.lines_atomic),
            };
            *lane_count += request.addresses.len() as u64;
            *line_count += lines;
        }
    }

    fn access_l2(&mut self, xcc: u32, number: u64, touched: u8, access: Access) {
        let model = self.model;
        let set_count = u64::from((model.l2_kib << 10) / model.l2_line_bytes) / WAYS as u64;
        let set = self.sets.entry((xcc, number % set_count)).or_default();
        let channel = u64::from(xcc * model.l2_channels) + number % u64::from(model.l2_channels);
        let channel = &mut self.channels[channel as usize];
        let mut line = if let Some(way) = set.iter().position(|line| line.number == number) {
            channel.hits += 1;
            set.remove(way)
        } else {
            channel.misses += 1;
            channel.lines_fetched += u64::from(access != Access::Write);
            if set.len() == WAYS {
                channel.evictions += 1;
                set.remove(0);
            }
            Line { number, dirty: 0 }
        };
        match access {
            Access::Read | Access::Fetch => channel.reads += 1,
            Access::Write => channel.writes += 1,
            Access::Atomic => channel.atomics += 1,
        }
        if matches!(access, Access::Write | Access::Atomic) {
            channel.sectors_written += u64::from((touched & !line.dirty).count_ones());
            line.dirty |= touched;
        }
        set.push(line);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MODELS;

    /// One workgroup goes over `bytes` of floats, a wave at a time.
    fn sweep(caches: &mut Caches, access: Access, bytes: u64) {
        for first in (0..bytes).step_by(256) {
            let addresses: Vec<u64> = (0..64).map(|lane| first + 4 * lane).collect();
            caches.serve(&MemoryRequest { workgroup: 0, access, scalar: false, bytes: 4, addresses: &addresses });
        }
    }

    fn total(caches: &Caches, field: fn(&Channel) -> u64) -> u64 {
        caches.channels.iter().map(field).sum()
    }

    #[test]
    fn data_is_fetched_again_only_if_it_does_not_fit() {
        for model in &MODELS {
            let capacity = u64::from(model.l2_kib) << 10;
            for (bytes, fetched) in [(capacity, capacity), (2 * capacity, 4 * capacity)] {
                let mut caches = Caches::new(model);
                sweep(&mut caches, Access::Read, bytes);
                sweep(&mut caches, Access::Read, bytes);
                assert_eq!(total(&caches, |channel| channel.lines_fetched) * u64::from(model.l2_line_bytes), fetched);
            }
        }
    }

    #[test]
    fn a_write_fetches_nothing_and_goes_back_once() {
        for model in &MODELS {
            let mut caches = Caches::new(model);
            sweep(&mut caches, Access::Write, 4096);
            sweep(&mut caches, Access::Write, 4096);
            assert_eq!(total(&caches, |channel| channel.lines_fetched), 0);
            assert_eq!(total(&caches, |channel| channel.sectors_written), 4096 / 64);
        }
    }
}
