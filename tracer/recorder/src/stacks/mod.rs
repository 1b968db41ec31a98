//! Who made a call. A stack is recorded once, as addresses within files, and is named outside the program.
//!
//! A stack that was seen before costs one look-up and one step for each frame, under a shared lock, and allocates
//! nothing. The loader is never called under that lock, since a library's constructor may call the GPU's runtime.

mod catalog;
mod loader;
mod python;
mod python_layout;
mod unwind;
mod walk;

use std::hash::{BuildHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, RwLock};

use catalog::{Catalog, File};
use foldhash::quality::FixedState;
use loader::Changes;
use python::Interpreter;
use rocprof_records::now;
use rustc_hash::FxHashMap;
use unwind::{Registers, Rule};
use walk::{Role, Site, walk};

use crate::guest::{read, write};
use crate::library::Library;
use crate::publisher::Publisher;

/// Past this many different stacks, new ones are cut to [`FEW_FRAMES`], which bounds our memory.
const MAX_STACKS: usize = 1 << 17;
const FEW_FRAMES: usize = 4;
/// Less time than it takes to unload a library and load another at its address, in nanoseconds.
const LOADER_INTERVAL: u64 = 20_000;
const RUNTIMES: [&str; 5] = ["libamdhip64", "libhsa-runtime64", "libcuda.so", "libcudart", "libcupti"];

/// Whether this function of HIP, CUDA or CUDA's driver launches, copies, fills, allocates, waits or loads code.
pub fn gets_stack(function: &str) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| function.contains(word));
    let is_work =
        has_any(&["Launch", "Memcpy", "Memset", "Prefetch", "Synchronize", "StreamWait", "ModuleLoad", "LibraryLoad"]);
    let is_memory = has_any(&[
        "Malloc",
        "Alloc",
        "Free",
        "HostRegister",
        "HostUnregister",
        "MemCreate",
        "MemRelease",
        "MemMap",
        "MemUnmap",
    ]);
    (is_work || is_memory) && !has_any(&["Node", "Allocation"])
}

#[derive(Default)]
pub struct Stacks {
    known: RwLock<Known>,
    python: OnceLock<Result<Interpreter, String>>,
    /// When the loader was last asked, and how many files it had unloaded.
    asked: AtomicU64,
    unloads: AtomicU64,
}

#[derive(Default)]
struct Known {
    /// By return address.
    sites: FxHashMap<usize, Site>,
    /// By a hash of the frames as they are in memory.
    ids: FxHashMap<u64, u32>,
    files: Vec<File>,
    changes: Changes,
    catalog: Catalog,
}

impl Stacks {
    /// Looks for an interpreter in the program and its global libraries.
    pub fn prepare(&self) {
        self.look_for_python(Library::open(Path::new("")));
    }

    /// The id of the calling thread's stack, from where it called the GPU's runtime.
    #[inline(never)]
    pub fn current(&self, publisher: &Publisher, warn: impl Fn(&str)) -> u32 {
        let registers = Registers::here();
        self.find(registers).unwrap_or_else(|| self.add(registers, publisher, &warn))
    }

    #[inline]
    fn find(&self, registers: Registers) -> Option<u32> {
        let time = now();
        if time.abs_diff(self.asked.load(Relaxed)) > LOADER_INTERVAL {
            (loader::changes().unloads == self.unloads.load(Relaxed)).then(|| self.asked.store(time, Relaxed))?;
        }
        let (known, mut hasher) = (read(&self.known), FixedState::default().build_hasher());
        walk(registers, self.interpreter(), |address| known.sites.get(&address).copied(), |it| it.hash(&mut hasher))?;
        known.ids.get(&hasher.finish()).copied()
    }

    #[cold]
    fn add(&self, registers: Registers, publisher: &Publisher, warn: &dyn Fn(&str)) -> u32 {
        self.follow_loader();
        if let Some(Err(which)) = self.python.get() {
            warn(&format!("stacks have no Python frames: {which} is not a default build of CPython 3.10 to 3.14"));
        }
        let mut known = write(&self.known);
        let (Known { sites, ids, files, catalog, .. }, mut frames) = (&mut *known, Vec::new());
        let site_at = |address| Some(*sites.entry(address).or_insert_with(|| site(files, address - 1)));
        walk(registers, self.interpreter(), site_at, |frame| frames.push(frame));
        if ids.len() >= MAX_STACKS {
            let id = catalog.stack(&frames[..frames.len().min(FEW_FRAMES)], files, publisher);
            drop(known);
            warn(&format!(
                "past {MAX_STACKS} different stacks, new ones keep only their {FEW_FRAMES} innermost frames"
            ));
            return id;
        }
        let mut hasher = FixedState::default().build_hasher();
        frames.iter().for_each(|frame| frame.hash(&mut hasher));
        *ids.entry(hasher.finish()).or_insert_with(|| catalog.stack(&frames, files, publisher))
    }

    /// Brings the list of files up to date. Once one is gone, no address can be trusted to mean what it did.
    fn follow_loader(&self) {
        let changes = loader::changes();
        if changes == read(&self.known).changes {
            return;
        }
        let files: Vec<_> = loader::files().into_iter().map(|loaded| File { loaded, module: None }).collect();
        if self.python.get().is_none() && files.iter().any(|file| is_named(&file.loaded.path, &["libpython3"])) {
            self.look_for_python(Library::find_loaded("libpython3"));
        }
        let known = &mut *write(&self.known);
        if changes > known.changes {
            if changes.unloads != known.changes.unloads {
                known.sites.clear();
                known.ids.clear();
            }
            (known.files, known.changes) = (files, changes);
            self.unloads.store(changes.unloads, Relaxed);
        }
    }

    fn look_for_python(&self, library: Option<Library>) {
        library.as_ref().and_then(Interpreter::find).map(|found| self.python.set(found));
    }

    #[inline]
    fn interpreter(&self) -> Option<&Interpreter> {
        self.python.get()?.as_ref().ok()
    }
}

fn site(files: &[File], call: usize) -> Site {
    let file = files.iter().find(|file| file.loaded.addresses.contains(&call));
    let is_ours = |file: &File| file.loaded.addresses.contains(&(site as fn(_, _) -> _ as usize));
    let role = match file {
        Some(file) if is_ours(file) || is_named(&file.loaded.path, &RUNTIMES) => Role::Runtime,
        Some(file) if is_interpreter(&file.loaded.path) => Role::Interpreter,
        Some(file) if file.loaded.path == Path::new("") && is_interpreter(&file.path()) => Role::Interpreter,
        _ => Role::Program,
    };
    Site { rule: Rule::find(file.map(|file| &file.loaded), call), role }
}

/// A program that merely embeds Python keeps its frames.
fn is_interpreter(path: &Path) -> bool {
    path.ends_with("python") || is_named(path, &["python3", "libpython3"])
}

fn is_named(path: &Path, beginnings: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    beginnings.iter().any(|beginning| name.starts_with(beginning.as_bytes()))
}
