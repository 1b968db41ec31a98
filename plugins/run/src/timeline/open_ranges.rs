//! Which range is innermost on each thread at each time.

use super::rows::{NO_ROW, RangeInstance};
use crate::Span;

/// For each thread, the times at which its innermost range changes, and to what.
#[derive(Debug, Default)]
pub struct OpenRanges(Vec<Vec<(u64, u32)>>);

impl OpenRanges {
    /// `ranges` are in order of start, outer ones first. Of two that overlap, the later counts as the inner.
    pub(super) fn new(ranges: &[RangeInstance], threads: usize) -> Self {
        let (mut changes, mut open) = (vec![vec![(0, NO_ROW)]; threads], vec![Vec::<u32>::new(); threads]);
        let close = |open: &mut Vec<u32>, changes: &mut Vec<(u64, u32)>, until: u64| {
            let end_of = |range: u32| ranges[range as usize].span.end;
            while let Some(end) = open.last().map(|&range| end_of(range)).filter(|&end| end <= until) {
                while open.pop_if(|range| end_of(*range) <= end).is_some() {}
                changes.push((end, open.last().copied().unwrap_or(NO_ROW)));
            }
        };
        for (index, range) in (0..).zip(ranges) {
            let (open, changes) = (&mut open[range.thread as usize], &mut changes[range.thread as usize]);
            close(open, changes, range.span.start);
            open.push(index);
            changes.push((range.span.start, index));
        }
        open.iter_mut().zip(&mut changes).for_each(|(open, changes)| close(open, changes, u64::MAX));
        Self(changes)
    }

    /// Cuts `span` where the thread's innermost range changes. Each part comes with that range, or [`NO_ROW`].
    pub fn during(&self, thread: u32, span: Span) -> impl Iterator<Item = (Span, u32)> {
        let changes = &self.0[thread as usize];
        let first = changes.partition_point(|&(time, _)| time <= span.start) - 1;
        let ends = changes[first + 1..].iter().map(|&(time, _)| time).chain([u64::MAX]);
        let parts = changes[first..].iter().zip(ends).take_while(move |((start, _), _)| *start < span.end);
        parts.map(move |(&(start, range), end)| (Span { start: start.max(span.start), end: end.min(span.end) }, range))
    }

    /// The thread's innermost range at `time`. `cursor` starts at 0, and serves times that never go back.
    #[inline]
    pub(super) fn at(&self, thread: u32, time: u64, cursor: &mut usize) -> u32 {
        let changes = &self.0[thread as usize];
        while changes.get(*cursor + 1).is_some_and(|&(next, _)| next <= time) {
            *cursor += 1;
        }
        changes[*cursor].1
    }
}
