//! The files that describe a process's graphs.

pub mod dot;
pub mod page;
pub mod tables;
