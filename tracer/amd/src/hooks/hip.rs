//! HIP's callbacks. From ROCm 5.3 on there is one for calls and operations alike. ROCm 5.2 has two for each function,
//! and two more for operations. Nothing is registered unless the run needs it.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};

use hsa_sys::{Api, HSA_SIGNAL_CONDITION_LT};
use rocprof_recorder::ExitStage;
use rocprof_recorder::guest::guard;
use rocprof_recorder::library::Library;
use rocprof_records::Traced;

use super::table::backend;
use crate::backend::Backend;
use crate::hip::{Arguments, Hip, Report, probe};
use crate::hip_trace::{HipTracer, NEEDS_CALLS, SignalHandlers};
use crate::hsa::Signal;

const OPERATIONS_DOMAIN: u32 = 2;
const API_DOMAIN: u32 = 3;
/// The kinds of operation. Copies lie between these two.
const KERNELS: u32 = 0;
const BARRIERS: u32 = 2;
const ACCEPT: c_int = 0;
const DECLINE: c_int = -1;
/// In place of a report: HIP asks whether we want such reports.
const QUERY: usize = 0;
/// In place of a report: HIP promises that one will follow.
const PROMISE: usize = 1;
/// HIP 5.2 passes this back to `provide_storage` as a call ends.
const ENDING: usize = 1;

thread_local! {
    /// For HIP 5.2, a `hip_api_data_t`, which takes 104 words.
    static STORAGE: UnsafeCell<[u64; 128]> = const { UnsafeCell::new([0; 128]) };
}

pub fn install(api: &mut Api) {
    // HIP starts HSA before it reports its first call, so attaching as HSA starts misses nothing. If something else
    // started HSA, and HIP is loaded later, it still calls `hsa_init`.
    hook!(api: hsa_init => |backend, call| {
        guard(|| attach(backend));
        call.pass_on()
    });
    hook!(api: hsa_signal_load_relaxed => |_, call| {
        if SignalHandlers::is_held(call.arguments.0.handle) { 0 } else { call.pass_on() }
    });
    hook!(api: hsa_amd_signal_async_handler => |backend, call| {
        let (signal, condition, value, handler, data) = call.arguments;
        let pending = guard(|| {
            let (HipTracer { hip, signal_handlers, .. }, handler) = backend.hip().zip(handler)?;
            let is_hips = || Library::path_containing(handler as *const c_void).as_ref() == Some(&hip.library.path);
            let is_held = hip.is_5_2 && (condition, value) == (HSA_SIGNAL_CONDITION_LT, 2) && is_hips();
            Some((signal_handlers.expect(is_held.then_some(signal.handle))?, handler, data as usize))
        });
        let Some((pending, handler, data)) = pending.flatten() else { return call.pass_on() };
        // SAFETY: the program's own handler gets its own data.
        let run = move |value| pending.run(|| unsafe { handler(value, data as *mut c_void) });
        backend.runtime.watch(Signal(signal.handle), condition, value, run)
    });
}

/// Starts to trace HIP, if it is loaded and not traced yet.
pub fn attach(backend: &'static Backend) -> Option<()> {
    let hip = backend.hip.get().is_none().then(Hip::find)??;
    let only_streams = !backend.runtime.traces(NEEDS_CALLS) && !backend.services.times_whole_graphs;
    // Any callback makes HIP 5.2 profile every command, which costs more than streams are worth.
    if only_streams && hip.is_5_2 {
        return None;
    }
    backend.hip.set(HipTracer::new(hip, backend.services, backend.memory.as_ref())).ok()?;
    let tracer = backend.hip()?;
    let has_replaced_another =
        if tracer.hip.is_5_2 { register_with_5_2(tracer) } else { register(&tracer.hip, only_streams) };
    if has_replaced_another.or_else(|| tracer.give_up("it has no tracing interface that this release knows"))? {
        backend.runtime.warn("HIP has room for one tracer, so the tool that registered before us gets no HIP events");
    }
    Some(())
}

pub fn finish(stage: ExitStage) {
    match tracer() {
        Some(tracer) => tracer.finish(stage),
        None if stage != ExitStage::End
            || backend().is_some_and(|it| !it.runtime.traces(Traced::HIP_API | Traced::GRAPHS)) => {}
        None => _ = rocprof_recorder::get().inspect(|it| it.warn("no HIP call was traced: HIP was never started")),
    }
}

fn tracer() -> Option<&'static HipTracer> {
    backend()?.hip()
}

/// Whether that took another tool's place. If `gives_way`, such a tool gets its place back.
fn register(hip: &Hip, gives_way: bool) -> Option<bool> {
    type Callback = unsafe extern "C" fn(u32, u32, *mut u64) -> c_int;
    // SAFETY: that is its type.
    let register = unsafe { hip.library.function::<extern "C" fn(Callback)>(c"hipRegisterTracerCallback") }?;
    let other = hip.register_callback(on_event as Callback as usize, || register(on_event));
    if let Some(other) = other.filter(|_| gives_way) {
        // SAFETY: HIP held it as its callback.
        register(unsafe { std::mem::transmute::<usize, Callback>(other) });
    }
    Some(other.is_some() && !gives_way)
}

