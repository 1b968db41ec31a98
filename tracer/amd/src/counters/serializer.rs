//! Decides when each measured kernel may start, so that it has its GPU's counters to itself.
//!
//! The submitter never waits: kernels wait on the GPU, in barrier packets on signals that we call gates. A kernel is
//! chosen only once it has reached the head of its queue, so the program's own dependencies cannot deadlock with ours.
//! A queue shows where it is by counting steps on a signal:
//!
//! ```text
//! measured:    step ─▶ [its gate] ─▶ start, kernel, read, stop ─▶ step
//! unmeasured:  step ─▶ [shared gate] ─▶ step ─▶ kernel ─▶ step
//! ```
//!
//! Counters see the whole GPU, so filtered-out kernels must wait during a measurement. Their gate is otherwise open,
//! and they need nothing from the host.

use std::time::Duration;

/// Once kernels are known to wait for each other, each further such wait costs no more than this.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);

/// One queue's signals.
pub trait Gates {
    /// The steps that measured kernels have taken.
    fn measured_steps(&self) -> u64;
    fn unmeasured_steps(&self) -> u64;
    /// Lets the queue's measured kernel with this number start, and keeps the next one waiting.
    fn start_measurement(&mut self, number: u64);
    /// Takes effect before the next [`Self::unmeasured_steps`].
    fn set_unmeasured_gate(&mut self, is_open: bool);
    /// The oldest measurement is over. Its values are worthless if other kernels were let in.
    fn end_measurement(&mut self, was_disturbed: bool);
}

/// Where an unmeasured kernel is, as the remainder of its queue's steps divided by three.
const AT_GATE: u64 = 1;
const RUNNING: u64 = 2;

struct Queue<G> {
    gates: G,
    started: u64,
    /// While a measured kernel may be running: whether others were let in beside it.
    measurement: Option<bool>,
    /// While the gate for unmeasured kernels is closed: the number of steps after which none of them is running.
    closed_at: Option<u64>,
    /// A kernel that kept others waiting for too long, so that they were let in beside it.
    stuck: Option<Stuck>,
}

enum Stuck {
    Measured,
    Unmeasured { steps: u64 },
}

impl<G: Gates> Queue<G> {
    fn is_ready(&self) -> bool {
        self.measurement.is_none() && self.gates.measured_steps() > 2 * self.started
    }

    fn start_measurement(&mut self, is_disturbed: bool) {
        self.gates.start_measurement(self.started);
        self.started += 1;
        self.measurement = Some(is_disturbed);
    }

    /// Whether a measurement ended.
    fn end_if_over(&mut self) -> bool {
        let has_left = self.gates.measured_steps() >= 2 * self.started;
        self.measurement.take_if(|_| has_left).map(|is_disturbed| self.gates.end_measurement(is_disturbed)).is_some()
    }

    fn admit_unmeasured(&mut self) {
        if self.closed_at.take().is_some() {
            self.gates.set_unmeasured_gate(true);
        }
    }

    /// Whether no unmeasured kernel is running and none can start.
    fn exclude_unmeasured(&mut self) -> bool {
        if self.closed_at.is_none() && self.gates.unmeasured_steps() % 3 != AT_GATE {
            self.gates.set_unmeasured_gate(false);
            let steps = self.gates.unmeasured_steps();
            match steps % 3 {
                // It may or may not have seen the gate close, so it is let through.
                AT_GATE => self.gates.set_unmeasured_gate(true),
                _ => self.closed_at = Some(steps.next_multiple_of(3)),
            }
        }
        self.closed_at.is_some_and(|steps| self.gates.unmeasured_steps() >= steps)
    }

    fn running_kernel(&self) -> Option<Stuck> {
        let steps = self.gates.unmeasured_steps();
        if self.measurement.is_some() {
            Some(Stuck::Measured)
        } else {
            (steps % 3 == RUNNING).then_some(Stuck::Unmeasured { steps })
        }
    }

    fn is_still_stuck(&mut self) -> bool {
        self.stuck.take_if(|stuck| match *stuck {
            Stuck::Measured => self.measurement.is_none(),
            Stuck::Unmeasured { steps } => self.gates.unmeasured_steps() != steps,
        });
        self.stuck.is_some()
    }
}

