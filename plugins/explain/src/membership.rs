//! How far a process had come in each of its communicators when its capture ended.

use std::collections::BTreeMap;

use rocprof_records::{Collective, Communicator, Ending, Pattern};
use rocprof_run::{Progress, Run};

const MOST_UNCONFIRMED: usize = 1024;

#[derive(Clone, Debug)]
pub struct Membership {
    pub communicator: Communicator,
    /// The number of the last collective that it entered.
    pub last: u64,
    /// The first call that did not end.
    pub stuck: Option<Entry>,
    /// Its last calls, if the capture stops without saying what became of their kernels.
    pub unconfirmed: Vec<Entry>,
    /// Where it waits in another communicator, and what else it was doing or had done last.
    pub held_up: Option<String>,
    pub doing: Option<String>,
    pub lacks_records: bool,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub pattern: Pattern,
    /// 0 for a send, receive or join.
    pub sequence: u64,
    pub function: String,
    /// What all ranks must agree on, such as `1024 x ncclFloat32`.
    pub terms: String,
    /// Such as ` at step (train.py:41)`, or empty.
    pub place: String,
}

pub fn of(run: &Run) -> Vec<Membership> {
    let key = |it: Communicator| (it.id, it.rank);
    let mut found = BTreeMap::from_iter(run.collectives.communicators.iter().map(|&it| (key(it), Calls::new(it))));
    // CUPTI tells of a kernel only once it is over, so one that hangs is just a launch with no record.
    let may_hide_kernels = run.completeness.lost > 0 && run.completeness.ending != Ending::EXITED;
    for exchange in run.collectives.exchanges() {
        for &call in &exchange.calls {
            let it = found.entry(key(call.communicator)).or_insert_with(|| Calls::new(call.communicator));
            it.last = it.last.max(call.sequence);
            match exchange.progress {
                Progress::Unfinished => it.stuck = it.stuck.or(Some(call)),
                Progress::Untimed if may_hide_kernels && exchange.moves_data() => it.unconfirmed.push(call),
                Progress::Ran(_) => it.unconfirmed.clear(),
                _ => {}
            }
        }
    }
    let waits = found.values().filter_map(|it| it.stuck.or(it.unconfirmed.last().copied()));
    let (first_stuck, doing) = (waits.min_by_key(|call| call.time), (!found.is_empty()).then(|| doing(run)));
    let describe = |it: &Calls<'_>| Membership {
        communicator: it.communicator,
        last: it.last,
        stuck: it.stuck.map(|call| entry(run, call)),
        unconfirmed: it.unconfirmed.iter().rev().take(MOST_UNCONFIRMED).rev().map(|call| entry(run, call)).collect(),
        held_up: first_stuck.filter(|call| call.communicator != it.communicator).map(|call| {
            let Entry { function, place, .. } = entry(run, call);
            format!("is held up in {function} on communicator {:#x}{place}", call.communicator.id)
        }),
        doing: doing.clone().flatten(),
        lacks_records: run.completeness.lost_events > 0,
    };
    found.values().map(describe).collect()
}

/// What a [`Membership`] is made from.
#[derive(Default)]
struct Calls<'a> {
    communicator: Communicator,
    last: u64,
    stuck: Option<&'a Collective>,
    unconfirmed: Vec<&'a Collective>,
}

impl Calls<'_> {
    fn new(communicator: Communicator) -> Self {
        Self { communicator, ..Self::default() }
    }
}

fn entry(run: &Run, call: &Collective) -> Entry {
    let data_type = run.process.text(call.data_type);
    // Each rank of an all-to-all may give its own counts.
    let is_ragged = call.pattern == Pattern::ALL_TO_ALL && run.process.text(call.function).ends_with('v');
    let size = if is_ragged { data_type.to_owned() } else { format!("{} x {data_type}", call.count) };
    let role = match call.pattern {
        Pattern::SEND => "to",
        Pattern::RECEIVE => "from",
        _ => "with root",
    };
    let peer = call.peer_plus_one.checked_sub(1).map(|peer| format!(" {role} rank {peer}")).unwrap_or_default();
    let function = run.process.text(call.function).to_owned();
    Entry {
        pattern: call.pattern,
        sequence: call.sequence,
        function,
        terms: size + &peer,
        place: place(run, call.stack),
    }
}

fn place(run: &Run, stack: u32) -> String {
    run.stacks.place(stack).map(|frame| format!(" at {frame}")).unwrap_or_default()
}

fn doing(run: &Run) -> Option<String> {
    let mut sites = run.timeline.calls.iter().rev().map(|call| run.timeline.site(call));
    let last = sites.find(|site| site.stack != 0);
    let last = last.map(|site| format!("{}{}", run.process.text(site.function), place(run, site.stack)));
    let kernel = run.kernels.iter().find(|(_, total)| total.unfinished > 0).map(|(key, _)| run.kernel_name(*key, true));
    Some(match (kernel, run.completeness.ending, last) {
        (Some(kernel), ..) => format!("was still running the kernel {kernel}"),
        (None, Ending::EXITED, Some(last)) => format!("exited, after {last}"),
        (None, Ending::EXITED, None) => "exited".to_owned(),
        (None, _, Some(last)) => format!("was last seen to return from {last}"),
        (None, _, None) => return None,
    })
}
