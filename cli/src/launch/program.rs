//! The program to run.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rustix::fs::{Access, access};

/// A program that exists, with its arguments.
#[derive(Clone)]
pub struct Program(Vec<OsString>);

impl Program {
    /// A single word with spaces that names no program is split, since Omniperf up to 6.2 passes one.
    pub fn new(words: &[OsString]) -> Result<Self> {
        let mut words = words.to_vec();
        if let [line] = &words[..]
            && !Path::new(line).exists()
            && find_on_path(line).is_none()
        {
            let parts = line.as_bytes().split(u8::is_ascii_whitespace).filter(|part| !part.is_empty());
            words = parts.map(|part| OsStr::from_bytes(part).to_owned()).collect();
        }
        let Some(name) = words.first() else { bail!("no program is given; see --help") };

        let (path, shown) = (Path::new(name), name.display());
        if name.as_bytes().contains(&b'/') {
            ensure!(path.exists(), "cannot run '{shown}': no such file");
            ensure!(is_executable(path), "cannot run '{shown}': not an executable file");
        } else if find_on_path(name).is_none() {
            ensure!(!path.is_file(), "cannot run '{shown}': not on PATH; write ./{shown} for the file here");
            bail!("cannot run '{shown}': not on PATH");
        }
        Ok(Self(words))
    }

    /// As typed, which is what it gets as `argv[0]`.
    pub fn name(&self) -> &OsStr {
        &self.0[0]
    }

    /// The words of the command that name an executable file, as paths.
    pub fn executables(&self) -> impl Iterator<Item = PathBuf> {
        self.0
            .iter()
            .filter_map(|word| find_on_path(word).or_else(|| Some(PathBuf::from(word)).filter(|it| is_executable(it))))
    }

    /// The name, then the arguments.
    pub fn words(&self) -> &[OsString] {
        &self.0
    }
}

fn find_on_path(name: &OsStr) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    env::split_paths(&folders).map(|folder| folder.join(name)).find(|file| is_executable(file))
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}
