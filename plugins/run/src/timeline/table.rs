//! Values that many rows share, kept once.

use std::hash::Hash;
use std::ops::Index;

use rustc_hash::FxHashMap;

/// Distinct values, numbered from 0 in order of first use.
#[derive(Debug)]
pub struct Table<T> {
    values: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    /// The number of `value`, which is added if it is new.
    #[inline]
    pub fn number(&mut self, value: &T) -> u32 {
        self.numbers.get(value).copied().unwrap_or_else(|| {
            let number = self.values.len() as u32;
            self.numbers.insert(value.clone(), number);
            self.values.push(value.clone());
            number
        })
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }
}

impl<T> Index<u32> for Table<T> {
    type Output = T;

    #[inline]
    fn index(&self, number: u32) -> &T {
        &self.values[number as usize]
    }
}
