//! Kernel records a second, through the collector's capture, its pipeline and one plugin, into files in `TMPDIR`.

use std::fs;
use std::time::Instant;

use rocprof_collector::Recording;
use rocprof_records::Traced;
use rocprof_settings::{PluginChoice, Settings};
use rocprof_test_traces::{Stream, batches};
use rustix::time::{ClockId, clock_gettime};

const KERNELS: u64 = 500_000;
const ROUNDS: usize = 5;
/// A busy collector takes 64 KiB at a time from the ring, and flushes every 50 ms. At half a million kernels a
/// second, that is once in 40 batches.
const RECORDS_PER_BATCH: usize = 1250;
const BATCHES_PER_FLUSH: usize = 40;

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

fn measure(batches: &[&[u64]], plugin: Option<&PluginChoice>, stats: bool) -> Cost {
    let (folder, mut settings) = (tempfile::tempdir().unwrap(), Settings::default());
    settings.output.directory = Some(folder.path().into());
    settings.output.plugins.extend(plugin.cloned());
    settings.output.stats = stats;
    let (wall, cpu) = (Instant::now(), cpu_nanoseconds());
    let mut recording = Recording::open(&settings, rocprof_sqlite::open_with_others, batches[0]);
    for between_flushes in batches.chunks(BATCHES_PER_FLUSH) {
        for batch in between_flushes {
            recording.append(batch);
            while recording.advance() {}
        }
        recording.flush();
    }
    let outcome = recording.finish();
    let (wall, cpu) = (wall.elapsed().as_nanos() as f64, cpu_nanoseconds() - cpu);
    assert_eq!((outcome.run.completeness.recorded, outcome.errors), (KERNELS, vec![]));
    let bytes: u64 = outcome.report.files.iter().map(|file| fs::metadata(file).unwrap().len()).sum();
    Cost { wall_ns: wall / KERNELS as f64, cpu_ns: cpu / KERNELS as f64, bytes: bytes / KERNELS }
}

fn main() {
    let words = stream();
    let batches: Vec<_> = batches(&words, RECORDS_PER_BATCH).collect();
    println!(
        "{KERNELS} kernels, median of {ROUNDS} rounds; each row includes the capture and pipeline, which are `none`"
    );
    println!("{:<10} {:>12} {:>10} {:>10} {:>8}", "plugin", "kernels/s", "wall ns", "CPU ns", "bytes");
    for name in ["none", "file", "file v1", "cli", "perfetto", "json", "capture", "--stats", "sqlite", "rocpd"] {
        let plugin = if name == "file v1" { Some(PluginChoice::File { version: 1 }) } else { name.parse().ok() };
        let mut costs = [(); ROUNDS].map(|()| measure(&batches, plugin.as_ref(), name == "--stats"));
        costs.sort_by(|a, b| a.wall_ns.total_cmp(&b.wall_ns));
        let Cost { wall_ns, cpu_ns, bytes } = costs[ROUNDS / 2];
        println!("{name:<10} {:>12.0} {wall_ns:>10.0} {cpu_ns:>10.0} {bytes:>8}", 1e9 / wall_ns);
    }
}
