//! A wait inside a loop drains the GPU's queue.

use std::cmp::Reverse;

use rocprof_records::Direction;
use rocprof_run::{NO_ROW, Role};

use super::pageable_copy;
use super::proposal::{Bench, LOOP, MOST_PLACES, Proposal};
use crate::Rule;
use crate::critical_path::CriticalPath;
use crate::dependencies::Manner;
use crate::model::Model;
use crate::replay::Treatment;

pub fn find(bench: &mut Bench<'_>, path: &CriticalPath<'_>) -> Vec<Proposal> {
    let model = bench.model;
    if path.waits.is_empty() {
        return Vec::new();
    }
    let role = |call: u32| model.timeline.site(&model.timeline.calls[call as usize]).role;
    // Those that free memory or copy pageable memory wait too, but have rules of their own.
    let is_pageable = pageable_copy::calls(model);
    let waits = |call: u32| {
        matches!(model.dependencies.manners[call as usize], Manner::Waits | Manner::Blocks)
            && role(call) != Role::Free
            && !is_pageable[call as usize]
    };
    let mut places = bench.tally_calls(waits);
    places.retain(|(_, tally)| tally.count >= LOOP);
    places.sort_by_key(|(place, _)| Reverse(path.waits.get(place)));
    places.truncate(MOST_PLACES);

    let gain_without = |bench: &mut Bench<'_>, places: &[u32]| {
        bench.gain(&bench.treat_calls(|call| match role(call) {
            _ if !(waits(call) && places.contains(&model.places.of_call(call))) => Treatment::Kept,
            Role::Copy | Role::AsyncCopy => Treatment::Unblocked,
            _ => Treatment::Removed,
        }))
    };
    let mut gains: Vec<_> = places.iter().map(|&(place, _)| gain_without(bench, &[place])).collect();
    // Where one wait follows another, removing either gains next to nothing. They are then one finding.
    let all: Vec<_> = places.iter().map(|&(place, _)| place).collect();
    let together = (all.len() > 1).then(|| gain_without(bench, &all));
    let mut others = String::new();
    if let Some(together) = together.filter(|together| gains.iter().all(|gain| gain.total < together.total / 3)) {
        places.sort_by_key(|(_, tally)| Reverse(tally.time));
        let names: Vec<_> = places[1..].iter().map(|&(place, _)| model.places.describe(place).text).collect();
        (gains, others) = (vec![together], format!(" The waits at {} must go too.", names.join(" and ")));
    }

    let example = if bench.is_pytorch() { " In PyTorch, .item(), .cpu() and print all wait." } else { "" };
    let proposals = places.into_iter().zip(gains).map(|((place, tally), gain)| {
        // PyTorch reads a value with a copy and then a wait, and ggml waits several times in a row. Each is one stop.
        let is_here = |call: u32| model.places.of_call(call) == place && call != NO_ROW && waits(call);
        let completes = |call: u32, previous: u32| {
            is_here(previous) && (role(previous) != role(call) || role(call) == Role::Synchronize)
        };
        let stops = bench.tally_calls(|it| is_here(it) && !completes(it, model.timeline.calls[it as usize].previous));
        let (function, count) = (model.function(tally.longest.1), stops.first().map_or(1, |(_, stops)| stops.count));
        let text = format!(
            "The CPU stops here {count} times until the GPU has finished ({function}), and the GPU then has nothing \
             to do.{}",
            if others.is_empty() { example } else { &others }
        );
        let for_uploads = bench.tally_calls(|it| is_here(it) && waits_for_upload(model, it));
        let remedy = match for_uploads.first() {
            Some((_, uploads)) if uploads.count * 2 > count => {
                "Most of these wait for a copy to the GPU. Join those copies into one, or wait only after the last."
            }
            _ => "Unless the result is needed right there, wait less often, or later.",
        };
        bench.propose(Rule::FrequentSync, place, gain, text, remedy.into())
    });
    proposals.collect()
}

/// Such a wait has no result that the program could need.
fn waits_for_upload(model: &Model<'_>, call: u32) -> bool {
    let timeline = model.timeline;
    let awaited = model.dependencies.of_calls.of(call as usize).iter().map(|&row| &timeline.operations[row as usize]);
    awaited.max_by_key(|it| it.span.end).is_some_and(|last| timeline.work(last).direction == Direction::HOST_TO_DEVICE)
}
