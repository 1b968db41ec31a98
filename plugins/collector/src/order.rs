//! Turns completions, which come in any order, into rows in dispatch order.
//!
//! Rows wait in a line: `front` and `back` in memory and, while one long kernel holds them up, pages in a
//! temporary file between the two.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rocprof_records::{Body, Completed, CounterValues, Frame, Record, Submitted, frames};

/// A dispatch and what is known of it so far.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub submitted: Submitted,
    pub completed: Option<Completed>,
    /// The tail of its `CounterValues`.
    pub values: Vec<u8>,
}

pub struct Order {
    front: Rows,
    pages: VecDeque<Page>,
    back: Rows,
    file: SpillFile,
    /// Rows kept in memory at each end of the line.
    resident_rows: usize,
    late_words: usize,
    last_id: Option<u64>,
}

#[derive(Default)]
struct Rows(VecDeque<Row>);

/// Spilled rows, as the records that make them up.
struct Page {
    last_id: u64,
    extents: Vec<Extent>,
    /// Records for its rows that came after it was written.
    late: Vec<u64>,
}

struct Extent {
    offset: u64,
    words: usize,
}

#[derive(Default)]
struct SpillFile {
    file: Option<File>,
    length: u64,
}

impl Default for Order {
    /// Twice the depth of HIP's queues, so that a busy GPU alone causes no spilling.
    fn default() -> Self {
        Self::new(1 << 15)
    }
}

impl Order {
    fn new(resident_rows: usize) -> Self {
        let (front, pages, back, file) = Default::default();
        Self { front, pages, back, file, resident_rows, late_words: 0, last_id: None }
    }

    /// Adds a dispatch to the line, unless its id is out of order. If spilling fails, it is still added.
    #[inline]
    pub fn submit(&mut self, submitted: Submitted) -> io::Result<()> {
        if self.last_id >= Some(submitted.id) {
            return Ok(());
        }
        self.last_id = Some(submitted.id);
        if self.front.0.len() < self.resident_rows && self.pages.is_empty() && self.back.0.is_empty() {
            self.front.push(submitted);
            return Ok(());
        }
        self.back.push(submitted);
        if self.back.0.len() >= self.resident_rows { self.spill_page() } else { Ok(()) }
    }

    /// Adds `record`, a `Completed` or `CounterValues` decoded from `frame`, to dispatch `id`.
    #[inline]
    pub fn amend(&mut self, id: u64, record: &Record<'_>, frame: Frame<'_>) -> io::Result<()> {
        if self.front.apply(record) || self.back.apply(record) {
            return Ok(());
        }
        let index = self.pages.partition_point(|page| page.last_id < id);
        let Some(page) = self.pages.get_mut(index) else { return Ok(()) };
        page.late.extend(frame.words());
        self.late_words += frame.words().len();
        if self.late_words > 8 * self.resident_rows { self.spill_late_records() } else { Ok(()) }
    }

    /// Hands over up to `most` finished rows from the front, and returns whether more are ready.
    #[inline]
    pub fn release(&mut self, mut most: usize, mut take: impl FnMut(Row)) -> io::Result<bool> {
        while self.refill()? && self.front.0[0].completed.is_some() {
            let Some(fewer) = most.checked_sub(1) else { return Ok(true) };
            most = fewer;
            self.front.0.pop_front().map(&mut take);
        }
        Ok(false)
    }

    /// Hands over every finished row, past the unfinished ones, which stay.
    pub fn release_out_of_turn(&mut self, mut take: impl FnMut(Row)) -> io::Result<()> {
        let mut unfinished = VecDeque::new();
        let outcome = self.drain(|row| if row.completed.is_some() { take(row) } else { unfinished.push_back(row) });
        self.front.0 = unfinished;
        outcome
    }

    /// Hands over every row, finished or not. A page that cannot be read is skipped and reported.
    pub fn drain(&mut self, mut take: impl FnMut(Row)) -> io::Result<()> {
        let mut outcome = Ok(());
        loop {
            match self.refill() {
                Ok(true) => self.front.0.drain(..).for_each(&mut take),
                Ok(false) => return outcome,
                Err(error) => outcome = Err(error),
            }
        }
    }

    /// Whether there is a row at the front, after moving some there if need be.
    #[inline]
    fn refill(&mut self) -> io::Result<bool> {
        if self.front.0.is_empty() {
            match self.pages.pop_front() {
                Some(page) => self.load(page)?,
                None if !self.back.0.is_empty() => std::mem::swap(&mut self.front, &mut self.back),
                None => {}
            }
        }
        Ok(!self.front.0.is_empty())
    }

    fn spill_page(&mut self) -> io::Result<()> {
        let rows = self.resident_rows.div_ceil(8);
        let mut words = Vec::new();
        self.back.0.iter().take(rows).for_each(|row| row.encode(&mut words));
        let extent = self.file.append(&words)?;
        let last_id = self.back.0[rows - 1].submitted.id;
        self.back.0.drain(..rows);
        self.pages.push_back(Page { last_id, extents: vec![extent], late: Vec::new() });
        Ok(())
    }

    fn spill_late_records(&mut self) -> io::Result<()> {
        for page in self.pages.iter_mut().filter(|page| !page.late.is_empty()) {
            page.extents.push(self.file.append(&page.late)?);
            self.late_words -= std::mem::take(&mut page.late).len();
        }
        Ok(())
    }

    fn load(&mut self, page: Page) -> io::Result<()> {
        self.late_words -= page.late.len();
        let mut words = self.file.read(&page.extents)?;
        words.extend(page.late);
        for record in frames(&words).filter_map(Frame::decode) {
            match record {
                Record::Submitted(submitted) => self.front.push(submitted),
                _ => _ = self.front.apply(&record),
            }
        }
        if self.pages.is_empty() {
            self.file = SpillFile::default();
        }
        Ok(())
    }
}

