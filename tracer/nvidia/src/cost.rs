//! Says so when CUPTI's timing has added much to the times that a trace shows.

/// What timing adds at least, as measured on an H200: to a graph for each node, and to the host for each launch.
const NODE_NANOSECONDS: u64 = 500;
const LAUNCH_NANOSECONDS: u64 = 1400;
const TOLERATED_PERCENT: u64 = 5;
/// Fewer kernels than this cost a few milliseconds in all.
const FEWEST_KERNELS: u64 = 10_000;

#[derive(Default)]
pub struct Cost {
    nodes: u64,
    /// The time from first start to last end of the earlier graph launches, and the latest with its correlation id.
    graph_time: u64,
    graph: (u32, Extent),
    launches: u64,
    busy: u64,
    all: Extent,
}

#[derive(Default)]
struct Extent(Option<(u64, u64)>);

impl Extent {
    fn cover(&mut self, start: u64, end: u64) {
        self.0 = Some(self.0.map_or((start, end), |(first, last)| (first.min(start), last.max(end))));
    }

    fn length(&self) -> u64 {
        self.0.map_or(0, |(first, last)| last.saturating_sub(first))
    }
}

impl Cost {
    /// Kernels come in order of launch. A node has the correlation id of its graph's launch.
    pub fn add(&mut self, node_of: Option<u32>, start: u64, end: u64) {
        self.all.cover(start, end);
        self.busy = self.busy.saturating_add(end.saturating_sub(start));
        let Some(launch) = node_of else { return self.launches += 1 };
        if launch != self.graph.0 {
            self.graph_time += std::mem::replace(&mut self.graph, (launch, Extent::default())).1.length();
        }
        self.graph.1.cover(start, end);
        self.nodes += 1;
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let percent = |count: u64, each: u64, of: u64| {
            let percent = (100 * count * each).checked_div(of)?.min(100);
            (count >= FEWEST_KERNELS && percent > TOLERATED_PERCENT).then_some(percent)
        };
        let nodes = percent(self.nodes, NODE_NANOSECONDS, self.graph_time + self.graph.1.length()).map(|percent| {
            format!(
                "timing each node adds an estimated {percent}% or more of the time that graphs show, mostly as gaps; \
                 --graph-timing whole costs far less"
            )
        });
        // While the GPU is kept busy, a slower host delays nothing.
        let is_starved = self.busy < self.all.length() / 5 * 4;
        let launches = percent(self.launches, LAUNCH_NANOSECONDS, self.all.length()).filter(|_| is_starved);
        nodes.into_iter().chain(launches.map(|percent| {
            format!(
                "timing each launch takes the host an estimated {percent}% of the time that kernels span, which \
                 widens their gaps; a kernel filter or --start-paused costs less"
            )
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The warnings for 20,000 kernels of this length and period, in graphs of 100 or launched one by one.
    fn warnings(in_graphs: bool, length: u64, period: u64) -> String {
        let mut cost = Cost::default();
        (0..20_000).for_each(|n| cost.add(in_graphs.then_some(n as u32 / 100), n * period, n * period + length));
        cost.warnings().collect()
    }

    #[test]
    fn only_short_kernels_get_a_warning_and_it_names_the_cheaper_mode() {
        assert!(warnings(true, 2000, 2500).contains("20% or more") && warnings(true, 1, 2500).contains("whole"));
        assert!(warnings(false, 2000, 7000).contains("20% of"));
        assert_eq!(
            [warnings(true, 11_000, 12_000), warnings(false, 2000, 30_000), warnings(false, 9000, 10_000)],
            [""; 3]
        );
    }
}
