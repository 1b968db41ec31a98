//! The commands that read captures.

pub mod captures;
pub mod explain;
pub mod graph;
pub mod printing;
