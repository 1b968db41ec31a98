//! Who made a call. A stack is recorded once, as addresses within files; names are looked up only for leaks.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Mutex;

use rocprof_recorder::Recorder;
use rocprof_recorder::guest::lock;
use rocprof_recorder::library::{Library, LoadedFile, loaded_files};
use rocprof_records::{CallStack, Module};
use rustc_hash::FxHashMap;

const MAX_FRAMES: usize = 16;
/// Room for our own frames and HIP's, which come first.
const INNER_FRAMES: usize = 16;
/// Past this many different stacks, new ones are cut to [`FEW_FRAMES`], which bounds our memory.
const MAX_STACKS: usize = 1 << 16;
const FEW_FRAMES: usize = 2;

pub struct Stacks {
    /// Our library and HIP.
    inner: Vec<Range<usize>>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    stacks: FxHashMap<Box<[usize]>, u64>,
    modules: FxHashMap<PathBuf, u64>,
}

impl Stacks {
    pub fn new(hip: &Library) -> Self {
        let ours = Self::new as fn(_) -> _ as usize;
        let inner = loaded_files().into_iter().filter(|file| file.path == hip.path || file.addresses.contains(&ours));
        Self { inner: inner.map(|file| file.addresses).collect(), known: Mutex::default() }
    }

    /// The id of the calling thread's stack, outside HIP.
    pub fn current(&self, recorder: &Recorder) -> u64 {
        let mut frames = [0_usize; INNER_FRAMES + MAX_FRAMES];
        // SAFETY: the array is as long as we say.
        let depth = unsafe { libc::backtrace(frames.as_mut_ptr().cast(), frames.len() as c_int) } as usize;
        let is_inner = |frame: &&usize| self.inner.iter().any(|file| file.contains(frame));
        let frames = &frames[frames.iter().take_while(is_inner).count()..depth];
        let cut = |most: usize| &frames[..frames.len().min(most)];
        let known = lock(&self.known);
        let is_full = known.stacks.len() >= MAX_STACKS && !known.stacks.contains_key(cut(MAX_FRAMES));
        let frames = cut(if is_full { FEW_FRAMES } else { MAX_FRAMES });
        if let Some(&id) = known.stacks.get(frames) {
            return id;
        }
        // The loader's lock must not be taken under ours: a library's constructor may allocate.
        drop(known);
        let files = loaded_files();
        lock(&self.known).define(recorder, frames, &files)
    }
}

impl Known {
    fn define(&mut self, recorder: &Recorder, frames: &[usize], files: &[LoadedFile]) -> u64 {
        if let Some(&id) = self.stacks.get(frames) {
            return id;
        }
        // A return address may be on the line after its call, or even in the next function.
        let calls = frames.iter().map(|frame| frame.saturating_sub(1));
        let locate = |call| match files.iter().find(|file| file.addresses.contains(&call)) {
            Some(file) => [self.module(recorder, file), call.wrapping_sub(file.bias) as u64],
            None => [0, call as u64],
        };
        let located: Vec<[u64; 2]> = calls.map(locate).collect();
        let id = self.stacks.len() as u64 + 1;
        self.stacks.insert(frames.into(), id);
        recorder.define(&CallStack { id }, bytemuck::cast_slice(&located));
        id
    }

    fn module(&mut self, recorder: &Recorder, file: &LoadedFile) -> u64 {
        let id = self.modules.len() as u64 + 1;
        *self.modules.entry(file.path.clone()).or_insert_with(|| {
            let is_program = file.path.as_os_str().is_empty();
            let path = if is_program { std::env::current_exe() } else { file.path.canonicalize() };
            let path = path.unwrap_or_else(|_| file.path.clone());
            let (file_bytes, modified) = path.metadata().map_or((0, 0), |it| (it.len(), it.mtime() as u64));
            recorder.define(&Module { id, file_bytes, modified }, path.as_os_str().as_bytes());
            id
        })
    }
}
