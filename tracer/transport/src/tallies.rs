//! Each kernel's launches under `--sample`. They are counted in shared memory, so that no death of the process loses any.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rocprof_records::{Launches, TextId};

#[repr(C)]
pub struct Tallies {
    /// How many of all their launches were chosen to be timed.
    pub picked: AtomicU64,
    used: AtomicU64,
    tallies: [Tally; Tallies::MOST],
}

#[repr(C)]
pub struct Tally {
    pub launches: AtomicU64,
    kernel: AtomicU32,
    label: AtomicU32,
}

impl Tallies {
    pub const MOST: usize = 8192;

    /// `None` once all are taken.
    pub fn add(&self, kernel: u32, label: TextId) -> Option<&Tally> {
        let tally = self.tallies.get(self.used.fetch_add(1, Relaxed) as usize)?;
        tally.label.store(label.0, Relaxed);
        tally.kernel.store(kernel, Release);
        Some(tally)
    }

    pub fn read(&self) -> impl Iterator<Item = Launches> {
        let read = |tally: &Tally| Launches {
            kernel: tally.kernel.load(Acquire),
            label: TextId(tally.label.load(Relaxed)),
            count: tally.launches.load(Relaxed),
        };
        self.tallies.iter().take(self.used.load(Relaxed) as usize).map(read).filter(|it| it.kernel != 0 && it.count > 0)
    }

    /// How many launches were not chosen.
    pub fn untimed(&self) -> u64 {
        let picked = self.picked.load(Relaxed);
        self.read().map(|launches| launches.count).fold(0, u64::saturating_add).saturating_sub(picked)
    }
}
