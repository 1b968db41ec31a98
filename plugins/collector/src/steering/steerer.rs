//! A session's part in steering: it answers requests, and decides when a dump is due.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use rocprof_records::{End, Ending, Traced, now};
use rocprof_run::ProcessInfo;
use rocprof_settings::Settings;
use rocprof_text::terminal::{duration, escape, print_message, shorten};
use rocprof_transport::{Link, Segment};

use super::dumps::{Cause, Dumps, Snapshot};
use super::listener::{Request, Requests};
use super::protocol::Answer;
use super::slow_ranges::SlowRanges;
use super::stalls::{LONG, Moment, Stall, Stalls};
use super::status::{self, Unplaced};
use crate::Recording;
use crate::counts::{close, end};

/// These are in nanoseconds: how often we look for hangs, and for the dumps of other processes.
const LOOK_INTERVAL: u64 = 100_000_000;
const FOLDER_INTERVAL: u64 = 1_000_000_000;
/// How long a dump waits for the kernels that were in flight at its trigger. CUPTI tells of one about 200 ms late.
const PATIENCE: u64 = 500_000_000;
/// How long the first status waits for outputs that have been giving way to the program.
const STATUS_PATIENCE: u64 = 3_000_000_000;

pub struct Steering<'a> {
    segment: &'a Segment,
    settings: &'a Settings,
    pid: u32,
    requests: io::Result<Requests>,
    /// Somebody has asked for a status.
    pub is_watched: bool,
    /// A status that is yet to be given: when it is due, and the parts of its request.
    asked: Option<(u64, usize, Sender<Unplaced>)>,
    stalls: Stalls,
    slow_ranges: SlowRanges<'a>,
    /// By cause.
    wanted: [Option<Wanted>; 3],
    /// By cause, when a trigger of our own may next have its dump.
    rested: [u64; 3],
    dumps: Option<Arc<Mutex<Dumps>>>,
    looked_at_folder: u64,
    /// A dump is copied on a thread of its own, since the ring cannot wait for that.
    writer: Option<JoinHandle<()>>,
}

/// A dump that is yet to be made. It serves every trigger of its cause until then.
#[derive(Default)]
struct Wanted {
    reason: String,
    since: u64,
    not_before: u64,
    /// It should show the ends of the dispatches below this id.
    dispatches: u64,
    callers: Vec<Link>,
}

impl<'a> Steering<'a> {
    pub fn start(segment: &'a Segment, settings: &'a Settings, pid: u32) -> Self {
        let limits = settings.flight_recorder.as_ref().map_or(&[][..], |recorder| &recorder.slow_ranges);
        let (requests, slow_ranges) = (Requests::listen(segment.clone(), pid, &settings.job), SlowRanges::new(limits));
        let (stalls, wanted, rested, dumps, looked_at_folder, writer) = Default::default();
        let (is_watched, asked) = (false, None);
        Self {
            segment,
            settings,
            pid,
            requests,
            is_watched,
            asked,
            stalls,
            slow_ranges,
            wanted,
            rested,
            dumps,
            looked_at_folder,
            writer,
        }
    }

    /// For a process that has not used a GPU yet, and whose records so far are these.
    pub fn turn_without_gpu(&mut self, records: &[u64]) {
        while let Some(request) = self.next_request() {
            match request {
                Request::Dump(caller) => Answer::Unused.send(&caller),
                Request::Status(_, reply) => {
                    let status = status::counts(self.segment, &ProcessInfo::of(records), self.pid);
                    let _ = reply.send(Unplaced { status, ..Unplaced::default() });
                }
            }
        }
    }

