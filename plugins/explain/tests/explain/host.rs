//! Plays a program on an ideal machine, and writes its capture. Times are microseconds.

use std::collections::BTreeMap;

use rocprof_capture::Writer;
use rocprof_explain::{Cause, Explanation, Options, Rule};
use rocprof_records::*;
use rocprof_test_traces::Stream;

/// A call that does not wait.
pub const CALL: u64 = 5;
/// From a launch's return to its kernel's start.
pub const LATENCY: u64 = 4;
/// Between two kernels of a stream.
pub const GAP: u64 = 1;
pub const EVERYTHING: Traced =
    Traced(Traced::KERNELS.0 | Traced::HIP_API.0 | Traced::HIP_ACTIVITY.0 | Traced::MARKERS.0 | Traced::STACKS.0);

pub struct Host {
    pub trace: Stream,
    pub now: u64,
    pub thread: u32,
    pub gpu: u32,
    /// The profiler's time before each call.
    pub overhead: u64,
    /// When each stream's last operation ends.
    pub streams: BTreeMap<u32, u64>,
    events: BTreeMap<u64, u64>,
    calls: u64,
    line: u32,
}

impl Host {
    pub fn new() -> Self {
        Self::of(Process { pid: 43, traced: EVERYTHING, ..Process::default() }, 1000)
    }

    pub fn of(process: Process, now: u64) -> Self {
        let (mut trace, (streams, events)) = (Stream::of(process, "node\0\0./app"), Default::default());
        for id in [2, 3] {
            trace.add(Gpu { id, compute_units: 100, ..Gpu::default() }, &[]);
        }
        Self { trace, now, thread: 43, gpu: 2, overhead: 0, streams, events, calls: 0, line: 0 }
    }

    /// Later calls come from this line of `train.py`.
    pub fn at(&mut self, line: u32) -> &mut Self {
        let name = FrameName { module: PYTHON_MODULE, address: line.into(), line, depth: 0 };
        let frame = [PYTHON_MODULE.to_le_bytes(), u64::from(line).to_le_bytes()].concat();
        self.trace.add(name, b"main\0/home/me/train.py").add(CallStack { id: line.into() }, &frame);
        self.line = line;
        self
    }

    pub fn work(&mut self, time: u64) -> &mut Self {
        self.now += time;
        self
    }

    pub fn push(&mut self, name: &str) -> &mut Self {
        self.marker(MarkerKind::PUSH, name)
    }

    pub fn pop(&mut self) -> &mut Self {
        self.marker(MarkerKind::POP, "")
    }

    fn marker(&mut self, kind: MarkerKind, name: &str) -> &mut Self {
        let marker = Marker { time: self.now * 1000, kind, thread: self.thread, stack: self.line, ..Marker::default() };
        self.trace.add(marker, name.as_bytes());
        self
    }

    /// A call that returns at `end`, or after [`CALL`] if that is later.
    pub fn call(&mut self, function: &str, stream: Option<u32>, event: u64, end: u64) -> &mut Self {
        self.calls += 1;
        let start = self.now + self.overhead;
        self.now = end.max(start + CALL);
        let call = ApiCall {
            start: start * 1000,
            end: self.now * 1000,
            correlation: self.calls,
            api: Api::HIP,
            function: self.trace.text(function),
            thread: self.thread,
            stream_plus_one: stream.map_or(0, |stream| stream + 1),
            event,
            stack: self.line,
            overhead: self.overhead as u32 * 1000,
            ..ApiCall::default()
        };
        self.trace.add(call, &[]);
        self
    }

    /// The tracer takes no stack for this kind of call.
    pub fn record_without_stack(&mut self) -> &mut Self {
        let line = std::mem::take(&mut self.line);
        self.record(1, 0).line = line;
        self
    }

    /// An operation of the call with this number, which may start at `ready`. Returns its end.
    pub fn operation(&mut self, operation: Submitted, call: u64, stream: u32, ready: u64, length: u64) -> u64 {
        let start = ready.max(self.end_of(stream) + GAP);
        let operation = Submitted { correlation: call, gpu: self.gpu, stream_plus_one: stream + 1, ..operation };
        self.trace.run(operation, start * 1000, (start + length) * 1000);
        self.streams.insert(stream, start + length);
        start + length
    }

