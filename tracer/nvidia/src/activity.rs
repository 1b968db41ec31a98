//! Lends CUPTI buffers, and decodes the records that come back in them.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_recorder::guest::{guard, lock};
use rocprof_recorder::{KnownKernel, Registers};
use rocprof_records::{ActivityKind, Api, ApiCall, Direction, TextId, UNKNOWN_KERNEL};
use rustc_hash::FxHashMap;

use crate::cuda::abi::{CallRecord, Handle, KernelRecord, PeerCopyRecord, Transfer, TransferRecord, kind};
use crate::cuda::threads;
use crate::injection::{Backend, backend};

/// A buffer comes back only when all its work has finished, so slow kernels get small ones, of 18 records.
const SMALL_BUFFER_BYTES: usize = 4 << 10;
/// For fast kernels, since each buffer costs the launching thread some microseconds.
const LARGE_BUFFER_BYTES: usize = 64 << 10;
/// CUDA blocks a thread that is about a thousand launches ahead, so using more than this many in one period of
/// the pump takes fast kernels.
const SMALL_BUFFERS_PER_PERIOD: usize = 64;
const WARP_SIZE: u32 = 32;

/// Something that the GPU did.
#[derive(Clone, Copy)]
pub struct Work {
    pub what: What,
    pub correlation: u32,
    /// CUPTI's id of the graph node, or 0.
    pub node: u64,
    pub gpu: u32,
    pub stream: u32,
    /// Both are 0 if it had not finished.
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Copy)]
pub enum What {
    Kernel { kernel: &'static KnownKernel, threads: u64, block: u32, shared_bytes: u32, local_bytes: u32 },
    Transfer { kind: ActivityKind, direction: Direction, bytes: u64 },
}

#[derive(Default)]
pub struct Buffers {
    /// Decoded, and waiting for the pump.
    pub work: Mutex<Vec<Work>>,
    lent_in_period: AtomicUsize,
    /// The size of the buffers that CUPTI has.
    pub lent_bytes: AtomicUsize,
    functions: Mutex<FxHashMap<u32, TextId>>,
}

impl Buffers {
    pub fn begin_period(&self) {
        self.lent_in_period.store(0, Relaxed);
    }

    fn next_size(&self) -> usize {
        let is_busy = self.lent_in_period.fetch_add(1, Relaxed) >= SMALL_BUFFERS_PER_PERIOD;
        if is_busy { LARGE_BUFFER_BYTES } else { SMALL_BUFFER_BYTES }
    }
}

pub fn start(backend: &Backend) -> Result<(), String> {
    let trace = backend.recorder.settings().trace;
    let transfers = backend.traces_transfers() || trace.graphs;
    let wanted = [
        (kind::KERNEL, trace.kernels || backend.traces_transfers()),
        (kind::COPY, transfers),
        (kind::PEER_COPY, transfers),
        (kind::FILL, transfers),
        (kind::RUNTIME_CALL, trace.cuda_api),
    ];
    let kinds: Vec<u32> = wanted.into_iter().filter_map(|(kind, wanted)| wanted.then_some(kind)).collect();
    backend.cupti.record(&kinds, lend, take_back)
}

impl Backend {
    pub fn traces_transfers(&self) -> bool {
        let trace = self.recorder.settings().trace;
        trace.cuda_api || trace.hip_activity
    }

