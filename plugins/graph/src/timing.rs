//! The analysis of one launch: its critical path, each node's slack and waits, and what set its length.

use std::collections::BinaryHeap;

use rocprof_records::{Dag, NodeKind};
use rocprof_run::{Launch, Topology};

/// Longer times come of damaged records. Cutting them here, at about ten hours, keeps every sum in range.
const LONGEST_TIME: u64 = 1 << 45;

/// One launch in figures. Times are nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub launch: u32,
    /// When its first node started, on the trace's clock.
    pub start: u64,
    /// From the launch call to `start`.
    pub latency: u64,
    /// From `start` to the end of its last node.
    pub span: u64,
    /// How long at least one node was running.
    pub busy: u64,
    /// The sum of its nodes' durations.
    pub work: u64,
    /// The longest sum of durations along the graph's edges.
    pub critical_path: u64,
    /// Enabled kernel nodes.
    pub kernels: u32,
    /// Enabled kernel nodes without times.
    pub missing: u32,
    /// Other nodes that take time, but have none recorded.
    pub untimed: u32,
    /// Nodes whose times could be another node's.
    pub unsure: u32,
    /// Dispatches that match no node, or a node that has run already or is disabled.
    pub strays: u32,
}

impl Totals {
    /// How many nodes ran at once, on average.
    pub fn parallelism(&self) -> f64 {
        self.work as f64 / self.span.max(1) as f64
    }

    /// How long only nodes off the critical path were running.
    pub fn off_path(&self) -> u64 {
        self.busy.saturating_sub(self.critical_path)
    }

    /// How long no node was running. With the critical path and `off_path`, it makes up the span.
    pub fn idle(&self) -> u64 {
        self.span - self.busy
    }
}

/// One vertex in one launch. Times count from the launch's start; without a run, `start == end`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step {
    pub ran: bool,
    pub unsure: bool,
    pub queue: (u32, u32),
    pub start: u64,
    pub end: u64,
    /// When the last of its dependencies ended.
    pub ready: u64,
    pub slack: u64,
    /// How much shorter the critical path would be if it took no time.
    pub saving: u64,
    /// The longest sum of durations before it, and after it.
    head: u64,
    tail: u64,
    /// The node whose end made it ready.
    released_by: Option<u32>,
    /// The unrelated node that its queue ran just before it, after it was ready.
    queued_behind: Option<u32>,
    /// It is, or follows, work whose end was not recorded.
    blind: bool,
}

impl Step {
    pub fn duration(&self) -> u64 {
        self.end - self.start
    }

    pub fn ready_wait(&self) -> u64 {
        self.start.saturating_sub(self.ready)
    }

    fn longest_through(&self) -> u64 {
        self.head + self.duration() + self.tail
    }
}

/// An order that the runtime imposed although no edge asks for it, and that lengthened the launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NeedlessEdge {
    pub from: u32,
    pub to: u32,
    pub cost: u64,
}

#[derive(Clone, Debug)]
pub struct Timing {
    pub totals: Totals,
    /// The vertices of a critical path, first to last. Several paths can tie.
    pub(crate) path: Vec<u32>,
    pub(crate) steps: Vec<Step>,
    /// The nodes that set the span, each held up by the next: from the last to end, backwards.
    pub(crate) chain: Vec<u32>,
    pub(crate) needless: Vec<NeedlessEdge>,
}

impl Timing {
    pub fn of(launch: &Launch, graph: &Topology) -> Self {
        let start = launch.runs.iter().map(|run| run.start).min().unwrap_or(0);
        let latency = start.saturating_sub(launch.call.time);
        let totals = Totals { launch: launch.call.id, start, latency, strays: launch.strays, ..Totals::default() };
        let steps = vec![Step::default(); graph.dag.order().len()];
        let mut timing = Self { totals, path: Vec::new(), steps, chain: Vec::new(), needless: Vec::new() };
        timing.place_runs(launch, graph);
        timing.walk_forwards(&graph.dag);
        timing.walk_backwards(&graph.dag);
        timing.find_path(&graph.dag);
        timing.find_savings(&graph.dag);
        timing.follow_queues();
        timing.find_chain();
        timing
    }

    fn place_runs(&mut self, launch: &Launch, graph: &Topology) {
        let totals = &mut self.totals;
        for run in &launch.runs {
            let [start, end] = [run.start, run.end].map(|time| (time - totals.start).min(LONGEST_TIME));
            let step = &mut self.steps[run.node as usize];
            let repeated = step.ran && graph.kind(run.node) == NodeKind::KERNEL;
            totals.strays += u32::from(repeated || launch.disabled[run.node as usize]);
            if !repeated {
                step.start = if step.ran { step.start.min(start) } else { start };
                (step.ran, step.end, step.queue) = (true, step.end.max(end), run.queue);
            }
            step.unsure |= !run.sure || repeated;
        }
        for ((step, node), &disabled) in self.steps.iter_mut().zip(&graph.nodes).zip(launch.disabled.iter()) {
            let is_kernel = node.record.kind == NodeKind::KERNEL;
            step.blind = !step.ran && !disabled && node.takes_time();
            totals.kernels += u32::from(is_kernel && !disabled);
            totals.missing += u32::from(step.blind && is_kernel);
            totals.untimed += u32::from(step.blind && !is_kernel);
            totals.unsure += u32::from(step.unsure);
            totals.work += step.duration();
            totals.span = totals.span.max(step.end);
        }
    }

