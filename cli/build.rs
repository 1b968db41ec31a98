//! Embeds the preloaded libraries in a release build, because `cargo install` copies nothing but the program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// Each library's package and file.
const LIBRARIES: [(&str, &str); 3] = [
    ("rocprof-tool-lib", "librocprof_rs.so"),
    ("rocprof-sim", "librocprof_sim.so"),
    ("rocprof-sdk-stand-in", "librocprof_rs_sdk.so"),
];

/// Set to 0 by packagers, who install the libraries as files.
const EMBED_VARIABLE: &str = "ROCPROF_RS_EMBED";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed={EMBED_VARIABLE}");
    let out = PathBuf::from(variable("OUT_DIR"));
    if variable("PROFILE") != "release" || env::var(EMBED_VARIABLE).is_ok_and(|embed| embed == "0") {
        return LIBRARIES.iter().try_for_each(|(_, file)| fs::write(out.join(file), []));
    }
    for source in ["Cargo.toml", "Cargo.lock", "plugins", "simulator", "tool-lib", "tracer"] {
        println!("cargo::rerun-if-changed=../{source}");
    }
    let built = build_libraries(&out)?;
    LIBRARIES.iter().try_for_each(|(_, file)| fs::copy(built.join(file), out.join(file)).map(drop))
}

/// Returns the folder that holds them.
fn build_libraries(out: &Path) -> io::Result<PathBuf> {
    // The outer build has locked its own folder. This one is beside it, and so outlives a change of `OUT_DIR`.
    let target_dir = out.ancestors().nth(3).unwrap_or(out).join("embedded");
    reserve_for_this_checkout(&target_dir)?;
    // Passing `--target` only if the outer build had it keeps the two alike, for compiler caches.
    let target =
        Some(variable("TARGET")).filter(|target| out.ancestors().nth(4).is_some_and(|up| up.ends_with(target)));
    let status = Command::new(variable("CARGO"))
        .args(["build", "--release", "--locked", "--lib", "--target-dir"])
        .arg(&target_dir)
        .args(target.iter().flat_map(|target| ["--target", target]))
        .args(LIBRARIES.iter().flat_map(|(package, _)| ["--package", package]))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err(io::Error::other("building the preloaded libraries failed"));
    }
    Ok(target_dir.join(target.unwrap_or_default()).join("release"))
}

/// Cargo takes sources under its home for unchanging, so it would reuse what `cargo install --git` built from
/// another revision.
fn reserve_for_this_checkout(target_dir: &Path) -> io::Result<()> {
    let (mark, checkout) = (target_dir.join("checkout"), variable("CARGO_MANIFEST_DIR"));
    if target_dir.exists() && fs::read_to_string(&mark).unwrap_or_default() != checkout {
        fs::remove_dir_all(target_dir)?;
    }
    fs::create_dir_all(target_dir)?;
    fs::write(mark, checkout)
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
