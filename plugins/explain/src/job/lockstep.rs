//! Ranks that keep in step through collectives.
//!
//! A collective ends on all ranks at once, so its length on a rank says how early that rank came. Only lengths are
//! compared, and never times: the clocks of two hosts need not agree.

use std::collections::{BTreeMap, BTreeSet};

use rocprof_text::terminal::duration;

use crate::process::ProcessExplanation;
use crate::replay::Gain;
use crate::{Finding, Rule};

pub struct Lockstep<'a> {
    ranks: &'a [ProcessExplanation],
    /// How many collectives all of them ran.
    count: usize,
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
            rank.collectives.iter().map(|collective| &rank.collective_kinds[collective.kind as usize].0)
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

    /// The ranks that keep the others waiting. Those of one slow host are late together, and are one finding.
    pub fn late_ranks(&self) -> Vec<Finding> {
        // For each group of late ranks: the time lost, how often, and the worst wait with its collective.
        let mut groups = BTreeMap::<Vec<usize>, (u64, u64, (u64, usize))>::new();
        for index in 0..self.count {
            let mut arrivals: Vec<_> = self.ranks.iter().map(|rank| rank.collectives[index].length).zip(0..).collect();
            arrivals.sort_unstable();
            let jump = |&late: &usize| (arrivals[late].0 - arrivals[late - 1].0, std::cmp::Reverse(late));
            let Some(late) = (1..=arrivals.len() / 2).max_by_key(jump) else { continue };
            let (wait, next): (_, usize) = (arrivals[late].0 - arrivals[0].0, arrivals[late].1);
            // A collective that runs beside other work holds nothing up.
            if self.ranks[next].collectives[index].is_critical && wait > 0 {
                let group = arrivals[..late].iter().map(|&(_, rank)| rank).collect::<BTreeSet<_>>();
                let (time, count, worst) = groups.entry(group.into_iter().collect()).or_default();
                (*time, *count, *worst) = (time.saturating_add(wait), *count + 1, (*worst).max((wait, index)));
            }
        }
        // Somebody always comes last. A late rank costs at least twice what the others do on average.
        let all = groups.values().map(|&(time, ..)| time as f64).sum::<f64>();
        groups.retain(|_, &mut (time, ..)| time as f64 >= 2.0 * (all - time as f64) / (self.ranks.len() - 1) as f64);
        groups.into_iter().map(|(group, (time, count, (_, worst)))| self.finding(&group, time, count, worst)).collect()
    }

    fn finding(&self, group: &[usize], saving: u64, count: u64, worst: usize) -> Finding {
        let first = &self.ranks[group[0]];
        let (kernel, place) = &first.collective_kinds[first.collectives[worst].kind as usize];
        let numbers: Option<Vec<_>> = group.iter().map(|&index| Some(self.ranks[index].rank?.to_string())).collect();
        let who = match (numbers, group.len()) {
            (Some(numbers), 1) => format!("Rank {} comes", numbers[0]),
            (Some(numbers), _) => format!("Ranks {} come", numbers.join(", ")),
            (None, 1) => format!("The process on {} comes", first.title),
            (None, size) => format!("The process on {} and {} more come", first.title, size - 1),
        };
        let (all, each) = (self.count, duration(saving as f64 / count as f64));
        Finding {
            rule: Rule::LateRank,
            saving,
            place: place.clone(),
            rank: first.rank,
            kernel: None,
            text: format!(
                "{who} last to {count} of {all} exchanges of data ({kernel}). The others wait {each} each time."
            ),
            remedy: "Give it less work, or find what slows it down just before: its input, its CPU or its GPU.".into(),
        }
    }
}
