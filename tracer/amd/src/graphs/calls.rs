//! The HIP calls that make, change and launch graphs.
//!
//! Arguments are named by their 64-bit word in the `args` of HIP's `hip_api_data_t`. These places are the same in
//! the headers of HIP 5.2 and 7.2.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_records::NodeKind;

use super::getters::{Getters, Handle, Live};
use super::work::{Transfer, Work};
use super::{executable, launches, notes};
use crate::{Backend, hip};

/// While no stream is capturing, plain launches need no second look.
static CAPTURES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// What HIP's last error will be if the call in progress succeeds; `None` if that call is of no interest.
    static ERROR_IF_SUCCESSFUL: Cell<Option<i32>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Launch,
    BeginCapture,
    EndCapture,
    /// Stream work, which becomes a node if the stream is capturing.
    Enqueue {
        stream: usize,
        copy: Copied,
    },
    Add(Copied),
    AddChild,
    ChangeCopy(Copied),
    Clone,
    DestroyNode,
    DestroyGraph,
    Instantiate,
    DestroyExecutable,
    Update,
    UpdateChild,
    UpdateKernel,
    UpdateFill,
    UpdateCopy(Copied),
    /// Its parameters are a `hipGraphNodeParams`.
    UpdateNode,
    SetEnabled,
}

/// Where a call says what it copies.
#[derive(Clone, Copy, Debug)]
pub enum Copied {
    /// Nothing, or in a form that we do not read.
    Unknown,
    Bytes {
        pointers: &'static [usize],
        count: usize,
    },
    /// A pointer to a `hipMemcpy3DParms`.
    Volume(usize),
}

impl Call {
    /// What the HIP function of this name means for graphs, if anything.
    pub fn named(name: &str) -> Option<Self> {
        use Copied::{Unknown, Volume};
        let bytes = |pointers, count| Copied::Bytes { pointers, count };
        let enqueue = |stream, copy| Self::Enqueue { stream, copy };
        Some(match name.strip_prefix("hip")? {
            "GraphLaunch" => Self::Launch,
            "StreamBeginCapture" | "StreamBeginCaptureToGraph" => Self::BeginCapture,
            "StreamEndCapture" => Self::EndCapture,

            "LaunchKernel" | "ExtLaunchKernel" | "LaunchCooperativeKernel" | "Memcpy2DAsync" => enqueue(7, Unknown),
            "ModuleLaunchKernel" | "ExtModuleLaunchKernel" | "ModuleLaunchCooperativeKernel" | "Memset2DAsync" => {
                enqueue(5, Unknown)
            }
            "MemsetAsync" | "MemsetD8Async" | "MemsetD16Async" | "MemsetD32Async" | "MallocAsync" => {
                enqueue(3, Unknown)
            }
            "Memset3DAsync" => enqueue(8, Unknown),
            "FreeAsync" => enqueue(1, Unknown),
            "LaunchHostFunc" => enqueue(0, Unknown),
            "MemcpyAsync" => enqueue(4, bytes(&[0, 1], 2)),
            "MemcpyDtoDAsync" | "MemcpyDtoHAsync" | "MemcpyHtoDAsync" => enqueue(3, bytes(&[0, 1], 2)),
            "MemcpyFromSymbolAsync" => enqueue(5, bytes(&[0], 2)),
            "MemcpyToSymbolAsync" => enqueue(5, bytes(&[1], 2)),
            "Memcpy3DAsync" => enqueue(21, Volume(0)),

            "GraphAddChildGraphNode" => Self::AddChild,
            "GraphAddMemcpyNode" => Self::Add(Volume(6)),
            "GraphAddMemcpyNode1D" => Self::Add(bytes(&[6, 7], 8)),
            "GraphAddMemcpyNodeFromSymbol" => Self::Add(bytes(&[6], 8)),
            "GraphAddMemcpyNodeToSymbol" => Self::Add(bytes(&[7], 8)),
            other if other.trim_start_matches("Drv").starts_with("GraphAdd") && other.ends_with("Node") => {
                Self::Add(Unknown)
            }
            "GraphMemcpyNodeSetParams" => Self::ChangeCopy(Volume(1)),
            "GraphMemcpyNodeSetParams1D" => Self::ChangeCopy(bytes(&[1, 2], 3)),
            "GraphMemcpyNodeSetParamsFromSymbol" => Self::ChangeCopy(bytes(&[1], 3)),
            "GraphMemcpyNodeSetParamsToSymbol" => Self::ChangeCopy(bytes(&[2], 3)),
            "DrvGraphMemcpyNodeSetParams" | "GraphNodeSetParams" => Self::ChangeCopy(Unknown),
            "GraphClone" => Self::Clone,
            "GraphDestroyNode" => Self::DestroyNode,
            "GraphDestroy" => Self::DestroyGraph,

            "GraphInstantiate" | "GraphInstantiateWithFlags" | "GraphInstantiateWithParams" => Self::Instantiate,
            "GraphExecDestroy" => Self::DestroyExecutable,
            "GraphExecUpdate" => Self::Update,
            "GraphExecChildGraphNodeSetParams" => Self::UpdateChild,
            "GraphExecKernelNodeSetParams" => Self::UpdateKernel,
            "GraphExecMemsetNodeSetParams" | "DrvGraphExecMemsetNodeSetParams" => Self::UpdateFill,
            "GraphExecMemcpyNodeSetParams" => Self::UpdateCopy(Volume(2)),
            "GraphExecMemcpyNodeSetParams1D" => Self::UpdateCopy(bytes(&[2, 3], 4)),
            "GraphExecMemcpyNodeSetParamsFromSymbol" => Self::UpdateCopy(bytes(&[2], 4)),
            "GraphExecMemcpyNodeSetParamsToSymbol" => Self::UpdateCopy(bytes(&[3], 4)),
            "DrvGraphExecMemcpyNodeSetParams" => Self::UpdateCopy(Unknown),
            "GraphExecNodeSetParams" => Self::UpdateNode,
            "GraphNodeSetEnabled" => Self::SetEnabled,
            _ => return None,
        })
    }

