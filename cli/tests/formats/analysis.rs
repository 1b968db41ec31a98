//! `report`, `diff` and `merge`.

use std::fs;
use std::process::Command;

use rocprof_records::{Api, Caveats, Completed, Process, Submitted, Traced};
use rocprof_test_traces::{Stream, TRACE_PROBLEMS, trace_sql};
use serde_json::json;

use crate::support::{Folder, ROCPROF_RS, counted};

/// Kernels one after another, with these names and durations.
fn run_of(kernels: &[(&str, u64)]) -> Vec<u64> {
    let mut stream = Stream::new(Traced::KERNELS);
    kernels.iter().fold(1000, |start, &(name, duration)| {
        stream.kernel(name, start, start + duration);
        start + duration
    });
    stream.end()
}

#[test]
fn report_gives_exact_statistics_over_all_captures() {
    let folder = Folder::new();
    let ramp: Vec<_> = (1..=200).rev().map(|n| ("ramp", n * 10)).collect();
    folder.capture("run/a.rpcap", &run_of(&ramp[..150]));
    folder.capture("run/b.rpcap", &run_of(&[&ramp[150..], &[("odd", 7), ("odd", 1), ("odd", 100)]].concat()));
    let report = folder.run("report --json run run/a.rpcap").json();
    assert_eq!(
        report["kernels"],
        json!([
            {"name": "ramp", "calls": 200, "total_ns": 201_000, "mean_ns": 1005.0, "median_ns": 1005.0, "p99_ns": 1980, "min_ns": 10, "max_ns": 2000, "counters": {}, "limits": []},
            {"name": "odd", "calls": 3, "total_ns": 108, "mean_ns": 36.0, "median_ns": 7.0, "p99_ns": 100, "min_ns": 1, "max_ns": 100, "counters": {}, "limits": []},
        ])
    );
    assert_eq!(report["notes"], json!([]));
}

#[test]
fn report_counts_overlap_once_and_names_the_kernels_around_each_gap() {
    let folder = Folder::new();
    let mut stream = Stream::new(Traced::KERNELS);
    stream.kernel("d", 9000, 11_000).kernel("a", 1000, 4000).kernel("b", 2000, 3000).kernel("c", 4500, 5000);
    folder.capture("a.rpcap", &stream.end());
    assert_eq!(
        folder.run("report --top 1 a.rpcap").ok().out,
        "Calls    Total  Share     Mean   Median      p99  Kernel\n    \
             1  3.00 us  46.2%  3.00 us  3.00 us  3.00 us  a\n\
         and 3 more\n\n\
         node, pid 42, GPU 1: busy for 5.50 us of 10.00 us (55.0%)\n    \
             Gap       At  Between\n\
         4.00 us  4.00 us  c -> d\n \
          500 ns  3.00 us  a -> c\n"
    );
}

#[test]
fn report_says_when_idle_time_may_be_an_artefact() {
    let folder = Folder::new();
    let mut stream = Stream::new(Traced::KERNELS);
    let (serialized, hung) = (stream.launch("k"), stream.launch("k"));
    stream
        .add(serialized, &[])
        .add(Completed { id: 0, start: 5, end: 15, caveats: Caveats::SERIALIZED, reserved: 0 }, &[]);
    folder.capture("a.rpcap", &stream.add(hung, &[]).kernel("k", 0, 99).end());
    let report = folder.run("report --json a.rpcap").json();
    assert_eq!((&report["kernels"][0]["calls"], &report["kernels"][0]["mean_ns"]), (&json!(2), &json!(10.0)));
    for doubt in ["one at a time", "unusable times", "1 unfinished"] {
        assert!(report["notes"].to_string().contains(doubt), "{report}");
    }
}

#[test]
fn a_kernel_counts_once_whichever_flags_chose_it() {
    let both = Traced::KERNELS | Traced::HIP_ACTIVITY;
    for (traced, name) in [(Traced::KERNELS, "f() (.kd)"), (Traced::HIP_ACTIVITY, "f()"), (both, "f() (.kd)")] {
        let (folder, mut stream) = (Folder::new(), Stream::new(traced));
        let api = if traced.has(Traced::HIP_ACTIVITY) { Api::HIP } else { Api::NONE };
        let [hung, finished] = [(); 2].map(|()| Submitted { api, ..stream.launch("f() (.kd)") });
        folder.capture("a.rpcap", &stream.add(hung, &[]).run(finished, 200, 300).end());
        let report = folder.run("report --json a.rpcap").json();
        let kernel = &report["kernels"][0];
        assert_eq!(json!([kernel["name"], kernel["calls"], kernel["total_ns"]]), json!([name, 1, 100]));
        assert!(report["notes"].to_string().contains("2 submitted = 1 recorded + 0 filtered out + 1 unfinished"));
    }
}

