//! The poller's part of timing: one queue's dispatches, until their times are published.

use std::collections::VecDeque;

use rocprof_records::{Caveats, Completed};

use super::program_signals::ProgramSignals;
use super::timer::Timer;
use super::whole_graphs::{WholeGraphs, surely};
use super::{OwnSignal, Timed, TimesIn, completed};
use crate::hsa::Gpu;

pub struct InFlight {
    signals: &'static ProgramSignals,
    whole_graphs: &'static WholeGraphs,
    gpu: Gpu,
    dispatches: VecDeque<Timed>,
    /// Signals that are ready for another dispatch.
    renewed: Vec<OwnSignal>,
    /// Scratch space of `publish_finished`.
    unfinished: Vec<Timed>,
}

impl InFlight {
    pub fn new(signals: &'static ProgramSignals, whole_graphs: &'static WholeGraphs, gpu: Gpu) -> Self {
        Self { signals, whole_graphs, gpu, dispatches: VecDeque::new(), renewed: Vec::new(), unfinished: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.dispatches.is_empty()
    }

    pub fn take_from(&mut self, timer: &mut Timer) {
        self.dispatches.extend(timer.submitted.drain(..));
    }

    pub fn give_back(&mut self, timer: &mut Timer) {
        timer.spare.append(&mut self.renewed);
    }

    pub fn make_signals(&mut self, count: usize) {
        self.renewed.extend(OwnSignal::make(self.signals.runtime, count));
    }

    /// Publishes the dispatches that have finished, in any order, and returns whether there were any. If the ring is
    /// full they stay for next time. Those from id `first_held` on wait for their counter values.
    pub fn publish_finished(&mut self, first_held: u64) -> bool {
        let (before, recorder) = (self.dispatches.len(), self.signals.runtime.recorder);
        while let Some(&timed) = self.dispatches.front() {
            // Behind an unfinished kernel, one with the barrier bit and all after it cannot have started.
            if timed.id >= first_held || timed.is_ordered && !self.unfinished.is_empty() {
                break;
            }
            self.dispatches.pop_front();
            if !self.settle(timed, |record| recorder.try_publish(record, &[])) {
                self.unfinished.push(timed);
            }
        }
        self.unfinished.drain(..).rev().for_each(|timed| self.dispatches.push_front(timed));
        self.dispatches.len() < before
    }

    /// Publishes every dispatch, finished or not, and destroys the signals that no GPU can still write.
    pub fn close(&mut self, mut timer: Timer, queue_is_gone: bool) {
        self.take_from(&mut timer);
        let runtime = self.signals.runtime;
        for timed in std::mem::take(&mut self.dispatches) {
            if self.settle(timed, surely(runtime.recorder)) {
                continue;
            }
            let abandoned =
                Completed { id: timed.id, caveats: timed.caveats | Caveats::ABANDONED, ..Completed::default() };
            self.whole_graphs.publish(&abandoned, surely(runtime.recorder));
            if let TimesIn::Swapped(_, signal) | TimesIn::Borrowed(signal) = timed.times_in {
                self.signals.forget(signal);
            }
            if let (TimesIn::Ours(ours) | TimesIn::Swapped(ours, _), true) = (timed.times_in, queue_is_gone) {
                self.renewed.push(ours);
            }
        }
        self.renewed.drain(..).chain(timer.spare).for_each(|ours| runtime.destroy_signal(ours.signal));
    }

    /// Whether the dispatch has finished and `publish` took its record.
    #[inline]
    fn settle(&mut self, timed: Timed, publish: impl Fn(&Completed) -> bool) -> bool {
        let runtime = self.signals.runtime;
        let ours = match timed.times_in {
            TimesIn::Borrowed(signal) => return self.signals.settle(signal, timed.id, publish),
            TimesIn::Ours(ours) | TimesIn::Swapped(ours, _) => ours,
        };
        if runtime.load(ours.signal) > 0 {
            return false;
        }
        let (raw, times) = (ours.signal.raw_times(), runtime.dispatch_times(self.gpu.agent, ours.signal));
        if !self.whole_graphs.publish(&completed(runtime, timed.id, timed.caveats, times, raw, ours.last_end), publish)
        {
            return false;
        }
        if let TimesIn::Swapped(_, signal) = timed.times_in {
            self.signals.keep_times(signal, ours.signal, times);
        }
        runtime.reset(ours.signal, 1);
        self.renewed.push(OwnSignal { last_end: raw[1], ..ours });
        true
    }
}
