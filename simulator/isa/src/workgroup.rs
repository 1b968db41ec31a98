//! A resident workgroup: its waves, which take turns, and their LDS and scratch memory.

use crate::address_space::{AddressSpace, DeviceMemory};
use crate::execute::{CodeCache, Context, GridBarrier, Pause, Workspace};
use crate::kernel::Kernel;
use crate::wave::{LANES, Status, Wave};
use crate::{Chip, Counts, Error};

/// Instructions that a wave runs before the next one in its workgroup does.
const WAVE_SHARE: u64 = 2048;
/// Instructions that a workgroup runs before it makes way for another, which it may be waiting for.
const WORKGROUP_SHARE: u64 = 32_768;

/// What all the workgroups of a GPU share, whichever dispatch they belong to.
pub struct Machine {
    pub chip: Chip,
    pub watches_memory: bool,
    code: CodeCache,
    workspace: Box<Workspace>,
    grid_barrier: GridBarrier,
}

impl Machine {
    pub fn new(chip: Chip) -> Self {
        Self {
            chip,
            watches_memory: false,
            code: CodeCache::default(),
            workspace: Box::default(),
            grid_barrier: GridBarrier::default(),
        }
    }
}

/// How a workgroup stopped running.
#[derive(PartialEq, Eq)]
pub enum Turn {
    Finished,
    /// The dispatch's budget ran out first.
    Interrupted,
    ShareUsed,
    /// None of its waves did more than wait.
    Idle,
}

/// Its allocations are reused from one workgroup to the next.
#[derive(Default)]
pub struct Workgroup {
    pub number: u64,
    waves: Vec<Wave>,
    /// Whole words, so that atomics are aligned.
    lds: Vec<u64>,
    scratch: Vec<u64>,
    next_wave: usize,
    share_used: u64,
}

fn grow(memory: &mut Vec<u64>, bytes: usize) {
    // A fresh allocation, unlike a resized one, takes no pages until they are touched.
    if memory.len() * 8 < bytes {
        *memory = vec![0; bytes / 8];
    }
}

impl Workgroup {
    pub fn start(&mut self, kernel: &Kernel, number: u64, counts: &mut Counts) {
        let placement = kernel.place(number);
        (self.number, self.next_wave, self.share_used) = (number, 0, 0);
        self.waves.resize_with(placement.work_items().div_ceil(LANES), Wave::default);
        for (index, wave) in self.waves.iter_mut().enumerate() {
            kernel.start_wave(wave, &placement, index);
        }
        grow(&mut self.lds, kernel.lds_bytes);
        grow(&mut self.scratch, kernel.wave_scratch_bytes * self.waves.len());
        counts.waves += self.waves.len() as u64;
    }

    pub fn take_turn(
        &mut self,
        machine: &mut Machine,
        kernel: &Kernel,
        device: &mut DeviceMemory,
        counts: &mut Counts,
        budget: &mut u64,
    ) -> Result<Turn, Error> {
        let mut waves_without_work = 0;
        let turn = loop {
            if self.waves.iter().all(|wave| wave.status == Status::Ended) {
                break Turn::Finished;
            } else if waves_without_work == self.waves.len() {
                break Turn::Idle;
            } else if self.share_used >= WORKGROUP_SHARE {
                break Turn::ShareUsed;
            } else if *budget == 0 {
                return Ok(Turn::Interrupted);
            }
            self.open_barrier_if_complete();
            let index = self.next_wave;
            self.next_wave = if index + 1 == self.waves.len() { 0 } else { index + 1 };
            let wave = &mut self.waves[index];
            if matches!(wave.status, Status::AtGridBarrier(seen) if machine.grid_barrier.openings > seen) {
                wave.status = Status::Ready;
            }
            if wave.status != Status::Ready {
                waves_without_work += 1;
                continue;
            }
            let lds = &mut bytemuck::cast_slice_mut(&mut self.lds)[..kernel.lds_bytes];
            let scratch = &mut bytemuck::cast_slice_mut(&mut self.scratch)[index * kernel.wave_scratch_bytes..];
            let mut context = Context {
                chip: machine.chip,
                workgroup: self.number,
                wave,
                watches_memory: machine.watches_memory,
                memory: AddressSpace { device, lds, scratch: &mut scratch[..kernel.wave_scratch_bytes] },
                counts,
                workspace: &mut machine.workspace,
                grid_barrier: &mut machine.grid_barrier,
            };
            let (pause, executed) = context.run(&mut machine.code, WAVE_SHARE.min(*budget))?;
            *budget -= executed;
            self.share_used += executed;
            waves_without_work = if pause == Pause::Idle { waves_without_work + 1 } else { 0 };
        };
        self.share_used = 0;
        Ok(turn)
    }

    /// A wave that has ended is not waited for.
    fn open_barrier_if_complete(&mut self) {
        if self.waves.iter().all(|wave| matches!(wave.status, Status::AtBarrier | Status::Ended)) {
            let waiting = self.waves.iter_mut().filter(|wave| wave.status == Status::AtBarrier);
            waiting.for_each(|wave| wave.status = Status::Ready);
        }
    }
}
