//! The collector of a process that no command started. The library turns to us for the outputs that it lacks.

use anyhow::{Context, Result};

pub(super) const NAME: &str = rocprof_recorder::LONE_COLLECTOR;

pub(super) fn serve() -> Result<()> {
    let (socket, settings) = rocprof_recorder::collector_assignment()?;
    rocprof_collector::serve_one(socket, &settings, crate::plugins::open).context("the trace is incomplete")
}
