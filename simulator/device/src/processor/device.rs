//! Everything that the command processor works on: memory, doorbells and queues.

use super::aql::ComputeQueue;
use super::context::{Context, Ring, SILENT_DOORBELL};
use super::kernels::Kernels;
use super::sdma::CopyQueue;
use super::turn::{Stop, Turn};
use crate::counters::Counters;
use crate::log::Log;
use crate::memory::Memory;
use crate::model::Gpu;
use crate::platform::Platform;
use crate::settings::Settings;
use rocprof_sim_isa::Interpreter;

const DOORBELLS_PER_GPU: u64 = 1024;
const DOORBELL_BYTES: u64 = 8;

pub enum Engine {
    Compute,
    Copy,
}

enum Consumer {
    Compute(ComputeQueue),
    Copy(CopyQueue),
}

struct Queue {
    id: u32,
    gpu: Gpu,
    doorbell: u64,
    active: bool,
    /// It has met an error, and is never run again.
    stopped: bool,
    consumer: Consumer,
}

struct GpuState {
    /// The runtime maps the page after it has made its first queue.
    doorbell_page: Option<u64>,
    kernels: Kernels,
    counters: Counters,
}

pub struct Device {
    pub memory: Memory,
    gpus: Vec<GpuState>,
    queues: Vec<Queue>,
    /// Ids are never reused, so that the log tells queues apart.
    next_queue_id: u32,
    interpreter: Interpreter,
    log: Option<Log>,
}

impl Device {
    pub fn new(settings: &'static Settings) -> Self {
        let model = settings.model;
        let gpu = |_| GpuState { doorbell_page: None, kernels: Kernels::default(), counters: Counters::new(model) };
        Self {
            interpreter: Interpreter::new(model.chip()),
            memory: Memory::default(),
            gpus: (0..settings.gpus).map(gpu).collect(),
            queues: Vec::new(),
            next_queue_id: 0,
            log: settings.log_directory.as_deref().map(Log::new),
        }
    }

    pub fn attach_doorbells(&mut self, gpu: Gpu, page: u64) {
        if let Some(state) = self.gpus.get_mut(gpu.0) {
            state.doorbell_page = Some(page);
        }
    }

    pub fn free(&mut self, address: u64) -> Option<()> {
        let allocation = self.memory.remove(address)?;
        for state in &mut self.gpus {
            state.doorbell_page.take_if(|page| *page == address);
            state.kernels.forget(address..address + allocation.bytes);
        }
        Some(())
    }

    /// Returns the queue's id and its doorbell's offset in the page, unless the doorbells have run out.
    pub fn create_queue(&mut self, gpu: Gpu, engine: Engine, ring: Ring) -> Option<(u32, u64)> {
        let is_free = |offset: &u64| !self.queues.iter().any(|queue| queue.gpu == gpu && queue.doorbell == *offset);
        let doorbell = (0..DOORBELLS_PER_GPU).map(|index| index * DOORBELL_BYTES).find(is_free)?;
        if let Some(page) = self.gpus[gpu.0].doorbell_page {
            // The doorbell's last owner may have left it ringing.
            let _ = self.memory.seen_by(gpu).write(page + doorbell, SILENT_DOORBELL);
        }
        let consumer = match engine {
            Engine::Compute => Consumer::Compute(ComputeQueue::new(ring)),
            Engine::Copy => Consumer::Copy(CopyQueue::new(ring)),
        };
        let id = self.next_queue_id;
        self.next_queue_id += 1;
        self.queues.push(Queue { id, gpu, doorbell, active: true, stopped: false, consumer });
        Some((id, doorbell))
    }

    pub fn destroy_queue(&mut self, id: u32) -> Option<()> {
        let index = self.queues.iter().position(|queue| queue.id == id)?;
        self.queues.remove(index);
        Some(())
    }

    pub fn set_active(&mut self, id: u32, active: bool) -> Option<()> {
        self.queues.iter_mut().find(|queue| queue.id == id).map(|queue| queue.active = active)
    }

    pub(super) fn take_turns(&mut self, platform: &Platform) -> Turn {
        let mut most_urgent = Turn::Idle;
        for queue in self.queues.iter_mut().filter(|queue| queue.active && !queue.stopped) {
            let (gpu, memory) = (queue.gpu, self.memory.seen_by(queue.gpu));
            let GpuState { doorbell_page: Some(page), kernels, counters } = &mut self.gpus[gpu.0] else { continue };
            let Ok(doorbell) = memory.shared(*page + queue.doorbell) else { continue };
            let (queue_id, interpreter, log) = (queue.id, &mut self.interpreter, &mut self.log);
            let context =
                &mut Context { platform, gpu, queue_id, memory, kernels, counters, interpreter, log, doorbell };
            let outcome = match &mut queue.consumer {
                Consumer::Compute(compute) => compute.take_turn(context),
                Consumer::Copy(copy) => copy.take_turn(context),
            };
            match outcome {
                Ok(turn) => most_urgent = most_urgent.min(turn),
                Err(stop) => queue.stop(stop, context),
            }
        }
        most_urgent
    }
}

impl Queue {
    fn stop(&mut self, stop: Stop, context: &Context) {
        self.stopped = true;
        let fault = match (stop, &self.consumer) {
            (Stop::Fault(fault), _) => Some(fault),
            (Stop::QueueError(error), Consumer::Compute(compute)) => compute.descriptor.report(error, context).err(),
            (Stop::QueueError(_), Consumer::Copy(_)) => None,
            (Stop::Unsupported(what), _) => {
                warn!("{what}; stopping the program");
                std::process::abort();
            }
        };
        if let Some(fault) = fault {
            // Linux would say so in its log. Some runtimes say nothing, and the queue just stands still.
            let why = if fault.read_only { "is read-only" } else { "has not been opened to it" };
            warn!("memory fault on GPU node {}: address {:#x} {why}", self.gpu.node(), fault.address);
            context.platform.events.report_fault(self.gpu, fault);
        }
    }
}
