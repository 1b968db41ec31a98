//! Why a run took this long, what to change, and what that would gain.
//!
//! [`explain`] is a function of one process's [`Run`](rocprof_run::Run). It gives every nanosecond of each GPU a
//! cause, works out what each call and operation waited for, and lets each rule propose a change, whose saving is
//! found by replaying the run with it. [`join`] puts the results of a job's processes together, and
//! [`Explanation::to_text`] gives the verdict.

mod captures;
mod causes;
mod costs;
mod critical_path;
mod dependencies;
mod job;
mod ledger;
mod membership;
mod model;
mod options;
mod places;
mod process;
mod replay;
mod result;
mod rules;
mod scope;
mod step;
mod threads;
mod verdict;

pub use captures::{columns, read, read_with};
pub use job::join;
pub use options::{Options, SpeedUp};
pub use process::{ProcessExplanation, explain};
pub use result::*;
pub use step::{Bar, Lane, Step, transfer_name};
