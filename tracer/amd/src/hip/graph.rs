//! The HIP functions and structures through which we read a graph.
//!
//! Every call sets the thread's last error, which the program may read next. So they are made only after a
//! call of the program's has succeeded, with handles that it has just used, and they succeed too.
#![allow(unsafe_code)]

use std::ptr::null_mut;

use rocprof_records::NodeKind;

use super::library::{Hip, KernelHandle};

/// The address of a graph, node, executable graph or stream.
pub type Handle = usize;

/// `hipKernelNodeParams`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct KernelParameters {
    pub workgroup: [u32; 3],
    pub extra: usize,
    pub function: u64,
    pub workgroups: [u32; 3],
    pub arguments: usize,
    pub shared_bytes: u32,
}

/// `hipMemsetParams`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct FillParameters {
    pub destination: u64,
    pub element_bytes: u32,
    pub height: u64,
    pub pitch: u64,
    pub value: u32,
    pub width: u64,
}

/// `hipMemcpy3DParms`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CopyParameters {
    pub source: CopySide,
    pub destination: CopySide,
    pub extent: [u64; 3],
    pub kind: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CopySide {
    pub array: Handle,
    pub position: [u64; 3],
    pub pointer: u64,
    pub pitch_and_size: [u64; 3],
}

type Status = u32;
type Getter<T> = unsafe extern "C" fn(Handle, *mut T) -> Status;
type Lister = unsafe extern "C" fn(Handle, *mut Handle, *mut usize) -> Status;

rocprof_recorder::functions! {
    required {
        hipRuntimeGetVersion(&mut u32);
        hipGraphGetNodes(Handle, *mut Handle, *mut usize);
        hipGraphNodeGetDependencies(Handle, *mut Handle, *mut usize);
        hipGraphNodeGetType(Handle, *mut u32);
        hipGraphChildGraphNodeGetGraph(Handle, *mut Handle);
        hipGraphKernelNodeGetParams(Handle, *mut KernelParameters);
        hipGraphMemsetNodeGetParams(Handle, *mut FillParameters);
        hipStreamGetCaptureInfo_v2(Handle, &mut u32, &mut u64, &mut Handle, &mut *const Handle, &mut usize);
    }
}

pub struct Getters {
    pub hip: &'static Hip,
    /// Major and minor.
    version: (u32, u32),
    functions: Functions,
}

impl Getters {
    /// `None` if HIP lacks one of the functions. This calls HIP, so it must come as a call of the program's
    /// begins, which then sets the last error anew.
    pub fn load(hip: &'static Hip) -> Option<Self> {
        let (functions, mut version) = (Functions::find(&hip.library).ok()?, 0);
        // SAFETY: it only writes the number.
        unsafe { (functions.hipRuntimeGetVersion)(&mut version) };
        Some(Self { hip, version: (version / 10_000_000, version / 100_000 % 100), functions })
    }

    pub fn nodes(&self, graph: Live) -> Vec<Live> {
        list(self.functions.hipGraphGetNodes, graph)
    }

    pub fn dependencies(&self, node: Live) -> Vec<Live> {
        list(self.functions.hipGraphNodeGetDependencies, node)
    }

    pub fn kind(&self, node: Live) -> NodeKind {
        let first = u32::from(self.version < (5, 3));
        match get(self.functions.hipGraphNodeGetType, node).and_then(|number| number.checked_sub(first)) {
            Some(12 | 13) => NodeKind::COPY,
            Some(8..=11) if self.version < (5, 3) => NodeKind::COPY,
            Some(10 | 11) if self.version < (5, 5) => NodeKind::COPY,
            number => number.map_or(NodeKind::OTHER, NodeKind::from_api),
        }
    }

    pub fn child_graph(&self, node: Live) -> Option<Live> {
        (self.kind(node) == NodeKind::CHILD_GRAPH)
            .then(|| get(self.functions.hipGraphChildGraphNodeGetGraph, node).map(Live))?
    }

    pub fn kernel_parameters(&self, node: Live) -> Option<KernelParameters> {
        (self.kind(node) == NodeKind::KERNEL).then(|| get(self.functions.hipGraphKernelNodeGetParams, node))?
    }

    pub fn fill_parameters(&self, node: Live) -> Option<FillParameters> {
        (self.kind(node) == NodeKind::FILL).then(|| get(self.functions.hipGraphMemsetNodeGetParams, node))?
    }

    /// The graph that `stream` is capturing into, and the node that was captured last if there is just one.
    pub fn capture(&self, stream: Live) -> Option<(Handle, Option<Handle>)> {
        const ACTIVE: u32 = 1;
        const LEGACY_STREAM: Handle = 1;
        let (mut status, mut id, mut graph, mut last, mut count) = (0, 0, 0, std::ptr::null(), 0);
        let capture_info = self.functions.hipStreamGetCaptureInfo_v2;
        // SAFETY: the stream is live, and HIP points `last` at `count` handles.
        unsafe {
            let answered = stream.0 > LEGACY_STREAM
                && capture_info(stream.0, &mut status, &mut id, &mut graph, &mut last, &mut count) == 0;
            (answered && status == ACTIVE).then(|| (graph, (count == 1).then(|| *last)))
        }
    }

    /// The kernel's symbol in its code object.
    ///
    /// # Safety
    /// HIP must have accepted `parameters` for a node.
    pub unsafe fn symbol(&self, parameters: &KernelParameters) -> Option<String> {
        // SAFETY: like HIP, we take a function that is not a registered host function for a module's.
        let symbol = |handle| unsafe { self.hip.symbol(parameters.function, handle) };
        Some(format!("{}.kd", symbol(KernelHandle::HostFunction).or_else(|| symbol(KernelHandle::Module))?))
    }
}

/// A handle that HIP can be asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Live(Handle);

impl Live {
    /// # Safety
    /// The call in progress on this thread must have used `handle` successfully, and it may be used only until
    /// that call returns.
    pub unsafe fn new(handle: Handle) -> Self {
        Self(handle)
    }

    pub fn handle(self) -> Handle {
        self.0
    }
}

fn get<T: Default>(getter: Getter<T>, of: Live) -> Option<T> {
    let mut answer = T::default();
    // SAFETY: the handle is live, and of the kind that the getter is for.
    (unsafe { getter(of.0, &mut answer) } == 0).then_some(answer)
}

fn list(lister: Lister, of: Live) -> Vec<Live> {
    let mut count = 0;
    // SAFETY: the handle is live; the first call only counts, and the second writes at most `count` handles.
    unsafe {
        lister(of.0, null_mut(), &mut count);
        let mut handles = vec![0; count];
        let listed = count > 0 && lister(of.0, handles.as_mut_ptr(), &mut count) == 0;
        handles.into_iter().filter(|_| listed).map(Live).collect()
    }
}
