//! The buffers that CUPTI fills with activity records, and the operations that those describe.

use rocprof_recorder::{KnownKernel, Recorder, Registers, now};
use rocprof_records::{Direction, OperationFlags, OperationKind, Submitted, UNKNOWN_KERNEL};
use rustc_hash::FxHashMap;

use crate::cuda::abi::GraphRecord;
use crate::cuda::{ActivityRecord, work_items};

/// A buffer comes back only when all its work has finished, so slow kernels get small ones, of 18 records.
pub const SMALL_BUFFER_BYTES: usize = 4 << 10;
/// For fast kernels, since each buffer costs the launching thread some microseconds.
const LARGE_BUFFER_BYTES: usize = 64 << 10;
/// For the fast nodes of graphs, since a launch is slowed while CUPTI completes an earlier buffer. These are used
/// again, which spares the launching thread their page faults.
const GRAPH_BUFFER_BYTES: usize = 4 << 20;
const SPARE_BUFFERS: usize = 4;
/// CUDA blocks a thread that is about a thousand launches ahead, so only fast kernels fill more between two flushes.
const SMALL_BUFFERS_PER_FLUSH: usize = 64;
const WARP_SIZE: u32 = 32;
/// `CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE`.
const PAGEABLE_MEMORY: u8 = 1;

#[derive(Default)]
pub struct Buffers {
    /// What has come back since the last flush.
    pub activities: Vec<Activity>,
    pub lent_since_flush: usize,
    /// The buffers that CUPTI has, by address: when each was lent, and its size.
    pub lent: FxHashMap<usize, (u64, usize)>,
    /// The addresses of zeroed buffers for graphs.
    pub spare: Vec<usize>,
}

impl Buffers {
    /// The size of the next buffer to lend, and the address of a spare one if there is any.
    pub fn next(&mut self, is_for_graph: bool) -> (usize, Option<usize>) {
        match self.lent_since_flush {
            ..SMALL_BUFFERS_PER_FLUSH => (SMALL_BUFFER_BYTES, None),
            // Few are out at once, or a long kernel would soon keep back more memory than is allowed.
            _ if is_for_graph && self.lent.values().filter(|it| it.1 == GRAPH_BUFFER_BYTES).count() < SPARE_BUFFERS => {
                (GRAPH_BUFFER_BYTES, self.spare.pop())
            }
            _ => (LARGE_BUFFER_BYTES, None),
        }
    }

    /// Whether to keep a buffer of this size that has come back.
    pub fn wants(&self, bytes: usize) -> bool {
        bytes == GRAPH_BUFFER_BYTES && self.spare.len() < SPARE_BUFFERS
    }

    pub fn lend(&mut self, address: usize, bytes: usize) {
        self.lent_since_flush += 1;
        self.lent.insert(address, (now(), bytes));
    }
}

/// A kernel, whole graph, copy or fill, as far as its activity record describes it.
#[derive(Default)]
pub struct Activity {
    pub operation: Submitted,
    pub kernel: Option<&'static KnownKernel>,
    pub correlation: u32,
    /// CUPTI's id of the graph node, or 0.
    pub node: u64,
    /// Both are 0 if it had not finished.
    pub start: u64,
    pub end: u64,
    /// If not 0, it only stands for this many kernels that CUPTI did not time.
    pub untimed: u64,
}

/// An operation of which only this is known.
fn at(device: u32, stream: u32) -> Submitted {
    Submitted { gpu: device, queue: stream, stream_plus_one: stream.wrapping_add(1), ..Submitted::default() }
}

impl Activity {
    pub fn new(recorder: &Recorder, record: ActivityRecord<'_>) -> Self {
        match record {
            ActivityRecord::Kernel(record, symbol) => {
                let symbol = symbol.map_or(UNKNOWN_KERNEL.into(), |symbol| symbol.to_string_lossy());
                let registers =
                    Registers { arch_vgprs: record.registers.into(), wave_size: WARP_SIZE, ..Registers::default() };
                let operation = Submitted {
                    kind: OperationKind::KERNEL,
                    grid: work_items(record.grid, record.block),
                    workgroup: record.block.map(|threads| threads as u16),
                    lds_bytes: record.static_shared_bytes.saturating_add(record.dynamic_shared_bytes),
                    scratch_bytes: record.local_bytes_per_thread,
                    ..at(record.place.device, record.place.stream)
                };
                let (kernel, start, end) = (Some(recorder.kernel(&symbol, registers)), record.start, record.end);
                Self { operation, kernel, correlation: record.correlation, node: record.node, start, end, untimed: 0 }
            }
            ActivityRecord::Graph(&GraphRecord { correlation, start, end, device, graph, stream, .. }) => {
                let kernel = Some(recorder.kernel(&format!("Graph {graph}"), Registers::default()));
                let operation = Submitted { kind: OperationKind::KERNEL, ..at(device, stream) };
                Self { operation, kernel, correlation, start, end, ..Self::default() }
            }
            ActivityRecord::Transfer { record, is_fill, correlation, node } => {
                // CUDA arrays count as device memory.
                let (kind, direction) = match record.copy_kind {
                    _ if is_fill => (OperationKind::FILL, Direction::UNKNOWN),
                    1 | 3 => (OperationKind::COPY, Direction::HOST_TO_DEVICE),
                    2 | 4 => (OperationKind::COPY, Direction::DEVICE_TO_HOST),
                    5..=8 | 10 => (OperationKind::COPY, Direction::DEVICE_TO_DEVICE),
                    9 => (OperationKind::COPY, Direction::HOST_TO_HOST),
                    _ => (OperationKind::COPY, Direction::UNKNOWN),
                };
                let is_pageable = !is_fill && record.memory_kinds.contains(&PAGEABLE_MEMORY);
                let flags = OperationFlags::NONE.with(OperationFlags::PAGEABLE, is_pageable);
                let operation = Submitted {
                    kind,
                    flags,
                    direction,
                    bytes: record.bytes,
                    ..at(record.place.device, record.place.stream)
                };
                Self { operation, kernel: None, correlation, node, start: record.start, end: record.end, untimed: 0 }
            }
        }
    }
}
