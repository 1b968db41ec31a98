//! What is kept of all the launches of one graph, in bounded memory.

use rocprof_records::Caveats;
use rocprof_run::Launch;
use rustc_hash::FxHashMap;

use crate::timing::{Step, Timing, Totals};

/// Bytes of samples that all graphs share. Medians are exact while every launch fits.
pub(crate) const SAMPLE_BYTES: usize = 128 << 20;

/// A graph's sample may reach the lower size whatever is left of [`SAMPLE_BYTES`], and never passes the upper.
const SAMPLED_LAUNCHES: (usize, usize) = (32, 1 << 14);

const SLOWEST_KEPT: usize = 3;

#[derive(Debug, Default)]
pub(crate) struct History {
    /// Launches with at least one timed node; the rest cannot be analysed.
    pub launches: u64,
    pub total_span: u64,
    pub doubts: Doubts,
    pub counts: Vec<NodeCounts>,
    /// For each pair of nodes, in how many launches it was a needless edge, and what that cost in all.
    pub needless: FxHashMap<(u32, u32), (u64, u64)>,
    /// Slowest first.
    pub slowest: Vec<Timing>,
    pub fastest: Option<Timing>,
    /// The launch that has stayed nearest to the median span.
    pub typical: Option<Timing>,
    median_span: u64,
    samples: Vec<Sample>,
}

/// In how many launches something limits the analysis.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Doubts {
    pub unrecorded: u64,
    pub missing: u64,
    pub strays: u64,
    pub serialized: u64,
    pub overlap_lost: u64,
    pub unsure_times: u64,
}

/// In how many launches something held for one node.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NodeCounts {
    pub enabled: u64,
    pub ran: u64,
    pub critical: u64,
    pub unsure: u64,
}

/// One node's medians over the launches.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NodeFigures {
    pub counts: NodeCounts,
    pub median: u64,
    pub p99: u64,
    pub slack: u64,
    pub dependency_wait: u64,
    pub ready_wait: u64,
    pub saving: u64,
}

impl NodeFigures {
    /// The launches that its figures cover: those that timed it, or for a node that is never timed, ran it.
    pub fn launches(&self) -> u64 {
        if self.counts.ran > 0 { self.counts.ran } else { self.counts.enabled }
    }

    pub fn critical_share(&self) -> f64 {
        self.counts.critical as f64 / self.counts.enabled.max(1) as f64
    }
}

#[derive(Debug)]
struct Sample {
    totals: Totals,
    nodes: Vec<NodeSample>,
}

#[derive(Clone, Copy, Debug)]
struct NodeSample {
    /// [`Packed::NONE`] if it was not timed.
    duration: Packed,
    slack: Packed,
    dependency_wait: Packed,
    ready_wait: Packed,
    saving: Packed,
}

impl NodeSample {
    fn of(step: &Step) -> Self {
        Self {
            duration: if step.ran { Packed::new(step.duration()) } else { Packed::NONE },
            slack: Packed::new(step.slack),
            dependency_wait: Packed::new(if step.ran { step.ready.min(step.start) } else { step.ready }),
            ready_wait: Packed::new(step.ready_wait()),
            saving: Packed::new(step.saving),
        }
    }
}

/// A time in half the space: exact up to two seconds, and in steps of 16 microseconds beyond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Packed(u32);

impl Packed {
    const NONE: Self = Self(u32::MAX);
    const COARSE: u64 = 1 << 31;

    fn new(time: u64) -> Self {
        Self(if time < Self::COARSE { time } else { (Self::COARSE + (time >> 14)).min(u64::from(u32::MAX - 1)) } as u32)
    }

    fn get(self) -> u64 {
        u64::from(self.0).checked_sub(Self::COARSE).map_or(self.0.into(), |coarse| coarse << 14)
    }
}

