//! Something that a device has done.

use rocprof_records::{Caveats, Submitted};

/// A finished kernel, copy, fill or barrier.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    pub submitted: &'a Submitted,
    /// The device's own times, unadjusted: `end` can precede `start`.
    pub start: u64,
    pub end: u64,
    pub caveats: Caveats,
    /// How many rows tables give it: its GPU's XCCs in XCC mode, otherwise 1.
    pub rows: usize,
    /// A value per [`counter column`](crate::ProcessInfo::counter_columns) for each row and, after several, for the
    /// whole GPU. NaN stands for "unavailable".
    pub counters: &'a [f64],
    /// For each column, the values that the whole GPU's is the sum of, where the run kept them.
    pub units: &'a [Vec<f64>],
}

impl Operation<'_> {
    /// `None` if the times are not usable.
    #[inline]
    pub fn span(&self) -> Option<Span> {
        Span::new(self.start, self.end).filter(|_| !self.caveats.has(Caveats::BAD_TIMES))
    }

    /// Nanoseconds, or 0 if the times are not usable.
    pub fn duration(&self) -> u64 {
        if self.caveats.has(Caveats::BAD_TIMES) { 0 } else { self.end.saturating_sub(self.start) }
    }

    pub fn counter_row(&self, row: usize) -> &[f64] {
        let columns = self.counters.len() / (self.rows + usize::from(self.rows > 1));
        &self.counters[row * columns..][..columns]
    }

    /// The whole GPU's values. Those of a metric are not the sum of its XCCs'.
    pub fn whole_counters(&self) -> &[f64] {
        self.counter_row(if self.rows > 1 { self.rows } else { 0 })
    }
}

/// Times that can be drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    /// `None` for times that are zero, reversed or beyond what viewers can hold.
    #[inline]
    pub fn new(start: u64, end: u64) -> Option<Self> {
        (0 < start && start <= end && end < 1 << 62).then_some(Self { start, end })
    }

    #[inline]
    pub fn length(self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    pub fn instant(time: u64) -> Self {
        Self { start: time, end: time }
    }
}
