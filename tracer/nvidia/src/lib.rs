//! The NVIDIA back end: turns what CUPTI and NVTX report into records.
//!
//! CUPTI describes a launch twice. A callback on the launching thread tells who launched it and under which label
//! (`callbacks`). Some time after it has run, an activity record tells what it was and when it ran (`activity`).
//! Our thread fetches those (`flush`), joins the two in order of launch (`order`) and publishes them (`operations`).

mod activity;
mod backend;
mod callbacks;
mod calls;
mod cuda;
mod driver_calls;
mod flush;
mod graphs;
mod injection;
pub mod nvtx;
mod operations;
mod order;
mod parameters;

pub use cuda::find_cupti;
pub use injection::{advertise, explain_absence, initialize};
