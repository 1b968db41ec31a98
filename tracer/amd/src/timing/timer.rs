//! The doorbell's part of timing: gives a dispatch a signal, and notes it for the poller.

use std::collections::VecDeque;

use rocprof_records::{Caveats, Completed};

use super::program_signals::ProgramSignals;
use super::whole_graphs::{PART, WholeGraphs, surely};
use super::{OwnSignal, Timed, TimesIn};
use crate::hsa::{Gpu, Packet};

/// Signals that a queue starts with, and that a doorbell makes at once if it finds none.
const BATCH: usize = 256;
/// The most spare signals that are made ahead of need: a few milliseconds of the fastest graph launches.
const MAX_SPARE: usize = 4096;

pub struct Timer {
    signals: &'static ProgramSignals,
    whole_graphs: &'static WholeGraphs,
    gpu: Gpu,
    pub(super) spare: Vec<OwnSignal>,
    pub(super) submitted: Vec<Timed>,
    /// How many signals should be spare. It grows with demand.
    wanted_spare: usize,
    /// The last packet in the backlog is a barrier of ours, which holds back whatever follows.
    after_our_barrier: bool,
}

impl Timer {
    pub fn new(signals: &'static ProgramSignals, whole_graphs: &'static WholeGraphs, gpu: Gpu) -> Self {
        let spare = OwnSignal::make(signals.runtime, BATCH).collect();
        Self {
            signals,
            whole_graphs,
            gpu,
            spare,
            submitted: Vec::new(),
            wanted_spare: BATCH / 2,
            after_our_barrier: false,
        }
    }

    /// Appends `packet` to `out`, changed and followed by whatever it takes to time it.
    #[inline]
    pub fn time(&mut self, id: u64, caveats: Caveats, packet: Packet, out: &mut VecDeque<Packet>) {
        let (is_ordered, program_signal) = (packet.has_barrier_bit(), packet.completion_signal());
        let caveats = caveats.with(Caveats::OVERLAP_LOST, self.after_our_barrier && !is_ordered);
        let is_busy = self.pass(&packet);
        // The program's next use of a borrowed signal publishes its record as it is.
        let may_borrow = !is_ordered && !is_busy && !caveats.has(PART);
        let times_in = match program_signal {
            Some(signal) if may_borrow && self.signals.runtime.load(signal) == 1 => {
                self.signals.borrow(signal, self.gpu, id, caveats);
                out.push_back(packet);
                TimesIn::Borrowed(signal)
            }
            _ => {
                let Some(ours) = self.spare.pop().or_else(|| self.restock()) else {
                    let untimed = Completed { id, caveats: caveats | Caveats::BAD_TIMES, ..Completed::default() };
                    self.whole_graphs.publish(&untimed, surely(self.signals.runtime.recorder));
                    return out.push_back(packet);
                };
                // Copying a packet right after a change to it would stall the processor.
                out.push_back(packet);
                if let Some(packet) = out.back_mut() {
                    packet.set_completion_signal(ours.signal);
                }
                program_signal.map_or(TimesIn::Ours(ours), |signal| {
                    self.signals.swap(signal, self.gpu, ours.signal);
                    out.push_back(Packet::forwarding_barrier(signal));
                    self.after_our_barrier = true;
                    TimesIn::Swapped(ours, signal)
                })
            }
        };
        self.submitted.push(Timed { id, times_in, caveats, is_ordered });
    }

    /// Notes any packet of the program's. Returns whether an unfinished dispatch has the same signal.
    #[inline]
    pub fn pass(&mut self, packet: &Packet) -> bool {
        self.after_our_barrier = false;
        packet.completion_signal().is_some_and(|signal| self.signals.reuse(signal))
    }

    /// Whether there are dispatches that the poller has not seen.
    pub fn has_news(&self) -> bool {
        !self.submitted.is_empty()
    }

    /// How many signals to make ahead of need.
    pub fn shortfall(&self) -> usize {
        self.wanted_spare.saturating_sub(self.spare.len())
    }

    #[cold]
    fn restock(&mut self) -> Option<OwnSignal> {
        self.wanted_spare = MAX_SPARE.min(2 * self.wanted_spare);
        self.spare.extend(OwnSignal::make(self.signals.runtime, BATCH));
        self.spare.pop()
    }
}
