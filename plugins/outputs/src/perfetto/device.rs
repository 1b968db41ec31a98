//! Kernels with their counters, copies, and the memory that the program holds.

use std::io;

use rocprof_graph::Arrows;
use rocprof_records::{Caveats, Direction, OperationKind, Submitted, volume};
use rocprof_run::{Operation, ProcessInfo, Run, names};
use rocprof_settings::{Domain, Rows};
use rustc_hash::FxHashMap;

use super::graphs::describe_node;
use super::protobuf::event::{TYPE_COUNTER, TYPE_INSTANT};
use super::trace::{Trace, Track};
use super::tracks::{TrackName, Tracks};
use crate::launch_cache::LaunchCache;
use crate::timeline::exchange_facts;

/// Keeps the arrows along a graph's edges apart from those that lead from calls to their work.
const GRAPH_ARROW: u64 = 1 << 43;
const FULL_NAME: &str = "Full Kernel Name";

#[derive(Default)]
pub struct Device {
    launches: LaunchCache,
    arrows: Arrows,
    /// By GPU, XCC row and column.
    counter_tracks: FxHashMap<(u32, usize, usize), Track>,
}

impl Device {
    #[inline]
    pub fn draw_dispatch(&mut self, tracks: &mut Tracks, run: &Run, dispatch: &Operation<'_>) -> io::Result<()> {
        let (process, submitted, event) = (&run.process, dispatch.submitted, &mut tracks.trace);
        let launch = self.launches.get(submitted, |fields| {
            describe_launch(event.event("KERNELS"), process, submitted, tracks.basenames);
            fields.extend(&event.fields);
        });
        launch.clone_into(&mut event.fields);
        event.number("Dispatch ID", submitted.id).number("Signal", submitted.signal);
        if submitted.correlation != 0 {
            event.number("Correlation ID", submitted.correlation).flows(tracks.flows.of_dispatch(submitted));
        }
        if submitted.batch != 0 {
            event.values(&exchange_facts(run, submitted));
        }
        if submitted.graph_launch != 0 {
            describe_node(event, submitted);
            event.flows(self.arrows.at(&run.graphs, submitted).map(|arrow| GRAPH_ARROW | arrow));
        }
        if dispatch.caveats != Caveats::NONE {
            event.text("Caveats", &names::caveats(dispatch.caveats));
        }
        let track = TrackName::Kernels { gpu: submitted.gpu, queue: submitted.queue };
        tracks.draw(track, dispatch.span(), dispatch.start, dispatch.end)?;
        self.draw_counters(&mut tracks.trace, process, dispatch)
    }

    fn draw_counters(&mut self, trace: &mut Trace, process: &ProcessInfo, dispatch: &Operation<'_>) -> io::Result<()> {
        let Some(span) = dispatch.span().filter(|_| !dispatch.counters.is_empty()) else { return Ok(()) };
        let gpu = dispatch.submitted.gpu;
        for row in 0..dispatch.rows {
            let values = process.counter_columns.iter().zip(dispatch.counter_row(row)).enumerate();
            for (column, (name, &value)) in values.filter(|(_, (_, value))| !value.is_nan()) {
                let track = *self.counter_tracks.entry((gpu, row, column)).or_insert_with(|| {
                    let xcc = if dispatch.rows > 1 { format!(" XCC {row}") } else { String::new() };
                    trace.track(&format!("Dev {gpu} Counter {name}{xcc}"), true)
                });
                trace.value(value).emit(track, TYPE_COUNTER, span.start, None)?;
                trace.value(0.0).emit(track, TYPE_COUNTER, span.end, None)?;
            }
        }
        Ok(())
    }
}

pub fn draw_unfinished(tracks: &mut Tracks, process: &ProcessInfo, dispatch: &Submitted) -> io::Result<()> {
    let event = tracks.trace.event("UNFINISHED");
    describe_launch(event.number("Dispatch ID", dispatch.id), process, dispatch, tracks.basenames);
    tracks.point(TrackName::Unfinished, TYPE_INSTANT, tracks.trace.latest)
}

pub fn draw_activity(tracks: &mut Tracks, run: &Run, operation: &Operation<'_>) -> io::Result<()> {
    let (process, submitted) = (&run.process, operation.submitted);
    let Submitted { correlation, api, gpu, thread, label, .. } = *submitted;
    let (category, track) = match Domain::with(Rows::Operations(api)) {
        Some((_, domain)) if submitted.kind != OperationKind::COPY => {
            (domain.label, TrackName::Operations { api, gpu, queue: submitted.stream_or_queue() })
        }
        _ => ("MEM_COPIES", TrackName::Copies { thread }),
    };
    let event = tracks.trace.event(category);
    match process.kernel_of(submitted) {
        "" => event.name(process.text(submitted.operation)),
        kernel => event.name(names::title(process.text(label), kernel, tracks.basenames)).text(FULL_NAME, kernel),
    };
    event.number("Agent ID", gpu).number("Process ID", process.pid).number("Correlation ID", correlation);
    event.flows(tracks.flows.of_activity(correlation));
    if submitted.direction != Direction::UNKNOWN {
        event.text("Direction", names::direction(submitted.direction));
    }
    if submitted.bytes != 0 {
        event.number("Bytes", submitted.bytes);
    }
    tracks.draw(track, operation.span(), operation.start, operation.end)
}

fn describe_launch(event: &mut Trace, process: &ProcessInfo, submitted: &Submitted, basenames: bool) {
    let (kernel, label) = (process.kernel(submitted.kernel), process.text(submitted.label));
    event
        .name(names::title(label, &kernel.full_name, basenames))
        .text(FULL_NAME, &kernel.full_name)
        .number("Agent ID", submitted.gpu)
        .number("Queue ID", submitted.queue)
        .number("GRD", volume(submitted.grid))
        .number("WGR", volume(submitted.workgroup))
        .number("LDS", process.allocated_lds(submitted))
        .number("SCR", submitted.scratch_bytes)
        .number("Arch. VGPR", kernel.record.arch_vgprs)
        .number("Accumulation Vgpr", kernel.record.accum_vgprs)
        .number("SGPR", kernel.record.sgprs)
        .number("Wave Size", kernel.record.wave_size);
}
