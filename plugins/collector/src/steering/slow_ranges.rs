//! Finds the ranges that take longer than their limits.

use rocprof_records::{Marker, MarkerKind};
use rocprof_run::Range;
use rocprof_settings::SlowRange;
use rocprof_text::terminal::{duration, shorten};

const NAME_WIDTH: usize = 100;

pub struct SlowRanges<'a> {
    /// Each with whether a range has had its name.
    limits: Vec<(&'a SlowRange, bool)>,
    /// The open ranges that were found already.
    found: Vec<Marker>,
}

impl<'a> SlowRanges<'a> {
    pub fn new(limits: &'a [SlowRange]) -> Self {
        Self { limits: limits.iter().map(|limit| (limit, false)).collect(), found: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.limits.is_empty()
    }

    /// What to say of a range that is too slow.
    pub fn check(&mut self, range: &Range) -> Option<String> {
        let is_named = |limit: &SlowRange| range.opening.kind != MarkerKind::MARK && limit.matches(&range.message);
        let limits = self.limits.iter_mut().filter(|(limit, _)| is_named(limit)).map(|(limit, is_seen)| {
            *is_seen = true;
            limit.limit.0
        });
        let length = range.end - range.opening.time;
        limits.min().filter(|&limit| length > limit)?;
        let verb = if range.is_closed { "took" } else { "has been open for" };
        Some(format!("'{}' {verb} {}", shorten(&range.message, NAME_WIDTH), duration(length as f64)))
    }

    /// A dump should hold a slow range whole. So an open one is found only when it is as long as the `window`, after
    /// which its beginning might be dropped.
    pub fn check_open(&mut self, open: &[Range], window: u64) -> Option<String> {
        let (earlier, mut reason) = (std::mem::take(&mut self.found), None);
        for range in open {
            if let Some(found) = self.check(range).filter(|_| range.end - range.opening.time >= window) {
                self.found.push(range.opening);
                reason = reason.or((!earlier.contains(&range.opening)).then_some(found));
            }
        }
        reason
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let unseen = self.limits.iter().filter(|(_, is_seen)| !is_seen);
        unseen.map(|(limit, _)| format!("--slow-range: no range was called '{}'", shorten(&limit.name, NAME_WIDTH)))
    }
}
