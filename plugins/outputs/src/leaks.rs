//! `--memory-trace`: the peak, and `leaks_<N>.csv` with what was never freed.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rocprof_plugin_api::{Destination, Plugin, Report, Sink};
use rocprof_records::{Acquired, Ending};
use rocprof_run::{Columns, Run, StackFrame, names};
use rocprof_settings::{Settings, Suppressions};
use rocprof_text::{basename, terminal};

use crate::text::Append;

const HEADER: &str = "Kind,Bytes,Function,File,Line,API,Handle,Device,TID,Timestamp,Stack\n";
/// How many places the closing summary names.
const PLACES_SHOWN: usize = 5;
/// CUDA's and HIP's headers wrap these in templates, which are compiled into the program but are not its code.
const HEADER_WRAPPERS: [&str; 13] = [
    "cudaEventCreate",
    "cudaMallocAsync",
    "cudaMallocFromPoolAsync",
    "cudaMallocHost",
    "hipExtMallocWithFlags",
    "hipHostAlloc",
    "hipHostMalloc",
    "hipMalloc",
    "hipMallocAsync",
    "hipMallocFromPoolAsync",
    "hipMallocHost",
    "hipMallocManaged",
    "hipMallocPitch",
];

pub struct Leaks {
    sink: Sink,
    fail_on_leak: bool,
    suppressions: Suppressions,
}

impl Leaks {
    pub fn open(destination: &Destination, settings: &Settings) -> io::Result<Self> {
        let mut sink = destination.table("leaks", "csv")?;
        sink.record(|out| out.extend(HEADER.as_bytes()))?;
        Ok(Self { sink, fail_on_leak: settings.fail_on_leak, suppressions: settings.output.leak_suppressions.clone() })
    }

    /// The leaks that no pattern matches, and a line for each pattern that matches some.
    fn suppress<'a>(&self, run: &'a Run) -> (Vec<&'a Acquired>, Vec<String>) {
        let (mut left, mut totals, mut by_stack) = (Vec::new(), BTreeMap::<usize, (u64, u64)>::new(), BTreeMap::new());
        for leak in run.memory.held.values() {
            let names =
                run.stacks.frames(leak.stack as u32).iter().flat_map(|it| [&*it.function, &it.file, &it.library]);
            let names = names.chain([run.process.text(leak.function)]);
            match *by_stack.entry((leak.stack, leak.function)).or_insert_with(|| self.suppressions.find(names)) {
                Some(pattern) => {
                    let (count, bytes) = totals.entry(pattern).or_default();
                    (*count, *bytes) = (*count + 1, bytes.saturating_add(leak.bytes));
                }
                None => left.push(leak),
            }
        }
        let line = |(pattern, (count, bytes)): (usize, (u64, u64))| {
            let (pattern, leaks) = (&self.suppressions.0[pattern], if count == 1 { "leak" } else { "leaks" });
            terminal::shorten(&format!("suppressed: {count} {leaks} of {}, by leak:{pattern}", size(bytes)), 200)
        };
        (left, totals.into_iter().map(line).collect())
    }

    /// Writes the rows, and returns a line for each of the largest places.
    fn write_rows(&mut self, run: &Run, leaks: &[&Acquired]) -> io::Result<Vec<String>> {
        let process = &run.process;
        let mut places = BTreeMap::<_, (u64, u64)>::new();
        for leak in leaks {
            let (id, is_wrapper) =
                (leak.stack as u32, |it: &&StackFrame| HEADER_WRAPPERS.contains(&basename(&it.function)));
            let stack = run.stacks.frames(id);
            // CUDA's runtime is usually linked into the program, so its own frames come first.
            let is_called = |it: &StackFrame| basename(&it.function) == process.text(leak.function);
            let stack = &stack[stack.iter().position(is_called).map_or(0, |called| called + 1)..];
            let stack = &stack[stack.iter().take_while(|it| is_called(it)).count()..];
            let stack = &stack[stack.iter().take_while(is_wrapper).count()..];
            // What calls HIP for a Python program is some library's allocator, which tells its reader nothing.
            let caller = run.stacks.place(id).filter(|it| it.is_python).or(stack.first()).cloned().unwrap_or_default();
            self.sink.record(|out| write_row(out, leak, process.text(leak.function), &caller, stack))?;
            let (bytes, count) = places.entry((caller, leak.resource, leak.function)).or_default();
            (*bytes, *count) = (bytes.saturating_add(leak.bytes), *count + 1);
        }
        let mut places: Vec<_> = places.into_iter().collect();
        places.sort_by_key(|&(_, total)| std::cmp::Reverse(total));
        let lines = places.iter().take(PLACES_SHOWN).map(|((caller, resource, function), (bytes, count))| {
            let size = if *bytes == 0 { String::new() } else { format!(", {},", size(*bytes)) };
            let line = format!(
                "  {count} {}{size} from {} in {}",
                names::resource(*resource),
                process.text(*function),
                site(caller)
            );
            terminal::shorten(&line, 200)
        });
        let rest = (places.len() > PLACES_SHOWN).then(|| format!("  and {} more places", places.len() - PLACES_SHOWN));
        Ok(lines.chain(rest).collect())
    }
}

