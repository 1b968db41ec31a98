//! The `file` and `cli` plugins: a line per record, in a file per domain.

mod csv;
mod listing;
mod plugin;
mod style;

pub use csv::Csv;
pub use listing::Listing;
pub use plugin::Tables;
