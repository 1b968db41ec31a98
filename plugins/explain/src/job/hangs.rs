//! Which rank never entered which collective.

use std::collections::{BTreeMap, BTreeSet};

use rocprof_records::{Communicator, Pattern};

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
    let mut hangs: Vec<_> = communicators.into_values().filter_map(|members| Members(members).hang()).collect();
    hangs.sort_by_key(|(order, _)| *order);
    hangs.into_iter().map(|(_, hang)| hang).collect()
}

/// The ranks of one communicator that have captures.
struct Members<'a>(BTreeMap<u32, &'a Membership>);

impl<'a> Members<'a> {
    /// The number of the collective that they wait in; 0 for other calls. Where kernels went unreported, some of those
    /// collectives may have ended, so it is the first that cannot.
    fn stuck_at(&self) -> Option<u64> {
        let order = |&sequence: &u64| (sequence == 0, sequence);
        let stuck = self.0.values().filter_map(|it| Some(it.stuck.as_ref()?.sequence)).min_by_key(order);
        let unconfirmed: BTreeSet<_> = self.0.values().flat_map(|it| &it.unconfirmed).map(|it| it.sequence).collect();
        let cannot_end = |&it: &u64| it != 0 && (!self.absent(it).is_empty() || dissenter(&self.waiting(it)).is_some());
        stuck.or_else(|| unconfirmed.iter().copied().find(cannot_end)).or(unconfirmed.last().copied())
    }

    fn waiting(&self, sequence: u64) -> Vec<(u32, &'a Entry)> {
        let entry = |it: &'a Membership| it.stuck.iter().chain(&it.unconfirmed).find(|it| it.sequence == sequence);
        self.0.iter().filter_map(|(&rank, it)| Some((rank, entry(it)?))).collect()
    }

    fn absent(&self, sequence: u64) -> Vec<u32> {
        self.0.iter().filter(|(_, it)| it.last < sequence).map(|(&rank, _)| rank).collect()
    }

    /// Also gives its place in the order. A rank that is absent for a reason of its own is where to start looking.
    fn hang(&self) -> Option<(u8, Hang)> {
        let sequence = self.stuck_at()?;
        let (entries, absent) = (self.waiting(sequence), self.absent(sequence));
        let &(first, Entry { pattern, function, terms, place, .. }) = entries.first()?;
        let (Communicator { id, ranks: size, .. }, waiting) =
            (self.0[&first].communicator, Vec::from_iter(entries.iter().map(|&(rank, _)| rank)));
        let unseen = Vec::from_iter((0..size.min(MOST_RANKS)).filter(|rank| !self.0.contains_key(rank)));
        let of = format!("communicator {id:#x} ({size} ranks)");
        let what = match *pattern {
            Pattern::JOIN => format!("{function}, which makes {of}"),
            _ => format!("{function}, collective {sequence} of {of}"),
        };
        let waits = format!("{} {} in it{place}.", ranks(&waiting), if waiting.len() == 1 { "waits" } else { "wait" });

        let (order, text) = if matches!(*pattern, Pattern::SEND | Pattern::RECEIVE) {
            let one = |(rank, it): &(u32, &Entry)| {
                format!(" Rank {rank} waits in {} of {}{}.", it.function, it.terms, it.place)
            };
            (3, format!("Sends or receives of {of} never ended.{}", String::from_iter(entries.iter().take(4).map(one))))
        } else if let Some((rank, it)) = absent.first().map(|rank| (rank, self.0[rank])) {
            let doing = it.held_up.as_ref().or(it.doing.as_ref()).map(|doing| format!(" Rank {rank} {doing}."));
            let doubt =
                if it.lacks_records { " Its capture lacks records, so it may have entered after all." } else { "" };
            let text = format!("{} never entered {what}. {waits}{}{doubt}", ranks(&absent), doing.unwrap_or_default());
            (u8::from(it.held_up.is_some()), text)
        } else if let Some((rank, other)) = dissenter(&entries).filter(|_| sequence != 0) {
            let one = format!("Rank {first} called {function} for {terms}{place}");
            let two = format!("rank {rank} called {} for {}{}", other.function, other.terms, other.place);
            (0, format!("The ranks disagree on collective {sequence} of {of}. {one}, but {two}."))
        } else if !unseen.is_empty() && *pattern == Pattern::JOIN {
            (2, format!("{} never entered {what}, or left no capture here. {waits}", ranks(&unseen)))
        } else if !unseen.is_empty() {
            (2, format!("{what}, never ended. {waits} There is no capture here of {}.", ranks(&unseen).to_lowercase()))
        } else {
            let advice =
                "Unless the run was simply stopped then, look at the network, or at earlier work on their streams.";
            (4, format!("All ranks entered {what}, and it was not seen to end. {waits} {advice}"))
        };
        let (communicator, function) = (format!("{id:#x}"), function.clone());
        Some((
            order,
            Hang { communicator, function, sequence, waiting, never_entered: absent, without_capture: unseen, text },
        ))
    }
}

/// A rank that did not ask for what the first did.
fn dissenter<'a>(entries: &[(u32, &'a Entry)]) -> Option<(u32, &'a Entry)> {
    let (_, first) = entries.first()?;
    entries.iter().copied().find(|(_, it)| (it.pattern, &it.terms) != (first.pattern, &first.terms))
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
