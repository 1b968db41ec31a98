//! Joins the explanations of a job's processes.

mod hangs;
mod late_ranks;
mod lockstep;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use lockstep::Lockstep;
use rocprof_text::terminal::shorten;

use crate::process::ProcessExplanation;
use crate::replay::Gain;
use crate::{Explanation, Finding, KernelTime, Options, Rule, WhatIf};

const TOP_KERNELS: usize = 20;
/// Savings that differ by less than one part in this many are equal, as far as a replay can tell.
const TIE: u64 = 20;
const OUT_OF_STEP: &str =
    "the ranks ran different collectives, so a saving on one rank may only make it wait longer for the others";

/// Fails if `options` name a range or kernels that no process has.
pub fn join(mut processes: Vec<ProcessExplanation>, options: &Options) -> Result<Explanation, String> {
    check_range(&processes, options)?;
    let hangs = hangs::find(&processes);
    let mut unfinished = Vec::from_iter(processes.iter_mut().flat_map(|process| process.unfinished.drain(..)));
    unfinished.sort_by_key(|kernel| (kernel.rank, kernel.pid, kernel.dispatch));
    // Launchers and data loaders have captures too.
    if processes.iter().any(|process| !process.gpus.is_empty()) {
        processes.retain(|process| !process.gpus.is_empty());
    }
    processes.sort_by_key(|process| process.rank);
    let mut notes = notes(&processes);
    let lockstep = Lockstep::new(&processes).unwrap_or_else(|why| {
        let are_matched = processes.iter().flat_map(|it| &it.collectives).all(|it| it.shared.is_some());
        notes.push(if are_matched { OUT_OF_STEP } else { why }.into());
        None
    });
    let Some(longest) = processes.iter().max_by_key(|process| process.wall) else { return Ok(Explanation::default()) };
    let wall = longest.wall;
    let wall_after = |gain: fn(&ProcessExplanation) -> &Gain| {
        let less = |wall: u64, gain: i64| wall.saturating_add_signed(gain.saturating_neg());
        match &lockstep {
            Some(ranks) => less(wall, ranks.gain(&processes.iter().map(|it| Some(gain(it))).collect::<Vec<_>>())),
            None => processes.iter().map(|process| less(process.wall, gain(process).total)).max().unwrap_or(0),
        }
    };
    let what_if = what_if(&processes, options, wall, wall_after(|process| &process.what_if.0))?;
    let mut findings = findings(&processes, lockstep.as_ref());
    findings.retain(|finding| finding.saving >= wall.div_ceil(100));
    rank(&mut findings);
    Ok(Explanation {
        wall,
        overhead: wall.saturating_sub(wall_after(|process| &process.overhead)),
        range: options.range.clone(),
        gpus: processes.iter().flat_map(|process| process.gpus.clone()).collect(),
        hangs,
        unfinished,
        findings,
        has_searched: processes.iter().all(|process| process.has_searched),
        critical_path: longest.critical_path.clone(),
        kernels: kernels(&processes),
        what_if,
        notes,
    })
}

fn check_range(processes: &[ProcessExplanation], options: &Options) -> Result<(), String> {
    let Some(name) = options.range.as_ref().filter(|_| processes.iter().all(|process| process.wall == 0)) else {
        return Ok(());
    };
    let names: BTreeSet<_> = processes.iter().flat_map(|process| &process.range_names).collect();
    if names.contains(name) {
        return Ok(());
    }
    let listed: Vec<_> = names.iter().take(12).map(|name| format!("'{}'", shorten(name, 40))).collect();
    let hint = match names.len() - listed.len() {
        _ if names.is_empty() => "the capture has none; mark them with ROCTx or NVTX, and record with --explain".into(),
        0 => format!("there are {}", listed.join(", ")),
        more => format!("there are {} and {more} more", listed.join(", ")),
    };
    Err(format!("no range is called '{}': {hint}", shorten(name, 100)))
}

