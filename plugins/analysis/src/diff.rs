//! `diff`: two sets of runs, in all and kernel by kernel.

use std::collections::{BTreeMap, BTreeSet};

use rocprof_run::names::Title;
use rocprof_text::terminal::duration;
use serde::Serialize;

use crate::change::{Change, mean};
use crate::report::{KernelStatistics, RunReport};
use crate::table::{TableSize, number};

/// Which of a kernel's figures is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Mean,
    Median,
    P99,
    Total,
}

/// One run of a side.
#[derive(Debug, Default)]
pub struct ComparedRun {
    pub report: RunReport,
    /// From its first operation to its last.
    pub wall_ns: u64,
    /// Each cause's name, its words, and its time as the mean over the run's GPUs.
    pub causes: Vec<(String, &'static str, f64)>,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub metric: Metric,
    /// How many there are before and after. Figures are their means.
    pub runs: [usize; 2],
    pub wall_ns: Change,
    /// The sum of all kernels' durations.
    pub kernel_ns: Change,
    /// The largest change first.
    pub causes: Vec<CauseChange>,
    /// The largest change in total time first.
    pub kernels: Vec<KernelChange>,
    pub notes: Vec<String>,
    #[serde(skip)]
    is_sampled: bool,
}

#[derive(Debug, Serialize)]
pub struct CauseChange {
    pub cause: String,
    #[serde(flatten)]
    pub change: Change,
    #[serde(skip)]
    words: &'static str,
}

#[derive(Debug, Serialize)]
pub struct KernelChange {
    pub name: String,
    pub before: Option<Figures>,
    pub after: Option<Figures>,
    /// `None` unless both sides timed the kernel.
    pub change_percent: Option<f64>,
    /// As in [`Change`].
    pub noise_percent: Option<f64>,
    /// Those that both sides have.
    pub counters: BTreeMap<String, Change>,
    #[serde(skip)]
    pub title: Title,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Figures {
    pub calls: u64,
    pub total_ns: u64,
    pub metric_ns: f64,
}

impl Metric {
    fn of(self, kernel: &KernelStatistics) -> f64 {
        match self {
            Self::Mean => kernel.mean_ns,
            Self::Median => kernel.median_ns,
            Self::P99 => kernel.p99_ns as f64,
            Self::Total => kernel.total_ns as f64,
        }
    }

