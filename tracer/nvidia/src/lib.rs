//! The NVIDIA back end: turns what CUPTI and NVTX report into records.
//!
//! CUPTI describes a launch twice. A callback on the launching thread tells who launched it and under which label
//! (`callbacks`). Some time after it has run, an activity record tells what it was and when it ran (`activity`).
//! Our thread fetches those (`flush`), joins the two in order of launch (`order`) and publishes them (`operations`).
//!
//! The callback also decides what must be known before a kernel runs (`selection`): whether to count it (`counters`),
//! and whether CUPTI need time it at all (`gate`).

mod activity;
mod backend;
mod buffers;
mod callbacks;
mod calls;
mod cost;
mod counters;
mod cuda;
mod driver_calls;
mod flush;
mod gate;
mod graphs;
mod injection;
mod memory;
pub mod nvtx;
mod operations;
mod order;
mod parameters;
mod selection;

pub use counters::{Listed, Survey};
pub use cuda::find_cupti;
pub use injection::{advertise, explain_absence, initialize, subscribe_for_program};
