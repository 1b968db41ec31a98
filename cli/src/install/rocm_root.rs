//! A folder laid out as ROCm is, with this profiler under rocprofv3's names.
//!
//! rocprof-compute resolves links and then looks around the result, so the program and the tool's library are copies.

use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{self, Path};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use rocprof_settings::SDK_TOOL_NAME;

use super::libraries::Library;
use crate::status::Status;

/// Tells a root of ours, which may be written again.
const MARK: &str = ".rocprof-rs-root";
/// A ROCm has at least one of these.
const SIGNS_OF_ROCM: [&str; 3] = [".info/version", "lib/libhsa-runtime64.so.1", "lib/librocprofiler-sdk.so"];
/// rocprof-compute adds its own definitions to these, and all of them add to the built-in ones.
const NO_DEFINITIONS: &str = "rocprofiler-sdk:\n  counters-schema-version: 1\n  counters: []\n";

pub fn link_as_rocprofv3(directory: &Path) -> Result<Status> {
    let root = path::absolute(directory)?;
    refuse_rocm(&root)?;
    let is_free = fs::read_dir(&root).map_or(!root.exists(), |mut entries| entries.next().is_none());
    ensure!(is_free || root.join(MARK).exists(), "{} is in use; name a new or empty folder", root.display());

    let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let tool = format!("lib/rocprofiler-sdk/{SDK_TOOL_NAME}");
    let mut files = vec![
        (MARK, Vec::new()),
        ("bin/rocprofv3", read(&env::current_exe()?)?),
        ("bin/rocprofv3_avail_module/avail.py", include_bytes!("avail.py").into()),
        ("share/rocprofiler-sdk/counter_defs.yaml", NO_DEFINITIONS.into()),
        (&tool, read(&Library::PROFILER.locate()?)?),
        ("lib/librocprof_rs_sdk.so", read(&Library::SDK_STAND_IN.locate()?)?),
    ];
    // Only `--simulate` needs it, and says so.
    files.extend(Library::SIMULATOR.locate().and_then(|it| read(&it)).map(|it| ("lib/librocprof_sim.so", it)));
    for (name, contents) in files {
        replace(&root.join(name), |path| {
            fs::write(path, &contents)?;
            fs::set_permissions(path, fs::Permissions::from_mode(if name == "bin/rocprofv3" { 0o755 } else { 0o644 }))
        })?;
    }
    for (name, target) in [
        ("lib/librocprof_rs.so", &tool["lib/".len()..]),
        ("lib/librocprofiler-sdk.so", "librocprof_rs_sdk.so"),
        // The library finds the program that writes its databases beside itself.
        ("lib/rocprofiler-sdk/rocprof-rs", "../../bin/rocprofv3"),
        ("lib/python3/site-packages/rocprofv3", "../../../bin/rocprofv3_avail_module"),
    ] {
        replace(&root.join(name), |path| symlink(target, path))?;
    }
    writeln!(io::stdout(), "{}", root.join("bin/rocprofv3").display())?;
    Ok(Status::SUCCESS)
}

/// By renaming, so that a running program keeps its old file and no link is written through.
fn replace(path: &Path, create: impl Fn(&Path) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    refuse_rocm(folder)?;
    let replaced = fs::create_dir_all(folder).and_then(|()| {
        let scratch = tempfile::tempdir_in(folder)?;
        let new = scratch.path().join("new");
        create(&new).and_then(|()| fs::rename(new, path))
    });
    replaced.with_context(|| format!("cannot create {}", path.display()))
}

/// Fails if `path`, which need not exist, is a ROCm or lies in one.
fn refuse_rocm(path: &Path) -> Result<()> {
    let is_rocm = |it: &&Path| !it.join(MARK).exists() && SIGNS_OF_ROCM.iter().any(|sign| it.join(sign).exists());
    let mut real = path::PathBuf::new();
    for part in path.components() {
        // A folder that is yet to be made is no link, so `..` after it undoes it.
        match part {
            path::Component::ParentDir => _ = real.pop(),
            name => real.push(name),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    // Distributions that put ROCm under /usr leave room there for other things.
    match real.ancestors().filter(|it| !["/", "/usr"].map(Path::new).contains(it)).find(is_rocm) {
        Some(rocm) => bail!("{} is a ROCm installation, and stays as it is; name a folder outside it", rocm.display()),
        None => Ok(()),
    }
}
