//! This program under the name `rocprofv3`: that tool's flags and input files, planned into our own passes.

mod flags;
mod input;
mod plan;

pub use plan::{NAME, run};
