//! The closing summary on standard error: top kernels, files written, and whether the trace is complete.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use rocprof_plugin_api::terminal::{duration, escape, shorten};
use rocprof_records::Ending;
use rocprof_settings::{Filter, Settings};

use crate::Outcome;
use crate::tally::{KernelTotal, WARNED_CAVEATS};

const TOP_KERNELS: usize = 8;
const NAME_WIDTH: usize = 100;

/// What came of one pass, or of a process that collected for itself.
#[derive(Clone, Debug)]
pub struct Summary {
    pub settings: Settings,
    pub outcomes: Vec<Outcome>,
    /// Failures that belong to no one output.
    pub errors: Vec<String>,
    pub library_loaded: bool,
}

/// Prints one of our messages. A closed standard error is no reason to stop.
pub fn print_message(message: &str) {
    let _ = std::io::stderr().write_all(format!("rocprof-rs: {message}\n").as_bytes());
}

impl Summary {
    pub fn new(settings: Settings) -> Self {
        Self { settings, outcomes: Vec::new(), errors: Vec::new(), library_loaded: true }
    }

    /// Whether our output is incomplete through our own fault, which exit status 74 reports.
    pub fn is_our_failure(&self) -> bool {
        let failed =
            |of: &Outcome| !of.errors.is_empty() || of.completeness.lost > 0 || of.completeness.lost_events > 0;
        !self.errors.is_empty() || self.outcomes.iter().any(failed)
    }

    /// Whether a check such as `--fail-on-leak` failed, which exit status 3 reports.
    pub fn failed_check(&self) -> bool {
        self.outcomes.iter().any(|outcome| outcome.report.failed_check)
    }

    pub fn print(&self) {
        let mut messages = if self.settings.quiet { Vec::new() } else { self.results() };
        messages.extend(self.warnings().into_iter().map(|warning| format!("warning: {warning}")));
        let errors = self.errors.iter().chain(self.outcomes.iter().flat_map(|outcome| &outcome.errors));
        messages.extend(errors.map(|error| format!("error: {}", escape(error))));
        messages.iter().for_each(|message| print_message(message));
    }

    fn results(&self) -> Vec<String> {
        let mut messages = Vec::new();
        if let Some(model) = &self.settings.simulated {
            messages.push(format!("simulated {}: these times are not a real GPU's", escape(&model.to_uppercase())));
        }
        messages.extend(self.top_kernels());
        for outcome in &self.outcomes {
            messages.extend(outcome.report.findings.iter().cloned());
            messages
                .extend(outcome.report.files.iter().map(|file| format!("wrote {}", escape(&file.to_string_lossy()))));
        }
        messages.extend(self.outcomes.iter().filter(|outcome| is_complete(outcome)).map(count_line));
        messages
    }

    fn top_kernels(&self) -> Option<String> {
        let mut kernels: Vec<_> = totals(&self.outcomes).into_iter().filter(|(_, total)| total.calls > 0).collect();
        kernels.sort_by_key(|(_, total)| std::cmp::Reverse(total.nanoseconds));
        let all = kernels.iter().map(|(_, total)| total.nanoseconds as f64).sum::<f64>().max(1.0);
        let mut table =
            format!("top kernels by GPU time\n{:>10} {:>11} {:>11} {:>6}  Kernel", "Calls", "Total", "Mean", "Share");
        for (name, total) in kernels.iter().take(TOP_KERNELS) {
            let (calls, time) = (total.calls, total.nanoseconds as f64);
            let (sum, mean, share) = (duration(time), duration(time / calls as f64), 100.0 * time / all);
            table += &format!("\n{calls:>10} {sum:>11} {mean:>11} {share:>5.1}%  {}", shorten(name, NAME_WIDTH));
        }
        if kernels.len() > TOP_KERNELS {
            table += &format!("\n{:>43}and {} more", "", kernels.len() - TOP_KERNELS);
        }
        (!kernels.is_empty()).then_some(table)
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for outcome in &self.outcomes {
            warnings.extend(outcome.report.warnings.iter().cloned());
            if !is_complete(outcome) {
                warnings.push(count_line(outcome));
            }
            let unfinished =
                totals(std::slice::from_ref(outcome)).into_iter().filter(|(_, total)| total.unfinished > 0);
            let name = |(name, total): (&str, KernelTotal)| {
                format!("unfinished: {} x {}", total.unfinished, shorten(name, NAME_WIDTH))
            };
            warnings.extend(unfinished.map(name));
        }
        for (index, (_, meaning)) in WARNED_CAVEATS.iter().enumerate() {
            let count: u64 = self.outcomes.iter().map(|outcome| outcome.tally.caveats[index]).sum();
            warnings.extend((count > 0).then(|| format!("{count} kernels {meaning}")));
        }
        warnings.extend(self.why_empty().map(|reason| format!("the trace holds no kernels: {reason}")));
        warnings.extend(self.unmatched_filters());
        warnings
    }

