//! `explain`, with its page, on ten million kernels with their calls (a capture in `TMPDIR`), and on a tenth of that.
//! Fails past 10 s or 2 GB, or if the time grows much faster than the run. An argument gives other millions.

use std::process::ExitCode;
use std::time::Instant;

use rocprof_capture::Writer;
use rocprof_explain::Options;
use rocprof_records::{Api, ApiCall, Direction, MarkerKind, OperationFlags, Submitted, Traced};
use rocprof_test_traces::{Stream, peak_megabytes};
use rustix::time::{ClockId, clock_gettime};

const KERNELS_PER_STEP: u64 = 200;

/// Each step has every fault, so that every rule replays the run. Its two streams overlap.
fn write_capture(mut writer: Writer, kernels: u64) {
    let names: Vec<_> = (0..50).map(|n| format!("void demo::stencil<float, {n}>(float*, int)")).collect();
    let mut stream = Stream::new(Traced::KERNELS | Traced::HIP_API | Traced::HIP_ACTIVITY | Traced::MARKERS);
    let functions = ["hipMalloc", "hipMemcpyAsync", "hipLaunchKernel", "hipDeviceSynchronize", "hipFree"];
    let [allocate, copy, launch, wait, free] = functions.map(|name| stream.text(name));
    let (mut now, mut correlation, mut ends) = (3_105_553_035_986, 0, [0; 2]);
    let mut call = |stream: &mut Stream, now: &mut u64, function, stream_plus_one, length: u64| {
        (*now, correlation) = (*now + 700 + length, correlation + 1);
        let call =
            ApiCall { start: *now - length, end: *now, correlation, function, stream_plus_one, ..ApiCall::default() };
        stream.add(ApiCall { api: Api::HIP, thread: 43, ..call }, &[]);
        Submitted { correlation, stream_plus_one, ..Submitted::default() }
    };
    for _ in 0..kernels / KERNELS_PER_STEP {
        stream.marker(MarkerKind::PUSH, "load", now, 0).marker(MarkerKind::POP, "", now + 300_000, 0);
        now += 300_000;
        stream.marker(MarkerKind::PUSH, "step", now, 0);
        call(&mut stream, &mut now, allocate, 0, 50_000);
        let Submitted { correlation, .. } = call(&mut stream, &mut now, copy, 1, 120_000);
        let (flags, direction, bytes) = (OperationFlags::PAGEABLE, Direction::HOST_TO_DEVICE, 1 << 20);
        let upload =
            Submitted { correlation, stream_plus_one: 1, flags, direction, bytes, ..stream.copy(Api::HIP, "Copy") };
        stream.run(upload, now - 110_000, now - 5000);
        for (index, name) in (0..KERNELS_PER_STEP).zip(names.iter().cycle()) {
            let Submitted { correlation, stream_plus_one, .. } =
                call(&mut stream, &mut now, launch, 1 + index as u32 % 2, 3000);
            let (kernel, end) =
                (Submitted { correlation, stream_plus_one, ..stream.launch(name) }, &mut ends[index as usize % 2]);
            let start = (now + 4000).max(*end + 1000);
            *end = start + if index % 20 == 0 { 40_000 } else { 900 + correlation % 997 };
            stream.run(kernel, start, *end);
        }
        let rest = ends[0].max(ends[1]).saturating_sub(now);
        call(&mut stream, &mut now, wait, 0, rest + 3000);
        call(&mut stream, &mut now, free, 0, 50_000);
        stream.marker(MarkerKind::POP, "", now, 0);
        writer.append(&std::mem::take(&mut stream.words)).unwrap();
    }
    writer.append(&stream.end()).unwrap();
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Returns the seconds that it took, and those of CPU time.
fn measure(kernels: u64) -> (f64, f64) {
    let capture = tempfile::NamedTempFile::new().unwrap();
    write_capture(Writer::new(capture.reopen().unwrap()).unwrap(), kernels);
    let options = Options { range: None, what_if: vec!["stencil=2x".parse().unwrap()] };
    let (wall, cpu) = (Instant::now(), cpu_seconds());
    let (explanation, page) = rocprof_report::read(&[capture.path().into()], &options, |_| {}).unwrap();
    let mut html = Vec::new();
    page.write(&mut html).unwrap();
    let (seconds, cpu) = (wall.elapsed().as_secs_f64(), cpu_seconds() - cpu);

    assert_eq!(explanation.gpus[0].kernels, kernels);
    assert!(html.len() < 10_000_000);
    let (findings, kilobytes) = (explanation.findings.len(), html.len() / 1000);
    println!(
        "{kernels} kernels, {findings} findings: {seconds:.2} s, {cpu:.2} s of CPU, {} MB at peak, a page of {kilobytes} kB",
        peak_megabytes()
    );
    (seconds, cpu)
}

fn main() -> ExitCode {
    let millions = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(10);
    let [(_, small), (seconds, large)] = [100_000 * millions, 1_000_000 * millions].map(measure);
    if seconds < 10.0 && peak_megabytes() < 2000 && large < 15.0 * small {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