    /// `known` is given if `recording` knows all that was in the ring at that moment.
    pub fn turn(&mut self, recording: &mut Recording<'_>, known: Option<Moment>) {
        if let Some(moment) = known.filter(|moment| moment.time - self.stalls.looked >= LOOK_INTERVAL) {
            self.stalls.look(moment, recording.rows());
            self.look_for_trouble(recording, moment.time);
        }
        self.take_news(recording);
        if self.asked.as_ref().is_some_and(|&(due, ..)| recording.is_caught_up() || now() >= due) {
            self.give_status(recording);
        }
        if self.writer.as_ref().is_some_and(|writer| !writer.is_finished()) {
            return;
        }
        if self.settings.flight_recorder.is_some() && now() - self.looked_at_folder >= FOLDER_INTERVAL {
            self.follow_others(recording);
        }
        let is_due = |wanted: &Wanted| {
            let unfinished = recording.rows().filter(|row| row.result.completed.is_none());
            let is_over = known.is_some_and(|known| known.time > wanted.since && known.dispatches >= wanted.dispatches);
            now() >= wanted.not_before
                && (now() - wanted.since >= PATIENCE
                    || is_over
                        && !self.stalls.is_asking()
                        && unfinished.into_iter().all(|row| row.submitted.id >= wanted.dispatches))
        };
        if let Some(cause) = Cause::ALL.into_iter().find(|&it| self.wanted[it as usize].as_ref().is_some_and(is_due)) {
            self.dump(cause, recording);
        }
    }

    /// Makes the dumps that are still wanted, once the last record is saved. Returns warnings for the summary.
    pub fn finish(mut self, recording: Option<&mut Recording<'_>>) -> Vec<String> {
        if let Some(recording) = recording {
            self.take_news(recording);
            self.give_status(recording);
            // The capture itself holds a range that is still open, but its name has been seen.
            self.slow_ranges.check_open(&recording.preamble.open_ranges(0), u64::MAX);
            Cause::ALL.into_iter().for_each(|cause| self.dump(cause, recording));
            self.writer.take().map(JoinHandle::join);
        }
        let deaf = self.requests.err().map(|error| format!("`rocprof-rs ctl` could not reach this run: {error}"));
        self.slow_ranges.warnings().chain(deaf).collect()
    }

    fn next_request(&self) -> Option<Request> {
        self.requests.as_ref().ok()?.next()
    }

    fn take_news(&mut self, recording: &mut Recording<'_>) {
        for range in recording.preamble.closed_ranges.iter_mut().flat_map(|closed| closed.drain(..)) {
            if let Some(reason) = self.slow_ranges.check(&range) {
                self.want(Cause::Slow, reason);
            }
        }
        while let Some(request) = self.next_request() {
            match request {
                Request::Dump(caller) => {
                    let wanted = self.want(Cause::Request, "`rocprof-rs ctl` asked for it".into());
                    wanted.not_before = 0;
                    wanted.callers.push(caller);
                }
                Request::Status(known, reply) => {
                    let patience = if std::mem::replace(&mut self.is_watched, true) { 0 } else { STATUS_PATIENCE };
                    self.asked = Some((now() + patience, known, reply));
                }
            }
        }
    }

    fn give_status(&mut self, recording: &Recording<'_>) {
        if let Some((_, known, reply)) = self.asked.take() {
            let counts = status::counts(self.segment, &recording.run().process, self.pid);
            let _ = reply.send(status::describe(counts, recording, &self.stalls.all, known));
        }
    }

    fn look_for_trouble(&mut self, recording: &Recording<'_>, time: u64) {
        let Some(recorder) = &self.settings.flight_recorder else { return };
        let limit = recorder.hang_after.map_or(u64::MAX, |limit| limit.0);
        self.stalls.ask_for_names(self.segment, limit);
        let is_hang = |it: &&Stall| !it.is_dumped && it.nanoseconds >= limit;
        if let Some(stall) = self.stalls.all.iter().find(is_hang) {
            let long = duration(stall.nanoseconds as f64);
            let reason = match stall.kernel.map(|it| recording.run().process.full_title(it.kernel, it.label, false)) {
                Some(name) => format!("{} has not finished in {long}", shorten(&name, 100)),
                None => format!("a kernel that CUPTI has not named has not finished in {long}"),
            };
            // The name may have come since the last look.
            self.want(Cause::Hang, String::new()).reason = reason;
        }
        if !self.slow_ranges.is_empty()
            && let Some(reason) = self.slow_ranges.check_open(&recording.preamble.open_ranges(time), recorder.window.0)
        {
            self.want(Cause::Slow, reason);
        }
    }

