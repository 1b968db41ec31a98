//! Publishes kernels, copies and fills as the records that every back end makes.

use std::sync::Mutex;

use rocprof_recorder::Recorder;
use rocprof_recorder::guest::lock;
use rocprof_records::{Api, Caveats, Completed, CounterValues, Direction, OperationKind, Queue, Submitted, Traced};
use rustc_hash::FxHashMap;

use crate::activity::Activity;
use crate::calls::call_id;
use crate::cost::Cost;
use crate::counters::{Counters, Measured};
use crate::graphs::Graphs;
use crate::order::{Caller, LaunchEvent, LaunchOrder, Untimed};

/// Under these, CUDA's table of operations is written.
pub const WITH_OPERATIONS: Traced = Traced(Traced::CUDA_API.0 | Traced::HIP_ACTIVITY.0);

#[derive(Default)]
pub struct Operations {
    pub order: LaunchOrder<Activity>,
    /// Swapped with the back end's lists, which then seldom grow: mapping and freeing memory holds up every thread.
    pub spare_launches: Vec<LaunchEvent>,
    pub spare_activities: Vec<Activity>,
    /// The process is exiting, and CUPTI may be gone.
    pub is_stopped: bool,
    pub cost: Cost,
    /// By GPU and id.
    streams: FxHashMap<(u32, u32), Stream>,
}

#[derive(Default)]
struct Stream {
    kernels: u64,
    /// The dispatches whose records were taken before they had ended, and when the last one was.
    unfinished: Vec<u64>,
    taken: u64,
}

impl Stream {
    /// CUPTI never tells of those again, but they are over once later work of their stream has started.
    fn note_start(&mut self, recorder: &Recorder, start: u64) {
        if start > self.taken {
            self.unfinished.drain(..).for_each(|id| recorder.publish(&Completed::at(id, 0, 0), &[]));
        }
    }
}

impl Untimed for Activity {
    fn untimed(untimed: u64) -> Self {
        Self { untimed, ..Self::default() }
    }
}

impl Operations {
    /// Whether the records of some kernels came without their ends.
    pub fn has_unfinished(&self) -> bool {
        self.streams.values().any(|stream| !stream.unfinished.is_empty())
    }

    /// Publishes those whose turn has come by the time `now`.
    pub fn publish(
        &mut self,
        recorder: &'static Recorder,
        graphs: &Mutex<Graphs>,
        counters: Option<&Counters>,
        now: u64,
    ) {
        self.order.release(
            now,
            |Activity { mut operation, kernel, correlation, node, start, end, untimed }, caller| {
                if untimed > 0 {
                    recorder.count_filtered(untimed);
                    return recorder.count_awaited(-(untimed as i64));
                }
                let Caller { thread, label, graph_launch, is_collecting, batch } = caller.unwrap_or_else(|| Caller {
                    is_collecting: recorder.pause.was_collecting(start),
                    ..Caller::default()
                });
                let stream = self.streams.entry((operation.gpu, operation.queue)).or_insert_with(|| {
                    recorder.publish(&Queue { gpu: operation.gpu, id: operation.queue }, &[]);
                    Stream::default()
                });
                stream.note_start(recorder, start);
                (operation.thread, operation.correlation) = (thread, call_id(recorder, correlation));
                operation.batch = batch;
                if let Some(launch @ 1..) = graph_launch {
                    (operation.graph_launch, operation.graph_node) = (launch, lock(graphs).index_of(node));
                }
                if recorder.settings.trace.has(WITH_OPERATIONS) {
                    (operation.api, operation.operation) = (Api::CUDA, recorder.text(name(&operation)));
                }
                if let Some(kernel) = kernel {
                    operation.queue_index = stream.kernels;
                    stream.kernels += 1;
                    let id = recorder.submit(is_collecting, kernel, operation.gpu, label, || operation);
                    match (id, counters.and_then(|counters| counters.take(correlation))) {
                        (Some(id), Some(Measured { start, end, values })) => {
                            recorder.publish(&CounterValues { id }, bytemuck::cast_slice(&values));
                            recorder.publish(
                                &Completed { caveats: Caveats::SERIALIZED, ..Completed::at(id, start, end) },
                                &[],
                            );
                        }
                        (Some(id), None) if end != 0 => {
                            recorder.publish(&Completed::at(id, start, end), &[]);
                            self.cost.add((node != 0).then_some(correlation), start, end);
                            if counters.is_some() && graph_launch.is_some() {
                                recorder.warn("the kernels of a CUDA graph are timed, but not counted");
                            }
                        }
                        (Some(id), None) => {
                            stream.unfinished.push(id);
                            stream.taken = rocprof_recorder::now();
                        }
                        (None, _) => {}
                    }
                } else if is_collecting && end != 0 && (operation.api != Api::NONE || operation.graph_launch != 0) {
                    recorder.report(operation, start, end);
                }
            },
        );
        recorder.count_awaited(-(self.order.take_settled() as i64));
    }
}

/// HIP's names for the same things, so that one query serves both vendors.
fn name(operation: &Submitted) -> &'static str {
    match (operation.kind, operation.direction) {
        (OperationKind::KERNEL, _) => "KernelExecution",
        (OperationKind::FILL, _) => "FillBuffer",
        (_, Direction::HOST_TO_DEVICE) => "CopyHostToDevice",
        (_, Direction::DEVICE_TO_HOST) => "CopyDeviceToHost",
        (_, Direction::DEVICE_TO_DEVICE) => "CopyDeviceToDevice",
        (_, Direction::HOST_TO_HOST) => "CopyHostToHost",
        _ => "Copy",
    }
}
