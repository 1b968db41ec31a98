//! An explanation in words, on one screen.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rocprof_text::terminal::{duration, escape, shorten};

use crate::{Cause, Explanation, Finding, GpuTime, KernelTime, Rule, Unfinished};

const WIDTH: usize = 100;
const SHOWN_CAUSES: usize = 5;
const SHOWN_FINDINGS: usize = 3;
const SHOWN_HANGS: usize = 3;
const SHOWN_NOTES: usize = 4;
/// Past this share of the wall time, the verdict says how much of it is the profiler's.
const LARGE_OVERHEAD: f64 = 0.05;

impl Explanation {
    /// The verdict's first sentences.
    pub fn headline(&self) -> String {
        if self.gpus.is_empty() {
            let more = if self.hangs.is_empty() && self.unfinished.is_empty() { "" } else { " more" };
            return format!("The GPU ran nothing that was recorded, so there is nothing{more} to explain.");
        }
        let busy = percent(self.gpus.iter().map(|gpu| gpu.budget.busy() as f64).sum(), self.gpu_time());
        let who = match self.gpus.len() {
            1 => format!("The GPU was busy for {busy}"),
            count => format!("On average, the {count} GPUs were busy for {busy}"),
        };
        let waiting = if self.is_mostly_waiting() { ", mostly waiting for a late rank" } else { "" };
        let start_up = self.gpus.iter().map(|gpu| gpu.start_up).min().filter(|&start_up| start_up > 0);
        let start_up = start_up.map(|it| format!(" Before that, start-up took {}.", time(it))).unwrap_or_default();
        match &self.range {
            Some(range) => format!("{who} of the {} spent in '{}'{waiting}.", time(self.wall), shorten(range, 30)),
            None => format!("{who} of this run's {}{waiting}.{start_up}", time(self.wall)),
        }
    }

    /// A GPU that waits in a collective counts as busy, which would mislead if that is most of what it does.
    fn is_mostly_waiting(&self) -> bool {
        let total = |time: fn(&GpuTime) -> u64| self.gpus.iter().map(|gpu| time(gpu) as f64).sum::<f64>();
        let in_collectives = total(|gpu| gpu.budget.causes.get(&Cause::Collective).copied().unwrap_or(0));
        let late = self.findings.iter().filter(|it| it.rule == Rule::LateRank).map(|it| it.saving as f64).sum::<f64>();
        2.0 * in_collectives.min(late * (self.gpus.len() - 1) as f64) > total(|gpu| gpu.budget.busy())
    }

