//! Steers a running process: takes `rocprof-rs ctl`'s commands, watches for hangs and slow ranges, and writes dumps.
//!
//! ```text
//! Target::send ─▶ listener ─┬─▶ the segment's switch        start, stop
//!                           └─▶ steerer ─┬─▶ status         status
//!        stalls, slow ranges ─▶          └─▶ dumps          dump
//! ```
//!
//! All of it is in the collector. The program only reads the switch.

mod dumps;
mod listener;
mod protocol;
mod slow_ranges;
mod stalls;
mod status;
mod steerer;

pub use protocol::{Answer, Call, Command, KernelTotal, LongKernel, ProcessStatus, Target};
pub(crate) use stalls::Moment;
pub(crate) use steerer::Steering;
