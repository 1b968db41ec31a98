//! What launching costs in this run, and how much of that is the profiler's doing.

use rocprof_records::Vendor;
use rocprof_run::{Role, Run};

/// Nanoseconds, except for shares.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// A launch call that nothing holds up.
    pub launch: u64,
    /// From the end of a launch call to the start of its kernel, on an idle GPU.
    pub latency: u64,
    /// Between two kernels that were both waiting in a stream.
    pub gap: u64,
    /// What tracing adds inside a launch call.
    pub launch_overhead: u64,
    /// The share of a graph's launch call that tracing adds. It prepares each node to be timed.
    pub graph_overhead_share: f64,
    /// What tracing adds to a kernel on the GPU.
    pub kernel_overhead: u64,
    /// The host's time for each node when it launches a graph.
    pub graph_node: u64,
    /// Between two kernels of a graph.
    pub graph_gap: u64,
    /// Host code between two calls that is briefer than this is the cost of making a call, and not work of its own.
    pub least_host_work: u64,
    pub is_python: bool,
    pub vendor: Vendor,
}

/// What cannot be timed from within a run, since it happens inside the runtime. docs/explain.md has the measurements.
struct Calibration {
    /// Of a traced launch call.
    overhead_share: f64,
    graph_overhead_share: f64,
    kernel_overhead: u64,
    /// Of an untraced launch call.
    graph_node_share: f64,
}

const NVIDIA: Calibration =
    Calibration { overhead_share: 0.35, graph_overhead_share: 0.95, kernel_overhead: 500, graph_node_share: 0.0 };
const AMD: Calibration =
    Calibration { overhead_share: 0.5, graph_overhead_share: 0.5, kernel_overhead: 0, graph_node_share: 0.2 };
const UNKNOWN: Calibration =
    Calibration { overhead_share: 0.0, graph_overhead_share: 0.0, kernel_overhead: 0, graph_node_share: 0.0 };

/// Enough for a median.
const SAMPLES: usize = 1 << 16;
/// A launch whose kernel starts later than this may have waited for room in a full queue.
const SHALLOW_QUEUE: u64 = 2_000_000;

impl Costs {
    pub fn measure(run: &Run) -> Self {
        let (timeline, vendor) = (&run.timeline, run.process.runtimes.first().map_or(Vendor(0), |it| it.0));
        let launches = || {
            // A kernel's first launch loads its code, and a stream's first makes its queue.
            let mut has_run = vec![false; timeline.works.values().len()];
            timeline.operations.windows(2).filter_map(move |pair| {
                has_run[pair[0].work as usize] = true;
                let call = timeline
                    .calls
                    .get(pair[1].call as usize)
                    .filter(|_| pair[1].has_call && has_run[pair[1].work as usize])?;
                (timeline.site(call).role == Role::Launch).then_some((&pair[0], call.span, &pair[1]))
            })
        };
        let shallow = launches().filter(|(_, call, own)| own.span.start < call.end + SHALLOW_QUEUE);
        let launch = median(shallow.map(|(_, call, _)| call.length()));
        let launch = launch.or_else(|| launches().map(|(_, call, _)| call.length()).min()).unwrap_or(5000);
        let on_idle_gpu = launches().filter(|(before, call, _)| before.span.end < call.start);
        let latency = median(on_idle_gpu.map(|(_, call, own)| own.span.start.saturating_sub(call.end))).unwrap_or(5000);
        let queued = launches().filter(|(before, call, own)| {
            call.end + latency < before.span.end
                && timeline.work(before).stream_plus_one == timeline.work(own).stream_plus_one
        });
        let gap = median(queued.map(|(before, _, own)| own.span.start.saturating_sub(before.span.end)));
        let gap = gap.unwrap_or(latency.min(1000));

        let calibration = match vendor {
            Vendor::NVIDIA => NVIDIA,
            Vendor::AMD => AMD,
            _ => UNKNOWN,
        };
        let launch_overhead = (launch as f64 * calibration.overhead_share) as u64;
        let is_python = run.process.command.first().is_some_and(|program| program.contains("python"))
            || timeline.sites.values().iter().any(|site| run.stacks.frames(site.stack).iter().any(|it| it.is_python));
        Self {
            launch,
            latency,
            gap,
            launch_overhead,
            graph_overhead_share: calibration.graph_overhead_share,
            kernel_overhead: calibration.kernel_overhead,
            graph_node: ((launch - launch_overhead) as f64 * calibration.graph_node_share) as u64,
            graph_gap: gap.min(500),
            least_host_work: if is_python { 250_000 } else { 25_000 },
            is_python,
            vendor,
        }
    }
}

fn median(values: impl Iterator<Item = u64>) -> Option<u64> {
    let mut values: Vec<_> = values.take(SAMPLES).collect();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(middle).1)
}
