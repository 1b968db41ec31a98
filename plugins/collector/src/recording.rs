//! One process's files while its records come in: first the capture, and from that all the others.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io};

use rocprof_plugin_api::{Destination, OpenPlugins, Opened};
use rocprof_records::{Traced, now};
use rocprof_run::{Columns, ProcessInfo, Run};
use rocprof_settings::Settings;

use crate::capture_file::{self, CaptureFile};
use crate::order::Row;
use crate::pipeline::{Outcome, Pipeline};
use crate::preamble::{Preamble, with_stacks};
use crate::window::Window;

pub struct Recording<'a> {
    settings: &'a Settings,
    pipeline: Pipeline,
    /// Or why there is none. The other outputs go on without it.
    capture: io::Result<CaptureFile>,
    pub(crate) preamble: Preamble,
    /// A flight recorder's. Its capture forgets, so no row can wait there.
    window: Option<Window>,
    has_plugins: bool,
    appended_bytes: u64,
}

/// Opens a process's plugins. A flight recorder leaves out the analyses whose memory and files grow with the run.
pub(crate) fn open_plugins(settings: &Settings, open: OpenPlugins, process: &ProcessInfo) -> (Opened, Destination) {
    let left_out = Traced::NONE.with(Traced::STACKS | Traced::GRAPHS, settings.flight_recorder.is_some());
    let settings = Settings { trace: Traced(settings.trace.0 & !left_out.0), ..settings.clone() };
    let destination = Destination::new(&settings, process);
    (open(&settings, process, &destination), destination)
}

impl<'a> Recording<'a> {
    /// Opens the files of the process whose stream starts with `records`, which are yet to be appended.
    pub fn open(settings: &'a Settings, open: OpenPlugins, records: &[u64]) -> Self {
        let (plugins, destination) = open_plugins(settings, open, &ProcessInfo::of(records));
        Self::new(settings, plugins, CaptureFile::create(settings, &destination))
    }

    /// Goes on with the flight recorder of a collector that was killed when it had saved `length` bytes.
    pub(crate) fn resume(settings: &'a Settings, path: &Path, length: u64) -> io::Result<Self> {
        let mut recording = Self::new(settings, Vec::new(), Err(io::ErrorKind::NotFound.into()));
        let writer = capture_file::resume(path, length, |records| recording.append(records))?;
        recording.preamble.closed_ranges.iter_mut().for_each(Vec::clear);
        Ok(Self { capture: Ok(CaptureFile::of(path, writer)?), ..recording })
    }

    fn new(settings: &'a Settings, plugins: Opened, capture: io::Result<CaptureFile>) -> Self {
        let (flight_recorder, mut preamble) = (settings.flight_recorder.as_ref(), Preamble::default());
        preamble.keeps_calls = flight_recorder.is_some() || settings.trace.has(Traced::STACKS | Traced::RCCL_API);
        preamble.closed_ranges = flight_recorder.filter(|it| !it.slow_ranges.is_empty()).map(|_| Vec::new());
        Self {
            settings,
            has_plugins: !plugins.is_empty(),
            pipeline: Pipeline::new(Columns::default(), plugins),
            capture,
            preamble,
            window: flight_recorder.map(Window::new),
            appended_bytes: 0,
        }
    }

    /// Writes every output of a whole stream.
    pub fn of(settings: &'a Settings, open: OpenPlugins, records: &[u64]) -> Outcome {
        let mut recording = Self::open(settings, open, records);
        recording.append(records);
        recording.finish()
    }

    /// What a whole stream says, with no output written.
    pub fn without_files(records: &[u64]) -> Outcome {
        Recording::of(&Settings::default(), |_, _, _| Vec::new(), records)
    }

    /// The capture and its length.
    pub fn saved(&self) -> Option<(&Path, u64)> {
        self.capture.as_ref().ok().map(|capture| (&*capture.path, capture.writer.length()))
    }

    /// What the outputs have seen.
    pub(crate) fn run(&self) -> &Run {
        &self.pipeline.events.run
    }

