//! Adds up time by cause and place.

use std::cmp::Reverse;

use rocprof_run::Span;

use crate::model::Model;
use crate::places::NOWHERE;
use crate::scope::Spans;
use crate::{Budget, Cause, PlaceTime};

const PLACES_PER_CAUSE: usize = 5;

pub struct Ledger<'a> {
    model: &'a Model<'a>,
    /// Time outside these is not counted.
    windows: &'a Spans,
    /// By cause, and then by place.
    times: [Vec<u64>; Cause::ALL.len()],
    /// What is added within this span is also kept as `entries`.
    pub listed: Span,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub span: Span,
    pub cause: Cause,
    pub place: u32,
}

impl<'a> Ledger<'a> {
    pub fn new(model: &'a Model<'a>, windows: &'a Spans) -> Self {
        Self { model, windows, times: Default::default(), listed: Span::instant(0), entries: Vec::new() }
    }

    /// Returns how much of `span` counts.
    #[inline]
    pub fn add(&mut self, cause: Cause, place: u32, span: Span) -> u64 {
        let (time, times) = (self.windows.overlap(span), &mut self.times[cause as usize]);
        if times.len() <= place as usize {
            times.resize(place as usize + 1, 0);
        }
        times[place as usize] += time;
        if span.start < self.listed.end && span.end > self.listed.start && time > 0 {
            self.entries.push(Entry { span, cause, place });
        }
        time
    }

    /// Adds the part of `within` that lies inside `call`.
    #[inline]
    pub fn add_call(&mut self, call: u32, within: Span) {
        let row = &self.model.timeline.calls[call as usize];
        let (Span { start, end }, middle) = (row.span, row.span.start + self.model.overhead_inside(row));
        self.add(Cause::Profiler, NOWHERE, clip(Span { start, end: middle }, within));
        self.add(
            self.model.cause_of_call(call),
            self.model.places.of_call(call),
            clip(Span { start: middle, end }, within),
        );
    }

    /// Adds the part of `within` that lies between `call` and the call before it.
    #[inline]
    pub fn add_gap_before(&mut self, call: u32, within: Span) {
        let [own, ours] = self.model.gap_before(&self.model.timeline.calls[call as usize]).map(|it| clip(it, within));
        self.add(Cause::Profiler, NOWHERE, ours);
        self.add_host_code(call, own);
    }

    /// `span` is next to `call`.
    #[inline]
    pub fn add_host_code(&mut self, call: u32, span: Span) {
        self.model.places.of_host_code(call, span, |place, part| _ = self.add(Cause::HostCode, place, part));
    }

    /// The places with time of this cause, and that time. The largest comes first.
    pub fn places(&self, cause: Cause) -> Vec<(u32, u64)> {
        let mut places: Vec<_> = (0..).zip(self.times[cause as usize].iter().copied()).filter(|it| it.1 > 0).collect();
        places.sort_by_key(|&(_, time)| Reverse(time));
        places
    }

    pub fn budget(&self) -> Budget {
        let mut budget = Budget::default();
        for (cause, places) in Cause::ALL.map(|(cause, _)| (cause, self.places(cause))) {
            if !places.is_empty() {
                budget.causes.insert(cause, places.iter().map(|(_, time)| time).sum());
                let known = places.into_iter().filter(|&(place, _)| place != NOWHERE).take(PLACES_PER_CAUSE);
                let described = known.map(|(place, time)| PlaceTime { place: self.model.places.describe(place), time });
                budget.places.insert(cause, described.collect());
            }
        }
        budget
    }
}

#[inline]
fn clip(span: Span, within: Span) -> Span {
    Span { start: span.start.max(within.start), end: span.end.min(within.end) }
}
