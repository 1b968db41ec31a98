//! API calls and markers.

use std::io;

use rocprof_records::{ApiCall, Marker, MarkerKind};
use rocprof_run::{ProcessInfo, Range, Span};
use rocprof_settings::{Domain, Rows};

use super::tracks::{TrackName, Tracks};

pub fn draw_call(tracks: &mut Tracks, process: &ProcessInfo, call: &ApiCall) -> io::Result<()> {
    let &ApiCall { start, end, correlation, api, function, thread, .. } = call;
    let flows = tracks.flows.of_call(correlation);
    let mut event = tracks.event(Domain::with(Rows::Calls(api)).map_or("API", |(_, domain)| domain.label));
    event.name(process.text(function)).number("Correlation ID", correlation).flows(flows);
    tracks.draw(TrackName::Calls { api, thread }, Span::new(start, end), start, end)
}

/// A pushed range is begun at once, so that it comes before the ranges inside it even if their times tie.
pub fn begin_range(tracks: &mut Tracks, marker: &Marker, message: &[u8]) -> io::Result<()> {
    if marker.kind != MarkerKind::PUSH {
        return Ok(());
    }
    describe_marker(tracks, "ROCTX_RANGE_PUSH_POP", marker, &String::from_utf8_lossy(message));
    let track = tracks.single(TrackName::PushedRanges { thread: marker.thread });
    tracks.trace.begin(track, marker.time, &tracks.fields)
}

pub fn draw_range(tracks: &mut Tracks, range: &Range) -> io::Result<()> {
    let Marker { time, kind, thread, .. } = range.opening;
    match kind {
        MarkerKind::MARK => describe_marker(tracks, "ROCTX_MARK", &range.opening, &range.message),
        MarkerKind::START => describe_marker(tracks, "ROCTX_RANGE_START_STOP", &range.opening, &range.message),
        _ => tracks.fields.clear(),
    }
    if !range.is_closed {
        tracks.describe().text("Caveats", "never closed");
    }
    match kind {
        MarkerKind::MARK => tracks.mark(TrackName::Marks { thread }, time),
        MarkerKind::START => {
            tracks.draw(TrackName::StartedRanges { thread }, Span::new(time, range.end), time, range.end)
        }
        _ => {
            let track = tracks.single(TrackName::PushedRanges { thread });
            tracks.trace.end(track, range.end, &tracks.fields)
        }
    }
}

fn describe_marker(tracks: &mut Tracks, category: &str, marker: &Marker, message: &str) {
    let mut event = tracks.event(category);
    event.unique_name(message).number("Timestamp(ns)", marker.time).number("RocTx ID", marker.range);
    event.number("Thread ID", marker.thread);
}
