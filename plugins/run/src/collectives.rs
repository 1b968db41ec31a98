//! What a process asked of RCCL or NCCL, and the kernels that carried it out.

use std::collections::BTreeMap;

use rocprof_records::{Collective, Communicator, Pattern, Record, Submitted};

use crate::{ProcessInfo, Span};

/// Outputs need a batch only until its kernels have ended, which is taken to be before this many more have begun.
const RECENT_BATCHES: usize = 1 << 16;

#[derive(Debug, Default)]
pub struct Collectives {
    /// A process with several GPUs has several places in one.
    pub communicators: Vec<Communicator>,
    batches: BTreeMap<u32, Batch>,
}

#[derive(Debug, Default)]
struct Batch {
    calls: Vec<Collective>,
    /// The ordinal of each kernel's GPU, and what became of the kernel.
    kernels: Vec<(u32, Progress)>,
    /// What the call that launches it returned.
    result: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Its call had not returned, or its kernel had not ended, when the stream did.
    Unfinished,
    /// From the start of its first kernel to the end of its last.
    Ran(Span),
    /// No kernel's times are known: it needed none, was captured into a graph, or was filtered out.
    Untimed,
    /// Its call returned an error.
    Failed,
}

/// The collectives of one batch on one GPU. Their kernels carry them out together.
#[derive(Debug)]
pub struct Exchange<'a> {
    /// There is at least one.
    pub calls: Vec<&'a Collective>,
    pub progress: Progress,
}

impl Exchange<'_> {
    /// The bytes that count towards bus bandwidth, as nccl-tests defines it: what the busiest link must carry. Sends
    /// and receives use the two directions of a link at once.
    pub fn bus_bytes(&self) -> f64 {
        let mut totals = [0.0; 3];
        for call in &self.calls {
            let ranks = f64::from(call.communicator.ranks.max(1));
            let (total, share) = match call.pattern {
                Pattern::SEND => (1, 1.0),
                Pattern::RECEIVE => (2, 1.0),
                Pattern::BROADCAST | Pattern::REDUCE => (0, 1.0),
                Pattern::ALL_REDUCE => (0, 2.0 * (ranks - 1.0) / ranks),
                _ => (0, (ranks - 1.0) / ranks),
            };
            totals[total] += call.bytes as f64 * share;
        }
        totals[0] + totals[1].max(totals[2])
    }

    /// False for the calls that make a communicator.
    pub fn moves_data(&self) -> bool {
        self.calls.iter().any(|call| call.pattern != Pattern::JOIN)
    }

    pub fn bytes(&self) -> u64 {
        self.calls.iter().fold(0, |total, call| total.saturating_add(call.bytes))
    }

    /// The collective by which other ranks know it, if there is one and they can.
    pub fn shared(&self) -> Option<&Collective> {
        let shared = self.calls.iter().filter(|call| call.sequence != 0 && call.communicator.id != 0);
        shared.min_by_key(|call| (call.communicator.id, call.sequence)).copied()
    }

    /// The call that stands for all of them: the shared one, or else the first.
    pub fn leading_call(&self) -> &Collective {
        self.shared().unwrap_or(self.calls[0])
    }

    /// Such as `ncclAllReduce`, or `2 x ncclRecv + 2 x ncclSend` for a group.
    pub fn name(&self, process: &ProcessInfo) -> String {
        let mut counts = BTreeMap::<&str, usize>::new();
        self.calls.iter().for_each(|call| *counts.entry(process.text(call.function)).or_default() += 1);
        let part =
            |(name, count): (&str, usize)| if count == 1 { name.to_owned() } else { format!("{count} x {name}") };
        counts.into_iter().map(part).collect::<Vec<_>>().join(" + ")
    }
}

