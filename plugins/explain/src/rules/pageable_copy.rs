//! Copies of ordinary host memory are slow, and hold the host up.

use rocprof_records::Direction;
use rocprof_run::{Role, TimedOperation, Work};

use super::proposal::{Bench, MOST_PLACES, Proposal, Tally};
use crate::Rule;
use crate::critical_path::CriticalPath;
use crate::dependencies::Manner;
use crate::model::Model;
use crate::replay::{Change, Treatment};

/// Runtimes send less than this along with the command, so pinning it gains nothing.
const LEAST_BYTES: u64 = 64 << 10;
/// A smaller copy says more about latency than about bandwidth.
const BYTES_FOR_BANDWIDTH: u64 = 1 << 20;

pub fn find(bench: &mut Bench<'_>, _: &CriticalPath<'_>) -> Vec<Proposal> {
    let (model, is_pageable) = (bench.model, calls(bench.model));
    let places = bench.tally_calls(|call| is_pageable[call as usize]);
    let propose = |(place, tally): (u32, Tally)| {
        let is_here = |call: u32| is_pageable.get(call as usize) == Some(&true) && model.places.of_call(call) == place;
        let change = bench.treat_calls(|index| {
            let call = &model.timeline.calls[index as usize];
            // PyTorch makes a blocking copy of an asynchronous one and a wait, both from one line.
            let completes_copy = model.timeline.site(call).role == Role::Synchronize
                && is_here(call.previous)
                && model.places.of_call(index) == place;
            match () {
                () if is_here(index) => Treatment::Pinned,
                () if completes_copy => Treatment::Removed,
                () => Treatment::Kept,
            }
        });
        let gain = bench.gain(&Change { pinned_bandwidth: pinned_bandwidth(model, &is_pageable), ..change });
        let copies = model.timeline.operations.iter().filter(|it| is_here(it.call) && model.scope.has_operation(it));
        let megabytes = copies.map(|copy| model.timeline.work(copy).bytes as f64 / 1e6).sum::<f64>();
        let text = format!(
            "Copying ordinary (pageable) CPU memory is slow, and stops the CPU: {}, {megabytes:.1} MB in all.",
            tally.often()
        );
        let how =
            bench.how("pin_memory, non_blocking", "cudaMallocHost, cudaMemcpyAsync", "hipHostMalloc, hipMemcpyAsync");
        let remedy = format!("Use pinned memory, and copy without waiting ({how}).");
        bench.propose(Rule::PageableCopy, place, gain, text, remedy)
    };
    places.into_iter().take(MOST_PLACES).map(propose).collect()
}

/// Whether each call makes a large copy of pageable memory.
pub fn calls(model: &Model<'_>) -> Vec<bool> {
    let mut calls = vec![false; model.timeline.calls.len()];
    for (copy, work) in host_copies(model, LEAST_BYTES).filter(|(copy, _)| copy.has_call) {
        let call = copy.call as usize;
        let site = model.timeline.site(&model.timeline.calls[call]);
        // Captures of version 1, whose calls name no stream, do not say. But pinned memory would not make this block.
        let seems_pageable = site.stream_plus_one == 0 && model.dependencies.manners[call] == Manner::Blocks;
        calls[call] |= match site.role {
            Role::AsyncCopy => work.is_pageable || seems_pageable,
            Role::Copy => work.is_pageable,
            _ => false,
        };
    }
    calls
}

fn host_copies<'a>(model: &Model<'a>, least_bytes: u64) -> impl Iterator<Item = (&'a TimedOperation, &'a Work)> {
    let timeline = model.timeline;
    timeline.operations.iter().map(|operation| (operation, timeline.work(operation))).filter(move |(_, work)| {
        work.bytes >= least_bytes && matches!(work.direction, Direction::HOST_TO_DEVICE | Direction::DEVICE_TO_HOST)
    })
}

/// In bytes per nanosecond: that of the run's own pinned copies or, without any, what the GPU's PCIe link gives.
fn pinned_bandwidth(model: &Model<'_>, is_pageable: &[bool]) -> f64 {
    let pinned =
        host_copies(model, BYTES_FOR_BANDWIDTH).filter(|(it, _)| it.has_call && !is_pageable[it.call as usize]);
    let (bytes, time) = pinned
        .fold((0.0, 0.0), |(bytes, time), (it, work)| (bytes + work.bytes as f64, time + it.span.length() as f64));
    let has_pcie_5 = model.run.process.gpus.iter().any(|gpu| match gpu.architecture.strip_prefix("sm_") {
        Some(number) => number.parse().is_ok_and(|number: u32| number >= 90),
        None => ["gfx94", "gfx95"].iter().any(|family| gpu.architecture.starts_with(family)),
    });
    match () {
        () if time > 0.0 => bytes / time,
        () if has_pcie_5 => 50.0,
        () => 25.0,
    }
}
