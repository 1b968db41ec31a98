//! Finds the kernels that do not finish.
//!
//! A GPU does not say when a kernel starts until it has ended. So a kernel's time here is how long we have seen it be
//! the oldest unfinished one of its queue, in which it ran or waited for another queue.

use std::sync::atomic::Ordering::Relaxed;

use rocprof_records::{Submitted, now};
use rocprof_transport::Segment;

use crate::order::Row;

/// The state of a process just before its ring is read.
#[derive(Clone, Copy)]
pub struct Moment {
    pub time: u64,
    pub dispatches: u64,
    pub awaited: u64,
}

impl Moment {
    pub fn of(segment: &Segment) -> Self {
        let awaited = (segment.counts().awaited.load(Relaxed) as i64).max(0) as u64;
        Self { time: now(), dispatches: segment.ring().dispatches(), awaited }
    }
}

pub struct Stall {
    /// `None` if launches are awaited and no dispatch comes, which is all that CUPTI shows of a running kernel.
    pub kernel: Option<Submitted>,
    pub nanoseconds: u64,
    pub behind: u64,
    /// A dump has shown it.
    pub is_dumped: bool,
    /// The dispatch that it waits for.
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
        let stall = |kernel, id, behind| Stall { kernel, id, behind, nanoseconds: 0, is_dumped: false };
        let mut stalls = Vec::<Stall>::new();
        for Row { submitted, .. } in rows.filter(|row| row.result.completed.is_none() && row.submitted.is_dispatch()) {
            let is_ahead = |other: &Submitted| (other.gpu, other.queue) == (submitted.gpu, submitted.queue);
            match stalls.iter_mut().find(|stall| stall.kernel.as_ref().is_some_and(is_ahead)) {
                Some(stall) => stall.behind += 1,
                None => stalls.push(stall(Some(*submitted), submitted.id, 0)),
            }
        }
        stalls.extend(moment.awaited.checked_sub(1).map(|behind| stall(None, moment.dispatches, behind)));
        for new in &mut stalls {
            if let Some(old) = self.all.iter().find(|old| (old.id, old.kernel) == (new.id, new.kernel)) {
                (new.nanoseconds, new.is_dumped) = (old.nanoseconds + moment.time - self.looked, old.is_dumped);
            }
        }
        (self.all, self.looked) = (stalls, moment.time);
    }
}
