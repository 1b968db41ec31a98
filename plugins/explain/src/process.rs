//! Explains one process.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_analysis::doubts;
use rocprof_analysis::limit::Limits;
use rocprof_records::{Ending, TextId, Traced, Vendor};
use rocprof_run::{Exchange, NO_ROW, QueueHead, Run, Table, TimedOperation, Work};

use crate::critical_path::CriticalPath;
use crate::membership::{self, Membership};
use crate::model::Model;
use crate::replay::{Change, Gain, Replay};
use crate::rules::{self, Bench, Proposal};
use crate::step::Step;
use crate::threads::side_by_side;
use crate::{Budget, Cause, GpuTime, KernelTime, Options, Place, Unfinished, causes};

/// What [`join`](crate::join) needs of one process. It is small beside the run.
#[derive(Debug, Default)]
pub struct ProcessExplanation {
    pub step: Option<Step>,
    pub(crate) title: String,
    pub(crate) rank: Option<u32>,
    pub(crate) wall: u64,
    pub(crate) overhead: Gain,
    pub(crate) gpus: Vec<GpuTime>,
    pub(crate) critical_path: Budget,
    pub(crate) proposals: Vec<Proposal>,
    pub(crate) has_searched: bool,
    pub(crate) kernels: BTreeMap<String, KernelTime>,
    /// The gain, and how many launches each speed-up applies to.
    pub(crate) what_if: (Gain, Vec<u64>),
    pub(crate) collectives: Vec<Collective>,
    /// The name and place of each kind of collective.
    pub(crate) collective_kinds: Vec<(String, Place)>,
    pub(crate) memberships: Vec<Membership>,
    pub(crate) unfinished: Vec<Unfinished>,
    pub(crate) range_names: Vec<String>,
    pub(crate) notes: Vec<String>,
}

/// A kernel in which every rank takes part, and which ends on all of them at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Collective {
    pub length: u64,
    pub kind: u32,
    pub is_critical: bool,
    /// Its communicator and its number there, if its call was traced.
    pub shared: Option<(u64, u64)>,
}

/// `run` must have been loaded with [`columns`](crate::columns). `progress` is told what share of the work is done.
pub fn explain(run: &Run, options: &Options, mut progress: impl FnMut(f64)) -> ProcessExplanation {
    let (timeline, model) = (&run.timeline, Model::new(run, options.range.as_deref()));
    progress(0.3);
    let rows = collective_rows(&model);
    let mut replay = Replay::new(&model, &rows);
    // Only this thread meets host code, so places are numbered alike every time.
    let (overhead, path) = side_by_side(|| replay.run(&Change::default()), || CriticalPath::find(&model));
    let mut bench = Bench { model: &model, overhead: overhead.clone(), replay };

    let in_scope = || timeline.operations.iter().filter(|operation| model.scope.has_operation(operation));
    let has_calls = in_scope().filter(|operation| operation.has_call).count() * 2 >= in_scope().count();
    // A wait for a kernel that is not in the trace would pass for waste, and counters change every time.
    let is_faithful = !in_scope().any(|operation| operation.follows_unseen || operation.is_serialized);
    let has_searched = has_calls && is_faithful && !timeline.calls.is_empty();
    let (rules, next) = (if has_searched { &rules::OTHERS[..] } else { &rules::OTHERS[..1] }, AtomicUsize::new(0));
    let take_rules = |bench: &mut Bench<'_>| {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        Vec::from_iter(taken.map_while(|index| Some((index, rules.get(index)?(bench, &path)))))
    };
    let there = || {
        let mut bench = Bench { model: &model, overhead, replay: Replay::new(&model, &rows) };
        (what_if(&mut bench, options), kernels(&model, &path), take_rules(&mut bench))
    };
    let here = || {
        let budgets = step_and_gpus(&model);
        progress(0.6);
        let host_code = if has_searched { rules::find_host_code(&mut bench, &path) } else { Vec::new() };
        progress(0.8);
        (budgets, host_code, take_rules(&mut bench))
    };
    let ((what_if, kernels, mut found), ((step, gpus), mut proposals, more)) = side_by_side(there, here);
    found.extend(more);
    found.sort_by_key(|&(index, _)| index);
    proposals.extend(found.into_iter().flat_map(|(_, proposals)| proposals));
    proposals.retain(|proposal| proposal.finding.saving > 0);

    let mut kinds = Table::default();
    let collective = |&row: &u32| {
        let operation = &timeline.operations[row as usize];
        let exchange = exchange(run, operation);
        let shared = exchange.as_ref().and_then(Exchange::shared);
        let what = (timeline.work(operation).kernel, shared.map(|call| call.function));
        let kind = kinds.number(&(what, model.places.of_call(operation.call)));
        let shared = shared.map(|call| (call.communicator.id, call.sequence));
        Collective { length: operation.span.length(), kind, is_critical: path.operations[row as usize], shared }
    };
    let collectives = rows.iter().map(collective).collect();
    let kind = |&((kernel, function), place): &((u32, Option<TextId>), u32)| {
        let name = function.map_or_else(|| short_name(run, kernel), |function| run.process.text(function));
        (name.to_owned(), model.places.describe(place))
    };
    ProcessExplanation {
        step,
        title: run.process.title(),
        rank: run.process.rank,
        wall: if gpus.is_empty() { 0 } else { model.wall() },
        critical_path: path.ledger.budget(),
        has_searched,
        kernels,
        what_if,
        collectives,
        collective_kinds: kinds.values().iter().map(kind).collect(),
        memberships: membership::of(run),
        unfinished: unfinished(&model),
        range_names: model.places.range_names().to_vec(),
        notes: notes(&model, has_calls, is_faithful),
        overhead: bench.overhead,
        proposals,
        gpus,
    }
}