impl History {
    /// `room` is what is left of [`SAMPLE_BYTES`].
    pub fn add(&mut self, launch: &Launch, timing: Timing, room: &mut usize) {
        let totals = timing.totals;
        self.doubts.strays += u64::from(totals.strays > 0);
        if launch.runs.is_empty() {
            self.doubts.unrecorded += u64::from(totals.kernels > 0);
            return;
        }
        self.launches += 1;
        self.total_span = self.total_span.saturating_add(totals.span);
        self.doubts.missing += u64::from(totals.missing > 0);
        self.doubts.serialized += u64::from(launch.caveats.has(Caveats::SERIALIZED));
        self.doubts.overlap_lost += u64::from(launch.caveats.has(Caveats::OVERLAP_LOST));
        self.doubts.unsure_times += u64::from(launch.caveats.has(Caveats::UNSURE_TIMES));

        let nodes = launch.disabled.len();
        self.counts.resize(nodes, NodeCounts::default());
        for ((counts, step), &disabled) in self.counts.iter_mut().zip(&timing.steps).zip(launch.disabled.iter()) {
            counts.enabled += u64::from(!disabled);
            counts.ran += u64::from(step.ran);
            counts.critical += u64::from(!disabled && step.slack == 0);
            counts.unsure += u64::from(step.unsure);
        }
        for edge in &timing.needless {
            // Pairs that keep changing are no pattern worth the memory.
            if self.needless.len() < 8 * nodes || self.needless.contains_key(&(edge.from, edge.to)) {
                let (launches, cost) = self.needless.entry((edge.from, edge.to)).or_default();
                (*launches, *cost) = (*launches + 1, cost.saturating_add(edge.cost));
            }
        }
        self.sample(&timing, nodes, room);
        self.keep_if_notable(timing);
    }

    /// Keeps every launch while there is room, and from then on an even sample of them (Vitter's algorithm R).
    fn sample(&mut self, timing: &Timing, nodes: usize, room: &mut usize) {
        let sample =
            || Sample { totals: timing.totals, nodes: timing.steps[..nodes].iter().map(NodeSample::of).collect() };
        let (kept, bytes) = (self.samples.len(), size_of::<Sample>() + nodes * size_of::<NodeSample>());
        let has_room = kept < SAMPLED_LAUNCHES.0 || (kept < SAMPLED_LAUNCHES.1 && bytes <= *room);
        if has_room && kept as u64 + 1 == self.launches {
            *room = room.saturating_sub(bytes);
            self.samples.push(sample());
        } else if let Some(replaced) = self.samples.get_mut((scramble(self.launches) % self.launches) as usize) {
            *replaced = sample();
        }
    }

    fn keep_if_notable(&mut self, timing: Timing) {
        let span = timing.totals.span;
        if self.launches < 64 || self.launches.is_multiple_of(self.samples.len().next_power_of_two() as u64 / 16) {
            self.median_span = self.median(|totals| totals.span);
        }
        let distance = |timing: &Timing| timing.totals.span.abs_diff(self.median_span);
        if self.typical.as_ref().is_none_or(|typical| distance(&timing) < distance(typical)) {
            self.typical = Some(timing.clone());
        }
        if self.fastest.as_ref().is_none_or(|fastest| span < fastest.totals.span) {
            self.fastest = Some(timing.clone());
        }
        let rank = self.slowest.partition_point(|slower| slower.totals.span >= span);
        self.slowest.insert(rank, timing);
        self.slowest.truncate(SLOWEST_KEPT);
    }

    /// The launches in the sample, in no particular order.
    pub fn sampled(&self) -> impl ExactSizeIterator<Item = &Totals> {
        self.samples.iter().map(|sample| &sample.totals)
    }

    pub fn median(&self, figure: impl Fn(&Totals) -> u64) -> u64 {
        self.percentile(50, figure)
    }

    pub fn percentile(&self, percent: usize, figure: impl Fn(&Totals) -> u64) -> u64 {
        percentile(&mut self.sampled().map(figure).collect::<Vec<_>>(), percent)
    }

    pub fn node_figures(&self, node: usize) -> NodeFigures {
        let mut samples: Vec<NodeSample> = self.samples.iter().map(|sample| sample.nodes[node]).collect();
        let timed = samples.iter().any(|sample| sample.duration != Packed::NONE);
        samples.retain(|sample| !timed || sample.duration != Packed::NONE);
        let figure = |percent, field: fn(&NodeSample) -> Packed| {
            let values = samples.iter().map(field).filter(|&value| value != Packed::NONE);
            percentile(&mut values.map(Packed::get).collect::<Vec<_>>(), percent)
        };
        NodeFigures {
            counts: self.counts.get(node).copied().unwrap_or_default(),
            median: figure(50, |sample| sample.duration),
            p99: figure(99, |sample| sample.duration),
            slack: figure(50, |sample| sample.slack),
            dependency_wait: figure(50, |sample| sample.dependency_wait),
            ready_wait: figure(50, |sample| sample.ready_wait),
            saving: figure(50, |sample| sample.saving),
        }
    }
}

/// By nearest rank, so it is always a value that was measured. 0 if there are none.
fn percentile(values: &mut [u64], percent: usize) -> u64 {
    (values.len() * percent).div_ceil(100).checked_sub(1).map_or(0, |rank| *values.select_nth_unstable(rank).1)
}

/// SplitMix64's mixing step: numbers that look random, yet are the same in a live run and in its replay.
fn scramble(number: u64) -> u64 {
    let mixed = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}
