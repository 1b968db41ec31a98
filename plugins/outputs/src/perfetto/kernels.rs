//! Dispatches and their counters.

use std::io;

use rocprof_plugin_api::{Dispatch, ProcessInfo};
use rocprof_records::{Caveats, Submitted};
use rustc_hash::FxHashMap;

use super::{Description, Perfetto, Track, TrackName};
use crate::launch_cache::LaunchCache;
use crate::names;
use crate::timeline::Span;

#[derive(Default)]
pub struct State {
    launches: LaunchCache,
    /// By GPU, XCC row and column.
    counter_tracks: FxHashMap<(u32, usize, usize), Track>,
}

impl Perfetto {
    #[inline]
    pub(super) fn draw_dispatch(&mut self, process: &ProcessInfo, dispatch: &Dispatch<'_>) -> io::Result<()> {
        let submitted = dispatch.submitted;
        let launch = self.kernels.launches.get(submitted, |fields| {
            describe_launch(self.trace.describe(fields).category("KERNELS"), process, submitted, self.basenames);
        });
        launch.clone_into(&mut self.fields);
        let mut event = self.trace.describe(&mut self.fields);
        event.number("Dispatch ID", submitted.id).number("Signal", submitted.signal);
        if submitted.correlation != 0 {
            event.number("Correlation ID", submitted.correlation).flows(self.flows.of_dispatch(submitted));
        }
        if submitted.graph_launch != 0 {
            self.graphs.describe(&mut event, submitted);
        }
        if dispatch.caveats != Caveats::NONE {
            event.text("Caveats", &names::caveats(dispatch.caveats));
        }
        let span = Span::of(dispatch);
        self.draw(
            TrackName::Kernels { gpu: submitted.gpu, queue: submitted.queue },
            span,
            dispatch.start,
            dispatch.end,
        )?;
        match span {
            Some(span) if !dispatch.counters.is_empty() => self.draw_counters(process, dispatch, span),
            _ => Ok(()),
        }
    }

    pub(super) fn draw_unfinished(&mut self, process: &ProcessInfo, submitted: &Submitted) -> io::Result<()> {
        let basenames = self.basenames;
        describe_launch(self.event("UNFINISHED").number("Dispatch ID", submitted.id), process, submitted, basenames);
        self.mark(TrackName::Unfinished, self.trace.latest())
    }

    fn draw_counters(&mut self, process: &ProcessInfo, dispatch: &Dispatch<'_>, span: Span) -> io::Result<()> {
        let gpu = dispatch.submitted.gpu;
        for row in 0..dispatch.rows {
            let values = process.counter_columns.iter().zip(dispatch.counter_row(row)).enumerate();
            for (column, (name, &value)) in values.filter(|(_, (_, value))| !value.is_nan()) {
                let track = *self.kernels.counter_tracks.entry((gpu, row, column)).or_insert_with(|| {
                    let xcc = if dispatch.rows > 1 { format!(" XCC {row}") } else { String::new() };
                    self.trace.counter_track(&format!("Dev {gpu} Counter {name}{xcc}"))
                });
                self.trace.counter(track, span.start, value)?;
                self.trace.counter(track, span.end, 0.0)?;
            }
        }
        Ok(())
    }
}

fn describe_launch(event: &mut Description<'_>, process: &ProcessInfo, submitted: &Submitted, basenames: bool) {
    let (kernel, label) = (process.kernel(submitted.kernel), process.text(submitted.label));
    event
        .name(names::title(label, &kernel.name, basenames))
        .text("Full Kernel Name", &kernel.name)
        .number("Agent ID", submitted.gpu)
        .number("Queue ID", submitted.queue)
        .number("GRD", submitted.grid)
        .number("WGR", submitted.workgroup)
        .number("LDS", submitted.lds_bytes)
        .number("SCR", submitted.scratch_bytes)
        .number("Arch. VGPR", kernel.record.arch_vgprs)
        .number("Accumulation Vgpr", kernel.record.accum_vgprs)
        .number("SGPR", kernel.record.sgprs)
        .number("Wave Size", kernel.record.wave_size);
}