    /// The correlation column, which is 0 unless calls are traced.
    pub fn call_id(&self, correlation: u32) -> u64 {
        if self.recorder.settings().trace.cuda_api { correlation.into() } else { 0 }
    }
}

unsafe extern "C" fn lend(buffer: &mut *mut u8, size: &mut usize, max_records: &mut usize) {
    let adaptable = backend().filter(|backend| backend.cupti.flush_ends_buffers);
    let bytes = adaptable.map_or(SMALL_BUFFER_BYTES, |backend| backend.buffers.next_size());
    // SAFETY: `calloc` has no preconditions. Given null, CUPTI drops records and counts them.
    (*buffer, *size, *max_records) = (unsafe { libc::calloc(1, bytes) }.cast(), bytes, 0);
    if let Some(backend) = backend().filter(|_| !buffer.is_null()) {
        backend.buffers.lent_bytes.fetch_add(bytes, Relaxed);
    }
}

unsafe extern "C" fn take_back(context: Handle, stream: u32, buffer: *mut u8, size: usize, bytes: usize) {
    guard(|| {
        let backend = backend()?;
        // SAFETY: CUPTI is done with the buffer, and its records are as their kinds say.
        let work = unsafe { backend.cupti.records(buffer, bytes).filter_map(|record| decode(backend, record)) };
        let work: Vec<Work> = work.collect();
        lock(&backend.buffers.work).extend(work);
        backend.buffers.lent_bytes.fetch_sub(size, Relaxed);
        count_dropped(backend, context, stream);
        Some(())
    });
    // SAFETY: it came from `lend`.
    unsafe { libc::free(buffer.cast()) };
}

pub fn count_dropped(backend: &Backend, context: Handle, stream: u32) {
    let dropped = backend.cupti.take_dropped(context, stream);
    if dropped > 0 {
        backend.recorder.count_lost_events(dropped);
        backend.recorder.warn("CUPTI dropped records for want of memory; they count as lost");
    }
}

/// A call needs no partner and no order, so it is published at once.
unsafe fn decode(backend: &Backend, record: *const u32) -> Option<Work> {
    // SAFETY: records are aligned, and begin with their kind.
    unsafe {
        match *record {
            kind::KERNEL => Some(kernel(backend, &*record.cast())),
            kind::COPY | kind::FILL => {
                let TransferRecord { transfer: common, node, .. } = &*record.cast();
                let kind = if *record == kind::FILL { ActivityKind::FILL } else { ActivityKind::COPY };
                Some(transfer(common, kind, common.correlation, *node))
            }
            kind::PEER_COPY => {
                let PeerCopyRecord { transfer: common, correlation, node, .. } = &*record.cast();
                Some(transfer(common, ActivityKind::COPY, *correlation, *node))
            }
            kind::RUNTIME_CALL => {
                publish_call(backend, &*record.cast());
                None
            }
            _ => None,
        }
    }
}

unsafe fn kernel(backend: &Backend, record: &KernelRecord) -> Work {
    // SAFETY: the name is null or a C string that CUPTI keeps.
    let symbol = (!record.name.is_null()).then(|| unsafe { CStr::from_ptr(record.name) }.to_string_lossy());
    let registers = Registers { arch_vgprs: record.registers.into(), wave_size: WARP_SIZE, ..Registers::default() };
    let kernel = backend.recorder.kernel(symbol.as_deref().unwrap_or(UNKNOWN_KERNEL), registers);
    let (threads, block) = threads(record.grid, record.block);
    let shared_bytes = record.static_shared_bytes.saturating_add(record.dynamic_shared_bytes);
    let what = What::Kernel { kernel, threads, block, shared_bytes, local_bytes: record.local_bytes_per_thread };
    let &KernelRecord { correlation, node, place, start, end, .. } = record;
    Work { what, correlation, node, gpu: place.device, stream: place.stream, start, end }
}

fn transfer(record: &Transfer, kind: ActivityKind, correlation: u32, node: u64) -> Work {
    // CUDA arrays count as device memory.
    let direction = match record.copy_kind {
        _ if kind == ActivityKind::FILL => Direction::UNKNOWN,
        1 | 3 => Direction::HOST_TO_DEVICE,
        2 | 4 => Direction::DEVICE_TO_HOST,
        5..=8 | 10 => Direction::DEVICE_TO_DEVICE,
        9 => Direction::HOST_TO_HOST,
        _ => Direction::UNKNOWN,
    };
    let &Transfer { bytes, place, start, end, .. } = record;
    let what = What::Transfer { kind, direction, bytes };
    Work { what, correlation, node, gpu: place.device, stream: place.stream, start, end }
}

fn publish_call(Backend { recorder, cupti, buffers, .. }: &Backend, record: &CallRecord) {
    let &CallRecord { function, start, end, thread, correlation, .. } = record;
    // At exit, another thread may be in a call that never returns.
    if end >= start && recorder.was_collecting(start) {
        let name = || recorder.text(&cupti.runtime_function(function));
        let function = *lock(&buffers.functions).entry(function).or_insert_with(name);
        let call =
            ApiCall { start, end, correlation: correlation.into(), api: Api::CUDA, function, thread, reserved: 0 };
        recorder.publish(&call, &[]);
    }
}
