//! When recording is on: `roctxProfilerPause` and `--trace-period`.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_records::now;
use rocprof_settings::{CollectionPeriod, Settings, TracePeriod};

use crate::guest::lock;

/// How many pauses and resumptions are remembered for events that are reported late.
const REMEMBERED_SWITCHES: usize = 1 << 16;

pub struct Pause {
    paused: AtomicBool,
    /// When `paused` changed.
    switches: Mutex<VecDeque<u64>>,
    period: Option<TracePeriod>,
    /// rocprofv3's, instead of `period`.
    periods: Vec<CollectionPeriod>,
    origin: u64,
}

impl Pause {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            paused: AtomicBool::new(settings.start_paused),
            switches: Mutex::default(),
            period: settings.trace_period,
            periods: settings.rocprofv3.as_ref().map(|dialect| dialect.periods.clone()).unwrap_or_default(),
            origin: now(),
        }
    }

    /// Whether events should be recorded now. Dispatches outside such times count as filtered out.
    #[inline]
    pub fn is_collecting(&self) -> bool {
        !self.paused.load(Relaxed) && (self.period.is_none() && self.periods.is_empty() || self.is_in_period(now()))
    }

    /// Whether `--trace-period` or `--collection-period` covers `time`.
    pub fn is_in_period(&self, time: u64) -> bool {
        let elapsed = time.saturating_sub(self.origin);
        self.period.is_none_or(|period| covers(period, elapsed / 1_000_000))
            && (self.periods.is_empty() || CollectionPeriod::cover(&self.periods, elapsed))
    }

    pub fn set_paused(&self, paused: bool) {
        let mut switches = lock(&self.switches);
        if self.paused.swap(paused, Relaxed) != paused {
            if switches.len() == REMEMBERED_SWITCHES {
                switches.pop_front();
            }
            switches.push_back(now());
        }
    }

    /// What [`Self::is_collecting`] would have said at `time`.
    pub fn was_collecting(&self, time: u64) -> bool {
        let switches = lock(&self.switches);
        let since = switches.len() - switches.partition_point(|&switch| switch <= time);
        self.paused.load(Relaxed) == (since % 2 == 1) && self.is_in_period(time)
    }
}

fn covers(period: TracePeriod, elapsed_ms: u64) -> bool {
    let Some(since_start) = elapsed_ms.checked_sub(period.delay_ms) else { return false };
    let in_cycle = period.interval_ms.and_then(|interval| since_start.checked_rem(interval)).unwrap_or(since_start);
    period.length_ms == 0 || in_cycle < period.length_ms
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covered(period: &str) -> Vec<u64> {
        (0..12).filter(|&elapsed| covers(period.parse().unwrap(), elapsed)).collect()
    }

    #[test]
    fn periods_run_from_start_to_start() {
        assert_eq!(covered("3:2"), [3, 4]);
        assert_eq!(covered("3:2:4"), [3, 4, 7, 8, 11]);
        assert_eq!(covered("9:0"), [9, 10, 11]);
    }
}
