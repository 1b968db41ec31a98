//! Reads the calling thread's Python frames, without the GIL.
//!
//! Only a thread itself changes its frames, each frame keeps its code object alive, and what we read of that never
//! changes. The one exception is the interpreter's shutdown, which frees the frames of daemon threads.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::hash::{Hash, Hasher};
use std::slice;

use super::python_layout::{
    BYTES_DATA, Calls, FIRST_ENTRY_OWNER, Instruction, LAYOUTS, LENGTH, Layout, STRING_STATE, TYPE,
};
use crate::library::Library;

/// Enough of a line table to tell apart two pieces of code that have the same name, file and first line.
const LINE_TABLE_PREFIX: usize = 32;
/// Bounds the search for the end of one call's frames, in a deep recursion.
const MAX_FRAMES_PER_CALL: usize = 1024;

/// None of these functions needs the GIL; CPython's own fault handler calls them without it.
pub struct Interpreter {
    layout: &'static Layout,
    code_type: usize,
    is_initialized: extern "C" fn() -> c_int,
    thread_state: extern "C" fn() -> usize,
    line_at: unsafe extern "C" fn(usize, c_int) -> c_int,
}

impl Interpreter {
    /// `None` if `library` has no interpreter. An error names one that we cannot read.
    pub fn find(library: &Library) -> Option<Result<Self, String>> {
        // SAFETY: these are their types. The version is a C string, and a type object starts with a `PyObject`.
        unsafe {
            let Some(version) = library.function::<extern "C" fn() -> *const c_char>(c"Py_GetVersion") else {
                return library.function::<usize>(c"PyPy_GetVersion").map(|_| Err("PyPy".to_owned()));
            };
            let version = CStr::from_ptr(version()).to_string_lossy();
            let version = version.split(' ').next().unwrap_or_default();
            // Alphas and betas still change their layouts.
            let is_release = |layout: &&Layout| {
                version
                    .strip_prefix(layout.release)
                    .is_some_and(|rest| rest.starts_with('.') && !rest.contains(['a', 'b']))
            };
            let known = || {
                let (code_type, type_type): (usize, usize) =
                    (library.function(c"PyCode_Type")?, library.function(c"PyType_Type")?);
                // Free-threaded builds, and those that trace references, start each object with other fields.
                (read::<usize>(code_type, TYPE) == type_type).then_some(Self {
                    layout: LAYOUTS.iter().find(is_release)?,
                    code_type,
                    is_initialized: library.function(c"Py_IsInitialized")?,
                    thread_state: library.function(c"PyGILState_GetThisThreadState")?,
                    line_at: library.function(c"PyCode_Addr2Line")?,
                })
            };
            Some(known().ok_or_else(|| format!("this build of Python {version}")))
        }
    }

    /// `None` if the thread runs no Python.
    #[inline]
    pub fn frames(&self) -> Option<Frames<'_>> {
        let state = self.is_running().then(|| (self.thread_state)()).filter(|&state| state != 0)?;
        // SAFETY: the state is this thread's, and its `cframe` is never null.
        unsafe {
            let (frame, cframe) = match self.layout.calls {
                Calls::EachFrame { frame, cframe, .. } => (read(state, frame), read(state, cframe)),
                Calls::UpToEntry { frame, cframe, .. } => (read(read(state, cframe), frame), read(state, cframe)),
                Calls::EntryFrames { frame, cframe, .. } => {
                    (read(cframe.map_or(state, |at| read(state, at)), frame), 0)
                }
            };
            let mut frames = Frames { interpreter: self, frame, call: cframe };
            frames.find_entry_frame();
            Some(frames)
        }
    }

    #[inline]
    fn is_running(&self) -> bool {
        (self.is_initialized)() != 0
    }
}

/// What is left of a thread's frames, innermost first.
pub struct Frames<'a> {
    interpreter: &'a Interpreter,
    /// 0 after the last.
    frame: usize,
    /// An address in the native frame of the interpreter's call that runs `frame`, or 0 if there is none.
    call: usize,
}