    pub fn to_text(&self) -> String {
        let mut lines = self.ending();
        lines.extend(wrap(&self.headline(), "", "", 2));
        if !self.gpus.is_empty() {
            lines.extend(["".into(), "Where the time went".into()]);
            lines.extend(self.causes());
            lines.extend(self.advice());
            lines.extend(self.top_kernels());
        }
        let remarks = self.remarks();
        lines.extend((!remarks.is_empty()).then(String::new));
        lines.extend(remarks);
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    /// What the run was waiting for when its captures ended. A collective's account covers its kernels.
    pub fn waits_at_end(&self) -> Vec<String> {
        match &self.hangs[..] {
            [] => self.unfinished.iter().map(describe_unfinished).collect(),
            hangs => hangs.iter().map(|hang| hang.text.clone()).collect(),
        }
    }

    /// A hang comes before all else.
    fn ending(&self) -> Vec<String> {
        let (heading, others) = match (&self.hangs[..], &self.unfinished[..]) {
            ([], []) => return Vec::new(),
            ([], _) => ("The capture ends before these kernels did", "queues"),
            _ => ("The run ended with ranks waiting in a collective", "communicators"),
        };
        let (waits, mut lines) = (self.waits_at_end(), vec![heading.to_owned()]);
        lines.extend(waits.iter().take(SHOWN_HANGS).flat_map(|wait| wrap(wait, "  ", "  ", 5)));
        if let more @ 1.. = waits.len().saturating_sub(SHOWN_HANGS) {
            lines.push(format!("  {more} more {others}: see --json."));
        }
        lines.push(String::new());
        lines
    }

    fn gpu_time(&self) -> f64 {
        self.gpus.iter().map(|gpu| gpu.span as f64).sum()
    }

    fn is_busy(&self) -> bool {
        self.gpus.iter().map(|gpu| gpu.budget.busy() as f64).sum::<f64>() >= 0.8 * self.gpu_time()
    }

    /// Those of all GPUs together, each with its largest place.
    fn causes(&self) -> Vec<String> {
        let (mut causes, mut places) = (BTreeMap::<Cause, u128>::new(), BTreeMap::<(Cause, &str), u128>::new());
        for budget in self.gpus.iter().map(|gpu| &gpu.budget) {
            budget.causes.iter().for_each(|(&cause, &time)| *causes.entry(cause).or_default() += u128::from(time));
            for (&cause, it) in budget.places.iter().flat_map(|(cause, all)| all.iter().map(move |it| (cause, it))) {
                *places.entry((cause, &it.place.text)).or_default() += u128::from(it.time);
            }
        }
        let mut causes: Vec<_> = causes.into_iter().collect();
        causes.sort_by_key(|&(_, time)| Reverse(time));
        let shown =
            causes.iter().take(SHOWN_CAUSES).filter(|&&(_, time)| time as f64 >= self.gpu_time() / 100.0).count();
        let row = |total: u128, words: &str, place: &str| {
            let (share, mean) =
                (percent(total as f64, self.gpu_time()), duration(total as f64 / self.gpus.len() as f64));
            format!("{share:>6} {mean:>10}  {words:<41} {place}")
        };
        let of_cause = |&(cause, total): &(Cause, u128)| {
            let largest = places.iter().filter(|((own, _), _)| *own == cause).max_by_key(|(_, time)| **time);
            // A place with a small part of the time would pass for the whole.
            let place = largest.filter(|(_, time)| **time * 3 >= total).map_or("", |((_, place), _)| place);
            row(total, cause.words(), &keep_end(place, WIDTH - 61))
        };
        let rest: u128 = causes[shown..].iter().map(|(_, time)| time).sum();
        let rest = (rest as f64 >= self.gpu_time() / 200.0 && rest > 0).then(|| row(rest, "all else", ""));
        causes[..shown].iter().map(of_cause).chain(rest).collect()
    }

    /// What to say if there are no findings.
    pub fn without_findings(&self) -> &'static str {
        // Idle time with no remedy is no clean bill of health.
        match (self.has_searched, self.is_busy()) {
            (false, _) => "This capture cannot say what to change.",
            _ if !self.hangs.is_empty() => "Nothing else on the host would save 1% by itself.",
            (true, false) => "There is nothing to fix on the host that would save 1% by itself.",
            (true, true) => "There is nothing to fix on the host: only faster kernels would shorten this run.",
        }
    }

    fn advice(&self) -> Vec<String> {
        let heading = match self.findings.len() {
            0 => self.without_findings(),
            1 => "What to change",
            _ => "What to change (each saving is for that change alone)",
        };
        let mut lines = vec![String::new(), heading.into()];
        for (number, finding) in (1..).zip(self.findings.iter().take(SHOWN_FINDINGS)) {
            lines.extend(self.finding(number, finding));
        }
        if let more @ 1.. = self.findings.len().saturating_sub(SHOWN_FINDINGS) {
            lines.push(format!("  {more} more with smaller savings: see --json."));
        }
        lines
    }

    fn finding(&self, number: usize, finding: &Finding) -> Vec<String> {
        let (saving, share) = (time(finding.saving), percent(finding.saving as f64, self.wall as f64));
        let rank = finding.rank.map(|rank| format!(" on rank {rank}")).unwrap_or_default();
        let mut title = format!("  {number}. Save {saving} ({share}){rank}");
        if !finding.place.text.is_empty() {
            title += &format!(" at {}", keep_end(&finding.place.text, WIDTH - 4 - title.len()));
        }
        let indent = "     ";
        [vec![title], wrap(&finding.text, indent, indent, 2), wrap(&finding.remedy, indent, indent, 2)].concat()
    }

