//! `ctl` and `top` steer a running job from outside, and change nothing that it computes.
//!
//! Other tests' jobs run beside these, so each command names its own job or runs where it can see no other.

use std::collections::HashSet;
use std::process::Command;

use rocprof_tests::{Finished, Program, Run, Running, Sandbox, assert_rows_equal_log, built, hip, source, wait_until};
use serde_json::{Value, json};

use crate::guest::{guest, wait_for_line};
use crate::nvidia_mock::{compile, profile, with_mock};

pub fn server_program() -> std::path::PathBuf {
    Program::new("tests/programs/server.hip").compile(["-gline-tables-only"]).build()
}

/// A server that has taken its first step.
pub fn server(sandbox: &Sandbox, flags: &str, event: &str) -> Running {
    let mut running = sandbox.profiler(&format!("-d out -o run {flags}")).arg(server_program()).arg(event).start();
    wait_for_line(&mut running, "pid ");
    running
}

pub fn ctl(sandbox: &Sandbox, pid: u32, words: &str) -> Finished {
    Command::new(built("rocprof-rs"))
        .current_dir(sandbox.path(""))
        .arg("ctl")
        .arg(pid.to_string())
        .args(words.split(' '))
        .run()
}

/// The status of the job's processes, once `is_ready` accepts it.
pub fn status_when(sandbox: &Sandbox, job: &Running, is_ready: impl Fn(&Value) -> bool) -> Value {
    let mut status = Value::Null;
    wait_until("the status is as expected", || {
        status = serde_json::from_str(&ctl(sandbox, job.child.id(), "status --json").stdout).unwrap_or_default();
        is_ready(&status)
    });
    status
}

/// Writes a capture's tables into the folder `rows`, as `<table>_run.csv`.
pub fn convert(sandbox: &Sandbox, capture: &str) -> Finished {
    let _ = std::fs::remove_dir_all(sandbox.path("rows"));
    let run = sandbox.cli().args(["convert", "-d", "rows", "-o", "run", capture.trim_end()]).succeed();
    // A capture that starts in the middle of its run gives longer names.
    for name in sandbox.list("rows") {
        if let Some((table, _)) = name.split_once("_run_").filter(|_| name.ends_with(".csv")) {
            std::fs::rename(sandbox.path("rows").join(&name), sandbox.path(format!("rows/{table}_run.csv"))).unwrap();
        }
    }
    run
}

#[test]
fn stop_and_start_choose_what_is_recorded_with_or_without_the_command() {
    for by_hand in [false, true] {
        let sandbox = Sandbox::new();
        let mut command = if by_hand { sandbox.by_hand(hip("guest")) } else { guest(&sandbox, "", "two-halves 5") };
        if by_hand {
            command.args(["two-halves", "5"]).env("OUTPUT_PATH", "out").env("OUT_FILE_NAME", "run");
        }
        let mut running = command.start();
        let (status, pid) = (status_when(&sandbox, &running, |it| it[0]["recorded"] == 3), running.child.id());
        let (own, kernel) = (&status[0]["pid"], &status[0]["kernels"][0]);
        let dump = ctl(&sandbox, pid, "dump").stdout;
        convert(&sandbox, &dump);
        let rows = sandbox.csv("rows/results_run.csv");
        assert_rows_equal_log(&rows, &sandbox.device_log());
        let total: u64 = rows.rows().map(|row| row.duration()).sum();
        assert_eq!(*kernel, json!({"name": "tick", "calls": 3, "total_ns": total}));

        assert_eq!(ctl(&sandbox, pid, "start").stdout, format!("pid {own}: already recording\n"));
        assert_eq!(ctl(&sandbox, pid, "stop").stdout, format!("pid {own}: stopped\n"));
        sandbox.write("go", "");
        wait_for_line(&mut running, "done");
        let text = ctl(&sandbox, pid, "status").stdout;
        let line: Vec<_> = text.lines().nth(1).unwrap().split_whitespace().skip(1).collect();
        assert_eq!(line, ["-", "stopped", "0", "0.0%", "3", "5", "0", "0", "guest", "two-halves", "5"], "{text}");
        sandbox.write("end", "");
        assert_eq!(running.finish().counts(), [[8, 3, 5, 0, 0]]);
        assert_eq!(ctl(&sandbox, pid, "stop").says("nor any of its descendants").status.code(), Some(2));
    }
}

