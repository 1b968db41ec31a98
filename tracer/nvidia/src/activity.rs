//! The buffers that CUPTI fills with activity records, and the operations that those describe.

use rocprof_recorder::{KnownKernel, Recorder, Registers, now};
use rocprof_records::{Direction, OperationFlags, OperationKind, Submitted, UNKNOWN_KERNEL};
use rustc_hash::FxHashMap;

use crate::cuda::abi::Place;
use crate::cuda::{ActivityRecord, work_items};

/// A buffer comes back only when all its work has finished, so slow kernels get small ones, of 18 records.
pub const SMALL_BUFFER_BYTES: usize = 4 << 10;
/// For fast kernels, since each buffer costs the launching thread some microseconds.
const LARGE_BUFFER_BYTES: usize = 64 << 10;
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
}

impl Buffers {
    pub fn next_size(&self) -> usize {
        if self.lent_since_flush >= SMALL_BUFFERS_PER_FLUSH { LARGE_BUFFER_BYTES } else { SMALL_BUFFER_BYTES }
    }

    pub fn lend(&mut self, address: usize, bytes: usize) {
        self.lent_since_flush += 1;
        self.lent.insert(address, (now(), bytes));
    }
}

/// A kernel, copy or fill, as far as its activity record describes it.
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
}

/// An operation of which only this is known.
fn at(Place { device, stream, .. }: Place) -> Submitted {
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
                    ..at(record.place)
                };
                let (kernel, start, end) = (Some(recorder.kernel(&symbol, registers)), record.start, record.end);
                Self { operation, kernel, correlation: record.correlation, node: record.node, start, end }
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
                let operation = Submitted { kind, flags, direction, bytes: record.bytes, ..at(record.place) };
                Self { operation, kernel: None, correlation, node, start: record.start, end: record.end }
            }
        }
    }
}
