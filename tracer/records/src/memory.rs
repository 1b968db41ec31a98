//! Records of what a program allocates and frees. Only `--memory-trace` produces them.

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
}
