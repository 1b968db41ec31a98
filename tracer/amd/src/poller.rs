//! The thread that publishes finished dispatches and copies, and drains backlogs. It polls, so that neither the GPU
//! nor a doorbell pays for waking it, and sleeps for good while nothing is in flight.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use rocprof_recorder::ExitStage;
use rocprof_recorder::guest::guard;

use crate::backend::Backend;
use crate::queue::QueueState;

const DRAINING_POLL: Duration = Duration::from_micros(100);
const BUSY_POLL: Duration = Duration::from_millis(1);
const SLOWEST_POLL: Duration = Duration::from_millis(16);
/// How long an exit waits for kernels in flight. Unprofiled, it would not wait for them at all.
const EXIT_PATIENCE: Duration = Duration::from_millis(40);

pub fn run(backend: &Backend) {
    let (worker, mut pause) = (&backend.services.poller, SLOWEST_POLL);
    let look = || guard(|| poll(backend)).unwrap_or(QueueState::Waiting);
    let may_sleep = || !backend.queues.all().iter().any(|shadow| shadow.may_need_reminding());
    while !worker.is_stopped() {
        pause = match look() {
            QueueState::Draining => DRAINING_POLL,
            QueueState::Finishing => BUSY_POLL,
            QueueState::Blocked => BUSY_POLL.min(2 * pause),
            QueueState::Idle if pause == SLOWEST_POLL && may_sleep() => {
                worker.sleep_unless(|| look() != QueueState::Idle);
                BUSY_POLL
            }
            QueueState::Idle | QueueState::Waiting => SLOWEST_POLL.min(2 * pause),
        };
        if !worker.is_stopped() {
            thread::park_timeout(pause);
        }
    }
}

/// Publishes what has finished, and waits briefly for the rest.
pub fn catch_up(backend: &Backend) {
    let deadline = Instant::now() + EXIT_PATIENCE;
    // The counter thread may not get its turn in time, on a busy host.
    let look = || (backend.services.counters.catch_up(), poll(backend)).1;
    while look() != QueueState::Idle && Instant::now() < deadline {
        thread::sleep(DRAINING_POLL);
    }
}

/// Everything goes on working until the end, since exit handlers launch kernels too.
pub fn at_exit(backend: &Backend, stage: ExitStage) {
    backend.is_exiting.fetch_or(stage != ExitStage::Sudden, Relaxed);
    if stage == ExitStage::End { finish(backend) } else { catch_up(backend) }
}

/// The last poll before the process or the runtime ends.
pub fn finish(backend: &Backend) {
    backend.is_exiting.store(true, Relaxed);
    catch_up(backend);
    backend.copies.as_ref().inspect(|copies| copies.abandon());
    backend.services.counters.stop();
}

fn poll(backend: &Backend) -> QueueState {
    let has_copies = backend.copies.as_ref().is_some_and(|copies| copies.poll());
    let mut most_urgent = if has_copies { QueueState::Waiting } else { QueueState::Idle };
    for shadow in backend.queues.all() {
        let state = shadow.poll();
        if state != QueueState::Idle && !backend.is_exiting.load(Relaxed) {
            shadow.stock_signals();
        }
        most_urgent = most_urgent.max(state);
    }
    most_urgent
}
