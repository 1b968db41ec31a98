//! The ranks that keep the others waiting. A collective ends on all ranks at once, so it is shortest on the last.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rocprof_text::terminal::duration;

use crate::process::ProcessExplanation;
use crate::{Finding, Rule};

/// One rank's part in a collective: its length, the index of the rank, and its index among that rank's collectives.
type Arrival = (u64, usize, usize);

/// What a group of ranks costs by coming late together, as those of one slow host do.
#[derive(Default)]
struct Lateness {
    time: u64,
    count: u64,
    /// The longest wait, and the collective of the group's first rank in which that was.
    worst: (u64, usize),
}

/// `in_step` is how many collectives the ranks ran, if all ran the same. Otherwise their communicators must match them.
pub fn find(ranks: &[ProcessExplanation], in_step: Option<usize>) -> Vec<Finding> {
    let mut groups = BTreeMap::<Vec<usize>, Lateness>::new();
    let mut meet = |mut arrivals: Vec<Arrival>| {
        arrivals.sort_unstable();
        let jump = |&late: &usize| (arrivals[late].0 - arrivals[late - 1].0, Reverse(late));
        let Some(late) = (1..=arrivals.len() / 2).max_by_key(jump) else { return };
        let (wait, (_, next, its_own)) = (arrivals[late].0 - arrivals[0].0, arrivals[late]);
        // A collective that runs beside other work holds nothing up.
        if ranks[next].collectives[its_own].is_critical && wait > 0 {
            let group: BTreeMap<_, _> = arrivals[..late].iter().map(|&(_, rank, index)| (rank, index)).collect();
            let (worst, it) =
                (group.values().next().map(|&index| (wait, index)), groups.entry(group.into_keys().collect()));
            let it = it.or_default();
            (it.time, it.count) = (it.time.saturating_add(wait), it.count + 1);
            it.worst = it.worst.max(worst.unwrap_or_default());
        }
    };
    let arrival = |rank: usize, index: usize| (ranks[rank].collectives[index].length, rank, index);
    match in_step {
        Some(count) => (0..count).for_each(|index| meet((0..ranks.len()).map(|rank| arrival(rank, index)).collect())),
        None => {
            let mut meetings = BTreeMap::<_, Vec<_>>::new();
            for (rank, process) in ranks.iter().enumerate() {
                // Of several kernels for one collective, the first does the waiting.
                let mut seen = BTreeSet::new();
                let shared = process.collectives.iter().enumerate().filter_map(|(index, it)| Some((index, it.shared?)));
                for (index, key) in shared.filter(|&(_, key)| seen.insert(key)) {
                    meetings.entry(key).or_default().push(arrival(rank, index));
                }
            }
            meetings.into_values().for_each(meet);
        }
    }
    // Somebody always comes last. A late rank costs at least twice what the others do on average.
    let all = groups.values().map(|it| it.time as f64).sum::<f64>();
    groups.retain(|_, it| it.time as f64 >= 2.0 * (all - it.time as f64) / (ranks.len() - 1) as f64);
    groups.iter().map(|(group, lateness)| finding(ranks, group, lateness)).collect()
}

fn finding(ranks: &[ProcessExplanation], group: &[usize], &Lateness { time, count, worst }: &Lateness) -> Finding {
    let first = &ranks[group[0]];
    let (name, place) = &first.collective_kinds[first.collectives[worst.1].kind as usize];
    let numbers: Option<Vec<_>> = group.iter().map(|&index| Some(ranks[index].rank?.to_string())).collect();
    let who = match (numbers, group.len()) {
        (Some(numbers), 1) => format!("Rank {} comes", numbers[0]),
        (Some(numbers), _) => format!("Ranks {} come", numbers.join(", ")),
        (None, 1) => format!("The process on {} comes", first.title),
        (None, size) => format!("The process on {} and {} more come", first.title, size - 1),
    };
    let (all, each) = (first.collectives.len(), duration(time as f64 / count as f64));
    Finding {
        rule: Rule::LateRank,
        saving: time,
        place: place.clone(),
        rank: first.rank,
        kernel: None,
        text: format!("{who} last to {count} of {all} exchanges of data ({name}). The others wait {each} each time."),
        remedy: "Give it less work, or find what slows it down just before: its input, its CPU or its GPU.".into(),
    }
}
