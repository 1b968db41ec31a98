//! A simulated AMD GPU, for `LD_PRELOAD`. Unmodified ROCr and HIP run on it.
//!
//! [`interpose`] catches the calls that would reach Linux's amdgpu driver, [`driver`] answers them, and one thread
//! in [`processor`] consumes every queue. Nothing runs or is allocated until a process looks for a GPU.

/// Tells the user something on standard error. Unlike `eprintln!`, it cannot panic.
macro_rules! warn {
    ($($argument:tt)*) => {{
        let line = format!("rocprof-sim: {}\n", format_args!($($argument)*));
        let _ = rustix::io::write(std::io::stderr(), line.as_bytes());
    }};
}

mod aqlprofile;
mod clock;
mod counters;
mod driver;
mod interpose;
mod log;
mod memory;
mod model;
mod pages;
mod platform;
mod processor;
mod settings;
mod skip;
