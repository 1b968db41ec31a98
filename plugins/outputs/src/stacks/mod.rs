//! `--launch-stacks`: GPU time by host stack, in `stacks_<N>.folded` and, for pprof, `stacks_<N>.pb.gz`.

mod pprof;

use std::collections::BTreeMap;
use std::io;

use rocprof_plugin_api::{Destination, Plugin, Report, Sink};
use rocprof_run::{Columns, NO_STACK, Run, StackTime, stack_times};
use rocprof_text::terminal;

/// How many places the closing summary names.
const PLACES_SHOWN: usize = 3;

pub struct StackFiles {
    folded: Sink,
    pprof: Sink,
    basenames: bool,
}

impl StackFiles {
    pub fn open(destination: &Destination, basenames: bool) -> io::Result<Self> {
        Ok(Self {
            folded: destination.table("stacks", "folded")?,
            pprof: destination.table("stacks", "pb.gz")?,
            basenames,
        })
    }
}

impl Plugin for StackFiles {
    fn request(&self, columns: &mut Columns) {
        columns.stacks = true;
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        let times = stack_times(run, self.basenames);
        for (line, nanoseconds) in add_up(&times, |time| folded(run, time)) {
            self.folded.record(|out| out.extend(format!("{line} {nanoseconds}\n").as_bytes()))?;
        }
        let profile = pprof::encode(run, &times)?;
        self.pprof.record(|out| out.extend(profile))?;

        let mut report = Report::of_files([self.folded.finish()?, self.pprof.finish()?].into_iter().flatten());
        (report.findings, report.warnings) = (largest_places(run, &times), run.stacks.warnings());
        if times.is_empty() && run.completeness.recorded > 0 {
            report.warnings.push("no kernel has a stack, since none was launched through HIP or CUDA".into());
        }
        Ok(report)
    }
}

fn add_up(times: &[StackTime], key: impl Fn(&StackTime) -> String) -> BTreeMap<String, u128> {
    let mut totals = BTreeMap::new();
    times.iter().for_each(|time| *totals.entry(key(time)).or_default() += u128::from(time.nanoseconds));
    totals
}

/// The format has no way to quote, so what would end a frame or a line is replaced.
fn folded(run: &Run, time: &StackTime) -> String {
    let frames = run.stacks.frames(time.stack);
    let host = frames.iter().rev().map(ToString::to_string).chain(frames.is_empty().then(|| NO_STACK.to_owned()));
    let names = host.chain([format!("[GPU] {}", time.work)]);
    names.map(|name| name.replace(';', ",").replace(char::is_control, " ")).collect::<Vec<_>>().join(";")
}

fn largest_places(run: &Run, times: &[StackTime]) -> Vec<String> {
    let place = |time: &StackTime| run.stacks.place(time.stack).map_or(NO_STACK.to_owned(), ToString::to_string);
    let mut places: Vec<_> = add_up(times, place).into_iter().collect();
    places.sort_by_key(|&(_, nanoseconds)| std::cmp::Reverse(nanoseconds));
    let whole = places.iter().map(|(_, nanoseconds)| nanoseconds).sum::<u128>().max(1) as f64;
    let line = |(place, nanoseconds): &(String, u128)| {
        terminal::shorten(&format!("{:.1}% of GPU time is from {place}", 100.0 * *nanoseconds as f64 / whole), 200)
    };
    places.iter().take(PLACES_SHOWN).map(line).collect()
}
