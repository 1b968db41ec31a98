//! Threads that take turns, as PyTorch's main and backward threads do.
//!
//! A trace does not show one thread waiting for another. But two threads whose calls alternate and next to never
//! overlap are in effect one: each waits while the other works for it.

use rustc_hash::FxHashMap;

use super::open_ranges::OpenRanges;
use super::role::Role;
use super::rows::{Call, NO_ROW, Site};

/// Two threads take turns if their calls overlap at no more than one change of thread in this many.
const CHANGES_PER_OVERLAP: u64 = 50;

/// Fills in each call's `previous` and `range`. `calls` are in order of start.
pub(super) fn follow(calls: &mut [Call], sites: &[Site], open: &OpenRanges, threads: usize, main_thread: u32) {
    // Watchdogs and other threads that only look on would seem to take turns with everybody.
    let mut drives_gpu = vec![false; threads];
    for site in sites.iter().filter(|site| site.role.submits() || site.role == Role::Synchronize) {
        drives_gpu[site.thread as usize] = true;
    }
    let thread_of = |call: &Call| sites[call.site as usize].thread;
    let changes = count_changes(calls, thread_of, &drives_gpu);
    let take_turns = |one: u32, other: u32| {
        let (changes, overlaps) = changes[&(one.min(other), one.max(other))];
        overlaps * CHANGES_PER_OVERLAP <= changes
    };

    let idle_main = if drives_gpu[main_thread as usize] { NO_ROW } else { main_thread };
    let (mut waiters, mut cursors) = (vec![idle_main; threads], vec![0; threads]);
    let (mut last_of_thread, mut last) = (vec![NO_ROW; threads], NO_ROW);
    for index in 0..calls.len() {
        let (thread, start) = (thread_of(&calls[index]), calls[index].span.start);
        let mut range_on = |thread: u32| open.at(thread, start, &mut cursors[thread as usize]);
        let mut previous = std::mem::replace(&mut last_of_thread[thread as usize], index as u32);
        if drives_gpu[thread as usize] {
            let before = std::mem::replace(&mut last, index as u32);
            if let Some(call) = calls.get(before as usize).filter(|call| thread_of(call) != thread) {
                let (other, has_returned) = (thread_of(call), call.span.end <= start);
                if has_returned && take_turns(thread, other) {
                    previous = before;
                    waiters[thread as usize] = if range_on(other) == NO_ROW { waiters[other as usize] } else { other };
                } else if previous == NO_ROW {
                    // A new thread was started by one that was there before.
                    previous = if has_returned { before } else { call.previous };
                }
            }
        }
        let range = match (range_on(thread), waiters[thread as usize]) {
            (NO_ROW, waiter) if waiter != NO_ROW => range_on(waiter),
            (range, _) => range,
        };
        (calls[index].previous, calls[index].range) = (previous, range);
    }
}

/// For each pair of threads, how often one's call follows the other's, and how often those two overlap.
fn count_changes(
    calls: &[Call],
    thread_of: impl Fn(&Call) -> u32,
    drives_gpu: &[bool],
) -> FxHashMap<(u32, u32), (u64, u64)> {
    let (mut changes, mut last) = (FxHashMap::<_, (u64, u64)>::default(), None::<(u32, u64)>);
    for call in calls.iter().filter(|call| drives_gpu[thread_of(call) as usize]) {
        let thread = thread_of(call);
        if let Some((other, end)) = last.replace((thread, call.span.end)).filter(|&(other, _)| other != thread) {
            let counts = changes.entry((thread.min(other), thread.max(other))).or_default();
            *counts = (counts.0 + 1, counts.1 + u64::from(end > call.span.start));
        }
    }
    changes
}
