//! The rules that look at one process. Each proposes changes, and a replay says what they would save.

mod allocation_in_loop;
mod frequent_sync;
mod host_bound;
mod launch_bound;
mod pageable_copy;
mod proposal;
mod slow_kernel;

pub use host_bound::find as find_host_code;
pub use proposal::{Bench, Proposal};

use crate::critical_path::CriticalPath;

/// The rules that any thread may apply. All but the first need the program's calls.
pub const OTHERS: [fn(&mut Bench<'_>, &CriticalPath<'_>) -> Vec<Proposal>; 5] =
    [slow_kernel::find, launch_bound::find, frequent_sync::find, pageable_copy::find, allocation_in_loop::find];
