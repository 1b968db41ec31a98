//! Counts of the waves that dispatches start, by how full they are.

const WAVE_LANES: u64 = 64;

/// The waves started on one shader engine.
#[derive(Clone, Default)]
pub struct Waves {
    pub workgroups: u64,
    pub work_items: u64,
    /// By active lanes, in steps of 16. The last is the full waves.
    by_width: [u64; 5],
}

impl Waves {
    pub fn add_workgroup(&mut self, work_items: u64) {
        self.workgroups += 1;
        self.work_items += work_items;
        self.by_width[4] += work_items / WAVE_LANES;
        let rest = work_items % WAVE_LANES;
        self.by_width[rest as usize / 16] += u64::from(rest != 0);
    }

    pub fn count(&self) -> u64 {
        self.by_width.iter().sum()
    }

    pub fn narrower_than(&self, lanes: usize) -> u64 {
        self.by_width[..lanes / 16].iter().sum()
    }
}
