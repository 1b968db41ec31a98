//! A kernel's limit: its occupancy and what caps it and, with counters, its place under the roofline.
//!
//! Low occupancy alone is no evidence that a kernel could be faster: the best matrix products run at an eighth. So a
//! speed-up is claimed only for hardware that gets no work at all, or where the counters show both peaks far off.

mod device;
mod occupancy;
mod roofline;
mod wording;

use std::cmp::Reverse;

use rocprof_run::{KernelInfo, Run, Shape, ShapeTotal, names};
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
    /// The clause about its side of the roofline, if it has one.
    #[serde(skip)]
    pub bound: Option<String>,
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
        let KernelInfo { record: kernel, name, .. } = run.process.kernel(run.kernels[shape.kernel as usize].0.kernel);
        let (occupancy, roofline) =
            (Occupancy::of(shape, kernel, &device)?, Roofline::of(total, &run.process, &device));
        let headroom = match roofline.and_then(|roofline| Some((roofline, roofline.bound?))) {
            // It waits for other ranks, and leaves most of the GPU free on purpose.
            _ if names::is_collective(name) => 1.0,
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
            bound: words.bound_with_figures(),
            remedy: (speed_up > 1.0).then(|| words.remedy()),
        })
    }
}

#[cfg(test)]
mod tests {
    use rocprof_records::*;
    use rocprof_run::Operation;

    use super::*;

    /// The limit of a launch that takes 1,005 us on an H100, whose peaks are 3.35 TB/s and 66.9 TFLOP/s.
    fn on_h100(name: &str, [blocks, threads, registers]: [u32; 3], counters: &[f64]) -> Limit {
        let mut run = Run::default();
        (run.columns.shapes, run.process.traced) = (true, Traced::KERNELS);
        let columns = ["BYTES_READ", "BYTES_WRITTEN", "OPERATIONS", "MATRIX_BUSY"];
        run.process.counter_columns = columns.map(Into::into).into();
        for (id, text) in [(1, "sm_90"), (2, name)] {
            run.learn(&Record::Text(Text { id: TextId(id), reserved: 0 }, text.as_bytes()));
        }
        run.learn(&Record::Gpu(Gpu {
            architecture: TextId(1),
            compute_units: 132,
            clock_khz: 1_980_000,
            memory_clock_khz: 2_619_000,
            memory_bus_bits: 5120,
            waves_per_unit: 64,
            workgroups_per_unit: 32,
            registers_per_unit: 65_536,
            lds_bytes_per_unit: 228 << 10,
            reserved_lds_bytes: 1024,
            ..Gpu::default()
        }));
        let kernel = Kernel { id: 1, name: TextId(2), arch_vgprs: registers, wave_size: 32, ..Kernel::default() };
        run.learn(&Record::Kernel(kernel));
        let (grid, workgroup) = ([(blocks * threads).into(), 1, 1], [threads as u16, 1, 1]);
        let submitted = &Submitted { kind: OperationKind::KERNEL, kernel: 1, grid, workgroup, ..Submitted::default() };
        run.add(&Operation {
            submitted,
            start: 1,
            end: 1_005_001,
            caveats: Caveats::NONE,
            rows: 1,
            counters,
            units: &[],
        });
        Limits::of_kernels(&run).remove(0).0.remove(0)
    }

    #[test]
    fn without_counters_only_idle_hardware_promises_a_speed_up() {
        let few_blocks = on_h100("k", [33, 256, 32], &[]);
        assert_eq!(
            (&*few_blocks.evidence, few_blocks.speed_up),
            ("occupancy 3%, with 33 blocks for 132 SMs", 1005.0 / 255.0)
        );
        assert_eq!(on_h100("k", [100_000, 16, 32], &[]).speed_up, 1005.0 / 505.0);
        let many_registers = on_h100("k", [100_000, 128, 255], &[]);
        assert_eq!((many_registers.occupancy.percent, many_registers.occupancy.cap), (12.5, Cap::Registers));
        assert_eq!([many_registers.speed_up, on_h100("ncclKernel", [33, 256, 32], &[]).speed_up], [1.0; 2]);
    }

    #[test]
    fn counters_say_which_peak_bounds_a_kernel() {
        let bound = |counters: [f64; 4]| {
            let limit = on_h100("k", [100_000, 256, 32], &counters);
            (limit.evidence.split(';').next().unwrap().to_owned(), format!("{:.1}", limit.speed_up))
        };
        for (counters, evidence, speed_up) in [
            ([2e9, 1e9, 6.7e9, 0.0], "memory-bound, at 89% of peak bandwidth and 10% of peak arithmetic", "1.0"),
            ([1e8, 0.0, 5e10, 0.0], "compute-bound, at 3% of peak bandwidth and 74% of peak arithmetic", "1.0"),
            ([1e8, 0.0, 0.0, 85.0], "compute-bound, at 3% of peak bandwidth and 85% of peak arithmetic", "1.0"),
            ([6.7e8, 0.0, 6.7e9, 0.0], "latency-bound, at 20% of peak bandwidth and 10% of peak arithmetic", "4.0"),
        ] {
            assert_eq!(bound(counters), (evidence.to_owned(), speed_up.to_owned()));
        }
    }
}
