//! The answer for one graph: how long it takes, how long it could take, and what to change.

use std::cmp::Reverse;

use rocprof_records::NodeKind;
use rocprof_run::{ProcessInfo, Topology};
use rocprof_text::terminal::{duration, shorten};

use crate::history::{History, NodeFigures};
use crate::timing::{Timing, Totals};

/// How many nodes, edges or launches each list names.
const LISTED: usize = 3;

/// Times are medians over the launches.
pub(crate) struct Verdict<'a> {
    pub process: &'a ProcessInfo,
    pub graph: &'a Topology,
    pub history: &'a History,
    pub nodes: Vec<NodeFigures>,
    pub span: u64,
    pub critical_path: u64,
    /// With `idle`, what makes the span longer than the critical path.
    pub off_path: u64,
    pub idle: u64,
    /// The mean wait before a node, if such waits take most of a launch.
    launch_gap: Option<u64>,
    /// The nodes that could save the most, best first.
    pub targets: Vec<u32>,
    /// Costliest first.
    pub needless: Vec<Needless>,
    /// Other nodes that wait although ready, for far longer than their slack; longest first.
    pub delayed: Vec<u32>,
    pub outliers: Vec<Outlier>,
}

/// Node `to` waited for node `from`, which it does not depend on.
pub(crate) struct Needless {
    pub from: u32,
    pub to: u32,
    /// Of the launches.
    pub share: f64,
    /// The mean, over the launches in which it happened.
    pub cost: u64,
}

/// A slow launch.
pub(crate) struct Outlier {
    pub launch: u32,
    pub span: u64,
    idle: u64,
    /// The node that differed most from its medians, if that explains at least half of the delay.
    culprit: Option<Culprit>,
}

struct Culprit {
    node: u32,
    excess: u64,
    /// It started late, rather than ran long.
    waited: bool,
}

impl<'a> Verdict<'a> {
    pub fn new(process: &'a ProcessInfo, graph: &'a Topology, history: &'a History) -> Self {
        let nodes: Vec<_> = (0..graph.nodes.len()).map(|node| history.node_figures(node)).collect();
        let span = history.median(|totals| totals.span);
        let critical_path = history.median(|totals| totals.critical_path);
        let excess = span.saturating_sub(critical_path);
        let off_path = history.median(Totals::off_path).min(excess);
        let (idle, launch_gap) = (excess - off_path, launch_gap(history));

        // Beside so much idle time, only a large node is worth a line.
        let least = if launch_gap.is_some() { span / 10 } else { 0 };
        let mut targets: Vec<u32> =
            (0..).zip(&nodes).filter(|(_, node)| node.saving > least).map(|(id, _)| id).collect();
        targets.sort_by_key(|&id| Reverse(nodes[id as usize].saving));
        targets.truncate(LISTED);

        // An edge that costs under a thousandth of all the launches' time is not worth a line.
        let mut needless: Vec<_> =
            history.needless.iter().filter(|(_, sum)| sum.1 > history.total_span / 1000).collect();
        needless.sort_by_key(|&(pair, &(_, cost))| (Reverse(cost), pair));
        let needless = needless.into_iter().take(LISTED).map(|(&(from, to), &(launches, cost))| Needless {
            from,
            to,
            share: launches as f64 / history.launches as f64,
            cost: cost / launches,
        });

        let slow = history.slowest.iter().filter(|timing| timing.totals.span > span + span / 20);
        let outliers = slow.map(|timing| Outlier::explain(timing, &nodes, span)).collect();
        let needless: Vec<_> = needless.collect();

        let lateness = |id: u32| nodes[id as usize].ready_wait.saturating_sub(nodes[id as usize].slack);
        let chain = history.typical.iter().flat_map(|typical| typical.chain.iter().copied());
        let mut delayed: Vec<u32> =
            chain.filter(|&id| lateness(id) > span / 50 && needless.iter().all(|edge| edge.to != id)).collect();
        delayed.retain(|&id| launch_gap.is_none_or(|gap| lateness(id) > 4 * gap));
        delayed.sort_by_key(|&id| Reverse(lateness(id)));
        delayed.truncate(LISTED - needless.len());
        Self {
            process,
            graph,
            history,
            nodes,
            span,
            critical_path,
            off_path,
            idle,
            launch_gap,
            targets,
            needless,
            delayed,
            outliers,
        }
    }

    /// The answer in a few lines for a terminal.
    pub fn findings(&self) -> Vec<String> {
        let time = |nanoseconds: u64| duration(nanoseconds as f64);
        let mut lines = vec![format!(
            "graph {} ({}, {}): a launch takes {}, and its edges allow {}",
            self.graph.id,
            count(self.nodes.len() as u64, "node", "nodes"),
            count(self.history.launches, "launch", "launches"),
            time(self.span),
            time(self.critical_path),
        )];
        if self.off_path + self.idle > 0 {
            let (off_path, idle) = (time(self.off_path), time(self.idle));
            lines.push(format!("  the rest: {off_path} in nodes that did not overlap the critical path, {idle} idle"));
        }
        lines.extend(self.why_launch_bound().map(|why| format!("  launch-bound: {why}")));
        lines.extend(self.targets.iter().map(|&id| {
            let node = &self.nodes[id as usize];
            let (name, median, saving) = (self.describe(id), time(node.median), time(node.saving));
            let share = node.critical_share() * 100.0;
            format!(
                "  speed up {name}: it takes {median}, is critical in {share:.0}% of launches, and can save {saving}"
            )
        }));
        lines.extend(self.needless.iter().map(|edge| {
            let (to, from, cost, share) =
                (self.describe(edge.to), self.describe(edge.from), time(edge.cost), edge.share * 100.0);
            format!("  no edge makes {to} wait for {from}, yet it does in {share:.0}% of launches, at a cost of {cost}")
        }));
        lines.extend(self.delayed.iter().map(|&id| {
            format!("  {} waits {} although it is ready", self.describe(id), time(self.nodes[id as usize].ready_wait))
        }));
        let outlier =
            |slow: &Outlier| format!("  launch {} took {}: {}", slow.launch, time(slow.span), self.why_slow(slow));
        lines.extend(self.outliers.iter().map(outlier));
        lines.extend(self.notes().into_iter().map(|note| format!("  {note}")));
        lines
    }

