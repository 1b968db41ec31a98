//! A model GPU whose queues take steps at any moment, even between two of the host's reads.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

#[derive(Clone, Copy, Debug)]
struct Kernel {
    is_measured: bool,
    /// It ends only once a kernel of another queue has run beside it.
    needs_company: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Queued,
    AtGate,
    /// It saw its gate open, but has not said so yet.
    PastGate,
    Running,
}

#[derive(Default)]
struct ModelQueue {
    kernels: VecDeque<Kernel>,
    stage: Stage,
    had_company: bool,
    measured_steps: u64,
    unmeasured_steps: u64,
    admitted: Option<u64>,
    unmeasured_blocked: bool,
    /// For each finished measured kernel, whether it had company.
    truths: Vec<bool>,
    /// For each, whether the host called it disturbed.
    verdicts: Vec<bool>,
}

struct Gpu {
    queues: Vec<ModelQueue>,
    /// Which queue, if any, steps at each opportunity.
    schedule: std::iter::Cycle<std::vec::IntoIter<usize>>,
}

impl Gpu {
    fn step(&mut self, index: usize) {
        let Some(queue) = self.queues.get_mut(index) else { return };
        let Some(&kernel) = queue.kernels.front() else { return };
        let is_open = match kernel.is_measured {
            true => queue.admitted == Some(queue.measured_steps / 2),
            false => !queue.unmeasured_blocked,
        };
        let steps = if kernel.is_measured { &mut queue.measured_steps } else { &mut queue.unmeasured_steps };
        (queue.stage, *steps) = match queue.stage {
            Stage::Queued => (Stage::AtGate, *steps + 1),
            Stage::AtGate if is_open => (Stage::PastGate, *steps),
            Stage::PastGate => (Stage::Running, *steps + u64::from(!kernel.is_measured)),
            Stage::Running if queue.had_company || !kernel.needs_company => {
                queue.kernels.pop_front();
                queue.truths.extend(kernel.is_measured.then_some(queue.had_company));
                queue.had_company = false;
                (Stage::Queued, *steps + 1)
            }
            _ => return,
        };
        let running: Vec<&mut ModelQueue> =
            self.queues.iter_mut().filter(|queue| queue.stage == Stage::Running).collect();
        let is_crowded = running.len() > 1;
        running.into_iter().for_each(|queue| queue.had_company |= is_crowded);
    }
}

struct Handle(Rc<RefCell<Gpu>>, usize);

impl Handle {
    fn with<T>(&self, access: impl FnOnce(&mut ModelQueue) -> T) -> T {
        let mut gpu = self.0.borrow_mut();
        let next = gpu.schedule.next().unwrap();
        gpu.step(next);
        access(&mut gpu.queues[self.1])
    }
}

impl Gates for Handle {
    fn measured_steps(&self) -> u64 {
        self.with(|queue| queue.measured_steps)
    }

    fn unmeasured_steps(&self) -> u64 {
        self.with(|queue| queue.unmeasured_steps)
    }

    fn start_measurement(&mut self, measurement: u64) {
        self.with(|queue| queue.admitted = Some(measurement));
    }

    fn set_unmeasured_gate(&mut self, is_open: bool) {
        self.with(|queue| queue.unmeasured_blocked = !is_open);
    }

    fn end_measurement(&mut self, was_disturbed: bool) {
        self.with(|queue| queue.verdicts.push(was_disturbed));
    }
}

/// Polls every 10 ms for 30 s. Returns the queues, and the seconds at which a kernel was given up on.
fn run(programs: Vec<Vec<Kernel>>, schedule: Vec<usize>) -> (Vec<ModelQueue>, Vec<u64>) {
    let count = programs.len();
    let queues =
        programs.into_iter().map(|kernels| ModelQueue { kernels: kernels.into(), ..ModelQueue::default() }).collect();
    let gpu = Rc::new(RefCell::new(Gpu { queues, schedule: schedule.into_iter().cycle() }));
    let mut serializer = Serializer::new(true, Some(Duration::from_secs(10)));
    (0..count).for_each(|index| serializer.add(Handle(gpu.clone(), index)));
    let mut given_up = Vec::new();
    for poll in 0..3000 {
        let now = Duration::from_millis(10 * poll as u64);
        given_up.extend(serializer.poll(now).then_some(now.as_secs()));
        gpu.borrow_mut().step(poll % count);
    }
    (std::mem::take(&mut gpu.borrow_mut().queues), given_up)
}

#[test]
fn kernels_that_wait_for_each_other_are_let_go_and_not_trusted() {
    let kernel = |is_measured, needs_company| Kernel { is_measured, needs_company };
    for partner_is_measured in [true, false] {
        let first = vec![kernel(true, true), kernel(true, true), kernel(true, false)];
        let (queues, given_up) = run(vec![first, vec![kernel(partner_is_measured, true); 2]], vec![usize::MAX]);
        assert!(queues.iter().all(|queue| queue.kernels.is_empty()));
        assert!(given_up.iter().all(|&second| second == 10) && !given_up.is_empty(), "{given_up:?}");
        assert_eq!(queues[0].verdicts, [true, true, false]);
    }
}

fn programs() -> impl Strategy<Value = Vec<Vec<Kernel>>> {
    let kernel = any::<bool>().prop_map(|is_measured| Kernel { is_measured, needs_company: false });
    prop::collection::vec(prop::collection::vec(kernel, 0..12), 1..5)
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(29), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_kernel_runs_and_measured_ones_run_alone(programs in programs(), schedule in prop::collection::vec(0..8usize, 1..97)) {
        let (queues, given_up) = run(programs, schedule);
        prop_assert!(given_up.is_empty());
        for queue in queues {
            prop_assert!(queue.kernels.is_empty());
            prop_assert!(!queue.truths.contains(&true));
            prop_assert_eq!(queue.verdicts, queue.truths);
        }
    }
}
