//! What every back end does inside the program: name things, apply the filter and publish records.
//!
//! There is one [`Recorder`] per process. A back end calls [`start`] when its runtime comes up; hooks call
//! [`get`], and pass through if it gives `None`.

mod allocations;
mod arguments;
mod collection;
pub mod context;
mod counted;
mod demangle;
mod exit;
pub mod guest;
mod kernels;
pub mod library;
mod lifecycle;
pub mod overhead;
mod own_collector;
mod pause;
mod publisher;
mod recorder;
pub mod redirect;
mod sampler;
mod stacks;
mod texts;

pub use arguments::Values;
pub use demangle::demangle;
pub use exit::ExitStage;
pub use kernels::{KnownKernel, Registers};
pub use lifecycle::{finish, get, give_up, leave_suddenly, prepare, start};
pub use own_collector::{LONE_COLLECTOR, OUR_PATH, collector_assignment};
pub use recorder::Recorder;
pub use rocprof_records::now;
pub use rocprof_transport::prefetch;
pub use stacks::gets_stack;
