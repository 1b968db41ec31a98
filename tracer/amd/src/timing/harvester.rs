//! The thread that reads finished dispatches' times and drains backlogs. It polls, so that neither the GPU
//! nor a doorbell pays for waking it, and sleeps for good while nothing is in flight.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use rocprof_recorder::guest::{self, guard, lock};

use crate::Backend;
use crate::queue::Activity;

const DRAINING_POLL: Duration = Duration::from_micros(100);
const BUSY_POLL: Duration = Duration::from_millis(1);
const SLOWEST_POLL: Duration = Duration::from_millis(16);
/// How long an exit waits for kernels in flight. Unprofiled, it would not wait for them at all.
const EXIT_PATIENCE: Duration = Duration::from_millis(40);

#[derive(Default)]
pub struct Harvester {
    thread: OnceLock<Thread>,
    handle: Mutex<Option<JoinHandle<()>>>,
    idle: AtomicBool,
    /// The runtime's static objects may be gone, so no signals are made.
    exiting: AtomicBool,
    stopping: AtomicBool,
}

impl Harvester {
    pub fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    #[inline]
    pub fn wake_if_idle(&self) {
        if self.idle.load(Relaxed) && self.idle.swap(false, Relaxed) {
            self.wake();
        }
    }

    pub fn stop(&self) {
        self.stopping.store(true, SeqCst);
        self.wake();
        let _ = lock(&self.handle).take().map(JoinHandle::join);
    }
}

pub fn start(backend: &'static Backend) -> io::Result<()> {
    let handle = guest::spawn("rocprof-harvest", move || run(backend))?;
    backend.harvester.thread.get_or_init(|| handle.thread().clone());
    *lock(&backend.harvester.handle) = Some(handle);
    Ok(())
}

/// The last harvest before the process or the runtime ends.
pub fn drain(backend: &Backend) {
    backend.harvester.exiting.store(true, Relaxed);
    catch_up(backend);
    backend.copies.abandon(backend);
}

/// Publishes what has finished, and waits briefly for the rest.
pub fn catch_up(backend: &Backend) {
    let deadline = Instant::now() + EXIT_PATIENCE;
    while poll(backend) != Activity::Idle && Instant::now() < deadline {
        thread::sleep(DRAINING_POLL);
    }
}

fn run(backend: &Backend) {
    let (harvester, mut pause) = (&backend.harvester, SLOWEST_POLL);
    while !harvester.stopping.load(SeqCst) {
        pause = match guard(|| poll(backend)).unwrap_or(Activity::Waiting) {
            Activity::Draining => DRAINING_POLL,
            Activity::Finishing => BUSY_POLL,
            Activity::Blocked => BUSY_POLL.min(2 * pause),
            Activity::Idle if pause == SLOWEST_POLL => {
                // A doorbell after this store wakes us; one before it is seen by the second look.
                harvester.idle.store(true, SeqCst);
                if guard(|| poll(backend)) == Some(Activity::Idle) {
                    thread::park();
                }
                harvester.idle.store(false, Relaxed);
                BUSY_POLL
            }
            Activity::Idle | Activity::Waiting => SLOWEST_POLL.min(2 * pause),
        };
        if !harvester.stopping.load(SeqCst) {
            thread::park_timeout(pause);
        }
    }
}

fn poll(backend: &Backend) -> Activity {
    let poll_one = |shadow: &std::sync::Arc<crate::queue::Shadow>| {
        let activity = shadow.poll();
        if activity != Activity::Idle && !backend.harvester.exiting.load(Relaxed) {
            shadow.stock_signals();
        }
        activity
    };
    let copies = if backend.copies.poll(backend) { Activity::Waiting } else { Activity::Idle };
    backend.queues.all().iter().map(poll_one).fold(copies, Activity::max)
}
