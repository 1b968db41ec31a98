//! Follows one live process: drains its ring into a pipeline until it ends or the collector must go.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;
use std::time::{Duration, Instant, SystemTime};

use rocprof_records::{Body, End, Ending, Frame, Process, Record, Traced, frames};
use rocprof_settings::Settings;
use rocprof_transport::Segment;

use crate::{OpenPlugins, Outcome, Pipeline};

/// Small enough to stay in the cache between being copied and being decoded.
const BATCH_WORDS: usize = 1 << 13;
/// The collector polls, so that no dispatch pays for a wake-up call.
const BUSY_POLL: Duration = Duration::from_millis(2);
const IDLE_POLL: Duration = Duration::from_millis(16);
const DEFAULT_FLUSH_INTERVAL_MS: u64 = 50;
/// How much a process may record, 1 MiB, and still count as one that never used the GPU.
const MAX_HELD_WORDS: usize = 1 << 17;

/// What the session's owner knows about the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    /// It is dead, perhaps in the middle of a record.
    Gone,
    /// It is the collector's own process and is ending; other threads of it may still run.
    Exiting,
    /// It runs on, but this collector must finish.
    Leaving,
}

pub struct Session<'a> {
    segment: &'a Segment,
    settings: &'a Settings,
    pipeline: Pipeline<'a>,
    /// Records kept back until the process uses the GPU, since one that never does must leave no files.
    held: Option<Vec<u64>>,
    batch: Vec<u64>,
    accounted_before: u64,
    /// Whether every record written to the ring came to this session.
    saw_everything: bool,
    damaged: bool,
}

/// What is left of a process: its outcome, or the records of one that never used the GPU.
pub type Collected = Result<Outcome, Vec<u64>>;

impl<'a> Session<'a> {
    pub fn new(segment: &'a Segment, settings: &'a Settings, open: OpenPlugins) -> Self {
        Self {
            segment,
            settings,
            pipeline: Pipeline::live(move |process| open(settings, process)),
            held: Some(Vec::new()),
            batch: Vec::new(),
            accounted_before: 0,
            saw_everything: true,
            damaged: false,
        }
    }

    /// Goes on where another collector stopped or was killed. `definitions` are what that one had read.
    pub fn take_over(&mut self, definitions: &[u64]) {
        self.segment.ring().take_over();
        self.accounted_before = self.segment.counts().accounted.load(Relaxed);
        self.saw_everything = false;
        self.held = Some(definitions.to_vec());
    }

    /// Collects until `wait`, which may sleep for the given time, says to stop.
    pub fn run(mut self, mut wait: impl FnMut(Duration) -> Status) -> Collected {
        let interval = self.settings.output.flush_interval_ms.unwrap_or(DEFAULT_FLUSH_INTERVAL_MS);
        let (mut flush_due, mut pause) = (None, BUSY_POLL);
        let status = loop {
            let words = self.read_batch(false);
            // Emptying the ring comes first, since rows can wait and the program cannot.
            let has_more = words >= BATCH_WORDS || self.pipeline.catch_up();
            if words > 0 || has_more {
                flush_due.get_or_insert_with(|| Instant::now() + Duration::from_millis(interval));
            }
            if flush_due.take_if(|due| *due <= Instant::now()).is_some() {
                self.pipeline.flush();
                self.account_for(self.pipeline.recorded());
            }
            pause = if words > 0 { BUSY_POLL } else { IDLE_POLL.min(pause * 2) };
            match wait(if has_more { Duration::ZERO } else { pause }) {
                Status::Running => {}
                status => break status,
            }
        };
        if status == Status::Leaving {
            self.segment.counts().collector_left.store(1, SeqCst);
            fence(SeqCst);
        }
        // A process that runs on could keep us reading for ever; this many batches empty a full ring.
        let batches = Segment::RING_WORDS / BATCH_WORDS + 1;
        (0..batches).find(|_| self.read_batch(status == Status::Gone) == 0);
        self.finish(status)
    }

    fn read_batch(&mut self, writers_are_dead: bool) -> usize {
        let (ring, mut batch) = (self.segment.ring(), std::mem::take(&mut self.batch));
        batch.clear();
        if !self.damaged {
            let read = if writers_are_dead {
                ring.salvage(&mut batch, BATCH_WORDS)
            } else {
                ring.read(&mut batch, BATCH_WORDS)
            };
            self.damaged = read.is_err();
        }
        self.feed(&batch);
        self.batch = batch;
        self.batch.len()
    }

