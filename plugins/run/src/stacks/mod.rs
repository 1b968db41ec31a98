//! The call stacks of a process. Each is named when it is first asked for.

mod frame;
mod place;
mod symbols;
mod times;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

pub use frame::StackFrame;
use rocprof_records::{Body, FrameName, PYTHON_MODULE, Record, stack_frames};
use rocprof_text::terminal;
use rustc_hash::FxHashMap;
use symbols::Symbols;
use times::Times;
pub(crate) use times::Work;

#[derive(Debug, Default)]
pub struct Stacks {
    by_id: FxHashMap<u32, Stack>,
    names: Mutex<Names>,
    pub(crate) times: Times,
}

#[derive(Debug)]
struct Stack {
    /// Each is a module's id and an address in it.
    addresses: Vec<[u64; 2]>,
    /// The frames, and which of them is the place.
    named: OnceLock<(Vec<StackFrame>, Option<usize>)>,
}

#[derive(Debug, Default)]
struct Names {
    modules: BTreeMap<u64, Symbols>,
    by_address: FxHashMap<[u64; 2], Vec<StackFrame>>,
    /// The addresses whose names came from the program's files, and so are not in the capture.
    looked_up: Vec<[u64; 2]>,
}

impl Stacks {
    /// Innermost first, with inlined functions as frames of their own. Empty for 0, which is no stack.
    pub fn frames(&self, id: u32) -> &[StackFrame] {
        self.named(id).map_or(&[], |(frames, _)| frames)
    }

    /// The innermost frame in the user's own code or, if there is none, the one that says most.
    pub fn place(&self, id: u32) -> Option<&StackFrame> {
        self.named(id).and_then(|(frames, place)| frames.get((*place)?))
    }

    /// For each of its [frames](Self::frames), whether it is in the user's own code.
    pub fn own_frames(&self, id: u32) -> Vec<bool> {
        let frames = self.frames(id);
        (0..frames.len()).map(|index| place::is_own(frames, index)).collect()
    }

    /// Whether a library made the call, rather than the user's own code.
    pub fn is_librarys_call(&self, id: u32) -> bool {
        place::is_librarys_call(self.frames(id))
    }

    /// What limits the names that were asked for so far.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |symbols: &Symbols| {
            let path = terminal::escape(&symbols.library);
            format!("{path} is missing or has changed since the run, so stacks show addresses in it and not functions")
        };
        self.names().modules.values().filter(|symbols| symbols.is_unreadable()).map(warning).collect()
    }

    /// Names every stack, and returns the records that let a capture do without the program's files.
    pub fn name_records(&self) -> Vec<u64> {
        self.by_id.keys().for_each(|&id| _ = self.named(id));
        let (names, mut records) = (self.names(), Vec::new());
        for key @ &[module, address] in &names.looked_up {
            for (frame, depth) in names.by_address[key].iter().zip(0..) {
                let tail = format!("{}\0{}", frame.function, frame.file);
                FrameName { module, address, line: frame.line.unwrap_or(0), depth }
                    .encode(tail.as_bytes(), &mut records);
            }
        }
        records
    }

    pub(crate) fn learn(&mut self, record: &Record<'_>) {
        let names = self.names.get_mut().unwrap_or_else(PoisonError::into_inner);
        match *record {
            Record::ApiCall(call) if call.stack != 0 => self.times.learn(&call),
            Record::Module(module, path) => {
                names.modules.insert(module.id, Symbols::new(module, OsStr::from_bytes(path).into()));
            }
            Record::CallStack(stack, tail) => {
                let addresses = stack_frames(tail).collect();
                self.by_id.insert(stack.id as u32, Stack { addresses, named: OnceLock::new() });
            }
            Record::FrameName(name, tail) => names.learn(name, &String::from_utf8_lossy(tail)),
            _ => {}
        }
    }

    fn named(&self, id: u32) -> Option<&(Vec<StackFrame>, Option<usize>)> {
        let Stack { addresses, named } = self.by_id.get(&id)?;
        Some(named.get_or_init(|| {
            let (mut names, mut frames) = (self.names(), Vec::new());
            addresses.iter().for_each(|&address| frames.extend_from_slice(names.at(address)));
            let place = place::choose(&frames);
            (frames, place)
        }))
    }

    fn names(&self) -> MutexGuard<'_, Names> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Names {
    /// Keeps a damaged capture from multiplying each frame of each stack.
    const MAX_INLINED: u32 = 256;

    fn learn(&mut self, FrameName { module, address, line, depth }: FrameName, tail: &str) {
        let (function, file) = tail.split_once('\0').unwrap_or((tail, ""));
        let frames = self.by_address.entry([module, address]).or_default();
        frames.truncate(depth.min(Self::MAX_INLINED) as usize);
        frames.push(StackFrame {
            function: function.into(),
            file: file.into(),
            line: Some(line).filter(|&line| line != 0),
            is_python: module == PYTHON_MODULE,
            library: self.modules.get(&module).map(|symbols| symbols.library.clone()).unwrap_or_default(),
        });
    }

    fn at(&mut self, key @ [module, address]: [u64; 2]) -> &[StackFrame] {
        self.by_address.entry(key).or_insert_with(|| {
            let Some(symbols) = self.modules.get_mut(&module) else {
                return vec![StackFrame { function: format!("{address:#x}").into(), ..StackFrame::default() }];
            };
            let frames = symbols.frames(address);
            self.looked_up.extend((!symbols.is_unreadable()).then_some(key));
            frames
        })
    }
}
