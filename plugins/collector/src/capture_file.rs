//! The capture of a live process: the one file that must survive. Everything else is written from it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use rocprof_capture::{EXTENSION, Reader, Writer};
use rocprof_plugin_api::Destination;
use rocprof_records::{Body, Frame, Process, Record, frames};
use rocprof_run::{ProcessInfo, Run};
use rocprof_settings::{PluginChoice, Settings};
use rustix::fs::FlockOperation;

/// A capture that nobody asked for drops its old part at this size before packing, about two million kernels.
const MAX_BYTES: u64 = 256 << 20;
/// How much a capture grows between two looks at the disk, which on a cluster may each ask a server.
const DISK_CHECK_BYTES: u64 = 1 << 19;

/// That of the captures which wait in the spool for their passes to be joined.
pub const SAVED_EXTENSION: &str = "saved";

pub struct CaptureFile {
    pub path: PathBuf,
    pub writer: Writer,
    pub reader: Reader,
    /// The records that later ones depend on, which outlive the old part. `None` if the capture must stay whole.
    definitions: Option<Vec<u64>>,
    checked_step: u64,
}

pub fn is_asked_for(settings: &Settings) -> bool {
    settings.output.plugins.contains(&PluginChoice::Capture)
}

impl CaptureFile {
    /// One that nobody asked for is called partial, since it is there only while the other files are.
    pub fn create(settings: &Settings, destination: &Destination) -> io::Result<Self> {
        let (file, path) = if is_asked_for(settings) {
            destination.trace_file("output", EXTENSION)?
        } else if destination.is_named() {
            new_file(&destination.create_directory()?, &destination.trace_name("partial_"), 0o666)?
        } else {
            new_file(&std::env::temp_dir(), &format!("rocprof-rs_{}", destination.trace_name("partial_")), 0o600)?
        };
        let stays_whole = is_asked_for(settings) || settings.output.spool.is_some();
        Self::start(file, path::absolute(path)?, (!stays_whole).then(Vec::new))
    }

    fn start(file: File, path: PathBuf, definitions: Option<Vec<u64>>) -> io::Result<Self> {
        let opened = Writer::new(file).and_then(|writer| Ok((writer, Reader::open(&path)?)));
        let (writer, reader) = opened.inspect_err(|_| _ = fs::remove_file(&path))?;
        Ok(Self { path, writer, reader, definitions, checked_step: 0 })
    }

    pub fn append(&mut self, records: &[u64]) -> io::Result<()> {
        if let Some(definitions) = &mut self.definitions {
            frames(records).filter(|frame| frame.is_definition()).for_each(|frame| definitions.extend(frame.words()));
        }
        self.writer.append(records)
    }

    pub fn is_large(&self) -> bool {
        self.old_bytes() > MAX_BYTES
    }

    /// Whether what is left of the disk may be too little for the rows of the old part.
    pub fn is_short_of_disk(&mut self) -> bool {
        let (old, step) = (self.old_bytes(), self.old_bytes() / DISK_CHECK_BYTES);
        let free = || rustix::fs::fstatvfs(self.writer.file()).map_or(u64::MAX, |disk| disk.f_bavail * disk.f_frsize);
        std::mem::replace(&mut self.checked_step, step) < step && 2 * old > free()
    }

    /// The size of the old part before packing, which is about that of its rows.
    fn old_bytes(&self) -> u64 {
        let kept = |definitions: &Vec<u64>| 2 * size_of_val(&definitions[..]) as u64;
        self.definitions.as_ref().map_or(0, |definitions| self.writer.record_bytes().saturating_sub(kept(definitions)))
    }

    /// Starts afresh with the definitions and the records of the rows that still wait. All else that `run` has seen
    /// must be in the other files.
    pub fn drop_old_part(&mut self, run: &Run, waiting: &[u64]) -> io::Result<()> {
        let definitions = self.definitions.take().unwrap_or_default();
        let (mut first, rest) = (Vec::new(), Frame::first(&definitions).map_or(0, |frame| frame.words().len()));
        if let Some(Record::Process(process, tail)) = Frame::first(&definitions).and_then(Frame::decode) {
            let (earlier_recorded, earlier_unfinished) = (run.completeness.recorded, run.completeness.unfinished);
            Process { part: 1, earlier_recorded, earlier_unfinished, ..process }.encode(tail, &mut first);
        }
        let (file, path) = new_file(self.path.parent().unwrap_or(&self.path), "next_partial_", 0o600)?;
        let mut next = Self::start(file, path, None)?;
        let replace = |next: &mut Self| {
            [&first, &definitions[rest..], waiting].into_iter().try_for_each(|records| next.append(records))?;
            while next.reader.next_records_before(next.writer.length())?.is_some() {}
            let _ = fs::set_permissions(&next.path, self.writer.file().metadata()?.permissions());
            fs::rename(&next.path, &self.path)
        };
        replace(&mut next).inspect_err(|_| _ = fs::remove_file(&next.path))?;
        (self.writer, self.reader, self.definitions) = (next.writer, next.reader, Some(definitions));
        Ok(())
    }
}

/// Goes on with the capture of a collector that was killed when it had saved `length` bytes.
pub fn resume(path: &Path, length: u64) -> io::Result<Writer> {
    let file = File::options().write(true).open(path)?;
    let _ = rustix::fs::flock(&file, FlockOperation::NonBlockingLockExclusive);
    file.set_len(length.min(file.metadata()?.len()))?;
    let mut reader = Reader::open(path)?;
    while reader.next_records()?.is_some() {}
    Ok(Writer::resume(file, reader))
}

/// Once the other files are complete: hands the capture to the joining of passes, and removes it unless it was asked
/// for. Returns it if it stays.
pub fn retire(path: &Path, settings: &Settings, process: &ProcessInfo) -> io::Result<Option<PathBuf>> {
    // The folder is gone if the process has outlived the command.
    if let Some(spool) = settings.output.spool.as_ref().filter(|spool| spool.exists()) {
        let saved = spool.join(format!("{}_{}.{SAVED_EXTENSION}", process.pid, process.started_wall));
        fs::hard_link(path, &saved)
            .or_else(|_| if saved.exists() { Ok(()) } else { fs::copy(path, &saved).map(drop) })?;
    }
    if is_asked_for(settings) { Ok(Some(path.to_owned())) } else { fs::remove_file(path).map(|()| None) }
}

/// The lock tells others that the capture is still being written.
fn new_file(folder: &Path, prefix: &str, mode: u32) -> io::Result<(File, PathBuf)> {
    let (mut builder, suffix) = (tempfile::Builder::new(), format!(".{EXTENSION}"));
    let (file, path) =
        builder.prefix(prefix).suffix(&suffix).permissions(Permissions::from_mode(mode)).tempfile_in(folder)?.keep()?;
    let _ = rustix::fs::flock(&file, FlockOperation::NonBlockingLockExclusive);
    Ok((file, path))
}