    /// What a sample leaves unknown of it. That is not worked out for percentiles.
    fn error(self, kernel: &KernelStatistics) -> f64 {
        let error = kernel.estimate.map_or(0.0, |estimate| estimate.total_error_ns);
        match self {
            Self::Mean => error / kernel.calls as f64,
            Self::Total => error,
            Self::Median | Self::P99 => 0.0,
        }
    }
}

impl KernelChange {
    /// `sides` have its statistics in each run that has it.
    fn of(title: &Title, sides: &[Vec<&KernelStatistics>; 2], metric: Metric) -> Self {
        let values = |figure: &dyn Fn(&KernelStatistics) -> Option<f64>| {
            sides.each_ref().map(|runs| runs.iter().filter_map(|kernel| figure(kernel)).collect::<Vec<_>>())
        };
        let times = values(&|kernel| Some(metric.of(kernel)).filter(|&time| time > 0.0));
        let (calls, totals) = (values(&|it| Some(it.calls as f64)), values(&|it| Some(it.total_ns as f64)));
        let [before, after] = [0, 1].map(|side| {
            let [calls, total_ns] = [&calls[side], &totals[side]].map(|values| mean(values).round() as u64);
            (!sides[side].is_empty()).then(|| Figures { calls, total_ns, metric_ns: mean(&times[side]) })
        });
        let compared = |sides: [Vec<f64>; 2]| sides.iter().all(|side| !side.is_empty()).then(|| Change::of(&sides));
        let names: BTreeSet<_> = sides[0].iter().flat_map(|kernel| kernel.counters.keys()).collect();
        let counter = |name: &String| Some((name.clone(), compared(values(&|it| it.counters.get(name).copied()))?));
        let errors = values(&|kernel| Some(metric.error(kernel))).map(|errors| mean(&errors));
        let Change { change_percent, noise_percent, .. } = compared(times).unwrap_or_default().within(errors);
        let name = sides.iter().flatten().next().map(|kernel| kernel.name.clone()).unwrap_or_default();
        let counters = names.into_iter().filter_map(counter).collect();
        Self { name, before, after, change_percent, noise_percent, counters, title: title.clone() }
    }
}

impl Diff {
    /// `sides` are the runs before and after.
    pub fn new(sides: &[Vec<ComparedRun>; 2], metric: Metric) -> Self {
        let change = |figure: &dyn Fn(&ComparedRun) -> f64| {
            Change::of(&sides.each_ref().map(|runs| runs.iter().map(figure).collect()))
        };
        let (mut by_title, mut notes) = (BTreeMap::<&Title, [Vec<_>; 2]>::new(), Vec::new());
        for (side, which) in ["before", "after"].into_iter().enumerate() {
            for report in sides[side].iter().map(|run| &run.report) {
                report.kernels.iter().for_each(|it| by_title.entry(&it.title).or_default()[side].push(it));
                notes.extend(report.notes.iter().map(|note| format!("{which}: {note}")));
            }
        }
        let mut kernels: Vec<_> =
            by_title.iter().map(|(title, sides)| KernelChange::of(title, sides, metric)).collect();
        let total = |figures: Option<Figures>| figures.map_or(0, |figures| figures.total_ns);
        kernels.sort_by_key(|kernel| std::cmp::Reverse(total(kernel.after).abs_diff(total(kernel.before))));

        let met: BTreeMap<_, _> = sides.iter().flatten().flat_map(|run| &run.causes).map(|it| (&it.0, it.1)).collect();
        let of_cause = |(cause, words): (&String, _)| {
            let change = change(&|run| run.causes.iter().find(|it| it.0 == *cause).map_or(0.0, |it| it.2));
            CauseChange { cause: cause.clone(), change, words }
        };
        let mut causes: Vec<_> = met.into_iter().map(of_cause).collect();
        // Untimed kernels would pass for idle time.
        let is_sampled = sides.iter().flatten().any(|run| run.report.is_sampled);
        causes.retain(|_| !is_sampled);
        let error = |runs: &Vec<ComparedRun>| {
            runs.iter().flat_map(|run| &run.report.kernels).map(|it| Metric::Total.error(it)).fold(0.0, f64::hypot)
        };
        let size = |cause: &CauseChange| (cause.change.after - cause.change.before).abs();
        causes.sort_by(|a, b| size(b).total_cmp(&size(a)));
        Self {
            metric,
            runs: sides.each_ref().map(Vec::len),
            wall_ns: change(&|run| run.wall_ns as f64),
            kernel_ns: change(&|run| run.report.kernels.iter().fold(0.0, |sum, it| sum + it.total_ns as f64))
                .within(sides.each_ref().map(error)),
            causes,
            kernels,
            notes,
            is_sampled,
        }
    }

    /// The kernels that are more than `percent` slower, beyond any noise that is known, and their change.
    pub fn regressions(&self, percent: f64) -> impl Iterator<Item = (&Title, f64)> {
        self.kernels.iter().filter_map(move |kernel| {
            let change = kernel.change_percent?;
            (change - kernel.noise_percent.unwrap_or(0.0) > percent).then_some((&kernel.title, change))
        })
    }

    pub fn to_text(&self, size: TableSize) -> String {
        let mut notes = self.notes.clone();
        notes.push(match self.runs {
            [1, 1] if self.is_sampled => {
                "the noise is the sample's alone; give several runs with --before and --after".into()
            }
            [1, 1] => "one run a side cannot tell a change from noise; give several with --before and --after".into(),
            [before, after] => format!("means of {before} and {after} runs; a change within its noise may be chance"),
        });
        [self.totals(size), self.of_kernels(size), self.counters(size)].concat() + &size.notes(&notes)
    }

