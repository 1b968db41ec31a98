//! A made-up process's records.

use std::collections::HashMap;

use rocprof_records::{
    Activity, ActivityKind, Api, ApiCall, Body, Caveats, Completed, Direction, End, Ending, Gpu, Kernel, Marker,
    MarkerKind, Process, Queue, Submitted, Text, TextId, Traced, Warning,
};

/// Builds the stream of a process with one GPU, whose `GPU_ID` is 1.
#[derive(Default)]
pub struct Stream {
    pub words: Vec<u64>,
    texts: HashMap<String, TextId>,
    kernels: HashMap<TextId, u32>,
    dispatches: u64,
}

impl Stream {
    /// Process 42 on host `node`, which starts at 100 ns.
    pub fn new(traced: Traced) -> Self {
        Self::of(Process { pid: 42, traced, started: 100, ..Process::default() }, "node\0\0./app")
    }

    /// `tail` is that of the `Process` record.
    pub fn of(process: Process, tail: &str) -> Self {
        let mut stream = Self::default();
        stream.add(process, tail.as_bytes());
        let [architecture, product, identity] = ["gfx90a", "MI210", "GPU-1"].map(|text| stream.text(text));
        stream.add(Gpu { id: 1, architecture, product, identity, xccs: 2, ..Gpu::default() }, &[]);
        stream.add(Queue { gpu: 1, id: 2 }, &[]);
        stream
    }

    pub fn add(&mut self, body: impl Body, tail: &[u8]) -> &mut Self {
        body.encode(tail, &mut self.words);
        self
    }

    pub fn text(&mut self, text: &str) -> TextId {
        if let Some(&id) = self.texts.get(text) {
            return id;
        }
        let id = TextId(self.texts.len() as u32 + 1);
        self.texts.insert(text.to_owned(), id);
        self.add(Text { id, reserved: 0 }, text.as_bytes());
        id
    }

    /// The next dispatch, of the kernel called `name`, for [`Self::add`] or [`Self::run`].
    pub fn launch(&mut self, name: &str) -> Submitted {
        let (name, next) = (self.text(name), self.kernels.len() as u32 + 1);
        let kernel = *self.kernels.entry(name).or_insert(next);
        if kernel == next {
            let (arch_vgprs, accum_vgprs, sgprs, wave_size) = (4, 8, 16, 64);
            self.add(
                Kernel { id: kernel, symbol: name, name, arch_vgprs, accum_vgprs, sgprs, wave_size, reserved: 0 },
                &[],
            );
        }
        let id = self.dispatches;
        self.dispatches += 1;
        let (grid, workgroup, lds_bytes, scratch_bytes) = (1024, 256, 512, 32);
        let (gpu, queue, queue_index, thread) = (1, 2, id + 10, 43);
        Submitted {
            id,
            kernel,
            grid,
            workgroup,
            lds_bytes,
            scratch_bytes,
            gpu,
            queue,
            queue_index,
            thread,
            ..Submitted::default()
        }
    }

    pub fn run(&mut self, submitted: Submitted, start: u64, end: u64) -> &mut Self {
        let caveats = Caveats::NONE.with(Caveats::BAD_TIMES, start == 0 || end < start);
        self.add(submitted, &[]).add(Completed { id: submitted.id, start, end, caveats, reserved: 0 }, &[])
    }

    pub fn kernel(&mut self, name: &str, start: u64, end: u64) -> &mut Self {
        let submitted = self.launch(name);
        self.run(submitted, start, end)
    }

    pub fn call(&mut self, api: Api, name: &str, start: u64, end: u64, correlation: u64) -> &mut Self {
        let function = self.text(name);
        self.add(ApiCall { start, end, correlation, api, function, thread: 43, reserved: 0 }, &[])
    }

    pub fn marker(&mut self, kind: MarkerKind, message: &str, time: u64, range: u64) -> &mut Self {
        self.add(Marker { time, range, kind, thread: 43 }, message.as_bytes())
    }

    /// The whole stream of a process that exited.
    pub fn end(&mut self) -> Vec<u64> {
        self.add(End { submitted: self.dispatches, ending: Ending::EXITED, ..End::default() }, &[]);
        std::mem::take(&mut self.words)
    }
}

/// A simulated run with calls, a graph launch, copies, markers, a label, a warning and an unfinished kernel.
pub fn every_kind() -> Vec<u64> {
    let all = [Traced::HIP_API, Traced::HIP_ACTIVITY, Traced::HSA_API, Traced::HSA_ACTIVITY, Traced::MARKERS];
    let traced = all.into_iter().fold(Traced::KERNELS, |traced, more| traced.with(more, true));
    let mut stream =
        Stream::of(Process { pid: 42, traced, started: 100, ..Process::default() }, "node\0mi210\0./app\0-n");
    stream.marker(MarkerKind::PUSH, "step", 900, 0).marker(MarkerKind::PUSH, "inner", 900, 0);
    stream.marker(MarkerKind::START, "a", 910, 1).marker(MarkerKind::START, "b", 920, 2);

    let (label, launch) = (stream.text("axpy"), stream.launch("void ns::f<int>(int) (.kd)"));
    stream.run(Submitted { correlation: 1, label, ..launch }, 2000, 2500);
    stream.call(Api::HSA, "hsa_signal_create", 1100, 1200, 2).call(Api::HIP, "hipLaunchKernel", 1000, 1500, 1);
    for (start, end) in [(4000, 4400), (4200, 4600), (4600, 4601)] {
        let launch = stream.launch("g() (.kd)");
        stream.run(Submitted { correlation: 3, ..launch }, start, end);
    }
    stream.call(Api::HIP, "hipGraphLaunch", 3000, 3500, 3).marker(MarkerKind::POP, "", 3600, 0);

    let work = Activity { gpu: 1, queue: 2, thread: 43, ..Activity::default() };
    let copy = Activity { kind: ActivityKind::COPY, direction: Direction::HOST_TO_DEVICE, bytes: 4096, ..work };
    let operation = stream.text("CopyHostToDevice");
    stream.add(Activity { api: Api::HIP, operation, start: 5100, end: 5400, correlation: 4, ..copy }, &[]);
    let operation = stream.text("COPY");
    stream.add(Activity { api: Api::HSA, operation, start: 5150, end: 5350, ..copy }, &[]);
    stream.call(Api::HIP, "hipMemcpy", 5000, 5500, 4);
    let (operation, kernel_name) = (stream.text("KernelExecution"), stream.text("void ns::f<int>(int) (.kd)"));
    let kernel = Activity { api: Api::HIP, kind: ActivityKind::KERNEL, operation, kernel_name, ..work };
    stream.add(Activity { start: 2000, end: 2500, correlation: 1, ..kernel }, &[]);

    stream.marker(MarkerKind::STOP, "", 5600, 1).marker(MarkerKind::STOP, "", 5700, 2);
    stream.marker(MarkerKind::MARK, "x", 5800, 0).add(Warning { time: 5900 }, b"a queue is untraced");
    let hung = stream.launch("hang() (.kd)");
    stream.add(hung, &[]).end()
}
