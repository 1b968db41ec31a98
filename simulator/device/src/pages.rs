//! Shared virtual memory: the attributes that the runtime has given to the program's own pages.

use std::collections::BTreeMap;
use std::ops::Range;

/// Neither the host's memory nor a GPU's.
pub const NOWHERE: u32 = u32::MAX;
const HOST_ACCESS_AND_COHERENT: u32 = 3;
const GPU_READ_ONLY: u32 = 8;

#[derive(Clone, Copy)]
pub struct Attributes {
    /// One bit for each GPU that may use the pages.
    pub open_to: u32,
    /// Those of them that may not move the pages. Nothing moves here, but the runtime reads it back, as it does the rest.
    pub in_place: u32,
    pub flags: u32,
    pub preferred: u32,
    pub prefetched: u32,
    pub granularity: u32,
}

impl Attributes {
    const DEFAULT: Self = Self {
        open_to: 0,
        in_place: 0,
        flags: HOST_ACCESS_AND_COHERENT,
        preferred: NOWHERE,
        prefetched: NOWHERE,
        granularity: 9,
    };

    pub fn writable_by(self) -> u32 {
        if self.flags & GPU_READ_ONLY == 0 { self.open_to } else { 0 }
    }
}

/// Each entry holds from its address up to the next entry's.
#[derive(Default)]
pub struct Pages(BTreeMap<u64, Attributes>);

impl Pages {
    /// The attributes at `address`, and a range around it in which they are the same.
    pub fn at(&self, address: u64) -> (Attributes, Range<u64>) {
        let (&start, &attributes) = self.0.range(..=address).next_back().unwrap_or((&0, &Attributes::DEFAULT));
        (attributes, start..self.0.range(address..).map(|entry| *entry.0).find(|&at| at > address).unwrap_or(u64::MAX))
    }

    /// The attributes of each part of a range.
    pub fn within(&self, range: Range<u64>) -> Vec<Attributes> {
        self.0.range(range.clone()).map(|entry| *entry.1).chain([self.at(range.start).0]).collect()
    }

    pub fn change(&mut self, range: Range<u64>, change: impl Fn(&mut Attributes)) {
        for boundary in [range.start, range.end] {
            self.0.insert(boundary, self.at(boundary).0);
        }
        self.0.range_mut(range).for_each(|(_, attributes)| change(attributes));
    }

    /// The addresses have found another use.
    pub fn forget(&mut self, range: Range<u64>) {
        if self.within(range.clone()).iter().any(|attributes| attributes.open_to != 0) {
            self.change(range, |attributes| *attributes = Attributes::DEFAULT);
        }
    }
}
