//! The memory that the program holds on each device, as a counter track.

use std::io;

use rocprof_records::Resource;
use rustc_hash::FxHashMap;

use super::{Perfetto, Track};

/// By device.
pub type State = FxHashMap<u32, Track>;

impl Perfetto {
    pub(super) fn draw_memory(&mut self, resource: Resource, device: u32, time: u64, bytes: u64) -> io::Result<()> {
        if !resource.is_on_device() {
            return Ok(());
        }
        let new = || self.trace.counter_track(&format!("Device {device} Memory (bytes)"));
        let track = *self.memory.entry(device).or_insert_with(new);
        self.trace.counter(track, time, bytes as f64)
    }
}