fn what_if(
    processes: &[ProcessExplanation],
    options: &Options,
    measured: u64,
    predicted: u64,
) -> Result<Option<WhatIf>, String> {
    let (mut kernels, mut changes) = (0, Vec::new());
    for (index, speed_up) in options.what_if.iter().enumerate() {
        let launches: u64 = processes.iter().map(|process| process.what_if.1[index]).sum();
        if launches == 0 {
            let pattern = shorten(speed_up.kernels.as_str(), 100);
            let left = if index > 0 { " that no earlier --what-if takes" } else { "" };
            return Err(format!("--what-if: '{pattern}' matches no kernel{left}; `rocprof-rs report` lists them"));
        }
        kernels += launches;
        changes.push(format!("{}={}x", speed_up.kernels, speed_up.factor));
    }
    Ok((kernels > 0).then(|| WhatIf { change: changes.join(", "), kernels, measured, predicted }))
}

/// Ranks run the same program, so a fault at one place is mended on all of them at once.
fn findings(processes: &[ProcessExplanation], lockstep: Option<&Lockstep<'_>>) -> Vec<Finding> {
    let mut by_place = BTreeMap::<_, (&Finding, Vec<Option<&Gain>>)>::new();
    for (index, process) in processes.iter().enumerate() {
        for proposal in &process.proposals {
            let finding = &proposal.finding;
            let key = (finding.rule, &finding.place, &finding.kernel, proposal.is_one_off);
            let (largest, gains) = by_place.entry(key).or_insert_with(|| (finding, vec![None; processes.len()]));
            *largest = std::cmp::max_by_key(*largest, finding, |finding| finding.saving);
            gains[index] = Some(&proposal.gain);
        }
    }
    let join = |(largest, gains): (&Finding, Vec<Option<&Gain>>)| {
        let saving = lockstep.map_or(largest.saving, |ranks| (ranks.gain(&gains).max(0) as u64).min(largest.saving));
        let sharers = gains.iter().flatten().filter(|gain| gain.total as f64 * 2.0 > largest.saving as f64).count();
        Finding { saving, rank: largest.rank.filter(|_| sharers <= 1), ..largest.clone() }
    };
    by_place.into_values().map(join).chain(late_ranks::find(processes, lockstep.map(|it| it.count))).collect()
}

/// Two remedies often remove the same idle time. A wait may be needed and a late rank says which rank to look at, so
/// in a tie the order of the rules decides, and the later one is given no more than the earlier.
fn rank(findings: &mut [Finding]) {
    findings.sort_by_key(|finding| (Reverse(finding.saving), finding.rule));
    for next in 1..findings.len() {
        let (before, after) = (&findings[next - 1], &findings[next]);
        let yields = before.rule == Rule::FrequentSync || after.rule == Rule::LateRank;
        if yields && after.rule < before.rule && before.saving - after.saving <= before.saving / TIE {
            findings[next - 1].saving = findings[next].saving;
            findings.swap(next - 1, next);
        }
    }
}

fn kernels(processes: &[ProcessExplanation]) -> Vec<KernelTime> {
    let mut by_name = BTreeMap::<&str, KernelTime>::new();
    for (name, kernel) in processes.iter().flat_map(|process| &process.kernels) {
        by_name.entry(name).or_default().add(kernel.clone());
    }
    let mut kernels: Vec<_> = by_name.into_values().collect();
    kernels.sort_by_key(|kernel| Reverse((kernel.critical, kernel.total)));
    kernels.truncate(TOP_KERNELS);
    kernels
}

/// A note that not every process has names the first that does.
fn notes(processes: &[ProcessExplanation]) -> Vec<String> {
    let mut by_note = BTreeMap::<&str, (usize, &str, usize)>::new();
    for (process, note) in processes.iter().flat_map(|it| it.notes.iter().map(move |note| (it, note))) {
        let order = by_note.len();
        by_note.entry(note).or_insert((order, &process.title, 0)).2 += 1;
    }
    let mut notes: Vec<_> = by_note.into_iter().collect();
    notes.sort_by_key(|&(_, (order, ..))| order);
    let describe = |(note, (_, first, count)): (&str, (usize, &str, usize))| match count {
        _ if count == processes.len() => note.to_owned(),
        1 => format!("{first}: {note}"),
        _ => format!("{first} and {} more: {note}", count - 1),
    };
    notes.into_iter().map(describe).collect()
}