    fn has_noise(&self) -> bool {
        self.runs != [1, 1] || self.is_sampled
    }

    /// Puts the change and, if it is known, its noise after `figures`.
    fn with_change(&self, mut figures: Vec<String>, change: String, noise: Option<f64>) -> Vec<String> {
        figures.push(change);
        figures.extend(self.has_noise().then(|| noise.map_or("-".into(), |noise| format!("±{noise:.1}%"))));
        figures
    }

    fn headings<'a>(&self, first: &[&'a str], last: &[&'a str]) -> Vec<&'a str> {
        [first, if self.has_noise() { &["Change", "Noise"] } else { &["Change"] }, last].concat()
    }

    fn cells(&self, change: &Change, spelled: fn(f64) -> String) -> Vec<String> {
        let without_base = if change.after == 0.0 { "-" } else { "new" };
        let percent = change.change_percent.map_or(without_base.into(), |percent| format!("{percent:+.1}%"));
        self.with_change(vec![spelled(change.before), spelled(change.after)], percent, change.noise_percent)
    }

    fn totals(&self, size: TableSize) -> String {
        let least = self.wall_ns.before.max(self.wall_ns.after) / 200.0;
        let causes = self.causes.iter().filter(|it| it.change.before.max(it.change.after) >= least);
        let mut rows = vec![(&self.wall_ns, Title::plain("The run, from its first operation to its last"))];
        rows.extend(causes.map(|cause| (&cause.change, Title::plain(&format!("  {}", cause.words)))));
        rows.push((&self.kernel_ns, Title::plain("All kernels, added up")));
        let rows = rows.iter().map(|(change, title)| (self.cells(change, duration), vec![title]));
        TableSize { rows: usize::MAX, ..size }.table(&self.headings(&["Before", "After"], &["Time"]), rows) + "\n"
    }

    fn of_kernels(&self, size: TableSize) -> String {
        let calls = |figures: Option<Figures>| figures.map_or(0, |figures| figures.calls).to_string();
        let time = |figures: Option<Figures>| figures.map_or("-".to_owned(), |figures| duration(figures.metric_ns));
        let rows = self.kernels.iter().map(
            |&KernelChange { before, after, change_percent, noise_percent, ref title, .. }| {
                let change = match (change_percent, before, after) {
                    (Some(percent), ..) => format!("{percent:+.1}%"),
                    (_, None, _) => "new".to_owned(),
                    (_, _, None) => "gone".to_owned(),
                    _ => "-".to_owned(),
                };
                let [was, is] = [before, after].map(calls);
                let calls = if was == is { is } else { format!("{was} -> {is}") };
                (self.with_change(vec![calls, time(before), time(after)], change, noise_percent), vec![title])
            },
        );
        let [before, after] = ["before", "after"].map(|which| format!("{:?} {which}", self.metric));
        size.table(&self.headings(&["Calls", &before, &after], &["Kernel"]), rows)
    }

    /// Those that differ.
    fn counters(&self, size: TableSize) -> String {
        let (mut rows, mut equal) = (Vec::new(), 0);
        for kernel in self.kernels.iter().take(size.rows) {
            for (name, change) in &kernel.counters {
                match change.before == change.after {
                    true => equal += 1,
                    false => {
                        let name = rocprof_text::terminal::shorten(name, 30);
                        rows.push(([self.cells(change, number), vec![name]].concat(), vec![&kernel.title]));
                    }
                }
            }
        }
        let (headings, all) = (self.headings(&["Before", "After"], &["Counter", "Kernel"]), usize::MAX);
        match (rows.len(), equal) {
            (0, 0) => String::new(),
            (0, _) => "\nNo counter differs.\n".into(),
            _ => format!("\n{}", TableSize { rows: all, ..size }.table(&headings, rows.into_iter())),
        }
    }
}
