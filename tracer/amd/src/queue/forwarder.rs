//! Takes packets from the program's ring and feeds the real queue.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use rocprof_recorder::KnownKernel;
use rocprof_recorder::context::Context;
use rustc_hash::FxHashMap;

use super::dispatch::DispatchTracer;
use super::read_index::ReadIndex;
use super::submitters::Submitters;
use crate::hsa::{MAX_BATCH, Packet, PacketKind, ProgramQueue, Writer};

/// What a look at a queue found, from least to most urgent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum QueueState {
    #[default]
    Idle,
    /// Packets are in flight, and no dispatch has finished since the last look.
    Waiting,
    /// Packets wait for room in the real queue.
    Blocked,
    Finishing,
    /// Packets are moving from the backlog, and more wait.
    Draining,
}

pub struct Forwarder {
    pub tracer: DispatchTracer,
    pub submitters: Submitters,
    /// Each kernel object's kernel, and the generation of symbols in which it was looked up.
    pub kernels: FxHashMap<u64, (u64, &'static KnownKernel)>,
    /// False after a fault of ours: packets then pass untouched.
    pub is_tracing: bool,
    pub read_index: ReadIndex,
    program_queue: ProgramQueue,
    /// Packets that the real queue has had no room for. Holding the read index back bounds it.
    backlog: VecDeque<Packet>,
    pub writer: Writer,
}

impl Forwarder {
    pub fn new(program_queue: ProgramQueue, writer: Writer, tracer: DispatchTracer) -> Self {
        let (read_index, (submitters, kernels, backlog)) = (ReadIndex::new(writer.next_index()), Default::default());
        Self { tracer, submitters, kernels, is_tracing: true, read_index, program_queue, backlog, writer }
    }

    /// Forwards packets up to the first that is not written yet. `rung` is the doorbell's value. It stops early, and
    /// returns its object, at a kernel that `kernels` does not hold.
    #[inline]
    pub fn forward(&mut self, ringer: Context, rung: u64) -> Option<u64> {
        let (services, was_blocked) = (self.tracer.services, !self.backlog.is_empty());
        let (generation, mut unknown_object) = (services.symbols.generation(), None);
        // HIP 6.1 and 6.2 store a header twice, which can leave a valid one in a slot that nobody has reserved. But a
        // doorbell past the write index shows that a tool above us keeps that index to itself.
        let reserved = self.program_queue.write_index().load(Acquire);
        let end =
            if rung < reserved { reserved } else { u64::MAX }.min(self.read_index.shown + self.program_queue.size);
        for (index, taken) in (self.read_index.taken..end).zip(1..) {
            let earlier = self.backlog.len();
            let Some(packet) = self.program_queue.peek(index) else { break };
            match packet.kind() {
                PacketKind::Dispatch if self.is_tracing => match self.kernels.get(&packet.kernel_object()) {
                    Some(&(known_in, kernel)) if known_in >= generation => {
                        let submitter = self.submitters.of(index).unwrap_or(ringer);
                        if services.times_whole_graphs && submitter.graph_launch != 0 {
                            let is_followed = index + 1 < end && self.is_ordered_node(index + 1, submitter);
                            self.tracer.trace_node((packet, index), kernel, submitter, is_followed, &mut self.backlog);
                        } else {
                            self.tracer.trace((packet, index), kernel, submitter, &mut self.backlog);
                        }
                    }
                    _ => {
                        unknown_object = Some(packet.kernel_object());
                        break;
                    }
                },
                PacketKind::Other => self.tracer.pass(packet, &mut self.backlog),
                PacketKind::Dispatch | PacketKind::Unknown => {
                    services.runtime.recorder.count_untraced_packets(1);
                    self.backlog.push_back(packet);
                }
            }
            self.read_index.take((self.backlog.len() - earlier) as u64);
            if taken % MAX_BATCH == 0 {
                self.writer.write(&mut self.backlog);
            }
        }
        self.submitters.forget_before(self.read_index.taken);
        if self.read_index.taken > reserved {
            // When that tool stops, the program goes on from this index.
            self.program_queue.write_index().fetch_max(self.read_index.taken, AcqRel);
        }
        self.writer.write(&mut self.backlog);
        if self.program_queue.is_half_full() {
            self.flush();
        }
        if !self.backlog.is_empty() && !was_blocked {
            services.poller.wake();
        } else if self.tracer.timer.has_news() || self.read_index.is_held_back() {
            services.poller.wake_if_idle();
        }
        unknown_object
    }

    /// Whether this slot already holds a kernel of the same graph launch, which waits for all before it.
    #[inline]
    fn is_ordered_node(&mut self, index: u64, launcher: Context) -> bool {
        let is_ordered = |next: Packet| matches!(next.kind(), PacketKind::Dispatch) && next.has_barrier_bit();
        self.program_queue.peek(index).is_some_and(is_ordered)
            && self.submitters.of(index).is_some_and(|next| next.graph_launch == launcher.graph_launch)
    }

    /// Moves what fits from the backlog to the real queue, renews the program's read index, and says what remains.
    #[inline]
    pub fn flush(&mut self) -> QueueState {
        let (waiting, shown) = (self.backlog.len(), self.read_index.shown);
        if waiting == 0 && !self.read_index.is_held_back() {
            return QueueState::Idle;
        }
        self.writer.write(&mut self.backlog);
        self.read_index.advance(self.backlog.len() as u64 + self.writer.unread());
        // As on a GPU, a packet stays valid in its slot until it has been read.
        (shown..self.read_index.shown).for_each(|index| self.program_queue.invalidate(index));
        self.program_queue.read_index().store(self.read_index.shown, Release);
        match self.backlog.len() {
            0 if !self.read_index.is_held_back() => QueueState::Idle,
            // A producer that reads the index from memory relies on the poller to renew it.
            0 if self.read_index.shown > shown => QueueState::Finishing,
            0 => QueueState::Waiting,
            left if left < waiting => QueueState::Draining,
            _ => QueueState::Blocked,
        }
    }
}
