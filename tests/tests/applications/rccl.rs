//! RCCL's collectives.

use std::path::PathBuf;

use rocprof_tests::{Run, Sandbox, wait_until};
use serde_json::{Value, json};

use crate::harness::{profiled, program};

const SETTINGS: [(&str, &str); 3] = [("ROCPROF_SIM_GPUS", "2"), ("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_RAS_ENABLE", "0")];

fn all_reduce() -> PathBuf {
    program("all_reduce").compile(["-g"]).link(["-lrccl", "-lamdhip64"]).build()
}

/// Null if the subcommand fails.
fn as_json(sandbox: &Sandbox, subcommand: &str) -> Value {
    serde_json::from_str(&sandbox.cli().args([subcommand, "out", "--json"]).run().stdout).unwrap_or_default()
}

#[test]
fn reduces_across_two_processes_of_which_one_is_late() {
    let sandbox = Sandbox::new();
    let (run, tables) =
        profiled(&sandbox, "--explain --plugin file", |command| command.envs(SETTINGS).arg(all_reduce()).arg("2000"));
    assert!(run.stdout.ends_with("ok\n"), "{run}");
    for rows in &tables {
        let collectives = sandbox.csv(&format!("out/collectives_{}.csv", rows.row(0).number("PID")));
        assert_eq!(collectives.numbers("Dispatch_ID"), rows.named("ncclDevKernel").numbers("Dispatch_ID"));
        assert_eq!([collectives.numbers("Sequence"), collectives.numbers("Bytes")], [[1, 2, 3], [4 << 16; 3]]);
    }
    let [reported, first] =
        [&as_json(&sandbox, "report")["collectives"][0], &as_json(&sandbox, "explain")["findings"][0]]
            .map(Value::clone);
    assert_eq!(json!([reported["name"], reported["calls"], reported["last_rank"]]), json!(["ncclAllReduce", 3, 1]));
    assert_eq!(json!([first["rule"], first["rank"]]), json!(["late_rank", 1]), "{run}");
    assert!(!run.stderr.contains("librccl"), "RCCL's own set-up is no place in the program: {run}");
}

#[test]
fn a_rank_that_never_comes_is_named() {
    let sandbox = Sandbox::new();
    let mut running = sandbox.profiler("--explain -d out").envs(SETTINGS).arg(all_reduce()).arg("1000000").start();
    wait_until("rank 0 waits for rank 1", || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        as_json(&sandbox, "explain")["hangs"][0]["never_entered"] == json!([1])
    });
    running.signal(libc::SIGTERM, true);
    running.finish().says("Rank 1 never entered ncclAllReduce, collective 1 of communicator");
}