impl Batch {
    /// A test for the ordinal of this GPU. With one GPU, no numbering has to be trusted.
    fn is_on(&self, gpu_ordinal: u32) -> impl Fn(u32) -> bool + use<> {
        let has_one_gpu = self.calls.iter().all(|call| call.gpu_ordinal == self.calls[0].gpu_ordinal);
        move |other| has_one_gpu || other == gpu_ordinal
    }

    fn exchange(&self, gpu_ordinal: u32) -> Exchange<'_> {
        let is_here = self.is_on(gpu_ordinal);
        let start = match self.result {
            None => Progress::Unfinished,
            // Success, or still in progress.
            Some(0 | 7) => Progress::Untimed,
            Some(_) => Progress::Failed,
        };
        let kernels = self.kernels.iter().filter(|(gpu, _)| is_here(*gpu));
        let progress = kernels.fold(start, |all, &(_, kernel)| match (all, kernel) {
            (Progress::Unfinished, _) | (_, Progress::Unfinished) => Progress::Unfinished,
            (Progress::Ran(all), Progress::Ran(it)) => {
                Progress::Ran(Span { start: all.start.min(it.start), end: all.end.max(it.end) })
            }
            (_, Progress::Untimed) => all,
            _ => kernel,
        });
        Exchange { calls: self.calls.iter().filter(|call| is_here(call.gpu_ordinal)).collect(), progress }
    }
}

impl Collectives {
    /// What a kernel carries out.
    pub fn of(&self, kernel: &Submitted, process: &ProcessInfo) -> Option<Exchange<'_>> {
        self.in_batch(Some(kernel.batch).filter(|_| kernel.is_dispatch())?, kernel.gpu, process)
    }

    /// What the kernels of a batch carry out on one GPU.
    pub fn in_batch(&self, batch: u32, gpu: u32, process: &ProcessInfo) -> Option<Exchange<'_>> {
        Some(self.batches.get(&batch)?.exchange(ordinal(gpu, process))).filter(Exchange::moves_data)
    }

    /// In the order of their calls. Without [`Columns::collectives`](crate::Columns), only recent ones are kept.
    pub fn exchanges(&self) -> impl Iterator<Item = Exchange<'_>> {
        self.batches.values().flat_map(|batch| {
            let mut gpus: Vec<_> = batch.calls.iter().map(|call| call.gpu_ordinal).collect();
            gpus.sort_unstable();
            gpus.dedup();
            gpus.into_iter().map(|gpu| batch.exchange(gpu))
        })
    }

    /// The process's rank in its largest communicator, if it has just one there, and that has other ranks.
    pub fn rank(&self) -> Option<u32> {
        let largest = self.communicators.iter().rev().max_by_key(|it| it.ranks).filter(|it| it.ranks > 1)?;
        self.communicators.iter().all(|it| it.id != largest.id || it.rank == largest.rank).then_some(largest.rank)
    }

    pub(crate) fn learn(&mut self, record: &Record<'_>, keeps_all: bool) {
        match *record {
            Record::Communicator(communicator) => self.communicators.push(communicator),
            Record::Collective(call) => {
                let new = || Batch { calls: Vec::with_capacity(1), kernels: Vec::with_capacity(1), result: None };
                self.batches.entry(call.batch).or_insert_with(new).calls.push(call);
                if !keeps_all && self.batches.len() > RECENT_BATCHES {
                    self.batches.pop_first();
                }
            }
            Record::BatchEnd(end) => {
                self.batches.get_mut(&end.batch).into_iter().for_each(|it| it.result = Some(end.result))
            }
            _ => {}
        }
    }

    pub(crate) fn add(&mut self, kernel: &Submitted, progress: Progress, process: &ProcessInfo) {
        if let Some(batch) = self.batches.get_mut(&kernel.batch) {
            batch.kernels.push((ordinal(kernel.gpu, process), progress));
        }
    }
}

fn ordinal(gpu: u32, process: &ProcessInfo) -> u32 {
    process.gpu(gpu).map_or(0, |gpu| gpu.record.ordinal)
}
