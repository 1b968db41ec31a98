//! The commands that read captures.

pub mod captures;
pub mod diff;
pub mod explain;
pub mod graph;
mod page;
pub mod printing;
