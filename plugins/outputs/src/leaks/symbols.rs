//! Turns recorded call stacks into functions, files and lines, by reading the program's files.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use rocprof_records::Module;
use rocprof_run::Memory;
use rocprof_text::{basename, demangled, terminal};
use rustc_hash::FxHashMap;

/// HIP's headers wrap these in templates, which are compiled into the program but are not its code.
const HEADER_WRAPPERS: [&str; 9] = [
    "hipExtMallocWithFlags",
    "hipHostAlloc",
    "hipHostMalloc",
    "hipMalloc",
    "hipMallocAsync",
    "hipMallocFromPoolAsync",
    "hipMallocHost",
    "hipMallocManaged",
    "hipMallocPitch",
];

/// A place in the program. Without debug information it has only a function, or only `file+address`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub function: String,
    pub file: String,
    pub line: Option<u32>,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.function)?;
        self.line.map_or(Ok(()), |line| write!(f, " at {}:{line}", self.file))
    }
}

#[derive(Default)]
pub struct Symbols {
    /// By stack.
    resolved: FxHashMap<u64, Vec<Site>>,
    unreadable: Vec<PathBuf>,
}

impl Symbols {
    /// Looks up the stacks of what is still held, opening each file once.
    pub fn of_held(memory: &Memory) -> Self {
        let (mut symbols, mut loaders) = (Self::default(), FxHashMap::default());
        for id in memory.held.values().map(|leak| leak.stack) {
            symbols.resolved.entry(id).or_insert_with(|| {
                let frames = memory.stacks.get(&id).into_iter().flatten();
                let sites = frames.flat_map(|&[module_id, address]| {
                    let Some((module, path)) = memory.modules.get(&module_id) else {
                        return vec![Site { function: format!("{address:#x}"), ..Site::default() }];
                    };
                    let loader = loaders.entry(module_id).or_insert_with(|| {
                        let loader = open(module, path);
                        symbols.unreadable.extend(loader.is_none().then(|| path.clone()));
                        loader
                    });
                    sites(loader.as_ref(), path, address)
                });
                sites.skip_while(|site| HEADER_WRAPPERS.contains(&basename(&site.function))).collect()
            });
        }
        symbols
    }

    /// A resolved stack, innermost first, with inlined functions as frames of their own.
    pub fn stack(&self, id: u64) -> &[Site] {
        self.resolved.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.unreadable.iter().map(|path| {
            let path = terminal::escape(&path.to_string_lossy());
            format!("{path} is missing or has changed since the run, so leaks show addresses in it and not functions")
        })
    }
}

/// Names from another build of the file would be wrong, and look right.
fn open(module: &Module, path: &Path) -> Option<Loader> {
    let file = path.metadata().ok().filter(|file| file.is_file())?;
    ((file.len(), file.mtime() as u64) == (module.file_bytes, module.modified)).then(|| Loader::new(path).ok())?
}

fn sites(loader: Option<&Loader>, path: &Path, address: u64) -> Vec<Site> {
    let symbol = || match loader.and_then(|loader| loader.find_symbol(address)) {
        Some(symbol) => demangle(symbol),
        None => format!("{}+{address:#x}", path.file_name().unwrap_or_default().display()),
    };
    let mut sites = Vec::new();
    let mut frames = loader.and_then(|loader| loader.find_frames(address).ok());
    while let Some(Ok(Some(frame))) = frames.as_mut().map(|frames| frames.next()) {
        let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
        let (file, line) = frame.location.map_or((None, None), |location| (location.file, location.line));
        let function = name.map_or_else(symbol, |name| demangle(&name));
        sites.push(Site { function, file: file.unwrap_or_default().to_owned(), line });
    }
    if sites.is_empty() {
        sites.push(Site { function: symbol(), ..Site::default() });
    }
    sites
}

fn demangle(symbol: &str) -> String {
    demangled(symbol).unwrap_or_else(|_| symbol.to_owned())
}
