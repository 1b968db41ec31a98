//! The copies and fills of one launch that may be next. HIP may run each as several dispatches or as none, so a whole
//! chain of them is open at once, and they are found by address.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::node::{Region, Transfer};
use super::node_index::Role;

/// How many nodes one lookup examines. If it finds more, its answer is not sure.
const MOST: usize = 6;

#[derive(Default)]
pub struct OpenTransfers {
    entries: BTreeSet<(Key, Rank)>,
    ranks: FxHashMap<u32, Rank>,
    opened: u32,
    longest_region: u64,
}

/// Whether it is a fill, and a way to find it.
type Key = (bool, By);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum By {
    Kind,
    /// Host memory is staged or mapped elsewhere, so one side of a copy can be all that shows.
    HiddenSide,
    Base(u64),
    Start(u64),
}

/// The likeliest comes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    has_run: bool,
    order: u32,
    node: u32,
}

fn could_hide(transfer: &Transfer) -> bool {
    !transfer.is_fill && transfer.regions.len() < 2
}

fn keys(transfer: &Transfer) -> impl Iterator<Item = Key> {
    let places = transfer.regions.iter().flat_map(|it| [By::Base(it.base), By::Start(it.addresses.start)]);
    places.chain([By::Kind]).chain(could_hide(transfer).then_some(By::HiddenSide)).map(|by| (transfer.is_fill, by))
}

impl OpenTransfers {
    pub fn open(&mut self, node: u32, transfer: &Transfer) {
        let lengths = transfer.regions.iter().map(|it| it.addresses.end.saturating_sub(it.addresses.start));
        (self.opened, self.longest_region) = (self.opened + 1, lengths.fold(self.longest_region, u64::max));
        self.insert(Rank { has_run: false, order: self.opened, node }, transfer);
    }

    pub fn close(&mut self, node: u32, transfer: &Transfer) {
        if let Some(rank) = self.ranks.remove(&node) {
            keys(transfer).for_each(|key| _ = self.entries.remove(&(key, rank)));
        }
    }

    /// The node that works on these pointers, and whether it is the only one that fits as well.
    pub fn take(&mut self, is_fill: bool, pointers: &[u64], roles: &[Role]) -> Option<(u32, bool)> {
        let last = Rank { has_run: true, order: u32::MAX, node: u32::MAX };
        let between = |from, to| self.entries.range(((is_fill, from), Rank::default())..=((is_fill, to), last));
        // Each with whether a lookup of its very address has shown all its rivals.
        let (mut found, mut is_exhaustive) = (Vec::with_capacity(4 * MOST), true);
        let mut look = |entries: &mut dyn Iterator<Item = &(Key, Rank)>, is_exact: bool| {
            let first = found.len();
            found.extend(entries.take(MOST).map(|&(_, rank)| (rank, is_exact)));
            if entries.next().is_some() {
                found[first..].iter_mut().for_each(|(_, is_exact)| *is_exact = false);
                is_exhaustive = false;
            }
        };
        let any = if pointers.is_empty() { By::Kind } else { By::HiddenSide };
        look(&mut between(any, any), false);
        for &pointer in pointers {
            look(&mut between(By::Start(pointer), By::Start(pointer)), true);
            look(&mut between(By::Base(pointer), By::Base(pointer)), false);
            let lowest = pointer.saturating_sub(self.longest_region.saturating_sub(1));
            if lowest < pointer {
                look(&mut between(By::Start(lowest), By::Start(pointer - 1)).rev(), false);
            }
        }
        let describe = |rank: Rank| {
            let Role::Transfer(transfer) = &roles[rank.node as usize] else { return None };
            let is_meant = |region: &&Region| pointers.iter().any(|&pointer| region.may_be_meant_by(pointer));
            let matches = transfer.regions.iter().filter(is_meant).count();
            (matches > 0 || could_hide(transfer) || pointers.is_empty()).then_some((matches, rank, transfer))
        };
        found.sort_unstable();
        let fitting: Vec<_> = found.chunk_by(|a, b| a.0 == b.0).filter_map(|same| describe(same[0].0)).collect();
        let &(matches, rank, transfer) = fitting.iter().min_by_key(|&&(matches, rank, _)| (Reverse(matches), rank))?;
        let rivals = fitting.iter().filter(|&&(theirs, _, it)| theirs == matches || (could_hide(it) && matches < 2));
        let is_sure = rivals.count() == 1 && (is_exhaustive || found.contains(&(rank, true)));
        self.close(rank.node, transfer);
        self.insert(Rank { has_run: true, ..rank }, transfer);
        Some((rank.node, is_sure))
    }

    fn insert(&mut self, rank: Rank, transfer: &Transfer) {
        self.ranks.insert(rank.node, rank);
        self.entries.extend(keys(transfer).map(|key| (key, rank)));
    }
}
