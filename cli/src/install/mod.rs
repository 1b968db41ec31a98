//! What an installation consists of: the libraries, completions, the manual page, and the names of AMD's tools.

mod libraries;
mod rocm_root;

use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{self, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use clap::Command;

pub use libraries::Library;
pub use rocm_root::link_as_rocprofv3;

use crate::status::Status;

pub fn print_completions(shell: clap_complete::Shell, mut command: Command) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "rocprof-rs", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Status::SUCCESS)
}

pub fn print_man_page(command: Command) -> Result<Status> {
    clap_mangen::Man::new(command).render(&mut io::stdout())?;
    Ok(Status::SUCCESS)
}

/// Omniperf accepts only a profiler whose name ends in `rocprofv2`. Another file of that name is never replaced.
pub fn link_as_rocprofv2(directory: Option<PathBuf>) -> Result<Status> {
    let program = env::current_exe()?;
    let directory = directory.unwrap_or_else(|| program.with_file_name(""));
    fs::create_dir_all(&directory).with_context(|| format!("cannot create {}", directory.display()))?;
    let link = path::absolute(directory)?.join("rocprofv2");
    if !fs::canonicalize(&link).is_ok_and(|target| target == program) {
        symlink(&program, &link).with_context(|| format!("cannot create {}", link.display()))?;
    }
    writeln!(io::stdout(), "{}", link.display())?;
    Ok(Status::SUCCESS)
}
