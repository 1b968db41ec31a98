//! A compute queue. Packets start in order, and overlap unless the barrier bit or a barrier packet holds them back.

use super::context::{Context, Ring};
use super::descriptor::Descriptor;
use super::dispatch::Dispatch;
use super::packet::{self, BarrierValuePacket, DispatchPacket, PACKET_BYTES, Packet, Started};
use super::pm4;
use super::signal::Signal;
use super::turn::{QueueError, Stop, Turn};
use crate::clock;
use crate::memory::Fault;
use rocprof_sim_isa::Progress;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

// What firmware tells the runtime.
const NEED_SCRATCH: u64 = 1;
const TAKE_SCRATCH_BACK: u64 = 512;

/// How long a kernel that only waits is left alone.
const NAP_NS: u64 = 30_000;
const PACKETS_PER_TURN: usize = 64;
const MOST_OVERLAPPING: usize = 16;

/// The interpreter has its own scratch memory, but the runtime is asked for it as on hardware: it then reads the ring.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scratch {
    Settled,
    Requested,
    Lent,
    Returned,
}

struct Barrier {
    started: Started,
    /// One bit for each dependency that has been seen at zero.
    satisfied: u8,
}

pub struct ComputeQueue {
    ring: Ring,
    pub descriptor: Descriptor,
    scratch: Scratch,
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
        Self {
            ring,
            descriptor: Descriptor::of(&ring),
            scratch: Scratch::Settled,
            next: 0,
            rung: 0,
            published: 0,
            publish_at: None,
            dispatches: Vec::new(),
            barrier: None,
        }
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
            if step != Turn::Worked || !self.dispatches.is_empty() {
                break;
            }
        }
        Ok(turn.min(self.publish_read_index(context)?))
    }

    fn tell_runtime(&self, code: u64, context: &Context) -> Result<(), Fault> {
        self.descriptor.inactive_signal(context).map(|signal| signal.store(code))
    }

    /// Carries on an exchange with the runtime about scratch memory, and returns whether it is over.
    fn settle_scratch(&mut self, context: &Context) -> Result<bool, Fault> {
        let answered = || self.descriptor.inactive_signal(context).map(|signal| signal.value() == 0);
        self.scratch = match self.scratch {
            Scratch::Requested if answered()? => Scratch::Settled,
            Scratch::Lent if self.dispatches.is_empty() => {
                self.tell_runtime(TAKE_SCRATCH_BACK, context)?;
                Scratch::Returned
            }
            Scratch::Returned if answered()? && !self.descriptor.scratch_is_lent(context)? => Scratch::Settled,
            unchanged => unchanged,
        };
        Ok(self.scratch == Scratch::Settled)
    }

    /// Returns whether the queue has the scratch memory for the next packet, and asks for it otherwise.
    fn claim_scratch(&mut self, packet: DispatchPacket, context: &Context) -> Result<bool, Fault> {
        if packet.private_bytes == 0 {
            return Ok(true);
        }
        let enough = self.descriptor.scratch_bytes_per_lane(context)? >= packet.private_bytes;
        if enough && self.descriptor.scratch_is_lent(context)? {
            self.scratch = Scratch::Lent;
        }
        // The runtime looks for the packet at the read index.
        if !enough && self.published == self.next {
            self.scratch = Scratch::Requested;
            self.tell_runtime(NEED_SCRATCH, context)?;
        }
        Ok(enough)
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
        if !self.settle_scratch(context)?
            || self.next >= self.rung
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
        // PM4 for counters and caches begins by waiting for the queue's kernels.
        let is_pm4 = (packet.kind, packet.vendor_format) == (packet::VENDOR, packet::VENDOR_PM4);
        if (packet.has_barrier_bit() || is_pm4) && !self.dispatches.is_empty()
            || packet.kind == packet::DISPATCH && !self.claim_scratch(bytemuck::cast(packet), context)?
        {
            return Ok(false);
        }
        let started = Started { index: self.next, packet, start_ns: clock::now() };
        match (packet.kind, packet.vendor_format) {
            (packet::DISPATCH, _) => {
                self.dispatches.push(Dispatch::start(started, self.slot(self.next), self.descriptor.address, context));
            }
            (packet::BARRIER_AND | packet::BARRIER_OR, _) | (packet::VENDOR, packet::VENDOR_BARRIER_VALUE) => {
                self.barrier = Some(Barrier { started, satisfied: 0 });
            }
            (packet::VENDOR, packet::VENDOR_PM4) => {
                let (address, words) = packet.indirect_buffer();
                pm4::run(address, words, context)?;
                self.complete(&started, clock::now(), context)?;
            }
            (packet::VENDOR, _) => return Err(Stop::QueueError(QueueError::BadVendorPacket)),
            _ => return Err(Stop::QueueError(QueueError::BadPacket)),
        }
        self.next += 1;
        Ok(true)
    }

    fn advance_dispatches(&mut self, context: &mut Context) -> Result<Turn, Stop> {
        let (mut turn, mut position) = (Turn::Idle, 0);
        while let Some(dispatch) = self.dispatches.get_mut(position) {
            let progress = dispatch.advance(context)?;
            let (now, due) = (clock::now(), dispatch.due_ns);
            turn = turn.min(match progress {
                Progress::Running => Turn::Worked,
                Progress::Waiting => Turn::DueAt(now + NAP_NS),
                Progress::Finished if now < due => Turn::DueAt(due),
                Progress::Finished => {
                    let dispatch = self.dispatches.remove(position);
                    dispatch.record_end(now, context);
                    self.complete(&dispatch.started, now, context)?;
                    turn = Turn::Worked;
                    continue;
                }
            });
            position += 1;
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
        let header: &AtomicU32 = context.memory.shared(self.slot(started.index))?;
        header.store(packet::INVALID.into(), Ordering::Release);
        if started.packet.completion_signal != 0 {
            let signal = Signal::at(started.packet.completion_signal, context)?;
            if self.descriptor.wants_timestamps(context)? {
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
        let lag_ns = context.platform.settings.read_lag_ns;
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