    /// The operations that wait in memory, for their end or for their turn.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &Row> {
        self.pipeline.order.rows()
    }

    /// Whether every record has reached [`Self::run`] or [`Self::rows`], unless it waits behind a long kernel.
    pub(crate) fn is_caught_up(&self) -> bool {
        self.lag() == 0
    }

    /// How many bytes of the capture the outputs have yet to read.
    pub(crate) fn lag(&self) -> u64 {
        let capture = self.capture.as_ref().ok().filter(|_| self.window.is_none());
        capture.map_or(0, |it| it.writer.length() - it.reader.position())
    }

    /// Whether every record has reached them.
    pub(crate) fn has_read_all(&self) -> bool {
        self.is_caught_up() && !self.pipeline.order.has_backlog()
    }

    pub fn append(&mut self, records: &[u64]) {
        self.appended_bytes += size_of_val(records) as u64;
        if self.preamble.calls.are_many(self.is_caught_up()) {
            self.preamble.calls.sift(&self.pipeline.events.run.process, self.pipeline.order.rows());
        }
        self.preamble.note(records);
        match self.capture.as_mut().map(|capture| capture.append(records)) {
            Ok(Ok(())) if self.window.is_none() => return,
            Ok(Err(error)) => self.give_up_capture(error),
            _ => {}
        }
        self.pipeline.feed(records);
    }

    /// Writes the outputs of some of what was appended. Returns whether there was any.
    pub fn advance(&mut self) -> bool {
        let (Ok(capture), None) = (&mut self.capture, &self.window) else { return false };
        let has_read = self.pipeline.read(&mut capture.reader, capture.writer.length());
        has_read.map_err(|error| self.capture = Err(error)).unwrap_or(false)
    }

    /// Lets the plugins that show running totals renew them.
    pub(crate) fn tick(&mut self, counts: &rocprof_transport::Counts) {
        let [filtered, lost] = [&counts.filtered, &counts.lost].map(|count| count.load(Relaxed));
        self.pipeline.tick(filtered, lost);
    }

    pub fn flush(&mut self) {
        self.pipeline.flush();
    }

    /// Drops the capture's old part: so that a long run does not need twice the disk, or as a flight recorder does.
    pub fn trim(&mut self) {
        self.trim_at(now());
    }

    fn trim_at(&mut self, time: u64) {
        let (has_read_all, kept) = (self.has_read_all(), size_of_val(self.preamble.definitions()) as u64);
        let Ok(capture) = &mut self.capture else { return };
        let is_due = match &mut self.window {
            // Passes are joined from whole captures.
            _ if self.settings.output.spool.is_some() => false,
            Some(window) => window.is_full(capture, self.preamble.dispatches, time),
            None if capture_file::is_asked_for(self.settings) => false,
            // Catching up keeps the ring waiting, which is worth it only when the disk is getting full.
            None => capture.is_large(kept) && has_read_all || capture.is_short_of_disk(kept),
        };
        if is_due && let Err(error) = self.replace_capture(time) {
            self.give_up_capture(error);
        }
    }

    fn replace_capture(&mut self, time: u64) -> io::Result<()> {
        while self.advance() {}
        if !self.has_read_all() {
            return Ok(());
        }
        self.pipeline.flush();
        let preamble = self.preamble.records(&self.pipeline.events.run, &self.pipeline.order);
        let Ok(capture) = &mut self.capture else { return Ok(()) };
        match &mut self.window {
            Some(window) => capture
                .drop_old_part()
                .and_then(|()| capture.begin_next(&preamble))
                .map(|()| window.restart(capture, time)),
            None => capture.begin_next(&preamble).and_then(|()| capture.drop_old_part()),
        }
    }

    /// Lets a capture that stays be read without the program's files. Call it before the last record is appended.
    pub fn name_stacks(&mut self) {
        if self.settings.trace.has(Traced::STACKS) && capture_file::is_asked_for(self.settings) {
            while self.advance() {}
            let own = (!self.run().columns.stacks).then(|| with_stacks(Run::default(), self.preamble.definitions()));
            self.append(&own.as_ref().unwrap_or(self.run()).stacks.name_records());
        }
    }

    pub fn finish(mut self) -> Outcome {
        while self.advance() {}
        let end = self.saved().map_or(0, |(_, length)| length);
        // The capture has its own order, so only other outputs can have rows out of turn.
        self.pipeline.is_out_of_order &= self.has_plugins;
        let mut outcome = self.pipeline.finish(end);
        outcome.report.warnings.extend(self.window.and_then(|window| window.warning()));
        if self.settings.rocprofv3.as_ref().is_some_and(|dialect| self.appended_bytes < dialect.minimum_bytes) {
            outcome.report.files.retain(|file| fs::remove_file(file).is_err());
            outcome.report.findings.push("no files are kept: the records are below --minimum-output-data".into());
        }
        let is_needed = capture_file::is_asked_for(self.settings) || self.settings.output.spool.is_some();
        let retire = |capture: CaptureFile| capture_file::retire(&capture.path, self.settings, &outcome.run.process);
        let unguarded = "the run went on without a capture to guard it";
        match self.capture.and_then(retire) {
            Ok(kept) => outcome.report.files.extend(kept),
            Err(error) if is_needed => outcome.errors.push(format!("the capture plugin stopped: {error}")),
            Err(error) => outcome.report.warnings.push(format!("{unguarded}: {error}")),
        }
        outcome
    }

    /// What it holds goes to the other outputs first. If nobody asked for it, they get its room too.
    fn give_up_capture(&mut self, error: io::Error) {
        while self.advance() {}
        if let Ok(capture) = std::mem::replace(&mut self.capture, Err(error)) {
            let _ = self.pipeline.empty_backlog(capture.writer.length());
            if !capture_file::is_asked_for(self.settings) {
                let _ = fs::remove_file(capture.path);
            }
        }
    }
}

#[cfg(test)]
mod tests;