    /// # Safety
    /// `arguments` must be those of this call, which is beginning on this thread.
    pub unsafe fn enter(self, backend: &Backend, arguments: hip::Arguments) {
        let first = || Arguments(arguments).handle(0);
        // Handles are forgotten before they are freed, since another thread may be given the address at once.
        match self {
            Self::Launch => launches::begin(backend.recorder, first()),
            Self::DestroyNode => notes::forget_node(first()),
            Self::DestroyGraph => notes::forget_graph(first()),
            Self::DestroyExecutable => executable::forget(first()),
            Self::Enqueue { .. } if CAPTURES.load(Relaxed) == 0 => {}
            _ => match Getters::get() {
                Some(hip) => ERROR_IF_SUCCESSFUL.set(Some(hip.lasting_error())),
                None => backend.recorder.warn("graphs are not traced: this HIP lacks a function that reads them"),
            },
        }
    }

    /// # Safety
    /// `arguments` must be those of this call, which is about to return on this thread. Our own HIP calls must
    /// not come back here.
    pub unsafe fn exit(self, backend: &Backend, arguments: hip::Arguments) {
        if let Self::Launch = self {
            return launches::end(backend.recorder);
        }
        // HIP does not tell its callback how a call ended.
        let Some((expected, hip)) = ERROR_IF_SUCCESSFUL.take().and_then(|error| Some((error, Getters::get()?))) else {
            return;
        };
        if hip.last_error() == expected {
            // SAFETY: the call succeeded, so its arguments are valid.
            unsafe { self.follow(backend, hip, Arguments(arguments)) };
        }
    }

