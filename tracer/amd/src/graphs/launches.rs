//! Launch calls in progress. HIP writes all of a launch's packets before the call returns.
#![allow(unsafe_code)]

use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_recorder::guest::lock;
use rocprof_recorder::{KnownKernel, Recorder, context, now};
use rocprof_records::{GraphLaunch, GraphLaunchEnd, NO_NODE, TextId};

use super::arguments::{Buffer, Signatures};
use super::matcher::Matcher;
use super::node::Shape;
use crate::hip::KernelOwner;
use crate::hsa::Packet;

#[derive(Default)]
pub struct GraphLaunches {
    pub signatures: Signatures,
    /// Any thread that shares a queue may forward a launch's packets. Shards keep launches out of each other's way.
    in_progress: [Mutex<Vec<(u32, Matcher)>>; 16],
    count: AtomicU32,
}

/// Where a dispatch belongs, as `Submitted` holds it.
#[derive(Clone, Copy, Default)]
pub struct PlaceInGraph {
    pub launch: u32,
    pub node: u32,
    /// The label that was open when the node was made.
    pub label: Option<TextId>,
}

impl GraphLaunches {
    pub(super) fn begin(&self, recorder: &Recorder, graph: u32, matcher: Matcher) {
        let id = self.count.fetch_add(1, Relaxed).wrapping_add(1);
        lock(self.shard(id)).push((id, matcher));
        let (correlation, thread) = context::update(|context| {
            context.graph_launch = id;
            (context.correlation, context.thread)
        });
        // Taken last, so that our own preparations do not count as the launch's latency.
        recorder.publish(&GraphLaunch { id, graph, time: now(), correlation, thread, reserved: 0 }, &[]);
    }

    pub(super) fn end(&self, recorder: &Recorder) {
        if let id @ 1.. = context::update(|context| std::mem::take(&mut context.graph_launch)) {
            recorder.publish(&GraphLaunchEnd { id, time: now(), dispatches: 0 }, &[]);
            lock(self.shard(id)).retain(|&(launch, _)| launch != id);
        }
    }

    /// Places a dispatch that was written during `launch`. It must see all of them, filtered out or not, in the
    /// order in which they were written, and before the GPU does.
    #[inline]
    pub fn identify(&self, launch: u32, packet: &Packet, kernel: &KnownKernel) -> PlaceInGraph {
        if launch == 0 {
            return PlaceInGraph::default();
        }
        // SAFETY: HIP wrote the arguments with the CPU and keeps them until the kernel ends. They are read with the
        // signature of this kernel, or the start that it shares with others.
        let arguments = unsafe { Buffer::new(packet.arguments() as *const u8) };
        let (workgroup, grid) = (packet.workgroup().map(u32::from), packet.grid());
        let workgroups = std::array::from_fn(|axis| (grid[axis] / u64::from(workgroup[axis].max(1))) as u32);
        let shape = Shape { symbol: kernel.symbol_id, workgroup, workgroups };
        let pointers = || arguments.pointers(&self.signatures.of(&kernel.symbol));
        let place = self.with_matcher(launch, |matcher| {
            let node = match KernelOwner::of(&kernel.symbol) {
                KernelOwner::Program => Some(matcher.kernel(&shape, arguments)),
                KernelOwner::Runtime => None,
                owner => matcher.transfer(owner == KernelOwner::Fill, &pointers()),
            };
            let label = |node| Some(matcher.label(node)).filter(|&label| label != TextId::NONE);
            node.map(|node| PlaceInGraph { launch, node, label: label(node) }).unwrap_or_default()
        });
        place.unwrap_or(PlaceInGraph { launch, node: NO_NODE, label: None })
    }

    /// The launch and node of a copy that this thread is handing to a copy engine. `pointers` are its two ends, or
    /// none if they are not known.
    pub fn identify_copy(&self, pointers: &[u64]) -> Option<(u32, u32)> {
        let launch = Some(context::current().graph_launch).filter(|&launch| launch != 0)?;
        Some((launch, self.with_matcher(launch, |matcher| matcher.transfer(false, pointers))??))
    }

    /// Says that [`Self::identify`] may see the rest of `launch` out of order.
    pub fn lose_order(&self, launch: u32) {
        self.with_matcher(launch, Matcher::lose_order);
    }

    fn with_matcher<T>(&self, launch: u32, work: impl FnOnce(&mut Matcher) -> T) -> Option<T> {
        lock(self.shard(launch)).iter_mut().find(|(id, _)| *id == launch).map(|(_, matcher)| work(matcher))
    }

    fn shard(&self, launch: u32) -> &Mutex<Vec<(u32, Matcher)>> {
        &self.in_progress[launch as usize % self.in_progress.len()]
    }
}
