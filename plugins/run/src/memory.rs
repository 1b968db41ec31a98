//! What a process holds.

use std::collections::BTreeMap;

use rocprof_records::{Acquired, Record, Resource};

#[derive(Debug, Default)]
pub struct Memory {
    /// By id, which is in order of time.
    pub held: BTreeMap<u64, Acquired>,
    /// The most bytes held on each device.
    pub peaks: BTreeMap<u32, u64>,
    pub usage: BTreeMap<u32, Usage>,
}

/// The bytes held on a device over time. Changes that are close together share a point, so its size is bounded.
#[derive(Debug, Default)]
pub struct Usage {
    pub points: Vec<UsagePoint>,
    /// No two points are closer than this.
    resolution: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UsagePoint {
    pub time: u64,
    /// The most and the last of the changes that it stands for.
    pub most: u64,
    pub last: u64,
}

impl Usage {
    const MOST_POINTS: usize = 2000;

    fn add(&mut self, point: UsagePoint) {
        match self.points.last_mut() {
            Some(last) if point.time.saturating_sub(last.time) <= self.resolution => {
                (last.most, last.last) = (last.most.max(point.most), point.last);
            }
            _ => self.points.push(point),
        }
        if self.points.len() > Self::MOST_POINTS {
            self.resolution = 2 * ((point.time - self.points[0].time) / Self::MOST_POINTS as u64);
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.add(point));
        }
    }
}

impl Memory {
    pub(crate) fn learn(&mut self, record: &Record<'_>) {
        match *record {
            Record::Acquired(new) => {
                let peak = self.peaks.entry(new.device).or_default();
                *peak = new.device_bytes.max(*peak);
                self.held.insert(new.id, new);
                self.note(new.resource, new.device, new.time, new.device_bytes);
            }
            Record::Released(old) => {
                self.held.remove(&old.id);
                self.note(old.resource, old.device, old.time, old.device_bytes);
            }
            _ => {}
        }
    }

    fn note(&mut self, resource: Resource, device: u32, time: u64, bytes: u64) {
        if resource.is_on_device() {
            self.usage.entry(device).or_default().add(UsagePoint { time, most: bytes, last: bytes });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_is_thinned_and_keeps_its_peak_and_its_end() {
        let mut usage = Usage::default();
        for time in 0..100_000 {
            let bytes = if time == 54_321 { 999 } else { time % 7 };
            usage.add(UsagePoint { time, most: bytes, last: bytes });
        }
        assert!((500..=Usage::MOST_POINTS).contains(&usage.points.len()));
        let peak = usage.points.iter().max_by_key(|point| point.most).unwrap();
        assert!(peak.most == 999 && (54_000..=54_321).contains(&peak.time));
        assert_eq!(usage.points.last().unwrap().last, 99_999 % 7);
    }
}
