//! The NVIDIA back end: turns what CUPTI and NVTX report into records.
//!
//! CUPTI describes a launch twice. A callback on the launching thread tells who launched it and under which
//! label (`callbacks`); some time after it has run, a record in a buffer tells what it was and when it ran
//! (`activity`). The `ledger` joins the two and restores the order of launch, and the `pump` thread publishes them.

mod activity;
mod callbacks;
mod cuda;
mod graphs;
mod injection;
mod ledger;
pub mod nvtx;
mod pump;
mod rows;

pub use cuda::find_cupti;
pub use injection::{advertise, explain_absence, initialize};
