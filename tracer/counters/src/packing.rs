//! Packs groups of counters into the fewest passes.
//!
//! This is bin packing in which groups can share a register, so it is searched: greedily first, then exhaustively
//! for anything better. The search stops after a fixed amount of work and keeps the best that it found.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

/// How many needs the search may examine: a few tenths of a second.
const SEARCH_BUDGET: usize = 4_000_000;

/// One register of a resource. Groups in one pass that need the same unit share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Need {
    pub resource: usize,
    pub unit: usize,
}

/// The pass of each group. Each group must fit in a pass by itself.
pub(crate) fn pack(groups: &[Vec<Need>], capacities: &[usize]) -> Vec<usize> {
    // Groups that never compete for a resource are separate, smaller problems.
    let mut first_user = HashMap::new();
    let uses =
        groups.iter().enumerate().flat_map(|(group, needs)| needs.iter().map(move |need| (group, need.resource)));
    let rivals: Vec<_> = uses.map(|(group, resource)| (group, *first_user.entry(resource).or_insert(group))).collect();
    let mut enough = lower_bound(groups, capacities);
    let mut budget = SEARCH_BUDGET;
    let mut assignment = vec![0; groups.len()];
    for mut members in connected(groups.len(), rivals) {
        members.sort_by_key(|&group| Reverse(busiest_resource_load(&groups[group])));
        let problem = Problem { groups: members.iter().map(|&group| groups[group].as_slice()).collect(), capacities };
        let mut best = problem.greedy();
        while pass_count(&best) > enough
            && let Some(better) = problem.search(pass_count(&best) - 1, &mut budget)
        {
            best = better;
        }
        enough = enough.max(pass_count(&best));
        for (group, pass) in members.into_iter().zip(best) {
            assignment[group] = pass;
        }
    }
    assignment
}

/// The sets into which `links` join the numbers below `count`, each in increasing order.
pub(crate) fn connected(count: usize, links: Vec<(usize, usize)>) -> Vec<Vec<usize>> {
    fn root(parents: &mut [usize], mut member: usize) -> usize {
        while parents[member] != member {
            parents[member] = parents[parents[member]];
            member = parents[member];
        }
        member
    }
    let mut parents: Vec<usize> = (0..count).collect();
    for (a, b) in links {
        let (a, b) = (root(&mut parents, a), root(&mut parents, b));
        parents[a.max(b)] = a.min(b);
    }
    let mut sets: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for member in 0..count {
        sets.entry(root(&mut parents, member)).or_default().push(member);
    }
    sets.into_values().collect()
}

fn pass_count(assignment: &[usize]) -> usize {
    assignment.iter().max().map_or(0, |last| last + 1)
}

fn loads<'a>(needs: impl IntoIterator<Item = &'a Need>) -> HashMap<usize, usize> {
    let mut loads = HashMap::new();
    for need in needs {
        *loads.entry(need.resource).or_default() += 1;
    }
    loads
}

fn busiest_resource_load(needs: &[Need]) -> usize {
    loads(needs).into_values().max().unwrap_or(0)
}

fn lower_bound(groups: &[Vec<Need>], capacities: &[usize]) -> usize {
    let distinct: HashSet<&Need> = groups.iter().flatten().collect();
    loads(distinct).into_iter().map(|(resource, load)| load.div_ceil(capacities[resource])).max().unwrap_or(1)
}

struct Problem<'a> {
    /// Hardest first.
    groups: Vec<&'a [Need]>,
    capacities: &'a [usize],
}

impl Problem<'_> {
    fn greedy(&self) -> Vec<usize> {
        let mut bins: Vec<Bin> = Vec::new();
        let place = |needs: &&[Need]| {
            let pass = self.candidates(&bins, needs).first().copied().unwrap_or(bins.len());
            bins.resize_with(bins.len().max(pass + 1), Bin::default);
            bins[pass].add(needs);
            pass
        };
        self.groups.iter().map(place).collect()
    }

    /// Depth-first over every way to use at most `limit` passes.
    fn search(&self, limit: usize, budget: &mut usize) -> Option<Vec<usize>> {
        let mut bins: Vec<Bin> = std::iter::repeat_with(Bin::default).take(limit).collect();
        let mut assignment: Vec<usize> = Vec::new();
        let mut untried: Vec<std::vec::IntoIter<usize>> = Vec::new();
        while let Some(needs) = self.groups.get(assignment.len()) {
            if untried.len() == assignment.len() {
                // Empty passes are alike, so only the first is tried.
                let open = &bins[..limit.min(pass_count(&assignment) + 1)];
                *budget = budget.checked_sub(open.len() * needs.len() + 1)?;
                untried.push(self.candidates(open, needs).into_iter());
            }
            if let Some(pass) = untried.last_mut()?.next() {
                bins[pass].add(needs);
                assignment.push(pass);
            } else {
                untried.pop();
                let pass = assignment.pop()?;
                bins[pass].remove(self.groups[assignment.len()]);
            }
        }
        Some(assignment)
    }

    /// The passes with room, those where the group takes the fewest new registers first.
    fn candidates(&self, bins: &[Bin], needs: &[Need]) -> Vec<usize> {
        let costs = bins.iter().enumerate().filter_map(|(pass, bin)| Some((bin.cost(needs, self.capacities)?, pass)));
        let mut costs: Vec<(usize, usize)> = costs.collect();
        costs.sort_unstable();
        // A pass that has all the group needs cannot be bettered.
        if matches!(costs.first(), Some((0, _))) {
            costs.truncate(1);
        }
        costs.into_iter().map(|(_, pass)| pass).collect()
    }
}

/// One pass being filled.
#[derive(Default)]
struct Bin {
    /// How many groups need each unit.
    users: HashMap<usize, usize>,
    /// How many registers of each resource are taken.
    taken: HashMap<usize, usize>,
}

impl Bin {
    /// How many more registers the needs would take, if they fit.
    fn cost(&self, needs: &[Need], capacities: &[usize]) -> Option<usize> {
        let mut extra: HashMap<usize, usize> = HashMap::new();
        for need in needs.iter().filter(|need| !self.users.contains_key(&need.unit)) {
            let taken = self.taken.get(&need.resource).copied().unwrap_or(0);
            if taken + *extra.entry(need.resource).and_modify(|extra| *extra += 1).or_insert(1)
                > capacities[need.resource]
            {
                return None;
            }
        }
        Some(extra.into_values().sum())
    }

    fn add(&mut self, needs: &[Need]) {
        for need in needs {
            if *self.users.entry(need.unit).and_modify(|users| *users += 1).or_insert(1) == 1 {
                *self.taken.entry(need.resource).or_default() += 1;
            }
        }
    }

    fn remove(&mut self, needs: &[Need]) {
        for need in needs {
            if *self.users.entry(need.unit).and_modify(|users| *users -= 1).or_default() == 0 {
                self.users.remove(&need.unit);
                self.taken.entry(need.resource).and_modify(|taken| *taken -= 1);
            }
        }
    }
}
