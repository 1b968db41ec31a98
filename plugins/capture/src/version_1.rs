//! Turns the records of a version 1 capture into today's. It had three kinds of record for what a device does.

use bytemuck::{Pod, Zeroable};
use rocprof_records::*;
use rustc_hash::FxHashMap;

const DISPATCH: u16 = 11;
const ACTIVITY: u16 = 21;
const GRAPH_NODE_TIME: u16 = 44;

#[derive(Clone, Default)]
pub struct Upgrade {
    /// Activities named their kernels by text.
    kernels: FxHashMap<TextId, u32>,
    reported: u64,
    words: Vec<u64>,
}

/// Each of the three was this many 64-bit fields, and then 32-bit ones.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Fields<const WIDE: usize>([u64; WIDE], [u32; 10]);

impl Upgrade {
    pub fn apply(&mut self, records: &[u64]) -> &[u64] {
        self.words.clear();
        for frame in frames(records) {
            match (frame.header().kind(), frame.decode()) {
                (DISPATCH, _) => dispatch(frame.body()).encode(&[], &mut self.words),
                (ACTIVITY, _) => self.activity(frame.body()),
                (GRAPH_NODE_TIME, _) => {
                    let Fields([place, start, end], [gpu, queue, ..]) = frame.body();
                    let [graph_launch, graph_node] = bytemuck::cast(place);
                    let copy = Submitted { kind: OperationKind::COPY, gpu, queue, ..Submitted::default() };
                    self.report(Submitted { graph_launch, graph_node, ..copy }, start, end);
                }
                (_, Some(Record::End(end))) => End { lost: UNCOUNTED, ..end }.encode(&[], &mut self.words),
                (_, record) => {
                    if let Some(Record::Kernel(kernel)) = record {
                        self.kernels.insert(kernel.name, kernel.id);
                    }
                    self.words.extend(frame.words());
                }
            }
        }
        &self.words
    }

    fn activity(&mut self, Fields([start, end, correlation, bytes], narrow): Fields<4>) {
        let [api, kind, operation, name, direction, gpu, queue, thread, label, _] = narrow;
        let operation = Submitted {
            kind: OperationKind(kind as u8),
            kernel: self.kernels.get(&TextId(name)).copied().unwrap_or(0),
            gpu,
            queue,
            thread,
            label: TextId(label),
            correlation,
            api: Api(api),
            operation: TextId(operation),
            bytes,
            direction: Direction(direction),
            ..Submitted::default()
        };
        self.report(operation, start, end);
    }

    /// Their rows were written as they came, and still are.
    fn report(&mut self, operation: Submitted, start: u64, end: u64) {
        let id = FIRST_REPORTED_ID + self.reported;
        self.reported += 1;
        Submitted { id, flags: OperationFlags::UNORDERED, ..operation }.encode(&[], &mut self.words);
        Completed::at(id, start, end).encode(&[], &mut self.words);
    }
}

/// Sizes were multiplied out, so all goes into the first dimension.
fn dispatch(Fields([id, grid, queue_index, signal, correlation], narrow): Fields<5>) -> Submitted {
    let [kernel, workgroup, lds_bytes, scratch_bytes, gpu, queue, thread, label, graph_launch, graph_node] = narrow;
    Submitted {
        id,
        queue_index,
        grid: [grid, 1, 1],
        workgroup: [workgroup.try_into().unwrap_or(u16::MAX), 1, 1],
        kind: OperationKind::KERNEL,
        kernel,
        lds_bytes,
        gpu,
        queue,
        thread,
        scratch_bytes,
        label: TextId(label),
        graph_launch,
        graph_node,
        signal,
        correlation,
        ..Submitted::default()
    }
}