fn step_and_gpus(model: &Model<'_>) -> (Option<Step>, Vec<GpuTime>) {
    let mut step = Step::choose(model);
    let (gpus, entries) = causes::of_each_gpu(model, step.as_ref().map(|step| step.span));
    if let Some(step) = &mut step {
        step.fill(model, entries);
    }
    (step, gpus)
}

fn unfinished(model: &Model<'_>) -> Vec<Unfinished> {
    let (process, places) = (&model.run.process, &model.places);
    let has_exited_cuda = model.costs.vendor == Vendor::NVIDIA && model.run.completeness.ending == Ending::EXITED;
    let describe = |(&(gpu, _), &QueueHead { dispatch, kernel, call, behind })| {
        let (kernel, place) =
            (model.kernel_name(kernel, false), places.describe(places.of_call(call.unwrap_or(NO_ROW))));
        let may_precede_fault = has_exited_cuda && behind > 0;
        Unfinished { pid: process.pid, rank: process.rank, gpu, dispatch, kernel, behind, may_precede_fault, place }
    };
    model.timeline.unfinished.iter().map(describe).collect()
}

fn short_name(run: &Run, kernel: u32) -> &str {
    rocprof_text::basename(&run.process.kernel(run.kernels[kernel as usize].0.kernel).name)
}

/// Those of the first GPU that has any. A send and its receive involve only two ranks, and so are left out.
fn collective_rows(model: &Model<'_>) -> Vec<u32> {
    let (timeline, mut gpu) = (model.timeline, None);
    let is_chosen = |(work, &cause): (&Work, &Cause)| {
        cause == Cause::Collective
            && !short_name(model.run, work.kernel).contains("SendRecv")
            && *gpu.get_or_insert(work.gpu) == work.gpu
    };
    let is_chosen: Vec<_> = timeline.works.values().iter().zip(&model.causes_of_works).map(is_chosen).collect();
    let rows = (0..).zip(&timeline.operations);
    let rows = rows.filter(|(_, it)| is_chosen[it.work as usize] && model.scope.has_operation(it));
    // RCCL has one kernel for everything, so only the calls tell.
    let involves_all = |it: Exchange<'_>| it.calls.iter().any(|call| call.sequence != 0);
    rows.filter(|(_, it)| exchange(model.run, it).is_none_or(involves_all)).map(|(row, _)| row).collect()
}

