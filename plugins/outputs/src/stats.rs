//! `--stats`: calls and time by name, in the columns of rocprof's statistics files.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::io;
use std::path::PathBuf;

use rocprof_plugin_api::{Completeness, Dispatch, Plugin, ProcessInfo, Report};
use rocprof_records::{ActivityKind, Api, Record, TextId, Traced};
use rustc_hash::FxHashMap;

use crate::text::Append;
use crate::{Destination, Sink, names, write_csv_text};

#[derive(Clone, Copy, Default)]
struct Total {
    calls: u64,
    nanoseconds: u128,
}

/// The totals of one file.
struct Totals<Key>(FxHashMap<Key, Total>);

impl<Key> Default for Totals<Key> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<Key: Copy + Eq + Hash> Totals<Key> {
    fn add(&mut self, key: Key, nanoseconds: u64) {
        let total = self.0.entry(key).or_default();
        total.calls += 1;
        total.nanoseconds += u128::from(nanoseconds);
    }

    fn write(&self, sink: &mut Sink, name_of: impl Fn(Key) -> String) -> io::Result<Option<PathBuf>> {
        let mut by_name = BTreeMap::<String, Total>::new();
        for (&key, part) in &self.0 {
            let total = by_name.entry(name_of(key)).or_default();
            total.calls += part.calls;
            total.nanoseconds += part.nanoseconds;
        }
        let mut rows: Vec<_> = by_name.into_iter().collect();
        rows.sort_by_key(|(_, total)| std::cmp::Reverse(total.nanoseconds));
        let whole = rows.iter().map(|(_, total)| total.nanoseconds).sum::<u128>().max(1);
        sink.record(|out| out.extend(b"\"Name\",\"Calls\",\"TotalDurationNs\",\"AverageNs\",\"Percentage\"\n"))?;
        for (name, Total { calls, nanoseconds }) in rows {
            sink.record(|out| {
                write_csv_text(out, &name);
                out.text(",").number(calls).text(",").number(nanoseconds);
                out.text(",").number(nanoseconds / u128::from(calls));
                out.text(&format!(",{:?}\n", 100.0 * nanoseconds as f64 / whole as f64));
            })?;
        }
        sink.finish()
    }
}

pub struct Stats {
    destination: Destination,
    basenames: bool,
    /// Created at the start, so that the process with the plain `results` name has this plain name too.
    kernel_file: Option<Sink>,
    /// By name and label.
    kernels: Totals<(TextId, TextId)>,
    /// By the kind in the file's name.
    others: BTreeMap<&'static str, Totals<TextId>>,
}

impl Stats {
    pub fn open(destination: &Destination, process: &ProcessInfo, basenames: bool) -> io::Result<Self> {
        let sees_kernels = process.traced.has(Traced::KERNELS) || process.traced.has(Traced::HIP_ACTIVITY);
        let kernel_file = sees_kernels.then(|| destination.table("stats", "csv")).transpose()?;
        let (kernels, others) = Default::default();
        Ok(Self { destination: destination.clone(), basenames, kernel_file, kernels, others })
    }
}

impl Plugin for Stats {
    fn name(&self) -> &str {
        "statistics"
    }

    fn record(&mut self, process: &ProcessInfo, record: &Record<'_>) -> io::Result<()> {
        match record {
            Record::ApiCall(call) => {
                let kind = match call.api {
                    Api::HSA => "hsa_stats",
                    Api::CUDA => "cuda_stats",
                    _ => "hip_stats",
                };
                self.others.entry(kind).or_default().add(call.function, call.end.saturating_sub(call.start));
            }
            Record::Activity(work) if work.kind == ActivityKind::COPY => {
                // HIP's copies are made of HSA's, so one table of both would count them twice.
                let kind = if work.api == Api::HSA { "async_copy_stats" } else { "copy_stats" };
                self.others.entry(kind).or_default().add(work.operation, work.end.saturating_sub(work.start));
            }
            // Kernels as HIP reports them stand in when dispatches are not traced.
            Record::Activity(work) if work.kind == ActivityKind::KERNEL && !process.traced.has(Traced::KERNELS) => {
                self.kernels.add((work.kernel_name, work.label), work.end.saturating_sub(work.start));
            }
            _ => {}
        }
        Ok(())
    }

    fn dispatch(&mut self, _: &ProcessInfo, dispatch: &Dispatch<'_>) -> io::Result<()> {
        self.kernels.add((dispatch.kernel.record.name, dispatch.submitted.label), dispatch.duration());
        Ok(())
    }

    fn finish(&mut self, process: &ProcessInfo, _: &Completeness) -> io::Result<Report> {
        let mut report = Report::default();
        if let Some(sink) = &mut self.kernel_file {
            let name_of = |(name, label): (TextId, TextId)| names::of_kernel(process, name, label, self.basenames);
            report.files.extend(self.kernels.write(sink, name_of)?);
        }
        for (kind, totals) in &self.others {
            let mut sink = self.destination.table(kind, "csv")?;
            report.files.extend(totals.write(&mut sink, |name| process.text(name).to_owned())?);
        }
        Ok(report)
    }
}
