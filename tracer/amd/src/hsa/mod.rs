//! Safe wrappers for what we use of the HSA runtime: its agents, memory, signals, executables, queues and packets.

mod executable;
mod hardware_queue;
mod packet;
mod program_queue;
mod runtime;
mod signal;
mod tool_below;
mod topology;

pub use hardware_queue::{HardwareQueue, MAX_BATCH, Writer, store_fence};
pub use hsa_sys::Api;
pub use packet::{Packet, PacketKind};
pub use program_queue::ProgramQueue;
pub use runtime::{Gpu, Runtime};
pub use signal::{Signal, Times};
pub use tool_below::ToolBelow;