    pub fn end_of(&self, stream: u32) -> u64 {
        self.streams.get(&stream).copied().unwrap_or(0)
    }

    pub fn launch(&mut self, name: &str, stream: u32, length: u64) -> &mut Self {
        self.launch_with(name, stream, length, 0, |kernel| kernel)
    }

    /// The call returns no earlier than `end`.
    pub fn launch_with(
        &mut self,
        name: &str,
        stream: u32,
        length: u64,
        end: u64,
        change: impl FnOnce(Submitted) -> Submitted,
    ) -> &mut Self {
        // One workgroup, so that kernels of different streams have room side by side.
        let kernel = change(Submitted { grid: [32, 4, 2], ..self.trace.launch(name) });
        self.call("hipLaunchKernel", Some(stream), 0, end);
        self.operation(kernel, self.calls, stream, self.now + LATENCY, length);
        self
    }

    /// A pageable copy holds the host up until it is done.
    pub fn download(&mut self, stream: u32, bytes: u64, length: u64, is_pageable: bool) -> &mut Self {
        let flags = OperationFlags::NONE.with(OperationFlags::PAGEABLE, is_pageable);
        let copy =
            Submitted { bytes, flags, direction: Direction::DEVICE_TO_HOST, ..self.trace.copy(Api::HIP, "Copy") };
        let end = self.operation(copy, self.calls + 1, stream, self.now + self.overhead + CALL + LATENCY, length);
        self.call("hipMemcpyAsync", Some(stream), 0, if is_pageable { end + CALL } else { 0 })
    }

    pub fn sync(&mut self, stream: u32) -> &mut Self {
        self.call("hipStreamSynchronize", Some(stream), 0, self.end_of(stream) + CALL)
    }

    /// Calls a function that waits for all streams.
    pub fn drain(&mut self, function: &str) -> &mut Self {
        self.call(function, None, 0, self.last_end() + CALL)
    }

    pub fn record(&mut self, event: u64, stream: u32) -> &mut Self {
        self.events.insert(event, self.end_of(stream));
        self.call("hipEventRecord", Some(stream), event, 0)
    }

    pub fn wait_event(&mut self, stream: u32, event: u64) -> &mut Self {
        self.streams.insert(stream, self.end_of(stream).max(self.events.get(&event).copied().unwrap_or(0)));
        self.call("hipStreamWaitEvent", Some(stream), event, 0)
    }

    pub fn calls(&self) -> u64 {
        self.calls
    }

    pub fn last_end(&self) -> u64 {
        self.streams.values().copied().max().unwrap_or(0)
    }

    pub fn explain(&mut self) -> Explanation {
        explain(std::slice::from_mut(self), None, &[]).unwrap()
    }

    pub fn predict(&mut self, what_if: &str) -> u64 {
        explain(std::slice::from_mut(self), None, &[what_if]).unwrap().what_if.unwrap().predicted / 1000
    }
}

pub fn explain(hosts: &mut [Host], range: Option<&str>, what_if: &[&str]) -> Result<Explanation, String> {
    let folder = tempfile::tempdir().unwrap();
    let save = |(index, host): (usize, &mut Host)| {
        let (path, before) = (folder.path().join(index.to_string()), host.trace.words.clone());
        Writer::new(std::fs::File::create(&path).unwrap()).unwrap().append(&host.trace.end()).unwrap();
        host.trace.words = before;
        path
    };
    let captures: Vec<_> = hosts.iter_mut().enumerate().map(save).collect();
    let what_if = what_if.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    let options = Options { range: range.map(Into::into), what_if };
    rocprof_explain::read(&captures, &options, rocprof_explain::columns(), |_| {}, |_| {}).map_err(|it| it.to_string())
}

/// Those of one GPU.
pub fn causes(explanation: &Explanation, gpu: usize) -> Vec<(Cause, u64)> {
    explanation.gpus[gpu].budget.causes.iter().map(|(&cause, time)| (cause, time / 1000)).collect()
}

pub fn findings(explanation: &Explanation) -> Vec<(Rule, &str, u64)> {
    explanation.findings.iter().map(|it| (it.rule, &*it.place.text, it.saving / 1000)).collect()
}
