//! For tests: makes record streams without a GPU, and queries traces with Google's trace_processor.

mod stream;
mod trace_sql;

pub use stream::{Stream, every_kind};
pub use trace_sql::{TRACE_PROBLEMS, trace_sql};
