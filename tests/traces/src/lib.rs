//! For tests: makes record streams without a GPU, queries traces with Google's trace_processor, and drives a browser.

mod browser;
mod memory;
mod stream;
mod trace_sql;

pub use browser::Browser;
pub use memory::peak_megabytes;
pub use stream::{Stream, batches, every_kind};
pub use trace_sql::{TRACE_PROBLEMS, trace_sql};
