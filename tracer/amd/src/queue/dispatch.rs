//! What happens to one dispatch: it is filtered, published as `Submitted`, and given what timing and counters need.

use std::collections::VecDeque;
use std::sync::Arc;

use rocprof_recorder::KnownKernel;
use rocprof_recorder::context::Context;
use rocprof_records::{Api, Caveats, OperationFlags, OperationKind, Submitted, TextId};

use crate::counters::{CounterPackets, Counters};
use crate::graphs::GraphLaunches;
use crate::hip::{self, KernelOwner};
use crate::hsa::{Gpu, Packet, Runtime, ToolBelow};
use crate::symbols::Symbols;
use crate::timing::{PART, ProgramSignals, Timer, WholeGraphs};
use crate::worker::Worker;

/// What all queues share.
pub struct Services {
    pub runtime: &'static Runtime,
    pub symbols: Symbols,
    pub program_signals: ProgramSignals,
    pub counters: Counters,
    pub graph_launches: GraphLaunches,
    pub whole_graphs: WholeGraphs,
    pub times_whole_graphs: bool,
    pub poller: Worker,
}

impl Services {
    pub fn new(runtime: &'static Runtime) -> Self {
        let (symbols, graph_launches, whole_graphs, poller) = Default::default();
        let (program_signals, counters) = (ProgramSignals::new(runtime), Counters::new(runtime));
        let times_whole_graphs = runtime.recorder.settings.whole_graphs && can_time_whole_graphs(runtime);
        Self { runtime, symbols, program_signals, counters, graph_launches, whole_graphs, times_whole_graphs, poller }
    }
}

/// Says why not.
fn can_time_whole_graphs(runtime: &Runtime) -> bool {
    let obstacles = [
        (!runtime.recorder.settings.counters.is_empty(), "counters are read for one kernel at a time"),
        (!hip::is_direct_dispatch(), "with AMD_DIRECT_DISPATCH=0, a kernel's launch cannot be told"),
    ];
    let why = obstacles.into_iter().find_map(|(holds, why)| holds.then_some(why));
    why.inspect(|why| WholeGraphs::warn_of_obstacle(runtime.recorder, why)).is_none()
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
    /// The last whole graph launch of which this queue has seen a kernel.
    pub whole_launch: Option<u32>,
}

impl DispatchTracer {
    /// Appends to `out` the packets that take the place of `packet`, which was at `queue_index` in the program's ring.
    #[inline(always)]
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
        let describe = || Submitted {
            grid: packet.grid(),
            workgroup: packet.workgroup(),
            flags: OperationFlags::NONE.with(OperationFlags::NOT_COUNTED, is_spared),
            lds_bytes: packet.lds_bytes(),
            scratch_bytes: packet.scratch_bytes(),
            graph_launch: place.launch,
            graph_node: place.node,
            signal: packet.completion_signal().map_or(0, |signal| signal.0),
            ..self.describe((&packet, queue_index), kernel, &submitter)
        };
        let label = place.label.unwrap_or(submitter.label);
        let id = recorder.submit(recorder.pause.is_collecting(), kernel, self.gpu.ordinal, label, describe);
        let unsure = self.caveats();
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

    /// As [`Self::trace`], for a kernel of a graph that is timed as a whole. One that `is_followed` by another, which
    /// waits for it, cannot be the last to end.
    #[inline]
    pub fn trace_node(
        &mut self,
        (packet, queue_index): (Packet, u64),
        kernel: &'static KnownKernel,
        submitter: Context,
        is_followed: bool,
        out: &mut VecDeque<Packet>,
    ) {
        let (launch, recorder) = (submitter.graph_launch, self.services.runtime.recorder);
        if self.whole_launch.replace(launch) == Some(launch) && is_followed {
            return self.pass(packet, out);
        }
        let submit = |graph| {
            let describe = || self.describe((&packet, queue_index), graph, &submitter);
            recorder.submit(recorder.pause.is_collecting(), graph, self.gpu.ordinal, submitter.label, describe)
        };
        match self.services.whole_graphs.add_part(launch, submit) {
            Some(true) => self.timer.time(launch.into(), self.caveats() | PART, packet, out),
            Some(false) => self.pass(packet, out),
            None => {
                self.whole_launch = None;
                self.trace((packet, queue_index), kernel, Context { graph_launch: 0, ..submitter }, out);
            }
        }
    }

    /// Where a dispatch runs, and who made it.
    #[inline]
    fn describe(&self, (packet, queue_index): (&Packet, u64), kernel: &KnownKernel, submitter: &Context) -> Submitted {
        let has_hip_row = submitter.api != Api::NONE && has_hip_row(packet, kernel, submitter);
        let own_correlation = || self.services.runtime.recorder.own_correlation();
        Submitted {
            queue_index,
            kind: OperationKind::KERNEL,
            gpu: self.gpu.node,
            queue: self.queue,
            thread: submitter.thread,
            stream_plus_one: submitter.stream_plus_one,
            batch: submitter.batch,
            correlation: if submitter.correlation == 0 { own_correlation() } else { submitter.correlation },
            api: if has_hip_row { submitter.api } else { Api::NONE },
            operation: if has_hip_row { submitter.operation } else { TextId::NONE },
            ..Submitted::default()
        }
    }

    #[inline]
    fn caveats(&self) -> Caveats {
        Caveats::NONE.with(Caveats::UNSURE_TIMES, self.tool_below.as_ref().is_some_and(ToolBelow::may_be_tracing))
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
