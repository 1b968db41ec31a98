//! The harvester's part of timing: one queue's dispatches, until their times are published.

use std::collections::VecDeque;

use rocprof_records::Completed;

use super::{OwnSignal, Source, Timed, Timer, abandoned, completed};
use crate::Backend;
use crate::agents::Gpu;
use crate::queue::Activity;
use crate::runtime::Runtime;

#[derive(Default)]
pub struct InFlight {
    dispatches: VecDeque<Timed>,
    /// Signals that are ready for another dispatch.
    renewed: Vec<OwnSignal>,
    /// Dispatches that a harvest passed over; kept only for its capacity.
    unfinished: Vec<Timed>,
}

impl InFlight {
    pub fn take_from(&mut self, timer: &mut Timer) {
        self.dispatches.extend(timer.submitted.drain(..));
    }

    pub fn give_back(&mut self, timer: &mut Timer) {
        timer.spare.append(&mut self.renewed);
    }

    pub fn make_signals(&mut self, runtime: &Runtime, count: usize) {
        self.renewed.extend(OwnSignal::make(runtime, count));
    }

    /// Publishes the dispatches that have finished, in any order. If the ring is full they stay for next time.
    /// Those from id `first_held` on wait for their counter values.
    pub fn harvest(&mut self, backend: &Backend, gpu: Gpu, first_held: u64) -> Activity {
        let (before, publish) = (self.dispatches.len(), |record: &Completed| backend.recorder.try_publish(record, &[]));
        while let Some(&timed) = self.dispatches.front() {
            // Behind an unfinished kernel, one with the barrier bit and all after it cannot have started.
            if timed.id >= first_held || timed.is_ordered && !self.unfinished.is_empty() {
                break;
            }
            self.dispatches.pop_front();
            if !self.settle(backend, gpu, timed, publish) {
                self.unfinished.push(timed);
            }
        }
        self.unfinished.drain(..).rev().for_each(|timed| self.dispatches.push_front(timed));
        match self.dispatches.len() {
            left if left < before => Activity::Finishing,
            0 => Activity::Idle,
            _ => Activity::Waiting,
        }
    }

    /// Publishes every dispatch, finished or not, and destroys the signals that no GPU can still write.
    pub fn close(&mut self, backend: &Backend, gpu: Gpu, timer: Timer, queue_is_gone: bool) {
        let publish = |record: &Completed| {
            backend.recorder.publish(record, &[]);
            true
        };
        for timed in std::mem::take(&mut self.dispatches) {
            if self.settle(backend, gpu, timed, publish) {
                continue;
            }
            publish(&abandoned(timed.id));
            if let Source::Swapped(_, signal) | Source::Borrowed(signal) = timed.source {
                backend.program_signals.forget(signal);
            }
            if let (Source::Ours(ours) | Source::Swapped(ours, _), true) = (timed.source, queue_is_gone) {
                self.renewed.push(ours);
            }
        }
        self.renewed.drain(..).chain(timer.spare).for_each(|ours| backend.runtime.destroy_signal(ours.signal));
    }

    /// Whether the dispatch has finished and `publish` took its record.
    #[inline]
    fn settle(&mut self, backend: &Backend, gpu: Gpu, timed: Timed, publish: impl Fn(&Completed) -> bool) -> bool {
        let runtime = &backend.runtime;
        let ours = match timed.source {
            Source::Borrowed(signal) => return backend.program_signals.settle(backend, signal, timed.id, publish),
            Source::Ours(ours) | Source::Swapped(ours, _) => ours,
        };
        if runtime.load(ours.signal) > 0 {
            return false;
        }
        let (raw, times) = (ours.signal.raw_times(), runtime.dispatch_times(gpu.agent, ours.signal));
        if !publish(&completed(runtime, timed.id, timed.caveats, times, raw, ours.last_end)) {
            return false;
        }
        if let Source::Swapped(_, signal) = timed.source {
            backend.program_signals.keep_times(signal, ours.signal, times);
        }
        runtime.reset(ours.signal, 1);
        self.renewed.push(OwnSignal { last_end: raw[1], ..ours });
        true
    }
}
