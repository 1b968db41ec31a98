//! Hardware counters: aqlprofile's packets around each selected dispatch, and their raw values afterwards.
//!
//! A doorbell only adds packets (`probe`). A thread of ours gives the kernels their turns (`turns`), and publishes
//! each one's values (`station`). Metrics are worked out in the collector.

mod probe;
mod setup;
mod station;
mod turns;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

pub use probe::Probe;
use rocprof_recorder::guest::{self, guard, lock};
use rocprof_text::terminal::shorten;

use crate::Backend;
use crate::agents::Gpu;
use crate::calls::untraced;
use setup::Plan;
use station::Station;
use turns::Turns;

const DEFAULT_PATIENCE_MS: u64 = 10_000;
/// The GPU idles until we notice that a turn is over, so we look again after a small part of the time it has taken.
const POLL_FRACTION: u32 = 8;
const FASTEST_POLL: Duration = Duration::from_micros(10);
const SLOWEST_POLL: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Counters {
    /// Made with the first queue: aqlprofile calls the runtime, which is not ready while it loads its tools.
    gpus: OnceLock<Vec<CountedGpu>>,
    thread: OnceLock<Thread>,
    is_stopped: AtomicBool,
}

struct CountedGpu {
    plan: Plan,
    turns: Mutex<Turns<Station>>,
}

impl Counters {
    /// What a new queue needs to be counted, if its GPU is.
    pub fn attach(&self, backend: &'static Backend, gpu: Gpu) -> Option<Arc<Probe>> {
        let gpus = self.gpus.get_or_init(|| untraced(|| self.start(backend)));
        let counted = gpus.iter().find(|counted| counted.plan.gpu.node == gpu.node).filter(|_| !self.is_stopped())?;
        let station =
            untraced(|| Station::new(backend, &counted.plan)).map_err(|why| report_failure(backend, &why)).ok()?;
        let (probe, mut turns) = (station.probe.clone(), lock(&counted.turns));
        turns.add(station);
        // A stop that came meanwhile has not opened these gates.
        Some(probe).filter(|_| !self.is_stopped())
    }

    /// Publishes the queue's last values, and frees what no GPU can still use.
    pub fn detach(&self, probe: &Arc<Probe>, queue_is_gone: bool) {
        // Once stopped, aqlprofile may be gone, and the stations are left to the process's end.
        for counted in self.gpus.get().into_iter().flatten().filter(|_| !self.is_stopped()) {
            let removed = lock(&counted.turns).remove(|station| Arc::ptr_eq(&station.probe, probe));
            if let Some(mut station) = removed {
                if queue_is_gone {
                    station.free()
                } else {
                    station.open_for_good()
                }
                self.wake();
            }
        }
    }

    /// Lets every waiting kernel go, and measures no more. Neither our thread nor aqlprofile is needed afterwards.
    pub fn stop(&self) {
        if self.is_stopped.swap(true, SeqCst) {
            return;
        }
        for counted in self.gpus.get().into_iter().flatten() {
            lock(&counted.turns).gates().for_each(Station::open_for_good);
        }
        self.wake();
    }

    fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }

    fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    fn start(&self, backend: &'static Backend) -> Vec<CountedGpu> {
        let settings = &backend.recorder.settings;
        let turns = || Mutex::new(Turns::new(settings.serialize, patience(backend)));
        let gpus: Vec<_> = setup::plans(backend).into_iter().map(|plan| CountedGpu { plan, turns: turns() }).collect();
        if gpus.is_empty() {
            return gpus;
        }
        match guest::spawn("rocprof-turns", move || backend.counters.serve(backend)) {
            Ok(handle) => {
                self.thread.get_or_init(|| handle.thread().clone());
                gpus
            }
            Err(error) => {
                report_failure(backend, &format!("no thread could be started: {error}"));
                Vec::new()
            }
        }
    }

    fn serve(&self, backend: &Backend) {
        let (started, mut last_change) = (Instant::now(), (0, Instant::now()));
        while !self.is_stopped() {
            // After a fault of ours, nothing may be left waiting for us.
            let Some(Progress { steps, is_busy, may_wait_within_queue }) =
                guard(|| self.poll(backend, started.elapsed()))
            else {
                return self.stop();
            };
            if !is_busy {
                thread::park();
            }
            if steps != last_change.0 || !is_busy {
                last_change = (steps, Instant::now());
            }
            if may_wait_within_queue && patience(backend).is_some_and(|patience| last_change.1.elapsed() > patience) {
                backend.recorder.warn(
                    "a counted kernel runs long, and counters keep the kernels of one queue from overlapping; \
                     if it waits for a later kernel of its own queue, it will never end",
                );
            }
            if is_busy {
                thread::sleep((last_change.1.elapsed() / POLL_FRACTION).clamp(FASTEST_POLL, SLOWEST_POLL));
            }
        }
    }

    fn poll(&self, backend: &Backend, now: Duration) -> Progress {
        let mut progress = Progress::default();
        for counted in self.gpus.get().into_iter().flatten() {
            let mut turns = lock(&counted.turns);
            if self.is_stopped() {
                break;
            }
            if turns.poll(now) {
                report_standstill(backend, &turns);
            }
            for station in turns.gates() {
                progress.steps += station.steps();
                progress.is_busy |= station.probe.oldest().is_some();
            }
            progress.may_wait_within_queue |=
                turns.in_turn().any(|station| station.probe.has_lost_overlap.load(SeqCst));
        }
        progress
    }
}

#[derive(Default)]
struct Progress {
    /// Grows whenever a queue moves.
    steps: u64,
    /// Whether a measured kernel is still to finish.
    is_busy: bool,
    may_wait_within_queue: bool,
}

fn patience(backend: &Backend) -> Option<Duration> {
    let milliseconds = backend.recorder.settings.serialization_timeout_ms.unwrap_or(DEFAULT_PATIENCE_MS);
    (milliseconds > 0).then(|| Duration::from_millis(milliseconds))
}

fn report_standstill(backend: &Backend, turns: &Turns<Station>) {
    const NAME_WIDTH: usize = 100;
    let measured = turns.in_turn().find_map(|station| station.probe.oldest());
    let kernel = measured.map_or("a filtered-out kernel".into(), |(_, kernel)| shorten(&kernel.name, NAME_WIDTH));
    backend.recorder.warn(&format!(
        "counters need kernels to run one at a time, but {kernel} keeps others waiting and may be waiting for them; \
         they now run beside it, with blank counter values. If it is just long, raise --serialization-timeout"
    ));
}

fn report_failure(backend: &Backend, why: &str) {
    backend.recorder.warn(&format!("counters are not collected: {why}"));
    backend.recorder.count_lost_events(1);
}
