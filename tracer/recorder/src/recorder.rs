//! What a back end talks to.

use std::collections::HashSet;
use std::error::Error;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use rocprof_records::{
    Acquired, Body, Completed, FIRST_REPORTED_ID, Graph, GraphNode, Pick, Resource, Submitted, TextId, Traced, Warning,
    now,
};
use rocprof_settings::{Filter, Schedule, Settings, introduction};
use rocprof_transport::{Segment, Tallies};

use crate::allocations::Allocations;
use crate::collection::Collection;
use crate::counted::Counted;
use crate::demangle::demangle;
use crate::exit::{ExitHooks, ExitStage};
use crate::guest::{self, lock};
use crate::kernels::{Kernels, KnownKernel, Registers};
use crate::overhead;
use crate::pause::Pause;
use crate::publisher::Publisher;
use crate::sampler::Sampler;
use crate::stacks::Stacks;
use crate::texts::Texts;

pub struct Recorder {
    pub settings: Settings,
    pub filter: Filter,
    pub pause: Pause,
    pub(crate) publisher: Publisher,
    pub(crate) collection: Collection,
    pub(crate) exit_hooks: ExitHooks,
    pub(crate) pid: u32,
    pub(crate) inherited: AtomicBool,
    texts: Texts,
    kernels: Kernels,
    counted: Option<Counted>,
    /// Whether work and markers that no traced call caused take correlation ids too.
    numbers_everything: bool,
    stacks: Stacks,
    allocations: Allocations,
    ids: Ids,
    warned: Mutex<HashSet<String>>,
}

/// How many of each have had an id.
#[derive(Default)]
struct Ids {
    calls: AtomicU64,
    reported: AtomicU64,
    graphs: AtomicU32,
}

impl Recorder {
    pub(crate) fn new(settings: Settings) -> Result<Self, Box<dyn Error>> {
        let (filter, (segment, file)) = (Filter::new(&settings.filter)?, Segment::create()?);
        let (publisher, pause) = (Publisher::new(segment.clone()), Pause::new(&settings, segment));
        let (process, tail) = introduction(&settings, std::process::id(), &std::env::args_os().collect::<Vec<_>>());
        publisher.define(&process, &tail);
        let (system, tail) = rocprof_settings::system();
        publisher.define(&system, &tail);
        let collection = Collection::start(file, publisher.segment.counts(), &settings)?;
        let counted = settings.rocprofv3.as_ref().map(Counted::new).transpose()?;
        let numbers_everything = settings.rocprofv3.is_some() && settings.trace != Traced::KERNELS;
        let stacks = Stacks::default();
        if settings.trace.has(Traced::STACKS | Traced::MEMORY) {
            stacks.prepare();
        }
        let (exit_hooks, inherited, texts, kernels, ids, warned) = Default::default();
        Ok(Self {
            settings,
            filter,
            pause,
            publisher,
            collection,
            exit_hooks,
            pid: process.pid,
            inherited,
            texts,
            kernels,
            counted,
            numbers_everything,
            stacks,
            allocations: Allocations::default(),
            ids,
            warned,
        })
    }

    /// Whether this is a forked child's copy of its parent's recorder, which must not be used.
    pub fn is_inherited(&self) -> bool {
        self.inherited.load(Relaxed)
    }

    /// The id of a name, which is defined on first use and kept for good. Hot paths should keep the id.
    pub fn text(&self, text: &str) -> TextId {
        self.texts.id(text, &self.publisher)
    }

    /// The id of a function's name, or none if the filter leaves its calls out. Hot paths should keep the answer.
    pub fn function_name(&self, name: &str) -> TextId {
        if self.filter.selects_call(name) { self.text(name) } else { TextId::NONE }
    }

