//! The AMD back end: intercepts HSA queues and times their dispatches.
//!
//! The program gets a shadow of each queue (`queue`). At each doorbell its new packets are copied to the real
//! queue, and selected dispatches get a signal whose times another thread reads (`timing`).
//! `docs/hardware.md` lists what this assumes of a GPU.

mod agents;
mod calls;
mod copies;
mod counters;
mod graphs;
mod hip;
mod hsa_api;
mod loading;
mod memory;
mod packet;
mod queue;
mod runtime;
mod symbols;
mod timing;

use std::sync::atomic::AtomicBool;

pub use loading::{advertise, hsa_init, on_load, on_unload};
use rocprof_recorder::Recorder;

/// Our state from one `hsa_init` to its `hsa_shut_down`. It is leaked, as hooks may be called at any time.
struct Backend {
    recorder: &'static Recorder,
    runtime: runtime::Runtime,
    agents: agents::Agents,
    symbols: symbols::Symbols,
    queues: queue::Registry,
    program_signals: timing::ProgramSignals,
    harvester: timing::Harvester,
    copies: copies::Copies,
    counters: counters::Counters,
    unloaded: AtomicBool,
}

impl Backend {
    /// False in a forked child, which has copies of our locks but none of our threads.
    fn is_recording(&self) -> bool {
        !self.recorder.is_inherited()
    }
}
