//! `--hip-trace`: the kernels, copies and fills that HIP reports once they have run.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::time::{Duration, Instant};

use rocprof_recorder::guest::lock;
use rocprof_recorder::library::Library;
use rocprof_recorder::{KnownKernel, Registers, context};
use rocprof_records::{Api, Direction, OperationKind, Submitted, TextId, UNKNOWN_KERNEL};

use super::functions::Arguments;
use super::{Hip, exports};
use crate::agents::Gpu;
use crate::copies::{direction, is_pinned};
use crate::loading::backend;

/// How many calls can be made between one and the report of its work.
const ORIGINS: usize = 1 << 17;
/// HIP reports from a thread of its own, which can lag behind the program's last wait.
const EXIT_PATIENCE: Duration = Duration::from_millis(100);

/// `activity_record_t`.
#[repr(C)]
pub struct Report {
    domain: u32,
    /// An OpenCL command type.
    command: u32,
    operation: u32,
    ticket: u64,
    start: u64,
    end: u64,
    device: u32,
    queue: u64,
    bytes_or_kernel_name: u64,
}

/// What a report leaves out, taken from the call that caused the work.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    /// `None` if recording was paused.
    pub correlation: Option<u64>,
    pub(super) thread: u32,
    pub(super) label: TextId,
    pub(super) stream_plus_one: u32,
    pub(super) bytes: u64,
    pub(super) direction: Direction,
    pub(super) kernel: Option<&'static KnownKernel>,
}

impl Origin {
    pub fn outside_calls() -> Self {
        let is_collecting = rocprof_recorder::get().is_some_and(|recorder| recorder.pause.is_collecting());
        Self { correlation: is_collecting.then_some(0), ..Self::default() }
    }
}

/// Where a function's arguments say what it does, in words.
#[derive(Clone, Copy)]
pub enum Operands {
    /// The destination comes first.
    Copy {
        source: usize,
        extents: &'static [usize],
    },
    Fill {
        extents: &'static [usize],
        unit: u64,
    },
    /// A kernel's host function comes first.
    Launch,
    /// A `hipFunction_t` comes first.
    ModuleLaunch,
}

impl Operands {
    pub fn of(function: &str) -> Option<Self> {
        Some(match function.trim_end_matches("Async") {
            "hipMemcpy"
            | "hipMemcpyWithStream"
            | "hipMemcpyHtoD"
            | "hipMemcpyDtoH"
            | "hipMemcpyDtoD"
            | "hipMemcpyToSymbol"
            | "hipMemcpyFromSymbol" => Self::Copy { source: 1, extents: &[2] },
            "hipMemcpyPeer" => Self::Copy { source: 2, extents: &[4] },
            "hipMemcpy2D" => Self::Copy { source: 2, extents: &[4, 5] },
            "hipMemset" | "hipMemsetD8" => Self::Fill { extents: &[2], unit: 1 },
            "hipMemsetD16" => Self::Fill { extents: &[2], unit: 2 },
            "hipMemsetD32" => Self::Fill { extents: &[2], unit: 4 },
            "hipMemset2D" => Self::Fill { extents: &[3, 4], unit: 1 },
            "hipLaunchKernel" | "hipExtLaunchKernel" | "hipLaunchCooperativeKernel" => Self::Launch,
            "hipModuleLaunchKernel" | "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel" => Self::ModuleLaunch,
            _ => return None,
        })
    }
}

pub struct Reports {
    /// Whether the thread that launches a kernel also writes its packet.
    pub is_direct: bool,
    /// By ticket: the id that HIP carries from a call to its reports.
    origins: Vec<Mutex<(u64, Origin)>>,
    tickets: AtomicU64,
    /// Reports that HIP has promised and not made. ROCm 5.3 to 6.3 promise nothing.
    expected: AtomicI64,
    has_waited: AtomicBool,
    command_name: Option<extern "C" fn(u32) -> *const c_char>,
    /// Only in ROCm 5.2, whose reports name no kernel.
    kernel_names: Option<KernelNames>,
    /// Before ROCm 5.5, reports give a device's index in HIP instead of its node.
    devices_are_indices: bool,
}

