//! The folder and the names of one process's files.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rocprof_run::ProcessInfo;
use rocprof_settings::Settings;
use rocprof_settings::rocprofv3::PREFIX_VARIABLE;
use rocprof_text::terminal::error_at;

use crate::claim::{Claimant, claim};
use crate::placeholders;
use crate::sink::Sink;

/// Creates one process's files. A file of an earlier job is replaced; one of this job never is.
#[derive(Clone, Debug)]
pub struct Destination {
    directory: Option<PathBuf>,
    stem: Option<String>,
    claimant: Claimant,
    host: String,
    pid: u32,
    /// Names are rocprofv3's: `<stem>_<kind>`, and `<stem>_<pid>_<kind>` for a latecomer.
    is_prefixed: bool,
    /// Set once another process has had one of our plain names, so that a set of plain files has one author.
    is_latecomer: Arc<AtomicBool>,
}

impl Destination {
    pub fn new(settings: &Settings, process: &ProcessInfo) -> Self {
        let expand = |pattern: &[u8]| placeholders::expand(pattern, process);
        let output = &settings.output;
        let prefix = process.variables.iter().find_map(|entry| entry.strip_prefix(PREFIX_VARIABLE)?.strip_prefix('='));
        let prefix = prefix.filter(|_| settings.rocprofv3.is_some()).and_then(|prefix| prefix.rsplit_once('/'));
        let (directory, stem) = match prefix {
            Some((directory, stem)) => (Some(format!("{directory}/").into()), Some(stem.to_owned())),
            None => (
                output.directory.as_ref().map(|it| OsString::from_vec(expand(it.as_os_str().as_bytes())).into()),
                output.stem.as_ref().map(|it| String::from_utf8_lossy(&expand(it.as_bytes())).replace('/', "_")),
            ),
        };
        Self {
            directory,
            stem,
            is_prefixed: prefix.is_some(),
            claimant: Claimant {
                job: if settings.job.is_empty() { rocprof_settings::current_job() } else { settings.job.clone() },
                process: format!("{} {} {}", process.pid, process.started_wall, process.part),
                rebuilds: output.rebuilds,
            },
            host: placeholders::host(process),
            pid: process.pid,
            is_latecomer: Arc::new(AtomicBool::new(process.part > 0)),
        }
    }

    /// Whether the user gave a folder or a stem.
    pub fn is_named(&self) -> bool {
        self.directory.is_some() || self.stem.is_some()
    }

    /// Creates `<kind>_<N>.<extension>`, where N is the stem or else the pid.
    pub fn table(&self, kind: &str, extension: &str) -> io::Result<Sink> {
        self.table_file(kind, extension).map(|(file, path)| Sink::new(file, path))
    }

    /// As [`Self::table`], for a writer that does its own buffering.
    pub fn table_file(&self, kind: &str, extension: &str) -> io::Result<(File, PathBuf)> {
        if self.is_prefixed {
            return self.trace_file(kind, extension);
        }
        let label = self.stem().map_or_else(|| self.pid.to_string(), str::to_owned);
        self.create(&format!("{kind}_{label}"), extension)
    }

    /// Gives a file of this process new contents, all at once. The name stays ours while the result is open.
    pub fn replace(&self, path: &Path, contents: &[u8]) -> io::Result<File> {
        let next = path.with_file_name(format!(".{}.next", path.file_name().unwrap_or_default().display()));
        let claimed = claim(&next, &Claimant { rebuilds: true, ..self.claimant.clone() });
        let file = claimed.and_then(|file| file.ok_or_else(|| io::Error::other("another process writes it too")));
        let mut file = file.map_err(|error| error_at(&next, error))?;
        let replaced = file.write_all(contents).and_then(|()| fs::rename(&next, path));
        replaced.inspect_err(|_| _ = fs::remove_file(&next)).map(|()| file).map_err(|error| error_at(path, error))
    }

    /// Creates `[<stem>_]<pid>_<kind>.<extension>` or, as rocprofv3, `<prefix>_<kind>.<extension>`.
    pub fn trace(&self, kind: &str, extension: &str) -> io::Result<Sink> {
        self.trace_file(kind, extension).map(|(file, path)| Sink::new(file, path))
    }

    /// As [`Self::trace`], for a writer that does its own buffering.
    pub fn trace_file(&self, kind: &str, extension: &str) -> io::Result<(File, PathBuf)> {
        self.create(&self.trace_name(kind), extension)
    }

    pub fn trace_name(&self, kind: &str) -> String {
        if self.is_prefixed {
            return format!("{}_{kind}", self.stem().unwrap_or_default());
        }
        format!("{}{}_{kind}", self.stem().map(|stem| format!("{stem}_")).unwrap_or_default(), self.pid)
    }

    /// Creates the folder, whose path is empty if it is the current one.
    pub fn create_directory(&self) -> io::Result<PathBuf> {
        let directory = self.directory.clone().unwrap_or_default();
        fs::create_dir_all(&directory).map_err(|error| error_at(&directory, error))?;
        Ok(directory)
    }

    /// Creates `<table>/host=<host>/rank=<rank>` in the folder, which is how Hive spells a partition.
    pub fn create_partition(&self, table: &str, rank: u32) -> io::Result<PathBuf> {
        let folder = self.create_directory()?.join(format!("{table}/host={}/rank={rank}", self.host));
        fs::create_dir_all(&folder).map_err(|error| error_at(&folder, error))?;
        Ok(folder)
    }

    pub fn stem(&self) -> Option<&str> {
        self.stem.as_deref().filter(|stem| !stem.is_empty())
    }

    fn create(&self, name: &str, extension: &str) -> io::Result<(File, PathBuf)> {
        let directory = self.create_directory()?;
        let mut attempt = u32::from(self.is_latecomer.load(Relaxed));
        loop {
            let suffix = match attempt {
                0 => String::new(),
                1 if self.is_prefixed => format!("_{}", self.pid),
                1 => format!("_{}_{}", self.host, self.pid),
                _ => format!("_{}_{}_{attempt}", self.host, self.pid),
            };
            // Readers of rocprofv3's files look for them by how their names end.
            let (start, end) =
                name.split_at(if self.is_prefixed { self.stem().map_or(0, str::len) } else { name.len() });
            let path = directory.join(format!("{start}{suffix}{end}.{extension}"));
            if let Some(file) = claim(&path, &self.claimant).map_err(|error| error_at(&path, error))? {
                return Ok((file, path));
            }
            self.is_latecomer.store(true, Relaxed);
            attempt += 1;
        }
    }
}
