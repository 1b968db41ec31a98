//! Our thread's part of counting on one queue: its gates, and the one buffer that all its turns use.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use hsa_sys::HSA_AMD_SIGNAL_AMD_GPU_ONLY;
use rocprof_aqlprofile::Profile;
use rocprof_records::CounterValues;

use super::probe::{Probe, Signals};
use super::report_failure;
use super::setup::{Memory, Plan};
use super::turns::Gates;
use crate::Backend;
use crate::calls::untraced;
use crate::runtime::Signal;

const OPEN: i64 = 0;
const CLOSED: i64 = 1;
/// Step signals count down from here.
const NO_STEPS: i64 = 1 << 62;

pub struct Station {
    pub probe: Arc<Probe>,
    backend: &'static Backend,
    profile: Profile,
    memory: Vec<Memory>,
}

impl Station {
    pub fn new(backend: &'static Backend, plan: &Plan) -> Result<Self, String> {
        let mut memory = Vec::new();
        let allocate = |bytes| {
            let buffer = Memory::zeroed(backend, plan.gpu, bytes).ok_or("no memory could be had for them")?;
            let address = buffer.address();
            memory.push(buffer);
            Ok(address)
        };
        // SAFETY: the memory is zeroed, open to this GPU, and freed only with the profile.
        let profile =
            unsafe { Profile::new(&plan.library, plan.gpu.agent.handle, plan.xccs, plan.events.clone(), allocate)? };
        let signal =
            |value, attributes| backend.runtime.create_signal(value, attributes).ok_or("no signal could be made");
        let signals = Signals {
            turn_steps: signal(NO_STEPS, HSA_AMD_SIGNAL_AMD_GPU_ONLY)?,
            bystander_steps: signal(NO_STEPS, HSA_AMD_SIGNAL_AMD_GPU_ONLY)?,
            turn_gates: [signal(CLOSED, 0)?, signal(CLOSED, 0)?],
            bystander_gate: signal(OPEN, 0)?,
        };
        let probe = Arc::new(Probe::new(signals, profile.packets, backend.recorder.settings.serialize));
        Ok(Self { probe, backend, profile, memory })
    }

    pub fn steps(&self) -> u64 {
        self.turn_steps() + self.bystander_steps()
    }

    pub fn open_for_good(&mut self) {
        self.probe.retire();
        let Signals { turn_gates: [even, odd], bystander_gate, .. } = self.probe.signals;
        [even, odd, bystander_gate].into_iter().for_each(|gate| self.backend.runtime.store(gate, OPEN));
    }

    /// Its queue must be gone.
    pub fn free(self) {
        self.probe.retire();
        let Signals { turn_steps, bystander_steps, turn_gates: [even, odd], bystander_gate } = self.probe.signals;
        for signal in [turn_steps, bystander_steps, even, odd, bystander_gate] {
            self.backend.runtime.destroy_signal(signal);
        }
        // SAFETY: the profile goes with it, and no queue holds its packets.
        self.memory.into_iter().for_each(|memory| unsafe { memory.free(self.backend) });
    }

    fn steps_of(&self, signal: Signal) -> u64 {
        NO_STEPS.abs_diff(self.backend.runtime.load(signal))
    }
}

impl Gates for Station {
    fn turn_steps(&self) -> u64 {
        self.steps_of(self.probe.signals.turn_steps)
    }

    fn bystander_steps(&self) -> u64 {
        self.steps_of(self.probe.signals.bystander_steps)
    }

    fn open_turn(&mut self, turn: u64) {
        let (gates, this) = (self.probe.signals.turn_gates, (turn % 2) as usize);
        self.backend.runtime.store(gates[1 - this], CLOSED);
        self.backend.runtime.store(gates[this], OPEN);
    }

    fn set_bystander_gate(&mut self, is_open: bool) {
        self.backend.runtime.store(self.probe.signals.bystander_gate, if is_open { OPEN } else { CLOSED });
        fence(Ordering::SeqCst);
    }

    fn end_turn(&mut self, was_disturbed: bool) {
        match (untraced(|| self.profile.take_values()), self.probe.oldest()) {
            (Ok(values), Some((id, _))) if !was_disturbed => {
                self.backend.recorder.publish(&CounterValues { id }, bytemuck::cast_slice(&values));
            }
            (Err(why), _) => report_failure(self.backend, &why),
            _ => {}
        }
        self.probe.forget_oldest();
    }
}
