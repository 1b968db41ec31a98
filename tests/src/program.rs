//! Builds test programs. They are kept in the user's cache by content, since each takes seconds to compile.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Release, source};

pub struct Program {
    source: PathBuf,
    compile: Vec<String>,
    link: Vec<String>,
}

/// `tests/programs/<name>.hip`, built for the release under test.
pub fn hip(name: &str) -> PathBuf {
    Program::new(&format!("tests/programs/{name}.hip")).build()
}

impl Program {
    /// A `.hip` file goes through `hipcc`, for gfx90a and on ROCm 7.2 for gfx942 too. Any other goes through
    /// `g++`, and is linked with no ROCm library unless [`Self::link`] names one.
    pub fn new(path: &str) -> Self {
        Self { source: source(path), compile: Vec::new(), link: Vec::new() }
    }

    pub fn compile<S: AsRef<str>>(mut self, flags: impl IntoIterator<Item = S>) -> Self {
        self.compile.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }

    pub fn link<S: AsRef<str>>(mut self, flags: impl IntoIterator<Item = S>) -> Self {
        self.link.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }

    pub fn build(&self) -> PathBuf {
        let release = Release::current();
        // ROCm 6.3 comes without a compiler, and runs the system compiler's objects.
        let compiler = if release == Release::Rocm63 { Release::System } else { release };
        let is_hip = self.source.extension().is_some_and(|extension| extension == "hip");
        let driver = if is_hip { "hipcc" } else { "g++" };
        let targets: &[&str] = match (is_hip, release) {
            (false, _) => &[],
            (true, Release::Rocm72) => &["--offload-arch=gfx90a", "--offload-arch=gfx942"],
            (true, _) => &["--offload-arch=gfx90a"],
        };
        let object = cached("object.o", (compiler, text_with_includes(&self.source), &self.compile), |output| {
            let mut command = compiler.command(driver);
            command.args(targets).args(["-std=c++17", "-O2", "-fPIC", "-c"]).args(&self.compile).arg(&self.source);
            succeed(command.arg("-o").arg(output));
        });
        cached(&self.source.file_stem().unwrap().to_string_lossy(), (release, &object, &self.link), |output| {
            let mut command = compiler.command(if release == Release::Rocm63 { "g++" } else { driver });
            command.arg(&object).arg("-pthread");
            if release == Release::Rocm63 {
                let libraries = release.root().join("lib");
                command.arg("-L").arg(&libraries).args(["-Xlinker", "-rpath", "-Xlinker"]).arg(&libraries);
                command.args(is_hip.then_some("-lamdhip64"));
            } else {
                command.args(targets);
            }
            succeed(command.args(&self.link).arg("-o").arg(output));
        })
    }
}

/// The file `name` for `key`, which `make` writes unless it is there already.
pub fn cached(name: &str, key: impl Hash, make: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let cache =
        std::env::var_os("XDG_CACHE_HOME").map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let folder = cache.join(format!("rocprof-rs/test-programs/{:016x}", hasher.finish()));
    fs::create_dir_all(&folder).unwrap();
    let lock = File::open(&folder).unwrap();
    lock.lock().unwrap();
    let (path, partial) = (folder.join(name), folder.join(format!("partial-{name}")));
    if !path.exists() {
        make(&partial);
        fs::rename(partial, &path).unwrap();
    }
    path
}

fn text_with_includes(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let included = text.lines().filter_map(|line| line.strip_prefix("#include \"")?.split('"').next());
    let included = included.map(|name| path.with_file_name(name)).filter(|path| path.exists());
    included.map(|path| text_with_includes(&path)).collect::<String>() + &text
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; run scripts/setup"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}