fn exchange<'a>(run: &'a Run, operation: &TimedOperation) -> Option<Exchange<'a>> {
    run.collectives.in_batch(run.timeline.batch(operation)?, run.timeline.work(operation).gpu, &run.process)
}

fn kernels(model: &Model<'_>, path: &CriticalPath<'_>) -> BTreeMap<String, KernelTime> {
    let timeline = model.timeline;
    let mut totals = vec![(0, 0_u64); path.works.len()];
    for operation in timeline.operations.iter().filter(|operation| model.scope.has_operation(operation)) {
        let (calls, total) = &mut totals[operation.work as usize];
        (*calls, *total) = (*calls + 1, total.saturating_add(operation.span.length()));
    }
    let mut kernels = BTreeMap::<String, KernelTime>::new();
    let limits = if model.run.process.counter_columns.is_empty() { Vec::new() } else { Limits::of_kernels(model.run) };
    for ((work, (calls, total)), &critical) in timeline.works.values().iter().zip(totals).zip(&path.works) {
        if work.kernel != NO_ROW && calls > 0 {
            let [name, short_name] = [false, true].map(|is_short| model.kernel_name(work.kernel, is_short));
            let roofline = limits.get(work.kernel as usize).and_then(|limits| limits.0.first()?.bound.clone());
            kernels.entry(name.clone()).or_default().add(KernelTime {
                name,
                short_name,
                calls,
                total,
                critical,
                roofline,
            });
        }
    }
    kernels
}

impl KernelTime {
    pub(crate) fn add(&mut self, other: Self) {
        let (total, critical) = (self.total.saturating_add(other.total), self.critical.saturating_add(other.critical));
        *self = Self { calls: self.calls + other.calls, total, critical, ..other };
    }
}

fn what_if(bench: &mut Bench<'_>, options: &Options) -> (Gain, Vec<u64>) {
    let Model { run, timeline, scope, .. } = bench.model;
    if options.what_if.is_empty() {
        return Default::default();
    }
    let choose = |work: &Work| {
        let (key, _) = run.kernels.get(work.kernel as usize)?;
        let names = [&*run.process.kernel(key.kernel).name, run.process.text(key.label)];
        options.what_if.iter().position(|it| names.iter().any(|name| !name.is_empty() && it.kernels.is_match(name)))
    };
    let chosen: Vec<_> = timeline.works.values().iter().map(choose).collect();
    let mut launches = vec![0; options.what_if.len()];
    let in_scope = timeline.operations.iter().filter(|operation| scope.has_operation(operation));
    in_scope.filter_map(|operation| chosen[operation.work as usize]).for_each(|index| launches[index] += 1);
    let speed_ups = chosen.iter().map(|index| index.map_or(1.0, |index| options.what_if[index].factor)).collect();
    (bench.replay.run(&Change { speed_ups, ..Change::default() }), launches)
}

fn notes(model: &Model<'_>, has_calls: bool, is_faithful: bool) -> Vec<String> {
    let (traced, is_nvidia) = (model.run.process.traced, model.costs.vendor == Vendor::NVIDIA);
    let (calls, mut notes) = (if is_nvidia { "--cuda-api" } else { "--hip-trace" }, Vec::new());
    let needs = [
        (has_calls, "the program's calls", calls),
        (!has_calls || traced.has(Traced::HIP_ACTIVITY | Traced::CUDA_API), "copies", calls),
        (traced.has(Traced::STACKS), "source lines", "--launch-stacks"),
        (traced.has(Traced::MARKERS), "ranges", "--marker-trace"),
    ];
    let lacks: Vec<_> = needs.iter().filter(|need| !need.0).map(|(_, what, flag)| format!("{what} ({flag})")).collect();
    if !has_calls && traced.has(Traced::STACKS) {
        notes.push("most kernels were not launched through HIP or CUDA, so idle time has no cause".into());
    } else if !lacks.is_empty() {
        notes.push(format!("the capture lacks {}; --explain records all that is needed", lacks.join(", ")));
    }
    if !is_faithful {
        notes.push("to learn what to change, record every kernel, with no filter and no counters".into());
    }
    notes.extend(doubts(model.run));
    notes.extend(model.run.stacks.warnings());
    notes
}
