//! The closing summary on standard error: top kernels, files written, and whether the trace is complete.

use rocprof_records::{Caveats, Ending, TextId, Traced, Vendor};
use rocprof_run::{Run, Total, names, totals_by_name};
use rocprof_settings::rocprofv3::CounterFilter;
use rocprof_settings::{Filter, Settings, why_no_runtime};
use rocprof_text::terminal::{duration, escape, print_message, shorten};

use crate::Outcome;

const TOP_KERNELS: usize = 8;
const NAME_WIDTH: usize = 100;

/// The caveats that deserve a warning, and how it goes on after "N kernels".
const WARNED_CAVEATS: [(Caveats, &str); 3] = [
    (Caveats::BAD_TIMES, "have times that are zero, reversed or stale; the raw values are kept"),
    (Caveats::UNSURE_TIMES, "have times that may be another packet's"),
    (Caveats::OVERLAP_LOST, "waited for an earlier kernel that they could have overlapped unprofiled"),
];

/// What came of one pass, or of a process that collected for itself.
#[derive(Debug)]
pub struct Summary {
    pub settings: Settings,
    pub outcomes: Vec<Outcome>,
    /// Failures that belong to no one output.
    pub errors: Vec<String>,
    pub library_loaded: bool,
    /// Processes that use a GPU and have outlived the program.
    pub still_running: usize,
}

impl Summary {
    pub fn of(settings: &Settings, outcomes: Vec<Outcome>) -> Self {
        Self { settings: settings.clone(), outcomes, errors: Vec::new(), library_loaded: true, still_running: 0 }
    }

    /// Whether our output is incomplete through our own fault, which exit status 74 reports.
    pub fn is_our_failure(&self) -> bool {
        let failed =
            |of: &Outcome| !of.errors.is_empty() || of.run.completeness.lost > 0 || of.run.completeness.lost_events > 0;
        !self.errors.is_empty() || self.outcomes.iter().any(failed)
    }

    /// Whether a check such as `--fail-on-leak` failed, which exit status 3 reports.
    pub fn failed_check(&self) -> bool {
        self.outcomes.iter().any(|run| run.report.failed_check)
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
        // rocprofv3 has summaries of its own, and scripts look for its words.
        let is_rocprofv3 = self.settings.rocprofv3.is_some();
        let wrote = if is_rocprofv3 { "Opened result file:" } else { "wrote" };
        messages.extend(self.top_kernels().filter(|_| !is_rocprofv3 && !self.settings.explains));
        messages.extend(self.sample_notes());
        for Outcome { report, .. } in &self.outcomes {
            // The verdict follows, and must still fit on the screen.
            if let Some(folder) = report
                .files
                .first()
                .and_then(|file| file.parent())
                .filter(|_| self.settings.explains && !self.settings.trace.has(Traced::MEMORY))
            {
                messages.push(format!("wrote {} files in {}", report.files.len(), escape(&folder.to_string_lossy())));
                continue;
            }
            messages.extend(report.findings.iter().cloned());
            messages.extend(report.files.iter().map(|file| format!("{wrote} {}", escape(&file.to_string_lossy()))));
        }
        messages.extend(self.runs().filter(|run| is_complete(run)).map(count_line));
        messages
    }

    fn sample_notes(&self) -> Vec<String> {
        let Some(one_in) = self.settings.sample else { return Vec::new() };
        let mut notes = vec![format!(
            "--sample {one_in}: times are estimates, with their errors at 95% confidence; only timed kernels have rows"
        )];
        let is_nvidia = |run: &Run| run.process.runtimes.iter().any(|(vendor, _)| *vendor == Vendor::NVIDIA);
        let saves_little = "CUPTI still times every kernel, so --sample saves output and not the program's time";
        notes.extend(self.runs().any(is_nvidia).then(|| saves_little.to_owned()));
        notes
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.outcomes.iter().map(|outcome| &outcome.run)
    }

