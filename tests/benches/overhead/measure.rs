//! Time, CPU and memory of a command and its children.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rocprof_tests::Process;

#[derive(Clone, Copy)]
pub struct Cost {
    /// The number that the program printed.
    pub printed: f64,
    pub until_printed_ms: f64,
    pub wall_ms: f64,
    pub cpu_ms: f64,
}

#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub megabytes: f64,
    pub descriptors: usize,
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Cost {
    pub fn of(mut command: Command) -> Self {
        let (cpu_before, started) = (children_cpu_ms(), Instant::now());
        let elapsed_ms = || started.elapsed().as_secs_f64() * 1e3;
        let mut child = spawn(&mut command);
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let printed = lines.find_map(|line| line.ok()?.parse().ok());
        let until_printed_ms = elapsed_ms();
        succeed(child);
        Self {
            printed: printed.unwrap(),
            until_printed_ms,
            wall_ms: elapsed_ms(),
            cpu_ms: children_cpu_ms() - cpu_before,
        }
    }
}

impl Footprint {
    /// The peaks of the command's children with these names, and what it printed.
    pub fn peaks(mut command: Command, names: [&str; 2]) -> ([Self; 2], String) {
        let (mut child, mut peaks) = (spawn(&mut command), [Self::default(); 2]);
        while child.try_wait().unwrap().is_none() {
            for (peak, name) in peaks.iter_mut().zip(names) {
                let Some(process @ Process(pid)) = Process(child.id()).child_named(name) else { continue };
                let status = process.read("status");
                let kilobytes = status
                    .lines()
                    .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
                peak.megabytes = peak.megabytes.max(kilobytes.unwrap_or(0.0) / 1024.0);
                peak.descriptors =
                    peak.descriptors.max(fs::read_dir(format!("/proc/{pid}/fd")).map_or(0, Iterator::count));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        let printed = std::io::read_to_string(child.stdout.take().unwrap()).unwrap();
        succeed(child);
        (peaks, printed)
    }
}

/// The share of a core that the command and its children use for some seconds after its first line.
pub fn idle_share(mut command: Command) -> f64 {
    let mut child = spawn(&mut command);
    BufReader::new(child.stdout.take().unwrap()).lines().next();
    let nanoseconds = || -> f64 {
        let threads = Process(child.id())
            .family()
            .into_iter()
            .flat_map(|Process(pid)| fs::read_dir(format!("/proc/{pid}/task")).unwrap());
        let running = |statistics: String| statistics.split(' ').next()?.parse::<f64>().ok();
        threads.filter_map(|thread| running(fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?)).sum()
    };
    std::thread::sleep(Duration::from_secs(1));
    let before = nanoseconds();
    std::thread::sleep(Duration::from_secs(4));
    let share = (nanoseconds() - before) / 4e9;
    succeed(child);
    share
}

fn spawn(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// A run that lost records has status 74, so it cannot pass for a fast one.
fn succeed(mut child: Child) {
    let mut errors = String::new();
    child.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
    assert!(child.wait().unwrap().success(), "{errors}");
}

#[allow(unsafe_code)]
fn children_cpu_ms() -> f64 {
    // SAFETY: `rusage` is plain data, which the call fills.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3).sum()
}
