//! Captures of `tests/programs/planted.hip` from an NVIDIA H200, and one of the first release.

use std::path::Path;

use rocprof_explain::Rule::*;
use rocprof_explain::{Cause, Explanation, Options};

fn explain(path: &str) -> Explanation {
    let captures = [Path::new(env!("CARGO_MANIFEST_DIR")).join(path)];
    rocprof_explain::read(&captures, &Options::default(), rocprof_explain::columns(), |_| {}, |_| {}).unwrap()
}

/// The milliseconds are what each twin saved on that GPU, with no profiler.
#[test]
fn planted_faults_are_found_and_their_savings_predicted() {
    for (case, rule, place, milliseconds) in [
        ("host_bound", HostBound, "load_batch (planted.hip:53)", 301.1),
        ("frequent_sync", FrequentSync, "frequent_sync (planted.hip:102)", 320.4),
        ("pageable_copy_bare", PageableCopy, "pageable_copy_bare (planted.hip:170)", 207.3),
        ("allocation_in_loop", AllocationInLoop, "allocation_in_loop (planted.hip:131)", 322.7),
        ("slow_kernel_bare", SlowKernel, "slow_kernel_bare (planted.hip:154)", 359.4),
    ] {
        let first = &explain(&format!("tests/captures/{case}.rpcap")).findings[0];
        assert_eq!((first.rule, &*first.place.text), (rule, place));
        assert!((first.saving as f64 / 1e6 / milliseconds - 1.0).abs() < 0.15, "{first:?}");
    }
}

#[test]
fn a_capture_of_version_1_is_explained_as_far_as_it_goes() {
    let explanation = explain("../../cli/tests/formats/release-1/copies.rpcap");
    let gpu = &explanation.gpus[0];
    assert_eq!(gpu.budget.causes.values().sum::<u64>(), gpu.span);
    assert!(gpu.budget.causes.contains_key(&Cause::BlockingCopy) && !gpu.budget.causes.contains_key(&Cause::Unknown));
    assert!(explanation.notes[0].contains("--launch-stacks"), "{:?}", explanation.notes);
    // Its copies take most of the time, and no change to the host would shorten them.
    assert!(explanation.findings.iter().all(|finding| finding.saving < gpu.span - gpu.budget.busy() / 2));
}
