//! When a flight recorder's capture drops its old part.
//!
//! It does so once the next capture holds a whole window, so it always holds between one window and two, long gaps aside.

use rocprof_settings::FlightRecorder;
use rocprof_text::terminal::duration;

use crate::capture_file::{CaptureFile, free_bytes};

/// However full the disk is, a capture is not replaced more often than this.
const LEAST_GROWTH: u64 = 1 << 16;

pub struct Window {
    length: u64,
    most_bytes: u64,
    /// When the newest capture began, and the length at which it is full.
    newest: Option<(u64, u64)>,
    dispatches: u64,
    /// When the last of them came.
    dispatched: u64,
    /// The newest capture's time in gaps between dispatches that were longer than the window.
    idle: u64,
    /// The least time that a capture had room for, if that was less than the window.
    shortest: Option<u64>,
}

impl Window {
    pub fn new(recorder: &FlightRecorder) -> Self {
        let (length, most_bytes) = (recorder.window.0, recorder.most_bytes());
        Self { length, most_bytes, newest: None, dispatches: 0, dispatched: 0, idle: 0, shortest: None }
    }

    /// Only a new dispatch makes the past grow old, so what led to a hang, a fault or a pause stays. A long gap does not
    /// count either, since CUPTI tells of the kernels at a hang or a fault only after one.
    pub fn is_full(&mut self, capture: &CaptureFile, dispatches: u64, time: u64) -> bool {
        let (began, full_length) = *self.newest.get_or_insert_with(|| (time, limit(capture, self.most_bytes)));
        let age = time - began;
        if self.dispatches != dispatches {
            let gap = time - self.dispatched.max(began);
            (self.dispatches, self.dispatched) = (dispatches, time);
            self.idle += if gap > self.length { gap } else { 0 };
            if age - self.idle >= self.length {
                return true;
            }
        }
        let is_full = capture.newest_length() > full_length;
        if is_full && age < self.length {
            self.shortest = Some(self.shortest.unwrap_or(age).min(age));
        }
        is_full
    }

    /// The next capture has begun.
    pub fn restart(&mut self, capture: &CaptureFile, time: u64) {
        (self.newest, self.idle) = (Some((time, limit(capture, self.most_bytes))), 0);
    }

    pub fn warning(&self) -> Option<String> {
        let (held, asked) = (duration(self.shortest? as f64), duration(self.length as f64));
        Some(format!(
            "at times the flight recorder held {held} and not {asked}, for --flight-recorder-size or the disk"
        ))
    }
}

/// The newest capture has just its preamble, and will grow by as much again after it has replaced the other.
fn limit(capture: &CaptureFile, most_bytes: u64) -> u64 {
    let (preamble, free) = (capture.newest_length(), free_bytes(capture.writer.file()));
    preamble + (most_bytes.saturating_sub(preamble) / 2).min(free / 8).max(preamble).max(LEAST_GROWTH)
}