    /// `None` if the call turns out to have changed nothing.
    unsafe fn follow(self, backend: &Backend, hip: &Getters, arguments: Arguments) -> Option<()> {
        let (recorder, handle) = (backend.recorder, |word| arguments.handle(word));
        // SAFETY: each arm reads the arguments as its function declares them, and HIP has accepted them.
        unsafe {
            let live = |word| Some(Live::new(handle(word))).filter(|live| live.handle() != 0);
            let made = || arguments.pointee::<Handle>(0).filter(|&made| made != 0);
            let set_work = |work| executable::with(handle(0), |it| it.set_work(recorder, handle(1), work));
            let update_child =
                |graph| executable::with(handle(0), |it| it.update_child(backend, hip, handle(1), graph));
            match self {
                Self::BeginCapture => _ = CAPTURES.fetch_add(1, Relaxed),
                Self::EndCapture => _ = CAPTURES.fetch_update(Relaxed, Relaxed, |open| open.checked_sub(1)),
                Self::Enqueue { stream, copy } => {
                    let (graph, node) = hip.capture(live(stream)?)?;
                    let is_empty = matches!(copy, Copied::Bytes { count, .. } if handle(count) == 0);
                    notes::add(graph, node.filter(|_| !is_empty)?, copy.read(backend, arguments));
                }
                Self::Add(copy) => notes::add(handle(2), made()?, copy.read(backend, arguments)),
                Self::AddChild => notes::add_child(hip, handle(2), Live::new(made()?), live(6)?),
                Self::ChangeCopy(copy) => notes::change_copy(handle(0), copy.read(backend, arguments)),
                Self::Clone => notes::clone(hip, live(2)?, Live::new(made()?)),
                Self::Instantiate => executable::instantiate(backend, hip, made()?, live(2)?),
                Self::Update => {
                    let graph = live(1).filter(|_| arguments.pointee::<u32>(4) == Some(0))?;
                    executable::with(handle(0), |it| it.update(backend, hip, graph))?;
                }
                Self::UpdateChild => update_child(live(2)?)?,
                Self::UpdateKernel => set_work(Work::kernel(backend, hip, &arguments.pointee(2)?))?,
                Self::UpdateFill => set_work(Work::Transfer(Transfer::fill(backend, &arguments.pointee(2)?)))?,
                Self::UpdateCopy(copy) => set_work(Work::Transfer(copy.read(backend, arguments)))?,
                Self::UpdateNode => match executable::with(handle(0), |it| it.kind(handle(1)))?? {
                    NodeKind::KERNEL => set_work(Work::kernel(backend, hip, &arguments.node_parameters(2)?))?,
                    NodeKind::FILL => {
                        set_work(Work::Transfer(Transfer::fill(backend, &arguments.node_parameters(2)?)))?
                    }
                    NodeKind::COPY => set_work(Work::Transfer(Transfer::default()))?,
                    NodeKind::CHILD_GRAPH => update_child(Live::new(arguments.node_parameters(2)?))?,
                    _ => {}
                },
                Self::SetEnabled => {
                    executable::with(handle(0), |it| it.set_enabled(recorder, handle(1), handle(2) as u32 != 0))?
                }
                Self::Launch | Self::DestroyNode | Self::DestroyGraph | Self::DestroyExecutable => {}
            }
        }
        Some(())
    }
}

impl Copied {
    /// # Safety
    /// The call must have succeeded.
    unsafe fn read(self, backend: &Backend, arguments: Arguments) -> Transfer {
        let number = |word| arguments.handle(word) as u64;
        match self {
            Self::Unknown => Transfer::default(),
            Self::Bytes { pointers, count } => {
                Transfer::copy(backend, pointers.iter().copied().map(number), number(count))
            }
            Self::Volume(word) => {
                // SAFETY: passed on from the caller.
                unsafe { arguments.pointee(word) }.map(|it| Transfer::volume(backend, &it)).unwrap_or_default()
            }
        }
    }
}

/// The arguments of the call in progress. Only words that it has may be asked for.
#[derive(Clone, Copy)]
struct Arguments(hip::Arguments);

impl Arguments {
    fn handle(self, word: usize) -> Handle {
        // SAFETY: `enter` and `exit` are given the arguments, and `Call::named` says which words they have.
        unsafe { self.0.word(word) as Handle }
    }

    /// # Safety
    /// The word must be null or point to a `T`.
    unsafe fn pointee<T: Copy>(self, word: usize) -> Option<T> {
        // SAFETY: passed on from the caller.
        unsafe { (self.handle(word) as *const T).as_ref().copied() }
    }

    /// # Safety
    /// The word must be null or point to a `hipGraphNodeParams` that holds a `T`.
    unsafe fn node_parameters<T: Copy>(self, word: usize) -> Option<T> {
        #[derive(Clone, Copy)]
        #[repr(C)]
        struct Tagged<T>([u32; 4], T);
        // SAFETY: passed on from the caller.
        unsafe { self.pointee::<Tagged<T>>(word) }.map(|tagged| tagged.1)
    }
}
