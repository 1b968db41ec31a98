//! Follows the HIP calls that make, change and launch graphs. Numbers are words of their [`Arguments`].
#![allow(unsafe_code)]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use rocprof_recorder::guest::lock;
use rocprof_records::{MAX_GRAPH_NODES, NodeKind};
use rustc_hash::FxHashMap;

use super::executable::Executable;
use super::launches::GraphLaunches;
use super::matcher::Matcher;
use super::node::{Transfer, Work};
use super::reader::Reader;
use crate::hip::graph::{Getters, Handle, Live};
use crate::hip::{Arguments, Hip};
use crate::hsa::Runtime;

pub struct GraphTracer {
    runtime: &'static Runtime,
    launches: &'static GraphLaunches,
    /// Made at the first call that needs it. `None` inside if HIP lacks a getter.
    reader: OnceLock<Option<Reader>>,
    executables: Mutex<FxHashMap<Handle, Arc<Mutex<Executable>>>>,
    /// While no stream is capturing, plain launches need no second look.
    capturing_streams: AtomicUsize,
}

/// A function that may matter to graphs.
#[derive(Clone, Copy)]
pub struct GraphCall {
    /// Without `hip`.
    name: &'static str,
    /// It gives a stream work, which becomes a node if the stream is capturing.
    enqueues: bool,
}

impl GraphCall {
    pub fn new(name: &'static str, takes_stream: bool) -> Option<Self> {
        let is_work = ["Launch", "Memcpy", "Memset", "Malloc", "Free"].iter().any(|word| name.contains(word));
        let is_about_graphs = name.contains("Graph") || ["StreamBeginCapture", "StreamEndCapture"].contains(&name);
        (is_about_graphs || takes_stream && is_work).then_some(Self { name, enqueues: !is_about_graphs })
    }
}

/// A `hipGraphNodeParams` that holds a `T`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Tagged<T>([u32; 4], T);

impl GraphTracer {
    pub fn new(runtime: &'static Runtime, launches: &'static GraphLaunches) -> Self {
        let (reader, executables, capturing_streams) = Default::default();
        Self { runtime, launches, reader, executables, capturing_streams }
    }

    /// If the call matters once it has succeeded, returns what HIP's last error will then be.
    pub fn enter(&self, hip: &'static Hip, call: GraphCall, arguments: Arguments) -> Option<u32> {
        let (recorder, first) = (self.runtime.recorder, arguments.word(0) as Handle);
        // Handles are forgotten before they are freed, since another thread may be given the address at once.
        match call.name {
            "GraphLaunch" if !recorder.pause.is_collecting() => {}
            "GraphLaunch" => {
                let (graph, index) = self.with(first, |it| (it.id, it.index()))?;
                self.launches.begin(recorder, graph, Matcher::new(index));
            }
            "GraphDestroyNode" => self.reader()?.notes.forget_node(first),
            "GraphDestroy" => self.reader()?.notes.forget_graph(first),
            "GraphExecDestroy" => _ = lock(&self.executables).remove(&first),
            _ if call.enqueues && self.capturing_streams.load(Relaxed) == 0 => {}
            _ => {
                let load = || Some(Reader::new(Getters::load(hip)?, self.runtime, &self.launches.signatures));
                match self.reader.get_or_init(load) {
                    Some(_) => return Some(hip.lasting_error()),
                    None => recorder.warn("graphs are not traced: this HIP lacks a function that reads them"),
                }
            }
        }
        None
    }

    /// HIP does not tell its callback how a call ended, so that is judged by `expected_error`, from [`Self::enter`].
    pub fn exit(&self, call: GraphCall, arguments: Arguments, stream: Option<u64>, expected_error: Option<u32>) {
        if call.name == "GraphLaunch" {
            self.launches.end(self.runtime.recorder);
        } else if let Some((reader, expected)) = self.reader().zip(expected_error) {
            (reader.hip.hip.last_error() == expected).then(|| self.follow(reader, call, arguments, stream));
        }
    }

