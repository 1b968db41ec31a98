//! A node, and what it will dispatch, which is how its packets are recognised.

use std::ops::Range;

use rocprof_records::{GraphNode, TextId, volume};

use super::arguments::Signature;
use crate::hip::graph::Handle;

#[derive(Clone, Default)]
pub struct Node {
    pub record: GraphNode,
    pub dependencies: Vec<u32>,
    pub work: Work,
    /// The label that its dispatches get.
    pub dispatch_label: TextId,
    pub handle: Handle,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Work {
    #[default]
    None,
    Kernel(KernelWork),
    Transfer(Transfer),
}

/// What a dispatch packet says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub symbol: TextId,
    pub workgroup: [u32; 3],
    /// Whole workgroups.
    pub workgroups: [u32; 3],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelWork {
    pub shape: Shape,
    pub name: TextId,
    pub signature: Signature,
    /// The bytes of the arguments in `signature`, one after another.
    pub values: Vec<u8>,
}

/// A copy or a fill. HIP runs it as kernels of its own, on a copy engine or on the CPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transfer {
    pub is_fill: bool,
    /// 0 if it is not known.
    pub bytes: u64,
    /// Those of its source and destination that are known.
    pub regions: Vec<Region>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub addresses: Range<u64>,
    /// The start of the allocation: HIP 5 gives its kernels that, and an offset.
    pub base: u64,
}

impl Region {
    pub fn may_be_meant_by(&self, pointer: u64) -> bool {
        self.addresses.contains(&pointer) || pointer == self.base
    }
}

impl Node {
    pub fn new(record: GraphNode, dependencies: Vec<u32>, work: Work) -> Self {
        let mut node = Self { record, dependencies, ..Self::default() };
        node.set_work(work);
        node
    }

    pub fn set_work(&mut self, work: Work) {
        match &work {
            Work::Kernel(kernel) => {
                let workgroup = volume(kernel.shape.workgroup);
                (self.record.name, self.record.symbol) = (kernel.name, kernel.shape.symbol);
                self.record.workgroup = workgroup.try_into().unwrap_or(u32::MAX);
                self.record.size = workgroup.saturating_mul(volume(kernel.shape.workgroups));
            }
            Work::Transfer(transfer) => self.record.size = transfer.bytes,
            Work::None => {}
        }
        self.work = work;
    }
}
