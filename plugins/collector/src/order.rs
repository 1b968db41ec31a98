//! Turns completions, which come in any order, into rows in the order of submission.
//!
//! Rows wait in a window in memory. While one long kernel holds it up, later rows are left in the capture, and read
//! back from there when their turn comes.

use std::collections::VecDeque;
use std::io;

use rocprof_capture::Reader;
use rocprof_records::{Completed, Frame, OperationFlags, Record, Submitted, frames};
use rustc_hash::FxHashMap;

/// Twice the depth of HIP's queues, so that a busy GPU alone leaves nothing behind.
const WINDOW_ROWS: usize = 1 << 15;

/// An operation and what is known of it so far.
pub struct Row {
    pub submitted: Submitted,
    pub result: RowResult,
}

#[derive(Default)]
pub struct RowResult {
    pub completed: Option<Completed>,
    /// The tail of its `CounterValues`.
    pub values: Vec<u8>,
}

pub struct Order {
    window: Window,
    capacity: usize,
    backlog: Option<Backlog>,
}

#[derive(Default)]
struct Window {
    rows: VecDeque<Row>,
    /// The place of each unfinished row before `indexed`, counted from the first that the window ever held.
    places: FxHashMap<u64, usize>,
    indexed: usize,
    released: usize,
}

/// The rows that were left in the capture.
struct Backlog {
    reader: Reader,
    /// How many there have been, and the number of each that is unfinished.
    count: usize,
    running: FxHashMap<u64, usize>,
    /// What reading back might not reach in time: results that came a whole window after their submission, and the
    /// counters of unfinished rows.
    late: FxHashMap<u64, RowResult>,
}

impl Default for Order {
    fn default() -> Self {
        Self { window: Window::default(), capacity: WINDOW_ROWS, backlog: None }
    }
}

impl Order {
    /// Takes in a part of an operation. Returns the row that this finishes, if that need not wait for its turn.
    #[inline]
    pub fn add(&mut self, record: &Record<'_>) -> Option<Row> {
        let Some(backlog) = &mut self.backlog else { return self.window.add(record) };
        let id = id_of(record)?;
        match (record, backlog.running.get(&id)) {
            (Record::Submitted(_), _) => {
                backlog.count += 1;
                backlog.running.insert(id, backlog.count);
                return None;
            }
            _ if self.window.find(id).is_some() => {}
            (Record::Completed(_), Some(number)) if backlog.count - number < self.capacity => {
                backlog.late.remove(&id);
            }
            (_, Some(_)) => backlog.late.entry(id).or_default().take(record),
            _ => {}
        }
        if let Record::Completed(_) = record {
            backlog.running.remove(&id);
        }
        self.window.add(record)
    }

    /// Lets go of the rows before the first unfinished one.
    #[inline]
    pub fn release_finished(&mut self, mut take: impl FnMut(&Row)) {
        while let Some(row) = self.window.rows.front().filter(|row| row.result.completed.is_some()) {
            take(row);
            self.window.rows.pop_front();
            self.window.released += 1;
        }
    }

    /// The first row, finished or not.
    #[inline]
    pub fn pop(&mut self) -> Option<Row> {
        let row = self.window.rows.pop_front()?;
        self.window.released += 1;
        if row.result.completed.is_none() {
            self.window.places.remove(&row.submitted.id);
        }
        Some(row)
    }

    pub fn is_full(&self) -> bool {
        self.window.rows.len() > self.capacity
    }

    /// Leaves later rows in the capture, from where `reader` is, if the window is full.
    pub fn leave_rest_if_full(&mut self, reader: &Reader) {
        if self.is_full() && self.backlog.is_none() {
            let (count, running, late) = Default::default();
            self.backlog = Some(Backlog { reader: reader.clone(), count, running, late });
        }
    }

    /// If there is room, reads back some of what was left before byte `end` and returns true. `take` gets what
    /// [`Self::add`] would return.
    pub fn read_back(&mut self, end: u64, mut take: impl FnMut(Row)) -> io::Result<bool> {
        let has_room = !self.is_full();
        let Some(mut backlog) = self.backlog.take_if(|_| has_room) else { return Ok(false) };
        let Some(records) = backlog.reader.next_records_before(end)? else { return Ok(true) };
        for record in frames(records).filter_map(Frame::decode) {
            self.window.add(&record).map(&mut take);
            if let (Record::Submitted(submitted), Some(row)) = (record, self.window.rows.back_mut()) {
                row.result = backlog.late.remove(&submitted.id).unwrap_or_default();
            }
        }
        self.backlog = Some(backlog);
        Ok(true)
    }

    /// The rows that wait in memory.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.window.rows.iter()
    }

    /// Whether some of the rows that wait are only in the capture.
    pub fn has_backlog(&self) -> bool {
        self.backlog.is_some()
    }

    /// Takes the finished rows out from between the unfinished ones.
    pub fn take_out_of_turn(&mut self) -> Vec<Row> {
        let rows = std::mem::take(&mut self.window).rows;
        let (finished, unfinished): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.result.completed.is_some());
        self.window.rows = unfinished.into();
        self.capacity = self.capacity.max(2 * self.window.rows.len());
        finished
    }
}

impl Window {
    #[inline]
    fn add(&mut self, record: &Record<'_>) -> Option<Row> {
        if let Record::Submitted(submitted) = record {
            self.rows.push_back(Row { submitted: *submitted, result: RowResult::default() });
            return None;
        }
        let place = self.find(id_of(record)?)?;
        if let Record::Completed(completed) = record
            && place < self.indexed
        {
            self.places.remove(&completed.id);
        }
        let (index, is_last) = (place.wrapping_sub(self.released), place + 1 == self.released + self.rows.len());
        let row = self.rows.get_mut(index)?;
        row.result.take(record);
        let is_due = is_last && row.result.completed.is_some() && row.submitted.flags.has(OperationFlags::UNORDERED);
        is_due.then(|| self.indexed = self.indexed.min(place)).and_then(|()| self.rows.pop_back())
    }

