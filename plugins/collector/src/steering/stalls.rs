//! Finds the kernels that do not finish.
//!
//! A GPU does not say when a kernel starts until it has ended. So a kernel's time here is how long we have seen it be
//! the oldest unfinished one of its queue, in which it ran or waited for another queue.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rocprof_records::{Submitted, now};
use rocprof_transport::Segment;

use crate::order::Row;

/// From how many nanoseconds a kernel counts as long.
pub const LONG: u64 = 1_000_000_000;

/// The state of a process just before its ring is read.
#[derive(Clone, Copy)]
pub struct Moment {
    pub time: u64,
    pub dispatches: u64,
    pub awaited: u64,
    kept_back_since: u64,
}

impl Moment {
    pub fn of(segment: &Segment) -> Self {
        let awaited = (segment.counts().awaited.load(Relaxed) as i64).max(0) as u64;
        let kept_back_since = segment.counts().kept_back_since.load(Acquire);
        Self { time: now(), dispatches: segment.ring().dispatches(), awaited, kept_back_since }
    }
}

pub struct Stall {
    /// `None` if records are kept back or launches go unanswered, which is all that CUPTI shows of a running kernel.
    pub kernel: Option<Submitted>,
    pub nanoseconds: u64,
    pub behind: u64,
    /// A dump has shown it.
    pub is_dumped: bool,
    /// We have asked for the records that would name it.
    is_asked: bool,
    /// The dispatch that it waits for, or the time of the records.
    id: u64,
}

#[derive(Default)]
pub struct Stalls {
    pub all: Vec<Stall>,
    pub looked: u64,
}

impl Stalls {
    /// `rows` must know all that was in the ring at `moment`.
    pub fn look<'a>(&mut self, moment: Moment, rows: impl Iterator<Item = &'a Row>) {
        let stall =
            |kernel, id, behind| Stall { kernel, id, behind, nanoseconds: 0, is_dumped: false, is_asked: false };
        let mut stalls = Vec::<Stall>::new();
        for Row { submitted, .. } in rows.filter(|row| row.result.completed.is_none() && row.submitted.is_dispatch()) {
            let is_ahead = |other: &Submitted| (other.gpu, other.queue) == (submitted.gpu, submitted.queue);
            match stalls.iter_mut().find(|stall| stall.kernel.as_ref().is_some_and(is_ahead)) {
                Some(stall) => stall.behind += 1,
                None => stalls.push(stall(Some(*submitted), submitted.id, 0)),
            }
        }
        let kept_back = Some(moment.kept_back_since).filter(|&since| since != 0);
        let nameless = kept_back.or((moment.awaited > 0).then_some(moment.dispatches));
        stalls.extend(nameless.map(|id| stall(None, id, moment.awaited.saturating_sub(1))));
        for new in &mut stalls {
            let same = self.all.iter().find(|old| (old.id, old.kernel) == (new.id, new.kernel));
            new.is_asked = same.is_some_and(|old| old.is_asked);
            // The kernels that come in answer to our asking are those that we have been waiting for.
            if let Some(old) = same.or(new.kernel.and(self.all.iter().find(|old| old.is_asked))) {
                (new.nanoseconds, new.is_dumped) = (old.nanoseconds + moment.time - self.looked, old.is_dumped);
            }
        }
        (self.all, self.looked) = (stalls, moment.time);
    }

    pub fn is_asking(&self) -> bool {
        self.all.iter().any(|stall| stall.is_asked)
    }

    /// Asks the process what it is stuck on, if it has not said for so many nanoseconds. That costs those kernels' times.
    pub fn ask_for_names(&mut self, segment: &Segment, least: u64) {
        for stall in self.all.iter_mut().filter(|it| it.kernel.is_none() && !it.is_asked && it.nanoseconds >= least) {
            stall.is_asked = true;
            segment.counts().wanted_since.store(stall.id, Relaxed);
        }
    }
}
