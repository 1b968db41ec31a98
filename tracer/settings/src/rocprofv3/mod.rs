//! rocprofv3's spelling of the settings.
//!
//! One table, [`OPTIONS`], gives its flags, the keys of its input files and its variables. Each of those sources
//! fills a [`Job`], and a job stands for one pass's [`Settings`](crate::Settings).

mod counter_filter;
mod job;
mod meaning;
mod options;
mod prefix;
mod values;
mod variables;

pub use counter_filter::{CounterFilter, Pattern};
pub use job::Job;
pub use meaning::{Pass, pass};
pub use options::{OPTIONS, Opt, Support, Takes};
pub use prefix::{PREFIX_VARIABLE, expanded_prefix};
pub use values::parse_switch;
pub use variables::job_from_variables;