    /// They take the room that findings leave, and some even so if they are most of the run.
    fn top_kernels(&self) -> Vec<String> {
        // Counting keeps the host on the critical path, so counted kernels go by their own time, whatever its share.
        let is_counted = self.kernels.iter().any(|kernel| kernel.roofline.is_some());
        let time_of = |kernel: &KernelTime| (if is_counted { kernel.total } else { kernel.critical }) as f64;
        let whole = self.gpu_time().max(self.kernels.iter().map(time_of).sum());
        let room = [5, 3, 2].get(self.findings.len()).copied().unwrap_or(if self.is_busy() { 2 } else { 0 });
        let mut kernels = Vec::from_iter(self.kernels.iter().filter(|it| is_counted || time_of(it) >= whole / 100.0));
        kernels.sort_by(|a, b| time_of(b).total_cmp(&time_of(a)));
        let heading = if is_counted { "ran longest" } else { "the run waits for longest" };
        let mut lines = vec![String::new(), format!("The kernels that {heading}")];
        for kernel in kernels.into_iter().take(room) {
            let (share, mean) = (percent(time_of(kernel), whole), duration(time_of(kernel) / self.gpus.len() as f64));
            let roofline = kernel.roofline.as_ref().map(|roofline| format!(": {roofline}")).unwrap_or_default();
            let name = shorten(&kernel.short_name, (WIDTH - 19).saturating_sub(roofline.len()).max(12));
            lines.push(format!("{share:>6} {mean:>10}  {name}{roofline}"));
        }
        if lines.len() > 2 { lines } else { Vec::new() }
    }

    /// The answer to `--what-if`.
    pub fn prediction(&self) -> Option<String> {
        let what_if = self.what_if.as_ref()?;
        let (change, predicted) = (shorten(&what_if.change, 40), time(what_if.predicted));
        let unprofiled = what_if.measured - self.overhead;
        let speed = unprofiled as f64 / what_if.predicted.max(1) as f64;
        Some(format!(
            "With {change} ({} launches), it would take {predicted} instead of {}: {speed:.2} times as fast.",
            what_if.kernels,
            time(unprofiled)
        ))
    }

    /// What to say if much of the time is the profiler's.
    pub fn overhead_note(&self) -> Option<String> {
        let (overhead, share) = (time(self.overhead), percent(self.overhead as f64, self.wall as f64));
        let is_large = self.overhead as f64 > LARGE_OVERHEAD * self.wall as f64;
        is_large.then(|| format!("profiling itself added about {overhead} ({share}). Predictions leave that out."))
    }

    fn remarks(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.prediction().iter().flat_map(|text| wrap(text, "", "", 2)).collect();
        lines.extend(self.overhead_note().map(|note| format!("Note: {note}")));
        lines.extend(self.notes.iter().take(SHOWN_NOTES).flat_map(|note| wrap(note, "Note: ", "      ", 2)));
        if let more @ 1.. = self.notes.len().saturating_sub(SHOWN_NOTES) {
            lines.push(format!("{more} more notes: see --json."));
        }
        lines
    }
}

fn describe_unfinished(Unfinished { rank, gpu, kernel, behind, may_precede_fault, place, .. }: &Unfinished) -> String {
    let name = rocprof_run::names::compact(kernel);
    let rank = rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default();
    let place = if place.text.is_empty() { String::new() } else { format!(" It was launched at {}.", place.text) };
    let fault = if *may_precede_fault { " Or it did finish, and one of those faulted." } else { "" };
    format!("{} had not finished on GPU {gpu}{rank}, with {behind} behind it.{place}{fault}", shorten(&name, WIDTH))
}

fn time(nanoseconds: u64) -> String {
    duration(nanoseconds as f64)
}

fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", 100.0 * part / whole.max(1.0))
}

/// `text`, escaped and cut to `width` characters in the middle: a place ends in its line.
fn keep_end(text: &str, width: usize) -> String {
    let letters: Vec<_> = escape(text).chars().collect();
    if letters.len() <= width {
        return String::from_iter(letters);
    }
    let (head, tail) = (&letters[..width / 4], &letters[letters.len() - (width - width / 4 - 3)..]);
    head.iter().chain(&['.'; 3]).chain(tail).collect()
}

/// `text`, escaped and broken between words. What does not fit in `most` lines is cut.
fn wrap(text: &str, first_indent: &str, indent: &str, most: usize) -> Vec<String> {
    let mut lines = vec![first_indent.to_owned()];
    for word in escape(text).split(' ') {
        let (count, line) = (lines.len(), lines.last_mut().expect("there is a first line"));
        if count < most && line.chars().count() + word.chars().count() > WIDTH {
            lines.push(format!("{indent}{word} "));
        } else {
            *line += &format!("{word} ");
        }
    }
    lines.iter().map(|line| shorten(line.trim_end(), WIDTH)).collect()
}
