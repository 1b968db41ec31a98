//! Which workgroups of a dispatch are resident, and whose turn it is.
//!
//! One workgroup at a time is the cheapest, so that is how a dispatch starts. Whenever one fails to finish in its
//! turn another joins it, up to what the GPU would hold. Workgroups that wait for each other therefore finish here
//! if they would there.

use std::collections::VecDeque;

use crate::address_space::DeviceMemory;
use crate::kernel::{Kernel, MAX_LDS_BYTES, descriptor_address};
use crate::workgroup::{Machine, Turn, Workgroup};
use crate::{Chip, Counts, Error, Gpu, Launch, Progress, simd};

const WAVES_PER_COMPUTE_UNIT: usize = 32;
/// Finished workgroups whose memory is kept for the next.
const SPARE_WORKGROUPS: usize = 8;
/// A kernel that reads the clock fewer times than this is timing itself, not waiting.
const IDLE_TURNS_BEFORE_WAITING: usize = 16;

/// A kernel's run, which can be resumed.
pub struct Dispatch {
    launch: Launch,
    kernel: Option<Kernel>,
    started: u64,
    resident: VecDeque<Workgroup>,
    counts: Vec<Counts>,
}

impl Dispatch {
    /// The kernel descriptor is read, through the GPU's address space, in the first turn.
    pub fn new(launch: Launch) -> Self {
        Self { launch, kernel: None, started: 0, resident: VecDeque::new(), counts: Vec::new() }
    }

    /// What has run so far on each shader engine. Engines past the last workgroup are left out.
    pub fn counts_by_engine(&self) -> &[Counts] {
        &self.counts
    }

    /// What has run so far on the whole GPU.
    pub fn counts(&self) -> Counts {
        let mut total = Counts::default();
        self.counts.iter().for_each(|engine| total += engine);
        total
    }
}

/// Runs a GPU's dispatches. It holds the decoded code, which never needs invalidating, and the grid-wide barrier.
pub struct Interpreter {
    machine: Machine,
    spare: Vec<Workgroup>,
}

impl Interpreter {
    pub fn new(chip: Chip) -> Self {
        simd::detect_cpu();
        Self { machine: Machine::new(chip), spare: Vec::new() }
    }

    /// Runs `dispatch` for at most `budget` wave instructions.
    pub fn run(&mut self, dispatch: &mut Dispatch, gpu: &mut dyn Gpu, mut budget: u64) -> Result<Progress, Error> {
        let Dispatch { launch, kernel, started, resident, counts } = dispatch;
        let chip = self.machine.chip;
        self.machine.watches_memory = gpu.watches_memory();
        let device = &mut DeviceMemory::new(gpu);
        let kernel = match kernel {
            Some(kernel) => kernel,
            None => {
                let read = Kernel::read(chip.arch, launch, device);
                let kernel = kernel.insert(read.map_err(|fault| Error { pc: descriptor_address(launch), fault })?);
                counts.resize(kernel.workgroups.min(chip.shader_engines.into()) as usize, Counts::default());
                kernel
            }
        };
        let per_unit =
            (WAVES_PER_COMPUTE_UNIT / kernel.waves_per_workgroup).min(MAX_LDS_BYTES / kernel.lds_bytes.max(1));
        let capacity = per_unit * chip.compute_units as usize;

        let (mut admit, mut idle_turns) = (resident.is_empty(), 0);
        loop {
            if admit && *started < kernel.workgroups && resident.len() < capacity {
                let mut workgroup = self.spare.pop().unwrap_or_default();
                workgroup.start(kernel, *started, &mut counts[chip.engine_of(*started)]);
                resident.push_back(workgroup);
                (*started, idle_turns) = (*started + 1, 0);
            }
            if idle_turns >= resident.len() + IDLE_TURNS_BEFORE_WAITING {
                return Ok(Progress::Waiting);
            }
            let Some(workgroup) = resident.front_mut() else { return Ok(Progress::Finished) };
            let counts = &mut counts[chip.engine_of(workgroup.number)];
            let turn = workgroup.take_turn(&mut self.machine, kernel, device, counts, &mut budget)?;
            match turn {
                Turn::Interrupted => return Ok(Progress::Running),
                Turn::Finished => {
                    self.spare.extend(resident.pop_front().filter(|_| self.spare.len() < SPARE_WORKGROUPS))
                }
                Turn::ShareUsed | Turn::Idle => resident.rotate_left(1),
            }
            (admit, idle_turns) = (true, if turn == Turn::Idle { idle_turns + 1 } else { 0 });
        }
    }
}
