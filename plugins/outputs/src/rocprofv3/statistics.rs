//! Durations by domain and name, for `--stats`, the summaries and JSON.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::row::{Domain, Row};

#[derive(Clone, Copy, Debug)]
pub struct Durations {
    pub count: u64,
    pub sum: u128,
    pub squares: u128,
    pub min: u64,
    pub max: u64,
}

impl Durations {
    const NONE: Self = Self { count: 0, sum: 0, squares: 0, min: u64::MAX, max: 0 };

    fn of(nanoseconds: u64) -> Self {
        let wide = u128::from(nanoseconds);
        Self { count: 1, sum: wide, squares: wide * wide, min: nanoseconds, max: nanoseconds }
    }

    fn and(self, other: Self) -> Self {
        let (count, sum, squares) =
            (self.count + other.count, self.sum + other.sum, self.squares.saturating_add(other.squares));
        Self { count, sum, squares, min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    pub fn total<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        parts.into_iter().copied().fold(Self::NONE, Self::and)
    }

    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.count.max(1) as f64
    }

    /// That of a sample. The whole part of the mean is taken out in integers, so that no digits cancel.
    pub fn variance(&self) -> f64 {
        let count = u128::from(self.count.max(1));
        let (whole, rest) = (self.sum / count, self.sum % count);
        let around_whole = self.squares.saturating_sub(whole.saturating_mul(self.sum + rest));
        (around_whole as f64 - (rest * rest) as f64 / count as f64).max(0.0) / (count - 1).max(1) as f64
    }

    pub fn percent_of(&self, whole: &Self) -> f64 {
        100.0 * self.sum as f64 / whole.sum.max(1) as f64
    }
}

#[derive(Default)]
pub struct Statistics([FxHashMap<Box<str>, Durations>; Domain::ALL.len()]);

impl Statistics {
    pub fn add(&mut self, row: &Row<'_>) {
        let (names, one) = (&mut self.0[row.kind.domain as usize], Durations::of(row.duration()));
        match names.get_mut(row.name) {
            _ if !row.is_traced() => {}
            Some(known) => *known = known.and(one),
            None => _ = names.insert(row.name.into(), one),
        }
    }

    /// The domains that have rows.
    pub fn domains(&self) -> impl Iterator<Item = Domain> {
        Domain::ALL.into_iter().filter(|&domain| !self.0[domain as usize].is_empty())
    }

    pub fn total(&self, domain: Domain) -> Durations {
        Durations::total(self.0[domain as usize].values())
    }

    /// The names in `domains`, the largest total first. As in AMD's tables, a name has one row whatever domains it is in.
    pub fn ranked(&self, domains: &[Domain]) -> Vec<(&str, Vec<Domain>, Durations)> {
        let mut names = BTreeMap::<&str, (Vec<Domain>, Durations)>::new();
        for &domain in domains {
            for (name, durations) in &self.0[domain as usize] {
                let (found_in, total) = names.entry(name).or_insert((Vec::new(), Durations::NONE));
                found_in.push(domain);
                *total = total.and(*durations);
            }
        }
        let mut rows: Vec<_> = names.into_iter().map(|(name, (found_in, total))| (name, found_in, total)).collect();
        rows.sort_by_key(|(.., durations)| std::cmp::Reverse(durations.sum));
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variance_is_a_samples_and_survives_long_durations() {
        let variance =
            |all: &[u64]| Durations::total(&all.iter().copied().map(Durations::of).collect::<Vec<_>>()).variance();
        assert_eq!([variance(&[7]), variance(&[1, 2]), variance(&[2, 4, 9])], [0.0, 0.5, 13.0]);
        assert_eq!(variance(&[2, 4, 9].map(|it| it + 1_000_000_000_000)), 13.0);
    }
}