#[test]
fn start_begins_a_run_that_started_paused() {
    let sandbox = Sandbox::new();
    let mut running = guest(&sandbox, "--start-paused", "two-halves 5").start();
    wait_for_line(&mut running, "half");
    status_when(&sandbox, &running, |status| status[0]["is_recording"] == false);
    assert!(ctl(&sandbox, running.child.id(), "start").stdout.ends_with(": recording\n"));
    ["go", "end"].iter().for_each(|name| _ = sandbox.write(name, ""));
    assert_eq!(running.finish().counts(), [[8, 5, 3, 0, 0]]);
    assert_eq!(sandbox.csv("out/results_run.csv").numbers("Dispatch_ID"), [3, 4, 5, 6, 7]);
}

#[test]
fn status_and_top_name_a_long_kernel_and_who_launched_it() {
    let sandbox = Sandbox::new();
    let mut running = server(&sandbox, "--launch-stacks --roctx-trace", "early-hang");
    let status = status_when(&sandbox, &running, |status| status[0]["long_kernels"][0].is_object());
    let (long, program) = (&status[0]["long_kernels"][0], std::fs::read_to_string(source("tests/programs/server.hip")));
    let line = 1 + program.unwrap().lines().position(|line| line.contains("hold<<<")).unwrap();
    assert_eq!(
        json!([long["name"], long["behind"], long["thread"], long["call"], long["place"], long["ranges"][1]]),
        json!(["hold", 1, status[0]["pid"], "hipLaunchKernel", format!("get_stuck (server.hip:{line})"), "exchange"])
    );
    // The totals go on, although the rows wait for the long kernel.
    let recorded = status[0]["recorded"].as_u64();
    assert!(recorded > Some(0), "{status}");
    let top = sandbox.cli().args(["top", &running.child.id().to_string(), "-n", "2", "--interval", "50ms"]).succeed();
    for text in ["Unfinished for", "at get_stuck (server.hip:", "now in serving > exchange", "  triple\n", "simulated"]
    {
        assert_eq!(top.stdout.matches(text).count(), 2, "{text}: {top}");
    }
    let mut top = sandbox.cli().args(["top", &running.child.id().to_string(), "--interval", "50ms"]).start();
    wait_for_line(&mut top, "Kernels/s");
    ["enough", "end"].iter().for_each(|name| _ = sandbox.write(name, ""));
    assert!(running.finish().status.success() && top.finish().says("the job has ended").status.success());
}

