//! Everything that CUPTI calls, mostly on the program's threads and inside its CUDA calls.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;

use rocprof_recorder::guest::{guard, lock};
use rocprof_recorder::{context, now, overhead};
use rocprof_records::{Api, ApiCall, Traced};

use crate::activity::{Activity, SMALL_BUFFER_BYTES};
use crate::backend::{Backend, backend};
use crate::calls::CALLBACK_IDS;
use crate::cuda::abi::{Call, Handle, Resource, call, domain, kind, resource};
use crate::operations::WITH_OPERATIONS;
use crate::order::{Caller, LaunchEvent};
use crate::parameters::Stream;
use crate::{driver_calls, flush, graphs};

thread_local! {
    /// The launch call in progress made a graph node instead: its stream is being captured.
    static CAPTURED: Cell<bool> = const { Cell::new(false) };
    /// How many calls with a row are in progress.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// Asks for the records and callbacks that the flags need.
pub fn enable(Backend { recorder, cupti, .. }: &Backend) -> Result<(), String> {
    let trace = recorder.settings.trace;
    let kinds = [kind::KERNEL, kind::COPY, kind::PEER_COPY, kind::FILL];
    let wanted = if trace.has(WITH_OPERATIONS | Traced::GRAPHS) { kinds.len() } else { trace.sees_kernels().into() };
    cupti.record(&kinds[..wanted], lend_buffer, take_buffer)?;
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
    // Many programs call `cudaProfilerStop` only to flush, so the pair counts only when the user asks for it.
    if recorder.settings.start_paused {
        cupti.watch(domain::DRIVER, &[call::PROFILER_START, call::PROFILER_STOP]);
    }
    if trace.has(Traced::CUDA_DRIVER_API) {
        let is_traced =
            |&id: &u32| cupti.callback_name(domain::DRIVER, id).is_some_and(|it| driver_calls::is_traced(&it));
        cupti.watch(domain::DRIVER, &(1..CALLBACK_IDS).filter(is_traced).collect::<Vec<_>>());
    }
    if trace.has(Traced::CUDA_API) { cupti.watch_all(domain::RUNTIME) } else { Ok(()) }
}

unsafe extern "C" fn lend_buffer(buffer: &mut *mut u8, size: &mut usize, max_records: &mut usize) {
    let adaptable = backend().filter(|backend| backend.cupti.flush_ends_buffers);
    let bytes = adaptable.map_or(SMALL_BUFFER_BYTES, |backend| lock(&backend.buffers).next_size());
    // SAFETY: `calloc` has no preconditions. Given null, CUPTI drops records and counts them.
    (*buffer, *size, *max_records) = (unsafe { libc::calloc(1, bytes) }.cast(), bytes, 0);
    backend().filter(|_| !buffer.is_null()).inspect(|backend| lock(&backend.buffers).lend(buffer.addr(), bytes));
}

unsafe extern "C" fn take_buffer(context: Handle, stream: u32, buffer: *mut u8, _size: usize, used: usize) {
    guard(|| {
        let Some(backend) = backend() else { return };
        // SAFETY: CUPTI is done with the buffer, and has filled this much of it.
        let records = unsafe { backend.cupti.records(buffer, used) };
        let mut activities = records.map(|record| Activity::new(backend.recorder, record)).collect();
        flush::count_dropped(backend, context, stream);
        let mut buffers = lock(&backend.buffers);
        buffers.activities.append(&mut activities);
        // SAFETY: it came from `lend_buffer`, and not from an earlier client of CUPTI's.
        buffers.lent.remove(&buffer.addr()).inspect(|_| unsafe { libc::free(buffer.cast()) });
    });
}

pub unsafe extern "C" fn on_event(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    let Some(backend @ Backend { recorder, driver, .. }) = backend() else { return };
    // SAFETY: CUPTI passes the data that belongs to the domain and id.
    guard(|| unsafe {
        match (domain, id) {
            (domain::DRIVER, _) => {
                if recorder.settings.trace.has(Traced::CUDA_DRIVER_API) {
                    record_call(backend, domain, id, &*data.cast());
                }
                on_driver_call(backend, id, &*data.cast());
            }
            (domain::RUNTIME, _) => record_call(backend, domain, id, &*data.cast()),
            // The driver cannot answer while it loads us, so this waits for the first context.
            (domain::RESOURCE, resource::CONTEXT_CREATED) => {
                backend.gpus_described.call_once(|| driver.gpus(recorder).for_each(|gpu| recorder.define(&gpu, &[])));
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
            recorder.publish(&record, &[]);
        }
    }
}

unsafe fn on_driver_call(backend @ Backend { recorder, cupti, driver, .. }: &Backend, id: u32, call: &Call) {
    let graphs = || lock(&backend.graphs);
    // SAFETY: the result exists at exit, and each arm reads only the parameters that its calls have. The program
    // cannot change a graph while it is instantiated, and the executable graph keeps the nodes that it runs.
    unsafe {
        let (succeeded, exec) = ((call.is_exit != 0).then(|| *call.result == 0), || parameter(call, 0));
        match succeeded {
            None if call::LAUNCH_KERNEL.contains(&id) => begin_launch(backend, call.correlation, None),
            None if call::LAUNCH_GRAPH.contains(&id) => {
                let graph_launch = graphs::begin_launch(recorder, &backend.graphs, exec(), call.correlation);
                begin_launch(backend, call.correlation, Some(graph_launch));
            }
            Some(succeeded) if call::LAUNCH_KERNEL.contains(&id) => end_launch(backend, call.correlation, succeeded),
            Some(succeeded) if call::LAUNCH_GRAPH.contains(&id) => {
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
            None if id == call::PROFILER_START => recorder.pause.set_paused(false),
            None if id == call::PROFILER_STOP => recorder.pause.set_paused(true),
            _ => {}
        }
    }
}

/// Notes the launch before it is made, since its record may come back before the call returns.
#[inline]
fn begin_launch(backend: &Backend, correlation: u32, graph_launch: Option<u32>) {
    let context::Context { thread, label, .. } = context::current();
    let caller = Caller { thread, label, graph_launch, is_collecting: backend.recorder.pause.is_collecting() };
    CAPTURED.set(false);
    backend.recorder.count_awaited(1);
    lock(&backend.launches).push(LaunchEvent::Began(correlation, caller));
}

#[inline]
fn end_launch(backend: &Backend, correlation: u32, succeeded: bool) {
    if !succeeded || CAPTURED.get() {
        lock(&backend.launches).push(LaunchEvent::RanNothing(correlation));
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
