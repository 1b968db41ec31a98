//! When the disk, the collector or the program fails, the program is not held up and the loss is counted.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use rocprof_tests::{Process, Program, Run, Sandbox, assert_rows_equal_log, hip, wait_until};

use crate::guest::{guest, rows_per_file, wait_for_line, wait_for_rows};

/// More than the shared memory holds.
const FLOOD: u64 = 150_000;

#[track_caller]
fn wait_until_ended(processes: &[Process]) {
    wait_until("no process is left", || processes.iter().all(|process| process.has_ended()));
}

#[test]
fn the_counts_add_up_whenever_the_program_is_killed() {
    // `ROCPROF_TEST_KILLS=200` is the full check; each run takes a fraction of a second.
    let runs = std::env::var("ROCPROF_TEST_KILLS").map_or(12, |runs| runs.parse().unwrap());
    let mut state = 1_u64;
    for _ in 0..runs {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let (sandbox, moment) = (Sandbox::new(), (state >> 33) % 80_000);
        let mut command = guest(&sandbox, "--kernel-iteration-range 1-40,60-", &format!("storm {moment}"));
        let run = command.env("ROCPROF_SIM_EXECUTE", "0").env("ROCPROF_SIM_LAG_NS", "5000").run();
        let expected = if moment % 2 == 1 { (None, Some(libc::SIGKILL)) } else { (Some(0), None) };
        assert_eq!((run.status.code(), run.status.signal()), expected, "{run}");

        let [submitted, recorded, filtered, unfinished, lost] = run.counts()[0];
        let (results, executed) = (sandbox.csv("out/results_run.csv"), sandbox.device_log().len() as u64);
        assert_eq!((submitted, lost, results.len() as u64), (recorded + filtered + unfinished, 0, recorded), "{run}");
        assert!(recorded <= executed && executed <= submitted, "the device ran {executed}: {run}");
        assert!(results.numbers("Dispatch_ID").is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn a_collector_that_stalls_loses_records_but_not_the_programs_time() {
    let sandbox = Sandbox::new();
    let mut running = guest(&sandbox, "", &format!("two-halves {FLOOD}")).env("ROCPROF_SIM_EXECUTE", "0").start();
    wait_for_rows(&sandbox, 3);
    // As a disk does that stops answering.
    running.collector().signal(libc::SIGSTOP);
    sandbox.write("go", "");
    wait_for_line(&mut running, "done");
    running.collector().signal(libc::SIGCONT);
    sandbox.write("end", "");
    let run = running.finish();
    let [submitted, recorded, filtered, unfinished, lost] = run.counts()[0];
    assert_eq!((run.status.code(), submitted, filtered), (Some(74), FLOOD + 3, 0), "{run}");
    assert!(lost > 0 && recorded + unfinished + lost == submitted, "{run}");
    assert_eq!((rows_per_file(&sandbox), sandbox.device_log().len() as u64), (vec![recorded as usize], submitted));
}

#[test]
fn a_killed_collector_gives_status_74_and_the_command_writes_its_files_again() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    let mut command = guest(&sandbox, "--plugin file,sqlite", "two-halves 40000");
    let mut running = command.env("ROCPROF_SIM_EXECUTE", "0").env("TMPDIR", sandbox.path("tmp")).start();
    sandbox.write("go", "");
    wait_for_rows(&sandbox, 1000);
    let everyone = Process(running.child.id()).family();
    running.collector().signal(libc::SIGKILL);
    sandbox.write("end", "");
    let run = running.finish();
    assert_eq!(run.says("the collector ended early (signal: 9").status.code(), Some(74));
    assert_eq!(run.counts(), [[40_003, 40_003, 0, 0, 0]], "{run}");
    wait_until_ended(&everyone);
    assert!(sandbox.csv("out/results_run.csv").numbers("Dispatch_ID").into_iter().eq(0..40_003));
    assert_eq!((sandbox.list("out").len(), sandbox.list("tmp").len()), (2, 0), "{:?}", sandbox.list("out"));
    let check = "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone())";
    let database = sandbox.path(sandbox.file_ending_in("out", ".db"));
    let ask = |query| Command::new("python3").args(["-c", check]).arg(&database).arg(query).succeed().stdout;
    assert_eq!(["PRAGMA integrity_check", "SELECT count(*) FROM kernels"].map(ask), ["ok\n", "40003\n"]);
}

#[test]
fn with_every_process_killed_the_partial_capture_holds_each_finished_kernel() {
    let sandbox = Sandbox::new();
    let mut running = guest(&sandbox, "", "in-flight-quick").start();
    wait_for_line(&mut running, "in flight");
    // The promise is 100 ms; the rest is for a busy machine.
    std::thread::sleep(std::time::Duration::from_millis(500));
    let everyone = Process(running.child.id()).family();
    [libc::SIGSTOP, libc::SIGKILL].iter().for_each(|&signal| everyone.iter().for_each(|it| it.signal(signal)));
    wait_until_ended(&everyone);
    assert!(sandbox.file_ending_in("out", ".rpcap").contains("_partial_"));
    let converted = sandbox.cli().args(["convert", "-d", "again", "-o", "run", "out"]).succeed();
    assert_eq!(converted.says("cut short").counts(), [[13, 10, 0, 3, 0]]);
    assert_rows_equal_log(&sandbox.csv("again/results_run.csv"), &sandbox.device_log());
}

#[test]
fn a_plugin_that_crashes_the_collector_does_not_crash_the_program() {
    let (sandbox, include) = (Sandbox::new(), rocprof_tests::source("plugins/outputs/include"));
    let plugin = Program::new("tests/programs/crashing_plugin.cpp").compile([format!("-I{}", include.display())]);
    let flags = format!("--plugin {}", plugin.link(["-shared"]).build().display());
    let mut running = guest(&sandbox, &flags, "two-halves 5").start();
    wait_until("the program takes over", || running.stderr().contains("the collector died"));
    sandbox.write("go", "");
    sandbox.write("end", "");
    let run = running.finish();
    assert_eq!((run.says("the collector ended early").status.code(), &*run.stdout), (Some(74), "half\ndone\n"));
    sandbox.cli().args(["convert", "-o", "saved", "out"]).succeed();
    assert!(sandbox.csv(&sandbox.file_ending_in(".", ".csv")).numbers("Dispatch_ID").into_iter().eq(0..8));
}

#[test]
fn a_killed_command_leaves_the_trace_whole() {
    let sandbox = Sandbox::new();
    let mut running = guest(&sandbox, "", "two-halves 5").start();
    wait_for_rows(&sandbox, 3);
    let everyone = Process(running.child.id()).family();
    running.signal(libc::SIGKILL, false);
    assert_eq!(running.finish().status.signal(), Some(libc::SIGKILL));
    sandbox.write("go", "");
    sandbox.write("end", "");
    wait_until_ended(&everyone);
    assert_eq!((running.finish().counts(), rows_per_file(&sandbox)), (vec![[8, 8, 0, 0, 0]], vec![8]));
}

#[test]
fn killing_the_whole_group_leaves_the_rows_or_a_capture_that_gives_them() {
    for collector_too in [false, true] {
        let sandbox = Sandbox::new();
        let mut running = guest(&sandbox, "", "ticks 100000000").env("ROCPROF_SIM_EXECUTE", "0").start();
        wait_for_rows(&sandbox, 5000);
        let (everyone, collector) = (Process(running.child.id()).family(), running.collector());
        running.signal(libc::SIGKILL, true);
        if collector_too {
            collector.signal(libc::SIGKILL);
        }
        wait_until_ended(&everyone);
        if collector_too {
            sandbox.cli().args(["convert", "-d", "out", "-o", "run", "out"]).succeed();
        }
        let ids = sandbox.csv("out/results_run.csv").numbers("Dispatch_ID");
        assert_eq!(ids, (0..ids.len().max(5000) as u64).collect::<Vec<_>>());
        if !collector_too {
            assert_eq!(running.finish().says("cut short").counts()[0][1], ids.len() as u64);
        }
    }
}

/// Runs the profiler with `folder` as a file system of `size`, in namespaces of its own, and keeps a copy of it.
fn with_small_folder(sandbox: &Sandbox, folder: &str, size: &str, arguments: &str) -> rocprof_tests::Finished {
    const SCRIPT: &str = r#"folder=$1; mount -t tmpfs -o "size=$2" none "$folder" || exit 98; shift 2
        "$@"; status=$?; cp -r "$folder" kept; exit $status"#;
    let profiler = guest(sandbox, "", arguments);
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", SCRIPT, "sh", folder, size]);
    command.arg(profiler.get_program()).args(profiler.get_args()).current_dir(sandbox.path("."));
    command.env("ROCPROF_SIM_EXECUTE", "0").env("TMPDIR", sandbox.path("tmp")).run()
}

#[test]
fn a_full_disk_stops_the_file_on_a_whole_row_and_gives_status_74() {
    let sandbox = Sandbox::new();
    ["out", "tmp"].iter().for_each(|folder| std::fs::create_dir(sandbox.path(folder)).unwrap());
    let run = with_small_folder(&sandbox, "out", "64k", "ticks 5000");
    assert_eq!(run.says("No space left").says("of 5000 recorded kernels are lost").status.code(), Some(74));
    assert!(sandbox.csv("kept/results_run.csv").len() < 5000);
    assert_eq!((sandbox.list("kept").len(), sandbox.list("tmp").len()), (1, 0));
}

#[test]
fn a_disk_with_room_for_the_rows_alone_gets_them_all() {
    let sandbox = Sandbox::new();
    ["out", "tmp"].iter().for_each(|folder| std::fs::create_dir(sandbox.path(folder)).unwrap());
    // A row takes about 90 bytes, and its records about 110.
    let run = with_small_folder(&sandbox, "out", "8m", "ticks 60000");
    assert_eq!((run.status.code(), run.counts()), (Some(0), vec![[60_000, 60_000, 0, 0, 0]]), "{run}");
    assert!(sandbox.csv("kept/results_run.csv").numbers("Dispatch_ID").into_iter().eq(0..60_000));
    assert_eq!(sandbox.list("kept"), ["results_run.csv"]);
}

#[test]
fn a_tiny_shared_memory_folder_does_not_matter() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    let run = with_small_folder(&sandbox, "/dev/shm", "64k", "ticks 5000");
    assert_eq!((run.status.code(), run.counts()), (Some(0), vec![[5000, 5000, 0, 0, 0]]), "{run}");
    // ROCm 5.2 itself keeps two small files there.
    assert!(sandbox.list("kept").iter().all(|name| name.contains("hsakmt")) && sandbox.list("tmp").is_empty());
}

#[test]
fn a_warning_into_a_closed_pipe_does_not_end_the_program() {
    let (sandbox, (reader, writer)) = (Sandbox::new(), std::io::pipe().unwrap());
    drop(reader);
    let mut command = sandbox.by_hand(hip("guest"));
    // Ends by `_exit`, since some runtimes print at a normal one.
    command.arg("in-flight-quick").env("ROCPROFILER_TRACE_PERIOD", "soon").stdout(Stdio::null()).stderr(writer);
    sandbox.write("go", "");
    assert_eq!(command.status().unwrap().code(), Some(7));
}

#[test]
fn a_closed_pipe_ends_the_listing_but_not_the_program() {
    for by_hand in [false, true] {
        let sandbox = Sandbox::new();
        let mut command = if by_hand { sandbox.by_hand("env") } else { sandbox.profiler("env") };
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let errors = File::create(sandbox.path("errors")).unwrap();
        command.arg(hip("guest")).args(["ticks", "50"]).stdout(writer).stderr(Stdio::from(errors));
        // Without the CLI the status is the program's alone.
        assert_eq!(command.status().unwrap().code(), Some(if by_hand { 0 } else { 74 }));
        assert!(sandbox.read("errors").contains("of 50 recorded kernels are lost"), "{}", sandbox.read("errors"));
        assert_eq!(sandbox.device_log().len(), 50);
    }
}
