//! The part `kernels`.

use rocprof_analysis::{KernelStatistics, KernelTable};
use rocprof_page::{cut, first_within};
use serde_json::{Value, json};

const LIMITS: usize = 2;

/// Those that took longest, as far as `room` bytes go.
pub fn describe(table: KernelTable, room: usize) -> Value {
    let mut kernels = table.finish();
    // The timeline counts the kernels with which HIP copies and fills as what they do.
    kernels.retain(|kernel| kernel.total_ns > 0);
    let describe = |kernel: &KernelStatistics| {
        json!({
            "name": cut(&kernel.title.full, 2000),
            "short": cut(&kernel.title.short, 160),
            "calls": kernel.calls,
            "total": kernel.total_ns,
            "mean": kernel.mean_ns.round(),
            "median": kernel.median_ns,
            "p99": kernel.p99_ns,
            "min": kernel.min_ns,
            "max": kernel.max_ns,
            "counters": kernel.counters,
            "limits": kernel.limits.0.iter().take(LIMITS).collect::<Vec<_>>(),
        })
    };
    json!({
        "count": kernels.len(),
        "total": kernels.iter().map(|kernel| kernel.total_ns as f64).sum::<f64>(),
        "kernels": first_within(room, kernels.iter().map(describe)),
    })
}
