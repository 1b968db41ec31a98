//! Shadow queues. The program writes packets to a ring of ours, and we copy them to the real queue.
//!
//! ```text
//! program ─▶ ProgramQueue ─ doorbell ─▶ Forwarder (filter, add a signal) ─▶ backlog ─▶ HardwareQueue ─▶ GPU
//! ```
//!
//! ROCr's own intercept queues are not used: on ROCm 7.2 they corrupt the heap under large graphs.

mod dispatch;
mod forwarder;
mod read_index;
mod registry;
mod shadow;
mod submitters;

pub use dispatch::Services;
pub use forwarder::QueueState;
pub use registry::Queues;
pub use shadow::Shadow;
