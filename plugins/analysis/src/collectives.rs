//! Each kind of collective across the ranks of a job: its bytes, its bandwidth, and the wait for the last rank.
//!
//! A collective ends on all ranks at once. So the rank on which it is shortest came last and shows the time that the
//! data took, and what the others take beyond that is waiting. No two hosts' clocks are compared.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rocprof_run::names::Title;
use rocprof_run::{Progress, Run};
use rocprof_text::terminal::duration;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::table::TableSize;

/// The collectives of one communicator that have the same function and size. A group counts as one.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CollectiveStatistics {
    pub name: String,
    pub communicator: String,
    pub ranks: u32,
    pub data_type: String,
    /// Of each call, as nccl-tests counts them.
    pub bytes: u64,
    pub calls: u64,
    /// Those that had no kernel with times, and so are not in the figures below.
    pub untimed_calls: u64,
    /// The mean time on the rank that came last or, where ranks cannot be matched, on any rank.
    pub mean_ns: Option<f64>,
    /// In GB/s.
    pub bus_bandwidth: Option<f64>,
    /// The mean wait of the other ranks for the last.
    pub mean_wait_ns: Option<f64>,
    /// The rank that was waited for longest.
    pub last_rank: Option<u32>,
}

/// One collective, on the ranks seen so far.
struct Meeting {
    kind: usize,
    bus_bytes: f64,
    /// How many have times, the sum of those, and the shortest with its rank.
    timed: u32,
    total: u64,
    shortest: (u64, u32),
}

/// Takes in one run at a time, and keeps a few words for each collective of the job.
#[derive(Default)]
pub struct CollectiveTable {
    kinds: Vec<CollectiveStatistics>,
    kind_indices: FxHashMap<(u64, String, u64, String), usize>,
    /// By communicator and sequence number. Those that no other rank shares count up under communicator 0.
    meetings: FxHashMap<(u64, u64), Meeting>,
}

impl CollectiveTable {
    /// The run needs `collectives`.
    pub fn add(&mut self, run: &Run) {
        for exchange in run.collectives.exchanges().filter(|it| it.moves_data() && it.progress != Progress::Failed) {
            let first = exchange.leading_call();
            let (communicator, name, bytes) = (first.communicator, exchange.name(&run.process), exchange.bytes());
            let is_uniform = exchange.calls.iter().all(|call| call.data_type == first.data_type);
            let data_type = if is_uniform { run.process.text(first.data_type) } else { "mixed" };
            let kind_key = (communicator.id, name, bytes, data_type.to_owned());
            let key = exchange.shared().map_or((0, self.meetings.len() as u64), |it| (it.communicator.id, it.sequence));
            let meeting = self.meetings.entry(key).or_insert_with(|| {
                let kind = *self.kind_indices.entry(kind_key).or_insert_with_key(|(id, name, _, data_type)| {
                    self.kinds.push(CollectiveStatistics {
                        name: name.clone(),
                        communicator: format!("{id:#x}"),
                        ranks: communicator.ranks,
                        data_type: data_type.clone(),
                        bytes,
                        ..CollectiveStatistics::default()
                    });
                    self.kinds.len() - 1
                });
                Meeting { kind, bus_bytes: exchange.bus_bytes(), timed: 0, total: 0, shortest: (u64::MAX, 0) }
            });
            if let Progress::Ran(span) = exchange.progress {
                (meeting.timed, meeting.total) = (meeting.timed + 1, meeting.total.saturating_add(span.length()));
                meeting.shortest = meeting.shortest.min((span.length(), communicator.rank));
            }
        }
    }

    /// The kind that takes longest comes first. Also gives notes on what the figures lack.
    pub fn finish(mut self) -> (Vec<CollectiveStatistics>, Vec<String>) {
        let lacks_ranks = |it: &Meeting| (1..self.kinds[it.kind].ranks).contains(&it.timed);
        let is_partial = self.meetings.iter().any(|(&(communicator, _), it)| communicator != 0 && lacks_ranks(it));
        // For each kind: bus bytes and their time, how many were matched, and by the last rank what it was waited for.
        let mut sums = vec![(0.0, 0.0, 0_u64, BTreeMap::<u32, f64>::new()); self.kinds.len()];
        for Meeting { kind, bus_bytes, timed, total, shortest: (least, rank) } in self.meetings.into_values() {
            let (statistics, (bytes, time, matched, waits)) = (&mut self.kinds[kind], &mut sums[kind]);
            statistics.calls += 1;
            statistics.untimed_calls += u64::from(timed == 0);
            if timed > 0 {
                (*bytes, *time) = (*bytes + bus_bytes, *time + least as f64);
            }
            if timed > 1 {
                *matched += 1;
                *waits.entry(rank).or_default() += (total - least) as f64 / f64::from(timed - 1) - least as f64;
            }
        }
        for (it, (bytes, time, matched, waits)) in self.kinds.iter_mut().zip(sums) {
            it.mean_ns = (it.calls > it.untimed_calls).then(|| time / (it.calls - it.untimed_calls) as f64);
            it.bus_bandwidth = (time > 0.0).then(|| bytes / time);
            it.mean_wait_ns = (matched > 0).then(|| waits.values().sum::<f64>() / matched as f64);
            it.last_rank = waits.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(rank, _)| rank);
        }
        let each = |it: &CollectiveStatistics| it.mean_ns.unwrap_or(0.0) + it.mean_wait_ns.unwrap_or(0.0);
        self.kinds.sort_by_key(|it| Reverse((each(it) * (it.calls - it.untimed_calls) as f64) as u64));

        let untimed: u64 = self.kinds.iter().map(|it| it.untimed_calls).sum();
        let notes = [
            is_partial.then(|| "some ranks have no capture or no times here, so a collective's time may include waiting for them".into()),
            (untimed > 0).then(|| {
                format!("{untimed} collectives have no times: they ran no kernel, were in a graph, were filtered out or did not end")
            }),
        ];
        (self.kinds, notes.into_iter().flatten().collect())
    }
}

/// Nothing if there are none.
pub fn to_text(collectives: &[CollectiveStatistics], size: TableSize) -> String {
    if collectives.is_empty() {
        return String::new();
    }
    let has_several = collectives.iter().any(|it| it.communicator != collectives[0].communicator);
    let title = |it: &CollectiveStatistics| {
        let short = format!("{}, {}", it.name, it.data_type);
        Title { full: if has_several { format!("{short}, on {}", it.communicator) } else { short.clone() }, short }
    };
    let titles: Vec<_> = collectives.iter().map(title).collect();
    let rows = collectives.iter().zip(&titles).map(|(it, title)| {
        let counts = [it.calls, it.ranks.into(), it.bytes].map(|number| Some(number.to_string()));
        let bandwidth = it.bus_bandwidth.map(|it| if it < 1.0 { format!("{it:.4}") } else { format!("{it:.1}") });
        let times = [it.mean_ns.map(duration), bandwidth, it.mean_wait_ns.map(duration)];
        let cells = counts.into_iter().chain(times).chain([it.last_rank.map(|rank| rank.to_string())]);
        (cells.map(|cell| cell.unwrap_or("-".into())).collect(), vec![title])
    });
    let headings = ["Calls", "Ranks", "Bytes", "Mean", "Bus GB/s", "Mean wait", "For rank", "Collective"];
    format!(
        "\nCollectives: the time on the last rank to come, and the others' wait for it\n{}",
        size.table(&headings, rows)
    )
}
