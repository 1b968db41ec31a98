//! Getting the GPU's own times for a dispatch, which it writes into the packet's completion signal.
//!
//! | The program's packet | What it gets |
//! |---|---|
//! | No signal | One of ours |
//! | A signal of its own, and no barrier bit | Nothing: we borrow the times, so that kernels still overlap |
//! | Any other signal | One of ours, then a barrier that completes the program's |
//!
//! The GPU decrements the program's signal exactly once in every case, and we never store to it.

mod in_flight;
mod program_signals;
mod timer;
mod whole_graphs;

pub use in_flight::InFlight;
pub use program_signals::ProgramSignals;
use rocprof_records::{Caveats, Completed};
pub use timer::Timer;
pub use whole_graphs::{PART, WholeGraphs};

use crate::hsa::{Runtime, Signal, Times};

/// A dispatch that is being timed.
#[derive(Clone, Copy, Debug)]
struct Timed {
    id: u64,
    times_in: TimesIn,
    caveats: Caveats,
    /// It starts only after every earlier packet of its queue has finished.
    is_ordered: bool,
}

/// Where a dispatch's times will be.
#[derive(Clone, Copy, Debug)]
enum TimesIn {
    Ours(OwnSignal),
    /// In our signal, which stands in for the program's.
    Swapped(OwnSignal, Signal),
    Borrowed(Signal),
}

/// One of our signals. Its value is 1 until a dispatch completes it.
#[derive(Clone, Copy, Debug)]
struct OwnSignal {
    signal: Signal,
    /// The GPU's ticks from its last use, which stay there if the hardware writes none.
    last_end: u64,
}

impl OwnSignal {
    /// These raise no interrupt, so they cost the GPU least.
    fn make(runtime: &Runtime, count: usize) -> impl Iterator<Item = Self> {
        let make = |_| runtime.create_signal(1, hsa_sys::HSA_AMD_SIGNAL_AMD_GPU_ONLY);
        (0..count).map_while(make).map(|signal| Self { signal, last_end: 0 })
    }
}

/// The record of a dispatch whose signal holds `raw` and held `last_end` before it ran.
#[inline]
fn completed(runtime: &Runtime, id: u64, caveats: Caveats, times: Times, raw: [u64; 2], last_end: u64) -> Completed {
    let (start, end) = (runtime.nanoseconds(times.start), runtime.nanoseconds(times.end));
    let is_bad = raw[0] == 0 || raw[1] < raw[0] || raw[1] == last_end || end < start;
    Completed { id, start, end, caveats: caveats.with(Caveats::BAD_TIMES, is_bad), reserved: 0 }
}
