//! One process's files while its records come in: first the capture, and from that all the others.

use std::path::Path;
use std::{fs, io};

use rocprof_plugin_api::{Destination, OpenPlugins};
use rocprof_records::{Body, CounterValues, Traced};
use rocprof_run::{Columns, ProcessInfo};
use rocprof_settings::Settings;

use crate::capture_file::{self, CaptureFile};
use crate::pipeline::{Outcome, Pipeline};

pub struct Recording<'a> {
    settings: &'a Settings,
    pipeline: Pipeline,
    /// Or why there is none. The other outputs go on without it.
    capture: io::Result<CaptureFile>,
    appended_bytes: u64,
}

impl<'a> Recording<'a> {
    /// Opens the files of the process whose stream starts with `records`, which are yet to be appended.
    pub fn open(settings: &'a Settings, open: OpenPlugins, records: &[u64]) -> Self {
        let process = ProcessInfo::of(records);
        let destination = Destination::new(settings, &process);
        let pipeline = Pipeline::new(Columns::default(), open(settings, &process, &destination));
        Self { settings, pipeline, capture: CaptureFile::create(settings, &destination), appended_bytes: 0 }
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

    pub fn append(&mut self, records: &[u64]) {
        self.appended_bytes += size_of_val(records) as u64;
        match self.capture.as_mut().map(|capture| capture.append(records)) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => self.give_up_capture(error),
            Err(_) => {}
        }
        self.pipeline.feed(records);
    }

    /// Writes the outputs of some of what was appended. Returns whether there was any.
    pub fn advance(&mut self) -> bool {
        let Ok(capture) = &mut self.capture else { return false };
        let has_read = self.pipeline.read(&mut capture.reader, capture.writer.length());
        has_read.map_err(|error| self.capture = Err(error)).unwrap_or(false)
    }

    pub fn flush(&mut self) {
        self.pipeline.flush();
    }

    /// Keeps a long run from needing twice the disk.
    pub fn trim(&mut self) {
        let Ok(capture) = &mut self.capture else { return };
        // Catching up keeps the ring waiting, which is worth it only when the disk is getting full.
        let is_caught_up = capture.reader.position() == capture.writer.length();
        if !(capture.is_large() && is_caught_up || capture.is_short_of_disk()) {
            return;
        }
        while self.advance() {}
        let Some(rows) = self.pipeline.order.waiting() else { return };
        let mut waiting = Vec::new();
        for row in rows {
            row.submitted.encode(&[], &mut waiting);
            CounterValues { id: row.submitted.id }.encode(&row.result.values, &mut waiting);
            row.result.completed.inspect(|completed| completed.encode(&[], &mut waiting));
        }
        self.pipeline.flush();
        if let Ok(capture) = &mut self.capture
            && let Err(error) = capture.drop_old_part(&self.pipeline.events.run, &waiting)
        {
            self.give_up_capture(error);
        }
    }

    /// Lets a capture that stays be read without the program's files. Call it before the last record is appended.
    pub fn name_stacks(&mut self) {
        if self.settings.trace.has(Traced::STACKS) && capture_file::is_asked_for(self.settings) {
            while self.advance() {}
            self.append(&self.pipeline.events.run.stacks.name_records());
        }
    }

    pub fn finish(mut self) -> Outcome {
        while self.advance() {}
        let end = self.saved().map_or(0, |(_, length)| length);
        let mut outcome = self.pipeline.finish(end);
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