#[test]
fn diff_compares_by_kernel_and_fails_only_past_the_threshold() {
    let folder = Folder::new();
    folder.capture("old", &run_of(&[("slower", 1000), ("faster", 400), ("gone", 50), ("more", 10)]));
    folder.capture("new", &run_of(&[("slower", 1100), ("faster", 100), ("new", 20), ("more", 10), ("more", 10)]));
    folder.capture("other", &run_of(&[("other", 1)]));
    assert_eq!(
        folder.run("diff old new").ok().out.lines().collect::<Vec<_>>(),
        [
            " Before    After  Change  Time",
            "1.46 us  1.24 us  -15.1%  The run, from its first operation to its last",
            "1.46 us  1.24 us  -15.1%    running kernels",
            "1.46 us  1.24 us  -15.1%  All kernels, added up",
            "",
            " Calls  Mean before  Mean after  Change  Kernel",
            "     1       400 ns      100 ns  -75.0%  faster",
            "     1      1.00 us     1.10 us  +10.0%  slower",
            "1 -> 0        50 ns           -    gone  gone",
            "0 -> 1            -       20 ns     new  new",
            "1 -> 2        10 ns       10 ns   +0.0%  more",
            "",
            "Note: one run a side cannot tell a change from noise; give several with --before and --after",
        ]
    );
    folder.run("diff --threshold 10 old new").ok();
    folder.run("diff --threshold 9.9% old new").fails(3, "+10.0%, past the threshold of 9.9%: slower");
    folder.run("diff --threshold 10 --metric total old new").fails(3, "+100.0%, past the threshold of 10%: more");
    folder.run("diff --threshold 10 old other").fails(2, "no timed kernel in common");
    folder.run("diff --threshold nan old new").fails(2, "give a percentage");
}

#[test]
fn diff_of_several_runs_fails_only_for_a_change_beyond_the_noise() {
    let folder = Folder::new();
    let runs = [("a1", 900, 1000), ("a2", 1000, 1001), ("a3", 1100, 999), ("b1", 1000, 1099), ("b2", 1100, 1100)];
    for (name, noisy, steady) in runs.into_iter().chain([("b3", 1200, 1101)]) {
        folder.capture(name, &run_of(&[("noisy", noisy), ("steady", steady)]));
    }
    let diff = folder.run("diff --json --before a1 a2 a3 --after b1 b2 b3").json();
    assert_eq!(
        json!([diff["runs"], diff["wall_ns"]["before"], diff["wall_ns"]["after"]]),
        json!([[3, 3], 2000.0, 2200.0])
    );
    // Each side deviates by 100, and t is 2.776 for four degrees of freedom: 2.776 * 100 * sqrt(2 / 3) of 1,000.
    let noisy = &diff["kernels"][0];
    assert_eq!(json!([noisy["name"], noisy["change_percent"]]), json!(["noisy", 10.0]));
    assert!((noisy["noise_percent"].as_f64().unwrap() - 22.67).abs() < 0.01, "{noisy}");

    let checked = folder.run("diff --threshold 5 --before a1 a2 a3 --after b1 b2 b3");
    assert!(checked.out.contains("+10.0%  ±22.7%  noisy") && !checked.err.contains("noisy"), "{checked:?}");
    checked.fails(3, "+10.0%, past the threshold of 5%: steady");
    folder.run("diff --before a1 a2").fails(2, "--after");
    folder.run("diff --before a1 ./a1 --after b1").fails(2, "more than once");
}

#[test]
fn diff_gives_idle_time_as_a_cause_and_matches_kernels_whichever_flags_traced_them() {
    let folder = Folder::new();
    for (name, traced, api, gap) in
        [("old", Traced::KERNELS, Api::NONE, 100), ("new", Traced::HIP_ACTIVITY, Api::HIP, 700)]
    {
        let mut stream = Stream::new(traced);
        let [first, second] = [(); 2].map(|()| Submitted { api, ..stream.launch("f() (.kd)") });
        folder.capture(name, &stream.run(first, 1000, 1100).run(second, 1100 + gap, 1200 + gap).end());
    }
    let diff = folder.run("diff --json old new").json();
    let cause =
        json!({"cause": "unknown", "before": 100.0, "after": 700.0, "change_percent": 600.0, "noise_percent": null});
    assert_eq!([&diff["causes"][0], &diff["kernels"][0]["change_percent"]], [&cause, &json!(0.0)]);
}

#[test]
fn report_fits_100_columns_shows_no_suffix_and_finds_the_first_pass() {
    let folder = Folder::new();
    let long = format!("void at::native::fill<at::Half, {}int>(float*) (.kd)", "long_argument, ".repeat(50));
    let mut stream = Stream::new(Traced::KERNELS);
    folder.capture("out/pmc_1/a.rpcap", &stream.kernel(&long, 100, 900).kernel("g(int) (.kd)", 1000, 1100).end());
    let text = folder.run("report out").ok().out;
    assert!(text.lines().all(|line| line.len() <= 100) && !text.contains(".kd"), "{text}");
    assert!(text.contains("  fill<Half, long_argument, ") && text.contains("  g(int)\n"), "{text}");
    assert!(folder.run("report --width 2000 out").ok().out.contains(long.trim_end_matches(" (.kd)")));
}

