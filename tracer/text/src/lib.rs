//! Names and numbers as people read them, for the program's side and the collector's alike.

mod basename;
mod demangle;
pub mod spreadsheet;
pub mod terminal;

pub use basename::basename;
pub use demangle::{Undemangled, demangled};
