//! rocpd, the database of rocprofv3: one more format for that tool's rows.

mod database;
mod plugin;
mod schema;
mod writer;

pub use plugin::Rocpd;
