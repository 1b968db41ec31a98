//! Writes records to the ring, and decides what happens when it is full.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use rocprof_records::{Body, Completed, Frame, Submitted};
use rocprof_transport::{Claim, Segment};

use crate::guest::lock;
use crate::overhead;

/// How long a program's thread waits for a collector that has fallen behind.
const PATIENCE: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_micros(200);

pub struct Publisher {
    pub segment: Segment,
    /// Those that have found no room yet. Until they do, nothing that might refer to them is written.
    definitions: Mutex<Vec<u64>>,
    definitions_wait: AtomicBool,
    /// Patience has run out. Nothing waits or is written until the collector has caught up.
    dropping: AtomicBool,
}

impl Publisher {
    pub fn new(segment: Segment) -> Self {
        let (definitions, definitions_wait, dropping) = Default::default();
        Self { segment, definitions, definitions_wait, dropping }
    }

    pub fn define<B: Body>(&self, body: &B, tail: &[u8]) {
        body.encode(tail, &mut lock(&self.definitions));
        self.publish_definitions();
    }

    #[inline]
    pub fn try_publish<B: Body>(&self, body: &B, tail: &[u8]) -> bool {
        self.definitions_are_out() && self.segment.ring().write(body, tail)
    }

    #[inline]
    pub fn publish<B: Body>(&self, body: &B, tail: &[u8]) {
        if self.patiently(|| self.segment.ring().write(body, tail).then_some(())).is_none() {
            self.segment.counts().lost_events.fetch_add(1, Relaxed);
        }
    }

    /// Publishes both records or neither, so that no row waits for an end that was lost.
    pub fn publish_finished(&self, submitted: &Submitted, completed: &Completed) {
        let mut words = Vec::with_capacity(2 + (size_of_val(submitted) + size_of_val(completed)) / 8);
        submitted.encode(&[], &mut words);
        completed.encode(&[], &mut words);
        if self.patiently(|| self.segment.ring().write_encoded(&words).then_some(())).is_none() {
            self.segment.counts().lost_events.fetch_add(1, Relaxed);
        }
    }

    /// Gives a dispatch its id, and publishes it if `wanted` accepts that id and there is room.
    #[inline]
    pub fn submit(&self, submitted: Submitted, wanted: impl Fn(u64) -> bool) -> Option<u64> {
        let (claim, counts) = (|| self.segment.ring().claim_dispatch(&submitted, &wanted), self.segment.counts());
        let count = match self.patiently(|| Some(claim()).filter(|claim| !matches!(claim, Claim::Full))) {
            Some(Claim::Granted(id, slot)) => {
                slot.fill(&Submitted { id, ..submitted }, &[]);
                return Some(id);
            }
            None if wanted(self.segment.ring().skip_dispatch()) => &counts.lost,
            _ => &counts.filtered,
        };
        count.fetch_add(1, Relaxed);
        None
    }

    #[inline]
    pub fn skip_dispatch(&self) {
        self.segment.ring().skip_dispatch();
        self.segment.counts().filtered.fetch_add(1, Relaxed);
    }

    #[inline]
    fn patiently<T>(&self, attempt: impl Fn() -> Option<T>) -> Option<T> {
        if self.dropping.load(Relaxed) {
            if !self.segment.ring().is_half_empty() {
                return None;
            }
            self.dropping.store(false, Relaxed);
        }
        let attempt = || self.definitions_are_out().then(&attempt).flatten();
        attempt().or_else(|| overhead::count(|| self.wait_for_room(attempt)))
    }

    /// Waits for half the ring, not just one record's room, so that a slow disk means loss and not a slow program.
    #[cold]
    fn wait_for_room<T>(&self, attempt: impl Fn() -> Option<T>) -> Option<T> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline && !self.dropping.load(Relaxed) {
            std::thread::sleep(RETRY);
            if let Some(done) = self.segment.ring().is_half_empty().then(&attempt).flatten() {
                return Some(done);
            }
        }
        self.dropping.store(true, Relaxed);
        None
    }

    #[inline]
    fn definitions_are_out(&self) -> bool {
        !self.definitions_wait.load(Acquire) || self.publish_definitions()
    }

    #[cold]
    fn publish_definitions(&self) -> bool {
        let (mut words, mut published) = (lock(&self.definitions), 0);
        while let Some(frame) = Frame::first(&words[published..])
            && self.segment.ring().write_encoded(frame.words())
        {
            published += frame.words().len();
        }
        words.drain(..published);
        self.definitions_wait.store(!words.is_empty(), Release);
        words.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use rocprof_records::{Text, frames};

    use super::*;

    #[test]
    fn a_full_ring_loses_dispatches_but_never_a_name() {
        let publisher = Publisher::new(Segment::create().unwrap().0);
        let (ring, dispatch) = (publisher.segment.ring(), Submitted { thread: 1, ..Submitted::default() });
        let fits = Segment::RING_WORDS as u64 / 10;
        let published = (0..fits + 7).filter_map(|_| publisher.submit(dispatch, |_| true)).count();
        publisher.define(&Text::default(), &[b'x'; 100]);
        assert_eq!((published as u64, publisher.segment.counts().lost.load(Relaxed)), (fits, 7));

        let mut words = Vec::new();
        ring.free(ring.peek(&mut words, usize::MAX, false).unwrap(), 0);
        assert_eq!(publisher.submit(dispatch, |_| true), Some(fits + 7));
        words.clear();
        ring.peek(&mut words, usize::MAX, false).unwrap();
        assert_eq!(
            frames(&words).map(|frame| frame.header().kind()).collect::<Vec<_>>(),
            [Text::KIND, Submitted::KIND]
        );
    }
}
