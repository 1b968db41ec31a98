//! A functional interpreter of gfx90a and gfx942 machine code.
//!
//! The device makes a [`Dispatch`] of each kernel packet, and gives it turns with [`Interpreter::run`].
//! LDS and scratch memory belong to the interpreter; all other memory is reached through [`Gpu`].

mod counts;
mod error;
mod gpu;

pub use counts::{Class, Counts};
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

/// A kernel's run, which can be resumed.
pub struct Dispatch {
    launch: Launch,
    counts: Vec<Counts>,
}

impl Dispatch {
    /// The kernel descriptor is read, through the GPU's address space, in the first turn.
    pub fn new(launch: Launch) -> Self {
        Self { launch, counts: Vec::new() }
    }

    /// What has run so far on each shader engine. Engines past the last workgroup are left out.
    pub fn counts_by_engine(&self) -> &[Counts] {
        &self.counts
    }

    /// What has run so far on the whole GPU.
    pub fn counts(&self) -> Counts {
        let mut total = Counts::default();
        self.counts.iter().for_each(|engine| total += engine);
        total
    }
}

/// Runs dispatches. It holds the decoded code, so keep one for each thread; it never needs invalidating.
pub struct Interpreter {
    chip: Chip,
}

impl Interpreter {
    pub fn new(chip: Chip) -> Self {
        Self { chip }
    }

    /// Runs `dispatch` for about `budget` wave instructions; 20,000 take about a millisecond.
    pub fn run(&mut self, dispatch: &mut Dispatch, _gpu: &mut dyn Gpu, _budget: u64) -> Result<Progress, Error> {
        let pc = bytemuck::pod_read_unaligned(&dispatch.launch.packet[32..40]);
        Err(Error { pc, fault: Fault::UnknownInstruction(format!("(the {:?} table is empty)", self.chip.arch)) })
    }
}
