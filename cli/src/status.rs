//! How we end, and how we speak on the way.

use std::fmt::Display;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, ExitStatus};

use rocprof_text::terminal;
use serde::{Deserialize, Serialize};

/// The way a process ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Code(i32),
    Signal(i32),
}

impl Status {
    pub const SUCCESS: Self = Self::Code(0);
    pub const SETUP_ERROR: Self = Self::Code(2);
    pub const FAILED_CHECK: Self = Self::Code(3);
    /// `EX_IOERR`: the output lacks something, through our fault.
    pub const INCOMPLETE: Self = Self::Code(74);

    pub fn exit(self) -> ! {
        match self {
            Self::Code(code) => process::exit(code),
            Self::Signal(signal) => {
                crate::signals::die_of(signal);
                // The first process of a container cannot signal itself.
                process::exit(128 + signal)
            }
        }
    }
}

impl From<ExitStatus> for Status {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or_else(|| Self::Code(status.code().unwrap_or_default()), Self::Signal)
    }
}

/// Prints a message that may hold the user's text.
pub fn say(message: impl Display) {
    let lines: Vec<String> = message.to_string().lines().map(terminal::escape).collect();
    terminal::print_message(&lines.join("\n"));
}

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}
