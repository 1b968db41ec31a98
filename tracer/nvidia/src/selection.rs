//! What the filters will say of a kernel, as far as that can be told at its launch. They have the last word when its
//! record comes.

use std::ops::Range;

use rocprof_recorder::Recorder;
use rocprof_records::TextId;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Selection {
    kernels: FxHashMap<Box<[u8]>, Seen>,
    launches: u64,
    /// The counts are only lower bounds, since a launch has run an unknown number of kernels.
    has_lost_count: bool,
}

#[derive(Default)]
struct Seen {
    selected_with: FxHashMap<TextId, bool>,
    launches: u64,
}

impl Selection {
    /// Whether the filters on names may select it, or have yet to hear of it: their warnings suggest such names.
    pub fn needs_record(&mut self, recorder: &Recorder, symbol: &[u8], label: TextId) -> bool {
        let known = self.kernels.get(symbol).and_then(|seen| seen.selected_with.get(&label)).copied();
        if known.is_none() {
            self.learn(recorder, symbol, label);
        }
        known.unwrap_or(true)
    }

    /// Counts one more launch, and says whether the filters on names, iterations and dispatch ids may select it.
    pub fn may_select(&mut self, recorder: &Recorder, symbol: &[u8], label: TextId) -> bool {
        let (id, is_exact, filter) = (self.launches, !self.has_lost_count, &recorder.settings.filter);
        self.launches += 1;
        let (by_name, seen) = self.learn(recorder, symbol, label);
        seen.launches += u64::from(by_name);
        by_name && may_admit(&filter.iterations, seen.launches, is_exact) && may_admit(&filter.dispatches, id, is_exact)
    }

    pub fn lose_count(&mut self) {
        self.has_lost_count = true;
    }

    fn learn(&mut self, recorder: &Recorder, symbol: &[u8], label: TextId) -> (bool, &mut Seen) {
        let seen = self.kernels.entry(symbol.into()).or_default();
        let selects = || symbol.is_empty() || recorder.selects_symbol(&String::from_utf8_lossy(symbol), label);
        (*seen.selected_with.entry(label).or_insert_with(selects), seen)
    }
}

fn may_admit(ranges: &[Range<u64>], at_least: u64, is_exact: bool) -> bool {
    ranges.is_empty() || ranges.iter().any(|range| at_least < range.end && (range.start <= at_least || !is_exact))
}