    fn feed(&mut self, words: &[u64]) {
        let Some(held) = &mut self.held else {
            return frames(words).for_each(|frame| self.pipeline.feed(frame));
        };
        held.extend(words);
        if held.len() > MAX_HELD_WORDS || frames(words).any(shows_gpu_use) {
            let held = self.held.take().unwrap_or_default();
            self.feed(&held);
        }
    }

    fn account_for(&self, dispatches: u64) {
        self.segment.counts().accounted.store(self.accounted_before.saturating_add(dispatches), Relaxed);
    }

    fn finish(mut self, status: Status) -> Collected {
        let counts = self.segment.counts();
        let [filtered, lost, lost_events, untraced_packets] =
            [&counts.filtered, &counts.lost, &counts.lost_events, &counts.untraced_packets].map(|n| n.swap(0, Relaxed));
        let seen = self.pipeline.submitted().saturating_add(filtered).saturating_add(lost);
        // Otherwise an id without a record is that of a dispatch which has not reached the GPU.
        let missed_some = self.damaged || !self.saw_everything;
        let submitted =
            if missed_some { self.segment.ring().dispatches().saturating_sub(self.accounted_before) } else { seen };
        self.account_for(submitted);
        let submitted = submitted.saturating_add(if status == Status::Gone { counts.awaited.load(Relaxed) } else { 0 });
        let ending = match status {
            Status::Leaving => Ending::HANDED_OVER,
            _ if counts.exited.load(Relaxed) != 0 => Ending::EXITED,
            _ => Ending::CUT_SHORT,
        };
        let mut words = self.held.take().unwrap_or_default();
        let unused = !words.is_empty() && submitted == 0 && lost_events == 0 && !self.damaged;
        End { submitted, filtered, lost_events, untraced_packets, ending, reserved: 0 }.encode(&[], &mut words);
        if unused {
            return Err(words);
        }
        self.feed(&words);
        let mut outcome = self.pipeline.finish();
        if self.damaged {
            outcome.errors.push("the program overwrote our shared memory, and later records are lost".into());
        }
        Ok(outcome)
    }
}

fn shows_gpu_use(frame: Frame<'_>) -> bool {
    matches!(
        frame.decode(),
        Some(Record::Queue(_) | Record::Submitted(_) | Record::ApiCall(_) | Record::Activity(_) | Record::Acquired(_))
    )
}

/// The first record of a process on this host, and its tail.
pub fn introduction(settings: &Settings, pid: u32, command: &[OsString]) -> (Process, Vec<u8>) {
    let trace = settings.trace;
    let traced = Traced::default()
        .with(Traced::KERNELS, trace.kernels)
        .with(Traced::HIP_API, trace.hip_api)
        .with(Traced::HIP_ACTIVITY, trace.hip_activity)
        .with(Traced::HSA_API, trace.hsa_api)
        .with(Traced::HSA_ACTIVITY, trace.hsa_activity)
        .with(Traced::MARKERS, trace.markers)
        .with(Traced::CUDA_API, trace.cuda_api)
        .with(Traced::MEMORY, trace.memory)
        .with(Traced::GRAPHS, trace.graphs)
        .with(Traced::COUNTERS, !settings.counters.is_empty())
        .with(Traced::INDIVIDUAL_XCC, settings.individual_xcc);
    let variables = settings.output.variables();
    let process = Process {
        pid,
        rank_plus_one: rocprof_settings::current_rank().map_or(0, |rank| rank.saturating_add(1)),
        traced,
        part: 0,
        started: rocprof_transport::now(),
        started_wall: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64),
        variables: variables.len() as u32,
        reserved: 0,
    };
    let system = rustix::system::uname();
    let mut words = vec![system.nodename().to_bytes(), settings.simulated.as_deref().unwrap_or_default().as_bytes()];
    words.extend(command.iter().map(|word| word.as_bytes()));
    words.extend(variables.iter().map(String::as_bytes));
    (process, words.join(&0))
}

/// The records of a process that never started a GPU runtime.
pub fn empty_stream(settings: &Settings, pid: u32, command: &[OsString]) -> Vec<u64> {
    let (mut words, (process, tail)) = (Vec::new(), introduction(settings, pid, command));
    process.encode(&tail, &mut words);
    End { ending: Ending::EXITED, ..End::default() }.encode(&[], &mut words);
    words
}

/// Writes the outputs of a process that never used the GPU.
pub fn replay(records: &[u64], settings: &Settings, open: OpenPlugins) -> Outcome {
    let mut pipeline = Pipeline::new(|process| open(settings, process));
    frames(records).for_each(|frame| pipeline.feed(frame));
    pipeline.finish()
}
