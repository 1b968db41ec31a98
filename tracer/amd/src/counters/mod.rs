//! Hardware counters: aqlprofile's packets around each selected dispatch, and their raw values afterwards.
//!
//! A doorbell only adds packets (`packets`). The thread in this file lets the kernels run one at a time (`serializer`),
//! and publishes each one's values (`queue`). Metrics are worked out in the collector.

mod groups;
mod packets;
mod profile;
mod queue;
mod serializer;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

pub use packets::CounterPackets;
use profile::{GpuEvents, events_by_gpu, report_failure};
use queue::CountedQueue;
use rocprof_recorder::guest::{guard, lock};
use rocprof_text::terminal::shorten;
use serializer::Serializer;

use crate::api_call::untraced;
use crate::hsa::{Gpu, Runtime};
use crate::worker::Worker;

const DEFAULT_PATIENCE_MS: u64 = 10_000;
/// The GPU idles until we notice that a kernel is over, so we look again after a small part of its time so far.
const POLL_FRACTION: u32 = 8;
const FASTEST_POLL: Duration = Duration::from_micros(10);
const SLOWEST_POLL: Duration = Duration::from_millis(2);

pub struct Counters {
    runtime: &'static Runtime,
    /// Made with the first queue: aqlprofile calls the runtime, which is not ready while it loads its tools.
    gpus: OnceLock<Vec<(GpuEvents, Mutex<Serializer<CountedQueue>>)>>,
    /// How long a kernel may keep others waiting.
    patience: Option<Duration>,
    worker: Worker,
    started: Instant,
}

#[derive(Default)]
struct Progress {
    /// Grows whenever a queue moves.
    steps: u64,
    /// Whether a measured kernel is still to finish.
    is_busy: bool,
    may_wait_within_queue: bool,
}

impl Counters {
    pub fn new(runtime: &'static Runtime) -> Self {
        let milliseconds = runtime.recorder.settings.serialization_timeout_ms.unwrap_or(DEFAULT_PATIENCE_MS);
        let patience = (milliseconds > 0).then(|| Duration::from_millis(milliseconds));
        Self { runtime, gpus: OnceLock::new(), patience, worker: Worker::default(), started: Instant::now() }
    }

    /// What a new queue needs to be counted, if its GPU is.
    pub fn attach(&'static self, gpu: Gpu) -> Option<Arc<CounterPackets>> {
        let mut gpus = self.gpus.get_or_init(|| untraced(|| self.start())).iter();
        let (events, serializer) = gpus.find(|(events, _)| events.gpu.node == gpu.node && !self.worker.is_stopped())?;
        let queue = untraced(|| CountedQueue::new(self.runtime, events, &self.worker));
        let queue = queue.map_err(|why| report_failure(self.runtime, &why)).ok()?;
        let (packets, mut serializer) = (queue.packets.clone(), lock(serializer));
        serializer.add(queue);
        // If we were stopped meanwhile, nothing would ever open this queue's gates.
        Some(packets).filter(|_| !self.worker.is_stopped())
    }

    /// Publishes the queue's last values, and frees what no GPU can still use.
    pub fn detach(&self, packets: &Arc<CounterPackets>, queue_is_gone: bool) {
        // Once we are stopped the runtime may be gone, so the buffers are left to the process's end.
        for serializer in self.serializers().filter(|_| !self.worker.is_stopped()) {
            let Some(mut queue) = lock(serializer).remove(|it| Arc::ptr_eq(&it.packets, packets)) else { continue };
            if queue_is_gone {
                queue.free()
            } else {
                queue.open_for_good()
            }
            self.worker.wake();
        }
    }

    /// Publishes the values of the kernels that have finished.
    pub fn catch_up(&self) {
        self.poll();
    }

    /// Lets every waiting kernel go, and measures no more. Our thread is not needed afterwards.
    pub fn stop(&self) {
        if self.worker.stop() {
            self.serializers().for_each(|serializer| lock(serializer).gates().for_each(CountedQueue::open_for_good));
        }
    }

    fn serializers(&self) -> impl Iterator<Item = &Mutex<Serializer<CountedQueue>>> {
        self.gpus.get().into_iter().flatten().map(|(_, serializer)| serializer)
    }

    fn start(&'static self) -> Vec<(GpuEvents, Mutex<Serializer<CountedQueue>>)> {
        let gpus = events_by_gpu(self.runtime);
        if let Some(Err(why)) = (!gpus.is_empty()).then(|| self.worker.start("rocprof-counter", || self.serve())) {
            report_failure(self.runtime, &why);
            return Vec::new();
        }
        let serializer = || Mutex::new(Serializer::new(self.runtime.recorder.settings.serialize, self.patience));
        gpus.into_iter().map(|events| (events, serializer())).collect()
    }

    fn serve(&self) {
        let mut last_change = (0, Instant::now());
        while !self.worker.is_stopped() {
            // After a fault of ours, nothing may be left waiting for us.
            let Some(Progress { steps, is_busy, may_wait_within_queue }) = guard(|| self.poll()) else {
                return self.stop();
            };
            if !is_busy {
                thread::park();
            }
            if steps != last_change.0 || !is_busy {
                last_change = (steps, Instant::now());
            }
            if may_wait_within_queue && self.patience.is_some_and(|patience| last_change.1.elapsed() > patience) {
                self.runtime.warn(
                    "a counted kernel runs long, and counters keep the kernels of one queue from overlapping; \
                     if it waits for a later kernel of its own queue, it will never end",
                );
            }
            if is_busy {
                thread::sleep((last_change.1.elapsed() / POLL_FRACTION).clamp(FASTEST_POLL, SLOWEST_POLL));
            }
        }
    }

    fn poll(&self) -> Progress {
        let (mut progress, now) = (Progress::default(), self.started.elapsed());
        for mut serializer in self.serializers().map(lock).take_while(|_| !self.worker.is_stopped()) {
            if serializer.poll(now) {
                self.report_standstill(&serializer);
            }
            for queue in serializer.gates() {
                progress.steps += queue.steps();
                progress.is_busy |= queue.packets.oldest().is_some();
            }
            progress.may_wait_within_queue |= serializer.measuring().any(|it| it.packets.has_lost_overlap.load(SeqCst));
        }
        progress
    }

    fn report_standstill(&self, serializer: &Serializer<CountedQueue>) {
        const NAME_WIDTH: usize = 100;
        let measured = serializer.measuring().find_map(|queue| queue.packets.oldest());
        let kernel = measured.map_or("a filtered-out kernel".into(), |it| shorten(&it.kernel.name, NAME_WIDTH));
        self.runtime.warn(&format!(
        "counters need kernels to run one at a time, but {kernel} keeps others waiting and may be waiting for them; \
             they now run beside it, with blank counter values. If it is just long, raise --serialization-timeout"
    ));
    }
}