#[test]
fn a_thousand_random_commands_change_no_result_and_the_counts_add_up() {
    let sandbox = Sandbox::new();
    let mut running = server(&sandbox, "--flight-recorder 50ms --plugin file --graph-trace --roctx-trace", "none");
    let (mut state, mut is_recording, mut dumps, mut submitted) = (1_u64, true, 0, 0);
    for _ in 0..1000 {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let command = ["start", "stop", "dump"][(state >> 33) as usize % 3];
        let run = ctl(&sandbox, running.child.id(), command);
        assert!(run.status.success(), "{command}: {run}");
        if command != "dump" {
            assert_eq!(run.stdout.contains("already"), is_recording == (command == "start"), "{command}: {run}");
            is_recording = command == "start";
            continue;
        }
        dumps += 1;
        if dumps % 8 == 0 {
            // `convert` fails if a capture's counts do not add up.
            let earlier = std::mem::replace(&mut submitted, submitted_in(&sandbox, run.stdout.trim_end()));
            assert!(earlier <= submitted && convert(&sandbox, &run.stdout).status.success());
        }
    }
    ["enough", "end"].iter().for_each(|name| _ = sandbox.write(name, ""));
    let run = running.finish();
    let steps: u64 = run.stdout.lines().nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    let (triple, flip) = (|x: u32| x.wrapping_mul(3).wrapping_add(1), |x: u32| x ^ x >> 7);
    let number = (0..steps).fold(0, |x, _| flip(triple(flip(triple(x)))));
    assert!(run.status.success() && run.stdout.ends_with(&format!("{steps} steps give {number}\n")), "{run}");

    let ([submitted, recorded, filtered, unfinished, lost], log) = (run.counts()[0], sandbox.device_log());
    assert_eq!((log.program_kernels().len() as u64, log.len() as u64), (4 * steps, submitted), "{run}");
    assert!(recorded > 0 && filtered > 0 && [recorded + filtered, unfinished, lost] == [submitted, 0, 0], "{run}");
    // Each step waits for the one before it, so the device ran the kernels in the order of their ids.
    let (rows, mut starts) = (sandbox.csv("out/results_run.csv"), log.numbers("start_ns"));
    starts.sort();
    let chosen: HashSet<_> = rows.numbers("Dispatch_ID").into_iter().map(|id| starts[id as usize]).collect();
    let by_time = |table: &rocprof_tests::Table, start, grid| {
        let mut rows: Vec<_> =
            table.rows().map(|it| (it.number(start), it.kernel().to_owned(), it.number(grid))).collect();
        rows.sort();
        rows.into_iter().map(|(_, kernel, grid)| (kernel, grid)).collect::<Vec<_>>()
    };
    let expected = by_time(&log.filter(|row| chosen.contains(&row.number("start_ns"))), "start_ns", "grid");
    assert!(rows.len() as u64 == recorded && by_time(&rows, "Dispatch_ID", "Grid_Size") == expected);
    let kept = [1, dumps - 2, dumps - 1, dumps].map(|number| format!("request_{number}"));
    let folder = sandbox.list("out").into_iter().find(|name| name.starts_with("dumps_")).unwrap();
    assert_eq!(sandbox.list(&format!("out/{folder}")), kept);
}

fn submitted_in(sandbox: &Sandbox, capture: &str) -> u64 {
    let report = sandbox.cli().args(["report", capture]).succeed().stdout;
    let words: Vec<_> = report.split_whitespace().collect();
    words.windows(2).find(|pair| pair[1] == "submitted").unwrap_or_else(|| panic!("{report}"))[0].parse().unwrap()
}

#[test]
fn a_pid_stands_for_its_descendants_and_without_one_there_must_be_one_job() {
    let sandbox = Sandbox::new();
    let guest = hip("guest");
    // A network namespace has abstract sockets of its own, so these commands see only the jobs in it.
    // The release's own root comes last, since no user namespace can be made from within one.
    let on_release = |mut outer: Command, words: &str| {
        let inner = sandbox.cli();
        outer.current_dir(sandbox.path("")).arg(inner.get_program()).args(inner.get_args()).args(words.split(' '));
        outer
    };
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--net"]);
    let script = r#""$0" two-halves 5 & "$0" two-halves 5; wait"#;
    let mut first = on_release(unshare, "--simulate -d out sh -c").arg(script).arg(&guest).start();
    wait_for_line(&mut first, "half\nhalf");
    let inside = |words: &str| {
        let mut nsenter = Command::new("nsenter");
        nsenter.args(["--user", "--net", "--preserve-credentials", "--target", &first.child.id().to_string()]);
        on_release(nsenter, words)
    };
    let pids_once = |count: usize| {
        let mut status = Value::Null;
        wait_until("all have recorded", || {
            status = serde_json::from_str(&inside("ctl status --json").run().stdout).unwrap_or_default();
            (0..count).all(|index| status[index]["recorded"] == 3)
        });
        (0..count).map(|index| status[index]["pid"].to_string()).collect::<Vec<_>>()
    };
    let pids = pids_once(2);
    let dumps = inside("ctl dump").succeed().stdout;
    assert_eq!(dumps.lines().filter(|path| path.contains("/request_1/")).count(), 2, "{dumps}");
    assert_eq!(inside("ctl stop").succeed().stdout.lines().count(), 2);

    let mut second = inside("--simulate -d other").arg(&guest).args(["two-halves", "5"]).start();
    pids_once(3);
    assert_eq!(inside("ctl stop").run().says("several jobs are running").status.code(), Some(2));
    assert_eq!(inside(&format!("ctl {} start", pids[0])).succeed().stdout, format!("pid {}: recording\n", pids[0]));
    ["go", "end"].iter().for_each(|name| _ = sandbox.write(name, ""));
    let mut counts = first.finish().counts();
    counts.sort();
    assert_eq!((counts, second.finish().counts()), (vec![[8, 3, 5, 0, 0], [8, 8, 0, 0, 0]], vec![[8, 8, 0, 0, 0]]));
}

