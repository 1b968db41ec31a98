//! Questions to the CUDA driver, about GPUs and graphs. In a program, none of them changes anything.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::c_char;
use std::ptr;

use rocprof_recorder::library::{Library, text_from, text_in};
use rocprof_recorder::{Recorder, functions};
use rocprof_records::{Gpu, GraphNode, MAX_GRAPH_NODES, NodeKind, volume};
use rustc_hash::FxHashMap;

use super::abi::{CopyNode, FillNode, Handle, KernelNode};
use super::output;

const CLOCK_KHZ: u32 = 13;
const MULTIPROCESSORS: u32 = 16;
const MEMORY_CLOCK_KHZ: u32 = 36;
const MEMORY_BUS_BITS: u32 = 37;
const THREADS_PER_MULTIPROCESSOR: u32 = 39;
const CAPABILITY_MAJOR: u32 = 75;
const CAPABILITY_MINOR: u32 = 76;
const SHARED_BYTES_PER_MULTIPROCESSOR: u32 = 81;
const REGISTERS_PER_MULTIPROCESSOR: u32 = 82;
const BLOCKS_PER_MULTIPROCESSOR: u32 = 106;
const RESERVED_SHARED_BYTES: u32 = 111;

functions! {
    required {
        cuDriverGetVersion(&mut u32);
        cuInit(u32);
        cuDevicePrimaryCtxRetain(&mut Handle, u32);
        cuCtxSetCurrent(Handle);
        cuCtxGetDevice(&mut u32);
        cuDeviceGetCount(&mut u32);
        cuDeviceGetName(*mut u8, u32, u32);
        cuDeviceGetPCIBusId(*mut u8, u32, u32);
        cuDeviceGetAttribute(&mut u32, u32, u32);
        cuGraphGetNodes(Handle, *mut Handle, &mut usize);
        cuGraphGetEdges(Handle, *mut Handle, *mut Handle, &mut usize);
        cuGraphNodeGetType(Handle, &mut u32);
        cuGraphChildGraphNodeGetGraph(Handle, &mut Handle);
        cuGraphKernelNodeGetParams_v2(Handle, &mut KernelNode);
        cuGraphMemcpyNodeGetParams(Handle, &mut CopyNode);
        cuGraphMemsetNodeGetParams(Handle, &mut FillNode);
    }
    optional {
        cuFuncGetName(&mut *const c_char, Handle);
        cuGraphGetEdges_v2(Handle, *mut Handle, *mut Handle, *mut u64, &mut usize);
    }
}

pub struct Driver(Functions);

#[derive(Default)]
pub struct Topology {
    /// Each with the nodes that it depends on.
    pub nodes: Vec<(GraphNode, Vec<u32>)>,
    /// By the program's handles.
    pub indices: FxHashMap<Handle, u32>,
}

impl Driver {
    pub fn find() -> Result<Self, String> {
        Functions::find(&Library::find_loaded("libcuda.so").ok_or("the CUDA driver is not loaded")?).map(Self)
    }

    /// Loads and starts the driver, in a process of our own. `None` without a driver or a GPU.
    pub fn start() -> Option<Self> {
        let functions = Functions::find(&Library::open("libcuda.so.1".as_ref())?).ok()?;
        // SAFETY: it has no preconditions.
        (unsafe { (functions.cuInit)(0) } == 0).then_some(Self(functions))
    }

    /// Gives this thread a context on a GPU, in a process of our own.
    pub fn enter(&self, device: u32) -> Option<Handle> {
        // SAFETY: the driver checks the number, and the context is never released.
        unsafe {
            let context = output(|context| (self.0.cuDevicePrimaryCtxRetain)(context, device))?;
            ((self.0.cuCtxSetCurrent)(context) == 0).then_some(context)
        }
    }

    /// That of this thread's context, if it has one.
    pub fn current_device(&self) -> Option<u32> {
        // SAFETY: it only writes the number.
        output(|device| unsafe { (self.0.cuCtxGetDevice)(device) })
    }

    pub fn device_count(&self) -> u32 {
        // SAFETY: it only writes the number.
        output(|count| unsafe { (self.0.cuDeviceGetCount)(count) }).unwrap_or_default()
    }

    /// The newest CUDA that it supports, as major and minor.
    pub fn version(&self) -> (u32, u32) {
        // SAFETY: it only writes the number.
        let version = output(|version| unsafe { (self.0.cuDriverGetVersion)(version) }).unwrap_or_default();
        (version / 1000, version % 1000 / 10)
    }

    /// The GPUs that the process sees.
    pub fn gpus(&self, recorder: &Recorder) -> impl Iterator<Item = Gpu> {
        let describe = move |device| {
            // SAFETY: the driver checks the numbers.
            let number = |which| output(|value| unsafe { (self.0.cuDeviceGetAttribute)(value, which, device) });
            let number = |which| number(which).unwrap_or_default();
            let text = |get: unsafe extern "C" fn(*mut u8, u32, u32) -> u32| {
                let mut buffer = [0; 256];
                // SAFETY: the buffer has the size given.
                unsafe { get(buffer.as_mut_ptr(), buffer.len() as u32, device) };
                recorder.text(&text_in(&buffer))
            };
            Gpu {
                id: device,
                ordinal: device,
                architecture: recorder.text(&format!("sm_{}{}", number(CAPABILITY_MAJOR), number(CAPABILITY_MINOR))),
                product: text(self.0.cuDeviceGetName),
                identity: text(self.0.cuDeviceGetPCIBusId),
                compute_units: number(MULTIPROCESSORS),
                xccs: 1,
                lds_granule: 0,
                clock_khz: number(CLOCK_KHZ),
                memory_clock_khz: number(MEMORY_CLOCK_KHZ),
                memory_bus_bits: number(MEMORY_BUS_BITS),
                waves_per_unit: number(THREADS_PER_MULTIPROCESSOR) / 32,
                workgroups_per_unit: number(BLOCKS_PER_MULTIPROCESSOR),
                registers_per_unit: number(REGISTERS_PER_MULTIPROCESSOR),
                lds_bytes_per_unit: number(SHARED_BYTES_PER_MULTIPROCESSOR),
                reserved_lds_bytes: number(RESERVED_SHARED_BYTES),
            }
        };
        (0..self.device_count()).map(describe)
    }

