//! Kernels are shorter than their launches, so the GPU runs out of work however fast the host goes.

use rocprof_run::{NO_ROW, Role};
use rocprof_text::terminal::duration;

use super::proposal::{Bench, Proposal};
use crate::Rule;
use crate::critical_path::CriticalPath;
use crate::dependencies::{Manner, calls_with_operations};
use crate::model::Model;
use crate::replay::Treatment;

/// A graph of fewer launches is not worth making.
const LEAST_LAUNCHES: u32 = 4;

/// Calls with no wait, allocation or host work between them, which one graph could replace.
#[derive(Clone, Copy, Default)]
struct Sequence {
    first_call: u32,
    launches: u32,
    /// Launches that took longer than their operations.
    slow_launches: u32,
    host_time: u64,
    gpu_time: u64,
}

pub fn find(bench: &mut Bench<'_>, _: &CriticalPath<'_>) -> Vec<Proposal> {
    let (sequences, sequence_of_call) = sequences(bench.model);
    let is_bound = |it: &&Sequence| it.launches >= LEAST_LAUNCHES && it.slow_launches * 2 > it.launches;
    let bound = |call: u32| sequences.get(sequence_of_call[call as usize] as usize).filter(is_bound);
    let Some(&(place, _)) = bench.tally_calls(|call| bound(call).is_some()).first() else { return Vec::new() };
    let gain = bench.gain(&bench.treat_calls(|call| match bound(call) {
        Some(sequence) if sequence.first_call == call => Treatment::LaunchesGraph,
        Some(_) => Treatment::InGraph,
        None => Treatment::Kept,
    }));
    let sum = |part: fn(&Sequence) -> u64| sequences.iter().filter(is_bound).map(|it| part(it) as f64).sum::<f64>();
    let launches = sum(|it| it.launches.into());
    let [host, gpu] = [sum(|it| it.host_time), sum(|it| it.gpu_time)].map(|time| duration(time / launches));
    let text = format!(
        "The CPU cannot launch kernels as fast as the GPU finishes them: {launches} launches, here and nearby, take \
         {host} each, and their kernels {gpu}."
    );
    let how = bench.how("torch.cuda.graph", "cudaStreamBeginCapture", "hipStreamBeginCapture");
    let remedy = format!("Record them once as a graph and launch that ({how}), or merge small kernels.");
    vec![bench.propose(Rule::LaunchBound, place, gain, text, remedy)]
}

/// Also returns the index of each call's sequence, or [`NO_ROW`].
fn sequences(model: &Model<'_>) -> (Vec<Sequence>, Vec<u32>) {
    let Model { timeline, costs, .. } = model;
    let (mut sequences, mut of_call) = (Vec::<Sequence>::new(), vec![NO_ROW; timeline.calls.len()]);
    for (index, rows) in calls_with_operations(timeline) {
        let call = &timeline.calls[index];
        let role = timeline.site(call).role;
        let fits = matches!(role, Role::Launch | Role::AsyncCopy | Role::RecordEvent | Role::WaitEvent | Role::Query)
            || matches!(role, Role::Other | Role::Bookkeeping) && call.span.length() < costs.least_host_work;
        if !(fits && model.scope.calls[index] && model.dependencies.manners[index] == Manner::Returns) {
            continue;
        }
        let gap = model.gap_before(call)[0].length();
        let open =
            of_call.get(call.previous as usize).copied().filter(|&it| it != NO_ROW && gap < costs.least_host_work);
        if open.is_none() && rows.is_empty() {
            continue;
        }
        of_call[index] = open.unwrap_or_else(|| {
            sequences.push(Sequence { first_call: index as u32, ..Sequence::default() });
            sequences.len() as u32 - 1
        });
        let host_time = open.map_or(0, |_| gap) + call.span.length().saturating_sub(costs.launch_overhead);
        let gpu_time = timeline.operations[rows.clone()].iter().fold(0, |sum, it| it.span.length().saturating_add(sum));
        let sequence = &mut sequences[of_call[index] as usize];
        sequence.launches += u32::from(!rows.is_empty());
        sequence.slow_launches += u32::from(!rows.is_empty() && gpu_time < host_time);
        sequence.host_time = sequence.host_time.saturating_add(host_time);
        sequence.gpu_time = sequence.gpu_time.saturating_add(gpu_time);
    }
    (sequences, of_call)
}
