//! The read index that the program is shown.
//!
//! It follows the GPU's, counted in the program's own packets, and is never ahead of it: HIP picks the least busy queue
//! by it, and after a fault reads the failing kernel from the slot that it points at. If our added packets counted, a
//! program that fills its queue before it lets the first kernel finish would hang.

use std::collections::VecDeque;

pub struct ReadIndex {
    /// The program's packets that have been taken from its ring, and those that it sees as read.
    pub taken: u64,
    pub shown: u64,
    /// How many packets they became, with those that we added.
    produced: u64,
    /// Where among those our own unread packets are.
    added: VecDeque<u64>,
}

impl ReadIndex {
    pub fn new(first_index: u64) -> Self {
        Self { taken: first_index, shown: first_index, produced: 0, added: VecDeque::new() }
    }

    /// Notes that the program's next packet became this many.
    #[inline]
    pub fn take(&mut self, packets: u64) {
        if packets > 1 {
            self.added.extend(self.produced + 1..self.produced + packets);
        }
        self.produced += packets;
        self.taken += 1;
    }

    /// Moves `shown` on, given that the last `unread` packets produced are still to be read.
    #[inline]
    pub fn advance(&mut self, unread: u64) {
        let read = self.produced.saturating_sub(unread);
        while self.added.front().is_some_and(|&position| position < read) {
            self.added.pop_front();
        }
        self.shown = self.shown.max(self.taken - (self.produced - read - self.added.len() as u64));
    }

    pub fn is_held_back(&self) -> bool {
        self.shown < self.taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_packets_take_none_of_the_programs_room() {
        let mut index = ReadIndex::new(100);
        [1, 3, 1, 2].into_iter().for_each(|packets| index.take(packets));
        let shown = [9, 7, 6, 5, 4, 3, 2, 6, 1, 0].map(|unread| {
            index.advance(unread);
            index.shown
        });
        assert_eq!(shown, [100, 100, 101, 102, 102, 102, 103, 103, 104, 104]);
        assert!(index.added.is_empty() && !index.is_held_back());
    }
}
