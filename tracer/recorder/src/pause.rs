//! When recording is on: `roctxProfilerPause`, `rocprof-rs ctl` and `--trace-period`.

use rocprof_records::now;
use rocprof_settings::{CollectionPeriod, Settings, TracePeriod};
use rocprof_transport::Segment;

pub struct Pause {
    /// It holds the switch, so that the collector can pause a program that has no thread to listen.
    segment: Segment,
    period: Option<TracePeriod>,
    /// rocprofv3's, instead of `period`.
    periods: Vec<CollectionPeriod>,
    origin: u64,
}

impl Pause {
    pub(crate) fn new(settings: &Settings, segment: Segment) -> Self {
        segment.switch().set_paused(settings.start_paused, 0);
        Self {
            segment,
            period: settings.trace_period,
            periods: settings.rocprofv3.as_ref().map(|dialect| dialect.periods.clone()).unwrap_or_default(),
            origin: now(),
        }
    }

    /// Whether events should be recorded now. Dispatches outside such times count as filtered out.
    #[inline]
    pub fn is_collecting(&self) -> bool {
        !self.segment.switch().is_paused()
            && (self.period.is_none() && self.periods.is_empty() || self.is_in_period(now()))
    }

    /// Whether `--trace-period` or `--collection-period` covers `time`.
    pub fn is_in_period(&self, time: u64) -> bool {
        let elapsed = time.saturating_sub(self.origin);
        self.period.is_none_or(|period| covers(period, elapsed / 1_000_000))
            && (self.periods.is_empty() || CollectionPeriod::cover(&self.periods, elapsed))
    }

    pub fn set_paused(&self, paused: bool) {
        self.segment.switch().set_paused(paused, now());
    }

    /// What [`Self::is_collecting`] would have said at `time`.
    pub fn was_collecting(&self, time: u64) -> bool {
        !self.segment.switch().was_paused(time) && self.is_in_period(time)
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
