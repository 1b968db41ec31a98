//! A kernel on the critical path, with evidence from occupancy or the roofline that it could be faster.

use std::cmp::Reverse;

use rocprof_analysis::limit::{Cap, Limit, Limits};
use rocprof_run::Work;
use rocprof_text::terminal::shorten;

use super::proposal::{Bench, MOST_PLACES, Proposal};
use crate::critical_path::CriticalPath;
use crate::places::NOWHERE;
use crate::replay::Change;
use crate::{Cause, Rule};

/// Whoever launches a single wave means it: the kernel waits, or does one small thing in order.
const SERIAL_THREADS: u32 = 64;
/// A limit is an estimate, so less than this is no evidence.
const LEAST_SPEED_UP: f64 = 1.2;
/// rocBLAS's names run to 600 letters, and would leave no room for the evidence.
const NAME_LETTERS: usize = 48;

pub fn find(bench: &mut Bench<'_>, path: &CriticalPath<'_>) -> Vec<Proposal> {
    let (model, works) = (bench.model, bench.model.timeline.works.values());
    let mut limits = Limits::of_kernels(model.run);
    let is_serial = |limit: &&mut Limit| limit.workgroups == Some(1) && limit.workgroup_size <= SERIAL_THREADS;
    limits.iter_mut().flat_map(|it| &mut it.0).filter(is_serial).for_each(|limit| limit.speed_up = 1.0);
    let mut critical = vec![0; limits.len()];
    for ((work, time), &cause) in works.iter().zip(&path.works).zip(&model.causes_of_works) {
        if cause == Cause::Compute {
            critical[work.kernel as usize] += time;
        }
    }
    let at_best = |kernel: usize| (critical[kernel] as f64 * (1.0 - 1.0 / limits[kernel].speed_up())) as u64;
    let is_worth_it = |&it: &usize| limits[it].speed_up() >= LEAST_SPEED_UP && at_best(it) > model.wall() / 100;
    let mut kernels: Vec<_> = (0..limits.len()).filter(is_worth_it).collect();
    kernels.sort_by_key(|&kernel| Reverse(at_best(kernel)));

    let propose = |kernel: usize| {
        let (speed_up, limit) = (limits[kernel].speed_up(), limits[kernel].0.iter().find(|it| it.speed_up > 1.0)?);
        let is_it = |work: &Work| work.kernel as usize == kernel;
        let speed_ups = works.iter().map(|work| if is_it(work) { speed_up } else { 1.0 }).collect();
        let gain = bench.gain(&Change { speed_ups, ..Change::default() });
        let launches = model.timeline.operations.iter().filter(|it| is_it(model.timeline.work(it)));
        let longest = launches.filter(|it| it.has_call).max_by_key(|it| it.span.length());
        let place = longest.map_or(NOWHERE, |launch| model.places.of_call(launch.call));
        let name = shorten(&model.kernel_name(kernel as u32, true), NAME_LETTERS);
        let text = format!("The kernel {name} leaves much of the GPU unused: {}.", limit.evidence);
        let stack = longest.map_or(0, |launch| model.places.stack(launch.call));
        let is_librarys = limit.occupancy.cap == Cap::Grid && model.run.stacks.is_librarys_call(stack);
        let or_else = if is_librarys { ", or give the library that launches it a larger batch" } else { "" };
        let remedy =
            format!("{}{or_else}. It could then be up to {speed_up:.1} times as fast.", limit.remedy.as_ref()?);
        let mut proposal = bench.propose(Rule::SlowKernel, place, gain, text, remedy);
        proposal.finding.kernel = Some(model.kernel_name(kernel as u32, false));
        Some(proposal)
    };
    kernels.into_iter().take(MOST_PLACES).filter_map(propose).collect()
}
