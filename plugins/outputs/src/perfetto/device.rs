//! Kernels with their counters, copies, and the memory that the program holds.

use std::io;

use rocprof_graph::Arrows;
use rocprof_records::{Caveats, Direction, OperationKind, Submitted, volume};
use rocprof_run::{Operation, ProcessInfo, Run, names};
use rocprof_settings::{Domain, Rows};
use rustc_hash::FxHashMap;

use super::graphs::describe_node;
use super::trace::{Description, Trace, Track};
use super::tracks::{TrackName, Tracks};
use crate::launch_cache::LaunchCache;

/// Keeps the arrows along a graph's edges apart from those that lead from calls to their work.
const GRAPH_ARROW: u64 = 1 << 43;

#[derive(Default)]
pub struct Device {
    basenames: bool,
    launches: LaunchCache,
    arrows: Arrows,
    /// By GPU, XCC row and column.
    counter_tracks: FxHashMap<(u32, usize, usize), Track>,
    memory_tracks: FxHashMap<u32, Track>,
}

impl Device {
    pub fn new(basenames: bool) -> Self {
        Self { basenames, ..Self::default() }
    }

    #[inline]
    pub fn draw_dispatch(&mut self, tracks: &mut Tracks, run: &Run, dispatch: &Operation<'_>) -> io::Result<()> {
        let (process, submitted) = (&run.process, dispatch.submitted);
        let launch = self.launches.get(submitted, |fields| {
            describe_launch(tracks.trace.describe(fields).category("KERNELS"), process, submitted, self.basenames);
        });
        launch.clone_into(&mut tracks.fields);
        let flow = tracks.flows.of_dispatch(submitted);
        let mut event = tracks.describe();
        event.number("Dispatch ID", submitted.id).number("Signal", submitted.signal);
        if submitted.correlation != 0 {
            event.number("Correlation ID", submitted.correlation).flows(flow);
        }
        if submitted.graph_launch != 0 {
            describe_node(&mut event, submitted);
            event.flows(self.arrows.at(&run.graphs, submitted).map(|arrow| GRAPH_ARROW | arrow));
        }
        if dispatch.caveats != Caveats::NONE {
            event.text("Caveats", &names::caveats(dispatch.caveats));
        }
        let track = TrackName::Kernels { gpu: submitted.gpu, queue: submitted.queue };
        tracks.draw(track, dispatch.span(), dispatch.start, dispatch.end)?;
        self.draw_counters(&mut tracks.trace, process, dispatch)
    }

    pub fn draw_unfinished(&self, tracks: &mut Tracks, process: &ProcessInfo, dispatch: &Submitted) -> io::Result<()> {
        let mut event = tracks.event("UNFINISHED");
        describe_launch(event.number("Dispatch ID", dispatch.id), process, dispatch, self.basenames);
        tracks.mark(TrackName::Unfinished, tracks.trace.latest())
    }

    pub fn draw_activity(&self, tracks: &mut Tracks, run: &Run, operation: &Operation<'_>) -> io::Result<()> {
        let (process, submitted @ &Submitted { correlation, api, gpu, thread, .. }) =
            (&run.process, operation.submitted);
        let (category, track) = match Domain::with(Rows::Operations(api)) {
            Some((_, domain)) if submitted.kind != OperationKind::COPY => {
                (domain.label, TrackName::Operations { api, gpu, queue: submitted.stream_or_queue() })
            }
            _ => ("MEM_COPIES", TrackName::Copies { thread }),
        };
        let flow = tracks.flows.of_activity(correlation);
        let mut event = tracks.event(category);
        match process.kernel_of(submitted) {
            "" => event.name(process.text(submitted.operation)),
            kernel => event
                .name(names::title(process.text(submitted.label), kernel, self.basenames))
                .text("Full Kernel Name", kernel),
        };
        event.number("Agent ID", gpu).number("Process ID", process.pid).number("Correlation ID", correlation);
        event.flows(flow);
        if submitted.direction != Direction::UNKNOWN {
            event.text("Direction", names::direction(submitted.direction));
        }
        if submitted.bytes != 0 {
            event.number("Bytes", submitted.bytes);
        }
        tracks.draw(track, operation.span(), operation.start, operation.end)
    }

    pub fn draw_memory(&mut self, trace: &mut Trace, device: u32, time: u64, bytes: u64) -> io::Result<()> {
        let new = || trace.counter_track(&format!("Device {device} Memory (bytes)"));
        let track = *self.memory_tracks.entry(device).or_insert_with(new);
        trace.counter(track, time, bytes as f64)
    }

    fn draw_counters(&mut self, trace: &mut Trace, process: &ProcessInfo, dispatch: &Operation<'_>) -> io::Result<()> {
        let Some(span) = dispatch.span().filter(|_| !dispatch.counters.is_empty()) else { return Ok(()) };
        let gpu = dispatch.submitted.gpu;
        for row in 0..dispatch.rows {
            let values = process.counter_columns.iter().zip(dispatch.counter_row(row)).enumerate();
            for (column, (name, &value)) in values.filter(|(_, (_, value))| !value.is_nan()) {
                let track = *self.counter_tracks.entry((gpu, row, column)).or_insert_with(|| {
                    let xcc = if dispatch.rows > 1 { format!(" XCC {row}") } else { String::new() };
                    trace.counter_track(&format!("Dev {gpu} Counter {name}{xcc}"))
                });
                trace.counter(track, span.start, value)?;
                trace.counter(track, span.end, 0.0)?;
            }
        }
        Ok(())
    }
}

fn describe_launch(event: &mut Description<'_>, process: &ProcessInfo, submitted: &Submitted, basenames: bool) {
    let (kernel, label) = (process.kernel(submitted.kernel), process.text(submitted.label));
    event
        .name(names::title(label, &kernel.full_name, basenames))
        .text("Full Kernel Name", &kernel.full_name)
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