    pub fn why_launch_bound(&self) -> Option<String> {
        let (gap, share) = (duration(self.launch_gap? as f64), 100.0 * self.idle as f64 / self.span.max(1) as f64);
        Some(format!("{share:.0}% of a launch is idle, about {gap} before each node; fuse them into fewer kernels"))
    }

    pub fn why_slow(&self, slow: &Outlier) -> String {
        let time = |nanoseconds: u64| duration(nanoseconds as f64);
        let Some(Culprit { node, excess, waited }) = slow.culprit else {
            let idler = slow.idle.saturating_sub(self.idle).min(slow.span - self.span);
            let busier = time(slow.span - self.span - idler);
            return format!("no one node explains it; it was busy {busier} and idle {} longer than usual", time(idler));
        };
        format!("{} {} {} longer than usual", self.describe(node), if waited { "waited" } else { "ran" }, time(excess))
    }

    /// Why the figures may be measuring artefacts.
    pub fn warnings(&self) -> Vec<String> {
        let doubts = self.history.doubts;
        let all = count(self.history.launches + doubts.unrecorded, "launch", "launches");
        let reasons = [
            (doubts.unrecorded, "no kernel was recorded, so they are left out"),
            (doubts.missing, "kernels are missing (filtered out, unfinished or lost) and count as taking no time"),
            (doubts.strays, "some dispatches match no node that was due"),
            (
                doubts.serialized,
                "counters made the kernels run one at a time, so spans and waits are not the program's",
            ),
            (doubts.overlap_lost, "timing kept kernels of one queue from overlapping, so spans may be too long"),
            (doubts.unsure_times, "some times may be those of another packet"),
        ];
        let held = reasons.into_iter().filter(|&(launches, _)| launches > 0);
        held.map(|(launches, reason)| format!("in {launches} of {all}, {reason}")).collect()
    }

    /// What the records cannot say, though none is missing.
    pub fn notes(&self) -> Vec<String> {
        let unsure = self.nodes.iter().filter(|node| node.counts.unsure > 0).count() as u64;
        let untimed = self.graph.nodes.iter().zip(&self.nodes).filter(|(node, figures)| {
            let kind = node.record.kind;
            kind != NodeKind::KERNEL && node.takes_time() && figures.counts.ran == 0 && figures.counts.enabled > 0
        });
        let notes = [
            (unsure, "marked unsure: nothing tells them apart, so their times may be each other's"),
            (
                untimed.count() as u64,
                "without times (host, copy or wait): that time shows as idle, not in the critical path",
            ),
        ];
        let held = notes.into_iter().filter(|&(nodes, _)| nodes > 0);
        held.map(|(nodes, note)| format!("{} {note}", count(nodes, "node", "nodes"))).collect()
    }

    fn describe(&self, id: u32) -> String {
        let node = &self.graph.nodes[id as usize];
        let name = shorten(&node.short_name(self.process), 40);
        match self.process.text(node.record.label) {
            label if label.is_empty() || label == name => format!("node {id} ({name})"),
            label => format!("node {id} ({}: {name})", shorten(label, 30)),
        }
    }
}

/// The mean wait before a node of a typical launch's chain, if those waits are most of the launch. Untimed work,
/// serialised kernels and one long wait among a few nodes leave a launch idle too, but for other reasons.
fn launch_gap(history: &History) -> Option<u64> {
    const LONG_CHAIN: usize = 8;
    let Timing { totals, chain, steps, .. } = history.typical.as_ref().filter(|_| history.doubts.serialized == 0)?;
    let wait = |pair: &[u32]| {
        let [step, before] = [pair[0], pair[1]].map(|id| &steps[id as usize]);
        step.ready_wait().min(step.start.saturating_sub(before.end))
    };
    let gaps: Vec<_> = chain.windows(2).map(wait).collect();
    let (all, longest) = (gaps.iter().sum::<u64>(), *gaps.iter().max()?);
    let is_spread = gaps.len() >= LONG_CHAIN || longest * 4 <= all * 3;
    (all.min(totals.idle()) * 2 > totals.span && is_spread).then(|| all / gaps.len() as u64)
}

impl Outlier {
    pub fn node(&self) -> Option<u32> {
        self.culprit.as_ref().map(|culprit| culprit.node)
    }

    fn explain(timing: &Timing, medians: &[NodeFigures], median_span: u64) -> Self {
        let differences = timing.chain.iter().flat_map(|&node| {
            let (step, usual) = (&timing.steps[node as usize], &medians[node as usize]);
            let (ran, waited) =
                (step.duration().saturating_sub(usual.median), step.ready_wait().saturating_sub(usual.ready_wait));
            [(ran, false, node), (waited, true, node)]
        });
        // A node that runs long makes those queued behind it wait as long, so running long wins near ties.
        let largest = differences.max_by_key(|&(excess, waited, _)| if waited { excess * 4 } else { excess * 5 });
        let Totals { launch, span, .. } = timing.totals;
        let culprit = largest.filter(|(excess, ..)| excess * 2 >= span - median_span);
        let culprit = culprit.map(|(excess, waited, node)| Culprit { node, excess, waited });
        Self { launch, span, idle: timing.totals.idle(), culprit }
    }
}

fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
