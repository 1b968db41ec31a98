//! Which dispatches get counters under rocprofv3, whose filters leave the kernel trace whole.

use std::ops::Range;
use std::sync::Mutex;

use rocprof_settings::rocprofv3::CounterFilter;
use rocprof_settings::{Error, KernelNames, Rocprofv3};
use rustc_hash::FxHashMap;

use crate::guest::lock;
use crate::kernels::KnownKernel;

pub struct Counted {
    filter: CounterFilter,
    names: KernelNames,
    iterations: Vec<Range<u64>>,
    /// By kernel and GPU, its launches so far; `None` if its name is not selected.
    launches: Mutex<FxHashMap<(u32, u32), Option<u64>>>,
}

impl Counted {
    pub fn new(dialect: &Rocprofv3) -> Result<Self, Error> {
        let (filter, iterations) =
            (CounterFilter::new(&dialect.counter_filter)?, dialect.counter_filter.iterations.clone());
        Ok(Self { filter, names: dialect.kernel_names, iterations, launches: Mutex::default() })
    }

    /// Applies the filters to one more launch.
    pub fn selects(&self, kernel: &KnownKernel, gpu: u32) -> bool {
        let first = || self.filter.selects_name(self.names.of(&kernel.symbol, &kernel.name)).then_some(0);
        lock(&self.launches).entry((kernel.id, gpu)).or_insert_with(first).as_mut().is_some_and(|launch| {
            *launch += 1;
            self.iterations.is_empty() || self.iterations.iter().any(|range| range.contains(launch))
        })
    }
}
