//! Each rule's saving, against the time of the same program once it is mended.

use rocprof_explain::Rule::{self, *};
use rocprof_records::Submitted;

use crate::host::{CALL, Host, LATENCY, findings};

/// The first finding must be this one, and the twin must lack it. The saving may be off by `slack`.
#[track_caller]
fn check(rule: Rule, place: &str, slack: u64, program: impl Fn(&mut Host, bool)) {
    let [faulty, fixed] = [true, false].map(|fault| {
        let mut host = Host::new();
        program(&mut host, fault);
        host.explain()
    });
    let (found, measured) = (findings(&faulty), (faulty.wall - fixed.wall) / 1000);
    assert_eq!((found[0].0, found[0].1), (rule, place), "{found:?}");
    assert!(found[0].2.abs_diff(measured) <= slack, "{found:?}, measured {measured}");
    assert!(fixed.findings.iter().all(|finding| finding.rule != rule), "{:?}", findings(&fixed));
}

#[test]
fn host_bound() {
    for load in [500, 5000] {
        check(HostBound, "load (train.py:1)", 0, |host, fault| {
            for _ in 0..10 {
                host.at(1).push("load").work(if fault { load } else { 0 }).pop();
                host.at(2).launch("a", 0, 1000).at(3).sync(0);
            }
        });
    }
}

#[test]
fn a_loader_that_is_slower_than_the_gpu_needs_several_threads() {
    let mut host = Host::new();
    (0..10).for_each(|_| _ = host.work(3500).at(2).launch("a", 0, 1000));
    let explanation = host.explain();
    assert_eq!(findings(&explanation), [(HostBound, "main (train.py:2)", 9 * (3505 - 1001))]);
    assert!(explanation.findings[0].remedy.contains("on 4 other threads"));
}

#[test]
fn host_code_that_the_gpu_does_not_wait_for_is_no_finding() {
    let mut host = Host::new();
    (0..10).for_each(|_| _ = host.work(500).launch("a", 0, 1000));
    let explanation = host.explain();
    assert!(explanation.findings.is_empty() && explanation.to_text().contains("nothing to fix on the host"));
}

#[test]
fn launch_bound() {
    // Nodes follow one another within half a microsecond, where the twin's take one.
    check(LaunchBound, "main (train.py:1)", 500, |host, fault| {
        for _ in 0..10 {
            if fault {
                (0..100).for_each(|_| _ = host.at(1).work(10).launch("a", 0, 2));
            } else {
                host.work(10).call("hipGraphLaunch", Some(0), 0, 0);
                for _ in 0..100 {
                    let node = host.trace.launch("a");
                    host.operation(node, host.calls(), 0, host.now + LATENCY, 2);
                }
            }
            host.at(2).sync(0);
        }
    });
}

#[test]
fn frequent_sync() {
    check(FrequentSync, "main (train.py:2)", 0, |host, fault| {
        for _ in 0..100 {
            host.at(1).launch("a", 0, 20).at(2);
            fault.then(|| host.sync(0));
        }
    });
}

#[test]
fn polling_is_waiting() {
    check(FrequentSync, "main (train.py:2)", 0, |host, fault| {
        for _ in 0..100 {
            host.at(1).launch("a", 0, 50).at(2);
            while fault && host.now < host.end_of(0) + CALL {
                host.call("hipStreamQuery", Some(0), 0, 0);
            }
        }
    });
}

#[test]
fn two_waits_in_a_row_are_one_finding() {
    check(FrequentSync, "main (train.py:2)", 0, |host, fault| {
        for _ in 0..100 {
            host.at(1).launch("a", 0, 40).work(20);
            fault.then(|| host.at(2).sync(0).at(3).drain("hipDeviceSynchronize"));
        }
    });
}

#[test]
fn kernels_that_fill_the_gpu_gain_nothing_by_overlapping() {
    let saving = |workgroups: u64| {
        let mut host = Host::new();
        for tile in 0..10 {
            let shape = |kernel| Submitted { grid: [32 * workgroups, 4, 2], ..kernel };
            host.launch_with("a", tile % 2, 1000, 0, shape).sync(tile % 2);
        }
        findings(&host.explain())[0].2
    };
    assert_eq!([saving(100), saving(99)], [9 * 13, 9 * 1014 - 4 * 1001 - 5]);
}

#[test]
fn pageable_copy() {
    // The first copy shows what pinned memory can do.
    check(PageableCopy, "main (train.py:2)", 0, |host, fault| {
        host.download(0, 2_000_000, 200, false);
        for _ in 0..10 {
            host.at(1).launch("a", 0, 300).at(2).download(0, 4_000_000, if fault { 1000 } else { 400 }, fault);
        }
    });
}

#[test]
fn allocation_in_loop() {
    check(AllocationInLoop, "main (train.py:1)", 0, |host, fault| {
        for _ in 0..10 {
            let end = host.now + 200;
            fault.then(|| host.at(1).call("hipMalloc", None, 0, end));
            host.at(2).launch("a", 0, 300);
            fault.then(|| host.at(3).drain("hipFree"));
        }
    });
}

#[test]
fn a_pool_that_only_grows_is_no_finding() {
    let mut host = Host::new();
    for _ in 0..10 {
        let end = host.now + 200;
        host.call("hipMalloc", None, 0, end).launch("a", 0, 10);
    }
    assert_eq!(findings(&host.explain()), []);
}

#[test]
fn warm_up_is_told_from_code_that_repeats() {
    let mut host = Host::new();
    host.launch("first", 0, 10).sync(0);
    (0..10).for_each(|step| _ = host.work(if step == 0 { 50_000 } else { 2000 }).at(1).launch("a", 0, 100).sync(0));
    let explanation = host.explain();
    let place = "main (train.py:1)";
    assert_eq!(findings(&explanation)[..2], [(HostBound, place, 50_000), (HostBound, place, 9 * 2000)]);
    assert!(explanation.findings[0].text.contains("runs only once"));
}
