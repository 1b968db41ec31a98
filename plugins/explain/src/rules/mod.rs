//! The rules that look at one process. Each proposes changes, and a replay says what they would save.

mod allocation_in_loop;
mod frequent_sync;
mod host_bound;
mod launch_bound;
mod pageable_copy;
mod proposal;
mod slow_kernel;

pub use proposal::{Bench, Proposal};
pub use slow_kernel::find as find_slow_kernels;

use crate::critical_path::CriticalPath;

/// Those that need the program's calls.
pub const OF_THE_HOST: [fn(&mut Bench<'_>, &CriticalPath<'_>) -> Vec<Proposal>; 5] =
    [host_bound::find, launch_bound::find, frequent_sync::find, pageable_copy::find, allocation_in_loop::find];
