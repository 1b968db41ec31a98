//! Finds the HSA runtime that a program brings with it, without running the program. Its GPUs and its aqlprofile, not
//! the system's, decide what can be counted.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::launch::Program;

const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";
const RUNTIME: &str = "libhsa-runtime64";

/// Any word of the command may be the real program, behind a launcher such as `mpirun`.
pub fn own_runtime(program: &Program) -> Option<PathBuf> {
    let executables: Vec<PathBuf> = program.executables().collect();
    let environments = executables.iter().filter_map(|file| file.ancestors().nth(2)).map(Path::to_owned);
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let in_wheels =
        || environments.chain(active).chain(env::home_dir().map(|home| home.join(".local"))).find_map(in_wheel);
    executables.iter().find_map(|file| linked(file)).or_else(in_wheels)
}

fn linked(executable: &Path) -> Option<PathBuf> {
    let listing = Command::new(LOADER).arg("--list").arg(std::path::absolute(executable).ok()?).output().ok()?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let (_, rest) = listing
        .lines()
        .filter(|line| line.trim_start().starts_with(RUNTIME))
        .find_map(|line| line.split_once(" => "))?;
    Some(rest.rsplit_once(" (")?.0.into())
}

/// Looks at `lib/python*/site-packages/*/lib`, where PyTorch's wheels and AMD's keep it.
fn in_wheel(environment: PathBuf) -> Option<PathBuf> {
    let inside = |folder: PathBuf, start: &'static str| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(start)).map(|entry| entry.path())
    };
    let packages =
        inside(environment.join("lib"), "python").flat_map(|python| inside(python.join("site-packages"), ""));
    packages.flat_map(|package| inside(package.join("lib"), RUNTIME)).min()
}
