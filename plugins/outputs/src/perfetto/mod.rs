//! The `perfetto` plugin. `trace` writes the format; `device`, `host` and `graphs` say what each event looks like.

mod device;
mod graphs;
mod host;
mod plugin;
mod protobuf;
mod trace;
mod tracks;

pub use plugin::Perfetto;
pub(crate) use protobuf::event::{TYPE_COUNTER, TYPE_INSTANT, TYPE_SLICE_BEGIN};
pub use trace::Placement;
pub(crate) use trace::{Trace, Track};
