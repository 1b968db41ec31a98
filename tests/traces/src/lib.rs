//! For tests: makes record streams without a GPU, and queries traces with Google's trace_processor.

mod memory;
mod stream;
mod trace_sql;

pub use memory::peak_megabytes;
pub use stream::{Stream, batches, every_kind};
pub use trace_sql::{TRACE_PROBLEMS, trace_sql};
