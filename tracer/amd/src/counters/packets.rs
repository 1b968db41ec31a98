//! The doorbell's part of counting: the packets that go around a queue's dispatches, as drawn in `serializer`.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rocprof_aqlprofile::Packets;
use rocprof_recorder::KnownKernel;
use rocprof_recorder::guest::lock;
use rocprof_records::Caveats;

use super::groups::Groups;
use crate::hsa::{Packet, Signal};
use crate::worker::Worker;

/// A queue needs no more than these however many dispatches wait, since it runs them in order.
#[derive(Clone, Copy)]
pub(super) struct Signals {
    /// Each goes down by one when a kernel takes a step.
    pub measured_steps: Signal,
    pub unmeasured_steps: Signal,
    /// A gate is open at 0. Measurements alternate between two, so that the next can be closed before this one opens.
    pub measured_gates: [Signal; 2],
    pub unmeasured_gate: Signal,
}

pub struct CounterPackets {
    pub(super) signals: Signals,
    pub(super) groups: Arc<Groups>,
    /// By turn.
    commands: Vec<Packets>,
    is_exclusive: bool,
    worker: &'static Worker,
    /// Each measured dispatch locks this on its way to the GPU.
    waiting: Mutex<Waiting>,
    /// The program let a kernel overlap an earlier one of this queue, which our packets prevent.
    pub(super) has_lost_overlap: AtomicBool,
}

#[derive(Clone, Copy)]
pub(super) struct Measured {
    pub id: u64,
    pub kernel: &'static KnownKernel,
    pub turn: usize,
}

#[derive(Default)]
struct Waiting {
    count: usize,
    /// The measured dispatches whose values are not published yet, oldest first.
    dispatches: VecDeque<Measured>,
    is_retired: bool,
}

impl CounterPackets {
    pub(super) fn new(
        signals: Signals,
        groups: Arc<Groups>,
        commands: Vec<Packets>,
        is_exclusive: bool,
        worker: &'static Worker,
    ) -> Self {
        let (waiting, has_lost_overlap) = Default::default();
        Self { signals, groups, commands, is_exclusive, worker, waiting, has_lost_overlap }
    }

    /// Measures dispatch `id`. `time` appends the packet that it is given, and then perhaps a barrier that tells
    /// the program, which must not hear of the kernel's end before the counters have been read.
    pub fn measure(
        &self,
        (id, kernel): (u64, &'static KnownKernel),
        dispatch: Packet,
        out: &mut VecDeque<Packet>,
        time: impl FnOnce(Packet, Caveats, &mut VecDeque<Packet>),
    ) {
        let Some((number, commands)) = self.enlist(id, kernel) else { return time(dispatch, Caveats::NONE, out) };
        self.note_order(&dispatch);
        let Signals { measured_steps, measured_gates, .. } = self.signals;
        out.push_back(dispatch.readiness_barrier(measured_steps));
        out.push_back(Packet::gate(measured_gates[number % 2]));
        out.push_back(Packet::commands(commands.start));
        let after_dispatch = out.len() + 1;
        time(dispatch.with_barrier_bit(), Caveats::NONE.with(Caveats::SERIALIZED, self.is_exclusive), out);
        let mut stop = Packet::commands(commands.stop);
        stop.set_completion_signal(measured_steps);
        out.insert(after_dispatch, stop);
        out.insert(after_dispatch, Packet::commands(commands.read));
        self.worker.wake();
    }

    /// Keeps a dispatch that is not measured from running beside those that are. `append` adds its packets.
    pub fn keep_apart(&self, dispatch: Packet, out: &mut VecDeque<Packet>, append: impl FnOnce(&mut VecDeque<Packet>)) {
        if !self.is_exclusive {
            return append(out);
        }
        self.note_order(&dispatch);
        let steps = self.signals.unmeasured_steps;
        let mut enter = Packet::gate(self.signals.unmeasured_gate);
        enter.set_completion_signal(steps);
        out.extend([dispatch.readiness_barrier(steps), enter]);
        append(out);
        out.push_back(Packet::forwarding_barrier(steps));
    }

    /// A `Completed` must follow its dispatch's values, so only those with lower ids than this may be published.
    pub fn first_unpublished(&self) -> u64 {
        self.oldest().map_or(u64::MAX, |it| it.id)
    }

    pub(super) fn oldest(&self) -> Option<Measured> {
        lock(&self.waiting).dispatches.front().copied()
    }

    pub(super) fn forget_oldest(&self) {
        lock(&self.waiting).dispatches.pop_front();
    }

    /// Nothing more is measured or waited for.
    pub(super) fn retire(&self) {
        *lock(&self.waiting) = Waiting { is_retired: true, ..Waiting::default() };
    }

    fn note_order(&self, dispatch: &Packet) {
        if !dispatch.has_barrier_bit() {
            self.has_lost_overlap.store(true, Relaxed);
        }
    }

    fn enlist(&self, id: u64, kernel: &'static KnownKernel) -> Option<(usize, &Packets)> {
        let mut waiting = Some(lock(&self.waiting)).filter(|waiting| !waiting.is_retired)?;
        let turn = self.groups.next_turn();
        waiting.dispatches.push_back(Measured { id, kernel, turn });
        waiting.count += 1;
        Some((waiting.count - 1, &self.commands[turn]))
    }
}
