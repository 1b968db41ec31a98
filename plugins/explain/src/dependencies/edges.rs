//! The edges of a run's dependency graph.

/// How a call spends its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// It does not wait for the GPU.
    Returns,
    /// It is a kernel's first launch, and loads the code.
    LoadsCode,
    /// It waits for room in a full queue.
    Throttled,
    /// It waits for earlier operations.
    Waits,
    /// It waits for its own operations.
    Blocks,
}

/// What each call and operation waited for, besides the call before and its own launch. Edges only lead to operations
/// that were submitted earlier, so the timeline's order is a topological one.
#[derive(Default)]
pub struct Dependencies {
    pub manners: Vec<Manner>,
    /// For each call, the operations that had to end before it could return.
    pub of_calls: Lists,
    /// For each operation, those that had to end before it could start.
    pub of_operations: Lists,
    /// Whether each operation also waited for something that has no times, such as a host function.
    pub is_held: Vec<bool>,
}

/// A list of rows for each row, all in one allocation.
pub struct Lists {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Default for Lists {
    fn default() -> Self {
        Self { starts: vec![0], rows: Vec::new() }
    }
}

impl Lists {
    #[inline]
    pub fn of(&self, row: usize) -> &[u32] {
        &self.rows[self.starts[row] as usize..self.starts[row + 1] as usize]
    }

    #[inline]
    pub(super) fn push(&mut self, list: &[u32]) {
        list.iter().for_each(|&row| self.rows.push(row));
        self.starts.push(self.rows.len() as u32);
    }
}
