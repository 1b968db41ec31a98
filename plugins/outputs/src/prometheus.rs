//! `--plugin prometheus`: running totals in Prometheus's text format, in a file that node_exporter serves.

use std::fmt::Write;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use rocprof_plugin_api::{Destination, Plugin, Report};
use rocprof_run::{Completeness, KernelKey, ProcessInfo, Run, Total};
use rustc_hash::FxHashMap;

/// Each series costs the Prometheus server memory, and a job has many processes.
const MOST_KERNELS: usize = 500;
const LONGEST_NAME: usize = 200;
const OTHER_KERNELS: &str = "(other)";

pub struct Prometheus {
    destination: Destination,
    /// It stays open, so that no other run takes its name.
    file: File,
    path: PathBuf,
    basenames: bool,
    /// Those of every series, which keep it apart from the same series in another process's file.
    labels: String,
    /// Each name, and the most nanoseconds shown for it: an estimate can fall, and Prometheus would see a restart.
    series: Vec<(String, u128)>,
    /// By index into [`Run::kernels`]. A kernel keeps its series, since no counter may fall.
    series_of: FxHashMap<usize, usize>,
    written: String,
}

impl Prometheus {
    pub fn open(destination: &Destination, process: &ProcessInfo, basenames: bool) -> io::Result<Self> {
        let (file, path) = destination.table_file("totals", "prom")?;
        let rank = process.rank.map(|rank| format!(",rank=\"{rank}\"")).unwrap_or_default();
        let labels = format!("host={},pid=\"{}\"{rank}", quoted(&process.host), process.pid);
        let (series, series_of, written) = Default::default();
        Ok(Self { destination: destination.clone(), file, path, basenames, labels, series, series_of, written })
    }

    fn write(&mut self, run: &Run, counts: Completeness, is_running: bool) -> io::Result<()> {
        let (totals, process, mut text) = (self.totals(run), &run.process, String::new());
        let mut family = |name: &str, help: &str, samples: &mut dyn Iterator<Item = (String, String)>| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let _ = writeln!(text, "# HELP rocprof_{name} {help}\n# TYPE rocprof_{name} {kind}");
            samples.for_each(|(labels, value)| _ = writeln!(text, "rocprof_{name}{{{}{labels}}} {value}", self.labels));
        };
        let one = |labels: String, value: String| std::iter::once((labels, value));
        let program = process.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let (simulated, sample) = (process.simulated.as_deref().unwrap_or_default(), process.sample.unwrap_or(1));
        let about = format!(",program={},simulated={},sample=\"{sample}\"", quoted(program), quoted(simulated));
        family("process_info", "The profiled process.", &mut one(about, "1".into()));
        let running = u8::from(is_running).to_string();
        family("process_running", "1 until the process has ended.", &mut one(String::new(), running));

        let Completeness { recorded, filtered, unfinished, lost, untimed, .. } = counts;
        let fates = ["recorded", "filtered_out", "unfinished", "lost", "only_counted"];
        let fates = fates.iter().zip([recorded, filtered, unfinished, lost, untimed]);
        let mut fates = fates.map(|(fate, count)| (format!(",fate=\"{fate}\""), count.to_string()));
        family("dispatches_total", "Kernel dispatches, by what the profiler made of them.", &mut fates);

        let kernels = |value: fn(&Total) -> String| {
            let series = self.series.iter().zip(&totals);
            series.map(move |((name, _), total)| (format!(",kernel={}", quoted(name)), value(total)))
        };
        family("kernel_calls_total", "Launches of a kernel.", &mut kernels(|total| total.calls.to_string()));
        let help = "GPU time of a kernel. Under --sample it is an estimate.";
        family("kernel_seconds_total", help, &mut kernels(|total| seconds(total.nanoseconds)));
        if process.sample.is_some() {
            let help = "The error of that estimate, at 95% confidence.";
            family("kernel_error_seconds", help, &mut kernels(|total| seconds(total.margin().ceil() as u128)));
        }
        if text != self.written {
            self.file = self.destination.replace(&self.path, text.as_bytes())?;
            self.written = text;
        }
        Ok(())
    }

    /// By series. Of the kernels that are new, those that took longest are the first to get one.
    fn totals(&mut self, run: &Run) -> Vec<Total> {
        let listed = run.kernels.iter().enumerate().filter(|(_, (key, total))| key.has_row && total.calls > 0);
        let mut new: Vec<_> = listed.clone().filter(|(index, _)| !self.series_of.contains_key(index)).collect();
        new.sort_by_key(|(_, (_, total))| std::cmp::Reverse(total.nanoseconds));
        for (index, &(key, _)) in new {
            let series = self.find_series(run, key);
            self.series_of.insert(index, series);
        }
        let mut totals = vec![Total::default(); self.series.len()];
        listed.for_each(|(index, (_, total))| totals[self.series_of[&index]] += *total);
        for (total, (_, shown)) in totals.iter_mut().zip(&mut self.series) {
            *shown = total.nanoseconds.max(*shown);
            total.nanoseconds = *shown;
        }
        totals
    }

    fn find_series(&mut self, run: &Run, key: KernelKey) -> usize {
        let mut name = run.kernel_title(key, self.basenames).full;
        if let Some((end, _)) = name.char_indices().nth(LONGEST_NAME) {
            // Instances of a template often differ only at the end.
            name = format!("{}... #{:08x}", &name[..end], crc32fast::hash(name.as_bytes()));
        }
        let find = |name: &str| self.series.iter().position(|series| series.0 == name);
        if find(&name).is_none() && self.series.len() >= MOST_KERNELS {
            name = OTHER_KERNELS.into();
        }
        find(&name).unwrap_or_else(|| {
            self.series.push((name, 0));
            self.series.len() - 1
        })
    }
}

impl Plugin for Prometheus {
    fn tick(&mut self, run: &Run, counts: Completeness) -> io::Result<()> {
        self.write(run, counts, true)
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        self.write(run, run.completeness, false)?;
        let mut report = Report::of_files([self.path.clone()]);
        let crowded = format!("Prometheus gets {MOST_KERNELS} kernels by name, and the rest as {OTHER_KERNELS}");
        report.findings.extend((self.series.len() > MOST_KERNELS).then_some(crowded));
        Ok(report)
    }
}

/// A label's value. The format has these three escapes, and no others.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

fn seconds(nanoseconds: u128) -> String {
    format!("{}.{:09}", nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000)
}