unsafe extern "C" fn on_event(domain: u32, id: u32, data: *mut u64) -> c_int {
    // SAFETY: `data` is what HIP passes for the domain.
    let accepted = guard(|| unsafe {
        match (domain, data as usize) {
            (API_DOMAIN, 1..) => return probe::answer_probe(data).or_else(|| on_call(id, data).and(Some(true))),
            (OPERATIONS_DOMAIN, QUERY) => return tracer()?.wants_report(id == KERNELS),
            (OPERATIONS_DOMAIN, PROMISE) => tracer()?.expect_report(id == KERNELS),
            (OPERATIONS_DOMAIN, _) => take_report(data.cast())?,
            _ => return None,
        }
        Some(true)
    });
    if accepted == Some(Some(true)) { ACCEPT } else { DECLINE }
}

/// `data` is an unwritten `hip_api_trace_data_t`. HIP fills in the arguments only if we set an entry function.
unsafe fn on_call(id: u32, data: *mut u64) -> Option<()> {
    let tracer = tracer()?;
    let (function, entry_word) = (tracer.wanted(id)?, tracer.entry_word()?);
    let ticket = tracer.operations.as_ref().filter(|_| function.has_details).map_or(0, |it| it.next_ticket());
    let phases: [Option<probe::Phase>; 2] = [function.needs_arguments.then_some(on_entry), Some(on_exit)];
    // SAFETY: the ticket comes first, and the probe found the two functions.
    unsafe {
        data.write(ticket);
        data.add(entry_word).cast::<[Option<probe::Phase>; 2]>().write(phases);
        if !function.needs_arguments {
            tracer.enter(function, Arguments::of(data), ticket);
        }
    }
    Some(())
}

unsafe extern "C" fn on_entry(id: u32, data: *mut u64) {
    // SAFETY: `data` is that of `on_call`, with its arguments if they are needed.
    guard(|| unsafe {
        let tracer = tracer()?;
        tracer.enter(tracer.wanted(id)?, Arguments::of(data), data.read());
        Some(())
    });
}

unsafe extern "C" fn on_exit(_id: u32, data: *mut u64) {
    // SAFETY: `data` is that of `on_entry`.
    guard(|| tracer().map(|tracer| tracer.exit(unsafe { Arguments::of(data) })));
}

unsafe fn take_report(report: *const Report) -> Option<()> {
    // SAFETY: the callers pass what HIP gave them as a report.
    let (tracer, report) = (tracer()?, unsafe { report.as_ref() }?);
    tracer.operations.as_ref().map(|operations| operations.take_report(&tracer.hip, report))
}

fn register_with_5_2(HipTracer { hip, operations, .. }: &HipTracer) -> Option<bool> {
    type OnCall = unsafe extern "C" fn(u32, u32, *mut u64, usize);
    type ProvideStorage = extern "C" fn(u32, usize, usize, usize) -> *mut u64;
    type OnReport = unsafe extern "C" fn(u32, *const Report, usize);
    let library = &hip.library;
    // SAFETY: those are their types.
    unsafe {
        let on_calls: extern "C" fn(u32, OnCall, usize) -> u32 = library.function(c"hipRegisterApiCallback")?;
        let store: extern "C" fn(u32, ProvideStorage, usize) -> u32 =
            library.function(c"hipRegisterActivityCallback")?;
        let on_reports: extern "C" fn(extern "C" fn(u64), OnReport, usize) =
            library.function(c"hipInitActivityCallback")?;
        let enable: extern "C" fn(u32, bool) -> bool = library.function(c"hipEnableActivityCallback")?;
        // HIP refuses the first id past its last function.
        let is_refused = |&id: &u32| on_calls(id, on_call_5_2, 0) != 0 || store(id, provide_storage, ENDING) != 0;
        let register_all = || _ = (1..u32::from(u16::MAX)).find(is_refused);
        let has_replaced_another = hip.register_callback(on_call_5_2 as OnCall as usize, register_all).is_some();
        if let Some(operations) = operations {
            on_reports(on_command_5_2, on_report_5_2, 0);
            let kinds = (KERNELS..=BARRIERS).filter(|&kind| kind != KERNELS || !operations.is_direct_dispatch);
            kinds.for_each(|kind| _ = enable(kind, true));
        }
        Some(has_replaced_another)
    }
}

/// HIP 5.2 tells of a call only if this gives it room for the arguments.
extern "C" fn provide_storage(id: u32, _record: usize, _data: usize, argument: usize) -> *mut u64 {
    let is_wanted = argument != ENDING && guard(|| tracer()?.wanted(id)).flatten().is_some();
    if is_wanted { STORAGE.with(|storage| storage.get().cast()) } else { std::ptr::null_mut() }
}

/// Only outermost calls get storage, so entries and exits alternate.
unsafe extern "C" fn on_call_5_2(_domain: u32, id: u32, data: *mut u64, _argument: usize) {
    // SAFETY: `data` is our storage, with the call's arguments in it.
    let arguments = unsafe { Arguments::of(data) };
    guard(|| {
        let tracer = tracer()?;
        if tracer.is_in_call() {
            tracer.exit(arguments)
        } else {
            tracer.enter(tracer.wanted(id)?, arguments, 0)
        }
        Some(())
    });
}

/// The call in progress made a command, which HIP will report under this ticket of its own.
extern "C" fn on_command_5_2(ticket: u64) {
    guard(|| tracer().inspect(|tracer| tracer.bind_ticket(ticket)).map(|tracer| tracer.expect_report(false)));
}

unsafe extern "C" fn on_report_5_2(_kind: u32, report: *const Report, _argument: usize) {
    // SAFETY: HIP passes a report.
    guard(|| unsafe { take_report(report) });
}
