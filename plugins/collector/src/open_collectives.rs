//! The collectives that a capture must keep however old they are, so that a hang can still be explained.

use std::collections::BTreeMap;

use rocprof_records::{BatchEnd, Body, Collective, Frame, Record};
use rustc_hash::FxHashSet;

/// CUPTI tells of a kernel only once it is over, so this many batches are kept that no kernel has named yet.
const UNANSWERED_BATCHES: usize = 1 << 12;

#[derive(Default)]
pub struct OpenCollectives {
    batches: BTreeMap<u32, (Vec<Collective>, Option<BatchEnd>)>,
    /// The latest batch that a kernel has named.
    pub answered: u32,
}

impl OpenCollectives {
    pub fn note(&mut self, frame: Frame<'_>) {
        match frame.decode() {
            Some(Record::Collective(call)) => self.batches.entry(call.batch).or_default().0.push(call),
            Some(Record::BatchEnd(end)) => _ = self.batches.entry(end.batch).and_modify(|it| it.1 = Some(end)),
            _ => {}
        }
    }

    /// Keeps the batches of `waiting` kernels, those that may yet have some, and each communicator's last.
    pub fn forget(&mut self, waiting: &FxHashSet<u32>) {
        let (mut kept, mut seen) = (waiting.clone(), FxHashSet::default());
        for (age, (&batch, (calls, end))) in self.batches.iter().rev().enumerate() {
            let numbered = calls.iter().filter(|call| call.sequence != 0);
            let last_of = numbered.filter(|call| seen.insert((call.communicator.id, call.communicator.rank))).count();
            if last_of > 0 || end.is_none() || batch > self.answered && age < UNANSWERED_BATCHES {
                kept.insert(batch);
            }
        }
        self.batches.retain(|batch, _| kept.contains(batch));
    }

    pub fn encode(&self, records: &mut Vec<u64>) {
        for (calls, end) in self.batches.values() {
            calls.iter().for_each(|call| call.encode(&[], records));
            end.inspect(|end| end.encode(&[], records));
        }
    }
}

#[cfg(test)]
mod tests {
    use rocprof_records::{Communicator, frames};

    use super::*;

    #[test]
    fn only_what_a_hang_could_be_in_is_kept() {
        let (mut open, mut records) = (OpenCollectives { answered: 7, ..OpenCollectives::default() }, Vec::new());
        for batch in 1..=9 {
            let communicator = Communicator { id: if batch <= 2 { 1 } else { 2 }, rank: 0, ranks: 2 };
            Collective { batch, communicator, sequence: batch.into(), ..Collective::default() }
                .encode(&[], &mut records);
            (batch != 4).then(|| BatchEnd { batch, result: 0 }.encode(&[], &mut records));
        }
        frames(&std::mem::take(&mut records)).for_each(|frame| open.note(frame));
        open.forget(&FxHashSet::from_iter([6]));
        open.encode(&mut records);
        let calls = frames(&records).filter(|frame| frame.header().kind() == Collective::KIND);
        assert_eq!(calls.map(|frame| frame.body::<Collective>().batch).collect::<Vec<_>>(), [2, 4, 6, 8, 9]);
    }
}
