//! A compute queue. Packets start in order, and overlap unless the barrier bit or a barrier packet holds them back.

use super::device::{Context, Ring};
use super::packet::{self, BarrierValuePacket, DispatchPacket, PACKET_BYTES, Packet};
use super::signal::Signal;
use super::{Stop, Turn, pm4};
use crate::memory::Fault;
use crate::{clock, log};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

// Offsets in `amd_queue_t`.
const READ_INDEX: u64 = 128;
const PROPERTIES: u64 = 180;
const INACTIVE_SIGNAL: u64 = 192;
const PROFILING_ENABLED: u32 = 1 << 3;

// Firmware's error codes.
const BAD_PACKET: u64 = 32;
pub const BAD_VENDOR_PACKET: u64 = 256;

const PACKETS_PER_TURN: usize = 64;
const MOST_OVERLAPPING: usize = 16;

/// A packet that has started.
#[derive(Clone, Copy)]
struct Started {
    index: u64,
    packet: Packet,
    start_ns: u64,
}

struct Dispatch {
    started: Started,
    /// For the log, and read at the start: the runtime reuses argument memory.
    kernarg: Vec<u8>,
}

struct Barrier {
    started: Started,
    /// One bit for each dependency that has been seen at zero.
    satisfied: u8,
}

pub struct ComputeQueue {
    ring: Ring,
    /// The next packet to start.
    next: u64,
    /// The write index when the doorbell was last rung.
    rung: u64,
    /// The read index as the host sees it.
    published: u64,
    publish_at: Option<u64>,
    dispatches: Vec<Dispatch>,
    barrier: Option<Barrier>,
}

impl ComputeQueue {
    pub fn new(ring: Ring) -> Self {
        Self { ring, next: 0, rung: 0, published: 0, publish_at: None, dispatches: Vec::new(), barrier: None }
    }

    pub fn take_turn(&mut self, context: &mut Context) -> Result<Turn, Stop> {
        let mut turn = Turn::Idle;
        for _ in 0..PACKETS_PER_TURN {
            let mut step = Turn::Idle;
            while self.start_next(context)? {
                step = Turn::Worked;
                if self.dispatches.is_empty() {
                    break;
                }
            }
            step = step.min(self.advance_dispatches(context)?).min(self.advance_barrier(context)?);
            turn = turn.min(step);
            if step != Turn::Worked {
                break;
            }
        }
        Ok(turn.min(self.publish_read_index(context)?))
    }

    /// Reports an error, or asks for scratch memory.
    pub fn tell_runtime(&self, code: u64, context: &Context) -> Result<(), Fault> {
        let handle = context.memory.read(self.descriptor() + INACTIVE_SIGNAL)?;
        Signal::at(handle, context).map(|signal| signal.store(code))
    }

    /// The address of the queue's `amd_queue_t`.
    fn descriptor(&self) -> u64 {
        self.ring.read_pointer - READ_INDEX
    }

    fn slot(&self, index: u64) -> u64 {
        self.ring.base + (index.wrapping_mul(PACKET_BYTES) & (self.ring.bytes - 1))
    }

    fn oldest_unfinished(&self) -> u64 {
        let barrier = self.barrier.as_ref().map(|barrier| &barrier.started);
        self.dispatches.first().map(|dispatch| &dispatch.started).or(barrier).map_or(self.next, |oldest| oldest.index)
    }

    /// Starts the next packet, if there is one and nothing holds it back.
    fn start_next(&mut self, context: &mut Context) -> Result<bool, Stop> {
        let memory = context.memory;
        // The value rung is of no use: of several producers, the one with the lowest index may ring last.
        if self.next >= self.rung && context.answer_doorbell() {
            self.rung = memory.shared::<AtomicU64>(self.ring.write_pointer)?.load(Ordering::Acquire);
        }
        if self.next >= self.rung
            || self.barrier.is_some()
            || self.dispatches.len() == MOST_OVERLAPPING
            || self.next - self.oldest_unfinished() == self.ring.bytes / PACKET_BYTES
        {
            return Ok(false);
        }
        let slot: &[AtomicU64; 8] = memory.shared(self.slot(self.next))?;
        if slot[0].load(Ordering::Acquire) as u8 == packet::INVALID {
            return Ok(false);
        }
        let packet: Packet = bytemuck::cast(slot.each_ref().map(|word| word.load(Ordering::Relaxed)));
        if packet.has_barrier_bit() && !self.dispatches.is_empty() {
            return Ok(false);
        }
        let started = Started { index: self.next, packet, start_ns: clock::now() };
        match (packet.kind, packet.vendor_format) {
            (packet::DISPATCH, _) => {
                let kernarg = if context.log.is_some() { leading_arguments(&packet, context) } else { Vec::new() };
                let dispatch: DispatchPacket = bytemuck::cast(packet);
                if context.kernels.name(dispatch.kernel_object, memory).is_none() {
                    // ROCr loads code with a copy kernel of its own.
                    let [from, to, .., from_end, to_end]: [u64; 10] = memory.read(dispatch.kernarg)?;
                    if from_end > from && from_end - from == to_end.wrapping_sub(to) {
                        memory.copy(to, from, (from_end - from) as usize)?;
                    }
                }
                self.dispatches.push(Dispatch { started, kernarg });
            }
            (packet::BARRIER_AND | packet::BARRIER_OR, _) | (packet::VENDOR, packet::VENDOR_BARRIER_VALUE) => {
                self.barrier = Some(Barrier { started, satisfied: 0 });
            }
            (packet::VENDOR, packet::VENDOR_PM4) => {
                let (address, words) = packet.indirect_buffer();
                pm4::run(address, words, context)?;
                self.complete(&started, clock::now(), context)?;
            }
            (packet::VENDOR, _) => return Err(Stop::QueueError(BAD_VENDOR_PACKET)),
            _ => return Err(Stop::QueueError(BAD_PACKET)),
        }
        self.next += 1;
        Ok(true)
    }