impl Row {
    fn encode(&self, words: &mut Vec<u64>) {
        self.submitted.encode(&[], words);
        if !self.values.is_empty() {
            CounterValues { id: self.submitted.id }.encode(&self.values, words);
        }
        if let Some(completed) = self.completed {
            completed.encode(&[], words);
        }
    }
}

impl Rows {
    #[inline]
    fn push(&mut self, submitted: Submitted) {
        self.0.push_back(Row { submitted, completed: None, values: Vec::new() });
    }

    /// Whether `record` was for one of these rows.
    #[inline]
    fn apply(&mut self, record: &Record<'_>) -> bool {
        match *record {
            Record::Completed(completed) => self.find(completed.id).map(|row| row.completed = Some(completed)),
            Record::CounterValues(of, values) => self.find(of.id).map(|row| row.values = values.to_vec()),
            _ => None,
        }
        .is_some()
    }

    #[inline]
    fn find(&mut self, id: u64) -> Option<&mut Row> {
        // Without a filter ids have no gaps, so the first guess is right.
        let guess = id.checked_sub(self.0.front()?.submitted.id)? as usize;
        let index = match self.0.get(guess) {
            Some(row) if row.submitted.id == id => guess,
            _ if id > self.0.back()?.submitted.id => return None,
            _ => self.0.binary_search_by_key(&id, |row| row.submitted.id).ok()?,
        };
        self.0.get_mut(index)
    }
}

impl SpillFile {
    fn append(&mut self, words: &[u64]) -> io::Result<Extent> {
        let extent = Extent { offset: self.length, words: words.len() };
        self.file()?.write_all_at(bytemuck::cast_slice(words), extent.offset)?;
        self.length += size_of_val(words) as u64;
        Ok(extent)
    }

    fn read(&mut self, extents: &[Extent]) -> io::Result<Vec<u64>> {
        let mut words = Vec::new();
        for extent in extents {
            let start = words.len();
            words.resize(start + extent.words, 0);
            self.file()?.read_exact_at(bytemuck::cast_slice_mut(&mut words[start..]), extent.offset)?;
        }
        Ok(words)
    }

    fn file(&mut self) -> io::Result<&File> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        Ok(self.file.insert(file))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn amend(order: &mut Order, id: u64, body: impl Body, tail: &[u8]) {
        let mut words = Vec::new();
        body.encode(tail, &mut words);
        let frame = Frame::first(&words).unwrap();
        order.amend(id, &frame.decode().unwrap(), frame).unwrap();
    }

    fn complete(order: &mut Order, id: u64) {
        amend(order, id, CounterValues { id }, &[id as u8]);
        amend(order, id, Completed { id, end: id + 1000, ..Completed::default() }, &[]);
    }

    fn submit(order: &mut Order, id: u64) {
        order.submit(Submitted { id, ..Submitted::default() }).unwrap();
    }

    #[test]
    fn rows_behind_a_long_kernel_do_not_stay_in_memory() {
        let mut order = Order::new(64);
        submit(&mut order, 0);
        for id in 1..10_000 {
            submit(&mut order, id);
            complete(&mut order, id);
            order.release(usize::MAX, |_| panic!("dispatch 0 is still running")).unwrap();
            assert!(order.front.0.len() + order.back.0.len() <= 128);
        }
        complete(&mut order, 0);
        let mut ids = Vec::new();
        order.release(usize::MAX, |row| ids.push(row.submitted.id)).unwrap();
        assert_eq!(ids, (0..10_000).collect::<Vec<_>>());
        assert!(order.file.file.is_none());
    }

    #[test]
    fn finished_rows_can_overtake_and_the_rest_still_finish() {
        let (mut order, mut ids) = (Order::new(2), Vec::new());
        (0..6).for_each(|id| submit(&mut order, id));
        [1, 2, 4, 5].into_iter().for_each(|id| complete(&mut order, id));
        order.release_out_of_turn(|row| ids.push(row.submitted.id)).unwrap();
        [3, 0].into_iter().for_each(|id| complete(&mut order, id));
        order.release(usize::MAX, |row| ids.push(row.submitted.id)).unwrap();
        assert_eq!(ids, [1, 2, 4, 5, 0, 3]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_order_of_completions_gives_dispatch_order(
            steps in prop::collection::vec((any::<bool>(), any::<prop::sample::Index>(), 1..4_u64), 0..400),
            resident_rows in 1..20_usize,
        ) {
            let mut order = Order::new(resident_rows);
            let (mut submitted, mut running, mut rows) = (Vec::<u64>::new(), Vec::new(), Vec::new());
            for (completes, which, gap) in steps {
                if completes && !running.is_empty() {
                    complete(&mut order, running.swap_remove(which.index(running.len())));
                } else {
                    let id = submitted.last().map_or(0, |last| last + gap);
                    submit(&mut order, id);
                    submitted.push(id);
                    running.push(id);
                }
                order.release(usize::MAX, |row| rows.push(row)).unwrap();
            }
            order.drain(|row| rows.push(row)).unwrap();
            let found: Vec<_> = rows.into_iter().map(|row| (row.submitted.id, row.completed.map(|c| c.end), row.values)).collect();
            let expected = |id: u64| if running.contains(&id) { (id, None, vec![]) } else { (id, Some(id + 1000), vec![id as u8]) };
            prop_assert_eq!(found, submitted.into_iter().map(expected).collect::<Vec<_>>());
        }
    }
}
