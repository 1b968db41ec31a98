//! The doorbell's part of counting: the packets that go around a queue's dispatches. `turns` draws them.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_aqlprofile::Packets;
use rocprof_recorder::KnownKernel;
use rocprof_recorder::guest::lock;
use rocprof_records::Caveats;

use crate::Backend;
use crate::packet::Packet;
use crate::runtime::Signal;

/// A queue needs no more than these however many dispatches wait, since it runs them in order.
#[derive(Clone, Copy)]
pub(super) struct Signals {
    /// Each counts down one for a step.
    pub turn_steps: Signal,
    pub bystander_steps: Signal,
    /// A gate is open at 0. Turns alternate between two, so that the next can be closed before this one opens.
    pub turn_gates: [Signal; 2],
    pub bystander_gate: Signal,
}

pub struct Probe {
    pub(super) signals: Signals,
    packets: Packets,
    is_exclusive: bool,
    waiting: Mutex<Waiting>,
    /// The program let a kernel overlap an earlier one of this queue, which our packets prevent.
    pub(super) has_lost_overlap: AtomicBool,
}

#[derive(Default)]
struct Waiting {
    turns_given: usize,
    /// The measured dispatches whose values are not published yet, oldest first.
    dispatches: VecDeque<(u64, &'static KnownKernel)>,
    is_retired: bool,
}

impl Probe {
    pub(super) fn new(signals: Signals, packets: Packets, is_exclusive: bool) -> Self {
        Self { signals, packets, is_exclusive, waiting: Mutex::default(), has_lost_overlap: AtomicBool::new(false) }
    }

    /// Measures dispatch `id`. `time` appends the packet that it is given, and then perhaps a barrier that tells
    /// the program, which must not hear of the kernel's end before the counters have been read.
    pub fn measure(
        &self,
        backend: &Backend,
        (id, kernel): (u64, &'static KnownKernel),
        dispatch: Packet,
        out: &mut VecDeque<Packet>,
        time: impl FnOnce(Packet, Caveats, &mut VecDeque<Packet>),
    ) {
        let Some(turn) = self.enlist(id, kernel) else { return time(dispatch, Caveats::NONE, out) };
        self.note_order(&dispatch);
        let Signals { turn_steps, turn_gates, .. } = self.signals;
        out.push_back(dispatch.readiness_barrier(turn_steps));
        out.push_back(Packet::gate(turn_gates[turn % 2]));
        out.push_back(Packet::commands(self.packets.start));
        let after_dispatch = out.len() + 1;
        time(dispatch.with_barrier_bit(), Caveats::NONE.with(Caveats::SERIALIZED, self.is_exclusive), out);
        let mut stop = Packet::commands(self.packets.stop);
        stop.set_completion_signal(turn_steps);
        out.insert(after_dispatch, stop);
        out.insert(after_dispatch, Packet::commands(self.packets.read));
        backend.counters.wake();
    }

    /// Keeps a dispatch that is not measured out of the turns of those that are.
    pub fn stand_by(&self, dispatch: Packet, out: &mut VecDeque<Packet>) {
        if !self.is_exclusive {
            return out.push_back(dispatch);
        }
        self.note_order(&dispatch);
        let steps = self.signals.bystander_steps;
        let mut enter = Packet::gate(self.signals.bystander_gate);
        enter.set_completion_signal(steps);
        out.extend([dispatch.readiness_barrier(steps), enter, dispatch, Packet::forwarding_barrier(steps)]);
    }

    /// A `Completed` must follow its dispatch's values, so only those with lower ids than this may be published.
    pub fn first_unpublished(&self) -> u64 {
        self.oldest().map_or(u64::MAX, |(id, _)| id)
    }

    pub(super) fn oldest(&self) -> Option<(u64, &'static KnownKernel)> {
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

    fn enlist(&self, id: u64, kernel: &'static KnownKernel) -> Option<usize> {
        let mut waiting = Some(lock(&self.waiting)).filter(|waiting| !waiting.is_retired)?;
        waiting.dispatches.push_back((id, kernel));
        waiting.turns_given += 1;
        Some(waiting.turns_given - 1)
    }
}
