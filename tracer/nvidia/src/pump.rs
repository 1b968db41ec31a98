//! Moves finished work from CUPTI to the collector: ten times a second on our thread, and at exit.
#![allow(unsafe_code)]

use std::mem::take;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rocprof_recorder::guest::{self, guard, lock};
use rocprof_recorder::now;

use crate::activity::{self, Work};
use crate::cuda::abi::Handle;
use crate::injection::{Backend, backend};
use crate::ledger::{Ledger, Note};
use crate::rows::Rows;

/// One flush ends a buffer and the next brings it back, so a record is about two periods old when it arrives.
const PERIOD: Duration = Duration::from_millis(100);
/// How long an exit waits for kernels that are still running.
const EXIT_PATIENCE: Duration = Duration::from_millis(200);
/// A running kernel keeps back all later records of its thread. Past this many bytes, about 600,000 kernels, we
/// take them by force, which costs the times of whatever is running.
const MAX_LENT_BYTES: usize = 128 << 20;

#[derive(Default)]
pub struct Pump {
    ledger: Ledger<Work>,
    rows: Rows,
    /// Swapped with the launching threads' list, so that theirs seldom has to grow.
    spare_notes: Vec<Note>,
    /// The process is exiting, and CUPTI may be gone.
    stopped: bool,
}

pub fn start(backend: &'static Backend) -> Result<(), String> {
    guest::spawn("rocprof-cupti", move || {
        loop {
            sleep(PERIOD);
            let mut pump = lock(&backend.pump);
            if pump.stopped {
                break;
            }
            guard(|| pump.flush(backend));
            backend.buffers.begin_period();
        }
    })
    .map_err(|error| format!("cannot start a thread: {error}"))?;
    // SAFETY: the library is never unloaded. Handlers run last to first, so ours runs before CUPTI's.
    unsafe { libc::atexit(stop) };
    backend.recorder.on_exit(settle);
    Ok(())
}

impl Pump {
    fn flush(&mut self, backend: &Backend) {
        backend.cupti.flush(false);
        if backend.buffers.lent_bytes.load(Relaxed) > MAX_LENT_BYTES {
            backend
                .recorder
                .warn("a long kernel kept back 128 MiB of records; kernels running now count as unfinished");
            backend.cupti.flush(true);
        }
        self.publish(backend, now());
    }

    fn publish(&mut self, backend: &Backend, deadline: u64) {
        // In this order, every record's note is among the notes.
        let work = take(&mut *lock(&backend.buffers.work));
        std::mem::swap(&mut self.spare_notes, &mut lock(&backend.notes));
        self.spare_notes.drain(..).for_each(|note| self.ledger.note(note));
        let arrived = now();
        work.into_iter().for_each(|work| self.ledger.add(work.correlation, work, arrived));
        self.ledger.release(deadline, |entry| self.rows.publish(backend, &entry.work, entry.launch));
        backend.recorder.count_awaited(-(self.ledger.take_settled() as i64));
    }
}

/// Takes what CUPTI still holds, finished or not.
extern "C" fn stop() {
    let Some(backend) = backend() else { return };
    guard(|| {
        let (mut pump, began) = (lock(&backend.pump), Instant::now());
        pump.flush(backend);
        while pump.ledger.is_awaiting() && began.elapsed() < EXIT_PATIENCE {
            sleep(Duration::from_millis(1));
            pump.flush(backend);
        }
        pump.stopped = true;
        backend.cupti.flush(true);
        activity::count_dropped(backend, Handle::default(), 0);
    });
    guard(settle);
}

/// Publishes everything, and counts the launches that never got a record. It does not call CUPTI.
fn settle() {
    let Some(backend) = backend() else { return };
    let mut pump = lock(&backend.pump);
    pump.publish(backend, u64::MAX);
    let lost = pump.ledger.give_up();
    backend.recorder.count_awaited(-(pump.ledger.take_settled() as i64));
    if lost > 0 {
        backend.recorder.count_lost_dispatches(lost);
        backend.recorder.warn(
            "CUPTI gave no record of some kernels: they were launched during exit, or another CUPTI client took them",
        );
    }
}
