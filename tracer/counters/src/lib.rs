//! Hardware counters without the hardware: what names mean, which fit in one run, and how raw values become columns.
//!
//! ```text
//! built-in table, XML, YAML ─▶ Definitions ─▶ Catalog (one GPU's names)
//! a `pmc:` line's names ─▶ split ─▶ Pass ─┬─▶ events, for aqlprofile
//!                                         └─▶ Layout, with which the collector turns raw values into columns
//! ```

mod catalog;
mod definition;
mod error;
mod expression;
mod gpu;
mod layout;
mod line;
mod packing;
mod pass;
mod request;
mod resolve;
mod source;
mod split;
mod table;
mod units;
mod xml;
mod yaml;

pub use catalog::{Catalog, Definitions};
pub use definition::{Definition, Dialect, Meaning};
pub use error::Error;
pub use gpu::{BLOCK_NAMES, Block, Event, Gpu, Shape, is_radeon};
pub use layout::{Column, Combination, Layout, MISSING};
pub use pass::Pass;
pub use split::{Split, split};

/// The most names on one `pmc:` line. Omniperf's longest has 540.
pub const MAX_NAMES_PER_LINE: usize = 2048;
/// The deepest nesting of brackets in a formula, of metrics within metrics, of `base` sections and of includes.
pub const MAX_DEPTH: usize = 64;
/// The most operations in all the formulas that one line needs.
pub const MAX_OPERATIONS: usize = 200_000;
/// The most bytes in a metrics file and its includes together. AMD's have 220 kB.
pub const MAX_METRICS_BYTES: u64 = 8 << 20;
