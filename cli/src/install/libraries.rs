//! Finds the libraries that are preloaded into the program.
//!
//! They lie beside the program in a build tree and in `../lib` in a tarball. `cargo install` copies only the
//! program, so a release build also carries them inside, and unpacks them into a folder private to the user.

use std::borrow::Cow;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, iter};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::geteuid;

/// Overrides the search.
const FOLDER_VARIABLE: &str = "ROCPROF_RS_LIBRARY_DIR";

pub struct Library {
    name: &'static str,
    /// Empty unless `build.rs` embedded it.
    embedded: &'static [u8],
}

impl Library {
    pub const PROFILER: Self = Self {
        name: rocprof_settings::LIBRARY_NAME,
        embedded: include_bytes!(concat!(env!("OUT_DIR"), "/librocprof_rs.so")),
    };
    pub const SIMULATOR: Self =
        Self { name: "librocprof_sim.so", embedded: include_bytes!(concat!(env!("OUT_DIR"), "/librocprof_sim.so")) };
    pub const SDK_STAND_IN: Self = Self {
        name: "librocprof_rs_sdk.so",
        embedded: include_bytes!(concat!(env!("OUT_DIR"), "/librocprof_rs_sdk.so")),
    };

    /// An absolute path that `LD_PRELOAD` can hold.
    pub fn locate(&self) -> Result<PathBuf> {
        let contents = match self.installed()? {
            Some(path) if can_be_preloaded(&path) => return Ok(path),
            Some(path) => Cow::Owned(fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?),
            None if !self.embedded.is_empty() => Cow::Borrowed(self.embedded),
            None => bail!("{} is not beside this program; `cargo build --workspace` builds it", self.name),
        };
        let mut failures = Vec::new();
        for cache in cache_folders() {
            match unpack(&cache, self.name, &contents) {
                Ok(path) => return Ok(path),
                Err(error) => failures.push(format!("{}: {error:#}", cache.display())),
            }
        }
        bail!("cannot unpack {} ({}); set XDG_CACHE_HOME to a folder of yours", self.name, failures.join("; "))
    }

    fn installed(&self) -> Result<Option<PathBuf>> {
        if let Some(folder) = env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
            let path = std::path::absolute(folder)?.join(self.name);
            ensure!(path.is_file(), "{FOLDER_VARIABLE}: there is no {}", path.display());
            return Ok(Some(path));
        }
        let program = env::current_exe()?;
        let in_lib = program.ancestors().nth(2).map(|prefix| prefix.join("lib").join(self.name));
        Ok(iter::once(program.with_file_name(self.name)).chain(in_lib).find(|path| path.is_file()))
    }
}

/// The loader splits `LD_PRELOAD` at spaces and colons, and expands `$`.
fn can_be_preloaded(path: &Path) -> bool {
    !path.as_os_str().as_encoded_bytes().iter().any(|byte| b" :$".contains(byte))
}

/// The home folder comes first, because a cluster's other nodes see it too.
fn cache_folders() -> impl Iterator<Item = PathBuf> {
    let caches = [env::var_os("XDG_CACHE_HOME").map(PathBuf::from), env::home_dir().map(|home| home.join(".cache"))];
    let temporary = env::temp_dir().join(format!("rocprof-rs-{}", geteuid().as_raw()));
    let caches = caches.into_iter().flatten().map(|cache| cache.join("rocprof-rs/libraries"));
    caches.chain([temporary]).filter(|folder| folder.is_absolute())
}

/// Each version gets a folder of its own and appears there atomically, so any number of ranks may race.
fn unpack(cache: &Path, name: &str, contents: &[u8]) -> Result<PathBuf> {
    ensure!(can_be_preloaded(cache), "LD_PRELOAD cannot hold a space, colon or dollar sign");
    let mut private = DirBuilder::new();
    private.recursive(true).mode(0o700).create(cache)?;
    let found = fs::symlink_metadata(cache)?;
    ensure!(found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 == 0, "not private to you");
    ensure!(!statvfs(cache)?.f_flag.contains(StatVfsMountFlags::NOEXEC), "mounted noexec");

    let mut hasher = DefaultHasher::new();
    hasher.write(contents);
    let folder = cache.join(format!("{:016x}", hasher.finish()));
    let path = folder.join(name);
    if !fs::read(&path).is_ok_and(|found| found == contents) {
        private.create(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(contents)?;
        file.persist(&path)?;
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn an_unpacked_library_is_private_and_is_repaired() {
        let home = tempfile::tempdir().unwrap();
        let cache = home.path().join("cache");
        let path = unpack(&cache, "lib.so", b"one").unwrap();
        assert_eq!([&cache, &path].map(|path| fs::metadata(path).unwrap().mode() & 0o777), [0o700, 0o600]);
        assert_ne!(unpack(&cache, "lib.so", b"two").unwrap(), path);

        fs::write(&path, "on").unwrap();
        assert_eq!(fs::read(unpack(&cache, "lib.so", b"one").unwrap()).unwrap(), b"one");
    }

    #[test]
    fn a_folder_that_others_could_fill_is_refused() {
        let home = tempfile::tempdir().unwrap();
        let (open, link) = (home.path().join("open"), home.path().join("link"));
        fs::create_dir(&open).unwrap();
        fs::set_permissions(&open, fs::Permissions::from_mode(0o777)).unwrap();
        symlink(home.path(), &link).unwrap();
        for cache in [open, link] {
            assert_eq!(unpack(&cache, "lib.so", b"one").unwrap_err().to_string(), "not private to you");
        }
    }
}
