//! Wrappers for what we use of the HIP library, and for the data that it hands to a tool.

pub mod graph;
mod library;
pub mod probe;
mod signature;
mod trace_data;

pub use library::{Hip, KernelHandle, KernelOwner, is_direct_dispatch};
pub use signature::Signature;
pub use trace_data::{Arguments, Report, Size};
