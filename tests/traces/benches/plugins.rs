//! Kernel records a second, through the collector's pipeline and one plugin into files in `TMPDIR`.

use std::fs;
use std::time::Instant;

use rocprof_collector::Pipeline;
use rocprof_records::{Traced, frames};
use rocprof_settings::{PluginChoice, Settings};
use rocprof_test_traces::Stream;
use rustix::time::{ClockId, clock_gettime};

const KERNELS: u64 = 500_000;
const ROUNDS: usize = 5;
/// A collector flushes every 50 ms, which is this many records at half a million kernels a second.
const FRAMES_PER_FLUSH: usize = 50_000;

/// Per kernel.
#[derive(Clone, Copy)]
struct Cost {
    wall_ns: f64,
    cpu_ns: f64,
    bytes: u64,
}

fn stream() -> Vec<u64> {
    let names: Vec<_> = (0..50).map(|n| format!("void demo::stencil<float, {n}>(float*, int) (.kd)")).collect();
    let mut stream = Stream::new(Traced::KERNELS);
    for (n, name) in (0..KERNELS).zip(names.iter().cycle()) {
        let start = 3_105_553_035_986 + n * 2000;
        stream.kernel(name, start, start + 900 + n % 997);
    }
    stream.end()
}

fn cpu_nanoseconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

fn measure(words: &[u64], plugin: Option<&PluginChoice>, stats: bool) -> Cost {
    let (folder, mut settings) = (tempfile::tempdir().unwrap(), Settings::default());
    settings.output.directory = Some(folder.path().into());
    settings.output.plugins.extend(plugin.cloned());
    settings.output.stats = stats;
    let (wall, cpu) = (Instant::now(), cpu_nanoseconds());
    let mut pipeline = Pipeline::new(|process| rocprof_sqlite::open_with_others(&settings, process));
    for (index, frame) in frames(words).enumerate() {
        pipeline.feed(frame);
        if index % FRAMES_PER_FLUSH == 0 {
            pipeline.flush();
        }
    }
    let outcome = pipeline.finish();
    let (wall, cpu) = (wall.elapsed().as_nanos() as f64, cpu_nanoseconds() - cpu);
    assert_eq!((outcome.completeness.recorded, outcome.errors), (KERNELS, vec![]));
    let bytes: u64 = outcome.report.files.iter().map(|file| fs::metadata(file).unwrap().len()).sum();
    Cost { wall_ns: wall / KERNELS as f64, cpu_ns: cpu / KERNELS as f64, bytes: bytes / KERNELS }
}

fn main() {
    let words = stream();
    println!("{KERNELS} kernels, median of {ROUNDS} rounds; each row includes the pipeline, which `none` is alone");
    println!("{:<10} {:>12} {:>10} {:>10} {:>8}", "plugin", "kernels/s", "wall ns", "CPU ns", "bytes");
    for name in ["none", "file", "file v1", "cli", "perfetto", "json", "capture", "--stats", "sqlite"] {
        let plugin = if name == "file v1" { Some(PluginChoice::File { version: 1 }) } else { name.parse().ok() };
        let mut costs = [(); ROUNDS].map(|()| measure(&words, plugin.as_ref(), name == "--stats"));
        costs.sort_by(|a, b| a.wall_ns.total_cmp(&b.wall_ns));
        let Cost { wall_ns, cpu_ns, bytes } = costs[ROUNDS / 2];
        println!("{name:<10} {:>12.0} {wall_ns:>10.0} {cpu_ns:>10.0} {bytes:>8}", 1e9 / wall_ns);
    }
}
