//! A stream's last records, from what the process has counted.

use std::sync::atomic::Ordering::Relaxed;

use rocprof_records::{Body, End, Ending, UNCOUNTED};
use rocprof_transport::Segment;

/// `dispatches` is how many had a record, if every record was seen. With `is_gone`, no further record
/// will come.
pub fn end(segment: &Segment, dispatches: Option<u64>, is_gone: bool) -> End {
    let counts = segment.counts();
    let [filtered, lost, lost_events, untraced_packets] =
        [&counts.filtered, &counts.lost, &counts.lost_events, &counts.untraced_packets].map(|n| n.load(Relaxed));
    let awaited = if is_gone { counts.awaited.load(Relaxed) } else { 0 };
    let (lost, untimed) = (lost.saturating_add(awaited), segment.tallies().untimed());
    // The ring has also counted any dispatch whose thread was stopped before it reached the GPU.
    let (submitted, lost) = match dispatches {
        Some(dispatches) => ([filtered, lost, untimed].into_iter().fold(dispatches, u64::saturating_add), lost),
        None => (segment.ring().dispatches().saturating_add(awaited), UNCOUNTED),
    };
    let ending = if counts.exited.load(Relaxed) != 0 { Ending::EXITED } else { Ending::CUT_SHORT };
    End { submitted, filtered, lost_events, untraced_packets, ending, reserved: 0, lost, untimed }
}

/// Appends `end`, after the launches that `--sample` has counted.
pub fn close(segment: &Segment, end: End, records: &mut Vec<u64>) {
    segment.tallies().read().for_each(|launches| launches.encode(&[], records));
    end.encode(&[], records);
}
