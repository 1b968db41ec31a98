//! Publishes one piece of the GPU's work as the records that every back end makes.

use rocprof_recorder::guest::lock;
use rocprof_records::{
    Activity, ActivityKind, Api, Caveats, Completed, Direction, GraphNodeTime, Queue, Submitted, TextId,
};
use rustc_hash::FxHashMap;

use crate::activity::{What, Work};
use crate::injection::Backend;
use crate::ledger::Launch;

#[derive(Default)]
pub struct Rows {
    /// How many kernels each GPU's streams have run.
    streams: FxHashMap<(u32, u32), u64>,
}

impl Rows {
    pub fn publish(&mut self, backend: &Backend, work: &Work, launch: Option<Launch>) {
        let (recorder, &Work { gpu, stream: queue, start, end, .. }) = (backend.recorder, work);
        let launch =
            launch.unwrap_or_else(|| Launch { collected: recorder.was_collecting(start), ..Launch::default() });
        let kernels_before = self.streams.entry((gpu, queue)).or_insert_with(|| {
            recorder.publish(&Queue { gpu, id: queue }, &[]);
            0
        });
        let (correlation, thread) = (backend.call_id(work.correlation), launch.thread);
        let graph_launch = launch.graph_launch.unwrap_or_default();
        let graph_node = if graph_launch == 0 { 0 } else { lock(&backend.graphs).index_of(work.node) };
        let activity = Activity { start, end, correlation, api: Api::CUDA, gpu, queue, thread, ..Activity::default() };
        let activity = match work.what {
            What::Kernel { kernel, threads, block, shared_bytes, local_bytes } => {
                let submitted = Submitted {
                    grid: threads,
                    workgroup: block,
                    lds_bytes: shared_bytes,
                    scratch_bytes: local_bytes,
                    queue_index: std::mem::replace(kernels_before, *kernels_before + 1),
                    correlation,
                    gpu,
                    queue,
                    thread,
                    graph_launch,
                    graph_node,
                    ..Submitted::default()
                };
                if recorder.settings().trace.kernels {
                    let id = recorder.submit_late(launch.collected, kernel, gpu, launch.label, || submitted);
                    if let Some(id) = id.filter(|_| end != 0) {
                        let caveats = Caveats::NONE.with(Caveats::BAD_TIMES, start == 0 || end < start);
                        recorder.publish(&Completed { id, start, end, caveats, reserved: 0 }, &[]);
                    }
                    return;
                }
                if !recorder.selects_work(kernel, gpu, launch.label) {
                    return;
                }
                Activity { kind: ActivityKind::KERNEL, kernel_name: kernel.name_id, label: launch.label, ..activity }
            }
            What::Transfer { kind, direction, bytes } => {
                if graph_launch != 0 && end != 0 {
                    let time = GraphNodeTime { launch: graph_launch, node: graph_node, start, end, gpu, queue };
                    recorder.publish(&time, &[]);
                }
                Activity { kind, direction, bytes, ..activity }
            }
        };
        if backend.traces_transfers() && launch.collected && end != 0 {
            recorder.publish(&Activity { operation: operation(backend, &activity), ..activity }, &[]);
        }
    }
}

/// HIP's names for the same things, so that one query serves both vendors.
fn operation(backend: &Backend, activity: &Activity) -> TextId {
    backend.recorder.text(match (activity.kind, activity.direction) {
        (ActivityKind::KERNEL, _) => "KernelExecution",
        (ActivityKind::FILL, _) => "FillBuffer",
        (_, Direction::HOST_TO_DEVICE) => "CopyHostToDevice",
        (_, Direction::DEVICE_TO_HOST) => "CopyDeviceToHost",
        (_, Direction::DEVICE_TO_DEVICE) => "CopyDeviceToDevice",
        (_, Direction::HOST_TO_HOST) => "CopyHostToHost",
        _ => "Copy",
    })
}
