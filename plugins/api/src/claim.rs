//! Which process gets a file name.
//!
//! The processes of a job may run on different hosts and at different times, so the file itself records which job
//! wrote it, in an extended attribute. Creating that attribute is atomic, so exactly one process succeeds. Where
//! the file system has no such attributes, a small file in a hidden folder stands in.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use rustix::fs::{FlockOperation, XattrFlags};
use rustix::io::Errno;

const ATTRIBUTE_PREFIX: &str = "user.rocprof-rs.job.";
const MARKS_FOLDER: &str = ".rocprof-rs";

#[derive(Clone, Debug)]
pub struct Claimant {
    pub job: String,
    /// Tells the process from the others of its job.
    pub process: String,
    /// Whether it may replace what was written for the same process.
    pub rebuilds: bool,
}

/// Opens `path` as an empty file, unless the claimant's job has written it or a running process is using it.
pub fn claim(path: &Path, Claimant { job, process, rebuilds }: &Claimant) -> io::Result<Option<File>> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    if !file.metadata()?.is_file() {
        return Ok(Some(file));
    }
    // Some cluster file systems have no locks. The mark alone keeps the processes of one job apart.
    if rustix::fs::flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK) {
        return Ok(None);
    }
    let mark = format!("{:08x}", crc32fast::hash(job.as_bytes()));
    let owner = mark_by_attribute(&file, &mark, process).or_else(|_| mark_in_folder(path, &mark, process))?;
    let is_ours = owner.is_none_or(|owner| *rebuilds && owner == process.as_bytes());
    is_ours.then(|| file.set_len(0).map(|()| file)).transpose()
}

/// Returns the process that had marked the file already, if one had.
fn mark_by_attribute(file: &File, mark: &str, process: &str) -> Result<Option<Vec<u8>>, Errno> {
    let ours = format!("{ATTRIBUTE_PREFIX}{mark}");
    let mut names = [0_u8; 4096];
    match rustix::fs::fsetxattr(file, &ours, process.as_bytes(), XattrFlags::CREATE) {
        Err(Errno::EXIST) => {
            return rustix::fs::fgetxattr(file, &ours, &mut names).map(|end| Some(names[..end].into()));
        }
        marked => marked?,
    }
    let length = rustix::fs::flistxattr(file, &mut names).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0) {
        if name.starts_with(ATTRIBUTE_PREFIX.as_bytes()) && name != ours.as_bytes() {
            let _ = rustix::fs::fremovexattr(file, name);
        }
    }
    Ok(None)
}

fn mark_in_folder(path: &Path, mark: &str, process: &str) -> io::Result<Option<Vec<u8>>> {
    let folder = path.with_file_name(MARKS_FOLDER).join(path.file_name().unwrap_or_default());
    fs::create_dir_all(&folder)?;
    match File::create_new(folder.join(mark)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return fs::read(folder.join(mark)).map(Some),
        created => created?.write_all(process.as_bytes())?,
    }
    for entry in fs::read_dir(&folder)?.flatten().filter(|entry| entry.file_name() != mark) {
        let _ = fs::remove_file(entry.path());
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_attributes_each_job_still_gets_a_name_once() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("results_run.csv");
        let claims = ["a", "a", "b", "b"].map(|job| mark_in_folder(&path, job, "1").unwrap().is_none());
        assert_eq!(claims, [true, false, true, false]);
        assert_eq!(fs::read_dir(folder.path().join(".rocprof-rs/results_run.csv")).unwrap().count(), 1);
    }
}
