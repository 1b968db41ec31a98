//! HIP graphs: what each one holds, and which node each replayed dispatch is.
//!
//! HIP tells tools neither. So we read a graph through HIP's public getters when it is instantiated, and match the
//! packets that a launch call writes against its nodes.
//!
//! ```text
//! HIP's callback ─▶ tracer ─▶ notes (labels, order)
//!                     ├─────▶ reader ─▶ executable ─▶ node_index
//!                     └─────▶ launches ─▶ matcher     ◀─ the queue's doorbell
//! ```
//!
//! Without `--graph-trace` no call is watched, no dispatch has a launch, and none of this runs.

mod arguments;
mod code_object;
mod executable;
mod launches;
mod matcher;
mod node;
mod node_index;
mod notes;
mod reader;
mod tracer;
mod transfers;

pub use launches::GraphLaunches;
pub use tracer::{GraphCall, GraphTracer};
