//! Analyses 1,000 launches of a 4,096-node graph and writes every output. Fails past 10 s or 300 MB.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/graph/trace.rs"]
mod trace;

use std::process::ExitCode;
use std::time::Instant;

use rocprof_records::NodeKind;
use rocprof_test_traces::peak_megabytes;
use trace::{Trace, node};

const NODES: u32 = 4096;
const WIDTH: u32 = 16;
const QUEUES: u32 = 4;
const LAUNCHES: u32 = 1000;

fn main() -> ExitCode {
    let mut seed = 6_u64;
    let mut random = |below: u32| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as u32 % below
    };
    let started = Instant::now();
    let mut trace = Trace::empty();
    let names: Vec<_> = (0..20).map(|kernel| trace.text(&format!("void kernel_{kernel}<float>(float*)"))).collect();
    let mut nodes = Vec::new();
    for id in 0..NODES {
        // Layers, in which each node depends on the one above it and on any other.
        let above = id.checked_sub(WIDTH).map(|above| [above, above - above % WIDTH + random(WIDTH)]);
        nodes.push(node(NodeKind::KERNEL, above.as_slice().as_flattened()));
        nodes[id as usize].0.name = names[random(20) as usize];
    }
    trace.instantiate(1, &nodes);

    for _ in 0..LAUNCHES {
        let (mut runs, mut free) = (Vec::<(u32, u64, u64, u32)>::new(), [0; QUEUES as usize]);
        for (id, (record, before)) in (0..).zip(&nodes) {
            let free = &mut free[(id % QUEUES) as usize];
            let start = before.iter().map(|&before| runs[before as usize].2).fold(*free, u64::max) + 800;
            *free = start + u64::from((record.name.0 - names[0].0 + 1) * 1000 + random(2000));
            runs.push((id, start, *free, id % QUEUES));
        }
        trace.launch(&runs);
    }
    let results = trace.finish();
    let (seconds, megabytes) = (started.elapsed().as_secs_f64(), peak_megabytes());

    assert!(results.cells("nodes", "Launches").iter().all(|launches| *launches == LAUNCHES.to_string()));
    println!("{}", results.report.findings.join("\n"));
    println!("{LAUNCHES} launches of {NODES} nodes: {seconds:.2} s, {megabytes} MB at peak");
    if seconds < 10.0 && megabytes < 300 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
