//! Decides when each measured kernel may start, so that it has its GPU's counters to itself.
//!
//! The submitter never waits: kernels wait on the GPU, in barrier packets on signals that we call gates. A kernel
//! gets its turn only once it has reached the head of its queue, so the program's own dependencies cannot deadlock
//! with ours.
//!
//! ```text
//! measured:   arrive ─▶ [its gate] ─▶ start, kernel, read, stop ─▶ leave       two steps
//! bystander:  arrive ─▶ [bystander gate] ─▶ enter ─▶ kernel ─▶ leave           three steps
//! ```
//!
//! Counters see the whole GPU, so filtered-out kernels must stand by during a turn. Their gate is otherwise open,
//! and they need nothing from the host.

use std::time::Duration;

/// Once kernels are known to wait for each other, each further such wait costs no more than this.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);

/// One queue's signals.
pub trait Gates {
    /// The steps that measured kernels have taken.
    fn turn_steps(&self) -> u64;
    fn bystander_steps(&self) -> u64;
    /// Lets the queue's measured kernel number `turn` start, and keeps the next one waiting.
    fn open_turn(&mut self, turn: u64);
    /// Takes effect before the next [`Self::bystander_steps`].
    fn set_bystander_gate(&mut self, is_open: bool);
    /// The oldest turn is over. Its values are worthless if other kernels were let in.
    fn end_turn(&mut self, was_disturbed: bool);
}

const AT_GATE: u64 = 1;
const RUNNING: u64 = 2;

struct Lane<G> {
    gates: G,
    turns_opened: u64,
    turn: Option<Turn>,
    /// While the bystander gate is closed: the steps after which no bystander is running.
    closed_at: Option<u64>,
    /// A kernel that others were let in beside.
    stuck: Option<Stuck>,
}

struct Turn {
    is_disturbed: bool,
}

enum Stuck {
    Turn,
    Bystander { steps: u64 },
}

impl<G: Gates> Lane<G> {
    fn wants_turn(&self) -> bool {
        self.turn.is_none() && self.gates.turn_steps() > 2 * self.turns_opened
    }

    fn open_turn(&mut self, is_disturbed: bool) {
        self.gates.open_turn(self.turns_opened);
        self.turns_opened += 1;
        self.turn = Some(Turn { is_disturbed });
    }

    /// Whether a turn ended.
    fn reap(&mut self) -> bool {
        let has_left = self.gates.turn_steps() >= 2 * self.turns_opened;
        self.turn.take_if(|_| has_left).map(|turn| self.gates.end_turn(turn.is_disturbed)).is_some()
    }

    fn admit_bystanders(&mut self) {
        if self.closed_at.take().is_some() {
            self.gates.set_bystander_gate(true);
        }
    }

    /// Whether no bystander is running and none can start.
    fn exclude_bystanders(&mut self) -> bool {
        if self.closed_at.is_none() && self.gates.bystander_steps() % 3 != AT_GATE {
            self.gates.set_bystander_gate(false);
            let steps = self.gates.bystander_steps();
            match steps % 3 {
                // It may or may not have seen the gate close, so it is let through.
                AT_GATE => self.gates.set_bystander_gate(true),
                _ => self.closed_at = Some(steps.next_multiple_of(3)),
            }
        }
        self.closed_at.is_some_and(|steps| self.gates.bystander_steps() >= steps)
    }

    fn running_kernel(&self) -> Option<Stuck> {
        let steps = self.gates.bystander_steps();
        if self.turn.is_some() {
            Some(Stuck::Turn)
        } else {
            (steps % 3 == RUNNING).then_some(Stuck::Bystander { steps })
        }
    }

    fn is_still_stuck(&mut self) -> bool {
        self.stuck.take_if(|stuck| match *stuck {
            Stuck::Turn => self.turn.is_none(),
            Stuck::Bystander { steps } => self.gates.bystander_steps() != steps,
        });
        self.stuck.is_some()
    }
}

/// The queues of one GPU.
pub struct Turns<G> {
    lanes: Vec<Lane<G>>,
    is_exclusive: bool,
    /// How long a kernel may keep others waiting.
    patience: Option<Duration>,
    /// The sum of all steps, and since when it has been that while a kernel waits.
    standstill: Option<(u64, Duration)>,
    /// Since when all gates have been open because of a stuck kernel.
    open_since: Option<Duration>,
}

