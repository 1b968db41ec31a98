//! Turns the collector's events into rocprofv3's rows.

use std::io;

use rocprof_plugin_api::{Plugin, Report};
use rocprof_records::{
    Allocation, Api, ApiCall, Direction, Marker, MarkerKind, OperationKind, Record, Submitted, TextId, Traced,
};
use rocprof_run::{Columns, Operation, ProcessInfo, Range, Run};
use rocprof_settings::{CallTable, KernelNames, Rocprofv3, Settings};
use rustc_hash::FxHashMap;

use super::agents::Agents;
use super::row::{Context, Counted, Detail, Dispatch, Format, Kind, Row};

pub struct Translator<F> {
    format: F,
    context: Context,
    renames: bool,
    /// Whether HIP has been heard to name streams.
    has_streams: bool,
    /// Each GPU and queue with its number, from 0 in order of first use. The runtime's own ids have gaps.
    queues: FxHashMap<(u32, u32), u32>,
    /// The last dispatch id, unless they are those of the records. rocprofv3 gives none to a dispatch during a pause.
    dispatches: Option<u64>,
    latest: u64,
}

impl<F: Format> Translator<F> {
    pub fn new(format: F, settings: &Settings, process: &ProcessInfo) -> Self {
        let kernel_names = if settings.output.basenames { KernelNames::Truncated } else { KernelNames::Demangled };
        let dialect = settings.rocprofv3.clone().unwrap_or(Rocprofv3 { kernel_names, ..Rocprofv3::default() });
        let context = Context { pid: process.pid, dialect, agents: Agents::of(process) };
        Self {
            format,
            context,
            // Under our own name a kernel has a label only if that was asked for.
            renames: settings.kernel_rename || settings.rocprofv3.is_none(),
            has_streams: process.traced.has(Traced::HIP_API),
            queues: FxHashMap::default(),
            dispatches: (settings.rocprofv3.is_some() && process.part == 0).then_some(0),
            latest: process.started,
        }
    }

    #[inline]
    fn write(&mut self, row: &Row<'_>) -> io::Result<()> {
        self.latest = self.latest.max(row.end);
        self.format.row(&self.context, row)
    }

    fn call(&mut self, run: &Run, call: &ApiCall) -> io::Result<()> {
        let name = run.process.text(call.function);
        let (kind, table) = match call.api {
            Api::HIP if name.starts_with("__") => (Kind::HIP_COMPILER, Some(CallTable::HipCompiler)),
            Api::HIP => (Kind::HIP_RUNTIME, Some(CallTable::HipRuntime)),
            Api::HSA if name.starts_with("hsa_amd_") => (Kind::HSA_AMD, Some(CallTable::HsaAmd)),
            Api::HSA if name.starts_with("hsa_ext_") => (Kind::HSA_IMAGE, Some(CallTable::HsaImage)),
            Api::HSA => (Kind::HSA_CORE, Some(CallTable::HsaCore)),
            Api::CUDA => (Kind::CUDA, Some(CallTable::HipRuntime)),
            Api::RCCL => (Kind::RCCL, None),
            Api::OMPT => (Kind::OMPT, None),
            _ => return Ok(()),
        };
        if table.is_some_and(|table| self.context.dialect.hidden_calls.contains(&table)) {
            return Ok(());
        }
        let &ApiCall { start, end, correlation, thread, .. } = call;
        let (stream, arguments) = (call.stream_plus_one.saturating_sub(1), run.arguments(call));
        let detail = Detail::Call(&arguments);
        self.write(&Row { kind, name, operation: name, thread, correlation, stream, start, end, detail })
    }

    fn allocation(&mut self, allocation: &Allocation) -> io::Result<()> {
        let &Allocation { start, end, correlation, address, bytes, thread, .. } = allocation;
        let (kind, owner) = (Kind::ALLOCATION, allocation.node_plus_one.checked_sub(1));
        let name = kind.operations().get(allocation.kind.0 as usize).unwrap_or(&kind.operations()[0]);
        let detail = Detail::Allocation { owner, address, bytes };
        self.write(&Row { kind, name, operation: name, thread, correlation, stream: 0, start, end, detail })
    }
}

/// The dispatch's values that exist.
fn counters<'a>(process: &'a ProcessInfo, dispatch: &'a Operation<'_>) -> Vec<Counted<'a>> {
    let all = process.counter_columns.iter().zip(&process.counter_infos).zip(dispatch.whole_counters()).enumerate();
    let counted = all.filter(|(_, (_, value))| !value.is_nan()).map(|(column, ((name, about), value))| {
        let units = dispatch.units.get(column).filter(|units| !units.is_empty());
        let instances = units.map_or(std::slice::from_ref(value), Vec::as_slice);
        Counted { id: column as u32 + 1, name, about, value: *value, instances }
    });
    counted.collect()
}

impl<F: Format> Plugin for Translator<F> {
    fn request(&self, columns: &mut Columns) {
        columns.ranges = true;
    }

