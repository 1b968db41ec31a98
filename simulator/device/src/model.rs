//! The GPUs that can be simulated, and the numbers by which the driver names them.

use rocprof_sim_isa::{Arch, Chip};

pub struct Model {
    pub name: &'static str,
    pub marketing_name: &'static std::ffi::CStr,
    pub arch: Arch,
    /// 90010 is gfx90a.
    pub gfx_target_version: u32,
    pub device_id: u32,
    pub firmware_version: u32,
    pub xccs: u32,
    pub engines_per_xcc: u32,
    pub compute_units_per_engine: u32,
    /// Fewer than the engines could hold: some are fused off.
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub memory_bytes: u64,
    pub l1_kib: u32,
    /// Each XCC has its own L2.
    pub l2_kib: u32,
    pub l2_channels: u32,
    /// What the L2 fetches at once.
    pub l2_line_bytes: u32,
}

impl Model {
    pub fn engines(&self) -> u32 {
        self.xccs * self.engines_per_xcc
    }

    pub fn chip(&self) -> Chip {
        Chip { arch: self.arch, xccs: self.xccs, shader_engines: self.engines(), compute_units: self.compute_units }
    }
}

pub static MODELS: [Model; 2] = [
    Model {
        name: "mi210",
        marketing_name: c"AMD Instinct MI210 (simulated)",
        arch: Arch::Gfx90a,
        gfx_target_version: 90010,
        device_id: 0x740f,
        firmware_version: 78,
        xccs: 1,
        engines_per_xcc: 8,
        compute_units_per_engine: 14,
        compute_units: 104,
        clock_mhz: 1700,
        memory_bytes: 64 << 30,
        l1_kib: 16,
        l2_kib: 8192,
        l2_channels: 32,
        l2_line_bytes: 64,
    },
    Model {
        name: "mi300x",
        marketing_name: c"AMD Instinct MI300X (simulated)",
        arch: Arch::Gfx942,
        gfx_target_version: 90402,
        device_id: 0x74a1,
        firmware_version: 150,
        xccs: 8,
        engines_per_xcc: 4,
        compute_units_per_engine: 10,
        compute_units: 304,
        clock_mhz: 2100,
        memory_bytes: 192 << 30,
        l1_kib: 32,
        l2_kib: 4096,
        l2_channels: 16,
        l2_line_bytes: 128,
    },
];

pub const APERTURE_BYTES: u64 = 1 << 32;
pub const LDS_BYTES: u32 = 64 << 10;
pub const FIRST_RENDER_MINOR: usize = 128;

/// One of the simulated GPUs, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gpu(pub usize);

impl Gpu {
    /// Real ids are hashes. Ours are far from every index too, so that a mix-up shows.
    const FIRST_ID: u32 = 41_000;

    pub fn from_id(id: u32, gpus: usize) -> Option<Self> {
        Some(Self(id.checked_sub(Self::FIRST_ID)? as usize)).filter(|gpu| gpu.0 < gpus)
    }

    pub fn id(self) -> u32 {
        Self::FIRST_ID + self.0 as u32
    }

    /// Node 0 is the CPU.
    pub fn node(self) -> usize {
        self.0 + 1
    }
}
