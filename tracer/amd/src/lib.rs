//! The AMD back end. The program gets a shadow of each HSA queue, and we pass its packets on to the real one.
//!
//! | A dispatch is | In | Under the lock of |
//! |---|---|---|
//! | rung in | `hooks/queues`, `queue/shadow` | |
//! | taken from the program's ring | `queue/forwarder` | its queue's forwarder |
//! | filtered and published as `Submitted` | `queue/dispatch` | the same; in a graph, also its launch |
//! | given a signal, and counter packets | `timing/timer`, `counters/packets` | the same; see those files for more |
//! | handed to the GPU | `hsa/hardware_queue` | the same |
//! | published as `Completed` | `poller`, `timing/in_flight` | its queue's dispatches in flight |
//!
//! `hooks` is what the runtimes call, and `hsa` and `hip` are how we call them. `docs/hardware.md` lists what all this
//! assumes of a GPU.

mod api_call;
mod backend;
mod copies;
mod counters;
mod graphs;
mod hip;
mod hip_trace;
mod hooks;
mod hsa;
mod memory;
mod poller;
mod queue;
mod symbols;
mod timing;
mod worker;

pub use hooks::{advertise, hsa_init, omp_target_alloc, omp_target_free, on_load, on_unload};
