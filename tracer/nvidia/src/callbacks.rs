//! What runs on the program's threads, inside its CUDA calls. A launch only leaves a note for the pump.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Once;

use rocprof_recorder::context;
use rocprof_recorder::guest::{guard, lock};
use rocprof_records::Gpu;

use crate::cuda::abi::{Call, Handle, Resource, call, domain, resource};
use crate::graphs;
use crate::injection::{Backend, backend};
use crate::ledger::{Launch, Note};

thread_local! {
    /// The launch call in progress made a graph node instead: its stream is being captured.
    static CAPTURED: Cell<bool> = const { Cell::new(false) };
    /// The graph launch in progress, or 0.
    static GRAPH_LAUNCH: Cell<u32> = const { Cell::new(0) };
}

pub fn start(backend: &Backend) {
    let watch = |domain, ids: &[u32]| ids.iter().for_each(|&id| backend.cupti.watch(domain, id));
    let settings = backend.recorder.settings();
    watch(domain::RESOURCE, &[resource::CONTEXT_CREATED]);
    if settings.trace.kernels {
        watch(domain::DRIVER, &[call::LAUNCH_KERNEL, call::LAUNCH_GRAPH].concat());
        watch(domain::RESOURCE, &[resource::NODE_CREATED]);
    }
    if settings.trace.graphs {
        watch(domain::DRIVER, &[call::INSTANTIATE, call::UPDATE_GRAPH, call::UPDATE_NODE].concat());
        watch(domain::DRIVER, &[call::ENABLE_NODE, call::DESTROY_EXEC]);
        watch(domain::RESOURCE, &[resource::NODE_CLONED, resource::NODE_DESTROYED]);
    }
    // Many programs call `cudaProfilerStop` only to flush, so the pair counts only when the user asks for it.
    if settings.start_paused {
        watch(domain::DRIVER, &[call::PROFILER_START, call::PROFILER_STOP]);
    }
}

pub unsafe extern "C" fn on_event(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    let Some(backend) = backend() else { return };
    // SAFETY: CUPTI passes the data that belongs to the domain and id.
    guard(|| unsafe {
        match (domain, id) {
            (domain::DRIVER, _) => on_call(backend, id, &*data.cast()),
            (domain::RESOURCE, resource::CONTEXT_CREATED) => describe_gpus(backend),
            (domain::RESOURCE, _) => on_node(backend, id, &*data.cast()),
            _ => {}
        }
    });
}

/// The start of the parameters of a call on an executable graph. A call has only as many as its group says.
#[repr(C)]
struct GraphParameters {
    exec: Handle,
    other: Handle,
    enabled: u32,
}

unsafe fn on_call(backend: &Backend, id: u32, data: &Call) {
    let parameters = data.parameters.cast::<GraphParameters>();
    // SAFETY: the result exists at exit, and each arm reads only the parameters that its calls have.
    unsafe {
        let succeeded = (data.is_exit != 0).then(|| *data.result == 0);
        match succeeded {
            None if call::LAUNCH_KERNEL.contains(&id) => begin_launch(backend, data.correlation, None),
            None if call::LAUNCH_GRAPH.contains(&id) => {
                let graph_launch = graphs::begin_launch(backend, (*parameters).exec, data.correlation);
                GRAPH_LAUNCH.set(graph_launch);
                begin_launch(backend, data.correlation, Some(graph_launch));
            }
            Some(succeeded) if call::LAUNCH_KERNEL.contains(&id) => end_launch(backend, data.correlation, succeeded),
            Some(succeeded) if call::LAUNCH_GRAPH.contains(&id) => {
                graphs::end_launch(backend, GRAPH_LAUNCH.take());
                end_launch(backend, data.correlation, succeeded);
            }
            None if call::INSTANTIATE.contains(&id) => graphs::begin_instantiation(),
            Some(succeeded) if call::INSTANTIATE.contains(&id) => {
                let made = succeeded.then(|| (**parameters.cast::<*const Handle>(), (*parameters).other));
                graphs::end_instantiation(backend, made);
            }
            Some(true) if call::UPDATE_GRAPH.contains(&id) => graphs::update(backend, (*parameters).exec, None),
            Some(true) if call::UPDATE_NODE.contains(&id) => {
                graphs::update(backend, (*parameters).exec, Some((*parameters).other));
            }
            Some(true) if id == call::ENABLE_NODE => {
                graphs::enable(backend, (*parameters).exec, (*parameters).other, (*parameters).enabled != 0);
            }
            // On entry, since afterwards another thread may be given the same handle.
            None if id == call::DESTROY_EXEC => lock(&backend.graphs).destroy((*parameters).exec),
            None if id == call::PROFILER_START => backend.recorder.set_paused(false),
            None if id == call::PROFILER_STOP => backend.recorder.set_paused(true),
            _ => {}
        }
    }
}

/// Notes the launch before it is made, since its record may come back before the call returns.
#[inline]
fn begin_launch(backend: &Backend, correlation: u32, graph_launch: Option<u32>) {
    let context::Context { thread, label, .. } = context::current();
    let launch = Launch { thread, label, graph_launch, collected: backend.recorder.is_collecting() };
    CAPTURED.set(false);
    backend.recorder.count_awaited(1);
    lock(&backend.notes).push(Note::Launched(correlation, launch));
}

#[inline]
fn end_launch(backend: &Backend, correlation: u32, succeeded: bool) {
    if !succeeded || CAPTURED.get() {
        lock(&backend.notes).push(Note::Withdrawn(correlation));
    }
}

unsafe fn on_node(backend: &Backend, id: u32, data: &Resource) {
    CAPTURED.set(CAPTURED.get() || id == resource::NODE_CREATED);
    if backend.recorder.settings().trace.graphs {
        // SAFETY: CUPTI describes a node that is alive during the callback.
        unsafe {
            let data = &*data.graph_data;
            match id {
                resource::NODE_CREATED => graphs::node_created(backend, data.node),
                resource::NODE_CLONED => graphs::node_cloned(backend, data.node, data.original_node),
                resource::NODE_DESTROYED => graphs::node_destroyed(backend, data.node),
                _ => {}
            }
        }
    }
}

/// The driver cannot answer while it loads us, so this waits for the first context.
fn describe_gpus(Backend { recorder, driver, .. }: &Backend) {
    static DESCRIBED: Once = Once::new();
    DESCRIBED.call_once(|| {
        for (id, device) in (0..).zip(driver.devices()) {
            let [architecture, product, identity] =
                [device.architecture, device.product, device.bus].map(|text| recorder.text(&text));
            let compute_units = device.multiprocessors;
            let gpu = Gpu { id, ordinal: id, architecture, product, identity, compute_units, xccs: 1, reserved: 0 };
            recorder.define(&gpu, &[]);
        }
    });
}
