//! How far a process had come in each of its communicators when its capture ended.

use std::collections::BTreeMap;

use rocprof_records::{Collective, Communicator, Ending, Pattern};
use rocprof_run::{Progress, Run};

#[derive(Clone, Debug)]
pub struct Membership {
    pub communicator: Communicator,
    /// The last collective that it entered.
    pub last: Option<Entry>,
    /// The first collective, send or receive that did not end.
    pub stuck: Option<Entry>,
    /// What else the process was doing, or had done last.
    pub whereabouts: String,
    pub lacks_records: bool,
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// 0 for a send or receive.
    pub sequence: u64,
    pub function: String,
    /// What all ranks must agree on, such as `1024 x ncclFloat32`.
    pub terms: String,
    /// Such as ` at step (train.py:41)`, or empty.
    pub place: String,
}

pub fn of(run: &Run) -> Vec<Membership> {
    let key = |it: Communicator| (it.id, it.rank);
    let mut found = BTreeMap::from_iter(run.collectives.communicators.iter().map(|&it| (key(it), (it, None, None))));
    for exchange in run.collectives.exchanges() {
        for &call in &exchange.calls {
            let (_, last, stuck) = found.entry(key(call.communicator)).or_insert((call.communicator, None, None));
            *last = Some(call).filter(|_| call.sequence != 0).or(*last);
            *stuck = stuck.or(Some(call).filter(|_| exchange.progress == Progress::Unfinished));
        }
    }
    let first_stuck = found.values().filter_map(|&(.., stuck)| stuck).min_by_key(|call| call.time);
    let whereabouts = if found.is_empty() { String::new() } else { whereabouts(run, first_stuck) };
    let describe = |(communicator, last, stuck): (_, Option<_>, Option<_>)| Membership {
        communicator,
        last: last.map(|call| entry(run, call)),
        stuck: stuck.map(|call| entry(run, call)),
        whereabouts: whereabouts.clone(),
        lacks_records: run.completeness.lost_events > 0,
    };
    found.into_values().map(describe).collect()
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
    Entry { sequence: call.sequence, function, terms: size + &peer, place: place(run, call.stack) }
}

fn place(run: &Run, stack: u32) -> String {
    let Some(frame) = run.stacks.place(stack) else { return String::new() };
    let source = frame.line.zip(frame.file.rsplit('/').next()).map(|(line, file)| format!(" ({file}:{line})"));
    format!(" at {}{}", frame.short_function(), source.unwrap_or_default())
}

fn whereabouts(run: &Run, stuck: Option<&Collective>) -> String {
    if let Some(call) = stuck {
        let Entry { function, place, .. } = entry(run, call);
        return format!("is held up in {function} on communicator {:#x}{place}", call.communicator.id);
    }
    let mut sites = run.timeline.calls.iter().rev().map(|call| run.timeline.site(call));
    let last = sites.find(|site| site.stack != 0);
    let last = last.map(|site| format!("{}{}", run.process.text(site.function), place(run, site.stack)));
    let kernel = run.kernels.iter().find(|(_, total)| total.unfinished > 0).map(|(key, _)| run.kernel_name(*key, true));
    match (kernel, run.completeness.ending, last) {
        (Some(kernel), ..) => format!("was still running the kernel {kernel}"),
        (None, Ending::EXITED, Some(last)) => format!("exited, after {last}"),
        (None, Ending::EXITED, None) => "exited".to_owned(),
        (None, _, Some(last)) => format!("was last seen to return from {last}"),
        (None, _, None) => String::new(),
    }
}
