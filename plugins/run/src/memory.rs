//! What a process holds, and where it asked for that.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rocprof_records::{Acquired, Module, Record, stack_frames};
use rustc_hash::FxHashMap;

#[derive(Debug, Default)]
pub struct Memory {
    /// By id, which is in order of time.
    pub held: BTreeMap<u64, Acquired>,
    /// The most bytes held on each device.
    pub peaks: BTreeMap<u32, u64>,
    pub modules: FxHashMap<u64, (Module, PathBuf)>,
    /// Each frame is a module's id and an address in it.
    pub stacks: FxHashMap<u64, Vec<[u64; 2]>>,
}

impl Memory {
    pub(crate) fn learn(&mut self, record: &Record<'_>) {
        match *record {
            Record::Acquired(new) => {
                let peak = self.peaks.entry(new.device).or_default();
                *peak = new.device_bytes.max(*peak);
                self.held.insert(new.id, new);
            }
            Record::Released(old) => _ = self.held.remove(&old.id),
            Record::Module(module, path) => {
                _ = self.modules.insert(module.id, (module, OsStr::from_bytes(path).into()))
            }
            Record::CallStack(stack, frames) => _ = self.stacks.insert(stack.id, stack_frames(frames).collect()),
            _ => {}
        }
    }
}