    /// The kernel with this symbol. It takes locks, so back ends keep the answer.
    pub fn kernel(&self, symbol: &str, registers: Registers) -> &'static KnownKernel {
        self.kernels.find(symbol, registers, &self.filter, &self.texts, &self.publisher)
    }

    /// The id of the calling thread's stack, from where it called the GPU's runtime. It is defined on first use.
    #[inline]
    pub fn stack(&self) -> u32 {
        overhead::count(|| self.stacks.current(&self.publisher, |message| self.warn(message)))
    }

    /// Publishes a record that later ones depend on. It is never lost: without room, it waits in memory.
    pub fn define<B: Body>(&self, body: &B, tail: &[u8]) {
        self.publisher.define(body, tail);
    }

    /// Publishes an event. If the collector has fallen behind this waits briefly, then counts it as lost.
    #[inline]
    pub fn publish<B: Body>(&self, body: &B, tail: &[u8]) {
        self.publisher.publish(body, tail);
    }

    /// Publishes a record if there is room now. For our own threads, which can try again.
    #[inline]
    pub fn try_publish<B: Body>(&self, body: &B, tail: &[u8]) -> bool {
        self.publisher.try_publish(body, tail)
    }

    /// Counts a dispatch and applies the filters and the sample. If it is selected, this publishes what `describe` returns, with
    /// `id`, `kernel` and `label` filled in, and returns the id; a `Completed` must then follow. `is_collecting` is
    /// what [`Self::pause`] said at the launch.
    #[inline]
    pub fn submit(
        &'static self,
        is_collecting: bool,
        kernel: &KnownKernel,
        gpu_ordinal: u32,
        label: TextId,
        describe: impl FnOnce() -> Submitted,
    ) -> Option<u64> {
        if !(self.selects(kernel, gpu_ordinal, label) && is_collecting) {
            self.publisher.skip_dispatch();
            return None;
        }
        let pick = self.settings.sample.map_or(Some(Pick::NONE), |one_in| self.pick(one_in, kernel, label))?;
        let submitted = Submitted { kernel: kernel.id, label, pick, ..describe() };
        self.publisher.submit(submitted, |id| self.filter.selects_dispatch(id))
    }

    /// `None` for a dispatch that the sample leaves out. Like one that is filtered out, it costs two atomic additions.
    #[inline]
    fn pick(&'static self, one_in: u32, kernel: &KnownKernel, label: TextId) -> Option<Pick> {
        let (segment, pick) =
            (&self.publisher.segment, kernel.samplers.count(label, || self.new_sampler(one_in, kernel, label)));
        match pick {
            None => _ = segment.ring().skip_dispatch(),
            Some(Pick::NONE) => {}
            Some(_) => _ = segment.tallies().picked.fetch_add(1, Relaxed),
        }
        pick
    }

    /// The passes of a job time the same launches, so that they can be joined. Its ranks and kernels do not.
    #[cold]
    fn new_sampler(&'static self, one_in: u32, kernel: &KnownKernel, label: TextId) -> Option<Sampler> {
        let Some(tally) = self.publisher.segment.tallies().add(kernel.id, label) else {
            let most = Tallies::MOST;
            self.warn(&format!("--sample tells {most} kernels and labels apart; every launch of the others is timed"));
            return None;
        };
        let seed = (&self.settings.job, rocprof_settings::current_rank(), &kernel.symbol, &*self.texts.get(label));
        Some(Sampler::new(tally, Schedule::new(one_in, seed)))
    }

    /// Applies every filter but that on dispatch ids to one more launch.
    #[inline]
    pub fn selects(&self, kernel: &KnownKernel, gpu_ordinal: u32, label: TextId) -> bool {
        kernel.is_selected(label, &self.filter, &self.texts) && self.filter.selects_gpu(gpu_ordinal)
    }

    /// Applies the filters on names to a kernel that is not known yet. It is slow, so back ends keep the answer.
    pub fn selects_symbol(&self, symbol: &str, label: TextId) -> bool {
        match label {
            TextId::NONE => self.filter.selects_name(symbol, &demangle(symbol)),
            _ => self.filter.selects_with_label(symbol, &demangle(symbol), &self.texts.get(label)),
        }
    }

    /// Whether one more launch gets the run's counters, if it is recorded at all.
    pub fn counts(&self, kernel: &KnownKernel, gpu_ordinal: u32) -> bool {
        self.counted.as_ref().is_none_or(|counted| counted.selects(kernel, gpu_ordinal))
    }

    /// Publishes an operation that a runtime tells of once it is over, and gives it its id.
    pub fn report(&self, operation: Submitted, start: u64, end: u64) {
        let id = FIRST_REPORTED_ID + self.ids.reported.fetch_add(1, Relaxed);
        self.publisher.publish_finished(&Submitted { id, ..operation }, &Completed::at(id, start, end));
    }

    /// Gives a graph its id, writes that into each node, and publishes the nodes with their dependencies.
    pub fn add_graph<'a>(&self, nodes: impl ExactSizeIterator<Item = (&'a mut GraphNode, &'a [u32])>) -> u32 {
        let id = self.ids.graphs.fetch_add(1, Relaxed) + 1;
        self.define(&Graph { id, nodes: nodes.len() as u32, time: now() }, &[]);
        for (node, dependencies) in nodes {
            node.graph = id;
            self.define(node, bytemuck::cast_slice(dependencies));
        }
        id
    }

    /// Counts dispatches that the back end itself found to be filtered out.
    pub fn count_filtered(&self, count: u64) {
        (0..count).for_each(|_| self.publisher.skip_dispatch());
    }

    /// Notes what the calling thread's call gave the program, unless its handle is 0.
    pub fn acquire(&self, new: Acquired) {
        if new.handle != 0 {
            self.allocations.acquire(&self.publisher, Acquired { stack: self.stack().into(), ..new });
        }
    }

    /// To be called before the runtime frees it, since another thread may then be given the same handle.
    pub fn release(&self, resource: Resource, handle: u64) {
        self.allocations.release(&self.publisher, resource, handle);
    }

    /// Releases all that the program holds on a device.
    pub fn release_device(&self, device: u32) {
        self.allocations.release_device(&self.publisher, device);
    }

    /// Changes the count of launches that are yet to be submitted. If the process dies, they count as lost.
    #[inline]
    pub fn count_awaited(&self, change: i64) {
        self.publisher.segment.counts().awaited.fetch_add(change as u64, Relaxed);
    }

    /// Tells the collector when the runtime began the oldest records that it keeps back.
    pub fn note_kept_back(&self, since: Option<u64>) {
        self.publisher.segment.counts().kept_back_since.store(since.unwrap_or(0), Release);
    }

    /// Whether the collector has asked for the records that were begun then.
    pub fn is_kept_back_wanted(&self, since: u64) -> bool {
        self.publisher.segment.counts().wanted_since.load(Relaxed) == since
    }

    /// Counts dispatches that the back end knows it missed.
    pub fn count_lost_dispatches(&self, count: u64) {
        (0..count).for_each(|_| _ = self.publisher.segment.ring().skip_dispatch());
        self.publisher.segment.counts().lost.fetch_add(count, Relaxed);
    }

    /// Counts other records that the back end knows it missed.
    pub fn count_lost_events(&self, count: u64) {
        self.publisher.segment.counts().lost_events.fetch_add(count, Relaxed);
    }

    /// Counts packets that bypassed us or that we could not decode.
    pub fn count_untraced_packets(&self, count: u64) {
        self.publisher.segment.counts().untraced_packets.fetch_add(count, Relaxed);
    }

    /// The id for a traced API call, from 1.
    #[inline]
    pub fn next_correlation(&self) -> u64 {
        self.ids.calls.fetch_add(1, Relaxed) + 1
    }

    /// The id for a marker, or a kernel that no traced call launched. Only rocprofv3 gives them one; else it is 0.
    #[inline]
    pub fn own_correlation(&self) -> u64 {
        if self.numbers_everything { self.next_correlation() } else { 0 }
    }

    /// Tells the user, and the trace, of a limit that this run met. Each message is given once.
    pub fn warn(&self, message: &str) {
        if lock(&self.warned).insert(message.to_owned()) {
            guest::warn(message);
            self.define(&Warning { time: now() }, message.as_bytes());
        }
    }

    /// Warns that something is missing from the trace, and marks the trace as incomplete.
    pub fn report_loss(&self, message: &str) {
        self.warn(message);
        self.count_lost_events(1);
    }

    /// Asks for `hook` to publish what it still holds, in a bounded time, at each stage of the program's exit.
    pub fn on_exit(&'static self, hook: fn(ExitStage)) {
        self.exit_hooks.add(hook);
    }
}
