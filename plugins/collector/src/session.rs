//! Follows one live process: moves its records from the ring to the capture until it ends.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rocprof_plugin_api::OpenPlugins;
use rocprof_records::{Frame, Record, frames};
use rocprof_settings::Settings;
use rocprof_text::terminal::{escape, print_message};
use rocprof_transport::{Link, Offer, Segment};

use crate::counts::{close, end};
use crate::pace::Pace;
use crate::steering::{Moment, Steering};
use crate::{Outcome, Recording, Summary, capture_file};

/// Small enough to stay in the cache between being copied and being decoded.
const BATCH_WORDS: usize = 1 << 13;
/// The collector polls, so that no dispatch pays for a wake-up call. The fastest programs fill a sixth of the ring
/// in this time, and each turn may take a core from them.
const BUSY_POLL: Duration = Duration::from_millis(6);
const IDLE_POLL: Duration = Duration::from_millis(16);
/// What stands for the capture of a process that has none.
const NO_CAPTURE: &str = "/dev/null";
const DEFAULT_FLUSH_INTERVAL_MS: u64 = 50;
/// How much a process may record, 1 MiB, and still count as one that never used the GPU.
const MAX_UNUSED_WORDS: usize = 1 << 17;

/// What is left of a process: its outcome, or the records of one that never used the GPU and so has no files.
pub type Collected = Result<Outcome, Vec<u64>>;

pub struct Session<'a> {
    segment: &'a Segment,
    settings: &'a Settings,
    open: OpenPlugins,
    /// Started when the process first uses the GPU. Until then its records stay in the ring.
    pub recording: Option<Recording<'a>>,
    batch: Vec<u64>,
    is_damaged: bool,
}

/// The whole life of a collector that a process has started for itself, and given the other end of `socket`.
pub fn serve_one(socket: OwnedFd, settings: &Settings, open: OpenPlugins) -> io::Result<()> {
    let link = Link::from(socket);
    let Offer::Segment(segment) = link.receive()? else { return Ok(()) };
    let segment = Segment::open(segment)?;
    let (saved, capture) = (segment.ring().take_over(), segment.capture_path());
    if capture.as_os_str().is_empty() {
        let collected = Session::new(&segment, settings, open).run(&link, |_| {});
        // It may be a helper process, so it leaves no files; but nobody else will say why.
        let outcome = collected.unwrap_or_else(|records| Recording::without_files(&records));
        Summary::of(settings, vec![outcome]).print();
    } else {
        let shown = escape(&capture.to_string_lossy());
        print_message(&format!("warning: the collector died; the records go on into {shown}"));
        if settings.flight_recorder.is_some() && capture != Path::new(NO_CAPTURE) {
            let recording = Some(Recording::resume(settings, &capture, saved)?);
            let _ = Session { recording, ..Session::new(&segment, settings, open) }.run(&link, |_| {});
        } else {
            continue_capture(&segment, &link, &capture, saved)?;
        }
    }
    segment.counts().is_collected.store(1, SeqCst);
    Ok(())
}

/// Saves the rest of a killed collector's capture, and no more: an output may be what killed it.
fn continue_capture(segment: &Segment, link: &Link, path: &Path, saved: u64) -> io::Result<()> {
    let (mut writer, mut batch) = (capture_file::resume(path, saved, |_| {})?, Vec::new());
    let mut save = |is_gone| {
        batch.clear();
        let words = segment.ring().peek(&mut batch, Segment::RING_WORDS, is_gone).unwrap_or(0);
        writer.append(&batch).map(|()| segment.ring().free(words, writer.length()))
    };
    let is_gone = loop {
        match has_ended(segment, link, BUSY_POLL) {
            Some(is_gone) => break is_gone,
            None => save(false)?,
        }
    };
    save(is_gone)?;
    batch.clear();
    close(segment, end(segment, None, is_gone), &mut batch);
    writer.append(&batch)
}

/// Waits up to `patience` for the process's last record. Says whether it is dead, perhaps in the middle of one, or
/// waits in its exit for us, while other threads of it may still run.
fn has_ended(segment: &Segment, link: &Link, patience: Duration) -> Option<bool> {
    let (is_gone, counts) = (link.is_closed_within(patience), segment.counts());
    (is_gone || counts.is_alone.load(SeqCst) != 0 && counts.exited.load(SeqCst) != 0).then_some(is_gone)
}

impl<'a> Session<'a> {
    pub fn new(segment: &'a Segment, settings: &'a Settings, open: OpenPlugins) -> Self {
        Self { segment, settings, open, recording: None, batch: Vec::new(), is_damaged: false }
    }