    /// Follows a call that has succeeded. `None` if it turns out to have changed nothing.
    fn follow(&self, reader: &Reader, call: GraphCall, arguments: Arguments, stream: Option<u64>) -> Option<()> {
        let (Reader { hip, notes, .. }, handle) = (reader, |word| arguments.word(word) as Handle);
        // SAFETY: only handles are passed that the call has just accepted or made.
        let live = |handle: Handle| (handle != 0).then(|| unsafe { Live::new(handle) });
        // SAFETY: only parameters are passed that the call has just accepted.
        let kernel = |parameters| unsafe { reader.kernel(&parameters) };
        let made = || arguments.pointee::<Handle>(0).filter(|&made| made != 0);
        let copy = |first_word| copied(reader, call.name, arguments, first_word);
        let set_work = |work| self.with(handle(0), |it| it.set_work(handle(1), work));
        let set_child = |nodes| self.with(handle(0), |it| it.update_child(handle(1), nodes));
        let capturing = &self.capturing_streams;
        match call.name.trim_start_matches("Drv") {
            _ if call.enqueues => {
                let ((graph, node), copy) = (hip.capture(live(stream? as Handle)?)?, copy(0));
                // An empty copy adds no node.
                let is_empty = copy.bytes == 0 && !copy.regions.is_empty();
                notes.add(graph, node.filter(|_| !is_empty)?, copy);
            }
            "StreamBeginCapture" | "StreamBeginCaptureToGraph" => _ = capturing.fetch_add(1, Relaxed),
            "StreamEndCapture" => _ = capturing.fetch_update(Relaxed, Relaxed, |open| open.checked_sub(1)),
            "GraphAddChildGraphNode" => notes.add_child(hip, handle(2), live(made()?)?, live(handle(6))?),
            name if name.starts_with("GraphAdd") && name.contains("Node") => notes.add(handle(2), made()?, copy(6)),
            name if name.starts_with("GraphMemcpyNodeSetParams") => notes.change_copy(handle(0), copy(1)),
            "GraphNodeSetParams" => notes.change_copy(handle(0), Transfer::default()),
            "GraphClone" => notes.add_clone(hip, live(handle(2))?, live(made()?)?),
            name if name.starts_with("GraphInstantiate") => self.instantiate(reader, made()?, live(handle(2))?),
            "GraphExecUpdate" if arguments.pointee::<u32>(4) == Some(0) => {
                let nodes = reader.nodes(live(handle(1))?)?;
                self.with(handle(0), |it| it.update(nodes))?;
            }
            "GraphExecChildGraphNodeSetParams" => set_child(reader.nodes(live(handle(2))?)?)?,
            "GraphExecKernelNodeSetParams" => set_work(kernel(arguments.pointee(2)?))?,
            "GraphExecMemsetNodeSetParams" => set_work(reader.fill(&arguments.pointee(2)?))?,
            name if name.starts_with("GraphExecMemcpyNodeSetParams") => set_work(Work::Transfer(copy(2)))?,
            "GraphExecNodeSetParams" => match self.with(handle(0), |it| it.kind(handle(1)))?? {
                NodeKind::KERNEL => set_work(kernel(arguments.pointee::<Tagged<_>>(2)?.1))?,
                NodeKind::FILL => set_work(reader.fill(&arguments.pointee::<Tagged<_>>(2)?.1))?,
                NodeKind::COPY => set_work(Work::Transfer(Transfer::default()))?,
                NodeKind::CHILD_GRAPH => set_child(reader.nodes(live(arguments.pointee::<Tagged<_>>(2)?.1)?)?)?,
                _ => {}
            },
            "GraphNodeSetEnabled" => self.with(handle(0), |it| it.set_enabled(handle(1), handle(2) as u32 != 0))?,
            _ => {}
        }
        Some(())
    }

    fn instantiate(&self, reader: &Reader, handle: Handle, graph: Live) {
        let recorder = self.runtime.recorder;
        if let Some(executable) = reader.nodes(graph).and_then(|nodes| Executable::new(recorder, nodes)) {
            lock(&self.executables).insert(handle, Arc::new(Mutex::new(executable)));
        } else {
            lock(&self.executables).remove(&handle);
            recorder.warn(&format!("a graph is not traced: it has over {MAX_GRAPH_NODES} nodes, or a cycle"));
        }
    }

    fn with<T>(&self, handle: Handle, work: impl FnOnce(&mut Executable) -> T) -> Option<T> {
        let executable = lock(&self.executables).get(&handle).cloned()?;
        Some(work(&mut lock(&executable)))
    }

    fn reader(&self) -> Option<&Reader> {
        self.reader.get()?.as_ref()
    }
}

/// What a call copies, if it says so in a form that we read. From word `first` on, it takes a destination, a source
/// and a size, or else a pointer to a `hipMemcpy3DParms`.
fn copied(reader: &Reader, name: &str, arguments: Arguments, first: usize) -> Transfer {
    let linear =
        |ends: &[usize]| reader.copy(ends.iter().map(|end| arguments.word(first + end)), arguments.word(first + 2));
    let form = name.split_once("Memcpy").filter(|_| !name.starts_with("Drv")).map(|(_, form)| form);
    match form.map(|form| form.trim_start_matches("Node").trim_start_matches("SetParams")) {
        Some("Async" | "DtoDAsync" | "DtoHAsync" | "HtoDAsync" | "1D") => linear(&[0, 1]),
        Some("FromSymbolAsync" | "FromSymbol") => linear(&[0]),
        Some("ToSymbolAsync" | "ToSymbol") => linear(&[1]),
        Some("3DAsync" | "") => arguments.pointee(first).map(|it| reader.copy_3d(&it)).unwrap_or_default(),
        _ => Transfer::default(),
    }
}
