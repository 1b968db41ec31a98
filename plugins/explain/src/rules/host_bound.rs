//! The GPU waits for the program's own code, such as a data loader.

use std::collections::BTreeMap;

use super::proposal::{Bench, LOOP, MOST_PLACES, Proposal, Tally};
use crate::critical_path::CriticalPath;
use crate::dependencies::calls_with_operations;
use crate::model::Model;
use crate::replay::Change;
use crate::{Cause, Rule};

/// The first pass of a loop is like the others if it takes at most this many times as long.
const FIRST_PASS_FACTOR: u64 = 3;

/// Host code at one place, between two calls.
#[derive(Clone, Copy)]
struct Stretch {
    place: u32,
    next_call: u32,
    time: u64,
    /// The next call or its kernel is the first of its kind. Libraries set themselves up just before such calls.
    is_first: bool,
}

pub fn find(bench: &mut Bench<'_>, path: &CriticalPath<'_>) -> Vec<Proposal> {
    let wall = bench.model.wall();
    let places = path.ledger.places(Cause::HostCode).into_iter().take_while(|&(_, time)| time >= wall / 100);
    let places: Vec<_> = places.map(|(place, _)| place).collect();
    let (mut by_place, mut once, mut proposals) = (stretches(bench.model, &places), Vec::new(), Vec::new());
    for mut stretches in places.iter().filter_map(|place| by_place.remove(place)) {
        // A compiler that runs once among brief steps is set-up too, though the call after it is not new.
        let total = tally(&stretches).time;
        stretches.iter_mut().for_each(|it| it.is_first |= it.time / FIRST_PASS_FACTOR > total - it.time);
        let later = tally(stretches.iter().filter(|stretch| !stretch.is_first));
        let longest_first = if later.count + 1 >= LOOP { later.time / later.count * FIRST_PASS_FACTOR } else { 0 };
        once.extend(stretches.extract_if(.., |it| longest_first == 0 || it.is_first && it.time > longest_first));
        if !stretches.is_empty() && proposals.len() < MOST_PLACES {
            proposals.push(repeated(bench, &stretches));
        }
    }
    // A lone pause is as likely the operating system's doing, unless it is long.
    once.sort_by_key(|stretch| stretch.next_call);
    proposals.extend((tally(&once).time > wall / 10).then(|| one_off(bench, &once)));
    proposals
}

fn stretches(model: &Model<'_>, places: &[u32]) -> BTreeMap<u32, Vec<Stretch>> {
    let (timeline, mut stretches) = (model.timeline, BTreeMap::from_iter(places.iter().map(|&it| (it, Vec::new()))));
    let (mut sites, mut works) = (vec![true; timeline.sites.values().len()], vec![true; model.causes_of_works.len()]);
    for (index, rows) in calls_with_operations(timeline).take_while(|_| !places.is_empty()) {
        let (call, next_call) = (&timeline.calls[index], index as u32);
        let is_new_work =
            timeline.operations[rows].first().is_some_and(|it| std::mem::take(&mut works[it.work as usize]));
        let (is_first, [gap, _]) =
            (std::mem::take(&mut sites[call.site as usize]) || is_new_work, model.gap_before(call));
        if gap.length() >= model.costs.least_host_work {
            model.places.of_host_code(next_call, gap, |place, part| {
                if let (Some(stretches), time @ 1..) = (stretches.get_mut(&place), model.scope.host.overlap(part)) {
                    stretches.push(Stretch { place, next_call, time, is_first });
                }
            });
        }
    }
    stretches
}

fn tally<'a>(stretches: impl IntoIterator<Item = &'a Stretch>) -> Tally {
    let mut tally = Tally::default();
    stretches.into_iter().for_each(|stretch| tally.add(stretch.next_call, stretch.time));
    tally
}

fn without(stretches: &[Stretch]) -> Change {
    Change {
        moved_code: stretches.iter().map(|stretch| (stretch.next_call, stretch.time)).collect(),
        ..Change::default()
    }
}

fn repeated(bench: &mut Bench<'_>, stretches: &[Stretch]) -> Proposal {
    let (model, tally, gain) = (bench.model, tally(stretches), bench.gain(&without(stretches)));
    let between = between(model, stretches[stretches.len() / 2].next_call).unwrap_or_default();
    let text = format!("The GPU waits for the program's own code{between}. That runs {}.", tally.often());
    let rest = (model.wall() as i64 - bench.overhead.total - gain.total).max(1) as u64;
    let threads = match tally.time.div_ceil(rest) {
        ..=1 => "another thread".to_owned(),
        threads @ ..=64 => format!("{threads} other threads"),
        _ => "other threads".to_owned(),
    };
    let how = if bench.is_pytorch() { " (in PyTorch: num_workers)" } else { "" };
    let remedy = format!("Speed it up, or run it ahead of time on {threads}{how}.");
    bench.propose(Rule::HostBound, stretches[0].place, gain, text, remedy)
}

fn one_off(bench: &mut Bench<'_>, stretches: &[Stretch]) -> Proposal {
    let (tally, gain) = (tally(stretches), bench.gain(&without(stretches)));
    let place = stretches.iter().max_by_key(|stretch| stretch.time).map_or(0, |stretch| stretch.place);
    let longest = rocprof_text::terminal::duration(tally.longest.0 as f64);
    let between = between(bench.model, tally.longest.1).unwrap_or_default();
    let mut text = format!("The GPU waits {longest} for code that runs only once{between}.");
    if tally.count > 1 {
        text += &format!(" The saving includes {} shorter waits of that kind.", tally.count - 1);
    }
    let remedy = "If that is warm-up, longer runs will not mind (--range leaves it out). If not, make it faster.";
    Proposal { is_one_off: true, ..bench.propose(Rule::HostBound, place, gain, text, remedy.into()) }
}

/// The callers of `call` and of the call before, between which the code lies.
fn between(model: &Model<'_>, call: u32) -> Option<String> {
    let places = &model.places;
    let next = places.caller(places.with_stack_from(call))?;
    Some(match places.with_stack_before(call).and_then(|previous| places.caller(previous)) {
        Some(previous) if previous == next => format!(", between two calls from {next}"),
        Some(previous) => format!(", after {previous} and before {next}"),
        None => format!(", before {next}"),
    })
}
