//! The operations that CUPTI's activity records describe.

use rocprof_recorder::{KnownKernel, Recorder, Registers};
use rocprof_records::{Direction, OperationFlags, OperationKind, Submitted, UNKNOWN_KERNEL};
use rustc_hash::FxHashMap;

use crate::cuda::abi::GraphRecord;
use crate::cuda::{ActivityRecord, work_items};

const WARP_SIZE: u32 = 32;
/// `CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE`.
const PAGEABLE_MEMORY: u8 = 1;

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

/// By the address of the symbol, and the registers.
type KernelsBySymbol = FxHashMap<(usize, u16), &'static KnownKernel>;

/// An operation of which only this is known.
fn at(device: u32, stream: u32) -> Submitted {
    Submitted { gpu: device, queue: stream, stream_plus_one: stream.wrapping_add(1), ..Submitted::default() }
}

impl Activity {
    /// Those of one buffer. Records share their symbols, so an address stands for one while the buffer is read.
    pub fn all<'a>(
        recorder: &'a Recorder,
        records: impl Iterator<Item = ActivityRecord<'a>>,
    ) -> impl Iterator<Item = Self> {
        let mut known = FxHashMap::default();
        records.map(move |record| Self::new(recorder, record, &mut known))
    }

    fn new(recorder: &Recorder, record: ActivityRecord<'_>, known: &mut KernelsBySymbol) -> Self {
        match record {
            ActivityRecord::Kernel(record, symbol) => {
                let kernel = *known.entry((record.name.addr(), record.registers)).or_insert_with(|| {
                    let symbol = symbol.map_or(UNKNOWN_KERNEL.into(), |symbol| symbol.to_string_lossy());
                    let arch_vgprs = record.registers.into();
                    recorder.kernel(&symbol, Registers { arch_vgprs, wave_size: WARP_SIZE, ..Registers::default() })
                });
                let operation = Submitted {
                    kind: OperationKind::KERNEL,
                    grid: work_items(record.grid, record.block),
                    workgroup: record.block.map(|threads| threads as u16),
                    lds_bytes: record.static_shared_bytes.saturating_add(record.dynamic_shared_bytes),
                    scratch_bytes: record.local_bytes_per_thread,
                    ..at(record.place.device, record.place.stream)
                };
                let (kernel, start, end) = (Some(kernel), record.start, record.end);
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
