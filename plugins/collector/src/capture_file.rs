//! The capture of a live process: the one file that must survive. Everything else is written from it.
//!
//! It drops its old part by being replaced. A second capture begins with a preamble, gets every later record too, and
//! then takes the name of the first. So the file under that name is a valid capture at every moment.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use rocprof_capture::{EXTENSION, Reader, Writer};
use rocprof_plugin_api::Destination;
use rocprof_run::ProcessInfo;
use rocprof_settings::{PluginChoice, Settings};
use rustix::fs::{FlockOperation, XattrFlags};
use tempfile::TempPath;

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
    next: Option<(Writer, Reader, TempPath)>,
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
        let path = path::absolute(path)?;
        let opened = Writer::new(file).and_then(|writer| Self::of(&path, writer));
        opened.inspect_err(|_| _ = fs::remove_file(&path))
    }

    pub fn of(path: &Path, writer: Writer) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), writer, reader: Reader::open(path)?, next: None, checked_step: 0 })
    }

    pub fn append(&mut self, records: &[u64]) -> io::Result<()> {
        self.next.iter_mut().try_for_each(|(next, ..)| next.append(records))?;
        self.writer.append(records)
    }

    /// `kept` is what would outlive the old part, in bytes before packing.
    pub fn is_large(&self, kept: u64) -> bool {
        self.old_bytes(kept) > MAX_BYTES
    }

    /// Whether what is left of the disk may be too little for the rows of the old part.
    pub fn is_short_of_disk(&mut self, kept: u64) -> bool {
        let (old, step) = (self.old_bytes(kept), self.old_bytes(kept) / DISK_CHECK_BYTES);
        std::mem::replace(&mut self.checked_step, step) < step && 2 * old > free_bytes(self.writer.file())
    }

    /// The size of the old part before packing, which is about that of its rows.
    fn old_bytes(&self, kept: u64) -> u64 {
        self.writer.record_bytes().saturating_sub(2 * kept)
    }

    /// Begins the capture that [`Self::drop_old_part`] will put in the place of this one. Its reader starts after
    /// the `preamble`.
    pub fn begin_next(&mut self, preamble: &[u64]) -> io::Result<()> {
        let (folder, name) = (self.path.parent().unwrap_or(&self.path), self.path.file_name().unwrap_or_default());
        // A collector that was killed may have left one.
        let _ = fs::remove_file(self.path.with_extension(format!("{EXTENSION}.next")));
        let (file, path) =
            tempfile::Builder::new().prefix(name).rand_bytes(0).suffix(".next").tempfile_in(folder)?.into_parts();
        let _ = rustix::fs::flock(&file, FlockOperation::NonBlockingLockExclusive);
        copy_attributes(self.writer.file(), &file);
        let mut writer = Writer::new(file)?;
        writer.append(preamble)?;
        let mut reader = Reader::open(&path)?;
        while reader.next_records()?.is_some() {}
        self.next = Some((writer, reader, path));
        Ok(())
    }

    /// Drops what came before [`Self::begin_next`], if that was called.
    pub fn drop_old_part(&mut self) -> io::Result<()> {
        if let Some((writer, reader, path)) = self.next.take() {
            path.persist(&self.path)?;
            (self.writer, self.reader) = (writer, reader);
        }
        Ok(())
    }

    /// The length of the capture that began last.
    pub fn newest_length(&self) -> u64 {
        self.next.as_ref().map_or(&self.writer, |(next, ..)| next).length()
    }
}

/// The room on the disk that holds `file`.
pub fn free_bytes(file: &File) -> u64 {
    let disk = rustix::fs::fstatvfs(file).ok().filter(|disk| disk.f_blocks > 0);
    disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// The extended ones say which job has claimed the name.
fn copy_attributes(from: &File, to: &File) {
    let _ = from.metadata().and_then(|metadata| to.set_permissions(metadata.permissions()));
    let (mut names, mut value) = ([0_u8; 4096], [0_u8; 4096]);
    let length = rustix::fs::flistxattr(from, &mut names).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0).filter(|name| name.starts_with(b"user.")) {
        let _ = rustix::fs::fgetxattr(from, name, &mut value)
            .and_then(|length| rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty()));
    }
}

/// Goes on with a capture from where it had `length` bytes. `take` gets its records up to there.
pub fn resume(path: &Path, length: u64, mut take: impl FnMut(&[u64])) -> io::Result<Writer> {
    let file = File::options().write(true).open(path)?;
    let _ = rustix::fs::flock(&file, FlockOperation::NonBlockingLockExclusive);
    file.set_len(length.min(file.metadata()?.len()))?;
    let mut reader = Reader::open(path)?;
    while reader.next_records()?.map(&mut take).is_some() {}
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