struct KernelNames {
    by_host_function: extern "C" fn(u64, u64) -> *const c_char,
    by_handle: extern "C" fn(u64) -> *const c_char,
}

impl Reports {
    pub fn new(library: &Library) -> Self {
        // SAFETY: those are their types.
        unsafe {
            let kernel_names = || {
                let by_host_function = library.function(c"hipKernelNameRefByPtr")?;
                Some(KernelNames { by_host_function, by_handle: library.function(c"hipKernelNameRef")? })
            };
            Self {
                is_direct: std::env::var("AMD_DIRECT_DISPATCH").map_or(true, |it| it != "0"),
                origins: (0..ORIGINS).map(|_| Mutex::new((u64::MAX, Origin::default()))).collect(),
                tickets: AtomicU64::new(1),
                expected: AtomicI64::new(0),
                has_waited: AtomicBool::new(false),
                command_name: library.function(c"hipGetCmdName"),
                kernel_names: kernel_names().filter(|_| !exports(library, c"hipRegisterTracerCallback")),
                devices_are_indices: !exports(library, c"hipGraphAddMemAllocNode"),
            }
        }
    }

    pub fn next_ticket(&self) -> u64 {
        self.tickets.fetch_add(1, Relaxed)
    }

    /// # Safety
    /// `arguments` must be those of a call with these `operands`.
    pub unsafe fn describe(&self, hip: &Hip, operands: Option<Operands>, arguments: Arguments) -> Origin {
        let context::Context { thread, label, stream_plus_one, .. } = context::current();
        let mut origin = Origin { thread, label, stream_plus_one, ..Origin::default() };
        // SAFETY: passed on from the caller. HIP's names are C strings.
        unsafe {
            match (operands, &self.kernel_names) {
                (Some(Operands::Copy { source, extents }), _) => {
                    let is_host = |index| is_pinned(backend(), arguments.word(index));
                    (origin.bytes, origin.direction) =
                        (arguments.product(extents), direction(is_host(source), is_host(0)));
                }
                (Some(Operands::Fill { extents, unit }), _) => {
                    origin.bytes = arguments.product(extents).saturating_mul(unit);
                }
                (Some(Operands::Launch), Some(names)) => {
                    origin.kernel = kernel(hip, (names.by_host_function)(arguments.word(0), 0));
                }
                (Some(Operands::ModuleLaunch), Some(names)) if arguments.word(0) != 0 => {
                    origin.kernel = kernel(hip, (names.by_handle)(arguments.word(0)));
                }
                _ => {}
            }
        }
        origin
    }

    pub fn remember(&self, ticket: u64, origin: Origin) {
        *lock(&self.origins[ticket as usize % ORIGINS]) = (ticket, origin);
    }

    pub fn expect(&self) {
        self.expected.fetch_add(1, Relaxed);
    }

    /// Waits briefly for the reports that were promised.
    pub fn wait(&self, hip: &Hip) {
        let deadline = Instant::now() + EXIT_PATIENCE;
        while self.expected.load(Relaxed) > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        // The first wait is among the program's exit handlers, and a later one may still wait for the GPU.
        if self.has_waited.swap(true, Relaxed) && self.expected.load(Relaxed) > 0 {
            hip.recorder.warn("HIP had not reported its last operations by the exit, since nothing waited for them");
        }
    }

    /// # Safety
    /// `report` must be HIP's.
    pub unsafe fn publish(&self, hip: &Hip, report: &Report) {
        // SAFETY: passed on from the caller.
        if let Some(activity) = unsafe { self.complete(hip, report) } {
            hip.recorder.report(activity, report.start, report.end);
        }
        self.expected.fetch_sub(1, Relaxed);
    }

