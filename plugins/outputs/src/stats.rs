//! `--stats`: calls and time by name, in the columns of rocprof's statistics files.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use rocprof_plugin_api::{Destination, Plugin, Report, Sink};
use rocprof_run::{Columns, ProcessInfo, Run, Total, totals_by_name};
use rocprof_settings::Domain;

use crate::text::Append;

pub struct Stats {
    destination: Destination,
    basenames: bool,
    /// Created at the start, so that the process with the plain `results` name has this plain name too.
    kernel_file: Option<Sink>,
}

impl Stats {
    pub fn open(destination: &Destination, process: &ProcessInfo, basenames: bool) -> io::Result<Self> {
        let kernel_file = process.traced.sees_kernels().then(|| destination.table("stats", "csv")).transpose()?;
        Ok(Self { destination: destination.clone(), basenames, kernel_file })
    }
}

impl Plugin for Stats {
    fn request(&self, columns: &mut Columns) {
        columns.call_totals = true;
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        let mut others = BTreeMap::<_, Vec<_>>::new();
        for (&(rows, name), &total) in &run.call_totals {
            let Some((_, domain)) = Domain::with(rows) else { continue };
            others.entry(domain.files[1]).or_default().push((run.process.text(name).to_owned(), total));
        }
        let is_sampled = run.process.sample.is_some();
        let kernels = self.kernel_file.take().map(|sink| write(sink, run.kernel_totals(self.basenames), is_sampled));
        let others =
            others.into_iter().map(|(kind, totals)| write(self.destination.table(kind, "csv")?, totals, false));
        let files = kernels.into_iter().chain(others).filter_map(Result::transpose);
        files.collect::<io::Result<Vec<_>>>().map(Report::of_files)
    }
}

/// A sample adds two columns, so that no estimate passes for a measurement.
fn write(
    mut sink: Sink,
    totals: impl IntoIterator<Item = (String, Total)>,
    is_sampled: bool,
) -> io::Result<Option<PathBuf>> {
    let rows = totals_by_name(totals);
    let whole = rows.iter().map(|(_, total)| total.nanoseconds).sum::<u128>().max(1);
    let more = if is_sampled { ",\"TimedCalls\",\"TotalErrorNs\"\n" } else { "\n" };
    sink.record(|out| _ = out.text("\"Name\",\"Calls\",\"TotalDurationNs\",\"AverageNs\",\"Percentage\"").text(more))?;
    for (name, total @ Total { calls, nanoseconds, untimed, .. }) in rows {
        sink.record(|out| {
            out.quoted(&name).text(",").number(calls).text(",").number(nanoseconds);
            out.text(",").number(nanoseconds / u128::from(calls));
            out.text(&format!(",{:?}", 100.0 * nanoseconds as f64 / whole as f64));
            if is_sampled {
                out.text(",").number(calls - untimed).text(",").number(total.margin().ceil() as u64);
            }
            out.text("\n");
        })?;
    }
    sink.finish()
}
