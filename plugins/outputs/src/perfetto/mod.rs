//! The `perfetto` plugin. `trace` writes the format; `device`, `host` and `graphs` say what each event looks like.

mod device;
mod graphs;
mod host;
mod plugin;
mod protobuf;
mod trace;
mod tracks;

pub use plugin::Perfetto;
pub use trace::Placement;
pub(crate) use trace::{Description, Fields, Trace, Track};
