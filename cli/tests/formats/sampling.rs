//! What the commands make of a sample, for made-up runs whose true totals are known.

use rocprof_records::{End, Ending, Launches, Pick, Process, Submitted, TextId, Traced};
use rocprof_settings::Schedule;
use rocprof_test_traces::Stream;
use serde_json::json;

use crate::support::Folder;

/// The stream of a run in which kernel `k<n>` had the n-th list of durations.
pub fn sampled(one_in: u32, seed: u64, kernels: &[Vec<u64>]) -> Vec<u64> {
    let process = Process { pid: 42, traced: Traced::KERNELS, sample: one_in, ..Process::default() };
    let (mut stream, mut now, mut untimed) = (Stream::of(process, "node\0\0./app"), 1000, 0);
    for (index, durations) in kernels.iter().enumerate() {
        let (schedule, name) = (Schedule::new(one_in, (seed, index)), format!("k{index}"));
        for (launch, duration) in (0..).zip(durations) {
            let ((block, timed), submitted) = (schedule.block(launch), stream.launch(&name));
            if launch == timed {
                stream.run(
                    Submitted { pick: Pick::new(launch, block.count() as u32), ..submitted },
                    now,
                    now + duration,
                );
            }
            (now, untimed) = (now + duration, untimed + u64::from(launch != timed));
        }
    }
    for (kernel, durations) in (1..).zip(kernels) {
        stream.add(Launches { kernel, label: TextId::NONE, count: durations.len() as u64 }, &[]);
    }
    let submitted = kernels.iter().map(|durations| durations.len() as u64).sum();
    stream.add(End { submitted, untimed, ending: Ending::EXITED, ..End::default() }, &[]);
    stream.words
}

/// A duration from the number of its launch, and a random number from 0 to 1.
type Shape = fn(u64, f64) -> f64;

#[test]
fn error_bars_cover_the_true_totals_about_95_times_in_100_and_are_not_much_wider_than_that_takes() {
    const KERNELS: usize = 200;
    let shapes: [(&str, Shape); 6] = [
        ("noisy", |_, chance| 1000.0 + 1000.0 * chance),
        ("skewed", |_, chance| 1000.0 - 1000.0 * chance.ln()),
        ("in step with the sample", |launch, _| if launch % 20 < 10 { 1000.0 } else { 9000.0 }),
        ("in turns", |launch, _| if launch % 2 == 0 { 1000.0 } else { 9000.0 }),
        ("slow at first", |launch, chance| if launch == 0 { 1e7 } else { 1000.0 + 1000.0 * chance }),
        ("drifting", |launch, chance| 1000.0 + launch as f64 + 1000.0 * chance),
    ];
    let mut state = 1_u64;
    let mut chance = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 11) + 1) as f64 / (1_u64 << 53) as f64
    };
    for (what, shape) in shapes {
        let durations =
            |index: usize| (0..40 + 7 * index as u64).map(|launch| shape(launch, chance()) as u64).collect();
        let (folder, kernels) = (Folder::new(), Vec::<Vec<u64>>::from_iter((0..KERNELS).map(durations)));
        folder.capture("a.rpcap", &sampled(20, 1, &kernels));
        let (report, mut misses) = (folder.run("report --json a.rpcap").json(), Vec::new());
        for kernel in report["kernels"].as_array().unwrap() {
            let durations = &kernels[kernel["name"].as_str().unwrap()[1..].parse::<usize>().unwrap()];
            assert_eq!(kernel["calls"], durations.len());
            let miss = kernel["total_ns"].as_u64().unwrap().abs_diff(durations.iter().sum());
            misses.push(miss as f64 / kernel["total_error_ns"].as_f64().unwrap());
        }
        let within = |share: f64| 100 * misses.iter().filter(|&&miss| miss <= share).count() / KERNELS;
        assert!(within(1.0) >= 90 && within(0.25) <= 75, "{what}: {}%, {}%", within(1.0), within(0.25));
    }
}

#[test]
fn report_and_statistics_mark_their_estimates_and_give_no_gaps() {
    // The first launches are timed more often than the rest, which must not move the median.
    let (folder, warming) = (Folder::new(), [vec![9000; 16], vec![1000; 984]].concat());
    folder.capture("a.rpcap", &sampled(100, 1, &[warming, vec![5000; 3]]));
    let report = folder.run("report --json a.rpcap").json();
    let figures =
        |index: usize| ["calls", "total_ns", "median_ns", "max_ns"].map(|key| report["kernels"][index][key].clone());
    assert_eq!(json!([figures(0), figures(1)]), json!([[1000, 1_128_000, 1000.0, 9000], [3, 15_000, 5000.0, 5000]]));
    assert_eq!((&report["gpus"], report["kernels"][1].get("timed_calls")), (&json!([]), None));
    let text = folder.run("report a.rpcap").ok().out;
    assert!(["Error", "±0.1%", "exact", "estimates from --sample"].iter().all(|it| text.contains(it)), "{text}");

    folder.run("convert --stats -d out -o run a.rpcap").ok();
    let (stats, rows) = (folder.read("out/stats_run.csv"), folder.read("out/results_run.csv"));
    let lines: Vec<Vec<_>> = stats.lines().map(|line| line.split(',').collect()).collect();
    let timed = rows.matches("k0").count().to_string();
    assert_eq!(lines[0][5..], ["\"TimedCalls\"", "\"TotalErrorNs\""]);
    assert_eq!(
        [&lines[1][1..4], &lines[1][5..6], &lines[2][5..]].concat(),
        ["1000", "1128000", "1128", &timed, "3", "0"]
    );

    folder.run("explain a.rpcap").fails(2, "a.rpcap: it was made with --sample");
    assert!(folder.run("merge a.rpcap").ok().out.contains("estimates from --sample"));
}

#[test]
fn diff_takes_no_sampling_error_for_a_regression() {
    let (folder, turns) = (Folder::new(), |scale: u64| Vec::from_iter((0..3000).map(|n| scale * (1 + n % 2))));
    for (name, seed, scale) in [("a", 1, 1000), ("same", 2, 1000), ("slower", 3, 2000)] {
        folder.capture(name, &sampled(50, seed, &[turns(scale)]));
    }
    for pair in ["a same", "same a"] {
        let diff = folder.run(&format!("diff --json --threshold 0 {pair}")).json();
        assert!(diff["kernels"][0]["change_percent"] != 0.0 && diff["kernel_ns"]["noise_percent"].is_f64(), "{diff}");
        assert_eq!(diff["causes"], json!([]));
    }
    let slower = folder.run("diff --threshold 50 a slower");
    assert!(slower.out.contains("Noise") && slower.out.contains("estimates from --sample"), "{slower:?}");
    slower.fails(3, "regression");
}

#[test]
fn a_capture_without_its_end_counts_up_to_the_last_timed_launch_and_says_so() {
    let (folder, words) = (Folder::new(), sampled(100, 1, &[vec![1000; 5000]]));
    let records = rocprof_records::frames(&words).count();
    folder.capture("a.rpcap", rocprof_test_traces::batches(&words, records - 2).next().unwrap());
    let calls = folder.run("report --json a.rpcap").json()["kernels"][0]["calls"].as_u64().unwrap();
    assert!((4800..=5000).contains(&calls), "{calls}");
    let warning = folder.run("convert -d out a.rpcap").ok().err;
    assert!(warning.contains(&format!("{calls} submitted")) && warning.contains("lower bounds"), "{warning}");
}
