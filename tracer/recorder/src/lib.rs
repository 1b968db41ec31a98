//! What every back end does inside the program: name things, apply the filter and publish records.
//!
//! There is one [`Recorder`] per process. A back end calls [`start`] when its runtime comes up; hooks call
//! [`get`], and pass through if it gives `None`.

mod collection;
pub mod context;
mod demangle;
mod graphs;
pub mod guest;
mod kernels;
pub mod library;
mod lifecycle;
mod pause;
mod publisher;

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, RwLock};

pub use demangle::demangle;
pub use kernels::{KnownKernel, Registers};
pub use lifecycle::{finish, get, prepare, start};
use rocprof_records::{Body, Submitted, Text, TextId, Warning};
use rocprof_settings::{Filter, Settings};
pub use rocprof_transport::now;
use rustc_hash::FxHashMap;

use crate::guest::lock;
use crate::publisher::Publisher;

pub struct Recorder {
    settings: Settings,
    filter: Filter,
    publisher: Publisher,
    collection: collection::Collection,
    kernels: kernels::Kernels,
    graphs: graphs::Graphs,
    pause: pause::Pause,
    texts: RwLock<FxHashMap<Box<str>, TextId>>,
    text_by_id: Mutex<Vec<Box<str>>>,
    correlations: AtomicU64,
    warned: Mutex<HashSet<String>>,
    exit_hooks: Mutex<Vec<fn()>>,
    inherited: AtomicBool,
}

impl Recorder {
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Whether this is a forked child's copy of its parent's recorder, which must not be used.
    pub fn is_inherited(&self) -> bool {
        self.inherited.load(Relaxed)
    }

    /// The id of a name, which is defined on first use and kept for good. Hot paths should keep the id.
    pub fn text(&self, text: &str) -> TextId {
        if let Some(&id) = guest::read(&self.texts).get(text) {
            return id;
        }
        *guest::write(&self.texts).entry(text.into()).or_insert_with(|| {
            let mut by_id = lock(&self.text_by_id);
            by_id.push(text.into());
            let id = TextId(by_id.len() as u32);
            self.define(&Text { id, reserved: 0 }, text.as_bytes());
            id
        })
    }

    /// Publishes a record that later ones depend on. It is never lost: it stays in memory for as long as the
    /// process lives, and a collector that takes over gets it again, perhaps twice.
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

    /// Counts a dispatch and applies the filters. If it is selected, this publishes what `describe` returns,
    /// with `id`, `kernel` and `label` filled in, and returns the id; a `Completed` must then follow.
    #[inline]
    pub fn submit(
        &self,
        kernel: &KnownKernel,
        gpu_ordinal: u32,
        label: TextId,
        describe: impl FnOnce() -> Submitted,
    ) -> Option<u64> {
        self.submit_late(self.is_collecting(), kernel, gpu_ordinal, label, describe)
    }

    /// [`Self::submit`], for a back end that hears of a dispatch later. `collecting` is how things stood then.
    #[inline]
    pub fn submit_late(
        &self,
        collecting: bool,
        kernel: &KnownKernel,
        gpu_ordinal: u32,
        label: TextId,
        describe: impl FnOnce() -> Submitted,
    ) -> Option<u64> {
        if !(self.selects(kernel, label) && self.filter.selects_gpu(gpu_ordinal) && collecting) {
            self.publisher.skip_dispatch();
            return None;
        }
        let submitted = Submitted { kernel: kernel.id, label, ..describe() };
        self.publisher.submit(submitted, |id| self.filter.selects_dispatch(id))
    }

    /// Changes the count of launches that are yet to be submitted. If the process dies, they count as lost.
    #[inline]
    pub fn count_awaited(&self, change: i64) {
        self.publisher.segment.counts().awaited.fetch_add(change as u64, Relaxed);
    }

    /// Counts dispatches that the back end knows it missed.
    pub fn count_lost_dispatches(&self, count: u64) {
        (0..count).for_each(|_| self.publisher.lose_dispatch());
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
        self.correlations.fetch_add(1, Relaxed) + 1
    }

    /// Tells the user, and the trace, of a limit that this run met. Each message is given once.
    pub fn warn(&self, message: &str) {
        if lock(&self.warned).insert(message.to_owned()) {
            guest::warn(message);
            self.define(&Warning { time: now() }, message.as_bytes());
        }
    }

    /// Asks for `hook` to publish what it still holds at a normal exit. It runs among the program's exit
    /// handlers and again after them, and must take a bounded time.
    pub fn on_exit(&self, hook: fn()) {
        lock(&self.exit_hooks).push(hook);
    }
}
