//! `--hip-trace`: the rows of HIP's table of operations.
//!
//! Kernels come from the queue like any dispatch, and a launch call only says what that table calls them. Copies, fills
//! and markers come from the reports that HIP makes once they have run. With `AMD_DIRECT_DISPATCH=0`, threads of HIP's
//! write the packets, and we cannot tell which call a packet is from. The table then takes kernels from reports too.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Mutex, RwLock};
use std::time::{Duration, Instant};

use rocprof_recorder::ExitStage;
use rocprof_recorder::context::{self, Context};
use rocprof_recorder::guest::{lock, read, write};
use rocprof_recorder::{KnownKernel, Registers};
use rocprof_records::{Api, Direction, OperationFlags, OperationKind, Submitted, TextId, UNKNOWN_KERNEL};
use rustc_hash::FxHashSet;

use super::functions::Action;
use crate::copies::direction;
use crate::hip::{Arguments, Hip, KernelOwner, Report, is_direct_dispatch};
use crate::hsa::{Gpu, Runtime};

/// How many calls can surely be made between one and the report of its work.
const ORIGINS: usize = 1 << 17;
/// HIP reports from a thread of its own, which can lag behind the program's last wait.
const EXIT_PATIENCE: Duration = Duration::from_millis(100);

thread_local! {
    /// Whether HIP has made a kernel command during the call in progress.
    static HAS_KERNEL_COMMAND: Cell<bool> = const { Cell::new(false) };
}

/// What a report leaves out, taken from the call that caused the work.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    /// What HIP's reports call it.
    pub ticket: u64,
    /// `None` if recording was paused.
    pub correlation: Option<u64>,
    pub stream_plus_one: u32,
    pub bytes: u64,
    thread: u32,
    label: TextId,
    direction: Direction,
    kernel: Option<&'static KnownKernel>,
}

impl Origin {
    pub fn new(ticket: u64) -> Self {
        Self { ticket, ..Self::default() }
    }
}

pub struct Operations {
    runtime: &'static Runtime,
    pub is_direct_dispatch: bool,
    /// Each at its ticket's remainder.
    origins: Vec<Mutex<Origin>>,
    tickets: AtomicU64,
    /// Reports that HIP has promised and not made. ROCm 5.3 to 6.3 promise nothing.
    expected: AtomicI64,
    /// The executable graphs whose packets HIP built in advance. It replays those as one task.
    prebuilt: RwLock<FxHashSet<u64>>,
    /// HIP's names for a kernel on its own, and for one in a task.
    kernel_operations: [TextId; 2],
    /// The ordinal of each device that HIP shows, unless it shows them all.
    visible_devices: Vec<u32>,
}

impl Operations {
    pub fn new(runtime: &'static Runtime) -> Self {
        let (recorder, is_direct_dispatch) = (runtime.recorder, is_direct_dispatch());
        if !is_direct_dispatch && !recorder.settings.filter.dispatches.is_empty() {
            runtime.warn("with AMD_DIRECT_DISPATCH=0, a range of dispatches does not limit HIP's table of operations");
        }
        Self {
            runtime,
            is_direct_dispatch,
            origins: (0..ORIGINS).map(|_| Mutex::new(Origin::new(u64::MAX))).collect(),
            tickets: AtomicU64::new(1),
            expected: AtomicI64::new(0),
            prebuilt: RwLock::default(),
            kernel_operations: ["KernelExecution", "Task"].map(|name| recorder.text(name)),
            visible_devices: rocprof_settings::visible_hip_devices().into_iter().map_while(|ordinal| ordinal).collect(),
        }
    }

    pub fn next_ticket(&self) -> u64 {
        self.tickets.fetch_add(1, Relaxed)
    }

    /// Tells the queue of the call's kernels, and fills in what the reports of its other work will need.
    #[inline]
    pub(super) fn enter(&self, hip: &Hip, action: Action, arguments: Arguments, origin: &mut Origin) {
        Context { thread: origin.thread, label: origin.label, .. } = context::current();
        HAS_KERNEL_COMMAND.set(false);
        let announce = |is_task: bool| {
            let operation = self.kernel_operations[usize::from(is_task)];
            context::update(|it| (it.api, it.operation, it.replays_packets) = (Api::HIP, operation, is_task));
        };
        match action {
            Action::Copy { source } => {
                let is_host = |word| self.runtime.is_pinned(arguments.word(word));
                origin.direction = direction(is_host(source), is_host(0));
            }
            Action::LaunchKernels(_) if self.is_direct_dispatch => announce(false),
            Action::LaunchGraph if self.is_direct_dispatch => {
                announce(read(&self.prebuilt).contains(&arguments.word(0)))
            }
            Action::LaunchKernels(Some(handle)) if hip.is_5_2 => {
                origin.kernel = hip.launched_kernel(arguments, handle).map(|symbol| self.kernel(symbol));
            }
            Action::DestroyExecutable => _ = write(&self.prebuilt).remove(&arguments.word(0)),
            _ => {}
        }
    }

    /// As an instantiation ends. HIP makes kernel commands during one only to keep their packets.
    pub(super) fn note_executable(&self, arguments: Arguments) {
        write(&self.prebuilt).extend(arguments.pointee::<u64>(0).filter(|_| HAS_KERNEL_COMMAND.get()));
    }

