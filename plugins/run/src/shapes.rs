//! How each kernel was launched, and what its counters read.

use rocprof_records::volume;
use rustc_hash::FxHashMap;

use crate::{Operation, ProcessInfo};

/// No compute unit holds more workgroups at once.
const MOST_WORKGROUPS_PER_UNIT: u64 = 32;

/// What the launches of a kernel that occupy a GPU alike have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shape {
    /// An index into [`Run::kernels`](crate::Run).
    pub kernel: u32,
    pub gpu: u32,
    pub workgroup_size: u32,
    /// `None` for any grid with more than the GPU could ever hold, so that grids of many sizes cost no memory.
    pub workgroups: Option<u32>,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
}

/// The launches of one shape that have usable times.
#[derive(Clone, Debug, Default)]
pub struct ShapeTotal {
    pub calls: u64,
    pub nanoseconds: u64,
    /// One for each [counter column](ProcessInfo::counter_columns).
    pub counters: Vec<CounterTotal>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CounterTotal {
    pub sum: f64,
    /// The launches that have a value, and their rows: in XCC mode, each has several.
    pub calls: u64,
    pub rows: u64,
}

#[derive(Debug, Default)]
pub struct Shapes(FxHashMap<Shape, ShapeTotal>);

impl Shapes {
    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&Shape, &ShapeTotal)> {
        self.0.iter()
    }

    #[inline]
    pub(crate) fn add(&mut self, operation: &Operation<'_>, kernel: u32, process: &ProcessInfo) {
        let launch = operation.submitted;
        let along = |axis: usize| launch.grid[axis].div_ceil(launch.workgroup[axis].max(1).into());
        let (workgroups, gpu) = (volume([0, 1, 2].map(along)), process.gpu(launch.gpu));
        let room = gpu.map_or(0, |gpu| u64::from(gpu.record.compute_units) * MOST_WORKGROUPS_PER_UNIT);
        let shape = Shape {
            kernel,
            gpu: launch.gpu,
            workgroup_size: volume(launch.workgroup).try_into().unwrap_or(0),
            workgroups: u32::try_from(workgroups).ok().filter(|_| workgroups < room),
            lds_bytes: launch.lds_bytes,
            scratch_bytes: launch.scratch_bytes,
        };
        let total = self.0.entry(shape).or_default();
        total.calls += 1;
        total.nanoseconds = total.nanoseconds.saturating_add(operation.duration());
        for row in 0..operation.rows {
            let values = operation.counter_row(row);
            if total.counters.len() < values.len() {
                total.counters.resize(values.len(), CounterTotal::default());
            }
            for (counter, value) in total.counters.iter_mut().zip(values).filter(|(_, value)| value.is_finite()) {
                counter.sum += value;
                counter.rows += 1;
                counter.calls += u64::from(row == 0);
            }
        }
    }
}