impl<G: Gates> Turns<G> {
    /// Unless `is_exclusive`, a kernel waits only until its queue's previous values have been read.
    pub fn new(is_exclusive: bool, patience: Option<Duration>) -> Self {
        Self { lanes: Vec::new(), is_exclusive, patience, standstill: None, open_since: None }
    }

    /// The queue must be new, with its bystander gate open.
    pub fn add(&mut self, gates: G) {
        let mut lane = Lane { gates, turns_opened: 0, turn: None, closed_at: None, stuck: None };
        if self.lanes.iter().any(|lane| lane.closed_at.is_some()) {
            lane.exclude_bystanders();
        }
        self.lanes.push(lane);
    }

    pub fn remove(&mut self, is_it: impl Fn(&G) -> bool) -> Option<G> {
        let mut lane = self.lanes.remove(self.lanes.iter().position(|lane| is_it(&lane.gates))?);
        lane.reap();
        Some(lane.gates)
    }

    pub fn gates(&mut self) -> impl Iterator<Item = &mut G> {
        self.lanes.iter_mut().map(|lane| &mut lane.gates)
    }

    /// The queues whose measured kernel may be running.
    pub fn in_turn(&self) -> impl Iterator<Item = &G> {
        self.lanes.iter().filter(|lane| lane.turn.is_some()).map(|lane| &lane.gates)
    }

    /// Ends and starts turns. Returns whether it just gave up on a kernel that kept others waiting.
    pub fn poll(&mut self, now: Duration) -> bool {
        let turn_ended = self.lanes.iter_mut().fold(false, |ended, lane| lane.reap() | ended);
        let any_stuck = self.lanes.iter_mut().fold(false, |stuck, lane| lane.is_still_stuck() | stuck);
        if any_stuck || !self.is_exclusive {
            self.lanes.iter_mut().for_each(Lane::admit_bystanders);
            self.lanes.iter_mut().filter(|lane| lane.wants_turn()).for_each(|lane| lane.open_turn(any_stuck));
            return false;
        }
        // A kernel that ends as soon as the others are let in was waiting for them, and the next will too.
        if let (Some(since), Some(patience)) = (self.open_since.take(), &mut self.patience)
            && now - since < *patience / 4
        {
            *patience = LEAST_PATIENCE.min(*patience);
        }
        if self.lanes.iter().all(|lane| lane.turn.is_none()) {
            self.start_next_turn(turn_ended);
        }
        self.give_up_if_stuck(now)
    }

    fn start_next_turn(&mut self, turn_ended: bool) {
        let next = self.lanes.iter().position(Lane::wants_turn);
        if turn_ended || next.is_none() {
            self.lanes.iter_mut().for_each(Lane::admit_bystanders);
        }
        if let Some(next) = next
            && self.lanes.iter_mut().fold(true, |clear, lane| lane.exclude_bystanders() & clear)
        {
            self.lanes[next].open_turn(false);
            // It goes to the back, so that every queue gets its turn.
            self.lanes[next..].rotate_left(1);
        }
    }

    fn give_up_if_stuck(&mut self, now: Duration) -> bool {
        let is_waiting = |lane: &Lane<G>| lane.wants_turn() || lane.gates.bystander_steps() % 3 == AT_GATE;
        if !self.lanes.iter().any(is_waiting) || self.lanes.iter().all(|lane| lane.running_kernel().is_none()) {
            self.standstill = None;
            return false;
        }
        let steps = self.lanes.iter().map(|lane| lane.gates.turn_steps() + lane.gates.bystander_steps()).sum();
        let since = self.standstill.filter(|(before, _)| *before == steps).map_or(now, |(_, since)| since);
        self.standstill = Some((steps, since));
        if self.patience.is_none_or(|patience| now - since < patience) {
            return false;
        }
        (self.standstill, self.open_since) = (None, Some(now));
        for lane in &mut self.lanes {
            lane.stuck = lane.running_kernel();
            lane.turn.iter_mut().for_each(|turn| turn.is_disturbed = true);
        }
        true
    }
}

#[cfg(test)]
mod tests;
