//! The collector: reads processes' records, puts dispatches in order and feeds the plugins.
//!
//! ```text
//! Server ─▶ Session (one per process) ─▶ Pipeline ─▶ plugins
//!                        a capture ─────▶    └─▶ Outcome ─▶ Summary
//! ```
//!
//! The CLI starts a process that runs a [`Server`]. A process that has no CLI runs a [`Session`] for itself.

mod metrics;
mod order;
mod pipeline;
mod plugin_set;
mod server;
mod session;
mod summary;
mod tally;

pub use pipeline::{Outcome, Pipeline};
use rocprof_plugin_api::{Plugin, ProcessInfo};
use rocprof_settings::Settings;
pub use rocprof_transport::ADDRESS_VARIABLE;
pub use server::Server;
pub use session::{Session, Status, empty_stream, introduction, replay};
pub use summary::{Summary, print_message};

/// The plugins that could be opened, and why the others could not.
pub type Opened = (Vec<Box<dyn Plugin>>, Vec<String>);

/// Opens one process's plugins.
pub type OpenPlugins = fn(&Settings, &ProcessInfo) -> Opened;