    fn walk_forwards(&mut self, dag: &Dag) {
        for &vertex in dag.order() {
            let mut step = self.steps[vertex as usize];
            for &id in dag.predecessors(vertex) {
                let before = &self.steps[id as usize];
                step.head = step.head.max(before.head + before.duration());
                step.blind |= before.blind;
                // Taking `ready` too carries the time through nodes that did not run.
                if before.end.max(before.ready) > step.ready {
                    step.ready = before.end.max(before.ready);
                    step.released_by = if before.ran { Some(id) } else { before.released_by };
                }
            }
            if step.ran && step.blind {
                // Its start is the only sign of when the untimed work ended, so none of the wait is blamed on
                // the runtime.
                (step.ready, step.blind) = (step.ready.max(step.start), false);
            }
            self.totals.critical_path = self.totals.critical_path.max(step.head + step.duration());
            self.steps[vertex as usize] = step;
        }
    }

    fn walk_backwards(&mut self, dag: &Dag) {
        for &vertex in dag.order().iter().rev() {
            let after = dag.successors(vertex).iter().map(|&id| &self.steps[id as usize]);
            let tail = after.map(|step| step.duration() + step.tail).max().unwrap_or(0);
            let step = &mut self.steps[vertex as usize];
            step.tail = tail;
            step.slack = self.totals.critical_path - step.longest_through();
        }
    }

    fn find_path(&mut self, dag: &Dag) {
        let critical_from = |candidates: &[u32], head: u64| {
            candidates
                .iter()
                .copied()
                .find(|&id| (self.steps[id as usize].slack, self.steps[id as usize].head) == (0, head))
        };
        let next = |&vertex: &u32| {
            let step = &self.steps[vertex as usize];
            critical_from(dag.successors(vertex), step.head + step.duration())
        };
        self.path = std::iter::successors(critical_from(dag.order(), 0), next).collect();
    }

    /// A node saves at most its duration, and no more than the lead of the critical path over the longest path
    /// that avoids it. In `dag`'s order such a path ends before it, starts after it, or has an edge over it.
    fn find_savings(&mut self, dag: &Dag) {
        let order = dag.order();
        let mut position = vec![0; order.len()];
        let mut longest_from = vec![0; order.len() + 1];
        for (index, &vertex) in order.iter().enumerate().rev() {
            let step = &self.steps[vertex as usize];
            position[vertex as usize] = index;
            longest_from[index] = longest_from[index + 1].max(step.duration() + step.tail);
        }
        let mut longest_so_far = 0;
        let mut edges_over: BinaryHeap<(u64, usize)> = BinaryHeap::new();
        for (index, &vertex) in order.iter().enumerate() {
            let step = self.steps[vertex as usize];
            if step.slack == 0 {
                while edges_over.peek().is_some_and(|&(_, lands)| lands <= index) {
                    edges_over.pop();
                }
                let over = edges_over.peek().map_or(0, |&(length, _)| length);
                let avoiding = over.max(longest_so_far).max(longest_from[index + 1]);
                self.steps[vertex as usize].saving = step.duration().min(self.totals.critical_path - avoiding);
            }
            let through = step.head + step.duration();
            longest_so_far = longest_so_far.max(through);
            for &id in dag.successors(vertex).iter().filter(|&&id| position[id as usize] > index + 1) {
                let after = &self.steps[id as usize];
                edges_over.push((through + after.duration() + after.tail, position[id as usize]));
            }
        }
    }

    fn follow_queues(&mut self) {
        let ran = (0..).zip(&self.steps).filter(|(_, step)| step.ran);
        let mut by_start: Vec<(u64, u32)> = ran.map(|(id, step)| (step.start, id)).collect();
        by_start.sort_unstable();
        let mut last_on = rustc_hash::FxHashMap::default();
        let mut busy_until = 0;
        for (_, id) in by_start {
            let step = self.steps[id as usize];
            self.totals.busy += step.end.saturating_sub(busy_until.max(step.start));
            busy_until = busy_until.max(step.end);
            // Whatever ends after a node was ready cannot be among its ancestors. Real devices stamp
            // back-to-back kernels with a slight overlap, which does not make them concurrent.
            self.steps[id as usize].queued_behind = last_on.insert(step.queue, id).filter(|&last| {
                let last = &self.steps[last as usize];
                let overlap = last.end.saturating_sub(step.start);
                last.end > step.ready && step.start > step.ready && overlap * 10 <= last.duration().min(step.duration())
            });
        }
    }

    fn find_chain(&mut self) {
        let steps = &self.steps;
        let last = (0..).zip(steps).filter(|(_, step)| step.ran).max_by_key(|(_, step)| step.end).map(|(id, _)| id);
        let held_up_by = |&id: &u32| {
            let step = &steps[id as usize];
            step.queued_behind.or(step.released_by).filter(|&before| steps[before as usize].start < step.start)
        };
        self.chain = std::iter::successors(last, held_up_by).collect();
        for &to in &self.chain {
            let step = &steps[to as usize];
            let Some(from) = step.queued_behind else { continue };
            let blocker = &steps[from as usize];
            let cost = (blocker.end - step.ready).saturating_sub(step.slack).min(blocker.duration());
            self.needless.extend((cost > 0).then_some(NeedlessEdge { from, to, cost }));
        }
    }
}
