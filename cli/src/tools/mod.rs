//! The commands other than a profiled run.

pub mod captures;
pub mod graph;