    fn advance_dispatches(&mut self, context: &mut Context) -> Result<Turn, Stop> {
        let (mut turn, mut position) = (Turn::Idle, 0);
        while let Some(dispatch) = self.dispatches.get(position) {
            let (now, due) = (clock::now(), dispatch.started.start_ns + context.driver.settings.lag_ns);
            if now < due {
                turn = turn.min(Turn::DueAt(due));
                position += 1;
                continue;
            }
            let dispatch = self.dispatches.remove(position);
            write_to_log(&dispatch, now, context);
            self.complete(&dispatch.started, now, context)?;
            turn = Turn::Worked;
        }
        Ok(turn)
    }

    fn advance_barrier(&mut self, context: &Context) -> Result<Turn, Fault> {
        let Some(barrier) = &mut self.barrier else { return Ok(Turn::Idle) };
        if !barrier.is_open(context)? {
            return Ok(Turn::Idle);
        }
        let started = barrier.started;
        self.barrier = None;
        self.complete(&started, clock::now(), context)?;
        Ok(Turn::Worked)
    }

    fn complete(&self, started: &Started, end_ns: u64, context: &Context) -> Result<(), Fault> {
        let memory = context.memory;
        let header: &AtomicU32 = memory.shared(self.slot(started.index))?;
        header.store(packet::INVALID.into(), Ordering::Release);
        if started.packet.completion_signal != 0 {
            let signal = Signal::at(started.packet.completion_signal, context)?;
            if memory.read::<u32>(self.descriptor() + PROPERTIES)? & PROFILING_ENABLED != 0 {
                signal.stamp(started.start_ns, end_ns);
            }
            signal.decrement();
        }
        Ok(())
    }

    /// As on hardware, the read index moves in steps, and after the signals.
    fn publish_read_index(&mut self, context: &Context) -> Result<Turn, Fault> {
        let index = self.oldest_unfinished();
        if index == self.published {
            return Ok(Turn::Idle);
        }
        let lag_ns = context.driver.settings.read_lag_ns;
        if lag_ns != 0 {
            let now = clock::now();
            let due = *self.publish_at.get_or_insert(now + lag_ns);
            if now < due {
                return Ok(Turn::DueAt(due));
            }
        }
        context.memory.shared::<AtomicU64>(self.ring.read_pointer)?.store(index, Ordering::Release);
        (self.published, self.publish_at) = (index, None);
        Ok(Turn::Worked)
    }
}

impl Barrier {
    fn is_open(&mut self, context: &Context) -> Result<bool, Fault> {
        let packet = self.started.packet;
        if packet.kind == packet::VENDOR {
            let packet: BarrierValuePacket = bytemuck::cast(packet);
            return Ok(packet.signal == 0 || packet.is_met_by(Signal::at(packet.signal, context)?.value()));
        }
        let mut named = 0;
        for (index, &handle) in packet.dependencies.iter().enumerate().filter(|(_, handle)| **handle != 0) {
            named |= 1 << index;
            if self.satisfied >> index & 1 == 0 && Signal::at(handle, context)?.value() == 0 {
                self.satisfied |= 1 << index;
            }
        }
        Ok(self.satisfied == named || packet.kind == packet::BARRIER_OR && self.satisfied != 0)
    }
}

/// The first bytes of a dispatch's arguments, with zeros for any that the GPU cannot read.
fn leading_arguments(packet: &Packet, context: &Context) -> Vec<u8> {
    let mut bytes = vec![0; log::KERNARG_BYTES];
    let _ = context.memory.read_bytes(bytemuck::cast::<_, DispatchPacket>(*packet).kernarg, &mut bytes);
    bytes
}

fn write_to_log(dispatch: &Dispatch, end_ns: u64, context: &mut Context) {
    let Some(log) = context.log else { return };
    let packet: DispatchPacket = bytemuck::cast(dispatch.started.packet);
    let kernel = context.kernels.name(packet.kernel_object, context.memory);
    let entry = log::Entry {
        node: context.gpu.node(),
        queue: context.queue_id,
        packet: dispatch.started.index,
        kernel: kernel.as_deref(),
        grid: packet.grid_size(),
        workgroup: packet.workgroup_size(),
        start_ns: dispatch.started.start_ns,
        end_ns,
        kernarg: &dispatch.kernarg,
    };
    if let Err(error) = log.append(&entry) {
        warn!("cannot write to ROCPROF_SIM_LOG, which ends here: {error}");
        *context.log = None;
    }
}