impl Plugin for Leaks {
    fn request(&self, columns: &mut Columns) {
        (columns.memory, columns.stacks) = (true, true);
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        let (process, completeness, (held, suppressed)) = (&run.process, run.completeness, self.suppress(run));
        let peak = |(device, &bytes)| format!("peak memory on device {device}: {}", size(bytes));
        let mut report = Report { findings: run.memory.peaks.iter().map(peak).collect(), ..Report::default() };
        let doubt = match completeness.ending {
            Ending::HANDED_OVER => Some("the process was still running, so it may yet free what is listed as leaked"),
            Ending::EXITED if process.part > 0 => {
                Some("this capture starts in the middle of the run, so earlier leaks are missing")
            }
            Ending::EXITED if completeness.lost_events > 0 => {
                Some("events were lost, so the list of leaks may be wrong")
            }
            Ending::EXITED => None,
            _ => Some("the process did not exit normally, so its leaks are whatever it held at that moment"),
        };
        report.warnings.extend(doubt.filter(|_| !held.is_empty() || process.part > 0).map(str::to_owned));
        let unseen = why_unseen(run);
        report.failed_check =
            self.fail_on_leak && (!held.is_empty() || unseen.is_some()) && completeness.ending != Ending::HANDED_OVER;

        let bytes = held.iter().fold(0_u64, |total, leak| total.saturating_add(leak.bytes));
        let total = match held.len() {
            0 if unseen.is_none() && !suppressed.is_empty() => "no leaks but those that are suppressed".to_owned(),
            0 => unseen.map_or("no leaks".to_owned(), |why| format!("cannot check for leaks: {why}")),
            1 => format!("1 leak of {}", size(bytes)),
            count => format!("{count} leaks of {} in all", size(bytes)),
        };
        report.warnings.extend(report.failed_check.then(|| format!("--fail-on-leak: {total}")));
        report.findings.push(total);
        report.findings.extend(self.write_rows(run, &held)?);
        report.findings.extend(suppressed);
        report.warnings.extend(run.stacks.warnings());
        report.files.extend(self.sink.finish()?);
        Ok(report)
    }
}

/// Why an empty list would prove nothing.
fn why_unseen(run: &Run) -> Option<&'static str> {
    if run.process.runtimes.is_empty() {
        Some("no GPU runtime was traced")
    } else {
        (run.completeness.lost_events > 0 || run.process.part > 0).then_some("records are missing")
    }
}

fn write_row(out: &mut Vec<u8>, leak: &Acquired, api: &str, caller: &StackFrame, stack: &[StackFrame]) {
    let Acquired { resource, bytes, handle, device, thread, time, .. } = leak;
    // Writing to a vector cannot fail.
    let _ = write!(out, "{},{bytes},", names::resource(*resource));
    out.quoted(&caller.function).text(",").quoted(&caller.file);
    let _ = write!(out, ",{},", caller.line.map(|line| line.to_string()).unwrap_or_default());
    let _ = write!(out.quoted(api), ",{handle:#x},{device},{thread},{time},");
    out.quoted(&stack.iter().map(site).collect::<Vec<_>>().join(" <- ")).text("\n");
}

fn site(StackFrame { function, file, line, .. }: &StackFrame) -> String {
    line.map_or_else(|| function.to_string(), |line| format!("{function} at {file}:{line}"))
}

/// The exact number, and from 1 MiB up a rounded one as well.
fn size(bytes: u64) -> String {
    match bytes.checked_ilog2().unwrap_or(0) {
        ..20 => format!("{bytes} bytes"),
        20..30 => format!("{bytes} bytes ({:.1} MiB)", bytes as f64 / f64::from(1 << 20)),
        _ => format!("{bytes} bytes ({:.1} GiB)", bytes as f64 / f64::from(1 << 30)),
    }
}
