//! Records of what a program allocates and frees. Only `--memory-trace` and `--memory-allocation-trace` produce them.

use crate::TextId;

open_enum! {
    Resource: u32 {
        DEVICE_MEMORY = 1,
        MANAGED_MEMORY = 2,
        /// Page-locked memory that the runtime allocated.
        HOST_MEMORY = 3,
        ARRAY = 4,
        STREAM = 5,
        EVENT = 6,
        GRAPH = 7,
        GRAPH_EXEC = 8,
    }
}

open_enum! {
    AllocationKind: u32 {
        ALLOCATE = 1,
        /// A handle to memory that is yet to be mapped.
        VIRTUAL_ALLOCATE = 2,
        FREE = 3,
        VIRTUAL_FREE = 4,
    }
}

impl Resource {
    /// Whether its bytes count towards a device's memory in use.
    pub fn is_on_device(self) -> bool {
        [Self::DEVICE_MEMORY, Self::MANAGED_MEMORY, Self::ARRAY].contains(&self)
    }
}

fixed! {
    /// The program obtained memory or an object.
    pub struct Acquired {
        /// Counts up from 1.
        pub id: u64,
        pub time: u64,
        /// The address or handle that the program got.
        pub handle: u64,
        /// What it asked for; 0 for an object.
        pub bytes: u64,
        /// The bytes that the program now has on `device`.
        pub device_bytes: u64,
        pub stack: u64,
        pub resource: Resource,
        /// The API function.
        pub function: TextId,
        /// The calling thread's current device, as its API numbers them.
        pub device: u32,
        pub thread: u32,
    }

    /// The program gave back what the [`Acquired`] with this id gave it.
    pub struct Released {
        pub id: u64,
        pub time: u64,
        /// The bytes that the program now has on `device`.
        pub device_bytes: u64,
        pub resource: Resource,
        pub device: u32,
    }

    /// A call to one of HSA's allocators that succeeded, whether the program or HIP made it.
    pub struct Allocation {
        pub start: u64,
        pub end: u64,
        pub correlation: u64,
        pub address: u64,
        /// 0 when memory is freed.
        pub bytes: u64,
        pub kind: AllocationKind,
        pub thread: u32,
        /// The node that owns the memory plus one; 0 when memory is freed.
        pub node_plus_one: u32,
        pub reserved: u32,
    }
}
