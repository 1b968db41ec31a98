//! A few operations, all of which something must wait for.

use rocprof_run::TimedOperation;

/// Past this many, those that end first are forgotten: they are the least likely to hold anything up.
const CAPACITY: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Frontier {
    rows: [u32; CAPACITY],
    length: u8,
}

impl Frontier {
    #[inline]
    pub fn rows(&self) -> &[u32] {
        &self.rows[..self.length.into()]
    }

    #[inline]
    pub fn add(&mut self, row: u32, operations: &[TimedOperation]) {
        if self.rows().contains(&row) {
            return;
        }
        let end = |row: u32| operations[row as usize].span.end;
        if let Some(free) = self.rows.get_mut(usize::from(self.length)) {
            *free = row;
            self.length += 1;
        } else if let Some(first) =
            self.rows.iter_mut().min_by_key(|own| end(**own)).filter(|own| end(**own) < end(row))
        {
            *first = row;
        }
    }

    #[inline]
    pub fn merge(&mut self, other: &Self, operations: &[TimedOperation]) {
        other.rows().iter().for_each(|&row| self.add(row, operations));
    }
}
