//! Whether recording is paused. The program and its collector may both change that, and neither waits for the other.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

/// How many changes are remembered for events that are reported late.
const REMEMBERED: u64 = 1 << 13;

/// All zeros when new, which means that recording is on.
#[repr(C)]
pub struct Switch {
    /// Odd while paused.
    changes: CachePadded<AtomicU64>,
    times: [AtomicU64; REMEMBERED as usize],
}

impl Switch {
    #[inline]
    pub fn is_paused(&self) -> bool {
        self.changes.load(Relaxed) % 2 == 1
    }

    /// Returns whether that was a change.
    pub fn set_paused(&self, paused: bool, time: u64) -> bool {
        let change = |changes: u64| {
            (changes % 2 != u64::from(paused)).then(|| {
                self.time_of(changes).store(time, Relaxed);
                changes.wrapping_add(1)
            })
        };
        self.changes.fetch_update(Release, Relaxed, change).is_ok()
    }

    pub fn was_paused(&self, time: u64) -> bool {
        let changes = self.changes.load(Acquire);
        let (mut earlier, mut later) = (changes.saturating_sub(REMEMBERED - 1), changes);
        while earlier < later {
            let middle = earlier.midpoint(later);
            if self.time_of(middle).load(Relaxed) <= time { earlier = middle + 1 } else { later = middle }
        }
        earlier % 2 == 1
    }

    fn time_of(&self, change: u64) -> &AtomicU64 {
        &self.times[(change % REMEMBERED) as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::REMEMBERED;
    use crate::Segment;

    #[test]
    fn each_side_sees_when_the_other_paused() {
        let (program, file) = Segment::create().unwrap();
        let (collector, last) = (Segment::open(file).unwrap(), 3 * REMEMBERED + 1);
        assert!(!program.switch().set_paused(false, 5) && !program.switch().was_paused(5));
        for change in 1..=last {
            let side = if change % 3 == 0 { &program } else { &collector };
            assert!(side.switch().set_paused(change % 2 == 1, 10 * change));
        }
        assert!(program.switch().is_paused());
        for time in 10 * (last - REMEMBERED + 2)..10 * last + 10 {
            assert_eq!(program.switch().was_paused(time), time / 10 % 2 == 1, "{time}");
        }
    }
}
