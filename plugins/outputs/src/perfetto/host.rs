//! API calls, the activity that runtimes report, and markers.

use std::io;

use rocprof_plugin_api::ProcessInfo;
use rocprof_records::{Activity, ActivityKind, Api, ApiCall, Direction, Marker, MarkerKind};

use super::{Perfetto, TrackName};
use crate::names;
use crate::timeline::{Range, Span};

impl Perfetto {
    pub(super) fn draw_call(&mut self, process: &ProcessInfo, call: &ApiCall) -> io::Result<()> {
        let &ApiCall { start, end, correlation, api, function, thread, .. } = call;
        let category = match api {
            Api::HSA => "HSA_API",
            Api::CUDA => "CUDA_API",
            _ => "HIP_API",
        };
        let flows = self.flows.of_call(correlation);
        self.event(category).name(process.text(function)).number("Correlation ID", correlation).flows(flows);
        self.draw(TrackName::Calls { api, thread }, Span::new(start, end), start, end)
    }

    pub(super) fn draw_activity(&mut self, process: &ProcessInfo, activity: &Activity) -> io::Result<()> {
        let &Activity { start, end, correlation, api, gpu, queue, thread, .. } = activity;
        let (category, track) = match (activity.kind, api) {
            (ActivityKind::COPY, _) | (_, Api::HSA) => ("MEM_COPIES", TrackName::Copies { thread }),
            (_, Api::CUDA) => ("CUDA_OPS", TrackName::Operations { api, gpu, queue }),
            _ => ("HIP_OPS", TrackName::Operations { api, gpu, queue }),
        };
        let (flow, basenames) = (self.flows.of_activity(correlation), self.basenames);
        let mut event = self.event(category);
        match process.text(activity.kernel_name) {
            "" => event.name(process.text(activity.operation)),
            kernel => event
                .name(names::title(process.text(activity.label), kernel, basenames))
                .text("Full Kernel Name", kernel),
        };
        event
            .number("Agent ID", gpu)
            .number("Process ID", process.pid)
            .number("Correlation ID", correlation)
            .flows(flow);
        if activity.direction != Direction::UNKNOWN {
            event.text("Direction", names::direction(activity.direction));
        }
        if activity.bytes != 0 {
            event.number("Bytes", activity.bytes);
        }
        self.draw(track, Span::new(start, end), start, end)
    }

    pub(super) fn draw_marker(&mut self, marker: &Marker, message: &[u8]) -> io::Result<()> {
        if marker.kind == MarkerKind::PUSH {
            // Begun at once, so that it comes before the ranges inside it even if their times tie.
            self.describe_marker("ROCTX_RANGE_PUSH_POP", marker, &String::from_utf8_lossy(message));
            let track = self.tracks.single(&mut self.trace, TrackName::PushedRanges { thread: marker.thread });
            self.trace.begin(track, marker.time, &self.fields)?;
        }
        self.ranges.take(marker, message).map_or(Ok(()), |range| self.draw_range(&range))
    }

    pub(super) fn draw_range(&mut self, range: &Range) -> io::Result<()> {
        let Marker { time, kind, thread, .. } = range.opening;
        match kind {
            MarkerKind::MARK => self.describe_marker("ROCTX_MARK", &range.opening, &range.message),
            MarkerKind::START => self.describe_marker("ROCTX_RANGE_START_STOP", &range.opening, &range.message),
            _ => self.fields.clear(),
        }
        if !range.is_closed {
            self.trace.describe(&mut self.fields).text("Caveats", "never closed");
        }
        match kind {
            MarkerKind::MARK => self.mark(TrackName::Marks { thread }, time),
            MarkerKind::START => {
                self.draw(TrackName::StartedRanges { thread }, Span::new(time, range.end), time, range.end)
            }
            _ => {
                let track = self.tracks.single(&mut self.trace, TrackName::PushedRanges { thread });
                self.trace.end(track, range.end, &self.fields)
            }
        }
    }

    fn describe_marker(&mut self, category: &str, marker: &Marker, message: &str) {
        let mut event = self.event(category);
        event.unique_name(message).number("Timestamp(ns)", marker.time).number("RocTx ID", marker.range);
        event.number("Thread ID", marker.thread);
    }
}
