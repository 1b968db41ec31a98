//! A functional interpreter of gfx90a and gfx942 machine code.
//!
//! The device makes a [`Dispatch`] of each kernel packet, and gives it turns with [`Interpreter::run`].
//! LDS and scratch memory belong to the interpreter; all other memory is reached through [`Gpu`].
//!
//! `table` lists the instructions and their meanings, `decode` resolves their operands once, and `execute` runs them
//! on a `wave`. `dispatch` and `workgroup` decide which wave runs.

mod address_space;
mod counts;
mod decode;
mod dispatch;
mod encoding;
mod error;
mod execute;
mod gpu;
mod kernel;
mod simd;
mod table;
mod wave;
mod workgroup;

pub use counts::{Class, Counts};
pub use decode::{identify, mnemonic};
pub use dispatch::{Dispatch, Interpreter};
pub use error::{Error, Fault};
pub use gpu::{Access, Gpu, LDS_APERTURE, Mapping, MemoryRequest, SCRATCH_APERTURE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    Gfx90a,
    Gfx942,
}

/// The parts of a GPU's shape that a kernel can observe.
#[derive(Clone, Copy, Debug)]
pub struct Chip {
    pub arch: Arch,
    pub xccs: u32,
    /// In the whole GPU. Workgroup `w` runs on engine `w % shader_engines`; engine `e` is in XCC `e % xccs`.
    pub shader_engines: u32,
    /// In the whole GPU. Bounds the workgroups that are resident together.
    pub compute_units: u32,
}

impl Chip {
    fn engine_of(self, workgroup: u64) -> usize {
        (workgroup % u64::from(self.shader_engines)) as usize
    }
}

/// A kernel dispatch packet and where it came from.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The `hsa_kernel_dispatch_packet_t`.
    pub packet: [u8; 64],
    /// The packet's slot in the ring. Kernels read their sizes there, so it must not be reused before the end.
    pub packet_address: u64,
    /// The GPU address of the `amd_queue_t`.
    pub queue_address: u64,
    pub dispatch_id: u64,
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Finished,
    /// The budget ran out.
    Running,
    /// Every resident wave slept or read the clock during its turn, so the device may yield the CPU.
    Waiting,
}
