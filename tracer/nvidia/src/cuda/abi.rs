//! The few types and numbers that we need from NVIDIA's headers.
//!
//! CUPTI versions its records by appending fields. Each record here stops at the last field that we read, and
//! that much is the same in the headers of CUDA 11.8, 12.0, 12.4, 12.9, 13.0 and 13.5.

use std::ffi::{c_char, c_void};
use std::mem::offset_of;
use std::ops::Range;

/// The values of `cuptiGetVersion` that these layouts hold for: CUDA 11.8 to 13. Both 11.8 and 12.0 give 18.
pub const VERSIONS: Range<u32> = 18..140_000;

/// A context, stream, graph, node or executable graph. Only the driver looks inside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    /// Null, `cudaStreamLegacy` or `cudaStreamPerThread`.
    pub fn is_default_stream(self) -> bool {
        self.0 <= 2
    }
}

/// `CUpti_ActivityKind`.
pub mod kind {
    pub const COPY: u32 = 1;
    pub const FILL: u32 = 2;
    pub const KERNEL: u32 = 10;
    pub const PEER_COPY: u32 = 22;
    /// While this is on, a graph's nodes get no records.
    pub const GRAPH: u32 = 51;
}

/// `CUpti_CallbackDomain`.
pub mod domain {
    pub const DRIVER: u32 = 1;
    pub const RUNTIME: u32 = 2;
    pub const RESOURCE: u32 = 3;
}

/// `CUpti_CallbackIdResource`.
pub mod resource {
    pub const CONTEXT_CREATED: u32 = 1;
    pub const CONTEXT_ENDING: u32 = 2;
    pub const NODE_CREATED: u32 = 13;
    pub const NODE_DESTROYED: u32 = 14;
    pub const NODE_CLONED: u32 = 20;
}

/// `CUpti_driver_api_trace_cbid`, grouped by what the calls do and by their first parameters.
pub mod call {
    /// `cuLaunch`, `cuLaunchGrid`, `cuLaunchKernel`, `cuLaunchCooperativeKernel`, `cuLaunchKernelEx` and variants.
    pub const LAUNCH_KERNEL: &[u32] = &[307, 652, 442, 653, 477, 478, 115, 116, 117];
    /// `cuGraphLaunch(exec)`.
    pub const LAUNCH_GRAPH: &[u32] = &[514, 515];
    /// `cuGraphInstantiate(&exec, graph)` and variants.
    pub const INSTANTIATE: &[u32] = &[513, 578, 643, 656, 657];
    /// `cuGraphExecUpdate(exec)` and `cuGraphExecChildGraphNodeSetParams(exec)`.
    pub const UPDATE_GRAPH: &[u32] = &[561, 696, 586];
    /// `cuGraphExecNodeSetParams(exec, node)`, and its forms for kernels, copies and fills.
    pub const UPDATE_NODE: &[u32] = &[714, 538, 692, 562, 563];
    /// `cuGraphNodeSetEnabled(exec, node, enabled)`.
    pub const ENABLE_NODE: u32 = 650;
    /// `cuGraphExecDestroy(exec)`.
    pub const DESTROY_EXEC: u32 = 516;
    /// `cuStreamBeginCapture` and `cuStreamBeginCaptureToGraph`.
    pub const BEGIN_CAPTURE: &[u32] = &[495, 496, 539, 540, 720, 721];
    pub const END_CAPTURE: &[u32] = &[497, 498];
    pub const PROFILER_START: u32 = 308;
    pub const PROFILER_STOP: u32 = 309;
}

/// `CUpti_CallbackData`.
#[repr(C)]
pub struct Call {
    pub is_exit: u32,
    _function: *const c_char,
    pub parameters: *const c_void,
    pub result: *const u32,
    /// That of the kernel, in a launch.
    pub symbol: *const c_char,
    pub context: Handle,
    _context_id: u32,
    /// A word that is kept for us from a call's entry to its exit.
    pub scratch: *mut u64,
    pub correlation: u32,
}

