//! Whether memory and disk stay flat while a server launches graphs under the flight recorder.
//!
//! Its arguments are the number of kernels, 10 million by default, and then further flags for the profiler.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rocprof_tests::{Process, Run, Sandbox, hip};

const PARTS: usize = 10;

fn resident_bytes(process: Option<Process>) -> u64 {
    let status = process.map(|process| process.read("status")).unwrap_or_default();
    let kilobytes = |line: &str| line.strip_prefix("VmRSS:")?.trim_end_matches("kB").trim().parse::<u64>().ok();
    1024 * status.lines().find_map(kilobytes).unwrap_or(0)
}

fn disk_bytes(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| disk_bytes(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|word| word != "--bench");
    let kernels: u64 = arguments.next().map_or(10_000_000, |count| count.parse().expect("a number of kernels"));
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler("-d out --flight-recorder 1s");
    command.args(arguments).arg(hip("server")).args([&kernels.to_string(), "flood"]);
    let mut running = command.env("ROCPROF_SIM_EXECUTE", "0").env_remove("ROCPROF_SIM_LOG").start();
    let (began, launcher, mut samples) = (Instant::now(), Process(running.child.id()), Vec::new());
    while running.child.try_wait().unwrap().is_none() {
        let [program, collector] = ["server", "trace-collector"].map(|it| resident_bytes(launcher.child_named(it)));
        samples.push([program, collector, disk_bytes(&sandbox.path("out"))]);
        std::thread::sleep(Duration::from_millis(20));
    }
    let run = running.finish();
    assert!(run.status.success(), "{run}");

    println!("| Tenth of the run | Program, MB | Collector, MB | Disk, MB |\n|---|---|---|---|");
    for (part, samples) in (1..).zip(samples.chunks(samples.len().div_ceil(PARTS))) {
        let peak = |column: usize| samples.iter().map(|sample| sample[column]).max().unwrap() as f64 / 1e6;
        println!("| {part} | {:.1} | {:.1} | {:.1} |", peak(0), peak(1), peak(2));
    }
    let [submitted, recorded, ..] = run.counts()[0];
    println!("\nEach is a peak. {recorded} of {submitted} kernels were recorded, in {:.0?}.", began.elapsed());
}
