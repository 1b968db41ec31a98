//! A lock-free ring of records with many writers and one reader, who may be in another process.
//!
//! ```text
//!   zeros | being zeroed | written or being written | zeros
//!         ^ freed        ^ read                     ^ head
//! ```
//!
//! A writer moves `head` past the words it needs, stores its header marked as pending, then the rest, then
//! the header again without the mark. The reader copies records out up to the first that is zero or
//! pending, saves them, moves `read`, zeroes them and moves `freed`. Either side may be killed between any two
//! stores: the marks let a reader step over a dead writer's record, and the two cursors let a new reader take over.
//! `read` shares its word with the reader's bookmark, so the new reader knows exactly what was saved.
//!
//! The dispatch count shares a word with `head`, so one compare-and-swap gives a dispatch both its id and
//! its place. Dispatches are thus in the ring in order of id, whichever threads submit them.
//!
//! The reader trusts nothing here: the worst that a writer can do is lose its own records.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use rocprof_records::{Body, Header};

use crate::{AtomicU64, prefetch};

/// Positions count words modulo 2^24, which leaves 40 bits for dispatches: 12 days at a million a second.
const POSITION_BITS: u32 = 24;
const POSITION_MASK: u64 = (1 << POSITION_BITS) - 1;
const ONE_DISPATCH: u64 = 1 << POSITION_BITS;
const PENDING: u64 = 1 << 63;
/// A writer fetches the two cache lines that lie this many words on, which is as much as most records take.
const WORDS_AHEAD: [u64; 2] = [64, 72];

/// The ring's shared state; all zeros when new.
#[derive(Default)]
#[repr(C)]
pub struct Cursors {
    head: CachePadded<AtomicU64>,
    read: AtomicU64,
    freed: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct Ring<'a> {
    cursors: &'a Cursors,
    words: &'a [AtomicU64],
}

/// What became of a dispatch that asked for a place.
pub enum Claim<'a> {
    /// It has this id, and its record must be written.
    Granted(u64, Slot<'a>),
    /// It was counted, and its id was not wanted.
    Declined,
    /// There is no room, and it was not counted.
    Full,
}

/// Room for one record. The reader waits here until it is filled.
#[must_use]
pub struct Slot<'a> {
    ring: Ring<'a>,
    position: u64,
}

/// The ring holds something that no writer of ours stores.
#[derive(Debug, PartialEq, Eq)]
pub struct Damaged;

fn distance(from: u64, to: u64) -> usize {
    (to.wrapping_sub(from) & POSITION_MASK) as usize
}

fn advanced(head: u64, words: usize) -> u64 {
    head & !POSITION_MASK | head.wrapping_add(words as u64) & POSITION_MASK
}

impl<'a> Ring<'a> {
    /// `words` must start as zeros, and their number be a power of two up to 2^22.
    #[inline]
    pub fn new(cursors: &'a Cursors, words: &'a [AtomicU64]) -> Self {
        debug_assert!(words.len().is_power_of_two() && words.len() <= 1 << (POSITION_BITS - 2));
        Self { cursors, words }
    }

    /// Writes a record, if there is room.
    #[inline]
    pub fn write<B: Body>(self, body: &B, tail: &[u8]) -> bool {
        self.reserve(Header::of(body, tail).words()).map(|slot| slot.fill(body, tail)).is_some()
    }

    /// Writes encoded records, all or none, if there is room.
    pub fn write_encoded(self, record: &[u64]) -> bool {
        self.reserve(record.len()).map(|slot| slot.store(record[0], &record[1..], std::iter::empty())).is_some()
    }

