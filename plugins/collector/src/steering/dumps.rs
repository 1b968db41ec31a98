//! One process's dumps: where they go, how they are written, and which are kept.
//!
//! A dump is `dumps_<job>/<cause>_<number>/<host>_<pid>.rpcap`, so that one folder holds one event for the whole job.
//! A new folder is also how the job's other flight recorders, on any host that sees it, learn of that event.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};

use rocprof_capture::EXTENSION;
use rocprof_plugin_api::Destination;
use rocprof_records::{Body, Warning};
use rocprof_run::{ProcessInfo, Run};
use rocprof_settings::Settings;
use rocprof_text::terminal::error_at;

use super::protocol::job_tag;
use crate::capture_file::{self, free_bytes};
use crate::preamble::with_stacks;

/// Of each cause, the first dump stays, since later trouble often follows from it, and so do this many of the latest.
const LATEST_KEPT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Request,
    Hang,
    Slow,
}

impl Cause {
    pub const ALL: [Self; 3] = [Self::Request, Self::Hang, Self::Slow];

    pub fn name(self) -> &'static str {
        ["request", "hang", "slow"][self as usize]
    }
}

/// A capture at one moment. It only grows or is replaced, so the open file keeps that moment for as long as need be.
pub struct Snapshot {
    pub capture: File,
    pub length: u64,
    /// To name stacks from; empty if none were traced.
    pub definitions: Vec<u64>,
    pub time: u64,
    /// The records that end the dump.
    pub end: Vec<u64>,
}

pub struct Dumps {
    folder: PathBuf,
    name: String,
    /// By cause, the highest number that this process has dealt with, and its files.
    known: [u64; 3],
    kept: [Vec<PathBuf>; 3],
}

impl Dumps {
    pub fn new(settings: &Settings, process: &ProcessInfo) -> io::Result<Self> {
        let folder = Destination::new(settings, process).create_directory()?;
        let folder = path::absolute(folder.join(format!("dumps_{}", job_tag(&settings.job))))?;
        let name = format!("{}_{}.{EXTENSION}", process.host.replace('/', "_"), process.pid);
        let known = if settings.flight_recorder.is_some() { highest_numbers(&folder) } else { [0; 3] };
        Ok(Self { folder, name, known, kept: Default::default() })
    }

    /// The causes for which another process has begun a dump that this one has no part in yet.
    pub fn begun_by_others(&self) -> Vec<Cause> {
        let highest = highest_numbers(&self.folder);
        Cause::ALL.into_iter().filter(|&cause| highest[cause as usize] > self.known[cause as usize]).collect()
    }

    /// Returns the new dump, and one that was removed for it.
    pub fn write(&mut self, cause: Cause, reason: &str, snapshot: Snapshot) -> io::Result<(PathBuf, Option<PathBuf>)> {
        let (known, highest) = (self.known[cause as usize], highest_numbers(&self.folder)[cause as usize]);
        let folder = |number| self.folder.join(format!("{}_{number}", cause.name()));
        let joins = highest > known && !folder(highest).join(&self.name).exists();
        let number = if joins { highest } else { highest.max(known).saturating_add(1) };
        let (path, folder) = (folder(number).join(&self.name), folder(number));
        self.known[cause as usize] = number;
        let written = fs::create_dir_all(&folder).and_then(|()| save(&path, reason, snapshot));
        written.map_err(|error| (fs::remove_dir(&folder), error_at(&path, error)).1)?;

        let kept = &mut self.kept[cause as usize];
        kept.push(path.clone());
        let removed = (kept.len() > 1 + LATEST_KEPT).then(|| kept.remove(1)).filter(|old| fs::remove_file(old).is_ok());
        let _ = removed.as_deref().and_then(Path::parent).map(fs::remove_dir);
        Ok((path, removed))
    }
}

fn highest_numbers(folder: &Path) -> [u64; 3] {
    let names: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
    Cause::ALL.map(|cause| {
        let numbers = names.iter().filter_map(|name| name.to_str()?.strip_prefix(cause.name())?.strip_prefix('_'));
        numbers.filter_map(|number| number.parse().ok()).max().unwrap_or(0)
    })
}

/// The file gets its name only when it is whole.
fn save(path: &Path, reason: &str, Snapshot { capture, length, definitions, time, end }: Snapshot) -> io::Result<()> {
    let mut copy = tempfile::Builder::new().prefix("partial_").tempfile_in(path.parent().unwrap_or(path))?;
    if free_bytes(copy.as_file()) / 2 < length {
        return Err(io::Error::other("it would take over half the room that is left on the disk"));
    }
    let _ = capture.metadata().and_then(|metadata| copy.as_file().set_permissions(metadata.permissions()));
    if io::copy(&mut capture.take(length), copy.as_file_mut())? != length {
        return Err(io::Error::other("the capture was cut short"));
    }
    let mut last = with_stacks(Run::default(), &definitions).stacks.name_records();
    Warning { time }.encode([Warning::DUMP, reason].concat().as_bytes(), &mut last);
    last.extend(end);
    capture_file::resume(copy.path(), length, |_| {})?.append(&last)?;
    Ok(copy.persist(path).map(drop)?)
}
