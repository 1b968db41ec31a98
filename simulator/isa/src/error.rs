//! Why a dispatch stopped before its end.

use crate::Access;

/// The device adds the kernel's name, which the interpreter does not know.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{fault} at pc {pc:#x}")]
pub struct Error {
    /// The GPU address of the instruction.
    pub pc: u64,
    pub fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The text gives the instruction's name or encoding.
    #[error("unsupported instruction {0}")]
    UnknownInstruction(String),
    /// The address is unmapped, read-only or past the lane's scratch memory, or an atomic's is misaligned.
    #[error("memory fault ({access:?}) on address {address:#x}")]
    Memory { address: u64, access: Access },
    /// `s_trap`. Compilers emit number 2 for `abort()` and a failed `assert`.
    #[error("trap {0}")]
    Trap(u16),
    /// The packet or the kernel descriptor asks for something that no GPU can do.
    #[error("invalid dispatch: {0}")]
    InvalidDispatch(&'static str),
}