    /// Reads a graph and then its child graphs, level by level.
    ///
    /// # Safety
    /// The graph must be alive and stay unchanged, as must the graphs and nodes of the functions below.
    pub unsafe fn topology(&self, graph: Handle, recorder: &Recorder) -> Result<Topology, String> {
        const UNREADABLE: &str = "the driver did not describe it";
        let (mut topology, mut pending) = (Topology::default(), VecDeque::from([(graph, 0)]));
        // SAFETY: the caller vouches for the graph, which owns its nodes and child graphs.
        unsafe {
            while let Some((graph, parent_plus_one)) = pending.pop_front() {
                let handles = self.nodes(graph).ok_or(UNREADABLE)?;
                if topology.nodes.len() + handles.len() > MAX_GRAPH_NODES as usize {
                    return Err(format!("it has more than {MAX_GRAPH_NODES} nodes"));
                }
                for handle in handles {
                    let kind = output(|kind| (self.0.cuGraphNodeGetType)(handle, kind));
                    let (id, kind) = (topology.nodes.len() as u32, kind.map_or(NodeKind::OTHER, NodeKind::from_api));
                    if kind == NodeKind::CHILD_GRAPH {
                        let child = output(|child| (self.0.cuGraphChildGraphNodeGetGraph)(handle, child));
                        pending.push_back((child.ok_or(UNREADABLE)?, id + 1));
                    }
                    let mut node = GraphNode { id, kind, parent_plus_one, ..GraphNode::default() };
                    self.read_parameters(handle, &mut node, recorder);
                    topology.nodes.push((node, Vec::new()));
                    topology.indices.insert(handle, id);
                }
                for (from, to) in self.edges(graph).ok_or(UNREADABLE)? {
                    let (&from, &to) = topology.indices.get(&from).zip(topology.indices.get(&to)).ok_or(UNREADABLE)?;
                    topology.nodes[to as usize].1.push(from);
                }
            }
        }
        Ok(topology)
    }

    unsafe fn nodes(&self, graph: Handle) -> Option<Vec<Handle>> {
        // SAFETY: the first call only counts, and the second has room for that many.
        unsafe {
            let mut count = output(|count| (self.0.cuGraphGetNodes)(graph, ptr::null_mut(), count))?;
            let mut nodes = vec![Handle::default(); count];
            (count == 0 || (self.0.cuGraphGetNodes)(graph, nodes.as_mut_ptr(), &mut count) == 0).then_some(nodes)
        }
    }

    /// Pairs of a node and one that depends on it.
    unsafe fn edges(&self, graph: Handle) -> Option<Vec<(Handle, Handle)>> {
        // SAFETY: the first call only counts, and the second has room for that many.
        let list = |from, to, details, count: &mut usize| unsafe {
            // The old function refuses a graph that has programmatic dependencies.
            match self.0.cuGraphGetEdges_v2 {
                Some(list) => list(graph, from, to, details, count),
                None => (self.0.cuGraphGetEdges)(graph, from, to, count),
            }
        };
        let mut count = output(|count| list(ptr::null_mut(), ptr::null_mut(), ptr::null_mut(), count))?;
        let (mut from, mut to) = (vec![Handle::default(); count], vec![Handle::default(); count]);
        let listed =
            count == 0 || list(from.as_mut_ptr(), to.as_mut_ptr(), vec![0; count].as_mut_ptr(), &mut count) == 0;
        listed.then(|| from.into_iter().zip(to).collect())
    }

    unsafe fn read_parameters(&self, handle: Handle, node: &mut GraphNode, recorder: &Recorder) -> Option<()> {
        // SAFETY: the caller vouches for the node, which keeps its function, and the driver checks its kind.
        unsafe {
            if node.kind == NodeKind::COPY {
                node.size = volume(output(|to| (self.0.cuGraphMemcpyNodeGetParams)(handle, to))?.extent);
            } else if node.kind == NodeKind::FILL {
                let fill = output(|to| (self.0.cuGraphMemsetNodeGetParams)(handle, to))?;
                node.size = volume([fill.extent[0], fill.extent[1], fill.element_bytes.into()]);
            } else if node.kind == NodeKind::KERNEL {
                let kernel = output(|to| (self.0.cuGraphKernelNodeGetParams_v2)(handle, to))?;
                (node.size, node.workgroup) =
                    (volume(work_items(kernel.grid, kernel.block)), volume(kernel.block) as u32);
                let get_name = self.0.cuFuncGetName.filter(|_| kernel.function.0 != 0)?;
                node.symbol = recorder.text(&text_from(|name| get_name(name, kernel.function))?);
            }
        }
        Some(())
    }
}

/// CUDA counts a grid in blocks; our records count it in threads.
pub fn work_items(grid: [u32; 3], block: [u32; 3]) -> [u64; 3] {
    std::array::from_fn(|axis| u64::from(grid[axis]) * u64::from(block[axis]))
}
