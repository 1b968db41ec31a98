//! API calls and markers.

use std::io;

use rocprof_records::{ApiCall, Marker, MarkerKind};
use rocprof_run::{Range, Run, Span};
use rocprof_settings::{Domain, Rows};

use super::protobuf::event::{TYPE_INSTANT, TYPE_SLICE_BEGIN, TYPE_SLICE_END};
use super::tracks::{TrackName, Tracks};

pub fn draw_call(tracks: &mut Tracks, run: &Run, call: &ApiCall) -> io::Result<()> {
    let &ApiCall { start, end, correlation, api, function, thread, .. } = call;
    let event = tracks.trace.event(Domain::with(Rows::Calls(api)).map_or("API", |(_, domain)| domain.label));
    event.name(run.process.text(function)).number("Correlation ID", correlation);
    event.values(&run.arguments(call)).flows(tracks.flows.of_call(correlation));
    tracks.draw(TrackName::Calls { api, thread }, Span::new(start, end), start, end)
}

/// A pushed range is begun at once, so that it comes before the ranges inside it even if their times tie.
pub fn begin_range(tracks: &mut Tracks, marker: &Marker, message: &[u8]) -> io::Result<()> {
    describe_marker(tracks, "ROCTX_RANGE_PUSH_POP", marker, &String::from_utf8_lossy(message));
    tracks.point(
        TrackName::PushedRanges { thread: marker.thread, domain: marker.domain },
        TYPE_SLICE_BEGIN,
        marker.time,
    )
}

pub fn draw_range(tracks: &mut Tracks, range: &Range) -> io::Result<()> {
    let (Marker { time, kind, thread, domain, .. }, end) = (range.opening, range.end);
    match kind {
        MarkerKind::MARK => describe_marker(tracks, "ROCTX_MARK", &range.opening, &range.message),
        MarkerKind::START => describe_marker(tracks, "ROCTX_RANGE_START_STOP", &range.opening, &range.message),
        _ => tracks.trace.fields.clear(),
    }
    if !range.is_closed {
        tracks.trace.text("Caveats", "never closed");
    }
    match kind {
        MarkerKind::MARK => tracks.point(TrackName::Marks { thread }, TYPE_INSTANT, time),
        MarkerKind::START => tracks.draw(TrackName::StartedRanges { thread }, Span::new(time, end), time, end),
        _ => tracks.point(TrackName::PushedRanges { thread, domain }, TYPE_SLICE_END, end),
    }
}

fn describe_marker(tracks: &mut Tracks, category: &str, marker: &Marker, message: &str) {
    let event = tracks.trace.event(category).unique_name(message);
    event.number("Timestamp(ns)", marker.time).number("RocTx ID", marker.range).number("Thread ID", marker.thread);
    if let Some(payload) = marker.payload() {
        tracks.trace.text("Payload", &payload);
    }
}
