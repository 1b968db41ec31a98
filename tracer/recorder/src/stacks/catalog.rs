//! Defines each module, Python frame and stack once.

use std::hash::{BuildHasher, Hash};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use foldhash::quality::FixedState;
use rocprof_records::{CallStack, FrameName, Module, PYTHON_MODULE};
use rustc_hash::FxHashMap;

use super::walk::Frame;
use crate::library::LoadedFile;
use crate::publisher::Publisher;

/// Each maps a hash of the content to an id.
#[derive(Default)]
pub struct Catalog {
    modules: FxHashMap<u64, u64>,
    python_frames: FxHashMap<u64, u64>,
    stacks: FxHashMap<u64, u64>,
}

/// A loaded file, and its id once it has been on a stack.
pub struct File {
    pub loaded: LoadedFile,
    pub module: Option<u64>,
}

impl File {
    pub fn path(&self) -> PathBuf {
        let path = &self.loaded.path;
        let found = if path == Path::new("") { std::env::current_exe() } else { path.canonicalize() };
        found.unwrap_or_else(|_| path.clone())
    }
}

impl Catalog {
    pub fn stack(&mut self, frames: &[Frame<'_>], files: &mut [File], publisher: &Publisher) -> u32 {
        let locate = |frame: &Frame<'_>| match *frame {
            Frame::Python(frame) => {
                let (function, file, line) = frame.name();
                let id = id_of(&mut self.python_frames, (&function, &file, line), |address| {
                    let name = FrameName { module: PYTHON_MODULE, address, line, depth: 0 };
                    publisher.define(&name, format!("{function}\0{file}").as_bytes());
                });
                [PYTHON_MODULE, id]
            }
            Frame::Native(address) => {
                // A return address may be on the line after its call, or even in the next function.
                let call = address - 1;
                match files.iter_mut().find(|file| file.loaded.addresses.contains(&call)) {
                    Some(file) => [self.module(file, publisher), call.wrapping_sub(file.loaded.bias) as u64],
                    None => [0, call as u64],
                }
            }
        };
        let located: Vec<[u64; 2]> = frames.iter().map(locate).collect();
        id_of(&mut self.stacks, &located, |id| publisher.define(&CallStack { id }, bytemuck::cast_slice(&located)))
            as u32
    }

    fn module(&mut self, file: &mut File, publisher: &Publisher) -> u64 {
        let id = file.module.unwrap_or_else(|| {
            let path = file.path();
            let (file_bytes, modified) = path.metadata().map_or((0, 0), |it| (it.len(), it.mtime() as u64));
            id_of(&mut self.modules, (&path, file_bytes, modified), |id| {
                publisher.define(&Module { id, file_bytes, modified }, path.as_os_str().as_bytes());
            })
        });
        *file.module.insert(id)
    }
}

fn id_of(ids: &mut FxHashMap<u64, u64>, content: impl Hash, define: impl FnOnce(u64)) -> u64 {
    let next = ids.len() as u64 + 1;
    *ids.entry(FixedState::default().hash_one(content)).or_insert_with(|| {
        define(next);
        next
    })
}
