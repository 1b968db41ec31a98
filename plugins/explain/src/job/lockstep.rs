//! Ranks that keep in step through collectives.
//!
//! A collective ends on all ranks at once, so its length on a rank says how early that rank came. Only lengths are
//! compared, and never times: the clocks of two hosts need not agree.

use std::collections::BTreeSet;

use crate::process::ProcessExplanation;
use crate::replay::Gain;

pub struct Lockstep<'a> {
    ranks: &'a [ProcessExplanation],
    /// How many collectives all of them ran.
    pub count: usize,
}

impl<'a> Lockstep<'a> {
    /// `Ok(None)` if the processes have nothing to do with one another, and an error if they cannot be matched.
    pub fn new(ranks: &'a [ProcessExplanation]) -> Result<Option<Self>, &'static str> {
        if ranks.iter().filter(|rank| !rank.collectives.is_empty()).count() < 2 {
            return Ok(None);
        }
        let numbers: Vec<_> = ranks.iter().filter_map(|process| process.rank).collect();
        if BTreeSet::from_iter(&numbers).len() < numbers.len() {
            return Err("a rank has several captures, so late ranks cannot be found; give those of one run");
        }
        let names = |rank: &'a ProcessExplanation| {
            rank.collectives.iter().map(|it| (&rank.collective_kinds[it.kind as usize].0, it.shared))
        };
        if !ranks.iter().all(|rank| names(rank).eq(names(&ranks[0]))) {
            return Err("the ranks did not run the same collectives, so late ranks cannot be found");
        }
        Ok(Some(Self { ranks, count: ranks[0].collectives.len() }))
    }

    /// What the job gains if each rank gains this by itself. Between two collectives it gains no more than the rank
    /// that would now come last.
    pub fn gain(&self, gains: &[Option<&Gain>]) -> i64 {
        let at = |gain: &Option<&Gain>, index: Option<usize>| {
            gain.zip(index).map_or(0, |(gain, index)| gain.at_collectives.get(index).copied().unwrap_or(gain.total))
        };
        let stretch = |index: usize| {
            let lengths = self.ranks.iter().map(|rank| rank.collectives.get(index).map_or(0, |it| it.length as i64));
            let own = gains.iter().map(|gain| at(gain, Some(index)).saturating_sub(at(gain, index.checked_sub(1))));
            let after = own.zip(lengths.clone()).map(|(gain, length)| gain.saturating_add(length)).min();
            after.unwrap_or(0).saturating_sub(lengths.min().unwrap_or(0))
        };
        (0..=self.count).map(stretch).fold(0, i64::saturating_add)
    }
}
