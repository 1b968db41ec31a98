//! What programs say about themselves: ROCTx and NVTX markers, and Kokkos labels.
//!
//! Every source feeds the functions at this root. They publish `Marker` records under `--roctx-trace`, and keep
//! the label in `rocprof_recorder::context` up to date, from where dispatches take it.

pub mod kokkos;
mod ranges;
pub mod roctx;
pub mod roctx_tables;

pub use ranges::{
    Details, is_wanted, label, mark, mark_with, pop, pop_in, push, push_with, set_paused, start, start_with, stop,
};
