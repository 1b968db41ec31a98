//! Every function that a runtime calls. Each finds the [`Backend`](crate::backend::Backend) and hands over to it.

#[macro_use]
mod table;

mod allocations;
mod hip;
mod hsa_arguments;
mod hsa_calls;
mod loading;
mod queues;
mod signals;

pub use allocations::{omp_target_alloc, omp_target_free};
pub use loading::{advertise, hsa_init, on_load, on_unload};
