//! The commands that work on a running job: `ctl` and `top`.

mod commands;
mod screen;
mod targets;

pub use commands::{CtlArgs, TopArgs, ctl, top};
