//! Replays captures, and reports on, compares and merges them.
//!
//! A capture goes through the collector's own [`Pipeline`](rocprof_collector::Pipeline), so plugins and analyses
//! see exactly what they would have seen live.

mod busy;
mod diff;
mod imbalance;
mod kernel_times;
mod merge;
mod replay;
mod report;
mod table;

pub use diff::{Diff, Metric};
pub use merge::{Merged, merge};
pub use replay::{check, find_captures, replay};
pub use report::RunReport;
pub use table::Layout;
