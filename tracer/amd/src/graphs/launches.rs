//! Launch calls in progress. HIP writes all of a launch's packets before the call returns.
#![allow(unsafe_code)]

use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_recorder::guest::lock;
use rocprof_recorder::{KnownKernel, Recorder, context, now};
use rocprof_records::{GraphLaunch, GraphLaunchEnd, NO_NODE, TextId};

use super::arguments::{Buffer, layout_of};
use super::executable;
use super::getters::Handle;
use super::matcher::Matcher;
use super::work::Shape;
use crate::packet::Packet;

/// Any thread that shares a queue may forward a launch's packets. Shards keep launches out of each other's way.
static IN_PROGRESS: [Mutex<Vec<(u32, Matcher)>>; 16] = [const { Mutex::new(Vec::new()) }; 16];

/// Where a dispatch belongs, as `Submitted` holds it.
#[derive(Clone, Copy, Default)]
pub struct Identity {
    pub launch: u32,
    pub node: u32,
    /// The label that was open when the node was made.
    pub label: Option<TextId>,
}

pub fn begin(recorder: &Recorder, executable: Handle) {
    static LAUNCHES: AtomicU32 = AtomicU32::new(0);
    let found = recorder.pause.is_collecting().then(|| executable::with(executable, |it| (it.id, it.plan())));
    let Some((graph, plan)) = found.flatten() else { return };
    let (id, matcher) = (LAUNCHES.fetch_add(1, Relaxed).wrapping_add(1), Matcher::new(plan));
    lock(shard(id)).push((id, matcher));
    let (correlation, thread) = context::update(|context| {
        context.graph_launch = id;
        (context.correlation, context.thread)
    });
    // Taken last, so that our own preparations do not count as the launch's latency.
    recorder.publish(&GraphLaunch { id, graph, time: now(), correlation, thread, reserved: 0 }, &[]);
}

pub fn end(recorder: &Recorder) {
    let id = context::update(|context| std::mem::take(&mut context.graph_launch));
    if id != 0 {
        recorder.publish(&GraphLaunchEnd { id, time: now(), dispatches: 0 }, &[]);
        lock(shard(id)).retain(|&(launch, _)| launch != id);
    }
}

/// Places a dispatch that was written during `launch`. It must see all of them, filtered out or not, in the
/// order in which they were written, and before the GPU does.
#[inline]
pub fn identify(launch: u32, packet: &Packet, kernel: &KnownKernel) -> Identity {
    if launch == 0 {
        return Identity::default();
    }
    // SAFETY: HIP wrote the arguments with the CPU and keeps them until the kernel ends. They are read with the
    // layout of this kernel, or the start that it shares with others.
    let arguments = unsafe { Buffer::new(packet.arguments() as *const u8) };
    let identity = with_matcher(launch, |matcher| {
        let node = match kernel.symbol.strip_prefix("__amd_rocclr_") {
            None => {
                let (workgroup, grid) = (packet.workgroup().map(u32::from), packet.grid());
                let workgroups = std::array::from_fn(|axis| (grid[axis] / u64::from(workgroup[axis].max(1))) as u32);
                Some(matcher.kernel(&Shape { symbol: kernel.symbol_id, workgroup, workgroups }, arguments))
            }
            Some(own) if own.starts_with("fill") || own.starts_with("copy") => {
                matcher.transfer(own.starts_with("fill"), &arguments.pointers(&layout_of(&kernel.symbol)))
            }
            // Such as setting up the device's heap.
            Some(_) => None,
        };
        let label = |node| Some(matcher.label(node)).filter(|&label| label != TextId::NONE);
        node.map(|node| Identity { launch, node, label: label(node) }).unwrap_or_default()
    });
    identity.unwrap_or(Identity { launch, node: NO_NODE, label: None })
}

/// The launch and node of a copy that this thread is handing to a copy engine. `pointers` are its two ends, or
/// none if they are not known.
pub fn identify_copy(pointers: &[u64]) -> Option<(u32, u32)> {
    let launch = Some(context::current().graph_launch).filter(|&launch| launch != 0)?;
    Some((launch, with_matcher(launch, |matcher| matcher.transfer(false, pointers))??))
}

/// Says that [`identify`] may see the rest of `launch` out of order.
pub fn lose_order(launch: u32) {
    with_matcher(launch, Matcher::lose_order);
}

fn with_matcher<T>(launch: u32, work: impl FnOnce(&mut Matcher) -> T) -> Option<T> {
    lock(shard(launch)).iter_mut().find(|(id, _)| *id == launch).map(|(_, matcher)| work(matcher))
}

fn shard(launch: u32) -> &'static Mutex<Vec<(u32, Matcher)>> {
    &IN_PROGRESS[launch as usize % IN_PROGRESS.len()]
}
