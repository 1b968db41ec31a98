//! Follows the program's graph calls.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use rocprof_recorder::guest::lock;
use rocprof_records::{MAX_GRAPH_NODES, NodeKind};
use rustc_hash::FxHashMap;

use super::calls::{Copied, GraphCall};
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
    pub fn enter(&self, hip: &Hip, call: GraphCall, arguments: Arguments) -> Option<i32> {
        let (recorder, first) = (self.runtime.recorder, arguments.word(0) as Handle);
        // Handles are forgotten before they are freed, since another thread may be given the address at once.
        match call {
            GraphCall::LaunchExecutable if !recorder.pause.is_collecting() => {}
            GraphCall::LaunchExecutable => {
                let (graph, index) = self.with(first, |it| (it.id, it.index()))?;
                self.launches.begin(recorder, graph, Matcher::new(index));
            }
            GraphCall::DestroyNode => self.reader()?.notes.forget_node(first),
            GraphCall::DestroyGraph => self.reader()?.notes.forget_graph(first),
            GraphCall::DestroyExecutable => _ = lock(&self.executables).remove(&first),
            GraphCall::Enqueue(_) if self.capturing_streams.load(Relaxed) == 0 => {}
            _ => {
                let load = || Some(Reader::new(Getters::load(&hip.library)?, self.runtime, &self.launches.signatures));
                match self.reader.get_or_init(load) {
                    Some(reader) => return Some(reader.hip.lasting_error()),
                    None => recorder.warn("graphs are not traced: this HIP lacks a function that reads them"),
                }
            }
        }
        None
    }

    /// HIP does not tell its callback how a call ended, so that is judged by `expected_error`, from [`Self::enter`].
    pub fn exit(&self, call: GraphCall, arguments: Arguments, stream: Option<u64>, expected_error: Option<i32>) {
        if let GraphCall::LaunchExecutable = call {
            self.launches.end(self.runtime.recorder);
        } else if let Some(reader) =
            self.reader().filter(|it| expected_error.is_some_and(|error| error == it.hip.last_error()))
        {
            self.follow(reader, call, arguments, stream);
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
        let transfer = |copy| match copy {
            Copied::Unknown => Transfer::default(),
            Copied::Bytes { pointers, count } => {
                reader.copy(pointers.iter().map(|&it| arguments.word(it)), arguments.word(count))
            }
            Copied::Volume(word) => arguments.pointee(word).map(|it| reader.copy_3d(&it)).unwrap_or_default(),
        };
        let set_work = |work| self.with(handle(0), |it| it.set_work(handle(1), work));
        let update_child = |graph| {
            reader.nodes(live(graph)?).and_then(|new| self.with(handle(0), |it| it.update_child(handle(1), new)))
        };
        match call {
            GraphCall::BeginCapture => _ = self.capturing_streams.fetch_add(1, Relaxed),
            GraphCall::EndCapture => {
                _ = self.capturing_streams.fetch_update(Relaxed, Relaxed, |open| open.checked_sub(1))
            }
            GraphCall::Enqueue(copy) => {
                let (graph, node) = hip.capture(live(stream? as Handle)?)?;
                let is_empty = matches!(copy, Copied::Bytes { count, .. } if handle(count) == 0);
                notes.add(graph, node.filter(|_| !is_empty)?, transfer(copy));
            }
            GraphCall::Add(copy) => notes.add(handle(2), made()?, transfer(copy)),
            GraphCall::AddChild => notes.add_child(hip, handle(2), live(made()?)?, live(handle(6))?),
            GraphCall::ChangeCopy(copy) => notes.change_copy(handle(0), transfer(copy)),
            GraphCall::Clone => notes.add_clone(hip, live(handle(2))?, live(made()?)?),
            GraphCall::Instantiate => self.instantiate(reader, made()?, live(handle(2))?),
            GraphCall::Update => {
                let nodes = reader.nodes(live(handle(1)).filter(|_| arguments.pointee::<u32>(4) == Some(0))?)?;
                self.with(handle(0), |it| it.update(nodes))?;
            }
            GraphCall::UpdateChild => update_child(handle(2))?,
            GraphCall::UpdateKernel => set_work(kernel(arguments.pointee(2)?))?,
            GraphCall::UpdateFill => set_work(reader.fill(&arguments.pointee(2)?))?,
            GraphCall::UpdateCopy(copy) => set_work(Work::Transfer(transfer(copy)))?,
            GraphCall::UpdateNode => match self.with(handle(0), |it| it.kind(handle(1)))?? {
                NodeKind::KERNEL => set_work(kernel(arguments.pointee::<Tagged<_>>(2)?.1))?,
                NodeKind::FILL => set_work(reader.fill(&arguments.pointee::<Tagged<_>>(2)?.1))?,
                NodeKind::COPY => set_work(Work::Transfer(Transfer::default()))?,
                NodeKind::CHILD_GRAPH => update_child(arguments.pointee::<Tagged<_>>(2)?.1)?,
                _ => {}
            },
            GraphCall::SetEnabled => self.with(handle(0), |it| it.set_enabled(handle(1), handle(2) as u32 != 0))?,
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
