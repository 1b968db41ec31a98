//! Records of kernel graphs: their topology and launches.
//!
//! An executable graph is a [`Graph`] followed by a [`GraphNode`] for each node. A launch is a
//! [`GraphLaunch`], then in any order its [`GraphLaunchEnd`] and the operations
//! whose `graph_launch` names it. Only `--graph-trace` produces them.

use crate::TextId;

/// As `Submitted::graph_node`: the dispatch belongs to the launch, but matches none of its nodes.
pub const NO_NODE: u32 = u32::MAX;

/// Added to `Submitted::graph_node` when the dispatch fits other nodes as well as this one.
pub const UNSURE_NODE: u32 = 1 << 31;

/// The most nodes in a graph, those of its child graphs included. A larger graph is not recorded.
pub const MAX_GRAPH_NODES: u32 = 1 << 18;

open_enum! {
    NodeKind: u32 {
        OTHER = 0,
        KERNEL = 1,
        COPY = 2,
        FILL = 3,
        HOST = 4,
        /// It stands for the nodes that name it as their parent, and takes no time of its own.
        CHILD_GRAPH = 5,
        EMPTY = 6,
        EVENT_WAIT = 7,
        EVENT_RECORD = 8,
        ALLOC = 9,
        FREE = 10,
    }
}

impl NodeKind {
    /// CUDA and HIP number the kinds alike, and the first eight in our order.
    pub fn from_api(number: u32) -> Self {
        match number {
            0..=7 => Self(number + 1),
            10 => Self::ALLOC,
            11 => Self::FREE,
            _ => Self::OTHER,
        }
    }
}

flags! {
    NodeFlags: u32 {
        NONE = 0,
        /// Launches skip it. Its edges still order its neighbours.
        DISABLED = 1,
    }
}

fixed! {
    /// A graph was instantiated. Ids count up from 1, one for each executable graph.
    pub struct Graph {
        pub id: u32,
        /// How many nodes it has, those of its child graphs included.
        pub nodes: u32,
        pub time: u64,
    }

    /// Defines a node. Its tail is the 32-bit ids of the nodes that it depends on, all with the same parent.
    ///
    /// It is sent again, whole, when the node is updated, disabled or enabled, and holds for later launches.
    /// The edges, kind and parent of the first record stay.
    pub struct GraphNode {
        pub graph: u32,
        /// From 0, in the order in which HIP's nodes were made or CUDA lists them; those of child graphs come after.
        pub id: u32,
        pub kind: NodeKind,
        pub flags: NodeFlags,
        /// The id plus one of the child-graph node that holds it, or 0.
        pub parent_plus_one: u32,
        /// A kernel's demangled name, or none: its dispatches name it too.
        pub name: TextId,
        /// The Kokkos label or range that was open when it was captured or added.
        pub label: TextId,
        /// Work-items in a kernel's workgroup.
        pub workgroup: u32,
        /// A kernel's work-items, or the bytes that a copy or fill writes.
        pub size: u64,
        /// The symbol behind `name`.
        pub symbol: TextId,
        pub reserved: u32,
    }

    /// The program called for a launch. Ids count up from 1 across all graphs.
    pub struct GraphLaunch {
        pub id: u32,
        pub graph: u32,
        /// When the call began.
        pub time: u64,
        /// The API call, or 0.
        pub correlation: u64,
        pub thread: u32,
        pub reserved: u32,
    }

    /// The launch call returned.
    pub struct GraphLaunchEnd {
        pub id: u32,
        /// How many dispatches name this launch, if that is known; otherwise 0. A copy or fill can take several.
        pub dispatches: u32,
        pub time: u64,
    }
}

/// The ids in the tail of a [`GraphNode`]. `bytemuck::cast_slice` makes such a tail.
pub fn dependencies(tail: &[u8]) -> impl Iterator<Item = u32> {
    tail.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}
