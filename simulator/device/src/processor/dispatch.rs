//! A kernel dispatch, from its start to its line in the log.
#![allow(unsafe_code)]

use super::context::Context;
use super::packet::{DispatchPacket, Started};
use super::turn::{QueueError, Stop};
use crate::counters::Counters;
use crate::memory::{Fault, View};
use crate::platform::Platform;
use crate::{clock, log};
use rocprof_sim_isa::{self as isa, Launch, Mapping, MemoryRequest, Progress};

/// Wave instructions in one turn: about 0.2 ms, for which the driver's calls and other queues wait.
const BUDGET: u64 = 4000;

pub struct Dispatch {
    pub started: Started,
    /// It ends no sooner than this.
    pub due_ns: u64,
    /// Absent if kernel code is skipped.
    execution: Option<Box<isa::Dispatch>>,
    finished: bool,
    /// For the log, and read at the start: the runtime reuses argument memory.
    kernarg: [u8; log::KERNARG_BYTES],
}

impl Dispatch {
    pub fn start(started: Started, packet_address: u64, queue_address: u64, context: &mut Context) -> Self {
        let packet: DispatchPacket = bytemuck::cast(started.packet);
        let settings = context.platform.settings;
        let skipped_for = context.kernels.skipped_for(packet.kernel_object, context.memory, settings);
        let due_ns = started.start_ns + settings.lag_ns.max(skipped_for.unwrap_or(0));
        let launch =
            Launch { packet: bytemuck::cast(packet), packet_address, queue_address, dispatch_id: started.index };
        let mut kernarg = [0; log::KERNARG_BYTES];
        if context.log.is_some() {
            // What the GPU cannot read stays zero.
            let _ = context.memory.read_bytes(packet.kernarg, &mut kernarg);
        }
        let execution = skipped_for.is_none().then(|| Box::new(isa::Dispatch::new(launch)));
        Self { started, due_ns, finished: execution.is_none(), execution, kernarg }
    }

    fn packet(&self) -> DispatchPacket {
        bytemuck::cast(self.started.packet)
    }

    /// Runs the kernel for one turn.
    pub fn advance(&mut self, context: &mut Context) -> Result<Progress, Stop> {
        let Some(execution) = self.execution.as_mut().filter(|_| !self.finished) else { return Ok(Progress::Finished) };
        let mut gpu = Surroundings { platform: context.platform, memory: context.memory, counters: context.counters };
        let progress =
            context.interpreter.run(execution, &mut gpu, BUDGET).map_err(|error| self.explain(error, context))?;
        self.finished = progress == Progress::Finished;
        Ok(progress)
    }

    fn explain(&self, error: isa::Error, context: &mut Context) -> Stop {
        let kernel = context.kernels.name(self.packet().kernel_object, context.memory);
        let text = format!("{error} in kernel {}", kernel.as_deref().unwrap_or(log::NAMELESS));
        let stop = match error.fault {
            isa::Fault::UnknownInstruction(_) => return Stop::Unsupported(text),
            isa::Fault::Memory { address, .. } => Stop::Fault(Fault {
                address,
                read_only: context.memory.allocation_at(address).is_ok_and(|at| !context.memory.may_write(&at)),
            }),
            isa::Fault::Trap(_) => Stop::QueueError(QueueError::Trap),
            isa::Fault::InvalidDispatch(_) => Stop::QueueError(QueueError::BadPacket),
        };
        warn!("{text}");
        stop
    }

    /// Tells the counters and the log, before the signal tells the program.
    pub fn record_end(&self, end_ns: u64, context: &mut Context) {
        let (packet, start_ns) = (self.packet(), self.started.start_ns);
        let by_engine = self.execution.as_ref().map_or(&[][..], |execution| execution.counts_by_engine());
        if context.counters.is_counting() {
            context.counters.count_dispatch(start_ns..end_ns, packet.workgroup_sizes(), by_engine);
        }
        let Some(log) = context.log else { return };
        let kernel = context.kernels.name(packet.kernel_object, context.memory);
        let entry = log::Entry {
            node: context.gpu.node(),
            queue: context.queue_id,
            packet: self.started.index,
            kernel: kernel.as_deref(),
            grid: packet.grid_size(),
            workgroup: packet.workgroup_size(),
            start_ns,
            end_ns,
            kernarg: &self.kernarg,
            counts: self.execution.as_ref().map(|execution| execution.counts()).unwrap_or_default(),
        };
        if let Err(error) = log.append(&entry) {
            warn!("cannot write to ROCPROF_SIM_LOG, which ends here: {error}");
            *context.log = None;
        }
    }
}

/// The GPU as a running kernel sees it.
struct Surroundings<'a> {
    platform: &'a Platform,
    memory: View<'a>,
    counters: &'a mut Counters,
}

// SAFETY: the view borrows the address space for the whole turn, so nothing is freed or unmapped during it.
unsafe impl isa::Gpu for Surroundings<'_> {
    fn mapping(&mut self, address: u64) -> Option<Mapping> {
        let found = self.memory.allocation_at(address).ok()?;
        Some(Mapping {
            start: found.address,
            len: found.bytes,
            host: found.host as *mut u8,
            writable: self.memory.may_write(&found),
        })
    }

    fn clock(&mut self) -> u64 {
        self.platform.clock.ticks_at(clock::now())
    }

    fn interrupt(&mut self, data: u32) {
        self.platform.events.interrupt_from_kernel(data);
    }

    fn watches_memory(&self) -> bool {
        self.counters.is_counting()
    }

    fn request(&mut self, request: &MemoryRequest) {
        self.counters.count_request(request);
    }
}
