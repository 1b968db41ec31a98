//! Joins CUPTI's records to the launches that caused them, and puts them back in order of launch.
//!
//! Each thread fills buffers of its own, so records come back grouped by thread. Dispatch ids, and the filters
//! that count, must not depend on that.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

use rocprof_records::TextId;
use rustc_hash::FxHashMap;

/// How long finished work waits for an earlier launch, in nanoseconds. A kill loses what is waiting.
const PATIENCE: u64 = 500_000_000;
/// Nothing says that a graph launch's last record has come, so this many of the latest are remembered.
const GRAPH_LAUNCHES: usize = 1 << 17;

/// How many of the latest runs of untimed launches are remembered.
const UNTIMED_RUNS: usize = 256;

/// What the launching thread knew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    pub thread: u32,
    pub label: TextId,
    /// Set for a graph: the id of its `GraphLaunch` record, or 0 without one.
    pub graph_launch: Option<u32>,
    pub is_collecting: bool,
    pub batch: u32,
}

/// What became of the launch call with this correlation id.
pub enum LaunchEvent {
    Began(u32, Caller),
    /// The call failed or was captured into a graph.
    RanNothing(u32),
    /// This many calls, with ids in this range, launched kernels that CUPTI did not time.
    Untimed(u64, RangeInclusive<u32>),
}

#[derive(Default)]
pub struct LaunchOrder<W> {
    /// By correlation id: the place in the order of launch, when we heard of it, and who made it.
    launches: FxHashMap<u32, (u64, u64, Caller)>,
    last_place: u64,
    /// The places of launches of which no record has come, and whether each is a graph's.
    awaited: BTreeMap<u64, bool>,
    /// Launches before this place hold nothing up any more.
    turn: u64,
    graph_launches: VecDeque<u32>,
    untimed: VecDeque<RangeInclusive<u32>>,
    waiting: Vec<Entry<W>>,
    /// How many launches were released or given up since `take_settled`.
    settled: u64,
}

struct Entry<W> {
    work: W,
    /// `None` for work that no launch of the program's explains, such as the driver's own kernels.
    caller: Option<Caller>,
    place: u64,
    /// Its launch had begun by then.
    launched_by: u64,
    arrived: u64,
    is_first_of_launch: bool,
}

/// Work that takes the place of this many untimed kernels in the order.
pub trait Untimed {
    fn untimed(count: u64) -> Self;
}

impl<W: Untimed> LaunchOrder<W> {
    pub fn note(&mut self, event: LaunchEvent, now: u64) {
        match event {
            LaunchEvent::Began(correlation, caller) => {
                self.forget(correlation);
                self.last_place += 1;
                self.launches.insert(correlation, (self.last_place, now, caller));
                self.awaited.insert(self.last_place, caller.graph_launch.is_some());
                self.graph_launches.extend(caller.graph_launch.map(|_| correlation));
                if self.graph_launches.len() > GRAPH_LAUNCHES
                    && let Some(oldest) = self.graph_launches.pop_front()
                {
                    self.forget(oldest);
                }
            }
            LaunchEvent::RanNothing(correlation) => self.forget(correlation),
            LaunchEvent::Untimed(count, correlations) => {
                self.last_place += 1;
                let (work, place, launched_by) = (W::untimed(count), self.last_place, u64::MAX);
                self.waiting.push(Entry {
                    work,
                    caller: None,
                    place,
                    launched_by,
                    arrived: now,
                    is_first_of_launch: false,
                });
                self.untimed.push_front(correlations);
                self.untimed.truncate(UNTIMED_RUNS);
            }
        }
    }

    /// Such a launch gets a record after all if another thread turns timing on during its call.
    pub fn is_counted_as_untimed(&self, correlation: u32) -> bool {
        !self.launches.contains_key(&correlation) && self.untimed.iter().any(|run| run.contains(&correlation))
    }

    fn forget(&mut self, correlation: u32) {
        if let Some((place, ..)) = self.launches.remove(&correlation) {
            self.settled += u64::from(self.awaited.remove(&place).is_some());
        }
    }

    /// Adds a record, whose launch must have been noted if it has one.
    pub fn add(&mut self, correlation: u32, work: W, now: u64) {
        let known = self.launches.get(&correlation).copied();
        let place = known.map(|(place, ..)| place).or(self.waiting.last().map(|last| last.place)).unwrap_or_default();
        let (caller, is_first_of_launch) =
            (known.map(|(.., caller)| caller), known.is_some() && self.awaited.remove(&place).is_some());
        if caller.is_some_and(|caller| caller.graph_launch.is_none()) {
            self.launches.remove(&correlation);
        }
        let launched_by = known.map_or(now, |(_, noted, _)| noted);
        self.waiting.push(Entry { work, caller, place, launched_by, arrived: now, is_first_of_launch });
    }

    /// Every buffer lent before `time` is back. CUPTI reserves a record during its launch, so a launch that has none
    /// yet will get none if a later launch began before `time`. For a graph that is no loss: it may have no kernel.
    pub fn expect_nothing_before(&mut self, time: u64) {
        let begun = self.waiting.iter().filter(|entry| entry.launched_by < time);
        let (Some(turn), before) = (begun.map(|entry| entry.place).max(), self.awaited.len()) else { return };
        self.awaited.retain(|&place, &mut is_graph| !is_graph || place > turn);
        (self.turn, self.settled) = (self.turn.max(turn), self.settled + (before - self.awaited.len()) as u64);
    }

