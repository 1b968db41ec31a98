//! The plugin trait, and the files that plugins write: what they are called, who may write them, and how.

mod claim;
mod destination;
mod placeholders;
mod plugin;
mod sink;

pub use destination::Destination;
pub use plugin::{OpenPlugins, Opened, Plugin, Report};
pub use sink::Sink;