#[test]
fn report_and_diff_show_counters() {
    let folder = Folder::new();
    folder.capture("whole", &counted(false));
    folder.capture("per_xcc", &counted(true));
    assert!(folder.run("report whole").ok().out.contains("\nk\n  SQ_WAVES=4 VALUInsts=15\n"));
    assert!(folder.run("diff whole whole").ok().out.contains("No counter differs."));
    let text = folder.run("diff whole per_xcc").ok().out;
    assert!(text.contains("     4      2  -50.0%   SQ_WAVES  k\n"), "{text}");
}

#[test]
fn in_a_collective_merge_names_the_rank_that_the_others_wait_for() {
    let folder = Folder::new();
    for (number, wait) in [(0, 900), (1, 100), (2, 800)] {
        let mut stream = rank(number, "a", 1, 1);
        folder.capture(
            &format!("run/{number}.rpcap"),
            &stream.kernel("ncclDevKernel_AllReduce(int)", 2000 - wait, 2000).end(),
        );
    }
    let kernel = &folder.run("merge --json run").json()["kernels"][0];
    assert_eq!(json!([kernel["slowest"], kernel["min_ns"], kernel["max_ns"]]), json!(["rank 1", 100, 900]));
}

fn rank(rank: u32, host: &str, started: u64, started_wall: u64) -> Stream {
    let traced = Traced::KERNELS | Traced::HIP_API;
    Stream::of(Process { pid: 42, rank_plus_one: rank + 1, traced, started, started_wall, ..Process::default() }, host)
}

#[test]
fn merge_aligns_hosts_by_wall_clock_and_shows_imbalance() {
    const NOON: u64 = 1_700_000_000_000_000_000;
    let folder = Folder::new();
    // Host a booted 8000 ns before host b. Rank 2 read a's wall clock 30 ns late, which must not move it.
    let ranks = [(0, "a", 9000, NOON, 100), (1, "b", 1000, NOON, 400), (2, "a", 9000, NOON + 30, 100)];
    for (number, host, started, wall, duration) in ranks {
        let mut stream = rank(number, host, started, wall);
        let launch = stream.launch("solve");
        stream.run(Submitted { correlation: 1, ..launch }, started + 500, started + 500 + duration);
        stream.call(Api::HIP, "hipLaunchKernel", started + 100, started + 200, 1);
        if number == 2 {
            stream.kernel("write", started + 1000, started + 1030);
        }
        folder.capture(&format!("run/{}.rpcap", 9 - number), &stream.end());
    }
    assert_eq!(
        folder.run("merge -o out/all.pftrace run").ok().out.lines().collect::<Vec<_>>(),
        [
            "Ranks     Min    Mean     Max  Imbalance  Slowest  Kernel",
            "  3/3  100 ns  200 ns  400 ns     100.0%   rank 1  solve",
            "  1/3    0 ns   10 ns   30 ns     200.0%   rank 2  write",
        ]
    );
    let [kernels, flows, problems] = trace_sql(
        &folder.path("out/all.pftrace"),
        [
            "SELECT p.name, ts, dur FROM slice s JOIN process_track t ON t.id = track_id JOIN process p USING (upid) \
             WHERE s.name = 'solve' ORDER BY pid",
            "SELECT count(*), sum(a.upid = b.upid) FROM flow JOIN slice o ON o.id = slice_out JOIN slice i ON i.id = slice_in \
             JOIN process_track a ON a.id = o.track_id JOIN process_track b ON b.id = i.track_id",
            TRACE_PROBLEMS,
        ],
    );
    let expected =
        [("Rank 0 (a, pid 42)", 9500, 100), ("Rank 1 (b, pid 42)", 9500, 400), ("Rank 2 (a, pid 42)", 9500, 100)];
    assert_eq!((kernels, flows, problems), (json!(expected), json!([[3, 3]]), json!([])));
    folder.run("merge -o run/7.rpcap run/8.rpcap run/9.rpcap").fails(2, "this is a capture");
}

#[test]
fn merging_64_captures_of_100_000_kernels_needs_under_200_mb() {
    let folder = Folder::new();
    let mut stream = rank(0, "a", 1, 1);
    let names: Vec<_> = (0..100).map(|n| format!("void kernel<{n}>(float*, int) (.kd)")).collect();
    for (n, name) in (1..=100_000).zip(names.iter().cycle()) {
        stream.kernel(name, n * 1000, n * 1000 + 500);
    }
    let first = folder.capture("run/0.rpcap", &stream.end());
    for n in 1..64 {
        fs::hard_link(&first, folder.path(&format!("run/{n}.rpcap"))).unwrap();
    }
    // This limits allocated memory, touched or not, which is stricter than resident memory.
    let mut limited = Command::new("bash");
    limited.args(["-c", "ulimit -d 195000; exec \"$@\"", "-", ROCPROF_RS, "merge", "--json", "-o", "/dev/null", "run"]);
    let merged = folder.output_of(&mut limited).json();
    assert_eq!(merged["kernels"][0]["max_ns"], 64 * 1000 * 500);
}
