//! The parts `verdict` and `ranks`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rocprof_explain::{Cause, Explanation, GpuTime, Rule};
use rocprof_page::{cut, first_within};
use rocprof_text::terminal::duration;
use serde_json::{Value, json};

const PLACES: usize = 5;
const FINDINGS: usize = 12;
const KERNELS: usize = 5;
const NOTES: usize = 12;
const LETTERS: usize = 200;

pub fn describe(explanation: &Explanation) -> Value {
    let Explanation { gpus, wall, .. } = explanation;
    let count = gpus.len().max(1) as f64;
    let span = gpus.iter().map(|gpu| gpu.span as f64).sum::<f64>() / count;
    let findings = explanation.findings.iter().take(FINDINGS).map(|finding| {
        json!({
            "rule": finding.rule,
            "saving": finding.saving,
            "place": cut(&finding.place.text, LETTERS),
            "file": finding.place.file.as_deref().map(|file| cut(file, 500)),
            "rank": finding.rank,
            "text": cut(&finding.text, 1000),
            "remedy": cut(&finding.remedy, 1000),
        })
    });
    let kernels = explanation.kernels.iter().take(KERNELS).filter(|kernel| kernel.critical > 0).map(|kernel| {
        let amount = kernel.critical as f64 / count;
        json!({"name": cut(&kernel.short_name, LETTERS), "amount": amount, "share": (amount / span.max(1.0)).min(1.0)})
    });
    let headline = explanation.headline();
    let (headline, start_up) = headline
        .split_at(headline.rfind(" Before that").filter(|_| explanation.range.is_none()).unwrap_or(headline.len()));
    let best = explanation
        .findings
        .first()
        .map(|best| format!("The first change below would save {}.", duration(best.saving as f64)));
    let hang = explanation.waits_at_end().first().map(|wait| cut(wait, 1000).to_owned());
    let lead = [hang, Some(start_up.trim().to_owned()), best, explanation.prediction()];
    let notes = explanation.overhead_note().into_iter().chain(explanation.notes.iter().cloned());
    json!({
        "headline": headline,
        "lead": lead.into_iter().flatten().collect::<Vec<_>>().join(" "),
        "wall": wall,
        "range": explanation.range,
        "span": span,
        "gpus": gpus.len(),
        "causes": causes(gpus, PLACES),
        "findings": findings.collect::<Vec<_>>(),
        "advice": explanation.without_findings(),
        "kernels": kernels.collect::<Vec<_>>(),
        "notes": notes.take(NOTES).map(|note| cut(&note, 1000).to_owned()).collect::<Vec<_>>(),
    })
}

/// The late ranks come first if not all fit in `room` bytes.
pub fn describe_gpus(explanation: &Explanation, room: usize) -> Value {
    let late = explanation.findings.iter().filter(|finding| finding.rule == Rule::LateRank);
    let late: Vec<_> = late.filter_map(|finding| finding.rank).collect();
    let places = if explanation.gpus.len() > 64 { 1 } else { PLACES };
    let describe = |(order, gpu): (usize, &GpuTime)| {
        let process = gpu.rank.map_or_else(|| format!("Process {}", gpu.pid), |rank| format!("Rank {rank}"));
        json!({
            "order": order,
            "name": format!("{process}, GPU {}", gpu.gpu),
            "rank": gpu.rank,
            "product": cut(&gpu.product, 60),
            "span": gpu.span,
            "busy": gpu.budget.busy(),
            "causes": causes(std::slice::from_ref(gpu), places),
        })
    };
    let mut gpus: Vec<_> = explanation.gpus.iter().enumerate().collect();
    gpus.sort_by_key(|(_, gpu)| !gpu.rank.is_some_and(|rank| late.contains(&rank)));
    let mut gpus = first_within(room, gpus.into_iter().map(describe));
    gpus.sort_by_key(|gpu| gpu["order"].as_u64());
    json!({"gpus": gpus, "count": explanation.gpus.len(), "late": late})
}

/// The mean over `gpus` of each cause's time, and of that of its largest places.
fn causes(gpus: &[GpuTime], most_places: usize) -> Vec<Value> {
    let mut causes = BTreeMap::<Cause, (u128, BTreeMap<&str, u128>)>::new();
    for (budget, (cause, &time)) in gpus.iter().flat_map(|gpu| gpu.budget.causes.iter().map(|it| (&gpu.budget, it))) {
        let (total, places) = causes.entry(*cause).or_default();
        *total += u128::from(time);
        for it in budget.places.get(cause).into_iter().flatten() {
            *places.entry(&it.place.text).or_default() += u128::from(it.time);
        }
    }
    let mean = |total: u128| (total / gpus.len() as u128) as u64;
    let describe = |(cause, (total, places)): (Cause, (u128, BTreeMap<&str, u128>))| {
        let mut places = Vec::from_iter(places);
        places.sort_by_key(|&(_, time)| Reverse(time));
        let places = places
            .iter()
            .take(most_places)
            .map(|&(text, time)| json!({"text": cut(text, LETTERS), "amount": mean(time)}));
        json!({"tone": cause, "words": cause.words(), "amount": mean(total), "places": places.collect::<Vec<_>>()})
    };
    causes.into_iter().map(describe).collect()
}
