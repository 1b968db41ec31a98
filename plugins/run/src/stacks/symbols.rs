//! Turns addresses into functions, files and lines, by reading the program's files.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use addr2line::Loader;
use rocprof_records::Module;
use rocprof_text::demangled;

use super::frame::{StackFrame, file_name};

/// A program or library, which is opened when its first address is looked up.
pub struct Symbols {
    module: Module,
    path: PathBuf,
    pub library: Arc<str>,
    loader: Option<Option<Loader>>,
}

impl std::fmt::Debug for Symbols {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.library.fmt(f)
    }
}

impl Symbols {
    pub fn new(module: Module, path: PathBuf) -> Self {
        Self { module, library: path.to_string_lossy().into(), path, loader: None }
    }

    /// Whether it was needed and could not be read.
    pub fn is_unreadable(&self) -> bool {
        matches!(self.loader, Some(None))
    }

    /// The function at `address`, after those that are inlined into it there.
    pub fn frames(&mut self, address: u64) -> Vec<StackFrame> {
        let Self { module, path, library, loader } = self;
        let loader = &*loader.get_or_insert_with(|| {
            // Names from another build of the file would be wrong, and look right.
            let file = path.metadata().ok().filter(|file| file.is_file())?;
            ((file.len(), file.mtime() as u64) == (module.file_bytes, module.modified))
                .then(|| Loader::new(path).ok())?
        });
        let symbol = || match loader.as_ref().and_then(|loader| loader.find_symbol(address)) {
            Some(symbol) => demangle(symbol),
            None => format!("{}+{address:#x}", file_name(library)).into(),
        };
        let blank = StackFrame { library: library.clone(), ..StackFrame::default() };
        let mut named = Vec::new();
        let mut frames = loader.as_ref().and_then(|loader| loader.find_frames(address).ok());
        while let Some(Ok(Some(frame))) = frames.as_mut().map(|frames| frames.next()) {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let (file, line) = frame.location.map_or((None, None), |location| (location.file, location.line));
            let function = name.map_or_else(symbol, |name| demangle(&name));
            named.push(StackFrame { function, file: file.unwrap_or_default().into(), line, ..blank.clone() });
        }
        if named.is_empty() {
            named.push(StackFrame { function: symbol(), ..blank });
        }
        named
    }
}

fn demangle(symbol: &str) -> Arc<str> {
    demangled(symbol).map_or_else(|_| symbol.into(), Into::into)
}