    /// The rank that the others wait for has no long kernel of its own, and its dump is the one that matters.
    fn follow_others(&mut self, recording: &Recording<'_>) {
        self.looked_at_folder = now();
        let Ok(dumps) = self.dumps(recording) else { return };
        for cause in dumps.lock().unwrap_or_else(PoisonError::into_inner).begun_by_others() {
            self.want(cause, "another process of the job made one".into()).not_before = 0;
        }
    }

    fn want(&mut self, cause: Cause, reason: String) -> &mut Wanted {
        if cause != Cause::Slow {
            self.stalls.ask_for_names(self.segment, LONG);
        }
        let (moment, not_before) = (Moment::of(self.segment), self.rested[cause as usize]);
        let new = || Wanted { reason, since: moment.time, not_before, ..Wanted::default() };
        let wanted = self.wanted[cause as usize].get_or_insert_with(new);
        wanted.dispatches = moment.dispatches.saturating_add(moment.awaited);
        wanted
    }

    fn dumps(&mut self, recording: &Recording<'_>) -> io::Result<Arc<Mutex<Dumps>>> {
        let new = || Dumps::new(self.settings, &recording.run().process).map(|dumps| Arc::new(dumps.into()));
        let dumps = self.dumps.take().map_or_else(new, Ok)?;
        Ok(self.dumps.insert(dumps).clone())
    }

    fn dump(&mut self, cause: Cause, recording: &Recording<'_>) {
        let Some(Wanted { reason, callers, .. }) = self.wanted[cause as usize].take() else { return };
        self.writer.take().map(JoinHandle::join);
        // The capture holds a window, so dumps that are a window apart miss nothing between them.
        self.rested[cause as usize] = now() + self.settings.flight_recorder.as_ref().map_or(0, |it| it.window.0);
        self.stalls.all.iter_mut().for_each(|stall| stall.is_dumped |= cause == Cause::Hang);
        let (prepared, pid) = (self.snapshot(recording).and_then(|it| Ok((it, self.dumps(recording)?))), self.pid);
        let write = move || {
            let written = prepared.and_then(|(snapshot, dumps)| {
                dumps.lock().unwrap_or_else(PoisonError::into_inner).write(cause, &reason, snapshot)
            });
            announce(written, &format!("pid {pid}: {reason}"), &callers);
        };
        let warn = |error| print_message(&format!("warning: pid {pid}: no dump was written: {error}"));
        self.writer = thread::Builder::new().spawn(write).map_err(warn).ok();
    }

    fn snapshot(&self, recording: &Recording<'_>) -> io::Result<Snapshot> {
        let (path, length) = recording.saved().ok_or_else(|| io::Error::other("its capture could not be written"))?;
        let (preamble, has_stacks) = (&recording.preamble, self.settings.trace.has(Traced::STACKS | Traced::MEMORY));
        let (counts, mut last) = (end(self.segment, Some(preamble.dispatches), true), Vec::new());
        close(self.segment, End { ending: Ending::DUMPED, ..counts }, &mut last);
        Ok(Snapshot {
            capture: File::open(path)?,
            length,
            definitions: if has_stacks { preamble.definitions().to_vec() } else { Vec::new() },
            time: now(),
            end: last,
        })
    }
}

/// Tells those who asked or, if nobody did, the job's own standard error.
fn announce(written: io::Result<(PathBuf, Option<PathBuf>)>, event: &str, callers: &[Link]) {
    let text = |path: &PathBuf| path.to_string_lossy().into_owned();
    let (message, answer) = match written {
        Ok((path, removed)) => {
            (format!("wrote {}", escape(&text(&path))), Answer::Dumped(text(&path), removed.as_ref().map(text)))
        }
        Err(error) => (format!("no dump was written: {error}"), Answer::Failed(error.to_string())),
    };
    if callers.is_empty() {
        print_message(&format!("warning: {event}; {message}"));
    }
    callers.iter().for_each(|caller| answer.send(caller));
}