    /// Gives a dispatch the next id and, if `wanted` accepts that id, room for a record as long as `body`.
    #[inline]
    pub fn claim_dispatch(self, body: &impl Body, wanted: impl Fn(u64) -> bool) -> Claim<'a> {
        let length = Header::of(body, &[]).words();
        let needed = |head: u64| if wanted(head >> POSITION_BITS) { length } else { 0 };
        match self.move_head(needed, ONE_DISPATCH) {
            None => Claim::Full,
            Some((_, 0)) => Claim::Declined,
            Some((head, _)) => Claim::Granted(head >> POSITION_BITS, Slot { ring: self, position: head }),
        }
    }

    /// Gives the next id to a dispatch that gets no record.
    #[inline]
    pub fn skip_dispatch(self) -> u64 {
        self.cursors.head.fetch_add(ONE_DISPATCH, Relaxed) >> POSITION_BITS
    }

    /// How many dispatches have had an id.
    pub fn dispatches(self) -> u64 {
        self.cursors.head.load(Relaxed) >> POSITION_BITS
    }

    pub fn is_half_empty(self) -> bool {
        self.used(self.cursors.head.load(Acquire)) <= self.words.len() / 2
    }

    /// Appends finished records to `out`, until it holds `enough` words or the next is still being written. If the
    /// writers are dead, it steps over what they left unfinished. Returns how many words to [free](Self::free).
    pub fn peek(self, out: &mut Vec<u64>, enough: usize, writers_are_dead: bool) -> Result<usize, Damaged> {
        let start = self.cursors.read.load(Relaxed) & POSITION_MASK;
        let available = distance(start, self.cursors.head.load(Acquire));
        if available > self.words.len() {
            return Err(Damaged);
        }
        let mut taken = 0;
        while taken < available && out.len() < enough {
            let position = start + taken as u64;
            let header = self.word(position).load(Acquire);
            let finished = header != 0 && header & PENDING == 0;
            if !finished && !writers_are_dead {
                break;
            }
            let length = if header == 0 { Some(1) } else { Header(header & !PENDING).checked_words() };
            let Some(length) = length.filter(|length| taken + length <= available) else {
                return if taken == 0 { Err(Damaged) } else { Ok(taken) };
            };
            if finished {
                out.push(header);
                out.extend((1..length as u64).map(|offset| self.word(position + offset).load(Relaxed)));
            }
            taken += length;
        }
        Ok(taken)
    }

    /// Gives the oldest `words` back to the writers, and in the same step leaves a `bookmark` of up to 40 bits.
    pub fn free(self, words: usize, bookmark: u64) {
        let start = self.cursors.read.load(Relaxed) & POSITION_MASK;
        self.cursors.read.store(bookmark << POSITION_BITS | advanced(start, words), Release);
        self.zero(start, words);
    }

    /// Finishes what a reader that was killed left half done, and returns its bookmark. A new reader calls this first.
    pub fn take_over(self) -> u64 {
        let (freed, read) = (self.cursors.freed.load(Acquire), self.cursors.read.load(Acquire));
        self.zero(freed, distance(freed, read).min(self.words.len()));
        read >> POSITION_BITS
    }

    #[inline]
    fn word(self, position: u64) -> &'a AtomicU64 {
        &self.words[position as usize & (self.words.len() - 1)]
    }

    #[inline]
    fn used(self, head: u64) -> usize {
        distance(self.cursors.freed.load(Acquire), head)
    }

    #[inline]
    fn reserve(self, length: usize) -> Option<Slot<'a>> {
        self.move_head(|_| length, 0).map(|(position, _)| Slot { ring: self, position })
    }

    /// Returns the old head and the words taken after it.
    #[inline]
    fn move_head(self, needed: impl Fn(u64) -> usize, dispatches: u64) -> Option<(u64, usize)> {
        let mut head = self.cursors.head.load(Acquire);
        loop {
            let length = needed(head);
            let fits = length == 0 || self.used(head) + length <= self.words.len();
            // A stale head can make the ring look full, so "full" is confirmed by an exchange too.
            let next = if fits { advanced(head, length).wrapping_add(dispatches) } else { head };
            match self.cursors.head.compare_exchange(head, next, Release, Acquire) {
                Ok(_) => return fits.then_some((head, length)),
                Err(current) => head = current,
            }
        }
    }

    fn zero(self, start: u64, length: usize) {
        (0..length as u64).for_each(|offset| self.word(start.wrapping_add(offset)).store(0, Release));
        self.cursors.freed.store(advanced(start, length), Release);
    }
}

impl Slot<'_> {
    #[inline]
    pub fn fill<B: Body>(self, body: &B, tail: &[u8]) {
        let header = Header::of(body, tail);
        self.store(header.0, body.words(), header.tail_words(tail));
    }

    #[inline]
    fn store(self, header: u64, fixed: &[u64], tail: impl Iterator<Item = u64>) {
        let Self { ring, position } = self;
        ring.word(position).store(header | PENDING, Relaxed);
        // Release keeps the pending header ahead of the rest, which reading after a kill relies on.
        let put = |at: usize, word| ring.word(position.wrapping_add(1 + at as u64)).store(word, Release);
        // The compiler does not inline one loop over their chain.
        fixed.iter().enumerate().for_each(|(at, &word)| put(at, word));
        tail.enumerate().for_each(|(at, word)| put(fixed.len() + at, word));
        ring.word(position).store(header, Release);
        // A store that misses the cache would hold up the thread's next atomic operation.
        WORDS_AHEAD.iter().for_each(|ahead| prefetch(ring.word(position.wrapping_add(*ahead))));
    }
}

#[cfg(all(test, not(loom)))]
mod tests;
