//! Starts the program as if the user's shell had: same arguments, signals and streams, plus our libraries.

mod program;
mod supervisor;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use rocprof_records::Traced;
use rocprof_settings::{SETTINGS_VARIABLE, Settings};
use tempfile::TempDir;

pub use program::Program;
pub use supervisor::Supervisor;

use crate::install::Library;

/// Linux refuses a variable of 128 KiB.
const MAX_SETTINGS_BYTES: usize = 120 << 10;

/// What is added to the environment of a process that uses the GPU.
pub struct Preloads {
    /// The simulator's library and model.
    simulator: Option<(PathBuf, String)>,
    /// Holds links by which the loader finds libraries that are installed under other names.
    links: OnceLock<TempDir>,
    /// The program that they are for, once it is known.
    pub program: Option<Program>,
}

impl Preloads {
    pub fn locate(simulated_model: Option<&str>) -> Result<Self> {
        let simulator = simulated_model.map(|model| anyhow::Ok((Library::SIMULATOR.locate()?, model.to_owned())));
        Ok(Self { simulator: simulator.transpose()?, links: OnceLock::new(), program: None })
    }

    pub fn link_library(&self, name: &str, library: &Path) -> Result<()> {
        let folder = tempfile::Builder::new().prefix("rocprof-rs-libraries-").tempdir()?;
        Ok(std::os::unix::fs::symlink(library, self.links.get_or_init(|| folder).path().join(name))?)
    }

    /// A command that sees the same GPUs as the program will, and is not profiled.
    pub fn unprofiled(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        if let Some(links) = self.links.get() {
            let folders =
                env::var_os("LD_LIBRARY_PATH").filter(|it| !it.is_empty()).into_iter().chain([links.path().into()]);
            command.env("LD_LIBRARY_PATH", folders.collect::<Vec<_>>().join(OsStr::new(":")));
        }
        if let Some((library, model)) = &self.simulator {
            command.env("ROCPROF_SIM_MODEL", model);
            preload(&mut command, library.as_ref());
        }
        command
    }

    pub fn profiled(&self, program: &Program, settings: &Settings) -> Result<Command> {
        let encoded = settings.encode().context("cannot hand the settings to the program")?;
        ensure!(encoded.len() <= MAX_SETTINGS_BYTES, "filters and counters exceed {} KiB", MAX_SETTINGS_BYTES >> 10);
        let mut command = self.unprofiled(program.name());
        command.args(&program.words()[1..]).env(SETTINGS_VARIABLE, encoded);
        // GCC's AddressSanitizer refuses to start behind a preloaded library. Ours replaces no allocator, and the
        // user's own options come later, so they win.
        let options = env::var_os("ASAN_OPTIONS").unwrap_or_default();
        command.env("ASAN_OPTIONS", ["verify_asan_link_order=0".as_ref(), &*options].join(OsStr::new(":")));
        let library = Library::PROFILER.locate()?;
        // Our constructor sets these too, but another library's may start CUDA before it runs.
        let wants_markers = settings.trace.has(Traced::MARKERS | Traced::GRAPHS) || settings.kernel_rename;
        for (name, is_wanted) in [("CUDA_INJECTION64_PATH", true), ("NVTX_INJECTION64_PATH", wants_markers)] {
            if is_wanted && env::var_os(name).is_none_or(|value| value.is_empty()) {
                command.env(name, &library);
            }
        }
        preload(&mut command, library.as_ref());
        if let Some(first) = settings.rocprofv3.as_ref().map(|it| it.preloads.join(":")).filter(|it| !it.is_empty()) {
            command.env("LD_PRELOAD", [first.into(), preloaded(&command)].join(OsStr::new(":")));
        }
        Ok(command)
    }
}

fn preloaded(command: &Command) -> OsString {
    let ours =
        command.get_envs().find(|(name, _)| *name == "LD_PRELOAD").and_then(|(_, list)| list.map(OsString::from));
    ours.or_else(|| env::var_os("LD_PRELOAD")).unwrap_or_default()
}

/// Ours go last, since sanitizers and allocators insist on coming first.
fn preload(command: &mut Command, library: &OsStr) {
    let mut list = preloaded(command);
    if !list.is_empty() {
        list.push(":");
    }
    list.push(library);
    command.env("LD_PRELOAD", list);
}
