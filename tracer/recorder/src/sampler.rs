//! `--sample`: counts each launch of a kernel, and says which are timed.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{OnceLock, RwLock};

use rocprof_records::{Pick, TextId};
use rocprof_settings::Schedule;
use rocprof_transport::Tally;
use rustc_hash::FxHashMap;

use crate::guest::{read, write};

/// One kernel's, by label. `None` stands for one that found no tally.
#[derive(Default)]
pub struct Samplers {
    unlabelled: OnceLock<Option<Sampler>>,
    labelled: RwLock<FxHashMap<TextId, Option<Sampler>>>,
}

pub struct Sampler {
    tally: &'static Tally,
    /// No launch below this is yet to be timed, so most need not consult the schedule.
    next: AtomicU64,
    schedule: Schedule,
}

impl Samplers {
    /// Counts a launch, and returns `None` if it is not to be timed. `new` is called once for each label.
    #[inline]
    pub fn count(&self, label: TextId, new: impl FnOnce() -> Option<Sampler>) -> Option<Pick> {
        let count = |sampler: &Option<Sampler>| sampler.as_ref().map_or(Some(Pick::NONE), Sampler::count);
        if label == TextId::NONE {
            return count(self.unlabelled.get_or_init(new));
        }
        let known = read(&self.labelled).get(&label).map(count);
        known.unwrap_or_else(|| count(write(&self.labelled).entry(label).or_insert_with(new)))
    }
}

impl Sampler {
    pub fn new(tally: &'static Tally, schedule: Schedule) -> Self {
        Self { tally, next: AtomicU64::new(0), schedule }
    }

    #[inline]
    fn count(&self) -> Option<Pick> {
        // In this order, whichever thread stored `next` had an earlier launch, and so has not looked past ours.
        let next = self.next.load(Acquire);
        let launch = self.tally.launches.fetch_add(1, Relaxed);
        if launch < next { None } else { self.consult(launch) }
    }

    #[cold]
    fn consult(&self, launch: u64) -> Option<Pick> {
        let (block, timed) = self.schedule.block(launch);
        self.next.store(if launch < timed { timed } else { self.schedule.block(block.end).1 }, Release);
        (launch == timed).then(|| Pick::new(launch, (block.end - block.start) as u32))
    }
}
