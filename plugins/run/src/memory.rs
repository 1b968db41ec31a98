//! What a process holds.

use std::collections::BTreeMap;

use rocprof_records::{Acquired, Record};

#[derive(Debug, Default)]
pub struct Memory {
    /// By id, which is in order of time.
    pub held: BTreeMap<u64, Acquired>,
    /// The most bytes held on each device.
    pub peaks: BTreeMap<u32, u64>,
}

impl Memory {
    pub(crate) fn learn(&mut self, record: &Record<'_>) {
        match *record {
            Record::Acquired(new) => {
                let peak = self.peaks.entry(new.device).or_default();
                *peak = new.device_bytes.max(*peak);
                self.held.insert(new.id, new);
            }
            Record::Released(old) => _ = self.held.remove(&old.id),
            _ => {}
        }
    }
}
