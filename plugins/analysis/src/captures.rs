//! Finding, checking and loading captures.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rocprof_capture::{EXTENSION, Reader};
use rocprof_run::{Columns, ProcessInfo, Run};
use rocprof_text::terminal::error_at;

/// Where a run with counters puts its files. Later passes repeat the run, so they must not be added to it.
const FIRST_PASS: &str = "pmc_1";

/// The captures that the user means: files as they are, and those inside folders or their first pass. Each comes once.
pub fn find_captures(paths: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let mut captures = Vec::new();
    for path in paths {
        if !path.is_dir() {
            captures.push(path.clone());
            continue;
        }
        let mut inside = captures_in(path)?;
        if inside.is_empty() && path.join(FIRST_PASS).is_dir() {
            inside = captures_in(&path.join(FIRST_PASS))?;
        }
        if inside.is_empty() {
            let message = format!("{} holds no .{EXTENSION} file; make one with --plugin capture", path.display());
            return Err(io::Error::new(io::ErrorKind::NotFound, message));
        }
        captures.append(&mut inside);
    }
    let mut seen = HashSet::new();
    captures.retain(|capture| seen.insert(fs::canonicalize(capture).unwrap_or_else(|_| capture.clone())));
    Ok(captures)
}

fn captures_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(|error| error_at(folder, error))?;
    let mut inside = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    inside.retain(|file| file.extension().is_some_and(|extension| extension == EXTENSION));
    inside.sort();
    Ok(inside)
}

/// Reads a whole capture, so that damage shows before any output is replaced. Returns what its first record says.
pub fn check(path: &Path) -> io::Result<ProcessInfo> {
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return Err(error_at(path, "not a regular file, and it must be read twice"));
    }
    let mut reader = Reader::open(path)?;
    let process = ProcessInfo::of(reader.next_records()?.unwrap_or_default());
    while reader.next_records()?.is_some() {}
    Ok(process)
}

/// What a capture's first record says.
pub fn introduction(path: &Path) -> io::Result<ProcessInfo> {
    Ok(ProcessInfo::of(Reader::open(path)?.next_records()?.unwrap_or_default()))
}

pub fn load(path: &Path, columns: Columns) -> io::Result<Run> {
    rocprof_collector::replay(path, columns, |_| Vec::new()).map(|outcome| outcome.run)
}
