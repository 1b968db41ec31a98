//! Which thread reserved which slots. Streams share queues, so the thread that rings may forward another's packets.

use std::collections::VecDeque;
use std::ops::Range;

use rocprof_recorder::context::Context;

#[derive(Default)]
pub struct Submitters(VecDeque<(Range<u64>, Context)>);

impl Submitters {
    /// Reservations must come in order.
    #[inline]
    pub fn note(&mut self, slots: Range<u64>, submitter: Context) {
        if !slots.is_empty() {
            self.0.push_back((slots, submitter));
        }
    }

    /// `None` for a slot that was reserved without a call, by a kernel for instance.
    #[inline]
    pub fn of(&mut self, slot: u64) -> Option<Context> {
        self.forget_before(slot);
        self.0.front().filter(|(slots, _)| slots.contains(&slot)).map(|&(_, submitter)| submitter)
    }

    /// Whether slots of this graph launch wait behind those of another thread.
    pub fn holds_back(&self, launch: u32) -> bool {
        let mut launches = self.0.iter().map(|(_, submitter)| submitter.graph_launch);
        launches.next() != Some(launch) && launches.any(|later| later == launch)
    }

    #[inline]
    pub fn forget_before(&mut self, slot: u64) {
        while self.0.front().is_some_and(|(slots, _)| slots.end <= slot) {
            self.0.pop_front();
        }
    }
}
