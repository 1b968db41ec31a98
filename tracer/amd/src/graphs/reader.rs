//! Turns HIP's graphs and node parameters into our nodes.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Mutex;

use rocprof_recorder::demangle;
use rocprof_recorder::guest::lock;
use rocprof_records::{GraphNode, MAX_GRAPH_NODES, NodeKind, TextId, volume};
use rustc_hash::FxHashMap;

use super::arguments::{Buffer, Signature, Signatures};
use super::node::{KernelWork, Node, Region, Shape, Transfer, Work};
use super::notes::Notes;
use crate::hip::graph::{CopyParameters, FillParameters, Getters, Handle, KernelParameters, Live};
use crate::hsa::Runtime;

pub struct Reader {
    pub hip: Getters,
    pub notes: Notes,
    runtime: &'static Runtime,
    signatures: &'static Signatures,
    /// Each symbol's demangled name.
    names: Mutex<FxHashMap<TextId, TextId>>,
}

impl Reader {
    pub fn new(hip: Getters, runtime: &'static Runtime, signatures: &'static Signatures) -> Self {
        Self { hip, notes: Notes::default(), runtime, signatures, names: Mutex::default() }
    }

    /// A graph's nodes in the order in which they were made, then those of its child graphs. `None` if there are
    /// too many.
    pub fn nodes(&self, graph: Live) -> Option<Vec<Node>> {
        let (hip, mut nodes, mut graphs) = (&self.hip, Vec::new(), VecDeque::from([(graph, 0)]));
        while let Some((graph, parent_plus_one)) = graphs.pop_front() {
            let listed = self.notes.nodes(hip, graph);
            if nodes.len() + listed.len() > MAX_GRAPH_NODES as usize {
                return None;
            }
            let ids: FxHashMap<Handle, u32> =
                listed.iter().map(|(node, _)| node.handle()).zip(nodes.len() as u32..).collect();
            for (node, note) in listed {
                let (id, kind) = (nodes.len() as u32, hip.kind(node));
                let mut dependencies: Vec<u32> =
                    hip.dependencies(node).iter().filter_map(|it| ids.get(&it.handle()).copied()).collect();
                dependencies.sort_unstable();
                let work = match kind {
                    // SAFETY: HIP has just given us the parameters.
                    NodeKind::KERNEL => hip.kernel_parameters(node).map(|it| unsafe { self.kernel(&it) }),
                    NodeKind::FILL => hip.fill_parameters(node).map(|it| self.fill(&it)),
                    NodeKind::COPY => Some(Work::Transfer(note.copy)),
                    _ => None,
                };
                graphs.extend(hip.child_graph(node).map(|child| (child, id + 1)));
                let record = GraphNode { id, kind, parent_plus_one, label: note.label, ..GraphNode::default() };
                let made = Node::new(record, dependencies, work.unwrap_or_default());
                nodes.push(Node { handle: node.handle(), dispatch_label: note.dispatch_label, ..made });
            }
        }
        Some(nodes)
    }

    /// # Safety
    /// HIP must have accepted `parameters` for a node during the call in progress, or have just given them to us.
    pub unsafe fn kernel(&self, parameters: &KernelParameters) -> Work {
        // SAFETY: passed on from the caller.
        let Some(symbol) = (unsafe { self.hip.symbol(parameters) }) else { return Work::None };
        let (mut signature, mut values) = (self.signatures.of(&symbol), Vec::new());
        // SAFETY: HIP has read as much: a pointer for each argument, or else the buffer and its size, which come
        // second and fourth in `extra`.
        unsafe {
            if parameters.arguments != 0 {
                for (index, argument) in signature.iter().enumerate() {
                    let value = *(parameters.arguments as *const *const u8).add(index);
                    values.extend(std::slice::from_raw_parts(value, argument.size as usize));
                }
            } else if parameters.extra != 0 {
                let [_, buffer, _, size] = *(parameters.extra as *const [usize; 4]);
                let size = *(size as *const usize);
                signature =
                    signature.iter().copied().take_while(|it| it.offset as usize + it.size as usize <= size).collect();
                Buffer::new(buffer as *const u8).append_values(&signature, &mut values);
            } else {
                signature = Signature::default();
            }
        }
        let (&KernelParameters { workgroup, workgroups, .. }, recorder) = (parameters, self.runtime.recorder);
        let shape = Shape { symbol: recorder.text(&symbol), workgroup, workgroups };
        let name = *lock(&self.names).entry(shape.symbol).or_insert_with(|| recorder.text(&demangle(&symbol)));
        Work::Kernel(KernelWork { shape, name, signature, values })
    }

    pub fn fill(&self, parameters: &FillParameters) -> Work {
        let (row, rows) = (parameters.width.saturating_mul(parameters.element_bytes.into()), parameters.height.max(1));
        let extent = parameters.pitch.saturating_mul(rows - 1).saturating_add(row);
        let regions = vec![self.region(parameters.destination, extent)];
        Work::Transfer(Transfer { is_fill: true, bytes: row.saturating_mul(rows), regions })
    }

    pub fn copy(&self, pointers: impl IntoIterator<Item = u64>, bytes: u64) -> Transfer {
        let regions = pointers.into_iter().map(|start| self.region(start, bytes)).collect();
        Transfer { is_fill: false, bytes, regions }
    }

    /// Only a copy of one row between plain pointers has regions.
    pub fn copy_3d(&self, &CopyParameters { source, destination, extent, .. }: &CopyParameters) -> Transfer {
        let is_row = extent[1..] == [1, 1]
            && [source, destination].iter().all(|side| side.array == 0 && side.position == [0; 3]);
        let pointers = [source.pointer, destination.pointer].into_iter().filter(|_| is_row);
        self.copy(pointers, volume(extent))
    }

    fn region(&self, start: u64, bytes: u64) -> Region {
        let base = self.runtime.pointer_info(start).map(|info| info.agentBaseAddress as u64).filter(|&base| base != 0);
        Region { addresses: start..start.saturating_add(bytes), base: base.unwrap_or(start) }
    }
}
