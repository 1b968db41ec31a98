//! Which of a kernel's launches `--sample N` times.
//!
//! Launches are cut into blocks, and one of each block is chosen at random. So the sample is spread evenly over the
//! run, and cannot fall into step with a loop. Blocks start at one launch and double until they are N long: a kernel
//! that runs seldom, which may be the longest of all, is never missed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// The largest N.
pub const MAX_SAMPLE: u32 = 1_000_000;

/// How many blocks there are of each length below N. Fewer would leave too little to judge the error by.
const BLOCKS_PER_LENGTH: u64 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    longest: u64,
    seed: u64,
}

impl Schedule {
    /// Equal seeds give equal choices.
    pub fn new(one_in: u32, seed: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        seed.hash(&mut hasher);
        Self { longest: one_in.clamp(1, MAX_SAMPLE).into(), seed: hasher.finish() }
    }

    /// The block that holds `launch`, which counts from 0, and the launch of it that is timed.
    pub fn block(self, launch: u64) -> (Range<u64>, u64) {
        let doublings = (launch / BLOCKS_PER_LENGTH).max(1).ilog2().min(self.longest.next_power_of_two().ilog2());
        let (first, length) = (BLOCKS_PER_LENGTH << doublings, self.longest.min(1 << doublings));
        let start = launch - launch.saturating_sub(first) % length;
        (start..start + length, start + scramble(self.seed ^ start) % length)
    }
}

/// The last step of SplitMix64, by Steele, Lea and Flood.
fn scramble(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_tile_the_launches_and_grow_to_the_length_asked_for() {
        for one_in in [1, 2, 3, 64, 100] {
            let (schedule, mut last) = (Schedule::new(one_in, 1), 0..0);
            while last.end < 5000 {
                let (block, timed) = schedule.block(last.end);
                assert!(block.start == last.end && block.contains(&timed) && (block.start >= 16 || timed == last.end));
                assert!(block.clone().all(|launch| schedule.block(launch) == (block.clone(), timed)));
                last = block;
            }
            assert_eq!(last.count(), one_in as usize);
        }
    }

    #[test]
    fn every_step_of_a_loop_is_timed_about_as_often() {
        let schedule = Schedule::new(100, 2);
        for period in [2, 50, 100, 128, 200] {
            let mut counts = vec![0_u64; period as usize];
            (20..20 + 400 * period).for_each(|block| counts[(schedule.block(100 * block).1 % period) as usize] += 1);
            // Five standard deviations.
            assert!(counts.iter().all(|count| count.abs_diff(400) < 100), "{counts:?}");
        }
    }
}
