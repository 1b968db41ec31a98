//! Records of call stacks. Each is defined once, as addresses within files, and is named outside the program.

/// Stands for the module of a Python frame, whose address is then a number that a [`FrameName`] explains.
pub const PYTHON_MODULE: u64 = u64::MAX;

fixed! {
    /// Defines a program or library that is on a call stack. Its tail is the path. Ids count up from 1.
    pub struct Module {
        pub id: u64,
        /// With `modified`, tells the file from a later build.
        pub file_bytes: u64,
        /// Seconds since 1970.
        pub modified: u64,
    }

    /// Defines a call stack. Its tail is two 64-bit values for each frame, innermost first: the id of a module, or
    /// 0 for code outside any, and the call's address in that file. Ids count up from 1.
    pub struct CallStack {
        pub id: u64,
    }

    /// Names a frame. Its tail is the function, a NUL byte and the source file. The program names Python's frames.
    /// The collector adds the others to a capture, so that it can be read without the program's files.
    pub struct FrameName {
        pub module: u64,
        pub address: u64,
        /// 0 if it is not known.
        pub line: u32,
        /// How many inlined functions lie further in at this address. Their records come first.
        pub depth: u32,
    }
}

/// The module ids and addresses in the tail of a [`CallStack`].
pub fn stack_frames(tail: &[u8]) -> impl Iterator<Item = [u64; 2]> {
    tail.chunks_exact(16).map(bytemuck::pod_read_unaligned)
}
