//! Everything that CUPTI calls, mostly on the program's threads and inside its CUDA calls.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;

use rocprof_recorder::guest::{guard, lock};
use rocprof_recorder::library::c_bytes;
use rocprof_recorder::{context, now, overhead};
use rocprof_records::{Api, ApiCall, TextId, Traced};
use rocprof_settings::is_query;

use crate::activity::Activity;
use crate::backend::{Backend, backend};
use crate::buffers::SMALL_BYTES;
use crate::calls::CALLBACK_IDS;
use crate::counters::Counters;
use crate::cuda::abi::{Call, Handle, Resource, call, domain, kind, resource};
use crate::gate::Gate;
use crate::memory::Memory;
use crate::operations::WITH_OPERATIONS;
use crate::order::{Caller, LaunchEvent};
use crate::parameters::Stream;
use crate::{driver_calls, flush, graphs};

thread_local! {
    /// The launch call in progress made a graph node instead: its stream is being captured.
    static CAPTURED: Cell<bool> = const { Cell::new(false) };
    /// CUPTI does not time the launch in progress.
    static UNTIMED: Cell<bool> = const { Cell::new(false) };
    static IN_GRAPH_LAUNCH: Cell<bool> = const { Cell::new(false) };
    /// How many calls with a row are in progress.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// Asks for the records and callbacks that the flags need.
pub fn enable(Backend { recorder, cupti, gate, counters, memory, .. }: &Backend) -> Result<(), String> {
    let trace = recorder.settings.trace;
    let kinds = [kind::KERNEL, kind::COPY, kind::PEER_COPY, kind::FILL];
    let wanted = if trace.has(WITH_OPERATIONS | Traced::GRAPHS) { kinds.len() } else { trace.sees_kernels().into() };
    let whole_graphs = (recorder.settings.whole_graphs && wanted > 0).then_some(kind::GRAPH);
    let first = usize::from(gate.as_ref().is_some_and(Gate::is_closed)).min(wanted);
    cupti.record(&[&kinds[first..wanted], whole_graphs.as_slice()].concat(), lend_buffer, take_buffer)?;
    cupti.watch(domain::RESOURCE, &[resource::CONTEXT_CREATED]);
    if trace.sees_kernels() {
        cupti.watch(domain::DRIVER, &[call::LAUNCH_KERNEL, call::LAUNCH_GRAPH].concat());
        cupti.watch(domain::RESOURCE, &[resource::NODE_CREATED]);
    }
    if trace.has(Traced::GRAPHS) {
        cupti.watch(domain::DRIVER, &[call::INSTANTIATE, call::UPDATE_GRAPH, call::UPDATE_NODE].concat());
        cupti.watch(domain::DRIVER, &[call::ENABLE_NODE, call::DESTROY_EXEC]);
        cupti.watch(domain::RESOURCE, &[resource::NODE_CLONED, resource::NODE_DESTROYED]);
    }
    if counters.is_some() {
        cupti.watch(domain::DRIVER, &[call::BEGIN_CAPTURE, call::END_CAPTURE].concat());
        cupti.watch(domain::RESOURCE, &[resource::CONTEXT_ENDING]);
    }
    if memory.is_some() {
        Memory::watch(cupti)?;
    }
    // Many programs call `cudaProfilerStop` only to flush, so the pair counts only when the user asks for it.
    if recorder.settings.start_paused {
        cupti.watch(domain::DRIVER, &[call::PROFILER_START, call::PROFILER_STOP]);
    }
    let watch_named = |domain, is_wanted: &dyn Fn(&str) -> bool| {
        let ids = (1..CALLBACK_IDS).filter(|&id| cupti.callback_name(domain, id).is_some_and(|name| is_wanted(&name)));
        cupti.watch(domain, &Vec::from_iter(ids));
    };
    if trace.has(Traced::CUDA_DRIVER_API) {
        watch_named(domain::DRIVER, &driver_calls::is_traced);
    }
    if recorder.settings.skips_queries {
        watch_named(domain::RUNTIME, &|name| !is_query(name));
    } else if trace.has(Traced::CUDA_API) {
        cupti.watch_all(domain::RUNTIME)?;
    }
    Ok(())
}

/// A graph's launch writes hundreds of records, and huge pages spare it most of their misses in the TLB.
fn allocate(bytes: usize) -> *mut u8 {
    const HUGE_PAGE: usize = 2 << 20;
    // SAFETY: neither has preconditions, and the advice is for memory that is ours.
    unsafe {
        if bytes < HUGE_PAGE {
            return libc::malloc(bytes).cast();
        }
        let buffer = libc::aligned_alloc(HUGE_PAGE, bytes);
        libc::madvise(buffer, bytes, libc::MADV_HUGEPAGE);
        buffer.cast()
    }
}

unsafe extern "C" fn lend_buffer(buffer: &mut *mut u8, size: &mut usize, max_records: &mut usize) {
    let adaptable = backend().filter(|backend| backend.cupti.flush_ends_buffers);
    let next = |backend: &Backend| lock(&backend.buffers).next(IN_GRAPH_LAUNCH.get());
    let (bytes, spare) = adaptable.map_or((SMALL_BYTES, None), next);
    // CUPTI clears the buffer. Given null, it drops records and counts them.
    *buffer = spare.map_or_else(|| allocate(bytes), |address| address as *mut u8);
    (*size, *max_records) = (bytes, 0);
    backend().filter(|_| !buffer.is_null()).inspect(|backend| lock(&backend.buffers).lend(buffer.addr(), bytes));
}

unsafe extern "C" fn take_buffer(context: Handle, stream: u32, buffer: *mut u8, _size: usize, used: usize) {
    guard(|| {
        let Some(backend) = backend() else { return };
        // SAFETY: CUPTI is done with the buffer, and has filled this much of it.
        let records = unsafe { backend.cupti.records(buffer, used) };
        lock(&backend.activities).extend(Activity::all(backend.recorder, records));
        flush::count_dropped(backend, context, stream);
        if lock(&backend.buffers).take_back(buffer as usize) {
            // SAFETY: it came from `lend_buffer`, and not from an earlier client of CUPTI's.
            unsafe { libc::free(buffer.cast()) };
        }
    });
}

pub unsafe extern "C" fn on_event(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    let Some(backend @ Backend { recorder, cupti, driver, counters, memory, .. }) = backend() else { return };
    // SAFETY: CUPTI passes the data that belongs to the domain and id.
    guard(|| unsafe {
        if let (Some(memory), domain::DRIVER | domain::RUNTIME) = (memory, domain) {
            memory.follow(recorder, cupti, driver, (domain, id), &*data.cast());
        }
        match (domain, id) {
            (domain::DRIVER, _) => {
                if recorder.settings.trace.has(Traced::CUDA_DRIVER_API) {
                    record_call(backend, domain, id, &*data.cast());
                }
                on_driver_call(backend, id, &*data.cast());
            }
            (domain::RUNTIME, _) if recorder.settings.trace.has(Traced::CUDA_API) => {
                record_call(backend, domain, id, &*data.cast())
            }
            // The driver cannot answer while it loads us, so this waits for the first context.
            (domain::RESOURCE, resource::CONTEXT_CREATED) => {
                backend.gpus_described.call_once(|| driver.gpus(recorder).for_each(|gpu| recorder.define(&gpu, &[])));
            }
            (domain::RESOURCE, resource::CONTEXT_ENDING) => {
                counters.iter().for_each(|counters| counters.end_context((*data.cast::<Resource>()).context));
            }
            (domain::RESOURCE, _) => on_node(backend, id, &*data.cast()),
            _ => {}
        }
    });
}

/// The 8-byte word at this place in a call's parameters.
unsafe fn parameter(call: &Call, place: usize) -> Handle {
    // SAFETY: the callers know that the call has it.
    unsafe { *call.parameters.cast::<Handle>().add(place) }
}

unsafe fn record_call(Backend { recorder, cupti, calls, .. }: &Backend, domain: u32, id: u32, call: &Call) {
    let Some(function) = calls.function(recorder, domain, id, || cupti.callback_name(domain, id)) else { return };
    // The call during which the driver loads us has no entry.
    let outer_calls = if call.is_exit == 0 { DEPTH.get() } else { DEPTH.get().saturating_sub(1) };
    DEPTH.set(outer_calls + u32::from(call.is_exit == 0));
    // What the runtime asks of the driver is part of the runtime's call, and has its correlation id.
    if domain == domain::DRIVER && outer_calls > 0 {
        return;
    }
    // SAFETY: `function` gives places that this call's parameters have, and the scratch word is ours.
    unsafe {
        let stream = || match function.places.stream {
            Stream::None => None,
            Stream::Null => Some(Handle::default()),
            Stream::At(place) => Some(parameter(call, place)),
            Stream::InConfig(at) => {
                Some(*call.parameters.cast::<*const Handle>()).filter(|it| !it.is_null()).map(|it| *it.add(at))
            }
        };
        let number = |stream| cupti.stream_id(call.context, stream, function.is_per_thread).map_or(0, |id| id + 1);
        // Another thread may destroy a stream as soon as the call has acted, so its number is asked for on entry.
        // The default streams must wait for the exit, since the call may create their context.
        if call.is_exit == 0 {
            let stream = stream().filter(|stream| !stream.is_default_stream()).map_or(0, number);
            context::update(|context| context.stream_plus_one = stream);
            *call.scratch = if recorder.pause.is_collecting() { now() } else { 0 };
        } else if *call.scratch != 0 {
            let (end, context) = (now(), context::current());
            let sizes = function.places.size.iter().map(|&place| parameter(call, place).0 as u64);
            let record = ApiCall {
                start: *call.scratch,
                end,
                correlation: call.correlation.into(),
                api: Api::CUDA,
                function: function.name,
                thread: context.thread,
                stream_plus_one: stream().filter(|it| it.is_default_stream()).map_or(context.stream_plus_one, number),
                event: function.event.map_or(0, |place| parameter(call, place).0 as u64),
                bytes: sizes.reduce(u64::saturating_mul).unwrap_or(0).saturating_mul(function.places.unit),
                overhead: overhead::take(),
                stack: if function.has_stack { recorder.stack() } else { 0 },
            };
            if function.name != TextId::NONE {
                recorder.publish(&record, &[]);
            }
        }
    }
}

unsafe fn on_driver_call(
    backend @ Backend { recorder, cupti, driver, counters, .. }: &'static Backend,
    id: u32,
    call: &Call,
) {
    let graphs = || lock(&backend.graphs);
    // SAFETY: the result exists at exit, and each arm reads only the parameters that its calls have. The program
    // cannot change a graph while it is instantiated, and the executable graph keeps the nodes that it runs.
    unsafe {
        let (succeeded, exec) = ((call.is_exit != 0).then(|| *call.result == 0), || parameter(call, 0));
        match succeeded {
            None if call::LAUNCH_KERNEL.contains(&id) => begin_launch(backend, call, None),
            None if call::LAUNCH_GRAPH.contains(&id) => {
                let graph_launch = graphs::begin_launch(recorder, &backend.graphs, exec(), call.correlation);
                begin_launch(backend, call, Some(graph_launch));
                IN_GRAPH_LAUNCH.set(true);
            }
            Some(succeeded) if call::LAUNCH_KERNEL.contains(&id) => end_launch(backend, call.correlation, succeeded),
            Some(succeeded) if call::LAUNCH_GRAPH.contains(&id) => {
                IN_GRAPH_LAUNCH.set(false);
                graphs::end_launch(recorder);
                end_launch(backend, call.correlation, succeeded);
            }
            None if call::INSTANTIATE.contains(&id) => graphs::begin_instantiation(),
            Some(succeeded) if call::INSTANTIATE.contains(&id) => {
                let made =
                    || (**call.parameters.cast::<*const Handle>(), driver.topology(parameter(call, 1), recorder));
                graphs::end_instantiation(recorder, &backend.graphs, succeeded.then(made), |node| cupti.node_id(node));
            }
            Some(true) if call::UPDATE_GRAPH.contains(&id) => graphs().update(recorder, exec(), None),
            Some(true) if call::UPDATE_NODE.contains(&id) => {
                graphs().update(recorder, exec(), Some(parameter(call, 1)))
            }
            Some(true) if id == call::ENABLE_NODE => {
                graphs().enable(recorder, exec(), parameter(call, 1), call.parameters.cast::<u32>().add(4).read() != 0);
            }
            // On entry, since afterwards another thread may be given the same handle.
            None if id == call::DESTROY_EXEC => graphs().destroy(exec()),
            Some(true) if call::BEGIN_CAPTURE.contains(&id) => counters.iter().for_each(|it| it.count_capture(true)),
            // A capture that has gone wrong ends with an error.
            Some(_) if call::END_CAPTURE.contains(&id) => counters.iter().for_each(|it| it.count_capture(false)),
            None if id == call::PROFILER_START => {
                recorder.pause.set_paused(false);
                // Otherwise the first launch would bear the cost of starting to time kernels.
                backend.gate.iter().filter(|gate| gate.enter(recorder, cupti, true)).for_each(Gate::leave);
            }
            None if id == call::PROFILER_STOP => recorder.pause.set_paused(true),
            _ => {}
        }
    }
}

/// Notes the launch before it is made, since its record may come back before the call returns.
#[inline]
unsafe fn begin_launch(backend: &'static Backend, call: &Call, graph_launch: Option<u32>) {
    let Backend { recorder, cupti, selection, .. } = backend;
    let (is_graph, is_collecting) = (graph_launch.is_some(), recorder.pause.is_collecting());
    // SAFETY: in a kernel's launch, it is null or a C string.
    let symbol = || unsafe { c_bytes(call.symbol) };
    CAPTURED.set(false);
    if let Some(gate) = &backend.gate {
        let by_name = || {
            !recorder.filter.tests_names() || lock(selection).needs_record(recorder, symbol(), context::current().label)
        };
        // Only its records tell how many kernels a graph ran.
        UNTIMED.set(!gate.enter(recorder, cupti, is_graph || is_collecting && by_name()));
        if UNTIMED.get() {
            return;
        }
    }
    let context::Context { thread, label, batch, .. } = context::current();
    backend.counters.iter().for_each(Counters::take_turn);
    recorder.count_awaited(1);
    lock(&backend.launches)
        .push(LaunchEvent::Began(call.correlation, Caller { thread, label, graph_launch, is_collecting, batch }));
    if let Some(counters) = &backend.counters {
        let is_selected = if is_graph || counters.is_capturing() {
            lock(selection).lose_count();
            false
        } else {
            lock(selection).may_select(recorder, symbol(), label)
        };
        if let Some(device) = backend.driver.current_device().filter(|&device| recorder.filter.selects_gpu(device)) {
            counters.begin_launch((device, call.context), call.correlation, is_selected && is_collecting);
        }
    }
}

#[inline]
fn end_launch(backend: &Backend, correlation: u32, succeeded: bool) {
    let has_run = succeeded && !CAPTURED.get();
    if UNTIMED.replace(false) {
        if has_run {
            count_untimed(backend, correlation);
        }
        return;
    }
    backend.gate.iter().for_each(Gate::leave);
    if !has_run {
        lock(&backend.launches).push(LaunchEvent::RanNothing(correlation));
        lock(&backend.selection).lose_count();
    }
    backend.counters.iter().for_each(|counters| counters.end_launch(correlation));
}

#[inline]
fn count_untimed(backend: &Backend, correlation: u32) {
    backend.recorder.count_awaited(1);
    let mut launches = lock(&backend.launches);
    if let Some(LaunchEvent::Untimed(count, ids)) = launches.last_mut() {
        (*count, *ids) = (*count + 1, correlation.min(*ids.start())..=correlation.max(*ids.end()));
    } else {
        launches.push(LaunchEvent::Untimed(1, correlation..=correlation));
    }
}

unsafe fn on_node(Backend { recorder, cupti, graphs, .. }: &Backend, id: u32, data: &Resource) {
    CAPTURED.set(CAPTURED.get() || id == resource::NODE_CREATED);
    if recorder.settings.trace.has(Traced::GRAPHS) {
        // SAFETY: CUPTI describes a node that is alive during the callback.
        let (data, cupti_id) = unsafe { (&*data.graph_data, || cupti.node_id((*data.graph_data).node)) };
        match id {
            resource::NODE_CREATED => lock(graphs).set_label(data.node, rocprof_markers::label()),
            resource::NODE_CLONED => graphs::node_cloned(graphs, data.node, data.original_node, cupti_id),
            resource::NODE_DESTROYED => graphs::node_destroyed(graphs, data.node),
            _ => {}
        }
    }
}
