//! The model of one process's run, which every analysis reads.

use std::collections::BTreeMap;

use rocprof_records::{Api, ApiCall, Caveats, Launches, OperationKind, Pick, Record, Submitted, TextId, Traced};
use rocprof_settings::Rows;
use rustc_hash::FxHashMap;

use crate::arguments::LatestArguments;
use crate::ranges::Ranges;
use crate::sample::Sample;
use crate::shapes::Shapes;
use crate::stacks::Work;
use crate::total::Total;
use crate::{
    Collectives, Completeness, Exchange, Graphs, Memory, NO_ROW, Operation, ProcessInfo, Progress, Range, Span, Stacks,
    Timeline, Value, names,
};

/// The parts of a [`Run`] that cost memory or time, and so are filled only on request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Columns {
    pub kernel_times: bool,
    pub shapes: bool,
    pub call_totals: bool,
    pub ranges: bool,
    pub graphs: bool,
    pub memory: bool,
    pub stacks: bool,
    pub collectives: bool,
    /// It has ranges only with `ranges`.
    pub timeline: bool,
}

#[derive(Debug, Default)]
pub struct Run {
    pub process: ProcessInfo,
    /// Final only once the stream has ended.
    pub completeness: Completeness,
    pub columns: Columns,
    /// Each kernel under each of its labels, in order of first use.
    pub kernels: Vec<(KernelKey, Total)>,
    kernel_indices: FxHashMap<KernelKey, u32>,
    /// Under `--sample`, what the total at each of those indices is estimated from.
    pub samples: FxHashMap<u32, Sample>,
    /// Of the kernels that have [a row](ProcessInfo::has_kernel_row) and usable times.
    pub kernel_times: Vec<KernelTime>,
    /// Of the same kernels.
    pub shapes: Shapes,
    /// Of calls and copies, by their table and name.
    pub call_totals: FxHashMap<(Rows, TextId), Total>,
    /// How many kernels had each combination of caveats.
    caveats: BTreeMap<Caveats, u64>,
    pub queues: u64,
    pub ranges: Ranges,
    pub graphs: Graphs,
    pub memory: Memory,
    pub stacks: Stacks,
    pub timeline: Timeline,
    pub collectives: Collectives,
    arguments: LatestArguments,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelKey {
    pub kernel: u32,
    pub label: TextId,
    pub is_dispatch: bool,
    pub has_row: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelTime {
    pub gpu: u32,
    pub span: Span,
    /// An index into [`Run::kernels`].
    pub kernel: u32,
}

impl Run {
    /// Takes in a record that is no part of an operation.
    #[inline]
    pub fn learn(&mut self, record: &Record<'_>) {
        match *record {
            Record::ApiCall(call) if self.columns.call_totals => {
                let total = self.call_totals.entry((Rows::Calls(call.api), call.function)).or_default();
                *total += Total::of_one(call.end.saturating_sub(call.start));
            }
            Record::Queue(_) => self.queues += 1,
            Record::Launches(launches) => self.count_launches(launches),
            Record::CallArguments(call, tail) => self.arguments.learn(call, tail),
            Record::Communicator(_) | Record::Collective(_) | Record::BatchEnd(_) => {
                self.collectives.learn(record, self.columns.collectives);
            }
            Record::Process(..) => {
                self.process.learn(record);
                // Every output gives OpenMP's regions their source lines.
                self.columns.stacks |= self.process.traced.has(Traced::OMPT);
            }
            _ => self.process.learn(record),
        }
        if self.columns.graphs {
            self.graphs.learn(record);
        }
        if self.columns.memory {
            self.memory.learn(record);
        }
        if self.columns.stacks {
            self.stacks.learn(record);
        }
        if self.columns.timeline {
            self.timeline.learn(record, &self.process);
        }
    }

    #[inline]
    pub fn add(&mut self, operation: &Operation<'_>) {
        let (submitted, total) = (operation.submitted, Total::of_one(operation.duration()));
        self.completeness.recorded += u64::from(submitted.is_dispatch());
        let mut kernel = NO_ROW;
        if submitted.kind == OperationKind::KERNEL {
            let span = operation.span();
            kernel = self.count_kernel(submitted, total, span);
            let has_row = self.kernels[kernel as usize].0.has_row;
            self.add_to_stack(operation, Work::Kernel(kernel));
            if let Some(span) = span.filter(|_| self.columns.kernel_times && has_row) {
                self.kernel_times.push(KernelTime { gpu: submitted.gpu, span, kernel });
            }
            if self.columns.shapes && has_row && span.is_some() {
                self.shapes.add(operation, kernel, &self.process);
            }
            if submitted.batch != 0 && self.carries_data(submitted) {
                self.collectives.add(submitted, span.map_or(Progress::Untimed, Progress::Ran), &self.process);
            }
            let caveats = operation.caveats.with(Caveats::BAD_TIMES, span.is_none());
            if caveats != Caveats::NONE && has_row {
                *self.caveats.entry(caveats).or_default() += 1;
            }
        } else if submitted.kind == OperationKind::COPY && self.columns.call_totals {
            *self.call_totals.entry((Rows::Operations(submitted.api), submitted.operation)).or_default() += total;
        }
        if [OperationKind::COPY, OperationKind::FILL].contains(&submitted.kind) {
            self.add_to_stack(operation, Work::Transfer(submitted.operation));
        }
        if submitted.graph_launch != 0 && self.columns.graphs {
            self.graphs.add(operation);
        }
        if self.columns.timeline {
            self.timeline.add(operation, kernel, &self.process);
        }
    }

    pub fn add_range(&mut self, range: &Range) {
        if self.columns.timeline {
            self.timeline.add_range(range);
        }
    }

    /// The stream has ended.
    pub fn finish(&mut self) {
        self.process.rank = self.process.rank.or(self.collectives.rank());
        if self.columns.timeline {
            self.ranges.unclosed(self.timeline.last_time()).for_each(|range| self.timeline.add_range(&range));
            self.timeline.finish(&self.process);
        }
    }

    pub fn add_unfinished(&mut self, submitted: &Submitted) {
        if submitted.is_dispatch() {
            self.completeness.unfinished += 1;
            self.collectives.add(submitted, Progress::Unfinished, &self.process);
            let kernel = self.count_kernel(submitted, Total { unfinished: 1, ..Total::default() }, None);
            if self.columns.timeline {
                self.timeline.add_unfinished(submitted, kernel);
            }
        }
    }

    /// Those of the call whose record has just come. OpenMP's end with their place in the source.
    #[inline]
    pub fn arguments(&self, call: &ApiCall) -> Vec<(&str, Value<'_>)> {
        let mut arguments = self.arguments.of(call, &self.process);
        if let Some(place) = (call.api == Api::OMPT).then(|| self.stacks.place(call.stack)).flatten() {
            let line = place.line.map(|line| ("location", Value::Text(format!("{}:{line}", place.file).into())));
            arguments.extend([("caller", Value::Text(place.function.as_ref().into()))].into_iter().chain(line));
        }
        arguments
    }

    /// The collectives that a kernel carries out.
    #[inline]
    pub fn exchange(&self, kernel: &Submitted) -> Option<Exchange<'_>> {
        (kernel.batch != 0 && self.carries_data(kernel)).then(|| self.collectives.of(kernel, &self.process))?
    }

    /// While a library connects to its peers, HIP fills and copies for it with kernels of its own.
    fn carries_data(&self, kernel: &Submitted) -> bool {
        kernel.is_dispatch() && !self.process.kernel(kernel.kernel).name.starts_with("__amd_rocclr_")
    }

    /// The finished kernels that have rows.
    pub fn listed_kernels(&self) -> impl Iterator<Item = (KernelKey, Total)> {
        self.kernels.iter().copied().filter(|(key, total)| key.has_row && total.calls > 0)
    }

    /// The same, each under the name by which it is known across runs.
    pub fn kernel_totals(&self, basenames: bool) -> impl Iterator<Item = (String, Total)> {
        self.listed_kernels().map(move |(key, total)| (self.kernel_name(key, basenames), total))
    }

    pub fn kernel_name(&self, key: KernelKey, basenames: bool) -> String {
        let name = self.process.kernel_name(self.process.kernel(key.kernel));
        names::labelled(self.process.text(key.label), name, basenames)
    }

    /// The [full title](ProcessInfo::full_title), and a short one.
    pub fn kernel_title(&self, key: KernelKey, basenames: bool) -> names::Title {
        let (label, name) =
            (self.process.text(key.label), names::without_suffix(&self.process.kernel(key.kernel).name));
        let full = self.process.full_title(key.kernel, key.label, basenames);
        let short = if basenames { full.clone() } else { names::labelled(label, &names::compact(name), false) };
        names::Title { full, short }
    }

    /// How many of the kernels that have rows have this caveat.
    pub fn kernels_with(&self, caveat: Caveats) -> u64 {
        self.caveats.iter().filter(|(caveats, _)| caveats.has(caveat)).map(|(_, count)| count).sum()
    }

    /// Only as HIP or CUDA presents it, since the kernels and HSA copies that carry out a copy would count it twice.
    #[inline]
    fn add_to_stack(&mut self, operation: &Operation<'_>, work: Work) {
        let Submitted { api, correlation, .. } = *operation.submitted;
        if self.columns.stacks && self.process.traced.has(Traced::STACKS) && [Api::HIP, Api::CUDA].contains(&api) {
            self.stacks.times.add(correlation, work, operation.duration());
        }
    }

    #[inline]
    fn count_kernel(&mut self, submitted: &Submitted, total: Total, span: Option<Span>) -> u32 {
        let (is_dispatch, has_row) = (submitted.is_dispatch(), self.process.has_kernel_row(submitted));
        let key = KernelKey { kernel: submitted.kernel, label: submitted.label, is_dispatch, has_row };
        let (index, pick, keeps_times) = (self.kernel_index(key), submitted.pick, self.columns.kernel_times);
        match pick {
            Pick::NONE => self.kernels[index as usize].1 += total,
            _ => self.estimate(index, pick.launch(), |it| it.add(pick, total, span.map(Span::length), keeps_times)),
        }
        index
    }

    fn count_launches(&mut self, Launches { kernel, label, count }: Launches) {
        let index = self.kernel_index(KernelKey { kernel, label, is_dispatch: true, has_row: true });
        let count = count.min(Pick(u64::MAX).launch());
        self.estimate(index, count, |sample| sample.count_up_to(count));
    }

    /// A stream that starts in the middle of its run covers a kernel from the first `launch` that it tells of.
    fn estimate(&mut self, index: u32, launch: u64, change: impl FnOnce(&mut Sample)) {
        let first = if self.process.part > 0 { launch } else { 0 };
        let (sample, total) = (
            self.samples.entry(index).or_insert_with(|| Sample::starting_at(first)),
            &mut self.kernels[index as usize].1,
        );
        change(sample);
        let earlier = std::mem::replace(total, sample.total());
        self.completeness.untimed = self.completeness.untimed.wrapping_sub(earlier.untimed).wrapping_add(total.untimed);
    }

    #[inline]
    fn kernel_index(&mut self, key: KernelKey) -> u32 {
        *self.kernel_indices.entry(key).or_insert_with(|| {
            self.kernels.push((key, Total::default()));
            self.kernels.len() as u32 - 1
        })
    }
}
