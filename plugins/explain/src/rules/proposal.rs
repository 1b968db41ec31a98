//! What every rule makes, and the helpers that they share.

use std::cmp::Reverse;

use rocprof_records::Vendor;
use rocprof_run::StackFrame;
use rocprof_text::terminal;
use rustc_hash::FxHashMap;

use crate::model::Model;
use crate::replay::{Change, Gain, Replay, Treatment};
use crate::{Finding, Rule};

/// What happens this often is in a loop.
pub const LOOP: u64 = 3;
/// Each place that a rule tries costs a replay.
pub const MOST_PLACES: usize = 4;

/// A finding, and its gain at each collective, from which the saving of a whole job follows.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub finding: Finding,
    pub gain: Gain,
    /// It is about host code that runs once. Code that repeats at the same place is another finding.
    pub is_one_off: bool,
}

/// Tries changes on a run.
pub struct Bench<'a> {
    pub model: &'a Model<'a>,
    pub replay: Replay<'a>,
    /// What taking out the profiler's overhead gains by itself.
    pub overhead: Gain,
}

impl Bench<'_> {
    pub fn gain(&mut self, change: &Change) -> Gain {
        self.replay.run(change).beyond(&self.overhead)
    }

    pub fn propose(&self, rule: Rule, place: u32, gain: Gain, text: String, remedy: String) -> Proposal {
        let (saving, place) = ((gain.total.max(0) as u64).min(self.model.wall()), self.model.places.describe(place));
        Proposal {
            finding: Finding { rule, saving, place, rank: self.model.run.process.rank, kernel: None, text, remedy },
            gain,
            is_one_off: false,
        }
    }

    /// A change that treats the calls in scope as `treat` says.
    pub fn treat_calls(&self, mut treat: impl FnMut(u32) -> Treatment) -> Change {
        let calls = (0..).zip(&self.model.scope.calls);
        let treatments = calls.map(|(call, &is_in_scope)| if is_in_scope { treat(call) } else { Treatment::Kept });
        Change { treatments: treatments.collect(), ..Change::default() }
    }

    /// The calls in scope that `is_counted` accepts, by place. The most time comes first.
    pub fn tally_calls(&self, is_counted: impl Fn(u32) -> bool) -> Vec<(u32, Tally)> {
        let mut tallies = FxHashMap::<u32, Tally>::default();
        for (index, call) in (0..).zip(&self.model.timeline.calls) {
            if self.model.scope.calls[index as usize] && is_counted(index) {
                tallies.entry(self.model.places.of_call(index)).or_default().add(index, call.span.length());
            }
        }
        let mut tallies: Vec<_> = tallies.into_iter().collect();
        tallies.sort_by_key(|&(place, tally)| (Reverse(tally.time), place));
        tallies
    }

    /// The way to do something in this program's language.
    pub fn how(&self, pytorch: &'static str, cuda: &'static str, hip: &'static str) -> String {
        match self.model.costs.vendor {
            _ if self.is_pytorch() => format!("in PyTorch: {pytorch}"),
            Vendor::NVIDIA => cuda.to_owned(),
            _ => hip.to_owned(),
        }
    }

    /// Without stacks to tell it from JAX or CuPy, that is the likeliest for a Python program.
    pub fn is_pytorch(&self) -> bool {
        let Model { run, timeline, costs, .. } = self.model;
        let mut frames = timeline.sites.values().iter().flat_map(|site| run.stacks.frames(site.stack)).peekable();
        let is_torch = |frame: &StackFrame| frame.file.contains("/torch/") || frame.library.contains("/libtorch");
        costs.is_python && (frames.peek().is_none() || frames.any(is_torch))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub count: u64,
    pub time: u64,
    /// The longest time, and its call.
    pub longest: (u64, u32),
}

impl Tally {
    pub fn add(&mut self, call: u32, time: u64) {
        *self = Self {
            count: self.count + 1,
            time: self.time.saturating_add(time),
            longest: self.longest.max((time, call)),
        };
    }

    pub fn mean(&self) -> String {
        terminal::duration(self.time as f64 / self.count.max(1) as f64)
    }

    /// Such as `200 times, for 3.10 ms each`.
    pub fn often(&self) -> String {
        match self.count {
            1 => format!("once, for {}", self.mean()),
            count => format!("{count} times, for {} each", self.mean()),
        }
    }
}
