//! What the driver and the command processor both use.

use crate::clock::GpuClock;
use crate::driver::events::Events;
use crate::settings::Settings;

/// The driver owns it and lends it to the processor's thread. No part of it needs the processor's lock.
pub struct Platform {
    pub settings: &'static Settings,
    pub clock: GpuClock,
    pub events: Events,
}

impl Platform {
    pub fn new(settings: &'static Settings) -> Self {
        Self { settings, clock: GpuClock::new(settings.drift_ppm), events: Events::new() }
    }
}