    fn top_kernels(&self) -> Option<String> {
        let kernels = totals_by_name(
            self.runs()
                .flat_map(|run| dispatch_totals(run, self.settings.output.basenames))
                .filter(|(_, total)| total.calls > 0),
        );
        let all = kernels.iter().map(|(_, total)| total.nanoseconds as f64).sum::<f64>().max(1.0);
        let is_sampled = self.settings.sample.is_some();
        let error = |text: &str| if is_sampled { format!(" {text:>8}") } else { String::new() };
        let mut table = format!("top kernels by GPU time\n{:>10} {:>11}{}", "Calls", "Total", error("Error"));
        table += &format!(" {:>11} {:>6}  Kernel", "Mean", "Share");
        for (name, total) in kernels.iter().take(TOP_KERNELS) {
            let (calls, time) = (total.calls, total.nanoseconds as f64);
            let (sum, mean, share) = (duration(time), duration(time / calls as f64), 100.0 * time / all);
            let (error, name) = (error(&total.error_bar()), shorten(name, NAME_WIDTH));
            table += &format!("\n{calls:>10} {sum:>11}{error} {mean:>11} {share:>5.1}%  {name}");
        }
        if kernels.len() > TOP_KERNELS {
            table += &format!("\n{:>43}{}and {} more", "", error(""), kernels.len() - TOP_KERNELS);
        }
        (!kernels.is_empty()).then_some(table)
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for Outcome { run, report, .. } in &self.outcomes {
            warnings.extend(report.warnings.iter().cloned());
            warnings.extend((!is_complete(run)).then(|| count_line(run)));
            for (name, total) in totals_by_name(
                dispatch_totals(run, self.settings.output.basenames).filter(|(_, total)| total.unfinished > 0),
            ) {
                warnings.push(format!("unfinished: {} x {}", total.unfinished, shorten(name, NAME_WIDTH)));
            }
        }
        for (caveat, meaning) in WARNED_CAVEATS {
            let count: u64 = self.runs().map(|run| run.kernels_with(caveat)).sum();
            warnings.extend((count > 0).then(|| format!("{count} kernels {meaning}")));
        }
        let outliving = "GPU processes that outlive the program, whose files are complete when they end";
        warnings.extend((self.still_running > 0).then(|| format!("{outliving}: {}", self.still_running)));
        warnings.extend(self.why_empty().map(|reason| format!("the trace holds no kernels: {reason}")));
        warnings.extend(self.unmatched_filters());
        warnings.extend(self.unmatched_counter_filter());
        warnings
    }

    fn why_empty(&self) -> Option<String> {
        let any = |test: fn(&Run) -> bool| self.runs().any(test);
        let reason = if self.still_running > 0 || any(|run| run.completeness.submitted > run.completeness.filtered) {
            return None;
        } else if !self.library_loaded {
            "our library was not loaded; is the program static, set-uid or 32-bit?"
        } else if !any(|run| !run.process.runtimes.is_empty()) {
            why_no_runtime(self.settings.simulated.is_some())
        } else if !self.settings.trace.sees_kernels() {
            return None;
        } else if !any(|run| !run.process.gpus.is_empty()) {
            "the runtime found no GPU; `rocprof-rs doctor` checks the set-up"
        } else if any(|run| run.completeness.filtered > 0) {
            "every dispatch was filtered out or made while paused"
        } else if !any(|run| run.queues > 0) {
            "the program created no GPU queue"
        } else {
            "the program dispatched none to a traced queue"
        };
        Some(reason.to_owned())
    }

    fn unmatched_counter_filter(&self) -> Option<String> {
        let dialect = self.settings.rocprofv3.as_ref().filter(|_| !self.settings.counters.is_empty())?;
        let filter = CounterFilter::new(&dialect.counter_filter).ok()?;
        let kernels = self.runs().flat_map(|run| run.process.kernels());
        let names: Vec<_> = kernels.map(|kernel| dialect.kernel_names.of(&kernel.symbol, &kernel.name)).collect();
        let example = shorten(names.iter().min()?, NAME_WIDTH);
        let is_unmatched = !names.iter().any(|name| filter.selects_name(name));
        is_unmatched.then(|| format!("no kernel was counted, as the regular expressions select none; one is {example}"))
    }

    fn unmatched_filters(&self) -> Vec<String> {
        let mut seen = Vec::new();
        for Run { process, kernels, .. } in self.runs() {
            let labels = kernels.iter().map(|(key, _)| key.label).filter(|&label| label != TextId::NONE);
            seen.extend(process.kernels().flat_map(|kernel| [&*kernel.symbol, &*kernel.name]));
            seen.extend(labels.map(|label| process.text(label)));
        }
        match Filter::new(&self.settings.filter) {
            Ok(filter) if !seen.is_empty() => filter.unmatched_warnings(seen),
            _ => Vec::new(),
        }
    }
}

fn is_complete(run: &Run) -> bool {
    run.completeness.is_complete() && run.completeness.ending == Ending::EXITED
}

fn count_line(run: &Run) -> String {
    let rank = run.process.rank.map(|rank| format!("rank {rank}, ")).unwrap_or_default();
    let mut counts = run.completeness.to_string();
    // Counts of 0 would claim that no kernel ran.
    if !run.process.traced.sees_kernels() && run.completeness.submitted == 0 {
        counts.replace_range(..counts.find(';').unwrap_or(counts.len()), "kernels were not traced");
    }
    format!("{rank}pid {}: {counts}", run.process.pid)
}

/// By label or, without one, by kernel name. A name can come more than once.
fn dispatch_totals(run: &Run, basenames: bool) -> impl Iterator<Item = (&str, Total)> {
    run.kernels.iter().filter(|(key, _)| key.is_dispatch).map(move |&(key, total)| match key.label {
        TextId::NONE if basenames => (names::shown(&run.process.kernel(key.kernel).name, true), total),
        TextId::NONE => (run.process.kernel_name(run.process.kernel(key.kernel)), total),
        label => (run.process.text(label), total),
    })
}