    /// Hands over, in order of launch, the work that no earlier launch holds up or that has waited long enough.
    pub fn release(&mut self, now: u64, mut take: impl FnMut(W, Option<Caller>)) {
        // Sorting maps megabytes, even for what is in order.
        if !self.waiting.is_sorted_by_key(|entry| entry.place) {
            self.waiting.sort_by_key(|entry| entry.place);
        }
        let first_awaited = self.awaited.range(self.turn..).next().map_or(u64::MAX, |(&place, _)| place);
        let is_due = |entry: &Entry<W>| entry.place < first_awaited || now.saturating_sub(entry.arrived) >= PATIENCE;
        let due = self.waiting.iter().rposition(is_due).map_or(0, |last| last + 1);
        for entry in self.waiting.drain(..due) {
            self.settled += u64::from(entry.is_first_of_launch);
            self.turn = self.turn.max(entry.place);
            take(entry.work, entry.caller);
        }
    }

    pub fn is_awaiting(&self) -> bool {
        !self.awaited.is_empty()
    }

    /// Stops waiting, and returns how many kernel launches had no record. A graph may well have no kernel.
    pub fn give_up(&mut self) -> u64 {
        self.settled += std::mem::take(&mut self.awaited).len() as u64;
        self.graph_launches.clear();
        self.launches.drain().filter(|(_, (.., caller))| caller.graph_launch.is_none()).count() as u64
    }

    pub fn take_settled(&mut self) -> u64 {
        std::mem::take(&mut self.settled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Untimed for &str {
        fn untimed(_: u64) -> Self {
            "untimed"
        }
    }

    #[test]
    fn untimed_kernels_keep_their_place_and_are_not_counted_twice() {
        let mut order = order_of(&[(1, None)]);
        order.note(LaunchEvent::Untimed(3, 2..=5), 0);
        order.note(LaunchEvent::Began(4, Caller::default()), 0);
        assert_eq!([3, 4, 6].map(|id| order.is_counted_as_untimed(id)), [true, false, false]);
        order.add(4, "b", 0);
        assert_eq!(released(&mut order, 0), []);
        order.add(1, "a", 0);
        assert_eq!(released(&mut order, 0), [("a", Some(1)), ("untimed", None), ("b", Some(0))]);
    }

    fn order_of(launches: &[(u32, Option<u32>)]) -> LaunchOrder<&'static str> {
        let mut order = LaunchOrder::default();
        for &(correlation, graph_launch) in launches {
            order.note(
                LaunchEvent::Began(correlation, Caller { thread: correlation, graph_launch, ..Caller::default() }),
                0,
            );
        }
        order
    }

    fn released(order: &mut LaunchOrder<&'static str>, now: u64) -> Vec<(&'static str, Option<u32>)> {
        let mut found = Vec::new();
        order.release(now, |work, caller| found.push((work, caller.map(|caller| caller.thread))));
        found
    }

    #[test]
    fn records_come_out_in_order_of_launch_even_when_correlation_ids_wrap() {
        let mut order = order_of(&[(u32::MAX, None), (1, Some(0)), (2, None)]);
        [(2, "c"), (77, "driver's"), (1, "b1"), (1, "b2")].into_iter().for_each(|(id, work)| order.add(id, work, 0));
        assert_eq!((released(&mut order, 0), order.take_settled()), (vec![], 0));
        order.add(u32::MAX, "a", 0);
        let expected = [("a", Some(u32::MAX)), ("b1", Some(1)), ("b2", Some(1)), ("c", Some(2)), ("driver's", None)];
        assert_eq!(released(&mut order, 0), expected);
        assert_eq!((order.take_settled(), order.give_up()), (3, 0));
    }

    #[test]
    fn a_long_kernel_holds_others_up_once_for_half_a_second() {
        let mut order = order_of(&[(1, None), (2, None), (3, None), (4, None)]);
        order.add(3, "c", 0);
        order.add(2, "b", PATIENCE - 1);
        assert_eq!(released(&mut order, PATIENCE - 1), []);
        assert_eq!(released(&mut order, PATIENCE), [("b", Some(2)), ("c", Some(3))]);
        order.add(4, "d", PATIENCE);
        assert_eq!(released(&mut order, PATIENCE), [("d", Some(4))]);
    }

    #[test]
    fn a_launch_without_a_record_holds_nothing_up_once_its_buffer_would_be_back() {
        let mut order = order_of(&[(1, None), (2, Some(0)), (3, None)]);
        order.add(3, "c", 9);
        order.expect_nothing_before(0);
        assert_eq!(released(&mut order, 9), []);
        order.expect_nothing_before(1);
        assert_eq!((released(&mut order, 9), order.take_settled(), order.give_up()), (vec![("c", Some(3))], 2, 1));
    }

    #[test]
    fn only_a_kernel_launch_without_a_record_is_lost() {
        let mut order = order_of(&[(1, None), (2, None), (3, Some(0))]);
        order.note(LaunchEvent::RanNothing(1), 0);
        assert_eq!((order.give_up(), order.take_settled(), order.is_awaiting()), (1, 3, false));
    }

    #[test]
    fn old_graph_launches_are_forgotten() {
        let launches: Vec<_> = (0..GRAPH_LAUNCHES as u32 + 9).map(|id| (id, Some(0))).collect();
        let mut order = order_of(&launches);
        assert_eq!((order.launches.len(), order.take_settled()), (GRAPH_LAUNCHES, 9));
    }
}
