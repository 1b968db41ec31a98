//! A kernel's limit, as `report` gives it.

use rocprof_tests::{Run, Sandbox, hip};
use serde_json::Value;

use crate::execution::models;

fn report(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.cli().args(["report", "--json", "out"]).succeed().stdout).unwrap()
}

fn limits<'a>(report: &'a Value, name: &str) -> &'a [Value] {
    let is_it = |kernel: &&Value| kernel["name"].as_str().unwrap().contains(&format!("{name}("));
    report["kernels"].as_array().unwrap().iter().find(is_it).unwrap()["limits"].as_array().unwrap()
}

#[test]
fn occupancy_equals_the_runtimes_answer() {
    for model in models() {
        let sandbox = Sandbox::new();
        let mut command = sandbox.cli();
        command.arg(format!("--simulate={model}")).args(["--plugin", "capture", "-d", "out"]);
        let (answers, report) = (command.arg(hip("occupancy")).succeed().stdout, report(&sandbox));
        assert_eq!(answers.lines().count(), 53);
        for line in answers.lines() {
            let (name, numbers) = line.split_once(' ').unwrap();
            let numbers: Vec<u64> = numbers.split(' ').map(|number| number.parse().unwrap()).collect();
            let is_it = |limit: &&Value| limit["workgroup_size"] == numbers[0] && limit["lds_bytes"] == numbers[1];
            let limit = limits(&report, name).iter().find(is_it).unwrap();
            // CLR divides the LDS by the bytes asked for, though the hardware hands it out in blocks of 512.
            let is_rounded_up = matches!(numbers[1], 13_000 | 21_600);
            let expected = numbers[2] - u64::from(is_rounded_up);
            assert_eq!(limit["occupancy"]["workgroups_per_unit"], expected, "{model}: {line}: {limit}");
        }
        assert!(limits(&report, "spilling")[0]["evidence"].as_str().unwrap().contains("spill to scratch"));
    }
}

#[test]
fn the_roofline_set_counts_a_kernels_operations() {
    let sandbox = Sandbox::new();
    sandbox.profiler("--plugin capture -d out --pmc roofline --").arg(hip("occupancy")).succeed();
    let report = report(&sandbox);
    // Each of 256 threads does 50 multiply-adds.
    let limit = &limits(&report, "chain")[0];
    let roofline = &limit["roofline"];
    assert_eq!(roofline["operations"], 256.0 * 50.0 * 2.0, "{limit}");
    assert!(roofline["bytes"].as_f64().unwrap() >= 256.0 * 4.0 && roofline["bound"].is_null(), "{limit}");
    assert!(limit["evidence"].as_str().unwrap().contains("counts are true, rates are not"));
}
