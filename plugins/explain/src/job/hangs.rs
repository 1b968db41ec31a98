//! Which rank never entered which collective.

use std::collections::BTreeMap;

use crate::Hang;
use crate::membership::{Entry, Membership};
use crate::process::ProcessExplanation;

/// A communicator that claims more ranks than this is damage.
const MOST_RANKS: u32 = 1 << 20;
const LISTED_RUNS: usize = 6;

/// One for each communicator in which a rank is stuck.
pub fn find(processes: &[ProcessExplanation]) -> Vec<Hang> {
    let mut communicators = BTreeMap::<u64, BTreeMap<u32, &Membership>>::new();
    for it in processes.iter().flat_map(|process| &process.memberships).filter(|it| it.communicator.id != 0) {
        communicators.entry(it.communicator.id).or_default().insert(it.communicator.rank, it);
    }
    let mut hangs: Vec<_> = communicators.values().filter_map(of_communicator).collect();
    hangs.sort_by_key(|(order, _)| *order);
    hangs.into_iter().map(|(_, hang)| hang).collect()
}

/// Also gives its place in the order. A rank that is absent for a reason of its own is where to start looking.
fn of_communicator(members: &BTreeMap<u32, &Membership>) -> Option<(u8, Hang)> {
    let stuck = members.values().filter_map(|it| Some((it.communicator, it.stuck.as_ref()?)));
    let (communicator, first) = stuck.min_by_key(|(_, entry)| (entry.sequence == 0, entry.sequence))?;
    let Entry { sequence, function, terms, place, .. } = first;
    let those = |test: &dyn Fn(&Membership) -> bool| Vec::from_iter(members.values().copied().filter(|it| test(it)));
    let waiting = those(&|it| it.stuck.as_ref().is_some_and(|stuck| stuck.sequence == *sequence));
    let absent = those(&|it| it.last.as_ref().map_or(0, |last| last.sequence) < *sequence);
    let numbers = |members: &[&Membership]| Vec::from_iter(members.iter().map(|it| it.communicator.rank));
    let unseen = Vec::from_iter((0..communicator.ranks.min(MOST_RANKS)).filter(|rank| !members.contains_key(rank)));
    let of = format!("communicator {:#x} ({} ranks)", communicator.id, communicator.ranks);
    let what = format!("{function}, collective {sequence} of {of}");
    let waits =
        format!("{} {} in it{place}.", ranks(&numbers(&waiting)), if waiting.len() == 1 { "waits" } else { "wait" });
    let calls = waiting.iter().filter_map(|it| Some((it.communicator.rank, it.stuck.as_ref()?)));
    let other = calls.clone().find(|(_, it)| (&it.function, &it.terms) != (function, terms));

    let (order, text) = if *sequence == 0 {
        let each = calls
            .take(4)
            .map(|(rank, it)| format!(" Rank {rank} waits in {} of {}{}.", it.function, it.terms, it.place));
        (3, format!("Sends or receives of {of} never ended.{}", each.collect::<String>()))
    } else if let Some(example) = absent.first() {
        let (rank, whereabouts) = (example.communicator.rank, &example.whereabouts);
        let where_ = if whereabouts.is_empty() { String::new() } else { format!(" Rank {rank} {whereabouts}.") };
        let doubt =
            if example.lacks_records { " Its capture lacks records, so it may have entered after all." } else { "" };
        let text = format!("{} never entered {what}. {waits}{where_}{doubt}", ranks(&numbers(&absent)));
        (u8::from(whereabouts.starts_with("is held up")), text)
    } else if let Some((rank, other)) = other {
        let one = format!("Rank {} called {function} for {terms}{place}", communicator.rank);
        let two = format!("rank {rank} called {} for {}{}", other.function, other.terms, other.place);
        (0, format!("The ranks disagree on collective {sequence} of {of}. {one}, but {two}."))
    } else if !unseen.is_empty() {
        (2, format!("{what}, never ended. {waits} There is no capture here of {}.", ranks(&unseen).to_lowercase()))
    } else {
        let text = format!("All ranks entered {what}, and it had not ended. {waits}");
        (4, text + " Unless the run was simply stopped then, look at the network, or at earlier work on their streams.")
    };
    let hang = Hang {
        communicator: format!("{:#x}", communicator.id),
        function: function.clone(),
        sequence: *sequence,
        waiting: numbers(&waiting),
        never_entered: numbers(&absent),
        without_capture: unseen,
        text,
    };
    Some((order, hang))
}

/// Such as `Rank 3` or `Ranks 0-2, 4`. They are in order.
fn ranks(numbers: &[u32]) -> String {
    let runs: Vec<_> = numbers.chunk_by(|one, next| one + 1 == *next).collect();
    let run = |run: &&[u32]| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u32::to_string).collect::<Vec<_>>().join(", "),
    };
    let listed = runs.iter().take(LISTED_RUNS).map(run).collect::<Vec<_>>().join(", ");
    match runs.iter().skip(LISTED_RUNS).map(|run| run.len()).sum() {
        0 if numbers.len() == 1 => format!("Rank {listed}"),
        0 => format!("Ranks {listed}"),
        more @ 1_usize.. => format!("Ranks {listed} and {more} more"),
    }
}
