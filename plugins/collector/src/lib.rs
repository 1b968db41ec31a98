//! The collector: saves processes' records, joins them into events and feeds the plugins.
//!
//! ```text
//! server ─▶ session ─▶ recording ─▶ capture file ─▶ pipeline ─▶ plugins
//!           one ring                                order         └─▶ Outcome ─▶ summary
//!           steering: commands, triggers and dumps
//! ```
//!
//! The command starts a process that runs a [`Server`]. A program that has none starts a process for [`serve_one`].

mod calls;
mod capture_file;
mod counts;
mod metrics;
mod order;
mod pace;
mod pipeline;
mod plugin_set;
mod preamble;
mod rebuild;
mod recording;
mod server;
mod session;
pub mod steering;
mod summary;
mod window;

pub use capture_file::SAVED_EXTENSION;
pub use pipeline::{Outcome, replay, replay_with_progress};
pub use rebuild::rebuild;
pub use recording::Recording;
pub use rocprof_transport::ADDRESS_VARIABLE;
pub use server::Server;
pub use session::serve_one;
pub use summary::Summary;
