//! The GPU's clock: real time, but with its own origin and rate, so that a missed conversion shows.

use rustix::time::{ClockId, clock_gettime};
use std::f64::consts::TAU;

pub const NOMINAL_HZ: u64 = 100_000_000;
const NS_PER_TICK: u64 = 1_000_000_000 / NOMINAL_HZ;
const FIRST_TICK: u64 = 7_000_000_000_000;
/// The crystal is 50 ppm slow: it loses one part in this many.
const SLOWNESS: u64 = 20_000;
const DRIFT_PERIOD_NS: f64 = 2e9;

/// Nanoseconds of `CLOCK_BOOTTIME`, the driver's system clock.
pub fn now() -> u64 {
    let time = clock_gettime(ClockId::Boottime);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[derive(Clone, Copy)]
pub struct GpuClock {
    origin_ns: u64,
    drift_amplitude_ns: f64,
}

impl GpuClock {
    /// A clock whose rate swings by `drift_ppm` either way.
    pub fn new(drift_ppm: u64) -> Self {
        Self { origin_ns: now(), drift_amplitude_ns: drift_ppm as f64 * 1e-6 * DRIFT_PERIOD_NS / TAU }
    }

    pub fn ticks_at(&self, system_ns: u64) -> u64 {
        let elapsed = system_ns - self.origin_ns;
        let mut seen = elapsed - elapsed / SLOWNESS;
        if self.drift_amplitude_ns != 0.0 {
            seen += (self.drift_amplitude_ns * (1.0 - (elapsed as f64 * TAU / DRIFT_PERIOD_NS).cos())) as u64;
        }
        FIRST_TICK + seen / NS_PER_TICK
    }
}