    fn why_empty(&self) -> Option<String> {
        let any = |test: fn(&Outcome) -> bool| self.outcomes.iter().any(test);
        let has_gpu = || ["/dev/kfd", "/dev/nvidiactl", "/dev/dxg"].iter().any(|device| Path::new(device).exists());
        let reason = if any(|outcome| outcome.completeness.submitted > outcome.completeness.filtered) {
            return None;
        } else if !self.library_loaded {
            "our library was not loaded; is the program static, set-uid or 32-bit?"
        } else if !any(|outcome| !outcome.process.gpus.is_empty()) && self.settings.simulated.is_none() && !has_gpu() {
            "this machine has no GPU (no /dev/kfd); --simulate runs the program on a simulated one"
        } else if !any(|outcome| !outcome.process.runtimes.is_empty()) {
            "no GPU runtime started in the program; `rocprof-rs doctor` checks the set-up"
        } else if !self.settings.trace.kernels {
            return None;
        } else if !any(|outcome| !outcome.process.gpus.is_empty()) {
            "the runtime found no GPU; `rocprof-rs doctor` checks the set-up"
        } else if any(|outcome| outcome.completeness.filtered > 0) {
            "every dispatch was filtered out or made while paused"
        } else if !any(|outcome| outcome.tally.queues > 0) {
            "the program created no GPU queue"
        } else {
            "the program dispatched none to a traced queue"
        };
        Some(reason.to_owned())
    }

    fn unmatched_filters(&self) -> Vec<String> {
        let mut seen = Vec::new();
        for outcome in &self.outcomes {
            seen.extend(outcome.process.kernels().flat_map(|kernel| [&*kernel.symbol, &*kernel.name]));
            seen.extend(outcome.tally.by_name(&outcome.process).map(|(name, _)| name));
        }
        match Filter::new(&self.settings.filter) {
            Ok(filter) if !seen.is_empty() => filter.unmatched_warnings(seen),
            _ => Vec::new(),
        }
    }
}

fn is_complete(outcome: &Outcome) -> bool {
    outcome.completeness.is_complete() && outcome.completeness.ending == Ending::EXITED
}

fn count_line(outcome: &Outcome) -> String {
    let rank = outcome.process.rank.map(|rank| format!("rank {rank}, ")).unwrap_or_default();
    format!("{rank}pid {}: {}", outcome.process.pid, outcome.completeness)
}

fn totals(outcomes: &[Outcome]) -> BTreeMap<&str, KernelTotal> {
    let mut totals = BTreeMap::<&str, KernelTotal>::new();
    for (name, part) in outcomes.iter().flat_map(|outcome| outcome.tally.by_name(&outcome.process)) {
        let total = totals.entry(name).or_default();
        total.calls += part.calls;
        total.nanoseconds += part.nanoseconds;
        total.unfinished += part.unfinished;
    }
    totals
}
