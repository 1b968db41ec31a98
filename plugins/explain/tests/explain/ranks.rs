//! Jobs whose ranks meet in collectives.

use rocprof_explain::Rule::*;
use rocprof_records::Process;

use crate::host::{CALL, EVERYTHING, GAP, Host, LATENCY, explain, findings};

const STEPS: u64 = 10;

/// Four ranks, whose hosts' clocks are 50 ms apart. `step` gives a rank's host time and kernel time in a step.
fn job(step: impl Fn(u32, u64) -> (u64, u64)) -> Vec<Host> {
    let clocks = [100_000, 50_000, 0, 150_000];
    let process = |rank: u32| Process { pid: 43, rank_plus_one: rank + 1, traced: EVERYTHING, ..Process::default() };
    let mut hosts: Vec<_> = (0..4).map(|rank| Host::of(process(rank), 1000 + clocks[rank as usize])).collect();
    hosts.iter_mut().for_each(|host| _ = host.launch("set_up", 0, 10).sync(0));
    for number in 0..STEPS {
        for (rank, host) in (0..).zip(&mut hosts) {
            let (load, gemm) = step(rank, number);
            host.at(1).push("load").work(load).pop().at(2).launch("gemm", 0, gemm);
        }
        let arrival = |host: &Host| (host.now + CALL + LATENCY).max(host.end_of(0) + GAP);
        let end = hosts.iter().zip(clocks).map(|(host, clock)| arrival(host) - clock).max().unwrap() + 100;
        for (host, clock) in hosts.iter_mut().zip(clocks) {
            let length = end + clock - arrival(host);
            host.at(3).launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)", 0, length).at(4).sync(0);
        }
    }
    hosts
}

#[test]
fn the_delayed_rank_is_named_whatever_the_clocks_say() {
    for late in 0..4 {
        let explanation = explain(&mut job(|rank, _| (if rank == late { 3000 } else { 0 }, 1000)), None, &[]).unwrap();
        let saving = STEPS * 3000;
        assert_eq!(
            findings(&explanation)[..2],
            [(LateRank, "main (train.py:3)", saving), (HostBound, "load (train.py:1)", saving)]
        );
        assert_eq!([0, 1].map(|index| explanation.findings[index].rank), [Some(late); 2]);
        assert!(explanation.to_text().contains(&format!("Rank {late} comes last to 10 of 10")));
    }
}

#[test]
fn ranks_that_are_late_together_are_one_finding() {
    let explanation = explain(&mut job(|rank, _| (0, if rank >= 2 { 3000 } else { 1000 })), None, &[]).unwrap();
    assert_eq!(findings(&explanation)[0], (LateRank, "main (train.py:3)", STEPS * 2000));
    assert!(explanation.findings[0].text.starts_with("Ranks 2, 3 come last"));
}

#[test]
fn ranks_that_take_turns_to_come_last_are_not_blamed() {
    let mut hosts = job(|rank, step| (0, if u64::from(rank) == step % 4 { 1500 } else { 1000 }));
    assert!(explain(&mut hosts, None, &[]).unwrap().findings.iter().all(|finding| finding.rule != LateRank));
}

#[test]
fn a_fault_on_a_rank_that_would_wait_anyway_saves_nothing() {
    let mut hosts = job(|rank, _| if rank == 1 { (2000, 1000) } else { (0, 5000) });
    assert!(explain(&mut hosts, None, &[]).unwrap().findings.iter().all(|finding| finding.rule != HostBound));
}

#[test]
fn a_fault_of_all_ranks_is_one_finding() {
    let explanation = explain(&mut job(|_, _| (3000, 1000)), None, &[]).unwrap();
    assert_eq!(findings(&explanation)[0], (HostBound, "load (train.py:1)", STEPS * 3000));
    assert_eq!(explanation.findings[0].rank, None);
}

#[test]
fn faster_kernels_shorten_the_waits_of_other_ranks() {
    let with = |gemm: u64| job(move |rank, _| if rank == 1 { (0, 4 * gemm) } else { (1500, gemm) });
    let predicted = explain(&mut with(1000), None, &["gemm=2x"]).unwrap().what_if.unwrap().predicted;
    assert_eq!(predicted, explain(&mut with(500), None, &[]).unwrap().wall);
}

#[test]
fn captures_of_two_runs_are_not_matched() {
    let mut hosts: Vec<_> = [0, 3000].into_iter().flat_map(|load| job(move |_, _| (load, 1000))).collect();
    let explanation = explain(&mut hosts, None, &[]).unwrap();
    assert!(explanation.notes.iter().any(|note| note.contains("a rank has several captures")));
}
