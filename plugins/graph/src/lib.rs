//! Which nodes decide a kernel graph's run time.
//!
//! ```text
//! records ─▶ Launches ─▶ Timing ─▶ History ─▶ Verdict ─▶ findings, CSV, DOT, HTML
//!            gathers     of one    of all      the answer
//!            each launch launch    launches
//! ```
//!
//! [`GraphPlugin`] does all of that. A timeline writer uses [`Launches`] and [`Arrows`] alone.

mod arrows;
mod dag;
mod history;
mod launches;
mod output;
mod plugin;
mod timing;
mod topology;
mod verdict;

pub use arrows::Arrows;
pub use dag::Dag;
pub use launches::{Launch, Launches};
pub use output::{CreateFile, OutputFile};
pub use plugin::GraphPlugin;
pub use timing::{Timing, Totals};
pub use topology::Topology;
