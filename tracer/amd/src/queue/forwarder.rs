//! Takes packets from the program's ring, instruments them and feeds the real queue.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rocprof_recorder::KnownKernel;
use rocprof_recorder::context::Context;
use rocprof_records::{Api, Caveats, OperationKind, Submitted, TextId};
use rustc_hash::FxHashMap;

use super::progress::Progress;
use super::real::{MAX_BATCH, Writer};
use super::submitters::Submitters;
use super::{Activity, Shadow};
use crate::graphs;
use crate::packet::{Kind, Packet};
use crate::timing::Timer;

pub struct Forwarder {
    pub submitters: Submitters,
    pub timer: Timer,
    /// Each kernel object's kernel, and the generation of symbols in which that held.
    pub kernels: FxHashMap<u64, (u64, &'static KnownKernel)>,
    /// False after a fault of ours: packets then pass untouched.
    pub tracing: bool,
    progress: Progress,
    /// Packets that the real queue has had no room for. Holding the read index back bounds it.
    backlog: VecDeque<Packet>,
    writer: Writer,
    /// What holds for every dispatch of this queue.
    caveats: Caveats,
}

impl Forwarder {
    pub fn new(first_index: u64, timer: Timer, caveats: Caveats) -> Self {
        let (submitters, kernels, backlog) = Default::default();
        let (progress, writer) = (Progress::new(first_index), Writer::new(first_index));
        Self { submitters, timer, kernels, tracing: true, progress, backlog, writer, caveats }
    }

    /// Forwards packets up to the first that is not written yet, whatever the doorbell's value or the write
    /// index say. It stops early, and returns its object, at a kernel that `kernels` does not hold.
    #[inline]
    pub fn forward(&mut self, shadow: &Shadow, ringer: Context) -> Option<u64> {
        let (was_blocked, generation) = (!self.backlog.is_empty(), shadow.backend.symbols.generation());
        let mut unresolved = None;
        for taken in 1..=shadow.visible.size() {
            let Some(packet) = shadow.visible.peek(self.progress.taken) else { break };
            let earlier = self.backlog.len();
            match packet.kind() {
                Kind::Dispatch if self.tracing => match self.kernels.get(&packet.kernel_object()) {
                    Some(&(known_in, kernel)) if known_in >= generation => {
                        self.dispatch(shadow, packet, kernel, ringer)
                    }
                    _ => {
                        unresolved = Some(packet.kernel_object());
                        break;
                    }
                },
                Kind::Other => self.pass(shadow, packet),
                Kind::Dispatch | Kind::Unknown => {
                    shadow.backend.recorder.count_untraced_packets(1);
                    self.backlog.push_back(packet);
                }
            }
            shadow.visible.invalidate(self.progress.taken);
            self.progress.take((self.backlog.len() - earlier) as u64);
            if taken % MAX_BATCH == 0 {
                self.flush(shadow);
            }
        }
        self.submitters.forget_before(self.progress.taken);
        self.flush(shadow);
        if !self.backlog.is_empty() && !was_blocked {
            shadow.backend.harvester.wake();
        } else if self.timer.has_news() || self.progress.is_held_back() {
            shadow.backend.harvester.wake_if_idle();
        }
        unresolved
    }

    /// Moves what fits from the backlog to the real queue, renews the program's read index, and says what remains.
    #[inline]
    pub fn flush(&mut self, shadow: &Shadow) -> Activity {
        let (waiting, shown) = (self.backlog.len(), self.progress.shown);
        if waiting == 0 && !self.progress.is_held_back() {
            return Activity::Idle;
        }
        self.writer.write(shadow.backend, &shadow.real, &mut self.backlog);
        self.progress.advance(self.backlog.len() as u64 + self.writer.unread(shadow.backend, &shadow.real));
        shadow.visible.read_index().store(self.progress.shown, Release);
        shadow.is_held_back.store(self.progress.is_held_back(), Relaxed);
        match self.backlog.len() {
            0 if !self.progress.is_held_back() => Activity::Idle,
            // A producer that reads the index from memory relies on the harvester to renew it.
            0 if self.progress.shown > shown => Activity::Finishing,
            0 => Activity::Waiting,
            left if left < waiting => Activity::Draining,
            _ => Activity::Blocked,
        }
    }

    #[inline]
    fn dispatch(&mut self, shadow: &Shadow, packet: Packet, kernel: &'static KnownKernel, ringer: Context) {
        let submitter = self.submitters.of(self.progress.taken).unwrap_or(ringer);
        let place = graphs::identify(submitter.graph_launch, &packet, kernel);
        let has_hip_row = submitter.api != Api::NONE
            && kernel.symbol.strip_prefix("__amd_rocclr_").is_none_or(|blit| {
                (blit.starts_with("fill") || blit.starts_with("copy")) && packet.completion_signal().is_none()
            });
        let describe = || Submitted {
            grid: packet.grid(),
            queue_index: self.progress.taken,
            signal: packet.completion_signal().map_or(0, |signal| signal.0),
            correlation: submitter.correlation,
            workgroup: packet.workgroup(),
            lds_bytes: packet.lds_bytes(),
            kind: OperationKind::KERNEL,
            stream_plus_one: submitter.stream_plus_one,
            api: if has_hip_row { submitter.api } else { Api::NONE },
            operation: if has_hip_row { submitter.operation } else { TextId::NONE },
            scratch_bytes: packet.scratch_bytes(),
            gpu: shadow.gpu.node,
            queue: shadow.id,
            thread: submitter.thread,
            graph_launch: place.launch,
            graph_node: place.node,
            ..Submitted::default()
        };
        let (backend, gpu) = (shadow.backend, shadow.gpu);
        match (
            backend.recorder.submit(
                backend.recorder.pause.is_collecting(),
                kernel,
                gpu.ordinal,
                place.label.unwrap_or(submitter.label),
                describe,
            ),
            &shadow.probe,
        ) {
            (Some(id), None) => self.timer.time(backend, gpu, id, self.caveats, packet, &mut self.backlog),
            (None, None) => self.pass(shadow, packet),
            (Some(id), Some(probe)) => {
                probe.measure(backend, (id, kernel), packet, &mut self.backlog, |packet, caveats, out| {
                    self.timer.time(backend, gpu, id, self.caveats.with(caveats, true), packet, out);
                })
            }
            (None, Some(probe)) => {
                self.timer.pass(backend, &packet);
                probe.stand_by(packet, &mut self.backlog);
            }
        }
    }

    #[inline]
    fn pass(&mut self, shadow: &Shadow, packet: Packet) {
        self.timer.pass(shadow.backend, &packet);
        self.backlog.push_back(packet);
    }
}
