//! The counter thread's part of counting on one queue: it works the gates, and publishes each kernel's values.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use hsa_sys::HSA_AMD_SIGNAL_AMD_GPU_ONLY;
use rocprof_aqlprofile::Profile;
use rocprof_records::CounterValues;

use super::packets::{CounterPackets, Measured, Signals};
use super::profile::{GpuEvents, free_profile, new_profiles};
use super::serializer::Gates;
use crate::hsa::{Runtime, Signal};
use crate::worker::Worker;

const OPEN: i64 = 0;
const CLOSED: i64 = 1;
/// Step signals count down from here.
const NO_STEPS: i64 = 1 << 62;

pub struct CountedQueue {
    pub packets: Arc<CounterPackets>,
    runtime: &'static Runtime,
    /// By turn.
    profiles: Vec<Profile>,
}

impl CountedQueue {
    pub fn new(runtime: &'static Runtime, events: &GpuEvents, worker: &'static Worker) -> Result<Self, String> {
        let profiles = new_profiles(runtime, events)?;
        let signal = |value, attributes| runtime.create_signal(value, attributes).ok_or("no signal could be made");
        let signals = Signals {
            measured_steps: signal(NO_STEPS, HSA_AMD_SIGNAL_AMD_GPU_ONLY)?,
            unmeasured_steps: signal(NO_STEPS, HSA_AMD_SIGNAL_AMD_GPU_ONLY)?,
            measured_gates: [signal(CLOSED, 0)?, signal(CLOSED, 0)?],
            unmeasured_gate: signal(OPEN, 0)?,
        };
        let (groups, commands) = (events.groups.clone(), profiles.iter().map(|profile| profile.packets).collect());
        let packets = CounterPackets::new(signals, groups, commands, runtime.recorder.settings.serialize, worker);
        Ok(Self { packets: Arc::new(packets), runtime, profiles })
    }

    pub fn steps(&self) -> u64 {
        self.measured_steps() + self.unmeasured_steps()
    }

    pub fn open_for_good(&mut self) {
        self.packets.retire();
        let Signals { measured_gates: [even, odd], unmeasured_gate, .. } = self.packets.signals;
        [even, odd, unmeasured_gate].into_iter().for_each(|gate| self.runtime.store(gate, OPEN));
    }

    /// Its queue must be gone.
    pub fn free(self) {
        self.packets.retire();
        let Signals { measured_steps, unmeasured_steps, measured_gates: [even, odd], unmeasured_gate } =
            self.packets.signals;
        for signal in [measured_steps, unmeasured_steps, even, odd, unmeasured_gate] {
            self.runtime.destroy_signal(signal);
        }
        self.profiles.into_iter().for_each(|profile| free_profile(self.runtime, profile));
    }

    fn steps_of(&self, signal: Signal) -> u64 {
        NO_STEPS.abs_diff(self.runtime.load(signal))
    }
}

impl Gates for CountedQueue {
    fn measured_steps(&self) -> u64 {
        self.steps_of(self.packets.signals.measured_steps)
    }

    fn unmeasured_steps(&self) -> u64 {
        self.steps_of(self.packets.signals.unmeasured_steps)
    }

    fn start_measurement(&mut self, number: u64) {
        let (gates, this) = (self.packets.signals.measured_gates, (number % 2) as usize);
        self.runtime.store(gates[1 - this], CLOSED);
        self.runtime.store(gates[this], OPEN);
    }

    fn set_unmeasured_gate(&mut self, is_open: bool) {
        self.runtime.store(self.packets.signals.unmeasured_gate, if is_open { OPEN } else { CLOSED });
        fence(Ordering::SeqCst);
    }

    fn end_measurement(&mut self, was_disturbed: bool) {
        let Some(Measured { id, turn, .. }) = self.packets.oldest() else { return };
        let values = self.packets.groups.raw_values(turn, &self.profiles[turn].take_values());
        if !was_disturbed {
            self.runtime.recorder.publish(&CounterValues { id }, bytemuck::cast_slice(&values));
        }
        self.packets.forget_oldest();
    }
}
