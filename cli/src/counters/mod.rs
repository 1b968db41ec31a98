//! Counters before and after the program's runs: checking and splitting `pmc:` lines, and joining the results.

mod avail;
mod check;
mod join;
mod list;
mod own_runtime;
mod rerun;
mod saved;
mod survey;

pub use check::Checker;
pub use join::{Part, Spool};
pub use list::{list, list_avail};
pub use rerun::Rerun;
pub use survey::{NVIDIA_SURVEY_COMMAND, SURVEY_COMMAND, serve_nvidia_survey, serve_survey, survey};