    #[inline]
    fn record(&mut self, run: &Run, record: &Record<'_>) -> io::Result<()> {
        match record {
            Record::ApiCall(call) => self.call(run, call),
            Record::Allocation(allocation) => self.allocation(allocation),
            &Record::Marker(
                Marker { kind: switch @ (MarkerKind::PAUSE | MarkerKind::RESUME), time, thread, correlation, .. },
                _,
            ) => {
                let (kind, detail) = (Kind::MARKER_CONTROL, Detail::Marker(switch));
                let name = kind.operations()[usize::from(switch == MarkerKind::RESUME)];
                self.write(&Row {
                    kind,
                    name,
                    operation: name,
                    thread,
                    correlation,
                    stream: 0,
                    start: time,
                    end: time,
                    detail,
                })
            }
            Record::Gpu(_) | Record::Agent(..) => {
                self.context.agents = Agents::of(&run.process);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn dispatch(&mut self, run: &Run, operation: &Operation<'_>) -> io::Result<()> {
        let (process, &Operation { submitted, start, end, .. }) = (&run.process, operation);
        self.dispatches = self.dispatches.map(|last| last + 1);
        let counters = if operation.counters.is_empty() { Vec::new() } else { counters(process, operation) };
        let (kernel, dialect) = (process.kernel(submitted.kernel), &self.context.dialect);
        if dialect.hides_kernels && counters.is_empty() {
            return Ok(());
        }
        let rename = if self.renames { submitted.label } else { TextId::NONE };
        let name = match rename {
            TextId::NONE => dialect.kernel_names.of(&kernel.symbol, &kernel.name),
            label => process.text(label),
        };
        let (id, known) = (self.dispatches.unwrap_or(submitted.id.wrapping_add(1)), self.queues.len() as u32);
        let queue = *self.queues.entry((submitted.gpu, submitted.queue)).or_insert(known);
        let detail = Detail::Dispatch(Dispatch {
            submitted,
            kernel,
            code_object: process.code_objects.get(&kernel.code.code_object),
            id,
            queue: u64::from(queue) + 1,
            rename: rename.0,
            lds_bytes: process.allocated_lds(submitted),
            is_traced: !dialect.hides_kernels,
            counters: &counters,
        });
        // Where only kernels are traced, they are the whole sequence, and the program is spared counting it.
        let correlation = if submitted.correlation == 0 { id } else { submitted.correlation };
        // Where HIP names no streams, a kernel's queue is the nearest that we know.
        self.has_streams |= submitted.stream_plus_one != 0;
        let unknown = if self.has_streams { 0 } else { queue };
        let stream = submitted.stream_plus_one.checked_sub(1).unwrap_or(unknown);
        let (kind, thread) = (Kind::KERNEL, submitted.thread);
        self.write(&Row {
            kind,
            name,
            operation: kind.operations()[2],
            thread,
            correlation,
            stream,
            start,
            end,
            detail,
        })
    }

    fn unfinished(&mut self, _: &Run, _: &Submitted) -> io::Result<()> {
        self.dispatches = self.dispatches.map(|last| last + 1);
        Ok(())
    }

    fn activity(&mut self, run: &Run, operation: &Operation<'_>) -> io::Result<()> {
        let (&Operation { submitted, start, end, .. }, traced) = (operation, run.process.traced);
        // Our own flags can trace a kernel for its API's table alone, and a copy for both HIP's and HSA's.
        if submitted.kind == OperationKind::KERNEL && !traced.has(Traced::KERNELS) {
            return self.dispatch(run, operation);
        }
        if submitted.kind != OperationKind::COPY || submitted.api == Api::HIP && traced.has(Traced::HSA_ACTIVITY) {
            return Ok(());
        }
        let (host, gpu) = (self.context.agents.host(), submitted.gpu);
        let (operation, from, to) = match submitted.direction {
            Direction::HOST_TO_HOST => (1, host, host),
            Direction::HOST_TO_DEVICE => (2, host, gpu),
            Direction::DEVICE_TO_HOST => (3, gpu, host),
            Direction::DEVICE_TO_DEVICE => (4, gpu, if submitted.peer_gpu == 0 { gpu } else { submitted.peer_gpu }),
            _ => (0, gpu, gpu),
        };
        let (kind, detail) = (Kind::COPY, Detail::Copy { from, to, bytes: submitted.bytes });
        let (name, stream) = (kind.operations()[operation], submitted.stream_plus_one.saturating_sub(1));
        let (thread, correlation) = (submitted.thread, submitted.correlation);
        self.write(&Row { kind, name, operation: name, thread, correlation, stream, start, end, detail })
    }

    fn range(&mut self, Range { opening, message, end, .. }: &Range) -> io::Result<()> {
        let (kind, operation) = match opening.kind {
            MarkerKind::MARK => (Kind::MARKER, 0),
            MarkerKind::PUSH => (Kind::MARKER, 1),
            _ => (Kind::MARKER, 2),
        };
        let (operation, detail) = (kind.operations()[operation], Detail::Marker(opening.kind));
        let (name, thread, correlation) = (message, opening.thread, opening.correlation);
        self.write(&Row {
            kind,
            name,
            operation,
            thread,
            correlation,
            stream: 0,
            start: opening.time,
            end: *end,
            detail,
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.format.flush()
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        run.ranges.unclosed(self.latest).try_for_each(|range| self.range(&range))?;
        self.format.finish(&self.context, run)
    }
}