    /// Collects until the process ends. `watch` is called at each turn.
    pub fn run(mut self, link: &Link, mut watch: impl FnMut(&mut Self)) -> Collected {
        let interval = self.settings.output.flush_interval_ms.unwrap_or(DEFAULT_FLUSH_INTERVAL_MS);
        let (mut flush_due, mut pause, mut pace) = (None, BUSY_POLL, Pace::new(self.settings));
        let mut steering = Steering::start(self.segment, self.settings, link.caller());
        let is_gone = loop {
            let (moment, words) = (Moment::of(self.segment), self.save_batch(false));
            let mut has_more = words >= BATCH_WORDS;
            if let Some(recording) = &mut self.recording {
                let waits = pace.waits(Instant::now(), words, recording.lag());
                // Emptying the ring comes first, since rows can wait in the capture and the program cannot.
                let has_advanced = !has_more && !waits && recording.advance();
                if has_advanced || words > 0 {
                    flush_due.get_or_insert_with(|| Instant::now() + Duration::from_millis(interval));
                }
                if flush_due.take_if(|due| *due <= Instant::now()).is_some() {
                    recording.flush();
                }
                recording.tick(self.segment.counts());
                has_more = has_more || has_advanced && recording.advance();
                recording.trim();
                // The capture may be another file now, and a successor must know how much of that is good.
                self.segment.ring().free(0, recording.saved().map_or(0, |(_, length)| length));
                steering.turn(recording, (words < BATCH_WORDS && recording.is_caught_up()).then_some(moment));
                if steering.is_watched {
                    pace.stop_waiting();
                }
            } else {
                steering.turn_without_gpu(&self.batch);
            }
            watch(&mut self);
            pause = if words > 0 { BUSY_POLL } else { IDLE_POLL.min(pause * 2) };
            if let Some(is_gone) = has_ended(self.segment, link, if has_more { Duration::ZERO } else { pause }) {
                break is_gone;
            }
        };
        // Threads that run on could keep us reading for ever; this many batches empty a full ring.
        (0..=Segment::RING_WORDS / BATCH_WORDS).find(|_| self.save_batch(is_gone) == 0);
        let warnings = steering.finish(self.recording.as_mut());
        let mut outcome = self.finish(is_gone)?;
        outcome.report.warnings.extend(warnings);
        Ok(outcome)
    }

    /// Returns how many words of the ring it freed.
    fn save_batch(&mut self, writers_are_dead: bool) -> usize {
        let (ring, batch) = (self.segment.ring(), &mut self.batch);
        batch.clear();
        // If one of CUDA's first kernels hangs, no record shows that there was any.
        let has_launched = self.recording.is_none() && Moment::of(self.segment).awaited > 0;
        let words =
            ring.peek(batch, if self.recording.is_some() { BATCH_WORDS } else { MAX_UNUSED_WORDS }, writers_are_dead);
        self.is_damaged |= words.is_err();
        let is_used = || has_launched || batch.len() >= MAX_UNUSED_WORDS || frames(batch).any(shows_gpu_use);
        if self.recording.is_none() && is_used() {
            let recording = self.recording.insert(Recording::open(self.settings, self.open, batch));
            self.segment.set_capture_path(recording.saved().map_or(Path::new(NO_CAPTURE), |(path, _)| path));
        }
        let (Some(recording), Ok(words)) = (&mut self.recording, words) else { return 0 };
        if words > 0 {
            recording.append(batch);
        }
        ring.free(words, recording.saved().map_or(0, |(_, length)| length));
        words
    }

    fn finish(self, is_gone: bool) -> Collected {
        let dispatches = self.recording.as_ref().map_or(0, |recording| recording.preamble.dispatches);
        let end = end(self.segment, Some(dispatches).filter(|_| !self.is_damaged), is_gone);
        let mut records = if self.recording.is_none() { self.batch } else { Vec::new() };
        close(self.segment, end, &mut records);
        if self.recording.is_none() && end.submitted == 0 && end.lost_events == 0 && !self.is_damaged {
            return Err(records);
        }
        let mut recording = self.recording.unwrap_or_else(|| Recording::open(self.settings, self.open, &records));
        recording.name_stacks();
        recording.append(&records);
        let mut outcome = recording.finish();
        if self.is_damaged {
            outcome.errors.push("the program overwrote our shared memory, and later records are lost".into());
        }
        Ok(outcome)
    }
}

fn shows_gpu_use(frame: Frame<'_>) -> bool {
    matches!(
        frame.decode(),
        Some(
            Record::Queue(_)
                | Record::Collective(_)
                | Record::Submitted(_)
                | Record::ApiCall(_)
                | Record::Acquired(_)
                | Record::Allocation(_)
        )
    )
}
