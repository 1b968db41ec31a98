//! The part of a run that is explained: all of it, or the instances of one range.

use rocprof_run::{Span, TimedOperation, Timeline};

pub struct Scope {
    /// The GPUs' time.
    pub windows: Spans,
    /// The host's time, in which a change may be made.
    pub host: Spans,
    /// Whether each call starts in `host`.
    pub calls: Vec<bool>,
    pub is_whole: bool,
}

/// Spans in order, none of which overlap.
#[derive(Default)]
pub struct Spans(Vec<Span>);

impl Scope {
    /// From the first operation's start to the last one's end.
    pub fn whole(timeline: &Timeline) -> Self {
        let window = hull(timeline.operations.iter().map(|operation| operation.span));
        let first_call = timeline.operations.first().and_then(|first| timeline.calls.get(first.call as usize));
        let host = hull(window.into_iter().chain(first_call.map(|call| Span::instant(call.span.start))));
        Self::new(timeline, Spans::of(window), Spans::of(host), true)
    }

    /// The instances of the ranges whose names are chosen. The host may run ahead of the GPU, so an instance's window
    /// opens once earlier work has finished, and closes once its own has.
    pub fn of_range(timeline: &Timeline, is_chosen: &[bool]) -> Self {
        let instances = timeline.ranges.iter().filter(|range| is_chosen[range.name as usize]);
        let host = Spans::of(instances.map(|range| range.span));
        let submitted = |operation: &TimedOperation| Some(timeline.calls.get(operation.call as usize)?.span.start);
        let (mut operations, mut earlier_end) = (timeline.operations.iter().peekable(), 0);
        let window = |instance: &Span| {
            let mut take_until = |time: u64| {
                let next = || operations.next_if(|operation| submitted(operation).is_some_and(|start| start < time));
                hull(std::iter::from_fn(next).map(|operation| operation.span))
            };
            earlier_end = take_until(instance.start).map_or(0, |work| work.end).max(earlier_end);
            let Some(own) = take_until(instance.end) else { return *instance };
            let start = instance.start.max(earlier_end).min(own.start);
            earlier_end = earlier_end.max(own.end);
            Span { start, end: instance.end.max(own.end) }
        };
        Self::new(timeline, Spans::of(host.0.iter().map(window)), host, false)
    }

    fn new(timeline: &Timeline, windows: Spans, host: Spans, is_whole: bool) -> Self {
        let calls = timeline.calls.iter().map(|call| host.contains(call.span.start)).collect();
        Self { windows, host, calls, is_whole }
    }

    #[inline]
    pub fn has_operation(&self, operation: &TimedOperation) -> bool {
        self.calls.get(operation.call as usize).copied().unwrap_or_else(|| self.windows.contains(operation.span.start))
    }
}

impl Spans {
    pub fn of(spans: impl IntoIterator<Item = Span>) -> Self {
        let mut spans: Vec<_> = spans.into_iter().collect();
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        Self(spans)
    }

    pub fn all(&self) -> &[Span] {
        &self.0
    }

    pub fn total(&self) -> u64 {
        self.0.iter().map(|span| span.length()).sum()
    }

    pub fn hull(&self) -> Option<Span> {
        Some(Span { start: self.0.first()?.start, end: self.0.last()?.end })
    }

    /// How much of `span` they cover.
    #[inline]
    pub fn overlap(&self, span: Span) -> u64 {
        let common = |own: &Span| own.end.min(span.end).saturating_sub(own.start.max(span.start));
        if let [only] = &self.0[..] {
            return common(only);
        }
        self.ending_after(span.start).iter().take_while(|own| own.start < span.end).map(common).sum()
    }

    #[inline]
    fn contains(&self, time: u64) -> bool {
        self.ending_after(time).first().is_some_and(|span| span.start <= time)
    }

    #[inline]
    fn ending_after(&self, time: u64) -> &[Span] {
        &self.0[self.0.partition_point(|span| span.end <= time)..]
    }
}

/// The least span that holds them all.
pub fn hull(spans: impl Iterator<Item = Span>) -> Option<Span> {
    spans.reduce(|all, span| Span { start: all.start.min(span.start), end: all.end.max(span.end) })
}
