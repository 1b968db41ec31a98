//! Questions to the CUDA driver, about GPUs and graphs. None of them changes anything.
#![allow(unsafe_code)]

use std::ptr;

use rocprof_recorder::library::Library;
use rocprof_records::NodeKind;

use super::abi::{CopyNode, FillNode, Handle, KernelNode};
use super::{functions, output, text_in};

const MULTIPROCESSORS: u32 = 16;
const CAPABILITY_MAJOR: u32 = 75;
const CAPABILITY_MINOR: u32 = 76;

functions! {
    required {
        cuDriverGetVersion(&mut u32);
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
        cuGraphGetEdges_v2(Handle, *mut Handle, *mut Handle, *mut u64, &mut usize);
    }
}

pub struct Driver(Functions);

pub struct Device {
    pub product: String,
    pub bus: String,
    pub architecture: String,
    pub multiprocessors: u32,
}

impl Driver {
    pub fn find() -> Result<Self, String> {
        Functions::find(&Library::find_loaded("libcuda.so").ok_or("the CUDA driver is not loaded")?).map(Self)
    }

    /// The newest CUDA that it supports, as major and minor.
    pub fn version(&self) -> (u32, u32) {
        // SAFETY: it only writes the number.
        let version = output(|version| unsafe { (self.0.cuDriverGetVersion)(version) }).unwrap_or_default();
        (version / 1000, version % 1000 / 10)
    }

    /// The GPUs that the process sees, by ordinal.
    pub fn devices(&self) -> Vec<Device> {
        let describe = |device| {
            // SAFETY: the driver checks the numbers.
            let number = |which| output(|value| unsafe { (self.0.cuDeviceGetAttribute)(value, which, device) });
            let number = |which| number(which).unwrap_or_default();
            let text = |get: unsafe extern "C" fn(*mut u8, u32, u32) -> u32| {
                let mut buffer = [0; 256];
                // SAFETY: the buffer has the size given.
                unsafe { get(buffer.as_mut_ptr(), buffer.len() as u32, device) };
                text_in(&buffer)
            };
            Device {
                product: text(self.0.cuDeviceGetName),
                bus: text(self.0.cuDeviceGetPCIBusId),
                architecture: format!("sm_{}{}", number(CAPABILITY_MAJOR), number(CAPABILITY_MINOR)),
                multiprocessors: number(MULTIPROCESSORS),
            }
        };
        // SAFETY: it only writes the number.
        (0..output(|count| unsafe { (self.0.cuDeviceGetCount)(count) }).unwrap_or_default()).map(describe).collect()
    }

    /// # Safety
    /// The graph must be alive, here and for the edges.
    pub unsafe fn nodes(&self, graph: Handle) -> Option<Vec<Handle>> {
        // SAFETY: the first call only counts, and the second has room for that many.
        unsafe {
            let mut count = output(|count| (self.0.cuGraphGetNodes)(graph, ptr::null_mut(), count))?;
            let mut nodes = vec![Handle::default(); count];
            (count == 0 || (self.0.cuGraphGetNodes)(graph, nodes.as_mut_ptr(), &mut count) == 0).then_some(nodes)
        }
    }

    /// Pairs of a node and one that depends on it.
    pub unsafe fn edges(&self, graph: Handle) -> Option<Vec<(Handle, Handle)>> {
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

    /// # Safety
    /// The node must be alive, here and in the functions below.
    pub unsafe fn kind(&self, node: Handle) -> NodeKind {
        // SAFETY: the caller vouches for the node.
        match output(|kind| unsafe { (self.0.cuGraphNodeGetType)(node, kind) }) {
            Some(0) => NodeKind::KERNEL,
            Some(1) => NodeKind::COPY,
            Some(2) => NodeKind::FILL,
            Some(3) => NodeKind::HOST,
            Some(4) => NodeKind::CHILD_GRAPH,
            Some(5) => NodeKind::EMPTY,
            Some(6) => NodeKind::EVENT_WAIT,
            Some(7) => NodeKind::EVENT_RECORD,
            Some(10) => NodeKind::ALLOC,
            Some(11) => NodeKind::FREE,
            _ => NodeKind::OTHER,
        }
    }

    pub unsafe fn child_graph(&self, node: Handle) -> Option<Handle> {
        // SAFETY: the caller vouches for the node.
        output(|graph| unsafe { (self.0.cuGraphChildGraphNodeGetGraph)(node, graph) })
    }

    /// The threads of a kernel and of its blocks, or the bytes of a copy or fill and 0.
    pub unsafe fn size(&self, node: Handle, kind: NodeKind) -> Option<(u64, u32)> {
        // SAFETY: the caller vouches for the node, and the driver checks its kind.
        unsafe {
            match kind {
                NodeKind::KERNEL => output(|to| (self.0.cuGraphKernelNodeGetParams_v2)(node, to))
                    .map(|kernel| threads(kernel.grid, kernel.block)),
                NodeKind::COPY => output(|to| (self.0.cuGraphMemcpyNodeGetParams)(node, to))
                    .map(|copy| (copy.extent.into_iter().fold(1, u64::saturating_mul), 0)),
                NodeKind::FILL => output(|to| (self.0.cuGraphMemsetNodeGetParams)(node, to))
                    .map(|fill| (fill.extent.into_iter().fold(fill.element_bytes.into(), u64::saturating_mul), 0)),
                _ => None,
            }
        }
    }
}

/// The threads of a launch, and of each of its blocks. CUDA counts a grid in blocks; our records do not.
pub fn threads(grid: [u32; 3], block: [u32; 3]) -> (u64, u32) {
    let per_block = block.into_iter().fold(1, u32::saturating_mul);
    (grid.into_iter().map(u64::from).fold(per_block.into(), u64::saturating_mul), per_block)
}