    /// HIP asks this as it makes a kernel command, and times the command if we agree. It also asks as any command
    /// ends, and drops that report unless we agree. So we decline only the first time that a launch call asks.
    pub(super) fn wants_kernel_report(&self) -> bool {
        HAS_KERNEL_COMMAND.replace(true) || context::current().api == Api::NONE
    }

    pub(super) fn remember(&self, ticket: u64, origin: Option<Origin>) {
        *lock(&self.origins[ticket as usize % ORIGINS]) =
            Origin { ticket, ..origin.unwrap_or_else(|| self.outside_calls()) };
    }

    /// Changes the number of reports that the exit waits for. Kernels that come from the queue need none.
    pub(super) fn count_reports(&self, is_of_kernel: bool, change: i64) {
        if !(is_of_kernel && self.is_direct_dispatch) {
            self.expected.fetch_add(change, Relaxed);
        }
    }

    pub fn take_report(&self, hip: &Hip, report: &Report) {
        self.describe(hip, report).inspect(|&it| self.runtime.recorder.report(it, report.start, report.end));
        self.count_reports(report.kind().0 == OperationKind::KERNEL, -1);
    }

    /// Waits briefly for the reports that were promised.
    pub(super) fn wait_for_reports(&self, stage: ExitStage) {
        // At the end, the thread that reports is gone.
        let deadline = Instant::now() + if stage == ExitStage::End { Duration::ZERO } else { EXIT_PATIENCE };
        while self.expected.load(Relaxed) > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        // An exit handler may still wait for the GPU.
        if stage != ExitStage::Handlers && self.expected.load(Relaxed) > 0 {
            self.runtime.warn("HIP had not reported its last operations by the exit, since nothing waited for them");
        }
    }

    /// `None` for a kernel that the queue has recorded, and for work that a filter or a pause leaves out.
    fn describe(&self, hip: &Hip, report: &Report) -> Option<Submitted> {
        let (recorder, (kind, direction)) = (self.runtime.recorder, report.kind());
        let is_programs = || KernelOwner::of(report.kernel().unwrap_or_default()) == KernelOwner::Program;
        if kind == OperationKind::KERNEL && self.is_direct_dispatch && report.ticket != 0 && is_programs() {
            return None;
        }
        let (origin, gpu) = (self.origin(report.ticket), self.gpu(hip, report.device));
        let mut operation = Submitted {
            kind,
            correlation: origin.correlation?,
            api: Api::HIP,
            operation: recorder.text(hip.command_name(report.command)),
            gpu: gpu.map_or(report.device, |gpu| gpu.node),
            queue: report.queue as u32,
            stream_plus_one: origin.stream_plus_one,
            thread: origin.thread,
            ..Submitted::default()
        };
        if kind == OperationKind::KERNEL {
            let kernel = report.kernel().map(|symbol| self.kernel(symbol)).or(origin.kernel);
            let kernel = kernel.unwrap_or_else(|| self.kernel(UNKNOWN_KERNEL));
            (operation.kernel, operation.label) = (kernel.id, origin.label);
            return recorder.selects(kernel, gpu.map_or(0, |gpu| gpu.ordinal), origin.label).then_some(operation);
        }
        if kind != OperationKind::OTHER {
            operation.bytes = if report.bytes() == 0 { origin.bytes } else { report.bytes() };
            // HIP calls a copy device-to-device whenever it allocated or registered both ends, even on the host.
            let is_doubtful = direction == Direction::DEVICE_TO_DEVICE && origin.direction != Direction::UNKNOWN;
            operation.direction = if is_doubtful { origin.direction } else { direction };
            // An end that is on the host, though not in memory that the runtime knows as the host's, is pageable.
            let has_host_end = matches!(direction, Direction::HOST_TO_DEVICE | Direction::DEVICE_TO_HOST);
            let is_pageable = has_host_end && origin.direction == Direction::DEVICE_TO_DEVICE;
            operation.flags = operation.flags.with(OperationFlags::PAGEABLE, is_pageable);
        }
        Some(operation)
    }

    fn origin(&self, ticket: u64) -> Origin {
        let origin = *lock(&self.origins[ticket as usize % ORIGINS]);
        if origin.ticket == ticket {
            return origin;
        }
        if ticket != 0 {
            self.runtime.warn(&format!("HIP reported some work over {ORIGINS} calls late, so its Correlation_ID is 0"));
        }
        self.outside_calls()
    }

    fn outside_calls(&self) -> Origin {
        Origin { correlation: self.runtime.recorder.pause.is_collecting().then_some(0), ..Origin::default() }
    }

    fn kernel(&self, symbol: &str) -> &'static KnownKernel {
        self.runtime.recorder.kernel(symbol, Registers::default())
    }

    /// Reports give a device's node or, before ROCm 5.5, its index in HIP.
    fn gpu(&self, hip: &Hip, device: u32) -> Option<&Gpu> {
        let ordinal = self.visible_devices.get(device as usize).copied().unwrap_or(device) as usize;
        if hip.is_before_5_5 {
            self.runtime.gpus.get(ordinal)
        } else {
            self.runtime.gpus.iter().find(|gpu| gpu.node == device)
        }
    }
}
