//! CUPTI and the CUDA driver, as far as we use them. Both are found at run time, so building needs no CUDA.

pub mod abi;
mod cupti;
mod driver;
mod profiler;
mod search;

pub use cupti::{ActivityRecord, Cupti, MULTIPLE_SUBSCRIBERS};
pub use driver::{Driver, Topology, work_items};
pub use profiler::{Chip, MetricKind, Profiler, Session};
pub use search::{NOT_FOUND, find_cupti};

/// What a call wrote to its result parameter, if it succeeded.
fn output<T: Default>(call: impl FnOnce(&mut T) -> u32) -> Option<T> {
    let mut value = T::default();
    (call(&mut value) == 0).then_some(value)
}
