//! `report` on a capture of ten million kernels in `TMPDIR`. Fails past 5 s or 260 MB.

use std::process::ExitCode;
use std::time::Instant;

use rocprof_analysis::RunReport;
use rocprof_capture::Writer;
use rocprof_records::{Completed, Submitted, Traced};
use rocprof_test_traces::{Stream, peak_megabytes};
use rustix::time::{ClockId, clock_gettime};

const KERNELS: u64 = 10_000_000;
const QUEUES: u64 = 4;
/// This many are submitted before the first of them completes.
const IN_FLIGHT: u64 = 1000;

/// The queues overlap, so that neither completions nor starts come in the order of dispatch.
fn write_capture(mut writer: Writer) {
    let names: Vec<_> = (0..50).map(|n| format!("void demo::stencil<float, {n}>(float*, int) (.kd)")).collect();
    let mut stream = Stream::new(Traced::KERNELS);
    for first in (0..KERNELS).step_by(IN_FLIGHT as usize) {
        for (id, name) in (first..first + IN_FLIGHT).zip(names.iter().cycle()) {
            let launch = stream.launch(name);
            stream.add(Submitted { queue: (id % QUEUES) as u32, ..launch }, &[]);
        }
        for id in (0..QUEUES).rev().flat_map(|queue| (first + queue..first + IN_FLIGHT).step_by(QUEUES as usize)) {
            let start = 3_105_553_035_986 + id * 2000 + (QUEUES - id % QUEUES) * 30_011;
            stream.add(Completed::at(id, start, start + 900 + id % 997), &[]);
        }
        writer.append(&std::mem::take(&mut stream.words)).unwrap();
    }
    writer.append(&stream.end()).unwrap();
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn main() -> ExitCode {
    let capture = tempfile::NamedTempFile::new().unwrap();
    write_capture(Writer::new(capture.reopen().unwrap()).unwrap());
    let (wall, cpu) = (Instant::now(), cpu_seconds());
    let report = RunReport::read(&[capture.path().into()], false, 5).unwrap();
    let (seconds, cpu, megabytes) = (wall.elapsed().as_secs_f64(), cpu_seconds() - cpu, peak_megabytes());

    assert_eq!(report.kernels.iter().map(|kernel| kernel.calls).sum::<u64>(), KERNELS);
    println!("{KERNELS} kernels: {seconds:.2} s, {cpu:.2} s of CPU, {megabytes} MB at peak");
    if seconds < 5.0 && megabytes < 260 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
