//! A made-up process's records.

use std::collections::HashMap;

use rocprof_records::{
    Api, ApiCall, Body, Completed, Direction, End, Ending, FIRST_REPORTED_ID, Gpu, Kernel, Marker, MarkerKind,
    OperationKind, Process, Queue, Submitted, Text, TextId, Traced, Warning, frames,
};

/// Builds the stream of a process with one GPU, whose `GPU_ID` is 1.
#[derive(Default)]
pub struct Stream {
    pub words: Vec<u64>,
    texts: HashMap<String, TextId>,
    kernels: HashMap<String, u32>,
    dispatches: u64,
    reported: u64,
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
        stream.add(Gpu { id: 1, architecture, product, identity, xccs: 2, lds_granule: 512, ..Gpu::default() }, &[]);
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

    /// The next dispatch of a kernel, for [`Self::add`] or [`Self::run`]. `name` is as the table of dispatches
    /// spells it, so with ` (.kd)` it stands for a C++ kernel of AMD's.
    pub fn launch(&mut self, name: &str) -> Submitted {
        let kernel = self.kernels.get(name).copied().unwrap_or_else(|| self.define_kernel(name));
        let id = self.dispatches;
        self.dispatches += 1;
        Submitted {
            id,
            kind: OperationKind::KERNEL,
            kernel,
            grid: [64, 8, 2],
            workgroup: [32, 4, 2],
            lds_bytes: 500,
            scratch_bytes: 32,
            gpu: 1,
            queue: 2,
            queue_index: id + 10,
            thread: 43,
            ..Submitted::default()
        }
    }

    fn define_kernel(&mut self, spelled: &str) -> u32 {
        let id = self.kernels.len() as u32 + 1;
        self.kernels.insert(spelled.to_owned(), id);
        let (name, symbol) = match spelled.strip_suffix(" (.kd)") {
            Some(name) => (self.text(name), self.text(&format!("_Z{id}.kd"))),
            None => (self.text(spelled), self.text(spelled)),
        };
        self.add(
            Kernel { id, symbol, name, arch_vgprs: 4, accum_vgprs: 8, sgprs: 16, wave_size: 64, ..Kernel::default() },
            &[],
        );
        id
    }

    /// The next copy that a runtime reports, for [`Self::run`].
    pub fn copy(&mut self, api: Api, name: &str) -> Submitted {
        let (id, operation) = (FIRST_REPORTED_ID + self.reported, self.text(name));
        self.reported += 1;
        let copy = Submitted { id, kind: OperationKind::COPY, gpu: 1, queue: 2, thread: 43, ..Submitted::default() };
        Submitted { api, operation, direction: Direction::HOST_TO_DEVICE, bytes: 4096, ..copy }
    }

    pub fn run(&mut self, submitted: Submitted, start: u64, end: u64) -> &mut Self {
        self.add(submitted, &[]).add(Completed::at(submitted.id, start, end), &[])
    }

    pub fn kernel(&mut self, name: &str, start: u64, end: u64) -> &mut Self {
        let submitted = self.launch(name);
        self.run(submitted, start, end)
    }

    pub fn call(&mut self, api: Api, name: &str, start: u64, end: u64, correlation: u64) -> &mut Self {
        let function = self.text(name);
        self.add(ApiCall { start, end, correlation, api, function, thread: 43, ..ApiCall::default() }, &[])
    }

    pub fn marker(&mut self, kind: MarkerKind, message: &str, time: u64, range: u64) -> &mut Self {
        self.add(Marker { time, range, kind, thread: 43, ..Marker::default() }, message.as_bytes())
    }

    /// The whole stream of a process that exited.
    pub fn end(&mut self) -> Vec<u64> {
        self.add(End { submitted: self.dispatches, ending: Ending::EXITED, ..End::default() }, &[]);
        std::mem::take(&mut self.words)
    }
}

/// `words` in runs of `count` records, as a collector might take them from the ring.
pub fn batches(mut words: &[u64], count: usize) -> impl Iterator<Item = &[u64]> {
    std::iter::from_fn(move || {
        let length = frames(words).take(count).map(|frame| frame.words().len()).sum();
        words.split_off(..length).filter(|batch| !batch.is_empty())
    })
}

/// A simulated run with calls, a graph launch, copies, markers, a label, a warning and an unfinished kernel.
pub fn every_kind() -> Vec<u64> {
    let calls = Traced::HIP_API | Traced::HSA_API | Traced::MARKERS;
    let traced = Traced::KERNELS | Traced::HIP_ACTIVITY | Traced::HSA_ACTIVITY | calls;
    let mut stream =
        Stream::of(Process { pid: 42, traced, started: 100, ..Process::default() }, "node\0mi210\0./app\0-n");
    stream.marker(MarkerKind::PUSH, "step", 900, 0).marker(MarkerKind::PUSH, "inner", 900, 0);
    stream.marker(MarkerKind::START, "a", 910, 1).marker(MarkerKind::START, "b", 920, 2);

    let (label, launch) = (stream.text("axpy"), stream.launch("void ns::f<int>(int) (.kd)"));
    let operation = stream.text("KernelExecution");
    stream.run(Submitted { correlation: 1, label, api: Api::HIP, operation, ..launch }, 2000, 2500);
    stream.call(Api::HSA, "hsa_signal_create", 1100, 1200, 2).call(Api::HIP, "hipLaunchKernel", 1000, 1500, 1);
    for (start, end) in [(4000, 4400), (4200, 4600), (4600, 4601)] {
        let launch = stream.launch("g() (.kd)");
        stream.run(Submitted { correlation: 3, ..launch }, start, end);
    }
    stream.call(Api::HIP, "hipGraphLaunch", 3000, 3500, 3).marker(MarkerKind::POP, "", 3600, 0);

    let copies = [stream.copy(Api::HIP, "CopyHostToDevice"), stream.copy(Api::HSA, "COPY")];
    stream.run(Submitted { correlation: 4, ..copies[0] }, 5100, 5400).run(copies[1], 5150, 5350);
    stream.call(Api::HIP, "hipMemcpy", 5000, 5500, 4);

    stream.marker(MarkerKind::STOP, "", 5600, 1).marker(MarkerKind::STOP, "", 5700, 2);
    stream.marker(MarkerKind::MARK, "x", 5800, 0).add(Warning { time: 5900 }, b"a queue is untraced");
    let hung = stream.launch("hang() (.kd)");
    stream.add(hung, &[]).end()
}
