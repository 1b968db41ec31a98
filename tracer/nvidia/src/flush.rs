//! Fetches finished work from CUPTI: ten times a second on our thread, and at exit.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rocprof_recorder::guest::{guard, lock};
use rocprof_recorder::now;

use crate::backend::{Backend, backend};
use crate::buffers::are_graphs_fast;
use crate::cuda::abi::Handle;
use crate::operations::Operations;

/// One flush ends a buffer and the next brings it back, so a record is about two periods old when it arrives.
const PERIOD: Duration = Duration::from_millis(100);
/// How long an exit waits for kernels that are still running.
const EXIT_PATIENCE: Duration = Duration::from_millis(200);
/// A running kernel keeps back all later records of its thread. Past this many bytes, about 600,000 kernels, we
/// take them by force, which costs the times of whatever is running.
const MAX_LENT_BYTES: usize = 128 << 20;

pub fn periodically(backend: &Backend) {
    loop {
        sleep(PERIOD);
        let mut operations = lock(&backend.operations);
        if operations.is_stopped {
            break;
        }
        guard(|| flush(backend, &mut operations));
        lock(&backend.buffers).lent_since_flush = 0;
    }
}

fn flush(backend: &Backend, operations: &mut Operations) {
    backend.cupti.flush(false);
    let reason = {
        let buffers = lock(&backend.buffers);
        let is_wanted = buffers.oldest().is_some_and(|since| backend.recorder.is_kept_back_wanted(since));
        let are_many = buffers.lent.values().map(|&(_, bytes)| bytes).sum::<usize>() > MAX_LENT_BYTES;
        let for_dump = is_wanted.then_some("a dump needed the name of a long kernel");
        for_dump.or(are_many.then_some("a long kernel kept back 128 MiB of records"))
    };
    if let Some(reason) = reason {
        backend.recorder.warn(&format!("{reason}, so what was running or queued at that moment has no times"));
        backend.cupti.flush(true);
    }
    publish(backend, operations, now());
}

fn publish(backend: &Backend, operations: &mut Operations, deadline: u64) {
    // In this order, each buffer that is back has its activities among these, and each of those its launch.
    let oldest_lent = lock(&backend.buffers).oldest();
    let (activities, mut arriving) = (&mut operations.spare_activities, lock(&backend.activities));
    std::mem::swap(activities, &mut arriving);
    // A counted kernel's record can come back before its values do.
    if let Some(counters) = backend.counters.as_ref().filter(|_| deadline != u64::MAX) {
        arriving.extend(activities.extract_if(.., |activity| counters.is_measuring(activity.correlation)));
    }
    drop(arriving);
    are_graphs_fast(activities).inspect(|&are_fast| lock(&backend.buffers).are_graphs_fast = are_fast);
    std::mem::swap(&mut operations.spare_launches, &mut lock(&backend.launches));
    let (order, arrived) = (&mut operations.order, now());
    operations.spare_launches.drain(..).for_each(|event| order.note(event, arrived));
    activities.retain(|activity| activity.kernel.is_none() || !order.is_counted_as_untimed(activity.correlation));
    activities.drain(..).for_each(|activity| order.add(activity.correlation, activity, arrived));
    order.expect_nothing_before(oldest_lent.unwrap_or(u64::MAX));
    operations.publish(backend.recorder, &backend.graphs, backend.counters.as_ref(), deadline);
    backend.recorder.note_kept_back(oldest_lent);
}

/// Takes what CUPTI still holds, finished or not.
pub extern "C" fn at_exit() {
    let Some(backend) = backend() else { return };
    guard(|| {
        let (mut operations, began) = (lock(&backend.operations), Instant::now());
        flush(backend, &mut operations);
        let has_lent = || !lock(&backend.buffers).lent.is_empty();
        while operations.order.is_awaiting() && has_lent() && began.elapsed() < EXIT_PATIENCE {
            sleep(Duration::from_millis(1));
            flush(backend, &mut operations);
        }
        operations.is_stopped = true;
        backend.cupti.flush(true);
        count_dropped(backend, Handle::default(), 0);
    });
    guard(publish_rest);
    guard(|| lock(&backend.operations).cost.warnings().for_each(|warning| backend.recorder.warn(&warning)));
}

/// Publishes everything, and counts the launches that never got a record. It does not call CUPTI.
pub fn publish_rest() {
    let Some(backend @ Backend { recorder, .. }) = backend() else { return };
    let mut operations = lock(&backend.operations);
    publish(backend, &mut operations, u64::MAX);
    let lost = operations.order.give_up();
    recorder.count_awaited(-(operations.order.take_settled() as i64));
    if operations.has_unfinished() {
        recorder.warn("the last kernels have no times: they had not ended, or the GPU faulted just after them");
    }
    if lost > 0 {
        recorder.count_lost_dispatches(lost);
        recorder.warn(
            "CUPTI gave no record of some kernels: they were launched during exit, or another CUPTI client took them",
        );
    }
}

pub fn count_dropped(backend: &Backend, context: Handle, stream: u32) {
    let dropped = backend.cupti.take_dropped(context, stream);
    if dropped > 0 {
        backend.recorder.count_lost_events(dropped);
        backend.recorder.warn("CUPTI dropped records for want of memory; they count as lost");
    }
}
