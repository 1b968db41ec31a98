//! What a job did between two looks at it, as text.

use std::collections::{BTreeMap, BTreeSet};

use rocprof_analysis::TableSize;
use rocprof_collector::steering::{KernelTotal, LongKernel, ProcessStatus};
use rocprof_run::names::{Title, compact};
use rocprof_text::terminal::{duration, escape, shorten};

/// However narrow the terminal is, the lines about a long kernel get this much.
const LEAST_WIDTH: usize = 40;

pub struct Screen<'a> {
    /// With the kernels that each submits in a second, and the share of the time that its kernels took.
    processes: Vec<(&'a ProcessStatus, f64, f64)>,
    /// The busiest come first.
    kernels: Vec<(&'a str, Rates)>,
}

/// Of one kernel in all processes.
#[derive(Clone, Copy, Default)]
struct Rates {
    calls_a_second: f64,
    share: f64,
    calls: u64,
    total_ns: u64,
}

impl<'a> Screen<'a> {
    /// A process that is not among the `earlier` has the rates of its whole run.
    pub fn new(earlier: &[ProcessStatus], later: &'a [ProcessStatus]) -> Self {
        let (start, unseen) = (ProcessStatus::default(), KernelTotal::default());
        let (mut processes, mut kernels) = (Vec::new(), BTreeMap::<_, Rates>::new());
        for now in later {
            let is_same = |then: &&ProcessStatus| then.pid == now.pid && then.elapsed_ns < now.elapsed_ns;
            let then = earlier.iter().find(is_same).unwrap_or(&start);
            let nanoseconds = (now.elapsed_ns - then.elapsed_ns).max(1) as f64;
            let rate = |now: u64, then: u64| now.saturating_sub(then) as f64 / nanoseconds;
            let (old, mut share) = (BTreeMap::from_iter(then.kernels.iter().map(|it| (&it.name, it))), 0.0);
            for kernel in &now.kernels {
                let (old, rates) =
                    (*old.get(&kernel.name).unwrap_or(&&unseen), kernels.entry(&*kernel.name).or_default());
                rates.calls_a_second += 1e9 * rate(kernel.calls, old.calls);
                rates.share += rate(kernel.total_ns, old.total_ns);
                rates.calls = rates.calls.saturating_add(kernel.calls);
                rates.total_ns = rates.total_ns.saturating_add(kernel.total_ns);
                share += rate(kernel.total_ns, old.total_ns);
            }
            processes.push((now, 1e9 * rate(now.submitted, then.submitted), share));
        }
        let mut kernels = Vec::from_iter(kernels);
        kernels.sort_by(|(_, a), (_, b)| b.share.total_cmp(&a.share).then(b.total_ns.cmp(&a.total_ns)));
        Self { processes, kernels }
    }

    pub fn to_text(&self, size: TableSize) -> String {
        let parts = [self.process_table(size), self.long_kernels(size), self.kernel_table(size), self.notes()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn process_table(&self, size: TableSize) -> String {
        let rows = self.processes.iter().map(|&(process, rate, share)| {
            let ProcessStatus { pid, submitted, recorded, filtered, lost, untimed, awaited, .. } = *process;
            let pending = [recorded, filtered, lost, untimed].into_iter().fold(submitted, u64::saturating_sub);
            let state = if process.is_recording { "recording" } else { "stopped" };
            let rank = process.rank.map_or("-".into(), |rank| rank.to_string());
            let mut cells = vec![pid.to_string(), rank, state.into(), format!("{rate:.0}"), percent(share)];
            cells.extend([recorded, filtered, pending.saturating_add(awaited), lost].map(|count| count.to_string()));
            let command = process.command.join(" ");
            let folder = process.command.first().and_then(|program| program.rfind('/')).map_or(0, |slash| slash + 1);
            (cells, Title::plain(&command[folder..]))
        });
        let headings =
            ["PID", "Rank", "State", "Kernels/s", "Busy", "Recorded", "Filtered", "Pending", "Lost", "Command"];
        table(TableSize { rows: usize::MAX, ..size }, &headings, rows.collect())
    }

    fn kernel_table(&self, size: TableSize) -> String {
        let rows =
            self.kernels.iter().take(size.rows).map(|&(name, Rates { calls_a_second, share, calls, total_ns })| {
                let (total, mean) = (duration(total_ns as f64), duration(total_ns as f64 / calls.max(1) as f64));
                (vec![format!("{calls_a_second:.0}"), percent(share), calls.to_string(), total, mean], title(name))
            });
        let text = table(size, &["Calls/s", "Busy", "Calls", "Total", "Mean", "Kernel"], rows.collect());
        let left_out = self.kernels.len().saturating_sub(size.rows);
        if left_out > 0 { format!("{text}and {left_out} more\n") } else { text }
    }

    fn long_kernels(&self, size: TableSize) -> String {
        let all = self.processes.iter().flat_map(|(it, ..)| it.long_kernels.iter().map(|kernel| (it.pid, kernel)));
        all.map(|(pid, kernel)| long_kernel(pid, kernel, size.width)).collect()
    }

    fn notes(&self) -> String {
        let mut notes = BTreeSet::new();
        for (process @ ProcessStatus { pid, .. }, ..) in &self.processes {
            let models = process.simulated.iter().map(|model| escape(&model.to_uppercase()));
            notes.extend(models.map(|model| format!("simulated {model}: these times are not a real GPU's")));
            notes.extend((!process.traces_kernels).then(|| format!("pid {pid} traces no kernels")));
            let estimates = "under --sample, times are estimates, and only a timed kernel can be seen to run for long";
            notes.extend((process.untimed > 0).then(|| estimates.to_owned()));
            let lag = "has records that wait in its capture; their kernels count as pending";
            notes.extend((!process.has_read_all).then(|| format!("pid {pid} {lag}")));
            if process.long_kernels.iter().any(|kernel| kernel.place.is_none()) {
                notes.insert("with --launch-stacks or --explain, a long kernel has the line that launched it".into());
            }
        }
        notes.iter().map(|note| format!("Note: {note}\n")).collect()
    }
}

fn long_kernel(pid: u32, kernel: &LongKernel, width: usize) -> String {
    let (long, behind, room) = (duration(kernel.for_ns as f64), kernel.behind, width.max(LEAST_WIDTH));
    let mut lines = match kernel {
        LongKernel { name: Some(name), dispatch: Some(id), gpu: Some(gpu), queue: Some(queue), .. } => {
            let lead = format!("Unfinished for {long}: ");
            let name = title(name).fitted(room.saturating_sub(lead.len()));
            vec![lead + &name, format!("  pid {pid}, dispatch {id}, GPU {gpu}, queue {queue}, with {behind} behind it")]
        }
        _ => vec![
            format!("Unfinished for {long}: a kernel that CUPTI has not named; `rocprof-rs ctl dump` asks it to"),
            format!("  pid {pid}, with up to {behind} behind it"),
        ],
    };
    if let Some(thread) = kernel.thread {
        let verb = if kernel.name.is_some() { "launched" } else { "probably launched" };
        let detail = |word, text: &Option<String>| text.as_ref().map(|it| format!(" {word} {it}")).unwrap_or_default();
        lines.push(format!(
            "  {verb} by thread {thread}{}{}",
            detail("with", &kernel.call),
            detail("at", &kernel.place)
        ));
        lines.extend(kernel.name.is_none().then(|| "  or by a launch soon after that one".to_owned()));
    }
    lines.extend((!kernel.ranges.is_empty()).then(|| format!("  that thread is now in {}", kernel.ranges.join(" > "))));
    lines.iter().map(|line| shorten(line, room) + "\n").collect()
}

/// Without rows it is empty.
fn table(size: TableSize, headings: &[&str], rows: Vec<(Vec<String>, Title)>) -> String {
    let cells = rows.iter().map(|(figures, name)| (figures.clone(), vec![name]));
    if rows.is_empty() { String::new() } else { size.table(headings, cells) }
}

fn title(name: &str) -> Title {
    Title { full: name.to_owned(), short: compact(name) }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(pid: u32, seconds: u64, kernels: &[(&str, u64, u64)]) -> ProcessStatus {
        let total =
            |&(name, calls, ms): &(&str, u64, u64)| KernelTotal { name: name.into(), calls, total_ns: ms * 1_000_000 };
        let recorded = kernels.iter().map(|kernel| kernel.1).sum();
        ProcessStatus {
            pid,
            command: vec!["/bin/app".into(), "a/b".into()],
            elapsed_ns: seconds * 1_000_000_000,
            submitted: recorded + 2,
            recorded,
            kernels: kernels.iter().map(total).collect(),
            is_recording: true,
            traces_kernels: true,
            has_read_all: true,
            ..ProcessStatus::default()
        }
    }

    #[test]
    fn rates_are_those_between_two_looks_and_names_stay_text() {
        let earlier = [process(7, 10, &[("old", 100, 9000), ("new\x1b[2J", 10, 10)])];
        let later =
            [process(7, 12, &[("old", 100, 9000), ("new\x1b[2J", 50, 1010)]), process(8, 4, &[("old", 38, 1000)])];
        let expected = "\
PID  Rank      State  Kernels/s   Busy  Recorded  Filtered  Pending  Lost  Command
  7     -  recording         20  50.0%       150         0        2     0  app a/b
  8     -  recording         10  25.0%        38         0        2     0  app a/b

Calls/s   Busy  Calls   Total      Mean  Kernel
     20  50.0%     50  1.01 s  20.20 ms  new\\u{1b}[2J
and 1 more
";
        assert_eq!(Screen::new(&earlier, &later).to_text(TableSize { rows: 1, width: 100 }), expected);
    }
}