/// `CUpti_ResourceData`, as it is for graph nodes.
#[repr(C)]
pub struct Resource {
    pub context: Handle,
    _stream: Handle,
    pub graph_data: *const GraphData,
}

/// `CUpti_GraphData`.
#[repr(C)]
pub struct GraphData {
    _graphs: [Handle; 2],
    pub node: Handle,
    pub original_node: Handle,
}

/// `CUpti_SubscriberParams`, from CUDA 13.
#[repr(C)]
pub struct SubscriberParameters {
    pub size: usize,
    pub name: *const c_char,
    pub rival_name: *mut u8,
    pub rival_name_size: usize,
}

/// The device, context and stream of a record.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Place {
    pub device: u32,
    _context: u32,
    pub stream: u32,
}

/// `CUpti_ActivityKernel8` and later.
#[repr(C)]
pub struct KernelRecord {
    _kind_and_cache: [u16; 3],
    pub registers: u16,
    _global_cache: [u32; 2],
    pub start: u64,
    pub end: u64,
    _completed: u64,
    pub place: Place,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub static_shared_bytes: u32,
    pub dynamic_shared_bytes: u32,
    pub local_bytes_per_thread: u32,
    _local_bytes: u32,
    pub correlation: u32,
    _grid_id: i64,
    pub name: *const c_char,
    _launch_details: [u64; 4],
    pub node: u64,
}

/// How the records of copies and fills begin.
#[repr(C)]
pub struct Transfer {
    _kind: u32,
    /// `CUpti_ActivityMemcpyKind`, except in a fill.
    pub copy_kind: u8,
    /// The `CUpti_ActivityMemoryKind` of the source and of the destination, except in a fill.
    pub memory_kinds: [u8; 2],
    pub bytes: u64,
    pub start: u64,
    pub end: u64,
    pub place: Place,
    /// In a peer copy, this field has another meaning.
    pub correlation: u32,
}

/// `CUpti_ActivityMemcpy5` and later, and `CUpti_ActivityMemset4`.
#[repr(C)]
pub struct TransferRecord {
    pub transfer: Transfer,
    _details: [u64; 2],
    pub node: u64,
}

/// `CUpti_ActivityMemcpyPtoP4`.
#[repr(C)]
pub struct PeerCopyRecord {
    pub transfer: Transfer,
    _peers: [u32; 3],
    pub correlation: u32,
    _reserved: usize,
    pub node: u64,
}

/// `CUpti_ActivityGraphTrace` and later.
#[repr(C)]
pub struct GraphRecord {
    _kind: u32,
    pub correlation: u32,
    pub start: u64,
    pub end: u64,
    pub device: u32,
    pub graph: u32,
    _context: u32,
    pub stream: u32,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[derive(Default)]
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    _rest: [u64; 5],
}

/// `CUDA_MEMCPY3D`.
#[derive(Default)]
#[repr(C)]
pub struct CopyNode {
    _ends: [u64; 22],
    pub extent: [u64; 3],
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Default)]
#[repr(C)]
pub struct FillNode {
    _destination: [u64; 2],
    _value: u32,
    pub element_bytes: u32,
    pub extent: [u64; 2],
}

const _: () = {
    assert!(offset_of!(Call, correlation) == 64);
    assert!(offset_of!(KernelRecord, registers) == 6 && offset_of!(KernelRecord, start) == 16);
    assert!(offset_of!(KernelRecord, place) == 40 && offset_of!(KernelRecord, grid) == 52);
    assert!(offset_of!(KernelRecord, correlation) == 92 && offset_of!(KernelRecord, name) == 104);
    assert!(offset_of!(KernelRecord, node) == 144);
    assert!(offset_of!(Transfer, bytes) == 8);
    assert!(offset_of!(Transfer, correlation) == 44 && offset_of!(TransferRecord, node) == 64);
    assert!(offset_of!(PeerCopyRecord, correlation) == 60 && offset_of!(PeerCopyRecord, node) == 72);
    assert!(size_of::<KernelNode>() == 72 && size_of::<CopyNode>() == 200 && size_of::<FillNode>() == 40);
};
