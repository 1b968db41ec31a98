//! What holds for any run, and for any damage to one.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rocprof_explain::Explanation;
use rocprof_records::{Api, MarkerKind, Submitted};

use crate::host::{Host, explain};

fn play(steps: &[(u8, u32, u64)]) -> Host {
    let mut host = Host::new();
    host.push("step").launch("a", 0, 10);
    for &(action, stream, time) in steps {
        match action {
            0..4 => host.launch(["a", "b", "c", "ncclKernel"][usize::from(action)], stream, time),
            4 => host.download(stream, time << 10, time, time % 2 == 0),
            5 => host.sync(stream),
            6 => host.drain(["hipDeviceSynchronize", "hipFree"][time as usize % 2]),
            7 => host.record(time % 3 + 1, stream),
            8 => host.wait_event(stream, time % 3 + 1),
            9 => host.push("step"),
            10 => host.pop(),
            11 => host.call(["hipMalloc", "hipLaunchHostFunc"][time as usize % 2], Some(stream), 0, 0),
            12 => {
                (host.thread, host.gpu) = (43 + stream, 2 + time as u32 % 2);
                &mut host
            }
            _ => host.at(stream + 1).work(time),
        };
    }
    host
}

fn assert_adds_up(explanation: &Explanation) {
    for gpu in &explanation.gpus {
        assert_eq!(gpu.budget.causes.values().sum::<u64>(), gpu.span);
    }
    assert!(explanation.critical_path.causes.values().sum::<u64>() <= explanation.wall);
    assert!(explanation.findings.is_sorted_by_key(|finding| std::cmp::Reverse(finding.saving)));
    assert!(explanation.findings.iter().all(|finding| finding.saving <= explanation.wall));
    assert!(explanation.to_text().lines().all(|line| line.chars().count() <= 100));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 150, failure_persistence: None, ..Default::default() })]

    #[test]
    fn causes_add_up_and_a_replay_with_no_change_is_exact(
        steps in prop::collection::vec((0..15_u8, 0..3_u32, 0..400_u64), 0..120),
    ) {
        let mut hosts = [play(&steps)];
        for range in [None, Some("step")] {
            let explanation = explain(&mut hosts, range, &[".=1x"]).unwrap();
            assert_adds_up(&explanation);
            let what_if = explanation.what_if.unwrap();
            prop_assert_eq!(what_if.predicted, what_if.measured);
        }
    }

    #[test]
    fn causes_add_up_even_if_times_make_no_sense(
        records in prop::collection::vec((0..9_usize, 0..12_u64, any::<bool>(), 0..2000_u64, 0..500_u64), 0..60),
    ) {
        let mut host = Host::new();
        for (kind, correlation, is_late, start, length) in records {
            let start = start * 1000 + if is_late && length % 9 == 0 { (1 << 58) - 2_000_000 } else { 0 };
            let end = if length % 7 == 0 { (1 << 58) - 1 } else { start + length * 1000 };
            let functions = ["hipLaunchKernel", "hipMemcpy", "hipFree", "hipDeviceSynchronize", "hipGraphLaunch"];
            match kind {
                0..5 => host.trace.call(Api::HIP, functions[kind], start, end, correlation),
                5 => host.trace.marker(if is_late { MarkerKind::POP } else { MarkerKind::PUSH }, "step", start, 0),
                _ => {
                    let kernel = Submitted { correlation, gpu: u32::from(is_late), ..host.trace.launch("a") };
                    host.trace.run(kernel, start, end)
                }
            };
        }
        let mut hosts = [host];
        assert_adds_up(&explain(&mut hosts, None, &[]).unwrap());
        explain(&mut hosts, Some("step"), &["a=0.001x"]).iter().for_each(assert_adds_up);
    }
}
