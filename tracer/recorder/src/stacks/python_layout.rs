//! Where CPython keeps what we read: offsets in bytes, from the headers of each release's default x86-64 build.

/// In `PyObject`.
pub const TYPE: usize = 8;
/// In `PyBytesObject` and `PyASCIIObject`.
pub const LENGTH: usize = 16;
pub const BYTES_DATA: usize = 32;
pub const STRING_STATE: usize = 32;

pub struct Layout {
    /// `3.10` and so on.
    pub release: &'static str,
    pub calls: Calls,
    /// In `_PyInterpreterFrame`, or before 3.11 in `PyFrameObject`.
    pub previous: usize,
    pub code: usize,
    pub instruction: Instruction,
    /// In `PyCodeObject`. The name is the qualified one, where there is one.
    pub name: usize,
    pub file: usize,
    pub first_line: usize,
    pub line_table: usize,
    /// The sizes of `PyASCIIObject` and `PyCompactUnicodeObject`.
    pub string_headers: [usize; 2],
}

/// How a thread's frames are found, and what each call of the interpreter leaves on the native stack.
#[derive(Clone, Copy)]
pub enum Calls {
    /// A `CFrame`, for each frame. `frame` and `cframe` are in `PyThreadState`, and `outer` is in `CFrame`.
    EachFrame { frame: usize, cframe: usize, outer: usize },
    /// A `_PyCFrame`, for the frames down to one that `is_entry`. Here `frame` is in `_PyCFrame`.
    UpToEntry { frame: usize, cframe: usize, outer: usize, is_entry: usize },
    /// An entry frame, whose `owner` is [`FIRST_ENTRY_OWNER`] or above. Without `cframe`, `frame` is in `PyThreadState`.
    EntryFrames { frame: usize, cframe: Option<usize>, owner: usize },
}

/// `FRAME_OWNED_BY_CSTACK`, and from 3.14 on `FRAME_OWNED_BY_INTERPRETER`.
pub const FIRST_ENTRY_OWNER: u8 = 3;

#[derive(Clone, Copy)]
pub enum Instruction {
    /// `f_lasti`, which counts two-byte instructions.
    Index(usize),
    /// A pointer into the code object's `bytecode`. A frame is not yet running before `first_traceable`.
    Pointer { at: usize, bytecode: usize, first_traceable: usize },
}

#[rustfmt::skip]
pub static LAYOUTS: [Layout; 5] = [
    Layout {
        release: "3.10", calls: Calls::EachFrame { frame: 24, cframe: 48, outer: 8 },
        previous: 24, code: 32, instruction: Instruction::Index(96),
        name: 112, file: 104, first_line: 40, line_table: 120, string_headers: [48, 72],
    },
    Layout {
        release: "3.11", calls: Calls::UpToEntry { frame: 8, cframe: 56, outer: 16, is_entry: 68 },
        previous: 48, code: 32, instruction: Instruction::Pointer { at: 56, bytecode: 184, first_traceable: 168 },
        name: 128, file: 112, first_line: 72, line_table: 136, string_headers: [48, 72],
    },
    Layout {
        release: "3.12", calls: Calls::EntryFrames { frame: 0, cframe: Some(56), owner: 70 },
        previous: 8, code: 0, instruction: Instruction::Pointer { at: 56, bytecode: 192, first_traceable: 176 },
        name: 128, file: 112, first_line: 68, line_table: 136, string_headers: [40, 56],
    },
    Layout {
        release: "3.13", calls: Calls::EntryFrames { frame: 72, cframe: None, owner: 70 },
        previous: 8, code: 0, instruction: Instruction::Pointer { at: 56, bytecode: 200, first_traceable: 184 },
        name: 128, file: 112, first_line: 68, line_table: 136, string_headers: [40, 56],
    },
    Layout {
        release: "3.14", calls: Calls::EntryFrames { frame: 72, cframe: None, owner: 74 },
        previous: 8, code: 0, instruction: Instruction::Pointer { at: 56, bytecode: 208, first_traceable: 192 },
        name: 128, file: 112, first_line: 68, line_table: 136, string_headers: [40, 56],
    },
];