impl<'a> Frames<'a> {
    /// The next frame, if the native frame that runs it lies below `top`.
    #[inline]
    pub fn next_below(&mut self, top: usize) -> Option<Frame<'a>> {
        let interpreter @ Interpreter { layout, .. } = self.interpreter;
        while self.frame != 0 && self.call < top && interpreter.is_running() {
            let frame = self.frame;
            // SAFETY: the frame and the call are live ones of this thread.
            unsafe {
                self.frame = read(frame, layout.previous);
                match layout.calls {
                    Calls::EachFrame { outer, .. } if self.call != 0 => self.call = read(self.call, outer),
                    Calls::UpToEntry { outer, is_entry, .. } if self.call != 0 && read::<u8>(frame, is_entry) != 0 => {
                        self.call = read(self.call, outer);
                    }
                    Calls::EntryFrames { owner, .. } if read::<u8>(frame, owner) >= FIRST_ENTRY_OWNER => {
                        self.find_entry_frame();
                        continue;
                    }
                    _ => {}
                }
                if let Some(frame) = Frame::new(interpreter, frame) {
                    return Some(frame);
                }
            }
        }
        None
    }

    #[inline]
    fn find_entry_frame(&mut self) {
        let Layout { calls: Calls::EntryFrames { owner, .. }, previous, .. } = *self.interpreter.layout else { return };
        self.call = self.frame;
        for _ in 0..MAX_FRAMES_PER_CALL {
            // SAFETY: it is a live frame of this thread.
            unsafe {
                if self.call == 0 || !self.interpreter.is_running() || read::<u8>(self.call, owner) >= FIRST_ENTRY_OWNER
                {
                    return;
                }
                self.call = read(self.call, previous);
            }
        }
        self.call = 0;
    }
}

/// A running function. It is good until the thread goes back to Python.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    interpreter: &'a Interpreter,
    code: usize,
    /// Of the instruction, in bytes.
    offset: c_int,
}

impl<'a> Frame<'a> {
    /// `None` for the interpreter's own frames, which tracebacks leave out too.
    #[inline]
    unsafe fn new(interpreter: &'a Interpreter, frame: usize) -> Option<Self> {
        // SAFETY: the caller passes a live frame, whose code is an object. From 3.14 on, its low bits are tags.
        unsafe {
            let code = read::<usize>(frame, interpreter.layout.code) & !3;
            if code == 0 || read::<usize>(code, TYPE) != interpreter.code_type {
                return None;
            }
            let (offset, first) = match interpreter.layout.instruction {
                Instruction::Index(at) => (read::<c_int>(frame, at).wrapping_mul(2), c_int::MIN),
                Instruction::Pointer { at, bytecode, first_traceable } => {
                    let offset = read::<usize>(frame, at).wrapping_sub(code + bytecode) as c_int;
                    (offset, read::<c_int>(code, first_traceable).wrapping_mul(2))
                }
            };
            (offset >= first).then_some(Self { interpreter, code, offset })
        }
    }

    /// Its function, file and line.
    pub fn name(self) -> (String, String, u32) {
        let Interpreter { layout, line_at, .. } = self.interpreter;
        let text = |field| {
            let (bytes, width) = self.string(field);
            let point = |unit: &[u8]| unit.iter().rfold(0, |point, &byte| point << 8 | u32::from(byte));
            bytes.chunks(width.max(1)).map(|unit| char::from_u32(point(unit)).unwrap_or('\u{fffd}')).collect()
        };
        // SAFETY: the code object is alive, and the offset lies in it.
        (text(layout.name), text(layout.file), unsafe { line_at(self.code, self.offset) }.max(0) as u32)
    }

    /// The characters of one of the code object's strings, and the bytes that each takes.
    #[inline]
    fn string(&self, field: usize) -> (&[u8], usize) {
        let [ascii_header, header] = self.interpreter.layout.string_headers;
        // SAFETY: the field holds a `str`. Its state has the width in bits 2-4, then `compact` and `ascii`.
        unsafe {
            let string: usize = read(self.code, field);
            let state: u8 = read(string, STRING_STATE);
            let (width, length) = (usize::from(state >> 2 & 7), read::<usize>(string, LENGTH));
            let data = match state >> 5 & 3 {
                _ if width == 0 => return (&[], 0),
                3 => string + ascii_header,
                1 => string + header,
                _ => read(string, header),
            };
            (slice::from_raw_parts(data as *const u8, length * width), width)
        }
    }
}

/// By content, since a code object's address is used again once it is freed.
impl Hash for Frame<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let layout = self.interpreter.layout;
        hasher.write(self.string(layout.name).0);
        hasher.write(self.string(layout.file).0);
        // SAFETY: the code object is alive, and its line table is a `bytes`.
        unsafe {
            let table: usize = read(self.code, layout.line_table);
            let length: usize = read(table, LENGTH);
            hasher.write(slice::from_raw_parts((table + BYTES_DATA) as *const u8, length.min(LINE_TABLE_PREFIX)));
            (length, read::<c_int>(self.code, layout.first_line), self.offset).hash(hasher);
        }
    }
}

#[inline(always)]
unsafe fn read<T>(structure: usize, offset: usize) -> T {
    // SAFETY: the callers know that the structure has such a field.
    unsafe { (structure.wrapping_add(offset) as *const T).read() }
}
