//! `explain`, with its page, and `merge` on a job of 1,024 ranks of 100,000 kernels with their calls. Fails if either
//! takes a minute or 2 GB. Two arguments give other numbers of ranks and kernels. It needs 25 GB in `TMPDIR`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use rocprof_analysis::in_order;
use rocprof_capture::Writer;
use rocprof_explain::{Options, Rule};
use rocprof_records::{Api, ApiCall, MarkerKind, Process, Submitted, Traced};
use rocprof_test_traces::{Stream, peak_megabytes};
use rustix::time::{ClockId, clock_gettime};

/// The last of them is a collective.
const KERNELS_PER_STEP: u64 = 200;
const STEP_NS: u64 = 3_000_000;
const LATE_RANK: u32 = 1;

/// Each step loads, launches and waits. One rank loads for longer, and the others wait for it in the collective.
fn write_capture(path: &Path, rank: u32, kernels: u64) {
    let mut names: Vec<_> =
        (1..KERNELS_PER_STEP).map(|n| format!("void demo::stencil<float, {n}>(float*, int)")).collect();
    names.push("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)".into());
    let traced = Traced::KERNELS | Traced::HIP_API | Traced::HIP_ACTIVITY | Traced::MARKERS;
    let process = Process { pid: 42, rank_plus_one: rank + 1, traced, started: 100, ..Process::default() };
    let mut stream = Stream::of(process, &format!("node{}\0\0./app", rank / 8));
    let [launch, wait] = ["hipLaunchKernel", "hipDeviceSynchronize"].map(|name| stream.text(name));
    let (mut correlation, mut state) = (0, u64::from(rank));
    let mut call = |stream: &mut Stream, function, start, end| {
        correlation += 1;
        let call = ApiCall { start, end, correlation, function, stream_plus_one: 1, ..ApiCall::default() };
        stream.add(ApiCall { api: Api::HIP, thread: 43, ..call }, &[]);
        correlation
    };
    let mut jitter = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        state >> 55
    };
    for step in (0..kernels / KERNELS_PER_STEP).map(|step| 3_105_553_035_986 + step * STEP_NS) {
        let (mut now, mut end) = (step + if rank == LATE_RANK { 1_200_000 } else { 300_000 }, 0);
        stream.marker(MarkerKind::PUSH, "load", step, 0).marker(MarkerKind::POP, "", now, 0);
        for (index, name) in (1..).zip(&names) {
            let entered = now + 700 + jitter();
            now = entered + 3000 + jitter();
            let (correlation, start) = (call(&mut stream, launch, entered, now), (now + 4000).max(end + 1000));
            let length = jitter() + if index % 20 == 0 { 40_000 } else { 900 };
            end = if index == KERNELS_PER_STEP { step + STEP_NS - 10_000 } else { start + length };
            let kernel = Submitted { correlation, stream_plus_one: 1, ..stream.launch(name) };
            stream.run(kernel, start, end);
        }
        call(&mut stream, wait, now + 700, end + 3000);
    }
    Writer::new(File::create(path).unwrap()).unwrap().append(&stream.end()).unwrap();
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Returns whether it met the targets.
fn measure(what: &str, work: impl FnOnce()) -> bool {
    // This starts the peak afresh.
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let (wall, cpu) = (Instant::now(), cpu_seconds());
    work();
    let (seconds, cpu, peak) = (wall.elapsed().as_secs_f64(), cpu_seconds() - cpu, peak_megabytes());
    println!("{what}: {seconds:.2} s, {cpu:.2} s of CPU, {peak} MB at peak");
    seconds < 60.0 && peak < 2000
}

fn main() -> ExitCode {
    let mut numbers = std::env::args().filter_map(|word| word.parse::<u64>().ok());
    let (ranks, kernels) = (numbers.next().unwrap_or(1024).max(2), numbers.next().unwrap_or(100_000));
    let (folder, kernels) = (tempfile::tempdir().unwrap(), kernels.next_multiple_of(KERNELS_PER_STEP));
    let captures = Vec::from_iter((0..ranks).map(|rank| folder.path().join(rank.to_string())));
    let write = |path: &PathBuf| {
        write_capture(path, captures.iter().position(|it| it == path).unwrap() as u32, kernels);
        File::open(path)?.sync_all()
    };
    in_order(&captures, 0, write, |_, ()| Ok(())).unwrap();
    let megabytes =
        |paths: &[PathBuf]| paths.iter().map(|path| path.metadata().unwrap().len()).sum::<u64>() / 1_000_000;
    println!("{ranks} ranks of {kernels} kernels, in {} MB of captures", megabytes(&captures));

    let explain = measure("explain", || {
        let (explanation, page) = rocprof_report::read(&captures, &Options::default(), |_| {}).unwrap();
        page.write(&mut std::io::sink()).unwrap();
        assert_eq!(explanation.gpus.iter().map(|gpu| gpu.kernels).sum::<u64>(), ranks * kernels);
        assert!(explanation.findings.iter().any(|it| it.rule == Rule::LateRank && it.rank == Some(LATE_RANK)));
    });
    let merge = |path: &Path| assert_eq!(rocprof_analysis::merge(&captures, path, false).unwrap().ranks as u64, ranks);
    let timeline = folder.path().join("merged.pftrace");
    measure("merge to /dev/null", || merge(Path::new("/dev/null")));
    let merge = measure("merge", || merge(&timeline));
    println!("the timeline has {} MB", megabytes(&[timeline]));
    if explain && merge { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
