//! rocprofv3's Perfetto trace: its categories, arguments and tracks.

use std::io;

use rocprof_plugin_api::{Destination, Report};
use rocprof_records::{MarkerKind, Traced, volume};
use rocprof_run::{ProcessInfo, Run, Span};
use rustc_hash::FxHashMap;

use super::row::{Context, Detail, Domain, Format, Kind, Row};
use crate::perfetto::{Placement, TYPE_COUNTER, TYPE_INSTANT, TYPE_SLICE_BEGIN, Trace, Track};
use crate::timeline::{self, Lanes};

pub struct Perfetto {
    destination: Destination,
    process: ProcessInfo,
    /// Started with the first row.
    timeline: Option<Timeline>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    /// Each domain has lanes of its own, which the viewer shows as one track.
    Thread(u32, usize),
    Stream(u32),
    Queue {
        gpu: u32,
        queue: u64,
    },
    Copies {
        to: u32,
        thread: u32,
    },
}

struct Timeline {
    trace: Trace,
    lanes: FxHashMap<Place, Lanes<Track>>,
    threads: FxHashMap<u32, usize>,
    /// By name.
    counter_tracks: FxHashMap<String, Track>,
    /// The owner and size of each allocation by its address, and the bytes on each node.
    allocations: FxHashMap<u64, (u32, u64)>,
    allocated: FxHashMap<u32, u64>,
}

impl Perfetto {
    pub fn new(destination: &Destination, process: &ProcessInfo) -> Self {
        Self { destination: destination.clone(), process: process.clone(), timeline: None }
    }
}

impl Format for Perfetto {
    fn row(&mut self, context: &Context, row: &Row<'_>) -> io::Result<()> {
        let timeline = match &mut self.timeline {
            Some(timeline) => timeline,
            none => {
                let sink = self.destination.trace("results", "pftrace")?;
                let trace = Trace::new(sink, &self.process, Placement::alone(&self.process));
                let (lanes, counter_tracks, allocations, allocated) = Default::default();
                let threads = FxHashMap::from_iter([(context.pid, 0)]);
                none.insert(Timeline { trace, lanes, threads, counter_tracks, allocations, allocated })
            }
        };
        if row.is_traced() && row.kind.domain != Domain::Allocation {
            timeline.draw_slice(
                context,
                row,
                self.process.traced.has(Traced::HIP_API | Traced::HSA_API | Traced::RCCL_API | Traced::OMPT),
            )?;
        }
        timeline.draw_counters(context, row)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.timeline.as_mut().map_or(Ok(()), |timeline| timeline.trace.sink.flush())
    }

    fn finish(&mut self, _: &Context, run: &Run) -> io::Result<Report> {
        let Some(Timeline { trace, .. }) = &mut self.timeline else { return Ok(Report::default()) };
        for (name, value) in timeline::opening_facts(&run.process).into_iter().chain(timeline::closing_facts(run)) {
            trace.metadata(&format!("rocprof-rs.{name}"), &value);
        }
        trace.finish().map(Report::of_files)
    }
}

impl Timeline {
    fn draw_slice(&mut self, context: &Context, row: &Row<'_>, has_flows: bool) -> io::Result<()> {
        describe(self.trace.event(row.kind.domain.key()), context, row);
        self.trace.flows(has_flows.then_some(row.correlation));
        let place = match row.detail {
            Detail::Call(_) | Detail::Marker(_) => Place::Thread(row.thread, row.kind.domain as usize),
            Detail::Dispatch(it) if context.dialect.group_by_queue => {
                Place::Queue { gpu: it.submitted.gpu, queue: it.queue }
            }
            Detail::Copy { to, .. } if context.dialect.group_by_queue => Place::Copies { to, thread: row.thread },
            _ => Place::Stream(row.stream),
        };
        let (latest, lanes) = (self.trace.latest, self.lanes.entry(place).or_default());
        let (track, span) = lanes.place(Span::new(row.start, row.end), latest, |_| {
            let count = self.threads.len();
            let mut index = |thread| *self.threads.entry(thread).or_insert(count);
            self.trace.track(
                &match place {
                    Place::Thread(thread, _) => format!("THREAD {} ({thread})", index(thread)),
                    Place::Stream(stream) => format!("STREAM [\" {stream} \"] "),
                    Place::Queue { gpu, queue } => {
                        format!("COMPUTE {} QUEUE [{}] GPU", agent(context, gpu).0, queue - 1)
                    }
                    Place::Copies { to, thread } => {
                        let (name, kind) = agent(context, to);
                        format!("COPY to {} THREAD [{}] ({kind})", name.to_uppercase(), index(thread))
                    }
                },
                false,
            )
        });
        match row.detail {
            Detail::Marker(MarkerKind::MARK) => self.trace.emit(track, TYPE_INSTANT, span.start, None),
            _ => self.trace.emit(track, TYPE_SLICE_BEGIN, span.start, Some(span.end)),
        }
    }

