//! The recent calls of a process, from which those that still matter are sifted: the calls behind operations that have
//! yet to be written, and the collectives that say how far it has come.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use rocprof_records::{
    Api, ApiCall, BatchEnd, Body, CallArguments, Collective, Frame, GraphLaunch, GraphLaunchEnd, Record, Submitted,
    frames,
};
use rocprof_run::{ProcessInfo, Role};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::order::Row;

/// They are sifted when this many words have gathered, and sooner or later even if the outputs lag.
const MANY_WORDS: usize = 1 << 18;
const MANY_WORDS_IF_LAGGING: usize = 1 << 20;
/// CUPTI tells of a kernel only once it is over, so this many launches are kept that no operation has named yet.
const UNANSWERED: usize = 1 << 12;

#[derive(Default)]
pub struct Calls {
    records: Vec<u64>,
    /// How many words the last sifting kept.
    sifted: usize,
    /// The call, the graph launch and the batch of collectives that operations last named.
    last_call: u64,
    last_graph_launch: u32,
    last_batch: u32,
    /// The thread of `last_call`, and each other thread's last call. A hang keeps back only its own thread's records.
    last_thread: u32,
    last_of_others: FxHashMap<u32, u64>,
}

impl Calls {
    #[inline]
    pub fn takes(kind: u16) -> bool {
        [ApiCall::KIND, CallArguments::KIND, GraphLaunch::KIND, GraphLaunchEnd::KIND, Collective::KIND, BatchEnd::KIND]
            .contains(&kind)
    }

    #[inline]
    pub fn add(&mut self, frame: Frame<'_>) {
        self.records.extend(frame.words());
    }

    #[inline]
    pub fn note_operation(&mut self, Submitted { correlation, graph_launch, batch, thread, .. }: Submitted) {
        if correlation != 0 && thread != self.last_thread {
            self.last_of_others.insert(std::mem::replace(&mut self.last_thread, thread), self.last_call);
        }
        // CUPTI's ids wrap, so the highest would not do.
        self.last_call = if correlation == 0 { self.last_call } else { correlation };
        (self.last_graph_launch, self.last_batch) =
            (self.last_graph_launch.max(graph_launch), self.last_batch.max(batch));
    }

    pub fn records(&self) -> &[u64] {
        &self.records
    }

    /// The call that launched an operation that still waits, if it was traced.
    pub fn of(&self, operation: &Submitted) -> Option<ApiCall> {
        self.all::<ApiCall>().find(|call| call.correlation == operation.correlation)
    }

    /// The launch calls since the last one that an operation has named, and that one if it launched a CUDA graph.
    pub fn unanswered(&self, process: &ProcessInfo) -> Vec<ApiCall> {
        let mut roles = FxHashMap::default();
        let is_unanswered = |call: &ApiCall| {
            let is_cudas = call.api == Api::CUDA;
            let last = match is_cudas && call.thread != self.last_thread {
                true => self.last_of_others.get(&call.thread).copied().unwrap_or(0),
                false => self.last_call,
            };
            let mut role = || *roles.entry(call.function).or_insert_with(|| Role::of(process.text(call.function)));
            match call.correlation.cmp(&last) {
                Ordering::Less => false,
                Ordering::Equal => is_cudas && role() == Role::GraphLaunch,
                Ordering::Greater => matches!(role(), Role::Launch | Role::GraphLaunch) && call.api != Api::RCCL,
            }
        };
        self.all().filter(is_unanswered).collect()
    }

    pub fn are_many(&self, is_caught_up: bool) -> bool {
        self.records.len() > 2 * self.sifted + if is_caught_up { MANY_WORDS } else { MANY_WORDS_IF_LAGGING }
    }

    /// Keeps those of the `waiting` operations and of operations that are yet to come.
    pub fn sift<'a>(&mut self, process: &ProcessInfo, waiting: impl Iterator<Item = &'a Row>) {
        let mut calls = FxHashSet::from_iter(latest(self.unanswered(process).iter().map(|call| call.correlation)));
        let launched = self.all::<GraphLaunch>().map(|launch| launch.id);
        let mut launches = FxHashSet::from_iter(latest(launched.filter(|&id| id > self.last_graph_launch)));
        let mut batches = self.telling_batches();
        for Row { submitted, .. } in waiting {
            calls.extend(Some(submitted.correlation).filter(|&id| id != 0));
            launches.extend(Some(submitted.graph_launch).filter(|&id| id != 0));
            batches.extend(Some(submitted.batch).filter(|&id| id != 0));
        }
        let is_needed = |frame: &Frame<'_>| match frame.decode() {
            Some(
                Record::ApiCall(ApiCall { correlation, .. })
                | Record::CallArguments(CallArguments { correlation, .. }, _),
            ) => calls.contains(&correlation),
            Some(Record::GraphLaunch(GraphLaunch { id, .. }) | Record::GraphLaunchEnd(GraphLaunchEnd { id, .. })) => {
                launches.contains(&id)
            }
            Some(Record::Collective(Collective { batch, .. }) | Record::BatchEnd(BatchEnd { batch, .. })) => {
                batches.contains(&batch)
            }
            _ => false,
        };
        let mut kept = Vec::new();
        frames(&self.records).filter(is_needed).for_each(|frame| kept.extend_from_slice(frame.words()));
        self.records.clear();
        self.records.extend_from_slice(&kept);
        self.sifted = kept.len();
        let threads = FxHashSet::from_iter(self.all::<ApiCall>().map(|call| call.thread));
        self.last_of_others.retain(|thread, _| threads.contains(thread));
    }

    /// Those whose call has not returned or whose kernel is yet to come, and each communicator's last. Without that,
    /// a rank would seem never to have entered a collective that it has long left.
    fn telling_batches(&self) -> BTreeSet<u32> {
        let (mut batches, mut last) = (BTreeSet::new(), FxHashMap::default());
        for Collective { batch, communicator, sequence, .. } in self.all() {
            batches.insert(batch);
            last.extend((sequence != 0).then_some(((communicator.id, communicator.rank), batch)));
        }
        let unanswered = latest(batches.iter().copied().filter(|&batch| batch > self.last_batch));
        self.all::<BatchEnd>().for_each(|end| _ = batches.remove(&end.batch));
        batches.extend(unanswered.into_iter().chain(last.into_values()));
        batches
    }

    fn all<B: Body>(&self) -> impl Iterator<Item = B> {
        frames(&self.records).filter(|frame| frame.header().kind() == B::KIND).map(Frame::body)
    }
}

fn latest<Id>(ids: impl Iterator<Item = Id>) -> Vec<Id> {
    Vec::from_iter(ids).into_iter().rev().take(UNANSWERED).collect()
}