#[test]
#[ignore = "needs root"]
fn another_user_cannot_steer_a_job() {
    const CALL: &str = "import socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect('\\0' + sys.argv[1])
try: link.sendall(b'\"Stop\"'); link.shutdown(socket.SHUT_WR); print(link.recv(99).decode(), end='')
except OSError: pass";
    let sandbox = Sandbox::new();
    let mut running = guest(&sandbox, "", "two-halves 5").start();
    let pid = status_when(&sandbox, &running, |status| status[0]["recorded"] == 3)[0]["pid"].clone();
    let sockets = std::fs::read_to_string("/proc/net/unix").unwrap();
    let mut addresses = sockets.lines().filter_map(|line| Some(line.split_once(" @")?.1));
    let is_ours = |it: &&str| it.starts_with("rocprof-rs-ctl-") && it.split('-').nth(5) == Some(&pid.to_string());
    let address = addresses.find(is_ours).unwrap();
    let stop_as = |user| {
        let words = ["--reuid", user, "/usr/bin/python3", "-c", CALL, address];
        Command::new("setpriv").current_dir("/").args(words).succeed().stdout
    };
    // The owner's command shows that the call is a valid one, and that the first changed nothing.
    assert_eq!([stop_as("65534"), stop_as("0")], ["", r#"{"Switched":true}"#]);
    ["go", "end"].iter().for_each(|name| _ = sandbox.write(name, ""));
    assert!(running.finish().status.success());
}

#[test]
fn on_nvidia_stop_and_start_hold_from_the_launch_and_a_dump_has_what_cupti_told() {
    for flags in ["", "--start-paused"] {
        let sandbox = with_mock();
        sandbox.write("steered.c", std::fs::read(source("tests/programs/steered_cuda.c")).unwrap());
        compile(&sandbox, "steered.c -shared -l:libcuda.so.1 -o framework.so");
        let mut running = profile(&sandbox, flags, "framework").start();
        let pid = running.child.id();
        status_when(&sandbox, &running, |status| status[0].is_object());
        for (turn, command) in [("first", "stop"), ("second", "start")] {
            wait_for_line(&mut running, turn);
            assert!(ctl(&sandbox, pid, command).status.success());
            sandbox.write(turn, "");
        }
        status_when(&sandbox, &running, |status| status[0]["submitted"] == 8);
        convert(&sandbox, &ctl(&sandbox, pid, "dump").stdout);
        let all = ["scale(float*, int)", "after", "first", "first", "third", "third"];
        let expected = &all[if flags.is_empty() { 0 } else { 4 }..];
        assert_eq!(sandbox.csv("rows/results_run.csv").texts("Kernel_Name"), expected);
        sandbox.write("third", "");
        let recorded = expected.len() as u64;
        assert_eq!(running.finish().counts(), [[8, recorded, 8 - recorded, 0, 0]]);
    }
}
