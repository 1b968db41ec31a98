//! The `prometheus` and `parquet` plugins on live runs, and their files in the tools that they are for.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use rocprof_capture::Writer;
use rocprof_records::{Submitted, Traced};
use rocprof_test_traces::Stream;
use rocprof_tests::{Run, Sandbox, Table, cached, hip, source, wait_until};
use serde_json::Value;

use crate::guest::{guest, wait_for_line};

const TOTALS: &str = "out/totals_run.prom";

/// The sum of the series whose lines hold `text`.
fn sum(totals: &str, text: &str) -> f64 {
    let series = totals.lines().filter(|line| line.starts_with("rocprof_") && line.contains(text));
    series.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
}

#[test]
fn totals_follow_a_program_that_has_gone_idle_and_are_whole_at_every_look() {
    let sandbox = Sandbox::new();
    let mut command = guest(&sandbox, "--plugin prometheus --kernel-iteration-range 2-", "two-halves 3000");
    let mut running = command.env("ROCPROF_SIM_EXECUTE", "0").start();
    let wait_for_calls = |calls: f64| {
        wait_until("the totals are there", || {
            let totals = fs::read_to_string(sandbox.path(TOTALS)).unwrap_or_default();
            assert!(totals.is_empty() || totals.ends_with('\n') && totals.contains("# TYPE rocprof_kernel_seconds"));
            sum(&totals, "kernel_calls") == calls
        });
        sandbox.read(TOTALS)
    };
    wait_for_line(&mut running, "half");
    let (early, mut held) = (wait_for_calls(2.0), File::open(sandbox.path(TOTALS)).unwrap());
    assert_eq!([sum(&early, "process_running"), sum(&early, "filtered_out")], [1.0, 1.0]);
    sandbox.write("go", "");
    wait_for_calls(3002.0);
    assert_eq!(std::io::read_to_string(&mut held).unwrap(), early, "a reader's file has changed under it");

    sandbox.write("end", "");
    running.finish().says("totals_run.prom");
    let (last, log) = (sandbox.read(TOTALS), sandbox.device_log());
    let truth = log.rows().skip(1).map(|row| row.number("end_ns") - row.number("start_ns")).sum::<u64>() as f64;
    assert!((1e9 * sum(&last, "kernel_seconds") - truth).abs() <= 3002.0 * 100.0 + truth / 500.0, "{truth}: {last}");
    assert_eq!((sum(&last, "process_running"), sandbox.list("out")), (0.0, vec!["totals_run.prom".into()]));
}

#[test]
fn a_live_run_writes_the_parquet_file_that_its_capture_converts_to() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.profiler("--plugin parquet,capture -d out");
    command.env("PMI_RANK", "7").arg(hip("launches")).args(["stream", "10"]).succeed();
    sandbox.cli().args("convert --plugin parquet -d again out".split(' ')).succeed();
    let [live, again] = ["out", "again"].map(|folder| {
        let partition = sandbox.file_ending_in(&sandbox.file_ending_in(&format!("{folder}/kernels"), ""), "rank=7");
        assert_eq!(sandbox.list(&partition).len(), 1);
        fs::read(sandbox.path(sandbox.file_ending_in(&partition, ".parquet"))).unwrap()
    });
    assert!(live == again && live.starts_with(b"PAR1") && live.ends_with(b"PAR1"));
}

/// Debian's package is only unpacked, since installing it would start a server.
fn promtool() -> PathBuf {
    let unpack = |folder: &std::path::Path| {
        let scratch = Sandbox::new();
        Command::new("apt-get").current_dir(scratch.path("")).args(["download", "-qq", "prometheus"]).succeed();
        Command::new("dpkg-deb").arg("-x").arg(scratch.path(scratch.file_ending_in(".", ".deb"))).arg(folder).succeed();
    };
    cached("prometheus", "prometheus", unpack).join("usr/bin/promtool")
}