    /// The place of an unfinished row. Most are first in line as they finish, so rows are indexed only once one is not.
    #[inline]
    fn find(&mut self, id: u64) -> Option<usize> {
        if self.rows.front().is_some_and(|row| row.submitted.id == id && row.result.completed.is_none()) {
            return Some(self.released);
        }
        let first = self.indexed.max(self.released);
        let unfinished =
            self.rows.range(first - self.released..).zip(first..).filter(|(row, _)| row.result.completed.is_none());
        self.places.extend(unfinished.map(|(row, place)| (row.submitted.id, place)));
        self.indexed = self.released + self.rows.len();
        self.places.get(&id).copied()
    }
}

impl RowResult {
    #[inline]
    fn take(&mut self, record: &Record<'_>) {
        match *record {
            Record::Completed(completed) => self.completed = Some(completed),
            Record::CounterValues(_, values) => self.values = values.to_vec(),
            _ => {}
        }
    }
}

/// The operation that `record` is a part of.
#[inline]
pub fn id_of(record: &Record<'_>) -> Option<u64> {
    match record {
        Record::Submitted(submitted) => Some(submitted.id),
        Record::Completed(completed) => Some(completed.id),
        Record::CounterValues(values, _) => Some(values.id),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rocprof_capture::Writer;
    use rocprof_records::{Body, CounterValues, Process};

    use super::*;

    /// A row's id, end and counters.
    type Described = (u64, Option<u64>, Vec<u8>);

    /// The rows of `steps`, each of which is saved and then read by itself, and the most rows that were in memory.
    fn rows_of(steps: &[Vec<u64>], capacity: usize) -> (Vec<Described>, usize) {
        let (file, mut first) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
        let mut writer = Writer::new(file.reopen().unwrap()).unwrap();
        let (mut reader, mut order) = (Reader::open(file.path()).unwrap(), Order { capacity, ..Order::default() });
        let (mut rows, mut most) = (Vec::new(), 0);
        let describe = |row: &Row| (row.submitted.id, row.result.completed.map(|it| it.end), row.result.values.clone());
        Process::default().encode(&[], &mut first);
        for step in [&first].into_iter().chain(steps) {
            writer.append(step).unwrap();
            while let Some(records) = reader.next_records_before(writer.length()).unwrap() {
                frames(records).for_each(|frame| assert!(order.add(&frame.decode().unwrap()).is_none()));
            }
            order.release_finished(|row| rows.push(describe(row)));
            order.leave_rest_if_full(&reader);
            if order.read_back(reader.position(), |_| unreachable!()).unwrap() {
                order.leave_rest_if_full(&reader);
            }
            most = most.max(order.window.rows.len());
        }
        loop {
            while order.read_back(reader.position(), |_| unreachable!()).unwrap() {}
            let Some(row) = order.pop() else { break };
            rows.push(describe(&row));
        }
        (rows, most)
    }

    fn submission(id: u64) -> Vec<u64> {
        let mut words = Vec::new();
        Submitted { id, ..Submitted::default() }.encode(&[], &mut words);
        words
    }

    fn counters(id: u64) -> Vec<u64> {
        let mut words = Vec::new();
        CounterValues { id }.encode(&[id as u8], &mut words);
        words
    }

    fn completion(id: u64) -> Vec<u64> {
        let mut words = Vec::new();
        Completed::at(id, 1, id + 1000).encode(&[], &mut words);
        words
    }

    #[test]
    fn rows_behind_long_kernels_do_not_stay_in_memory() {
        let is_long = |id: &u64| id.is_multiple_of(9000);
        let results = |id| [counters(id), completion(id)].concat();
        let step = |id| if is_long(&id) { submission(id) } else { [submission(id), results(id)].concat() };
        let steps: Vec<_> = (0..30_000).map(step).chain((0..30_000).rev().filter(is_long).map(results)).collect();
        let (rows, most) = rows_of(&steps, 64);
        assert!(rows.into_iter().eq((0..30_000).map(|id| (id, Some(id + 1000), vec![id as u8]))));
        // Reading back takes a whole block of the capture, in which each of these rows is 9 words.
        assert!(most < 64 + 8192 / 9 + 2, "{most}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_order_of_completions_gives_dispatch_order(
            choices in prop::collection::vec((prop::bool::weighted(0.66), any::<prop::sample::Index>(), 1..4_u64), 0..400),
            capacity in 1..20_usize,
        ) {
            let (mut submitted, mut running, mut counted, mut steps) = (Vec::<u64>::new(), Vec::new(), Vec::new(), Vec::new());
            for (goes_on, which, gap) in choices {
                let mut words = if goes_on && !running.is_empty() {
                    let index = which.index(running.len());
                    if counted.contains(&running[index]) {
                        completion(running.swap_remove(index))
                    } else {
                        counted.push(running[index]);
                        counters(running[index])
                    }
                } else {
                    let id = submitted.last().map_or(0, |last| last + gap);
                    submitted.push(id);
                    running.push(id);
                    submission(id)
                };
                // The padding spreads the rows over many blocks.
                rocprof_records::Warning::default().encode(&[0; 20_000], &mut words);
                steps.push(words);
            }
            let expected = |id: u64| {
                let values = Vec::from_iter(counted.contains(&id).then_some(id as u8));
                (id, (!running.contains(&id)).then_some(id + 1000), values)
            };
            prop_assert_eq!(rows_of(&steps, capacity).0, submitted.into_iter().map(expected).collect::<Vec<_>>());
        }
    }
}