/// The queues of one GPU.
pub struct Serializer<G> {
    queues: Vec<Queue<G>>,
    is_exclusive: bool,
    /// How long a kernel may keep others waiting.
    patience: Option<Duration>,
    /// The sum of all steps, and since when it has been that while a kernel waits.
    standstill: Option<(u64, Duration)>,
    /// Since when all gates have been open because of a stuck kernel.
    open_since: Option<Duration>,
}

impl<G: Gates> Serializer<G> {
    /// Unless `is_exclusive`, a kernel waits only until its queue's previous values have been read.
    pub fn new(is_exclusive: bool, patience: Option<Duration>) -> Self {
        Self { queues: Vec::new(), is_exclusive, patience, standstill: None, open_since: None }
    }

    /// The queue must be new, with its gate for unmeasured kernels open.
    pub fn add(&mut self, gates: G) {
        let mut queue = Queue { gates, started: 0, measurement: None, closed_at: None, stuck: None };
        if self.queues.iter().any(|queue| queue.closed_at.is_some()) {
            queue.exclude_unmeasured();
        }
        self.queues.push(queue);
    }

    pub fn remove(&mut self, is_it: impl Fn(&G) -> bool) -> Option<G> {
        let mut queue = self.queues.remove(self.queues.iter().position(|queue| is_it(&queue.gates))?);
        queue.end_if_over();
        Some(queue.gates)
    }

    pub fn gates(&mut self) -> impl Iterator<Item = &mut G> {
        self.queues.iter_mut().map(|queue| &mut queue.gates)
    }

    /// The queues whose measured kernel may be running.
    pub fn measuring(&self) -> impl Iterator<Item = &G> {
        self.queues.iter().filter(|queue| queue.measurement.is_some()).map(|queue| &queue.gates)
    }

    /// Ends and starts measurements. Returns whether it just gave up on a kernel that kept others waiting.
    pub fn poll(&mut self, now: Duration) -> bool {
        let one_ended = self.queues.iter_mut().fold(false, |ended, queue| queue.end_if_over() | ended);
        let any_stuck = self.queues.iter_mut().fold(false, |stuck, queue| queue.is_still_stuck() | stuck);
        if any_stuck || !self.is_exclusive {
            self.queues.iter_mut().for_each(Queue::admit_unmeasured);
            self.queues.iter_mut().filter(|it| it.is_ready()).for_each(|it| it.start_measurement(any_stuck));
            return false;
        }
        // A kernel that ends as soon as the others are let in was waiting for them, and the next will too.
        if let (Some(since), Some(patience)) = (self.open_since.take(), &mut self.patience)
            && now - since < *patience / 4
        {
            *patience = LEAST_PATIENCE.min(*patience);
        }
        if self.queues.iter().all(|queue| queue.measurement.is_none()) {
            self.start_next(one_ended);
        }
        self.give_up_if_stuck(now)
    }

    fn start_next(&mut self, one_ended: bool) {
        let next = self.queues.iter().position(Queue::is_ready);
        if one_ended || next.is_none() {
            self.queues.iter_mut().for_each(Queue::admit_unmeasured);
        }
        if let Some(next) = next
            && self.queues.iter_mut().fold(true, |clear, queue| queue.exclude_unmeasured() & clear)
        {
            self.queues[next].start_measurement(false);
            // It goes to the back, so that no queue starves.
            self.queues[next..].rotate_left(1);
        }
    }

    fn give_up_if_stuck(&mut self, now: Duration) -> bool {
        let is_waiting = |queue: &Queue<G>| queue.is_ready() || queue.gates.unmeasured_steps() % 3 == AT_GATE;
        if !self.queues.iter().any(is_waiting) || self.queues.iter().all(|queue| queue.running_kernel().is_none()) {
            self.standstill = None;
            return false;
        }
        let steps = self.queues.iter().map(|queue| queue.gates.measured_steps() + queue.gates.unmeasured_steps()).sum();
        let since = self.standstill.filter(|(before, _)| *before == steps).map_or(now, |(_, since)| since);
        self.standstill = Some((steps, since));
        if self.patience.is_none_or(|patience| now - since < patience) {
            return false;
        }
        (self.standstill, self.open_since) = (None, Some(now));
        for queue in &mut self.queues {
            queue.stuck = queue.running_kernel();
            queue.measurement = queue.measurement.and(Some(true));
        }
        true
    }
}

#[cfg(test)]
mod tests;
