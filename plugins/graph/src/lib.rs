//! Which nodes decide a kernel graph's run time.
//!
//! ```text
//! Run::graphs ─▶ Timing ─▶ History ─▶ Verdict ─▶ findings, CSV, DOT, HTML
//!                of one    of all      the answer
//!                launch    launches
//! ```
//!
//! [`GraphPlugin`] does all of that, and [`GraphSection`] gives the same to a run's report. A timeline
//! writer uses [`Timing`] and [`Arrows`] alone.

mod analysis;
mod arrows;
mod history;
mod output;
mod plugin;
mod section;
mod timing;
mod verdict;

pub use arrows::Arrows;
pub use plugin::GraphPlugin;
pub use section::{GraphListener, GraphSection};
pub use timing::{Timing, Totals};