/// Three ranks of different lengths, and a made-up one on another host with a hostile name and an unfinished kernel.
fn run_job(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for rank in 0..3 {
        let mut command = sandbox.profiler(&format!("-d out --plugin capture,{flags}"));
        command.env("PMI_RANK", rank.to_string()).env("ROCPROF_SIM_EXECUTE", "0").arg(hip("launches"));
        command.args(["stream".into(), (300 << rank).to_string()]).succeed();
    }
    let mut stream = Stream::new(Traced::KERNELS);
    let (label, launch, hung) = (stream.text("axpy"), stream.launch("f() (.kd)"), stream.launch("f() (.kd)"));
    stream.run(Submitted { label, ..launch }, 1000, 3000).add(hung, &[]).kernel("f() (.kd)", 4000, 4500);
    stream.kernel("say \"hi\",\n\\ \u{1b}é", 5000, 5100).kernel("f() (.kd)", 9, 8);
    let capture = sandbox.path("out/made_up.rpcap");
    Writer::new(File::create(&capture).unwrap()).unwrap().append(&stream.end()).unwrap();
    sandbox.cli().args(["convert", "-d", "out", "--plugin", flags.split(' ').next().unwrap()]).arg(capture).succeed();
    sandbox
}

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_promtool_the_totals_pass_its_check() {
    let sandbox = run_job("prometheus --sample 10");
    let files: Vec<_> = sandbox.list("out").into_iter().filter(|name| name.ends_with(".prom")).collect();
    assert_eq!(files.len(), 4);
    for name in files {
        let file = File::open(sandbox.path("out").join(name)).unwrap();
        Command::new(promtool()).args(["check", "metrics"]).stdin(file).succeed();
    }
}

/// Runs `script` with the manual's example in `language` in place of `EXAMPLE`, and compares the CSV that it prints with `report`.
fn check_example(language: &str, script: &str) {
    let requirements = source("tests/tools/fleet-requirements.txt");
    let environment = cached("python", fs::read(&requirements).unwrap(), |folder| {
        Command::new("python3").args(["-m", "venv"]).arg(folder).succeed();
        Command::new(folder.join("bin/python")).args(["-m", "pip", "install", "-qr"]).arg(&requirements).succeed();
    });
    let (sandbox, manual) = (run_job("parquet"), fs::read_to_string(source("docs/fleets.md")).unwrap());
    let example = manual.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0;
    sandbox.write("script.py", script.replace("EXAMPLE", example));
    let run = Command::new(environment.join("bin/python")).current_dir(sandbox.path("")).arg("script.py").succeed();
    let table = Table::parse(&run.stdout, b',');
    let found = table.rows().map(|row| {
        let (kernel, label) = (row.text("kernel"), row.text("label"));
        let name = if label.is_empty() { kernel.to_owned() } else { format!("{label} [{kernel}]") };
        (name, [row.number("calls"), row.number("total_ns")])
    });
    let report: Value =
        serde_json::from_str(&sandbox.cli().args(["report", "--json", "out"]).succeed().stdout).unwrap();
    let expected = report["kernels"].as_array().unwrap().iter().map(|kernel| {
        let name = kernel["name"].as_str().unwrap().replace(" (.kd)", "").replace(".kd", "");
        (name, ["calls", "total_ns"].map(|key| kernel[key].as_u64().unwrap()))
    });
    let [found, expected] = [BTreeMap::from_iter(found), BTreeMap::from_iter(expected)];
    assert_eq!(found, expected);
    assert_eq!((found["scale_tail(float*, int)"][0], found["f()"]), (301 + 601 + 1201, [2, 500]));
}

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_duckdb_the_manuals_query_gives_the_totals_of_report() {
    check_example(
        "sql",
        "import duckdb\nprint(duckdb.sql(\"\"\"EXAMPLE\"\"\").to_arrow_table().to_pandas().to_csv(), end='')",
    );
}

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_dask_the_manuals_query_gives_the_totals_of_report() {
    check_example("python", "EXAMPLE");
}
