//! What the closing summary counts about one process.

use rocprof_plugin_api::{Dispatch, ProcessInfo};
use rocprof_records::{Caveats, Submitted, TextId};
use rustc_hash::FxHashMap;

/// The caveats that deserve a warning, and how it goes on after "N kernels".
pub const WARNED_CAVEATS: [(Caveats, &str); 3] = [
    (Caveats::BAD_TIMES, "have times that are zero, reversed or stale; the raw values are kept"),
    (Caveats::UNSURE_TIMES, "have times that may be another packet's"),
    (Caveats::OVERLAP_LOST, "waited for an earlier kernel that they could have overlapped unprofiled"),
];

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub submitted: u64,
    pub recorded: u64,
    pub unfinished: u64,
    pub queues: u64,
    /// Dispatches with each of [`WARNED_CAVEATS`].
    pub caveats: [u64; WARNED_CAVEATS.len()],
    kernels: FxHashMap<(u32, TextId), KernelTotal>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct KernelTotal {
    pub calls: u64,
    pub nanoseconds: u128,
    pub unfinished: u64,
}

impl Tally {
    #[inline]
    pub fn count_recorded(&mut self, dispatch: &Dispatch<'_>) {
        self.recorded += 1;
        let total = self.total(dispatch.submitted);
        total.calls += 1;
        total.nanoseconds += u128::from(dispatch.duration());
        for (count, (caveat, _)) in self.caveats.iter_mut().zip(WARNED_CAVEATS) {
            *count += u64::from(dispatch.caveats.has(caveat));
        }
    }

    pub fn count_unfinished(&mut self, submitted: &Submitted) {
        self.unfinished += 1;
        self.total(submitted).unfinished += 1;
    }

    /// Totals by label or, without one, by kernel name. A name can come more than once.
    pub fn by_name<'a>(&'a self, process: &'a ProcessInfo) -> impl Iterator<Item = (&'a str, KernelTotal)> {
        self.kernels.iter().map(|(&(kernel, label), &total)| match label {
            TextId::NONE => (&*process.kernel(kernel).name, total),
            _ => (process.text(label), total),
        })
    }

    #[inline]
    fn total(&mut self, submitted: &Submitted) -> &mut KernelTotal {
        self.kernels.entry((submitted.kernel, submitted.label)).or_default()
    }
}