    fn draw_counters(&mut self, context: &Context, row: &Row<'_>) -> io::Result<()> {
        let pulse = |value| [(row.start, value), (row.end, 0.0)];
        match row.detail {
            Detail::Dispatch(dispatch) => dispatch.counters.iter().try_for_each(|counter| {
                let name = format!("{} PMC {}", agent(context, dispatch.submitted.gpu).0, counter.name);
                self.plot(name, &pulse(counter.value))
            }),
            Detail::Copy { to, bytes, .. } => {
                let (name, kind) = agent(context, to);
                self.plot(format!("COPY BYTES to {name} ({kind})"), &pulse(bytes as f64))
            }
            Detail::Allocation { owner, address, bytes } => {
                let freed = if owner.is_none() { self.allocations.remove(&address) } else { None };
                self.allocations.extend(owner.map(|node| (address, (node, bytes))));
                let Some(node) = owner.or(freed.map(|(node, _)| node)) else { return Ok(()) };
                let held = self.allocated.entry(node).or_default();
                *held = held.saturating_add(bytes).saturating_sub(freed.map_or(0, |(_, bytes)| bytes));
                let ((name, kind), held) = (agent(context, node), *held as f64);
                self.plot(format!("ALLOCATE BYTES on {name} ({kind})"), &[(row.end, held)])
            }
            Detail::Call(_) | Detail::Marker(_) => Ok(()),
        }
    }

    fn plot(&mut self, name: String, points: &[(u64, f64)]) -> io::Result<()> {
        let track = *self.counter_tracks.entry(name).or_insert_with_key(|name| self.trace.track(name, true));
        points.iter().try_for_each(|&(time, value)| self.trace.value(value).emit(track, TYPE_COUNTER, time, None))
    }
}

/// What track names call a node, and its type.
fn agent(context: &Context, node: u32) -> (String, &'static str) {
    let (word, number) = context.agents.label(node, context.dialect.agent_index);
    (format!("{word} [{number}]"), context.agents.get(node).map_or("GPU", |agent| agent.type_name()))
}

fn describe(event: &mut Trace, context: &Context, row: &Row<'_>) {
    if row.kind == Kind::MARKER {
        event.unique_name(row.name)
    } else {
        event.name(row.name)
    };
    event.number("begin_ns", row.start).number("end_ns", row.end);
    event.number("delta_ns", row.duration()).number("kind", row.kind.number).number("tid", row.thread);
    event.number("corr_id", row.correlation);
    if matches!(row.kind.domain, Domain::Hip | Domain::Kernel | Domain::Copy) {
        event.number("stream_ID", row.stream);
    }
    let label = |node| context.agent_label(node).replace(' ', "-");
    let Detail::Dispatch(dispatch) = row.detail else {
        let operation = row.kind.operations().iter().position(|name| *name == row.operation);
        event.number("operation", operation.unwrap_or(0) as u64).number("ancestor_id", 0_u8);
        if let Detail::Call(arguments) = row.detail {
            event.values(arguments);
        }
        if let Detail::Copy { from, to, bytes } = row.detail {
            event.text("src_agent", &label(from)).text("dst_agent", &label(to)).number("copy_bytes", bytes);
        }
        return;
    };
    let (submitted, kernel) = (dispatch.submitted, dispatch.kernel.record);
    event
        .text("agent", &label(submitted.gpu))
        .text("agent_type", "GPU")
        .number("queue", dispatch.queue - 1)
        .number("kernel_id", submitted.kernel)
        .number("Scratch_Size", submitted.scratch_bytes)
        .number("LDS_Block_Size", submitted.lds_bytes)
        .number("VGPR_Count", kernel.arch_vgprs)
        .number("Accum_VGPR_Count", kernel.accum_vgprs)
        .number("SGPR_Count", kernel.sgprs)
        .number("workgroup_size", volume(submitted.workgroup))
        .number("grid_size", volume(submitted.grid));
    for counter in dispatch.counters {
        event.fraction(counter.name, counter.value);
    }
}
