//! What happens to one dispatch: it is filtered, published as `Submitted`, and given what timing and counters need.

use std::collections::VecDeque;
use std::sync::Arc;

use rocprof_recorder::KnownKernel;
use rocprof_recorder::context::Context;
use rocprof_records::{Api, Caveats, OperationFlags, OperationKind, Submitted, TextId};

use crate::counters::{CounterPackets, Counters};
use crate::graphs::GraphLaunches;
use crate::hip::KernelOwner;
use crate::hsa::{Gpu, Packet, Runtime, ToolBelow};
use crate::symbols::Symbols;
use crate::timing::{ProgramSignals, Timer};
use crate::worker::Worker;

/// What all queues share.
pub struct Services {
    pub runtime: &'static Runtime,
    pub symbols: Symbols,
    pub program_signals: ProgramSignals,
    pub counters: Counters,
    pub graph_launches: GraphLaunches,
    pub poller: Worker,
}

impl Services {
    pub fn new(runtime: &'static Runtime) -> Self {
        let (symbols, graph_launches, poller) = Default::default();
        let (program_signals, counters) = (ProgramSignals::new(runtime), Counters::new(runtime));
        Self { runtime, symbols, program_signals, counters, graph_launches, poller }
    }
}

/// Traces the dispatches of one queue.
pub struct DispatchTracer {
    pub services: &'static Services,
    pub gpu: Gpu,
    /// The `Queue_ID` column.
    pub queue: u32,
    /// What holds for every dispatch of this queue.
    pub tool_below: Option<ToolBelow>,
    pub timer: Timer,
    pub counters: Option<Arc<CounterPackets>>,
}

impl DispatchTracer {
    /// Appends to `out` the packets that take the place of `packet`, which was at `queue_index` in the program's ring.
    #[inline]
    pub fn trace(
        &mut self,
        (packet, queue_index): (Packet, u64),
        kernel: &'static KnownKernel,
        submitter: Context,
        out: &mut VecDeque<Packet>,
    ) {
        let place = self.services.graph_launches.identify(submitter.graph_launch, &packet, kernel);
        let recorder = self.services.runtime.recorder;
        let is_spared = self.counters.is_some() && !recorder.counts(kernel, self.gpu.ordinal);
        let describe = || {
            let has_hip_row = submitter.api != Api::NONE && has_hip_row(&packet, kernel, &submitter);
            Submitted {
                queue_index,
                grid: packet.grid(),
                workgroup: packet.workgroup(),
                kind: OperationKind::KERNEL,
                flags: OperationFlags::NONE.with(OperationFlags::NOT_COUNTED, is_spared),
                lds_bytes: packet.lds_bytes(),
                scratch_bytes: packet.scratch_bytes(),
                gpu: self.gpu.node,
                queue: self.queue,
                thread: submitter.thread,
                stream_plus_one: submitter.stream_plus_one,
                graph_launch: place.launch,
                graph_node: place.node,
                batch: submitter.batch,
                signal: packet.completion_signal().map_or(0, |signal| signal.0),
                correlation: if submitter.correlation == 0 {
                    recorder.own_correlation()
                } else {
                    submitter.correlation
                },
                api: if has_hip_row { submitter.api } else { Api::NONE },
                operation: if has_hip_row { submitter.operation } else { TextId::NONE },
                ..Submitted::default()
            }
        };
        let label = place.label.unwrap_or(submitter.label);
        let id = recorder.submit(recorder.pause.is_collecting(), kernel, self.gpu.ordinal, label, describe);
        let is_unsure = self.tool_below.as_ref().is_some_and(ToolBelow::may_be_tracing);
        let unsure = Caveats::NONE.with(Caveats::UNSURE_TIMES, is_unsure);
        match (id, &self.counters) {
            (Some(id), None) => self.timer.time(id, unsure, packet, out),
            (Some(id), Some(counters)) if is_spared => {
                counters.keep_apart(packet, out, |out| self.timer.time(id, unsure, packet, out));
            }
            (Some(id), Some(counters)) => counters.measure((id, kernel), packet, out, |packet, caveats, out| {
                self.timer.time(id, unsure | caveats, packet, out);
            }),
            (None, None) => self.pass(packet, out),
            (None, Some(counters)) => {
                self.timer.pass(&packet);
                counters.keep_apart(packet, out, |out| out.push_back(packet));
            }
        }
    }

    /// Appends a packet that is not timed.
    #[inline]
    pub fn pass(&mut self, packet: Packet, out: &mut VecDeque<Packet>) {
        self.timer.pass(&packet);
        out.push_back(packet);
    }
}

/// HIP's table shows a copy or fill once, as HIP reports it, and not the kernels that carry it out. The exception is
/// a graph that HIP replays as ready-made packets. HIP reports only what it has given a signal.
fn has_hip_row(packet: &Packet, kernel: &KnownKernel, submitter: &Context) -> bool {
    match KernelOwner::of(&kernel.symbol) {
        KernelOwner::Program => true,
        KernelOwner::Copy | KernelOwner::Fill => submitter.replays_packets && packet.completion_signal().is_none(),
        KernelOwner::Runtime => false,
    }
}