    /// `None` for work that a filter or a pause leaves out.
    unsafe fn complete(&self, hip: &Hip, report: &Report) -> Option<Submitted> {
        let (origin, gpu) = (self.origin(hip, report.ticket), self.gpu(report.device));
        let (kind, reported_direction) = classify(report.command);
        // SAFETY: HIP answers any command with a string constant.
        let operation = self.command_name.map(|name| unsafe { CStr::from_ptr(name(report.command)) }.to_string_lossy());
        let mut activity = Submitted {
            stream_plus_one: origin.stream_plus_one,
            correlation: origin.correlation?,
            api: Api::HIP,
            kind,
            operation: hip.recorder.text(&operation.unwrap_or_default()),
            gpu: gpu.map_or(report.device, |gpu| gpu.node),
            queue: report.queue as u32,
            thread: origin.thread,
            ..Submitted::default()
        };
        if kind == OperationKind::KERNEL {
            if self.is_direct {
                return None;
            }
            // SAFETY: a kernel's report holds null or its name.
            let kernel = unsafe { kernel(hip, report.bytes_or_kernel_name as *const c_char) }.or(origin.kernel);
            let kernel = kernel.unwrap_or_else(|| hip.recorder.kernel(UNKNOWN_KERNEL, Registers::default()));
            (activity.kernel, activity.label) = (kernel.id, origin.label);
            return hip.recorder.selects(kernel, gpu.map_or(0, |gpu| gpu.ordinal), origin.label).then_some(activity);
        }
        if kind != OperationKind::OTHER {
            activity.bytes = if report.bytes_or_kernel_name == 0 { origin.bytes } else { report.bytes_or_kernel_name };
            // HIP calls a copy device-to-device whenever it allocated or registered both ends, even on the host.
            let is_doubtful =
                reported_direction == Direction::DEVICE_TO_DEVICE && origin.direction != Direction::UNKNOWN;
            activity.direction = if is_doubtful { origin.direction } else { reported_direction };
        }
        Some(activity)
    }

    fn origin(&self, hip: &Hip, ticket: u64) -> Origin {
        let (held, origin) = *lock(&self.origins[ticket as usize % ORIGINS]);
        if held == ticket {
            return origin;
        }
        if ticket != 0 {
            hip.recorder.warn(&format!("HIP reported some work over {ORIGINS} calls late, so its Correlation_ID is 0"));
        }
        Origin::outside_calls()
    }

    fn gpu(&self, device: u32) -> Option<Gpu> {
        let gpus = &backend().agents.gpus;
        if !self.devices_are_indices {
            return gpus.iter().copied().find(|gpu| gpu.node == device);
        }
        static VISIBLE: std::sync::LazyLock<Vec<usize>> = std::sync::LazyLock::new(|| {
            let list = std::env::var("HIP_VISIBLE_DEVICES").or_else(|_| std::env::var("CUDA_VISIBLE_DEVICES"));
            list.unwrap_or_default().split(',').map_while(|ordinal| ordinal.trim().parse().ok()).collect()
        });
        gpus.get(VISIBLE.get(device as usize).copied().unwrap_or(device as usize)).copied()
    }
}

unsafe fn kernel(hip: &Hip, symbol: *const c_char) -> Option<&'static KnownKernel> {
    // SAFETY: the callers pass null or a C string.
    let symbol = (!symbol.is_null()).then(|| unsafe { CStr::from_ptr(symbol) })?;
    Some(hip.recorder.kernel(&symbol.to_string_lossy(), Registers::default()))
}

/// By the `CL_COMMAND_` values of `cl.h`.
fn classify(command: u32) -> (OperationKind, Direction) {
    match command {
        // A kernel, or one of a graph.
        0x11F0 | 0x11F1 => (OperationKind::KERNEL, Direction::UNKNOWN),
        // Each of these comes for buffers, images and rectangles.
        0x11F3 | 0x11F6 | 0x1201 => (OperationKind::COPY, Direction::DEVICE_TO_HOST),
        0x11F4 | 0x11F7 | 0x1202 => (OperationKind::COPY, Direction::HOST_TO_DEVICE),
        0x11F5 | 0x11F8..=0x11FA | 0x1203 => (OperationKind::COPY, Direction::DEVICE_TO_DEVICE),
        0x1207 | 0x1208 => (OperationKind::FILL, Direction::UNKNOWN),
        _ => (OperationKind::OTHER, Direction::UNKNOWN),
    }
}
