//! A kernel's limit: its occupancy and what caps it and, with counters, its place under the roofline.
//!
//! Low occupancy alone is no evidence that a kernel could be faster: the best matrix products run at an eighth. So a
//! speed-up is claimed only for hardware that gets no work at all, or where the counters show both peaks far off.

mod device;
mod occupancy;
mod roofline;
mod wording;

use std::cmp::Reverse;

use rocprof_run::{Run, Shape, ShapeTotal};
use serde::Serialize;

use device::Device;
pub use occupancy::{Cap, Occupancy};
pub use roofline::{Bound, Roofline};

/// Starting and ending a kernel takes about this long, however the work is spread.
const FIXED_NANOSECONDS: f64 = 5000.0;

/// The share of a peak that a well-tuned kernel reaches.
const ATTAINABLE_PERCENT: f64 = 80.0;

/// The limit of those launches of a kernel that have one [`Shape`].
#[derive(Clone, Debug, Serialize)]
pub struct Limit {
    pub calls: u64,
    pub total_ns: u64,
    pub workgroup_size: u32,
    /// `None` if there are more than the GPU could ever hold at once.
    pub workgroups: Option<u32>,
    pub lds_bytes: u32,
    /// Of each thread: spilled registers, and arrays that are indexed at run time.
    pub scratch_bytes: u32,
    pub occupancy: Occupancy,
    pub roofline: Option<Roofline>,
    /// How many times faster it would be at its limit; 1 without evidence that it could be.
    pub speed_up: f64,
    /// What caps it, in a few words.
    pub summary: String,
    /// The same with its figures, as clauses that can follow the kernel's name and a colon.
    pub evidence: String,
    /// What to change, if there is a speed-up to be had.
    pub remedy: Option<String>,
}

/// The limits of one kernel. The one that stands to gain most comes first, or else the one that took longest.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Limits(pub Vec<Limit>);

impl Limits {
    /// For each of [`Run::kernels`]. The run needs the column `shapes`.
    pub fn of_kernels(run: &Run) -> Vec<Self> {
        let (mut kernels, mut shapes) = (vec![Self::default(); run.kernels.len()], Vec::from_iter(run.shapes.iter()));
        shapes.sort_unstable_by_key(|(shape, _)| *shape);
        for (shape, total) in shapes {
            kernels[shape.kernel as usize].0.extend(Limit::of(shape, total, run));
        }
        kernels.iter_mut().for_each(Self::sort);
        kernels
    }

    /// How many times faster all its launches together would be.
    pub fn speed_up(&self) -> f64 {
        let total = |time: fn(&Limit) -> f64| self.0.iter().map(time).sum::<f64>().max(1.0);
        total(|limit| limit.total_ns as f64) / total(|limit| limit.total_ns as f64 / limit.speed_up)
    }

    pub(crate) fn sort(&mut self) {
        self.0.sort_by_key(|limit| {
            Reverse(((limit.total_ns as f64 * (1.0 - 1.0 / limit.speed_up)) as u64, limit.total_ns))
        });
    }
}

impl Limit {
    fn of(shape: &Shape, total: &ShapeTotal, run: &Run) -> Option<Self> {
        let device = Device::of(run.process.gpu(shape.gpu)?)?;
        let kernel = &run.process.kernel(run.kernels[shape.kernel as usize].0.kernel).record;
        let (occupancy, roofline) =
            (Occupancy::of(shape, kernel, &device)?, Roofline::of(total, &run.process, &device));
        let headroom = match roofline.and_then(|roofline| Some((roofline, roofline.bound?))) {
            Some((near, Bound::Latency)) => ATTAINABLE_PERCENT / near.memory_percent.max(near.compute_percent),
            Some(_) => 1.0,
            None => 1.0 / (occupancy.simds_used * occupancy.lanes_used),
        };
        let mean = total.nanoseconds as f64 / total.calls as f64;
        let at_limit = FIXED_NANOSECONDS + (mean - FIXED_NANOSECONDS) / headroom;
        let speed_up = if mean > FIXED_NANOSECONDS && headroom > 1.0 { mean / at_limit } else { 1.0 };
        let words = wording::Wording { shape, occupancy, roofline, device };
        Some(Self {
            calls: total.calls,
            total_ns: total.nanoseconds,
            workgroup_size: shape.workgroup_size,
            workgroups: shape.workgroups,
            lds_bytes: shape.lds_bytes,
            scratch_bytes: shape.scratch_bytes,
            occupancy,
            roofline,
            speed_up,
            summary: words.summary(),
            evidence: words.evidence(),
            remedy: (speed_up > 1.0).then(|| words.remedy()),
        })
    }
}
