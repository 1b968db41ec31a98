//! Adds up GPU time by the stack that asked for it.

use rocprof_records::{ApiCall, TextId};
use rustc_hash::FxHashMap;

/// Correlation ids count up, so they are kept in pages of this many, at four bytes a call.
const PAGE: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    /// An index into [`Run::kernels`](crate::Run).
    Kernel(u32),
    /// A copy or fill, by its API's name for it.
    Transfer(TextId),
}

#[derive(Debug, Default)]
pub struct Times {
    stacks_of_calls: FxHashMap<u64, [u32; PAGE as usize]>,
    /// By correlation id: the nanoseconds of operations that were over before their call was.
    early: FxHashMap<u64, Vec<(Work, u64)>>,
    /// The number of operations and their nanoseconds.
    totals: FxHashMap<(u32, Work), [u64; 2]>,
}

impl Times {
    #[inline]
    pub fn learn(&mut self, &ApiCall { correlation, stack, .. }: &ApiCall) {
        self.stacks_of_calls.entry(correlation / PAGE).or_default()[(correlation % PAGE) as usize] = stack;
        for (work, nanoseconds) in self.early.remove(&correlation).into_iter().flatten() {
            self.count(stack, work, nanoseconds);
        }
    }

    #[inline]
    pub fn add(&mut self, correlation: u64, work: Work, nanoseconds: u64) {
        match self.stacks_of_calls.get(&(correlation / PAGE)).map_or(0, |page| page[(correlation % PAGE) as usize]) {
            0 if correlation != 0 => self.early.entry(correlation).or_default().push((work, nanoseconds)),
            stack => self.count(stack, work, nanoseconds),
        }
    }

    /// Work whose call never came has stack 0, and may be listed more than once.
    pub fn totals(&self) -> impl Iterator<Item = (u32, Work, [u64; 2])> {
        let unclaimed = self.early.values().flatten().map(|&(work, nanoseconds)| (0, work, [1, nanoseconds]));
        self.totals.iter().map(|(&(stack, work), &total)| (stack, work, total)).chain(unclaimed)
    }

    fn count(&mut self, stack: u32, work: Work, nanoseconds: u64) {
        let [operations, total] = self.totals.entry((stack, work)).or_default();
        (*operations, *total) = (*operations + 1, total.saturating_add(nanoseconds));
    }
}
