//! Reports on, compares and merges captured runs. Each analysis is a function from a [`Run`](rocprof_run::Run) to a
//! plain result, which is then shown as text or JSON. Those across processes join such results, in order.

mod busy;
mod captures;
mod change;
mod collectives;
mod diff;
mod doubts;
mod imbalance;
pub mod limit;
mod merge;
mod parallel;
mod report;
mod table;

pub use captures::{check, find_captures, introduction, load};
pub use diff::{ComparedRun, Diff, Metric};
pub use doubts::doubts;
pub use merge::{Merged, merge};
pub use parallel::in_order;
pub use report::{KernelStatistics, KernelTable, Reporter, RunReport};
pub use table::TableSize;
